"""`train`: from a task to a fit."""

import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any, NamedTuple

from qneuron.engine import cores
from qneuron.engine.backend import Backend
from qneuron.errors import QneuronError
from qneuron.files import PathLike, check_writable
from qneuron.keeping import Keeper
from qneuron.seeds import seed_or_new
from qneuron.tasks.checkpoint import Checkpoint
from qneuron.tasks.model import Model, Record
from qneuron.tasks.scores import score
from qneuron.tasks.settings import Settings
from qneuron.tasks.subjects import Subject, task_of
from qneuron.tasks.task import Task
from qneuron.training.descent import Outcome
from qneuron.training.fit import Fit
from qneuron.training.search import Outcomes, Search
from qneuron.training.setup import Setup

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Progress(NamedTuple):
    """Where a run is. `start` counts from 1, and `best` is the lowest cost of any start so far."""

    start: int
    step: int
    most_steps: int
    evaluations: int
    cost: float
    best: float


def train(
    task: Subject,
    *,
    output: PathLike | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    executor: "Executor | None" = None,
    **settings: Any,
) -> Fit:
    """Train a task's network, or go on from a model. Ctrl-C or SIGTERM ends it early with the best model so far.

    Args:
        task: What to train. Values that its ops have are the first start; further starts are random.
        output: A file for the model. It is checked first, and a long run keeps `<output>.checkpoint` beside it.
        resume: Go on from that checkpoint, to the end that the unbroken run would have had.
        progress: Called after each step.
        executor: Any `concurrent.futures` executor, on which to run the starts. The model is the same without it.
        **settings: Any field of `Settings`, such as `seed` or `stop_at`, in place of the task's own.

    >>> from qneuron import load_task
    >>> fit = train(load_task("teleport"), seed=7)
    >>> fit.stop, fit.cost < 1e-10
    ('reached', True)
    """
    began = time.perf_counter()
    task = task_of(task)
    asked = task.train.replace(**{key: value for key, value in settings.items() if value is not None})
    checkpoint, state = None, None
    if output is not None:
        check_writable(output)
        checkpoint = Checkpoint(output, task.replace_unchecked(train=Settings()).to_table())
    if resume:
        if checkpoint is None:
            raise QneuronError("resume needs the output file of the run that is to go on.")
        asked, state = _resumed(checkpoint, asked)
    asked = asked.replace_unchecked(seed=seed_or_new(asked.seed))

    with cores.one_blas_thread, ExitStack() as stack:
        setup = Setup(task, asked)
        search = Search(task, setup)
        if state is not None:
            search.restore(state)
        outcomes = _outcomes(search, asked, executor, stack)
        keeper = stack.enter_context(Keeper())
        with suppress(KeyboardInterrupt):
            for outcome in outcomes:
                if progress is not None:
                    progress(_progress(search, setup, outcome))
                if checkpoint is not None:
                    keeper.keep(
                        lambda: checkpoint.write({"settings": asked.portable().to_table(), **search.snapshot()})
                    )
                if keeper.interrupted:
                    break
        outcomes.close()
        if search.tally.stop is None:
            search.count_unfinished()
        result = _fit(task, setup, search, asked, began)
        if output is not None:
            result.model.save(output)
    if checkpoint is not None and result.stop != "interrupted":
        checkpoint.remove()
    return result


def fit(task: Subject, **options: Any) -> Fit:
    """As `train`, but Ctrl-C raises KeyboardInterrupt, so that a job that trains many times stops as a whole."""
    result = train(task, **options)
    if result.stop == "interrupted":
        raise KeyboardInterrupt
    return result


def _resumed(checkpoint: Checkpoint, asked: Settings) -> tuple[Settings, dict[str, Any]]:
    """The settings of the run that is to go on, and its state. Any setting in `asked` must be one that it had."""
    state = checkpoint.read()
    for key, value in asked.portable().to_table().items():
        if (had := state["settings"].get(key)) != value:
            raise QneuronError(f"{checkpoint.path}: its run had {key} = {had}. Leave {key} out to go on.")
    settings = Settings.from_table(state["settings"])
    return settings.replace_unchecked(workers=asked.workers, scheduler=asked.scheduler), state


def _outcomes(search: Search, settings: Settings, given: "Executor | None", stack: ExitStack) -> Outcomes:
    if given is None and settings.scheduler is None and ((settings.workers or 1) == 1 or search.tally.most == 1):
        return search.run_here()
    from qneuron.training.executors import executor_for

    return search.run_on(*stack.enter_context(executor_for(settings, given)))


def _progress(search: Search, setup: Setup, outcome: Outcome) -> Progress:
    tally, cost = search.tally, outcome.history[-1] if outcome.history else outcome.cost
    best = min(tally.best.cost, outcome.cost)
    return Progress(
        len(tally.scores) + 1, outcome.steps, setup.settings.max_steps or 0, outcome.evaluations, cost, best
    )


def _fit(task: Task, setup: Setup, search: Search, asked: Settings, began: float) -> Fit:
    tally, best = search.tally, search.tally.best
    if best.point is None:
        if tally.stop is None:
            raise KeyboardInterrupt
        raise QneuronError(
            f"no start kept every input's chance of success above min_success = {task.require_cost().min_success:g}. "
            "Lower it in [cost], or accept other outcomes: this post-selection may be impossible."
        )
    point = setup.device.get(best.point)
    trained = task.with_network(task.network.with_values(setup.space.unpack(point)))
    cost = score(trained, Backend(asked.device)).cost if setup.device.single or setup.task is not task else best.cost
    record = Record(
        settings=asked.portable(),
        optimizer=setup.optimizer,
        stop=tally.stop or "interrupted",
        cost=max(cost, setup.floor),
        starts=len(tally.scores),
        steps=tally.steps,
        evaluations=tally.evaluations,
        history=best.history,
        shots=tally.shots,
        validation_cost=best.held_out,
        warm=setup.warm,
    )
    return Fit(task, Model(trained, record), record, time.perf_counter() - began)
