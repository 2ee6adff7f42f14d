"""`landscape`: the cost over two weights or directions, and a path of gradient descent on it (Wan et al., Fig. 7)."""

from collections.abc import Sequence
from typing import Annotated, cast

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine import cores
from qneuron.errors import QneuronError, counted
from qneuron.files import PathLike, write_text
from qneuron.landscapes.directions import Direction, PlaneAxis, WeightVector
from qneuron.landscapes.plane import BoxedDescent, Plane
from qneuron.optimize.optimizer import minimize
from qneuron.quantum.linalg import Array
from qneuron.spec import Natural, Positive, checked, seed_or_new
from qneuron.tasks.subjects import Subject, task_of
from qneuron.training.train import fit

_Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Pair = tuple[_Coordinate, _Coordinate] | None
_MOST_POINTS = 2001
_STEP_FRACTION = 0.02  # The fraction of the picture that a step crosses where the cost is steep, at the default rate.


class Landscape(msgspec.Struct, frozen=True, eq=False):
    """The cost on a grid, and a path down it.

    Attributes:
        labels: What the two axes stand for.
        x: The grid's first coordinates: a weight's values, or distances from the model along a direction.
        y: Its second coordinates.
        costs: `costs[i, j]` is the cost at `(x[i], y[j])`, or NaN where post-selection is impossible.
        path: The points that gradient descent visits, of shape (step, 2), starting with the first.
        path_costs: The cost at each of them.
        seed: The seed of any training and any random direction.
        scale: The size of the cost's variation over all states, against which rounding is judged.
    """

    labels: tuple[str, str]
    x: Array
    y: Array
    costs: Array
    path: Array
    path_costs: Array
    seed: int
    scale: float = 1.0

    def __repr__(self) -> str:
        path = f"{counted(len(self.path) - 1, 'step')} from cost {self.path_costs[0]:.3g} to {self.path_costs[-1]:.3g}"
        return f"<landscape of {len(self.x)} × {len(self.y)} points, and {path}>"

    def save_csv(self, path: PathLike) -> None:
        """Write the columns part, x, y and cost. The "grid" rows come first, and then the "path" rows in order."""
        parts = {"grid": np.c_[_grid(self.x, self.y), self.costs.ravel()], "path": np.c_[self.path, self.path_costs]}
        lines = (f"{part},{x!r},{y!r},{cost!r}\n" for part, rows in parts.items() for x, y, cost in rows.tolist())
        write_text(path, "part,x,y,cost\n" + "".join(lines))


def landscape(
    subject: Subject,
    x: Direction | None = None,
    y: Direction | None = None,
    *,
    x_range: Sequence[float] | None = None,
    y_range: Sequence[float] | None = None,
    points: int = 61,
    start: Sequence[float] | None = None,
    steps: int = 500,
    rate: float | None = None,
    seed: int | None = None,
) -> Landscape:
    """The cost as two weights vary and the others keep their values. A task that lacks values is trained first.

    | op named n | its weights |
    |---|---|
    | `rotation` | `"n"` |
    | `unitary`, `fanout`, general `neuron` | `"n/XZ"`, the α of that Pauli string |
    | `switch` | `"n/01/X"`, an α for those values of the controls |
    | `channel`, `filter`, `measure` | `"n/0"`, `"n/1"`, ..., the α of a unitary that extends its dilation |
    | `rus` | `"n/w1"`, `"n/w2"`, ..., `"n/bias"` |
    | other neurons | by part: `"n/theta"`, `"n/basis/XZ"`, `"n/targets/01/X"`, `"n/0/XZ"` |

    Args:
        subject: A task, a model, a fit, a file or an example's name.
        x: A weight, a direction such as `{"n/XI": 1, "n/IX": -1}`, or "random". That is the default, unless the
            network has only two weights.
        y: Another.
        x_range: The lowest and highest x. By default one period, centred on the model.
        y_range: The same for y.
        points: The grid's points along each axis.
        start: The (x, y) at which the path begins. By default, a high and steep point.
        steps: The most steps of the path, which stays in the plane and within the ranges.
        rate: The learning rate η, by default chosen from the gradients. It halves if a step would raise the cost.
        seed: For training and random directions. By default the task's, or else drawn anew.

    >>> found = landscape("projector", "neuron/theta", "neuron/phi", x_range=(0, 3), y_range=(-3, 3))
    >>> found.costs.shape, found.path[-1].round(4) + 0
    ((61, 61), array([1.5708, 0.    ]))
    """
    points, steps = checked("points", points, Annotated[int, msgspec.Meta(ge=2)]), checked("steps", steps, Natural)
    limits.require_at_most(points, _MOST_POINTS, "points along an axis", "Use fewer.")
    ranges = _checked_range("x_range", x_range), _checked_range("y_range", y_range)
    start, rate = checked("start", start, _Pair), checked("rate", rate, Positive | None)
    task = task_of(subject)
    task.require_cost()
    seed = seed_or_new(task.train.seed if seed is None else seed)
    if not all(op.has_values for op in task.network.ops):
        WeightVector(task.network).axes(x, y, np.random.default_rng(seed))  # Refuses a misspelt weight at once.
        task = fit(task, seed=seed).model.task
    with cores.one_blas_thread:
        weights = WeightVector(task.network)
        axes = weights.axes(x, y, np.random.default_rng(seed))
        xs, ys = (np.linspace(*(given or _period(axis)), points) for given, axis in zip(ranges, axes, strict=True))
        box = np.array([[xs[0], ys[0]], [xs[-1], ys[-1]]])
        if start is not None and (np.clip(start, *box) != start).any():
            raise QneuronError(
                f"start = {start} is outside the ranges {box.T.round(4).tolist()}. Move it, or widen them."
            )
        plane = Plane(task, weights, *axes)
        costs = plane.costs(_grid(xs, ys)).reshape(points, points)
        default_start, default_rate = _default_start_and_rate(xs, ys, costs, task.scale)
        first = default_start if start is None else np.array(start, float)
        descent = minimize(plane, first, BoxedDescent(rate or default_rate, box), steps)
        path = np.array(cast(BoxedDescent, descent).path)
    return Landscape((axes[0].label, axes[1].label), xs, ys, costs, path[:, :2], path[:, 2], seed, task.scale)


def _checked_range(name: str, given: object) -> tuple[float, float] | None:
    ends = checked(name, given, _Pair)
    if ends is not None and not ends[1] - ends[0] > 1e-9:
        raise QneuronError(f"{name} = {ends} is empty. Give the lower end first, and then a higher one.")
    return ends


def _period(axis: PlaneAxis) -> tuple[float, float]:
    return axis.origin - axis.half_range, axis.origin + axis.half_range


def _grid(xs: Array, ys: Array) -> Array:
    return np.stack(np.meshgrid(xs, ys, indexing="ij"), axis=-1).reshape(-1, 2)


def _default_start_and_rate(xs: Array, ys: Array, costs: Array, scale: float) -> tuple[Array, float]:
    """Away from the edges, the steepest point among the highest fifth; and a rate that suits the grid's gradients."""
    costs = np.where(np.isfinite(costs), costs, np.nan)
    if np.isnan(costs).all():
        raise QneuronError(
            "everywhere in this plane, post-selection is impossible or the cost is infinite. "
            "Choose other weights or ranges."
        )
    steepness = np.nan_to_num(np.hypot(*np.gradient(costs, xs, ys)))
    inner, heights = slice(len(xs) // 6, len(xs) - len(xs) // 6), np.full(costs.shape, -np.inf)
    heights[inner, inner] = np.nan_to_num(costs[inner, inner], nan=-np.inf)
    steepest = np.where(heights >= np.quantile(heights[inner, inner], 0.8, method="lower"), steepness, -1).argmax()
    size = min(np.ptp(xs), np.ptp(ys))
    return _grid(xs, ys)[steepest], float(_STEP_FRACTION * size / max(np.quantile(steepness, 0.9), 1e-6 * scale))
