"""The search for the best autoencoder of one size, which keeps its best so far on disk."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from qneuron.applications.compressing.principal import PrincipalComponents
from qneuron.applications.compressing.projection import Projection
from qneuron.applications.compressing.result import Autoencoder
from qneuron.applications.compressing.sweep import best_sweep, swept_network
from qneuron.keeping import Keeper
from qneuron.network.autoencoder import WIDEST, constant_network
from qneuron.tasks.model import Model, Record
from qneuron.tasks.objective import Objective
from qneuron.tasks.task import Task
from qneuron.training.fit import Fit
from qneuron.training.train import Progress, train

CLOSE = 1e-10
"""A fidelity this near to a goal has reached it."""

_WIDE = 12  # Qubits from which the states are projected, unless narrow neurons are asked for or lose nothing.
_LOSSLESS, _SWEPT_ENTRIES = 5e-10, 1 << 21  # What such neurons may lose, and the amplitudes up to which they are tried.
_BUDGET = 1.5  # Planned seconds of training for one size of bottleneck.
_STEPS_A_START, _MOST_STEPS, _MOST_STARTS = 300, 3000, 12


class AutoencoderSearch:
    """Trains autoencoders for the states of `bare`, a task with no ops. `save` is given the best now and then."""

    def __init__(
        self,
        bare: Task,
        principal: PrincipalComponents,
        keeper: Keeper,
        save: Callable[[Autoencoder], None] | None,
        progress: Callable[[Progress], None] | None,
    ) -> None:
        self.bare, self.principal, self.keeper, self._save, self._progress = bare, principal, keeper, save, progress
        self.best: Autoencoder | None = None

    def attempt(self, bottleneck: int, widest: int | None, diagonal: bool) -> Autoencoder:
        """The best autoencoder found with this bottleneck. It is never worse than the constant."""
        principal, found = self.principal, []
        may_project = principal.qubits > WIDEST and (widest is None or widest >= principal.qubits)
        if not may_project or principal.qubits < _WIDE or self._is_lossless(bottleneck):
            network = swept_network(best_sweep(principal, bottleneck, widest), principal, widest, diagonal)
            found.append(self._trained(self.bare.with_network(network), bottleneck, 1, lambda fit: fit))
        if may_project and not any(map(self._beats_constant, found)):
            found.append(self._projected(bottleneck, diagonal))
        return self.offer(self._or_constant(max(found, key=lambda each: each.fidelity)))

    def offer(self, found: Autoencoder) -> Autoencoder:
        """Note a result, which is kept if it is the best so far."""
        if self.best is None or found.fidelity >= self.best.fidelity:
            self.best = found
        return found

    def keep(self, candidate: Callable[[], Autoencoder]) -> None:
        """Save the best so far, if that is due. `candidate` is called only then, and gives the work in hand."""

        def save() -> None:
            self.offer(candidate())
            assert self._save is not None and self.best is not None
            self._save(self.best)

        if self._save is not None:
            self.keeper.keep(save)

    def without_saving(self) -> "AutoencoderSearch":
        """A search on the same states whose results are not to be kept."""
        return AutoencoderSearch(self.bare, self.principal, self.keeper, None, self._progress)

    def report(self, progress: Progress) -> None:
        """Tell the caller how far training is."""
        if self._progress is not None:
            self._progress(progress)

    def constant(self, bottleneck: int) -> Autoencoder:
        """The autoencoder that always gives the first principal component."""
        network = constant_network(self.principal.states(1), bottleneck)
        return self.computed(self.bare.with_network(network), bottleneck, self.principal.constant)

    def computed(self, task: Task, bottleneck: int, fidelity: float, method: str = "svd") -> Autoencoder:
        """The result for a network that did not come from `train`."""
        reached = fidelity >= self.principal.upper_bound(bottleneck) - CLOSE
        cost, stop = max(1 - fidelity, 0.0), "reached" if reached else "exhausted"
        counts = {"starts": 0, "steps": 0, "evaluations": 0, "history": [cost]}
        record = Record.from_table(
            {"settings": task.train.portable(), "optimizer": method, "stop": stop, "cost": cost} | counts
        )
        return Autoencoder(Fit(Model(task, record), 0.0), bottleneck, self.principal)

    def _is_lossless(self, bottleneck: int) -> bool:
        """Whether narrow neurons, which make a circuit, keep all the weight and are quick to simulate."""
        samples = self.bare.samples
        if samples.inputs.has_mps or len(samples) * 2**self.principal.qubits > _SWEPT_ENTRIES or bottleneck >= WIDEST:
            return False
        least = 1 - _LOSSLESS
        return (
            self.principal.upper_bound(bottleneck) > least
            and best_sweep(self.principal, bottleneck, WIDEST).kept > least
        )

    def _projected(self, bottleneck: int, diagonal: bool) -> Autoencoder:
        projection = Projection(self.bare, self.principal, bottleneck, diagonal)
        if projection.core is None:
            task = projection.around(None)
            return self.computed(task, bottleneck, 1 - Model(task).evaluate().cost)

        def whole(core: Fit) -> Fit:
            assert core.model.record is not None
            costs = 1 - projection.weight * (1 - np.r_[core.cost, core.history])
            record = core.model.record.replace(cost=max(float(costs[0]), 0.0), history=costs[1:])
            return Fit(Model(projection.around(core.model.network), record), core.seconds)

        return self._trained(projection.core, bottleneck, projection.weight, whole, once=not diagonal)

    def _trained(
        self, task: Task, bottleneck: int, weight: float, whole: Callable[[Fit], Fit], once: bool = False
    ) -> Autoencoder:
        """Train a task whose fidelity, times `weight`, is that of the `whole` autoencoder. `once` makes one start."""

        def so_far(progress: Progress) -> Autoencoder:
            fit = progress.best_fit()
            if fit is None:
                return self.constant(bottleneck)
            return self._or_constant(Autoencoder(whole(fit), bottleneck, self.principal))

        def report(progress: Progress) -> None:
            self.keep(lambda: so_far(progress))
            cost, best = (1 - weight * (1 - each) for each in (progress.cost, progress.best))
            self.report(progress._replace(cost=cost, best=best))

        settings = _defaults(task, self.principal.upper_bound(bottleneck) / weight, once)
        if task.train.stop_at is not None:
            settings["stop_at"] = 1 - (1 - task.train.stop_at) / weight
        return Autoencoder(whole(train(task, progress=report, **settings)), bottleneck, self.principal)

    def _beats_constant(self, found: Autoencoder) -> bool:
        return found.fidelity >= found.constant - 1e-13

    def _or_constant(self, found: Autoencoder) -> Autoencoder:
        return found if self._beats_constant(found) else self.constant(found.bottleneck)


def _defaults(task: Task, upper_bound: float, once: bool) -> dict[str, Any]:
    """Stop at the upper bound, or when the planned work is spent: a clock would make results depend on the machine."""
    if task.train.first_order_keys or task.train.optimizer not in ("auto", "lm", "lbfgs"):
        return {}
    objective = Objective(task)
    retracting = sum(math.prod(each.shape) * each.shape[-1] for each in objective.space.weights.values()) * 6e-10
    effort = task.train.effort or 1
    steps = int(effort * _BUDGET / (objective.seconds + 2 * retracting + 3e-4))
    if once:
        steps = min(steps // 2, int(effort * _STEPS_A_START))
    restarts = min(max(steps // _STEPS_A_START, 1), _MOST_STARTS)
    defaults = {"stop_at": 1 - upper_bound + CLOSE, "max_steps": min(steps, _MOST_STEPS), "restarts": restarts}
    return {key: value for key, value in defaults.items() if getattr(task.train, key) is None}
