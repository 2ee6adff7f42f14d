"""A simulated photonic chip with faults, whose settings are trained in place from photon counts."""

from collections.abc import Sequence
from functools import cached_property
from typing import Annotated, Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine import cores
from qneuron.errors import QneuronError
from qneuron.network.network import Network
from qneuron.photonics.compile import Splitters, to_optics
from qneuron.photonics.layout import Layout, Optics
from qneuron.photonics.parts import propagate
from qneuron.photonics.tomography import Tomography
from qneuron.photonics.tuning import Photons, Tuning, TuningSchedule, tune
from qneuron.quantum.linalg import Array, dagger, read_only
from qneuron.quantum.states import States
from qneuron.spec import Natural, Spec, checked, seed_or_new
from qneuron.tasks.data import Data
from qneuron.tasks.outputs import IMPOSSIBLE
from qneuron.tasks.scores import Scores, score
from qneuron.tasks.subjects import model_of
from qneuron.tasks.task import Task

Deviation = Annotated[float, msgspec.Meta(ge=0, le=100)]


class Chip(Spec, frozen=True):
    """A model's optics with loss and fabrication errors, which are drawn once and then stay fixed.

    Inputs are prepared, and outputs analysed, without error.

    Attributes:
        model: The fit, model or file that it is made for, whose task gives the inputs and the cost.
        optics: "module" or "mesh", as for `to_optics`.
        splitters: "variable" or "mach-zehnder", as for `to_optics`.
        loss: The probability that a photon is lost in each part that it passes, so paths with more parts lose more.
        phase_error: The standard deviation, in radians, of the angle of each part on one path.
        splitter_error: The same for each splitter, coupler and polarising splitter.
        efficiency: The probability that the source and the detectors together do not lose a photon.
        seed: Where the faults come from. Default: drawn anew.

    >>> import qneuron as qn
    >>> network = qn.Network(["x"], ["x", "y"], [qn.Neuron(["x", "y"], form="projector")])
    >>> model = qn.train(qn.Task(network, qn.Data(["+", "-"], ["+0", "-1"]), qn.PauliCost()), seed=0).model
    >>> tuning = Chip(model, loss=0.02, phase_error=0.1, splitter_error=0.1, seed=1).train(steps=200, seed=2)
    >>> tuning.scores.cost < tuning.loaded.cost / 5
    True
    """

    model: Any
    optics: Optics = "module"
    splitters: Splitters = "variable"
    loss: Annotated[float, msgspec.Meta(ge=0, lt=1)] = 0.0
    phase_error: Deviation = 0.0
    splitter_error: Deviation = 0.0
    efficiency: Annotated[float, msgspec.Meta(gt=0, le=1)] = 1.0
    seed: Natural | None = None

    def _check(self) -> None:
        self._set("model", model_of(self.model))
        self._set("seed", seed_or_new(self.seed))
        modes, tomography = self.layout.modes, self._tomography
        size = 128 * len(self._inputs) * (modes**2 + tomography.projectors[:, :, 0, 0].size)
        limits.require_memory(size, "simulating this chip", "Use fewer inputs.")

    @cached_property
    def layout(self) -> Layout:
        """The design, with the settings that suit a perfect chip."""
        return to_optics(self.model, self.optics, splitters=self.splitters)

    @cached_property
    def errors(self) -> Array:
        """How far each part's true angle is from the one that it is meant to have."""
        deviations = [self.splitter_error if len(part.paths) == 2 else self.phase_error for part in self.layout.parts]
        return read_only(np.random.default_rng(self.seed).normal(0, deviations))

    @property
    def bases(self) -> list[str]:
        """The bases in which the cost needs the outputs measured, such as "XZ"."""
        return list(self._tomography.bases)

    def count(self, settings: Array | Sequence[float] | None = None, *, photons: int, seed: int | None = None) -> Array:
        """Send `photons` for each input and basis. Gives those detected, of shape (sample, basis, outcome)."""
        photons, seed = checked("photons", photons, Photons), checked("seed", seed, Natural | None)
        return self._count(self._given(settings), photons, np.random.default_rng(seed))[0]

    def evaluate(self, settings: Array | Sequence[float] | None = None) -> Scores:
        """The exact scores of the detected photons, by default at the ideal settings. `success` is their fraction."""
        task, (rho,) = self.model.task, self._outputs(self._given(settings))
        detected = np.einsum("sii->s", rho).real
        if detected.min() < IMPOSSIBLE:
            raise QneuronError("no photon gets through this chip. Lower its loss, or use a smaller network.")
        wires, samples = task.network.outputs, task.samples
        data = Data(States([2] * len(wires), [rho / detected[:, None, None]]), task.wanted, samples.sample_weights)
        scores = score(Task(Network(wires, wires, []), data, task.cost))
        success = {"success": float(samples.sample_weights @ detected), "worst_success": float(detected.min())}
        return msgspec.structs.replace(scores, successes=detected, **success)

    def train(self, **schedule: Any) -> Tuning:
        """Train the settings from counts alone. The keywords are the fields of `TuningSchedule`, such as `steps`."""
        plan, loaded = TuningSchedule.from_table(schedule), self.evaluate()
        noise, choices = np.random.default_rng(plan.seed).spawn(2)
        with cores.one_blas_thread:
            settings, history = tune(
                lambda rows: self._count(rows, plan.photons, noise),
                self._tomography,
                self.layout.settings,
                plan,
                choices,
            )
        measurements = 2 * plan.steps * len(self._inputs) * len(self.bases)
        return Tuning(self.layout.with_settings(settings), self.evaluate(settings), loaded, history, measurements, plan)

    @cached_property
    def _tomography(self) -> Tomography:
        return Tomography(self.model.task)

    @cached_property
    def _inputs(self) -> Array:
        return self.model.task.samples.inputs.rho

    def _given(self, settings: Array | Sequence[float] | None) -> Array:
        return (self.layout if settings is None else self.layout.with_settings(settings)).settings[None]

    def _outputs(self, settings: Array) -> Array:
        """The outputs' states (row, sample, d, d) for settings (row, setting). A trace is the detected fraction."""
        layout = self.layout
        angles = np.tile(layout.angles, (len(settings), 1))
        angles[:, layout.adjustable] = settings
        entering = np.eye(layout.modes)[:, layout.entries]
        light = propagate(layout.parts, angles + self.errors, entering, layout.polarised, 1 - self.loss)
        kraus = light[:, None, layout.exits.T]
        return self.efficiency * (kraus @ self._inputs[:, None] @ dagger(kraus)).sum(2)

    def _count(self, settings: Array, photons: int, rng: np.random.Generator) -> Array:
        traces = np.tensordot(self._outputs(settings), self._tomography.projectors, ((2, 3), (3, 2)))  # tr(ρ Π)
        probabilities = traces.real.clip(0, 1)
        lost = np.zeros((*probabilities.shape[:-1], 1))  # The draw gives the last outcome whatever probability is left.
        return rng.multinomial(photons, np.concatenate([probabilities, lost], axis=-1))[..., :-1]
