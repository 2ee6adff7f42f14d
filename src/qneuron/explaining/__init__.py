"""`explain`: finding a protocol's stages, fixing their gauge, and putting them into words."""
