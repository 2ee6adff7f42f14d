"""How much work a bound or a baseline may take. Sizes are counted, not timed, so results never depend on the load."""

from typing import NamedTuple

from qneuron.limits import require_at_most

_FEWER = "Use fewer wires or samples."


class SizeLimits(NamedTuple):
    """The limits of one job."""

    dim: int
    """Rows of a matrix whose eigenvalues are taken."""
    choi: int
    """Rows of a Choi matrix: the dimension of a channel's input times that of its output."""
    work: int
    """Multiply-adds for one step of a method."""
    entries: int
    """Numbers in a stack of matrices."""
    steps: int
    """Steps of a descent."""
    effort: float = 0.0
    """The factor on the work of a semidefinite program, or zero if none is tried."""
    certify: bool = False
    """Whether a method with a certificate is tried even where a simpler one is exact."""

    def require(self, dim: int, work: int = 0, entries: int = 0) -> None:
        """Refuse a job that is past a limit."""
        require_at_most(dim, self.dim, "rows in a matrix", _FEWER)
        require_at_most(work, self.work, "multiply-adds", _FEWER)
        require_at_most(entries, self.entries, "matrix entries", _FEWER)


CHEAP = SizeLimits(dim=256, choi=64, work=4 * 10**7, entries=1 << 18, steps=300)
FULL = SizeLimits(dim=2048, choi=1024, work=2 * 10**10, entries=1 << 24, steps=2000, effort=1.0)
SHARED = SizeLimits(dim=256, choi=64, work=10**9, entries=1 << 22, steps=300)
"""For each of many groups of terms."""
BASELINE = SizeLimits(dim=1024, choi=64, work=10**10, entries=1 << 22, steps=100)
