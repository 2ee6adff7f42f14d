"""Every way to write a set of states, and the form in which a task keeps it."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from qneuron.errors import QneuronError, counted
from qneuron.io.arrays import Source, read_states
from qneuron.io.bits import Role
from qneuron.quantum import families
from qneuron.quantum.labels import from_labels
from qneuron.quantum.states import States, is_basis
from qneuron.spec import Count, Spec, keyed

StateSet = Any
"""Labels, a family's name, an array, Qiskit or QuTiP objects, `{"random": n, "seed": s}` or `{"file": path}`."""

_FAMILIES = {"basis": families.basis, "axis": families.axis}


class Random(Spec, frozen=True):
    """That many Haar-random states."""

    random: Count
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] | None = None


def settle(value: StateSet, dims: Sequence[int], seed: int = 0, role: Role | None = None) -> tuple[StateSet, States]:
    """The states that `value` names, after a way to write them that needs no file. `seed` is the default one."""
    if isinstance(value, States):
        if value.dims != tuple(dims):
            raise QneuronError(f"{value!r} do not fit {counted(len(dims), 'wire')} of dimensions {tuple(dims)}.")
        return _written_out(value), value
    if isinstance(value, np.ndarray) and value.dtype.kind == "U" and value.ndim == 1:
        value = value.tolist()
    if isinstance(value, str):
        return value, _FAMILIES[value](dims) if value in _FAMILIES else from_labels([value], dims)
    if isinstance(value, list | tuple) and value and all(isinstance(label, str) for label in value):
        return tuple(value), from_labels(value, dims)
    if isinstance(value, Mapping):
        keyed(value, [*Random.__struct_fields__, *Source.__struct_fields__], [])
    if isinstance(value, Mapping) and ("random" in value or "seed" in value):
        draw = Random.from_table(value)
        seed = seed if draw.seed is None else draw.seed
        return {"random": draw.random, "seed": seed}, families.random(dims, draw.random, seed)
    states = read_states(value, dims, role)
    return _written_out(states), states


def _written_out(states: States) -> StateSet:
    if len(states.factors) == len(states.dims) > 1 and all(map(is_basis, states.factors)):
        digits = np.stack([np.abs(factor).argmax(1) for factor in states.factors], axis=1)
        return {"array": digits.astype(np.int16), "layout": "bits"}
    return {"array": states.kets, "layout": "rows"} if states.pure else {"array": states.rho, "layout": "density"}
