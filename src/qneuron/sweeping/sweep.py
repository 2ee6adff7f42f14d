"""`sweep`: training across a range of one setting."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import ExitStack, suppress
from typing import Any, NamedTuple

from msgspec.structs import replace

from qneuron.errors import QneuronError, at
from qneuron.files import PathLike
from qneuron.keeping import Keeper
from qneuron.network.network import Network
from qneuron.optimize.optimizer import Optimizer
from qneuron.spec import seed_or_new
from qneuron.sweeping.jobs import PointJob, Runner, Solution
from qneuron.sweeping.saving import SweepFiles, restored_solution, solution_table
from qneuron.sweeping.table import Point, StartedFrom, Sweep
from qneuron.sweeping.variants import Sweepable, Variant, checked_values, reference_scores, variants_of, without_numpy
from qneuron.tasks.settings import Settings
from qneuron.tasks.subjects import Changes
from qneuron.training.executors import executor_for

_NEIGHBOURS: dict[StartedFrom, int] = {"previous": -1, "next": 1}
_SAVED_AT_ONCE = 20  # Past this many results, the table is rewritten when it has grown by this fraction or is stale.


class SweepProgress(NamedTuple):
    """How many of a round's jobs are done. Round 0 makes the fresh starts."""

    round: int
    done: int
    jobs: int


def sweep(
    task: Sweepable,
    setting: str,
    values: Iterable[Any],
    *,
    params: Changes = None,
    against: Sweepable | None = None,
    cheap: bool = False,
    output: PathLike | None = None,
    models: PathLike | None = None,
    checkpoint: PathLike | None = None,
    resume: bool = False,
    progress: Callable[[SweepProgress], None] | None = None,
    executor: Executor | None = None,
    **settings: Any,
) -> Sweep:
    """Train a task at each value of one setting, from fresh starts and then from the best networks of its neighbours.

    Ctrl-C, SIGTERM or SIGHUP ends it early, with the points that are finished.

    Args:
        task: A task, a model, a fit, a file, an example's name, or a function from a value to one of those.
        setting: A parameter, or a key of the task file such as "noise.p", "min_success", "dims.h" or "layers.2".
        values: Its values. Those that are next to each other here are neighbours.
        params: New values for some of the other parameters.
        against: A model to compare with. It is not trained, and is scored by the swept task's data and cost.
        cheap: Prove only the lower bounds that take milliseconds.
        output: A CSV file for the table, which is written as the points end.
        models: A folder for the models, 1.qnn, 2.qnn, ..., each written as its point ends.
        checkpoint: Keep `<checkpoint>.checkpoint` until the sweep is done. By default it is beside `output` or in
            `models`.
        resume: Go on from the checkpoint, to the table that an unbroken sweep would have given.
        progress: Called after each job.
        executor: Any `concurrent.futures` executor, on which to run the points. The result is the same without it.
        **settings: As for `train`.

    >>> result = sweep("purify", "noise.p", [0.2, 0.5], seed=1)
    >>> [round(fidelity, 6) for fidelity in result.column("fidelity")], result.column("optimal")
    ([0.93956, 0.807692], [True, True])
    """
    values = checked_values(values)
    variants = variants_of(task, setting, values, params)
    empty_points = [Point(value=value) for value in values]
    if against is not None:
        with at("against"):
            references = zip(values, reference_scores(against, setting, values, variants, params), strict=True)
            empty_points = [
                Point(value=value, against=each.cost, against_success=each.success) for value, each in references
            ]
    given = {key: without_numpy(value) for key, value in settings.items() if value is not None}
    named = {key: value for key, value in given.items() if not isinstance(value, Optimizer)}
    asked = variants[0].task.train.replace(**named)
    swept = [key for key in Settings.__struct_fields__ if len({getattr(each.task.train, key) for each in variants}) > 1]
    if clash := given.keys() & swept:
        raise QneuronError(f"{clash.pop()} is being swept. Do not give it as well.")
    given = {key: value for key, value in given.items() if key not in ("workers", "scheduler")}
    variants = [each._replace(task=each.task.replace_unchecked(train=each.task.train.portable())) for each in variants]
    files = SweepFiles(output, models, checkpoint, lambda: [each.task.to_table() for each in variants])
    run = _Rounds(setting, variants, empty_points, files, seed_or_new(asked.seed), given, cheap, swept)
    if resume:
        run.resume()
    with ExitStack() as stack:
        runner = Runner()
        if executor is not None or asked.scheduler is not None or (asked.workers or 1) > 1:
            runner = Runner(*stack.enter_context(executor_for(asked, executor)))
        result = run.finish(runner, stack.enter_context(Keeper()), progress)
    if not result.interrupted and not any(result.column("model")):
        raise QneuronError(f"{setting} = {values[0]!r:.60}: {result.points[0].note}")
    return result


class _Rounds:
    """Fresh starts, and then rounds in which each network that is new is offered to both its neighbours.

    A round's jobs depend only on the rounds before it, so neither their order nor a break makes a difference.
    """

    def __init__(
        self,
        setting: str,
        variants: Sequence[Variant],
        empty_points: Sequence[Point],
        files: SweepFiles,
        seed: int,
        settings: Mapping[str, Any],
        cheap: bool,
        swept: Sequence[str],
    ) -> None:
        self._setting, self._variants, self._files, self._swept_settings = setting, variants, files, swept
        self._seed, self._settings, self._cheap = seed, settings, cheap
        self._points = list(empty_points)
        self._solutions = [Solution(Point(value=None)) for _ in empty_points]
        self._round = self._results = self._unsaved = 0
        self._pending: dict[int, dict[StartedFrom, Network]] = {index: {} for index in range(len(variants))}
        """For each job that is left in this round, the neighbours' networks that it starts from."""
        self._improved: set[int] = set()

    def finish(self, runner: Runner, keeper: Keeper, progress: Callable[[SweepProgress], None] | None) -> Sweep:
        """Run every job that is left, unless a signal comes first."""

        def check(*_: object) -> None:
            if keeper.interrupted:
                raise KeyboardInterrupt
            if self._unsaved:
                keeper.keep(self._save)

        interrupted = True
        with suppress(KeyboardInterrupt):
            while self._pending or self._next_round():
                jobs = {index: self._job(index) for index in self._pending}
                for index, solution in runner.finished(jobs, check):
                    if solution is not None:
                        self._store(index, solution)
                        self._improved.add(index)
                        self._files.write_models()
                    del self._pending[index]
                    self._results, self._unsaved = self._results + 1, self._unsaved + 1
                    keeper.keep(self._save, now=self._unsaved * _SAVED_AT_ONCE >= self._results)
                    if progress is not None:
                        progress(SweepProgress(self._round, len(jobs) - len(self._pending), len(jobs)))
            interrupted = False
        self._files.write_models()
        if self._results:
            keeper.keep(self._save, now=True)
        if self._files.checkpoint is not None and not interrupted and not self._files.failures:
            self._files.checkpoint.remove()
        return replace(self._table(), interrupted=interrupted, unsaved=tuple(self._files.failures.values()))

    def resume(self) -> None:
        """Take up the state in the checkpoint. Any setting that was given must be one that its sweep had."""
        if self._files.checkpoint is None:
            raise QneuronError("resume needs the output, models or checkpoint of the sweep that is to go on.")
        state = self._files.checkpoint.read()
        had = {"seed": state["seed"], **state["settings"]}
        for key, value in self._written_settings.items():
            if had.get(key) != value:
                path = self._files.checkpoint.path
                raise QneuronError(f"{path}: its sweep had {key} = {had.get(key)}. Leave {key} out to go on.")
        self._seed, self._settings, self._cheap = state["seed"], state["settings"] | self._settings, state["cheap"]
        self._round, self._results, self._improved = state["round"], state["results"], set(state["gained"])
        self._pending = {
            index: {start: Network.from_table(table) for start, table in neighbours.items()}
            for index, neighbours in state["pending"]
        }
        for index, table in enumerate(state["solutions"]):
            self._store(index, restored_solution(table))

    def _next_round(self) -> bool:
        """Make a job for each point beside one that has just improved. Says whether there is any."""
        if self._swept_settings:  # Training settings can be compared only if no run starts from another's result.
            return False
        for neighbour in sorted(self._improved):
            network = self._solutions[neighbour].network
            for start, offset in _NEIGHBOURS.items():
                if network is None or not 0 <= (index := neighbour - offset) < len(self._points):
                    continue
                if not self._points[index].optimal or network.postselects:
                    self._pending.setdefault(index, {})[start] = network
        self._round, self._improved = self._round + 1, set()
        return bool(self._pending)

    def _job(self, index: int) -> PointJob:
        settings = self._settings if "seed" in self._swept_settings else {**self._settings, "seed": self._seed}
        retrain = self._round <= len(self._points)  # With a small `max_steps`, every round could improve a little.
        return PointJob(
            self._variants[index], self._solutions[index], self._pending[index], settings, self._cheap, retrain
        )

    def _store(self, index: int, solution: Solution) -> None:
        point, network, record = solution
        model = None if network is None or record is None else self._variants[index].model(network, record)
        kept = {key: getattr(self._points[index], key) for key in ("value", "against", "against_success")}
        self._points[index] = replace(point, **kept, model=model)
        self._solutions[index] = solution._replace(network=None if model is None else model.network)
        self._files.add_model(index, model)

    @property
    def _written_settings(self) -> dict[str, Any]:
        """The settings for the checkpoint, where an `Optimizer` object is only its class's name."""
        return {
            key: type(each).__name__ if isinstance(each, Optimizer) else each for key, each in self._settings.items()
        }

    def _table(self) -> Sweep:
        return Sweep(self._setting, tuple(point for point in self._points if point.is_done), self._seed)

    def _save(self) -> None:
        self._unsaved = 0
        self._files.write(self._table(), self._state)

    def _state(self) -> dict[str, Any]:
        pending = [
            (index, {start: network.to_table() for start, network in neighbours.items()})
            for index, neighbours in self._pending.items()
        ]
        state = {"seed": self._seed, "settings": self._written_settings, "cheap": self._cheap, "pending": pending}
        state |= {"round": self._round, "results": self._results, "gained": sorted(self._improved)}
        return state | {"solutions": list(map(solution_table, self._solutions))}
