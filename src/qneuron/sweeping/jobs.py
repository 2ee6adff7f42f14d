"""The training jobs of a sweep, run in this process or on an executor."""

import itertools
import math
import warnings
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import FIRST_COMPLETED, CancelledError, Executor, Future, wait
from contextlib import suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from qneuron.bounds.lower_bound import Bound, bound
from qneuron.bounds.stakes import Stakes
from qneuron.errors import QneuronError
from qneuron.network.network import Network
from qneuron.sweeping.table import Point, StartedFrom
from qneuron.sweeping.variants import Variant, warm_started
from qneuron.tasks.model import Record
from qneuron.training.fit import Fit
from qneuron.training.train import fit

SAME_SUCCESS = 1e-6
"""The relative difference below which two success probabilities count as equal."""
StopCheck = Callable[..., None]
"""Called between steps. It may raise KeyboardInterrupt."""


class Solution(NamedTuple):
    """A point's figures, with the network that has them and the record of its training, if it could be trained."""

    point: Point
    network: Network | None = None
    record: Record | None = None

    @property
    def rank(self) -> float:
        """The cost by which networks are compared: the validation cost if there is one, and otherwise the cost."""
        if self.record is None:
            return math.inf
        return self.record.cost if self.record.validation_cost is None else self.record.validation_cost


class PointJob(NamedTuple):
    """Improve on the best solution at one value, from the `neighbours`' weights or, without any, from fresh starts."""

    variant: Variant
    best: Solution
    neighbours: Mapping[StartedFrom, Network]
    settings: Mapping[str, Any]
    cheap: bool
    retrain: bool
    """Whether a neighbour is trained further, or only tried as it is."""


def run_job(job: PointJob, check: StopCheck | None = None) -> Solution | None:
    """A better solution, if one is found. A failure, such as a success that is out of reach, becomes a note."""
    task, stated = job.variant.copies()
    stakes, best = Stakes(stated), job.best
    if not job.neighbours:
        try:
            best = _solution(best, "fresh", fit(task, progress=check, **job.settings))
        except QneuronError as error:
            return Solution(replace(best.point, note=str(error)))
    for start, neighbour in job.neighbours.items():
        if (warm := warm_started(task, neighbour)) is None:
            continue
        one_start, attempts = {**job.settings, "restarts": 1}, []
        # Training may lose success for no gain in the cost, so a network that post-selects is also tried as it is.
        if task.network.postselects or not job.retrain:
            attempts.append(one_start | {"max_steps": 0})
        if job.retrain and not best.point.optimal:
            attempts.append(one_start)
        for settings in attempts:
            with suppress(QneuronError):
                found = _solution(best, start, fit(warm, progress=check, **settings))
                if _is_better(found, best, stakes):
                    best = found
    if best is job.best:
        return None
    point = _with_bound(best.point, stakes, job.cheap)
    if job.best.point.optimal and not point.optimal:
        return None
    return best._replace(point=point)


def _with_bound(point: Point, stakes: Stakes, cheap: bool) -> Point:
    """A trained point with its baselines and its lower bound, which are found only once, and whether it is optimal."""
    assert point.cost is not None
    if point.bound is None:
        proved = bound(stakes, cheap=cheap, reached=point.cost)
        note = None if cheap else " ".join(f"Skipped {reason}" for reason in proved.skipped)
        baselines = {name: cost if abs(cost) > stakes.rounding else 0.0 for name, cost in stakes.baselines.items()}
        point = replace(point, **baselines, bound=proved.bound, method=proved.method, note=note or None)
    assert point.bound is not None and point.cost is not None
    lower = Bound(point.bound, "", tolerance=stakes.tolerance(point.bound))
    return replace(point, optimal=lower.is_met_by(point.cost))


def _solution(before: Solution, start: StartedFrom, result: Fit) -> Solution:
    point = replace(before.point, cost=result.cost, fidelity=result.fidelity, success=result.success, start=start)
    return Solution(point, result.model.network, result.model.record)


def _is_better(new: Solution, old: Solution, stakes: Stakes) -> bool:
    """The lower cost wins. Of two that are equal at the task's own scale, the higher success probability does."""
    if old.point.success is None or new.point.success is None:
        return old.point.success is None
    lower = min(new.rank, old.rank)
    if lower < math.inf and abs(new.rank - old.rank) > stakes.tolerance(lower):
        return new.rank < old.rank
    return new.point.success > old.point.success * (1 + SAME_SUCCESS)


class Runner:
    """Runs jobs on an executor, `width` at a time. Once the executor fails, and without one, they run here."""

    def __init__(self, executor: Executor | None = None, width: int = 1) -> None:
        self._executor, self._width = executor, width

    def finished(self, jobs: Mapping[int, PointJob], check: StopCheck) -> Iterator[tuple[int, Solution | None]]:
        """Each job's index and result, as it ends."""
        left = dict(jobs)
        yield from self._on_executor(left, check)
        for index, job in left.items():
            check()
            yield index, run_job(job, check)

    def _on_executor(self, left: dict[int, PointJob], check: StopCheck) -> Iterator[tuple[int, Solution | None]]:
        running: dict[Future[Solution | None], int] = {}
        waiting = iter(list(left))
        try:
            while left and self._executor is not None:
                ended = []
                try:
                    for index in itertools.islice(waiting, self._width - len(running)):
                        running[self._executor.submit(run_job, left[index])] = index
                    wait(running, timeout=0.1, return_when=FIRST_COMPLETED)
                    for future in [future for future in running if future.done()]:
                        ended.append((running.pop(future), future.result()))
                except (Exception, CancelledError) as error:  # A fault of the job itself is raised again here.
                    warnings.warn(f"the workers failed, so the other points run here: {error!r:.200}", stacklevel=2)
                    self._executor = None
                for index, result in ended:
                    del left[index]
                    yield index, result
                check()
        finally:
            for future in running:
                future.cancel()
