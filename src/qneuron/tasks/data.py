"""The states that a network is given, and those that it should give back."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec

from qneuron import limits
from qneuron.engine.plan import equal_weights
from qneuron.errors import QneuronError, at, counted
from qneuron.io.arrays import Source
from qneuron.io.bits import Role
from qneuron.io.sets import STATE_KEYS, StateSet, settle
from qneuron.network.network import Network
from qneuron.network.unitaries import given_unitary
from qneuron.quantum import families
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, dagger, read_only
from qneuron.quantum.states import States
from qneuron.spec import Name, Spec, checked, keyed

_MAPS = ("gate", "matrix", "copies")
_Copies = Annotated[int, msgspec.Meta(ge=1, le=limits.WIRES)]


class Samples(msgspec.Struct, frozen=True, eq=False):
    """Data with its states written out. A single target serves all, and the weights sum to one."""

    inputs: States
    targets: States | None
    sample_weights: Array

    def __len__(self) -> int:
        return len(self.sample_weights)


class Data(Spec, frozen=True):
    """The samples of a task.

    A set of states is a list of labels, "basis", "axis", "haar", `{"random": 16, "seed": 1}`, `{"file": path}` or an
    array. `targets` may also map the inputs: `{"gate": "cx"}`, `{"matrix": u}` or `{"copies": 2}`. By default they
    are the inputs. `validation` is other data, on which training stops early.
    """

    inputs: StateSet = None
    targets: StateSet = None
    weights: Any = None
    validation: "Data | None" = None

    def _check(self) -> None:
        if self.validation is not None and not isinstance(self.validation, Data):
            with at("validation"):
                self._set("validation", Data.from_table(self.validation))
        if self.validation is not None and self.validation.validation is not None:
            raise QneuronError("validation data cannot have validation data. Remove the inner one.")

    @property
    def is_haar(self) -> bool:
        """Whether the inputs are the exact uniform average."""
        return isinstance(self.inputs, str) and self.inputs == "haar"

    def settled(self, network: Network, degree: int) -> tuple["Data", Samples]:
        """The data in a form that needs no file, and its samples. `degree` is that of the cost in the input."""
        with at("inputs"):
            written, inputs, sample_weights = settle_inputs(self.inputs, network, degree)
        dims = network.dims_of(network.outputs)
        wanted, targets = None, inputs if inputs.dims == dims else None
        if self.targets is not None:
            with at("targets"):
                wanted, targets = settle_targets(
                    self.targets, inputs, dims, self.is_haar, network.outputs, network.inputs
                )
        weights = None
        if self.weights is not None:
            with at("weights"):
                weights = self._weights(len(inputs))
                sample_weights = weights / weights.sum()
        return self.replace_unchecked(inputs=written, targets=wanted, weights=weights), Samples(
            inputs, targets, sample_weights
        )

    def _weights(self, samples: int) -> Array:
        weights = Source.of(self.weights).numbers(samples).ravel()
        if self.is_haar:
            raise QneuronError('"haar" is a uniform average. Remove the weights.')
        if len(weights) != samples:
            raise QneuronError(f"{counted(len(weights), 'weight')} for {counted(samples, 'input')}. Give one each.")
        within = (weights.real >= 0) & (weights.real <= limits.MAGNITUDE)
        if weights.imag.any() or not within.all() or not weights.any():
            raise QneuronError("they must be finite real numbers, none negative and not all zero.")
        return read_only(weights.real.copy())


def settle_inputs(value: StateSet, network: Network, degree: int = 2) -> tuple[StateSet, States, Array]:
    """A set of input states as it is kept, the states, and their shares."""
    dims = network.dims_of(network.inputs)
    if value is None or not dims:
        if dims or (value is not None and not (isinstance(value, list | tuple) and not value)):
            cause = "the network has input wires. Give their states." if dims else "the network has none. Remove them."
            raise QneuronError(cause)
        return None, States((), ()), equal_weights(1)
    if isinstance(value, str) and value == "haar":
        return value, *families.design(dims, degree)
    written, states = settle(value, dims, role=Role(network.inputs))
    limits.require_at_most(len(states), limits.SAMPLES, "states", "Use fewer.")
    return written, states, equal_weights(len(states))


def settle_targets(
    value: StateSet,
    inputs: States,
    dims: Sequence[int],
    haar: bool,
    wires: Sequence[str] = (),
    taken: Sequence[str] = (),
) -> tuple[StateSet, States]:
    """A set of targets as it is kept, and the states: one for each input, or one for all."""
    if isinstance(value, Mapping):
        keyed(value, [*_MAPS, *STATE_KEYS], [])
    if is_map(value):
        return _mapped(value, inputs, tuple(dims))
    if isinstance(value, str) and value == "haar":
        raise QneuronError('"haar" is an average over inputs. Leave targets out to ask for the inputs back.')
    written, targets = settle(value, dims, seed=1, role=Role(wires, len(inputs), taken))
    if len(targets) > 1 and haar:
        raise QneuronError('"haar" inputs need one target for all, or a map of the inputs such as { gate = "x" }.')
    if len(targets) not in (1, len(inputs)):
        raise QneuronError(
            f"{counted(len(targets), 'target')} for {counted(len(inputs), 'input')}. Give one each, or one for all."
        )
    return written, targets


def is_map(targets: StateSet) -> bool:
    """Whether targets are a map of the inputs."""
    return isinstance(targets, Mapping) and any(key in targets for key in _MAPS)


def copies(targets: StateSet) -> int:
    """How many copies of the input the targets hold."""
    return checked("copies", targets.get("copies", 1), _Copies) if is_map(targets) else 1


def _mapped(table: Mapping[str, Any], inputs: States, dims: tuple[int, ...]) -> tuple[StateSet, States]:
    if len(table) > 1:
        raise QneuronError(f"a map of the inputs has one key, and this has {', '.join(table)}. Keep one.")
    if "copies" in table:
        count = copies(table)
        if len(dims) != count * len(inputs.dims) or dims != inputs.dims * count:
            raise QneuronError(f"{count} copies of the inputs do not fit outputs of dimensions {dims}. Change one.")
        return {"copies": count}, States(dims, inputs.factors * count)
    matrix = (
        gate_matrix(checked("gate", table["gate"], Name)) if "gate" in table else given_unitary(table["matrix"], dims)
    )
    shape = math.prod(dims), math.prod(inputs.dims)
    assert matrix is not None
    if matrix.shape != shape:
        raise QneuronError(f"the map has shape {matrix.shape}, and the outputs and inputs need {shape}.")
    mapped = inputs.kets @ matrix.T if inputs.pure else matrix @ inputs.rho @ dagger(matrix)
    return dict(table) if "gate" in table else {"matrix": matrix}, States(dims, [mapped])
