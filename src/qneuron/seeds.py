"""Where randomness comes from."""

import os

from qneuron.spec import Natural, checked


def seed_or_new(seed: int | None) -> int:
    """A user's seed, or a new one for the result to record."""
    return int.from_bytes(os.urandom(4)) if seed is None else checked("seed", seed, Natural)
