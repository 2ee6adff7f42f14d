"""Training across a range of one setting."""

import math
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from qneuron.bounds.floors import Bound
from qneuron.bounds.stakes import Stakes
from qneuron.errors import QneuronError, at
from qneuron.keeping import Keeper
from qneuron.seeds import seed_or_new
from qneuron.sweeping.jobs import Fields, Job, finished
from qneuron.sweeping.table import Point, Start, Sweep
from qneuron.sweeping.tasks import Subject, plain_values, tasks_for, warmed
from qneuron.tasks.model import Model
from qneuron.tasks.settings import Settings
from qneuron.tasks.task import Task
from qneuron.training.executors import executor_for

_BETTER = 1e-8  # What a start from a neighbour must gain to count.


class SweepProgress(NamedTuple):
    """How many of a round's jobs are done. Round 0 makes the fresh starts."""

    round: int
    done: int
    jobs: int


def sweep(
    task: Subject,
    setting: str,
    values: Iterable[Any],
    *,
    against: Subject | None = None,
    cheap: bool = False,
    progress: Callable[[SweepProgress], None] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Sweep:
    """Train a task at each value of one setting, from fresh starts and then from the best networks of its neighbours.

    Ctrl-C or SIGTERM ends it early, with the points that are finished.

    Args:
        task: A task or a model, its file, an example's name, or a function from a value to a task.
        setting: A key of the task file, such as "noise.p", "min_success", "dims.h" or "layers.2".
        values: Its values. Those that are next to each other here are neighbours.
        against: A model to compare with. It is scored at each value as it is, with no training.
        cheap: Prove only the floors that take milliseconds.
        progress: Called after each job.
        executor: Any `concurrent.futures` executor, on which to run the points. The result is the same without it.
        **settings: As for `train`.

    >>> result = sweep("purify", "noise.p", [0.2, 0.5], seed=1)
    >>> [round(fidelity, 6) for fidelity in result.column("fidelity")], result.column("optimal")
    ([0.93956, 0.807692], [True, True])
    """
    values = plain_values(values)
    tasks = tasks_for(task, setting, values)
    points = [Point(value=value) for value in values]
    if against is not None:
        with at("against"):
            scores = [Model(each).evaluate() for each in tasks_for(against, setting, values)]
        points = [replace(p, against=s.cost, against_success=s.success) for p, s in zip(points, scores, strict=True)]
    given = {key: value for key, value in settings.items() if value is not None}
    asked = tasks[0].train.replace(**given)
    swept = [key for key in Settings.__struct_fields__ if len({getattr(each.train, key) for each in tasks}) > 1]
    if clash := given.keys() & swept:
        raise QneuronError(f"{clash.pop()} is being swept. Do not give it as well.")
    seed = seed_or_new(asked.seed)
    given |= {} if "seed" in swept else {"seed": seed}
    run = _Run(tasks, points, {key: given[key] for key in given.keys() - {"workers", "scheduler"}}, cheap, progress)
    interrupted = True
    with suppress(KeyboardInterrupt), ExitStack() as stack:
        if executor is not None or asked.scheduler is not None or (asked.workers or 1) > 1:
            executor = stack.enter_context(executor_for(asked, executor))[0]
        # Ways of training can be compared only if none starts from another's result.
        run.go(executor, stack.enter_context(Keeper()), warm=not swept)
        interrupted = False
    done = tuple(point for point in run.points if point.model is not None or point.note is not None)
    if not interrupted and all(point.model is None for point in done):
        raise QneuronError(f"{setting} = {values[0]!r:.60}: {done[0].note}")
    return Sweep(setting, done, seed, interrupted)


class _Run:
    """Rounds of jobs. A round's jobs depend only on the rounds before it, so their order makes no difference."""

    def __init__(
        self,
        tasks: list[Task],
        points: list[Point],
        settings: Mapping[str, Any],
        cheap: bool,
        progress: Callable[[SweepProgress], None] | None,
    ) -> None:
        self.points = points
        self._tasks, self._settings, self._cheap, self._progress = tasks, settings, cheap, progress

    def go(self, executor: Executor | None, keeper: Keeper, warm: bool) -> None:
        """After the fresh starts, each network that is new is offered to both neighbours, until none gains."""

        def check(*_: object) -> None:
            if keeper.interrupted:
                raise KeyboardInterrupt

        jobs: dict[tuple[int, Start], Job] = {
            (place, "fresh"): self._job(place, task) for place, task in enumerate(self._tasks)
        }
        for number in range(len(self.points) + 1 if warm else 1):
            keys, results = list(jobs), {}
            try:
                for place, fields in finished(list(jobs.values()), executor, check):
                    results[keys[place]] = fields
                    if self._progress is not None:
                        self._progress(SweepProgress(number, len(results), len(jobs)))
            finally:
                gained = {key[0] for key in sorted(results) if self._take(*key, results[key])}
            jobs = self._offers(gained) if warm else {}

    def _offers(self, donors: set[int]) -> dict[tuple[int, Start], Job]:
        jobs: dict[tuple[int, Start], Job] = {}
        sides: dict[Start, int] = {"previous": -1, "next": 1}
        for place, point in enumerate(self.points):
            for start, side in sides.items():
                model = self.points[place + side].model if place + side in donors and not point.optimal else None
                if model is not None and (task := warmed(self._tasks[place], model.network)) is not None:
                    jobs[place, start] = self._job(place, task, restarts=1)
        return jobs

    def _job(self, place: int, task: Task, **settings: Any) -> Job:
        table = task.replace_unchecked(train=task.train.portable()).to_table()
        return Job(table, {**self._settings, **settings}, self._cheap if self.points[place].bound is None else None)

    def _take(self, place: int, start: Start, fields: Fields) -> bool:
        """Keep a job's result if it is the point's best, and say whether it was."""
        point = self.points[place]
        if "model" not in fields:
            self.points[place] = replace(point, **fields) if start == "fresh" else point
            return False
        model = Model.from_table(fields["model"])
        if _rank(model) > _rank(point.model) - _BETTER:
            return False
        point = replace(point, **fields | {"model": model, "start": start})
        assert point.bound is not None
        self.points[place] = replace(
            point,
            optimal=Bound(point.bound, "", (), Stakes(model.task).tolerance(point.bound)).is_met_by(fields["cost"]),
        )
        return True


def _rank(model: Model | None) -> float:
    """Networks are compared as starts are: on the samples that are held out, if any are."""
    if model is None or model.record is None:
        return math.inf
    return model.record.cost if model.record.validation_cost is None else model.record.validation_cost
