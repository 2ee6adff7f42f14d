"""The parts of `explain`: finding a protocol's stages, choosing their bases, and putting them in words."""
