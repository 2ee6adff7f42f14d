"""`report`: one self-contained HTML page about a model."""

import math
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property

import msgspec

from qneuron.bounds.lower_bound import Bound, bound
from qneuron.bounds.stakes import Stakes
from qneuron.errors import QneuronError, counted
from qneuron.explaining.explain import explained
from qneuron.files import PathLike, check_writable, write_text
from qneuron.limits import TooLarge
from qneuron.spec import checked
from qneuron.tasks.model import Model
from qneuron.tasks.resources import resources
from qneuron.tasks.scores import Scores
from qneuron.tasks.subjects import Subject, model_of, stated_task
from qneuron.viz.bloch import plot_bloch
from qneuron.viz.contents import task_rows
from qneuron.viz.density import plot_density
from qneuron.viz.drawing import draw
from qneuron.viz.graph import is_layered
from qneuron.viz.history import history_figure
from qneuron.viz.markup import PageSection, figure, grid, note, page, pairs, tag, tiles
from qneuron.viz.recipe import TASK_FILE, recipe
from qneuron.viz.summary import fact_rows, facts, number, sample_rows, score_rows, stop_text

_OPEN_ROWS, _OPEN_LINES = 8, 40  # Longer tables and files start folded away.
_DENSE_LEVELS = 16
_KEY = "Time runs to the right. Trainable ops are blue, and a doubled wire is classical."


class Report(msgspec.Struct, frozen=True):
    """A page, and its headline figures. `left_out` gives the reason for each section that could not be made."""

    html: str
    cost: float | None
    fidelity: float | None
    success: float | None
    bound: float | None
    command: str
    left_out: dict[str, str]

    def __repr__(self) -> str:
        return f"<report of {counted(len(self.html), 'character')}>"


def report(model: Subject, path: PathLike | None = None, *, title: str = "A model", cheap: bool = False) -> Report:
    """A page with a model's task, diagram, curve, scores, bound, explanation, resources, and how to repeat its run.

    Args:
        model: A fit, a model or its file; or a task or a network whose ops all have values.
        path: The file to write. Without it, the page is only returned, as `html`.
        title: The page's heading.
        cheap: Prove only the lower bounds that take milliseconds.

    >>> import qneuron as qn
    >>> report(qn.train(qn.load_task("teleport"), seed=7)).command
    'qneuron train task.toml --seed 7 -o model.qnn'
    """
    model = model_of(model)
    title, cheap = checked("title", title, str), checked("cheap", cheap, bool)
    if path is not None:
        check_writable(path)
    result = _Sections(model, cheap).report(title)
    if path is not None:
        write_text(path, result.html)
    return result


class _Sections:
    """The sections of a report. Each method gives one section's HTML, or raises the reason for leaving it out."""

    def __init__(self, model: Model, cheap: bool) -> None:
        self._model, self._task, self._cheap, self._recipe = model, model.task, cheap, recipe(model)
        self._left_out: dict[str, str] = {}
        self._too_large = False

    def report(self, title: str) -> Report:
        """The whole page."""
        writers = {"Task": self._contents, "Network": self._network, "Training": self._training}
        writers |= {"Scores": self._scoring, "Bound": self._bounding, "States": self._states}
        writers |= {"Explanation": self._explanation, "Resources": self._resources, "Repeat it": self._repeat}
        sections = [self._section(name, writer) for name, writer in writers.items()]
        scores = None if "Scores" in self._left_out else self._scores
        figures = {key: getattr(scores, key, None) for key in ("cost", "fidelity", "success")}
        figures["bound"] = None if "Bound" in self._left_out or self._bound.bound == -math.inf else self._bound.bound
        shown = [key for key in figures if key != "success" or self._task.network.postselects]
        headlines = [(key, number(value)) for key in shown if (value := figures[key]) is not None]
        if scores is not None and self._task.require_cost().maximized is not None:
            headlines.insert(0, ("maximised", number(-scores.cost)))
        html = page(title, [tiles(headlines)], sections)
        return Report(html, **figures, command=self._recipe.command, left_out=self._left_out)

    def _section(self, name: str, writer: Callable[[], list[str]]) -> PageSection:
        try:
            return PageSection(name, writer())
        except QneuronError as error:
            self._left_out[name] = str(error)
            return PageSection(name, [note(f"Left out: {error}")])

    @cached_property
    def _scores(self) -> Scores:
        if "Scores" in self._left_out or self._too_large:  # Planning may take seconds to be refused a second time.
            raise QneuronError("the network could not be scored.")
        try:
            return self._model.evaluate()
        except TooLarge:
            self._too_large = True
            raise

    @cached_property
    def _stakes(self) -> Stakes:
        """Baselines and bounds are those of the task that the user stated."""
        return Stakes(stated_task(self._model))

    @cached_property
    def _bound(self) -> Bound:
        reached = self._scores.cost if self._scores.feasible else math.inf
        return bound(self._stakes, cheap=self._cheap, reached=reached)

    def _contents(self) -> list[str]:
        return [pairs(task_rows(self._task))]

    def _network(self) -> list[str]:
        circuit = figure(draw(self._model, "circuit"), f"The circuit. {_KEY}")
        if not is_layered(self._task.network):
            return [circuit]
        return [figure(draw(self._model, "graph"), "The neurons."), _foldable("The circuit", circuit, False)]

    def _training(self) -> list[str]:
        record = self._model.record
        if record is None:
            raise QneuronError("the model has no record of training.")
        rows = [("stop", stop_text(record)), ("optimizer", record.optimizer)]
        rows.append(("evaluations", f"{record.evaluations:,}"))
        if record.strategies:
            rows.append(("strategies", ", ".join(record.strategies)))
        if record.validation_cost is not None:
            rows.append(("validation cost", number(record.validation_cost)))
        curve = history_figure({"cost": record}, self._stakes, self._bound.bound)
        return [figure(curve, "The winning start's cost at each step."), pairs(rows)]

    def _scoring(self) -> list[str]:
        task, scores = self._task, self._scores
        summary = pairs(score_rows(task, scores, self._stakes.baselines))
        if len(scores.costs) == 1 or task.data.is_haar or task.data.has_haar_slots:
            return [summary]
        head, *rows = sample_rows(task, scores)
        which = "Each input"
        if len(rows) < len(scores.costs):
            which = f"The first {len(rows)} of {len(scores.costs):,} inputs"
        return [summary, _foldable(which, grid(head, rows), len(rows) <= _OPEN_ROWS)]

    def _bounding(self) -> list[str]:
        found, cost = self._bound, self._scores.cost
        skipped = [note(f"Not tried, {reason}") for reason in found.skipped]
        if found.bound == -math.inf:
            return [tag("p", "No lower bound is known for this cost."), *skipped]
        if not self._scores.feasible:
            verdict = "This model misses min_success or a constraint, so the bound is not for it."
        elif found.is_met_by(cost):
            verdict = "This model meets it, so it is optimal."
        else:
            verdict = f"This model is {number(cost - found.bound)} above it. The bound may not be within reach."
        shape = "this shape" if self._model.origin is None else "the shape that this model was simplified from"
        claim = f"No network of {shape} has a cost below {number(found.bound)} (method: {found.method}). {verdict}"
        return [tag("p", claim), *skipped]

    def _states(self) -> list[str]:
        if self._too_large:
            raise QneuronError("the network could not be run to score it.")
        network = self._task.network
        levels = math.prod(network.dims_of(network.outputs))
        one_qubit = network.dims_of(network.inputs) == (2,) and set(network.dims_of(network.outputs)) == {2}
        if one_qubit or (levels > _DENSE_LEVELS and 2 in network.dims_of(network.outputs)):
            return [figure(plot_bloch(self._model), "Each qubit by itself, before and after.")]
        return [figure(plot_density(self._model), "Density matrices. An entry's area is its size.")]

    def _explanation(self) -> list[str]:
        if self._too_large:
            raise QneuronError("the network could not be run to score it.")
        parts: list[str] = []
        scores = None if "Scores" in self._left_out else self._scores
        for section in (each for each in explained(self._model, scores).sections if each.kind != "resources"):
            parts += [tag("h3", section.title), *(tag("p", sentence) for sentence in section.sentences)]
            if section.table:
                parts.append(grid(section.table[0], section.table[1:]))
        return parts

    def _resources(self) -> list[str]:
        if not self._too_large:
            with suppress(QneuronError):
                return [pairs(fact_rows(facts(self._task)))]
        counts = fact_rows(msgspec.structs.asdict(resources(self._task.network)))
        return [pairs(counts), note("No training step could be planned.")]

    def _repeat(self) -> list[str]:
        command, toml, retrains, remark = self._recipe
        if toml is None:
            if not retrains:
                return [tag("p", f"{remark} It is too large to print here, so keep its file.")]
            advice = f"The task is too large to print here. With the file that it came from as {TASK_FILE}, run:"
            return [tag("p", advice), tag("pre", command), note(remark)]
        file = _foldable(TASK_FILE, tag("pre", toml), toml.count("\n") <= _OPEN_LINES)
        if retrains:
            return [tag("p", f"Save the text below as {TASK_FILE}, and run:"), tag("pre", command), file, note(remark)]
        advice = f"{remark} The text below is the model itself, with its values. Save it as {TASK_FILE}, and run:"
        return [tag("p", advice), tag("pre", command), file]


def _foldable(summary: str, content: str, is_open: bool) -> str:
    return tag("details", tag("summary", summary), content, **({"open": ""} if is_open else {}))
