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
from qneuron.optimize.optimizer import Optimizer
from qneuron.spec import seed_or_new
from qneuron.tasks.checkpoint import Checkpoint
from qneuron.tasks.model import Model, Record
from qneuron.tasks.scores import score
from qneuron.tasks.settings import Settings
from qneuron.tasks.subjects import Subject, resolved, task_of
from qneuron.tasks.task import Task
from qneuron.training.acceptance import learned_rules
from qneuron.training.fit import Fit
from qneuron.training.search import Outcomes, Search
from qneuron.training.setup import Setup

if TYPE_CHECKING:
    from concurrent.futures import Executor


class Progress(NamedTuple):
    """Where a run is. `start` counts from 1, and `best` is the lowest cost of any start so far.

    `best_fit()` gives the fit that an interrupt would return now, or None if no point has met the constraints yet.
    """

    start: int
    step: int
    most_steps: int
    evaluations: int
    cost: float
    best: float
    best_fit: Callable[[], Fit | None]


def train(
    task: Subject,
    *,
    output: PathLike | None = None,
    resume: bool = False,
    progress: Callable[[Progress], None] | None = None,
    executor: "Executor | None" = None,
    **settings: Any,
) -> Fit:
    """Train a task's network, or go on from a model. Ctrl-C, SIGTERM or SIGHUP ends it with the best model so far.

    Args:
        task: What to train. Values that its ops have are the first start.
        output: A file for the model. It is checked first, and a long run keeps `<output>.checkpoint` beside it.
        resume: Go on from that checkpoint, to the end that the unbroken run would have had.
        progress: Called after each step.
        executor: Any `concurrent.futures` executor, on which to run the starts. The model is the same without it.
        **settings: Any field of `Settings`, such as `seed` or `stop_at`, in place of the task's own. `optimizer` may
            also be an `Optimizer`.

    >>> fit = train("teleport", seed=7)
    >>> fit.stop, fit.cost < 1e-10
    ('reached', True)
    """
    began, subject = time.perf_counter(), resolved(task)
    task, origin = task_of(subject), subject.origin if isinstance(subject, Model) else None
    custom = settings["optimizer"] if isinstance(settings.get("optimizer"), Optimizer) else None
    settings |= {} if custom is None else {"optimizer": "auto"}
    asked = task.train.replace(**{key: value for key, value in settings.items() if value is not None})
    checkpoint, state = None, None
    if output is not None:
        check_writable(output)
        job = task.replace_unchecked(train=Settings()).to_table(), None if custom is None else type(custom).__name__
        checkpoint = Checkpoint(output, job)
    if resume:
        if checkpoint is None:
            raise QneuronError("resume needs the output file of the run that is to go on.")
        asked, state = _resumed(checkpoint, asked)
    asked = asked.replace_unchecked(seed=seed_or_new(asked.seed))
    with cores.one_blas_thread, ExitStack() as stack:
        setup = Setup(task, asked, custom)
        search = Search(setup)
        if state is not None:
            search.restore(state)

        def best_fit() -> Fit | None:
            return _fit(setup, search, origin, began)

        outcomes, starts = _outcomes(search, asked, executor, stack), search.starts
        keeper = stack.enter_context(Keeper())
        with suppress(KeyboardInterrupt):
            for outcome in outcomes:
                if progress is not None:
                    cost, best = (outcome.history or [outcome.cost])[-1], min(starts.best.cost, outcome.cost)
                    counts = len(starts.finished) + 1, outcome.steps, setup.settings.max_steps or 0, outcome.evaluations
                    progress(Progress(*counts, cost, best, best_fit))
                if checkpoint is not None:
                    keeper.keep(lambda: checkpoint.write({"settings": asked.portable().to_table(), **search.saved()}))
                if keeper.interrupted:
                    break
        outcomes.close()
        if (result := best_fit()) is None:
            raise KeyboardInterrupt if starts.stop is None else QneuronError(task.require_cost().no_feasible_start())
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
    if given is None and settings.scheduler is None and ((settings.workers or 1) == 1 or search.starts.most == 1):
        return search.run_here()
    from qneuron.training.executors import executor_for

    return search.run_on(*stack.enter_context(executor_for(settings, given)))


def _fit(setup: Setup, search: Search, origin: Task | None, began: float) -> Fit | None:
    task, starts = setup.whole, search.so_far()
    if (best := starts.best).point is None:
        return None
    trained = task.with_network(task.network.with_values(setup.values(setup.backend.get(best.point))))
    definite = best.done or not learned_rules(setup.formulation.space)  # If not, the model has rounded its rules.
    same = definite and setup.task is task and not setup.backend.single and all(term.finite for term in task.terms)
    cost = best.cost if same else score(trained, Backend(setup.given.device)).cost
    ranked = sorted(starts.finished, key=lambda each: (each.strategy == "refine", not starts.is_best(each.score)))
    record = Record(
        settings=setup.given.portable(),
        optimizer=setup.settings.optimizer if setup.custom is None else type(setup.custom).__name__,
        stop=starts.stop or "interrupted",
        cost=max(cost, task.lower_bound),
        starts=len(starts.finished),
        best_starts=starts.best_starts,
        next_best=starts.next_best,
        strategies=list(dict.fromkeys(each.strategy for each in ranked)),
        steps=starts.steps,
        evaluations=starts.evaluations,
        history=best.history,
        shots=starts.shots,
        validation_cost=best.held_out,
        warm=setup.warm,
    )
    stakes = setup.stakes if origin is None and setup.task is task else None
    return Fit(Model(trained, record, origin), time.perf_counter() - began, stakes)
