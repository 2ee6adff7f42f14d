"""How networks, tasks, models and fits appear in a notebook."""

from msgspec.structs import asdict

from qneuron.errors import counted
from qneuron.tasks.model import Model
from qneuron.tasks.resources import resources
from qneuron.tasks.subjects import Subject, task_of
from qneuron.training.fit import Fit
from qneuron.viz.contents import task_rows
from qneuron.viz.drawing import draw
from qneuron.viz.history import plot_history
from qneuron.viz.markup import pairs, picture, tag
from qneuron.viz.summary import fact_rows, fit_rows, number


def shown(subject: Subject) -> str:
    """A fit's curve and summary, or a diagram and what is known without running the network."""
    if isinstance(subject, Fit):
        return tag("div", picture(plot_history(subject), "the cost over training"), pairs(fit_rows(subject)))
    task = task_of(subject)
    rows = task_rows(task) + fact_rows(asdict(resources(task.network)))
    if isinstance(subject, Model) and (record := subject.record) is not None:
        rows.append(("trained", f"to a cost of {number(record.cost)} in {counted(record.steps, 'step')}"))
    return tag("div", picture(draw(task), "the network"), pairs(rows))
