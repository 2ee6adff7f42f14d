"""Labels for the axes of tensors. A ket's index is even, and its bra's is the next number."""

SAMPLE = 0
"""Runs over the samples."""
POINT = 2
"""Runs over several settings of the weights."""
ROW = 4
"""Runs over the rows of a Jacobian."""


def first_sizes(samples: int, points: int) -> list[int]:
    """The sizes of the three indices above, as the start of a plan's table of sizes."""
    return [samples, samples, points, points, 1, 1]


def new_index(sizes: list[int], size: int) -> int:
    """Add an index, and its bra's, to a table of sizes."""
    sizes += (size, size)
    return len(sizes) - 2
