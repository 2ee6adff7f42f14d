"""Work, counted in planned seconds and never by the clock, so that a seed always gives the same circuit."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager

_OVERDRAFT = 1.1


class Budget:
    """What is left to spend. `tick` is called with the stage and the fraction that is spent, whenever any is spent."""

    def __init__(self, seconds: float, tick: Callable[[str, float], None]) -> None:
        self.spent, self.whole, self._end, self._tick = 0.0, seconds, seconds, tick
        self.stage = ""
        """What is being done, in words."""

    @property
    def left(self) -> float:
        """What the present part has left."""
        return max(self._end - self.spent, 0.0)

    @property
    def overdrawn(self) -> bool:
        """Whether even a training that is under way must stop."""
        return self.spent > _OVERDRAFT * self.whole

    def spend(self, seconds: float) -> None:
        """Count some work."""
        self.spent += seconds
        self._tick(self.stage, min(self.spent / self.whole, 1.0))

    @contextmanager
    def part(self, fraction: float, most: float = math.inf) -> Iterator[None]:
        """A block that may spend that fraction of what is left, up to `most`."""
        end, self._end = self._end, self.spent + min(fraction * self.left, most)
        try:
            yield
        finally:
            self._end = end
