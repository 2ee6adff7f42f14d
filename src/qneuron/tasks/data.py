"""The states that a network is given, and those that it should give back."""

import math
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.plan import equal_weights
from qneuron.errors import QneuronError, at, counted, unknown
from qneuron.io.arrays import Source, read_matrix
from qneuron.io.bits import Role
from qneuron.io.sets import STATE_KEYS, StateSet, settle
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.network.unitaries import given_unitary
from qneuron.quantum import families
from qneuron.quantum.checks import TYPED
from qneuron.quantum.gates import gate_matrix
from qneuron.quantum.linalg import Array, dagger, polar, read_only
from qneuron.quantum.states import States, as_kets_if_pure
from qneuron.spec import Name, Spec, checked, keyed
from qneuron.tasks.cases import Cases, fixed_kraus, is_haar

MAP_KEYS = ("gate", "matrix", "copies", "slot", "channel")
"""The keys that make targets a map of the inputs."""
SLOT_MAPS = {"same": (False, False), "inverse": (True, False), "transpose": (True, True), "conjugate": (False, True)}
"""For each function of a slot, whether it takes the inverse and whether the conjugate."""
_Copies = Annotated[int, msgspec.Meta(ge=1, le=limits.WIRES)]


class Samples(msgspec.Struct, frozen=True, eq=False):
    """Data with its states written out. A single target serves all, and the weights sum to one.

    With cases, the samples are all those of the first case, then all those of the second, and so on.
    """

    inputs: States
    targets: States | None
    sample_weights: Array
    case_data: Cases | None = None

    def __len__(self) -> int:
        return len(self.sample_weights)

    @property
    def cases(self) -> int:
        """The number of cases."""
        return 1 if self.case_data is None else len(self.case_data)

    @property
    def case_of(self) -> Array:
        """The case of each sample."""
        return np.arange(len(self)) // (len(self) // self.cases)


class Data(Spec, frozen=True):
    """The samples of a task.

    A set of states is a list of labels, "basis", "axis", "haar", `{"random": 16, "seed": 1}`, `{"file": path}` or an
    array. `targets` may also map the inputs: `{"gate": "cx"}`, `{"matrix": u}`, `{"copies": 2}`, `{"channel": ...}` or
    `{"slot": "U", "map": "inverse"}`. By default they are the inputs. `cases` lists values for slots and parameters.
    Each case is run with every input, or if they are `paired` only with the input of its own number. `validation` is
    other data, on which training stops early.
    """

    inputs: StateSet = None
    targets: StateSet = None
    weights: Any = None
    validation: "Data | None" = None
    cases: Any = None
    paired: bool = False

    def _check(self) -> None:
        if self.validation is not None and not isinstance(self.validation, Data):
            with at("validation"):
                self._set("validation", Data.from_table(self.validation))
        if self.validation is not None and self.validation.validation is not None:
            raise QneuronError("validation data cannot have validation data. Remove the inner one.")
        if self.paired and (not self.cases or self.is_haar or self.has_haar_slots):
            raise QneuronError('paired gives each listed case its own input, so it needs cases, and no "haar".')

    @property
    def is_haar(self) -> bool:
        """Whether the inputs are the exact uniform average."""
        return is_haar(self.inputs)

    @property
    def has_haar_slots(self) -> bool:
        """Whether a slot is the exact uniform average over unitaries."""
        return isinstance(self.cases, Mapping) and any(map(is_haar, self.cases.values()))

    def settled(
        self, network: Network, degree: int, cases: Cases | None = None, variants: Mapping[str, list[StateSet]] = {}
    ) -> tuple["Data", Samples]:
        """The data in a form that needs no file, and its samples. `degree` is that of the cost in the input.

        `variants` gives the inputs or the targets of each case, where they depend on a parameter that the cases vary.
        """
        with at("inputs"):
            written, inputs, sample_weights = settle_inputs(self.inputs, network, degree)
            if "inputs" in variants:
                each = [settle_inputs(value, network, degree)[1] for value in variants["inputs"]]
                inputs = _joined(each, len(inputs), self.paired)
            elif cases is not None and self.paired and len(inputs) not in (1, len(cases)):
                raise QneuronError(f"{counted(len(inputs), 'input')} for {len(cases)} paired cases. Give one each.")
        if cases is not None:
            sample_weights = np.outer(cases.weights, 1 if self.paired else sample_weights).ravel()
            limits.require_at_most(len(sample_weights), limits.SAMPLES, "samples", "Use fewer cases or inputs.")
            inputs = _repeated(inputs, len(sample_weights))
        samples = Samples(inputs, None, sample_weights, cases)
        dims = network.dims_of(network.outputs)
        wanted, targets = None, inputs if inputs.dims == dims else None
        if self.targets is not None:
            with at("targets"):
                wanted, targets = settle_targets(self.targets, samples, dims, self, network.outputs, network.inputs)
                if "targets" in variants:
                    targets = self._targets_by_case(variants["targets"], samples, network)
        weights = None
        if self.weights is not None:
            with at("weights"):
                weights = self._weights(samples)
                sample_weights = np.resize(weights, len(samples)) * sample_weights
                sample_weights /= sample_weights.sum()
        data = self.replace_unchecked(inputs=written, targets=wanted, weights=weights)
        return data, Samples(inputs, targets, sample_weights, cases)

    def _targets_by_case(self, variants: Sequence[StateSet], samples: Samples, network: Network) -> States:
        parts, dims = [], network.dims_of(network.outputs)
        for case, value in enumerate(variants):
            targets = settle_targets(value, samples, dims, self, network.outputs, network.inputs)[1]
            parts.append(_repeated(targets.take(samples.case_of == case), len(samples) // samples.cases))
        return States.concatenate(parts)

    def _weights(self, samples: Samples) -> Array:
        expected = len(samples) if samples.cases == 1 else None
        weights, inputs = Source.of(self.weights).numbers(expected).ravel(), len(samples) // samples.cases
        if self.is_haar:
            raise QneuronError('"haar" is a uniform average. Remove the weights.')
        if len(weights) != inputs and (len(weights) != len(samples) or self.has_haar_slots):
            either = (
                "one each" if samples.cases == 1 or self.has_haar_slots else "one each, or one for each in each case"
            )
            raise QneuronError(f"{counted(len(weights), 'weight')} for {counted(inputs, 'input')}. Give {either}.")
        within = (weights.real >= 0) & (weights.real <= limits.MAGNITUDE)
        if weights.imag.any() or not within.all() or not weights.any():
            raise QneuronError("they must be finite real numbers, none negative and not all zero.")
        return read_only(weights.real.copy())


def settle_inputs(value: StateSet, network: Network, degree: int = 2) -> tuple[StateSet, States, Array]:
    """A set of input states as it is kept, the states, and their weights."""
    dims = network.dims_of(network.inputs)
    if value is None or not dims:
        if dims or (value is not None and not (isinstance(value, list | tuple) and not value)):
            cause = "the network has input wires. Give their states." if dims else "the network has none. Remove them."
            raise QneuronError(cause)
        return None, States((), ()), equal_weights(1)
    if is_haar(value):
        return value, *families.design(dims, degree)
    written, states = settle(value, dims, role=Role(network.inputs))
    limits.require_at_most(len(states), limits.SAMPLES, "states", "Use fewer.")
    return written, states, equal_weights(len(states))


def settle_targets(
    value: StateSet, samples: Samples, dims: Sequence[int], data: Data, wires: Sequence[str], taken: Sequence[str]
) -> tuple[StateSet, States]:
    """A set of targets as it is kept, and the states: one for each sample, or one for all."""
    if is_map(value):
        return _mapped(value, samples, tuple(dims))
    if isinstance(value, Mapping):
        keyed(value, [*MAP_KEYS, *STATE_KEYS], [])
    if is_haar(value):
        raise QneuronError('"haar" is an average over inputs. Leave targets out to ask for the inputs back.')
    inputs = len(samples) // samples.cases
    expected = inputs if samples.inputs.dims and not data.paired else len(samples)
    written, targets = settle(value, dims, seed=1, role=Role(wires, expected, taken))
    if len(targets) > 1 and data.is_haar and samples.inputs.dims:
        raise QneuronError('"haar" inputs need one target for all, or a map of the inputs such as { gate = "x" }.')
    if len(targets) not in (1, inputs) and data.has_haar_slots:
        raise QneuronError('a "haar" slot needs the same targets in every case, or a map such as { slot = "U" }.')
    if len(targets) not in (1, inputs, len(samples)):
        what = counted(inputs, "input") if samples.inputs.dims or samples.cases == 1 else counted(samples.cases, "case")
        raise QneuronError(f"{counted(len(targets), 'target')} for {what}. Give one each, or one for all.")
    return written, targets if len(targets) == 1 else _repeated(targets, len(samples))


def is_map(targets: StateSet) -> bool:
    """Whether targets are a map of the inputs."""
    return isinstance(targets, Mapping) and any(key in targets for key in MAP_KEYS)


def copies(targets: StateSet) -> int:
    """How many copies of the input the targets hold."""
    return checked("copies", targets.get("copies", 1), _Copies) if is_map(targets) else 1


def target_slot(targets: StateSet) -> str | None:
    """The slot that the targets are a function of, if any."""
    return checked("slot", targets["slot"], Name) if is_map(targets) and "slot" in targets else None


def in_case(targets: StateSet, cases: Cases, case: int) -> StateSet:
    """A map of the inputs, with its slot filled as in one case."""
    if target_slot(targets) is None:
        return targets
    kraus = _slot_operators(targets, cases)[case]
    kraus = kraus[kraus.any((1, 2))]
    return {"matrix": kraus[0]} if len(kraus) == 1 else {"channel": kraus}


def _repeated(states: States, count: int) -> States:
    """Some states over and over, until there are that many."""
    if len(states) == count or not states.dims:
        return states
    size = sum(factor[0].nbytes for factor in states.factors) * count
    limits.require_memory(size, "running every case with every input", "Use fewer cases or inputs.")
    return States(states.dims, [factor[np.arange(count) % len(states)] for factor in states.factors])


def _joined(sets: Sequence[States], count: int, paired: bool) -> States:
    if any(len(states) != count for states in sets) or (paired and count not in (1, len(sets))):
        raise QneuronError("every case must have the same number of them.")
    return States.concatenate([each.take(np.array([case])) for case, each in enumerate(sets)] if paired else sets)


def _mapped(table: Mapping[str, Any], samples: Samples, dims: tuple[int, ...]) -> tuple[StateSet, States]:
    inputs, written = samples.inputs, dict(table)
    if "slot" in table:
        assert samples.case_data is not None
        kraus = _slot_operators(table, samples.case_data)[samples.case_of]
    elif "channel" in table:
        written = {"channel": read_only(_target_channel(table, inputs.dims))}
        kraus = written["channel"][None]
    elif len(table) > 1:
        raise QneuronError(f"a map of the inputs has one key, and this has {', '.join(table)}. Keep one.")
    elif "copies" in table:
        count = copies(table)
        if len(dims) != count * len(inputs.dims) or dims != inputs.dims * count:
            raise QneuronError(f"{count} copies of the inputs do not fit outputs of dimensions {dims}. Change one.")
        return {"copies": count}, States(dims, inputs.factors * count)
    elif "gate" in table:
        kraus = gate_matrix(checked("gate", table["gate"], Name))[None, None]
    else:
        written = {"matrix": given_unitary(table["matrix"], dims)}
        kraus = np.asarray(written["matrix"])[None, None]
    shape = math.prod(dims), math.prod(inputs.dims)
    if kraus.shape[2:] != shape:
        raise QneuronError(f"the map has shape {kraus.shape[2:]}, and the outputs and inputs need {shape}.")
    if inputs.pure and kraus.shape[1] == 1:
        kets = inputs.kets @ kraus[0, 0].T if len(kraus) == 1 else (kraus[:, 0] @ inputs.kets[..., None])[..., 0]
        return written, States(dims, [kets])
    rho = inputs.rho
    mapped = np.sum([each @ rho @ dagger(each) for each in kraus.swapaxes(0, 1)], 0)
    return written, States(dims, [mapped if kraus.shape[1] == 1 else as_kets_if_pure(mapped)])


def _slot_operators(table: Mapping[str, Any], cases: Cases) -> Array:
    kind = keyed(table, ["slot", "map"], []).get("map", "same")
    if not isinstance(kind, str) or kind not in SLOT_MAPS:
        raise unknown("map", kind, SLOT_MAPS)
    return cases.operators(table["slot"], *SLOT_MAPS[kind])


def _target_channel(table: Mapping[str, Any], dims: Sequence[int]) -> Array:
    """The Kraus operators of a noise op's keys, of any fixed op, or as they are given. Those need not be square."""
    given = table if isinstance(table["channel"], str) else keyed(table, ["channel"], [])["channel"]
    with at("channel"):
        if isinstance(given, Mapping) and not given.keys().isdisjoint(("op", "channel", "kraus", "choi")):
            return fixed_kraus({"op": "noise", **given}, dims)
        if isinstance(given, Op):
            return fixed_kraus(given, dims)
        kraus = np.array(read_matrix(given), complex, ndmin=3)
        stacked = kraus.reshape(-1, kraus.shape[-1])
        if not (error := np.abs(dagger(stacked) @ stacked - np.eye(kraus.shape[-1])).max()) <= TYPED:
            raise QneuronError(f"the operators do not keep the trace: Σ K†K is {error:.2g} away from the identity.")
        return kraus if error < 1e-13 else polar(stacked).reshape(kraus.shape)
