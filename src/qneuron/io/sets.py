"""Every way to write a set of states, and the form in which a task keeps it."""

import os
from collections.abc import Mapping, Sequence
from typing import Annotated, Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.io.arrays import Source, read_states
from qneuron.io.bits import Role
from qneuron.io.mps import is_mps, read_mps
from qneuron.quantum import families
from qneuron.quantum.labels import from_labels
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import States, is_basis
from qneuron.spec import Count, Probability, Spec, keyed

StateSet = Any
"""Labels, a family's name, an array, Qiskit or QuTiP objects, one of `STATE_TABLES`, or a list of sets."""

_FAMILIES = {"basis": families.basis, "axis": families.axis}


class Random(Spec, frozen=True):
    """That many Haar-random states."""

    random: Count
    seed: Annotated[int, msgspec.Meta(ge=0, lt=2**32)] | None = None


class Werner(Spec, frozen=True):
    """The Werner state that has this fidelity with Φ⁺."""

    werner: Probability


class BellDiagonal(Spec, frozen=True):
    """The mixture of Φ⁺, Φ⁻, Ψ⁺ and Ψ⁻ with these probabilities."""

    bell_diagonal: Annotated[Sequence[Probability], msgspec.Meta(min_length=4, max_length=4)]


STATE_TABLES: tuple[type[Spec], ...] = (Random, Werner, BellDiagonal, Source)
"""The tables that stand for a set of states."""
STATE_KEYS = [key for table in STATE_TABLES for key in table.__struct_fields__]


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
    if isinstance(value, list | tuple) and any(map(is_set, value)):
        return _concatenated(value, dims, seed, role)
    if isinstance(value, list | tuple) and value and all(isinstance(label, str) for label in value):
        return tuple(value), from_labels(value, dims)
    table = keyed(value, STATE_KEYS, []) if isinstance(value, Mapping) else {}
    if "werner" in table:
        werner = Werner.from_table(table)
        return werner.to_table(), families.werner(dims, werner.werner)
    if "bell_diagonal" in table:
        mixture = BellDiagonal.from_table(table)
        return mixture.to_table(), families.bell_diagonal(dims, mixture.bell_diagonal)
    if "random" in table or "seed" in table:
        draw = Random.from_table(table)
        seed = seed if draw.seed is None else draw.seed
        return {"random": draw.random, "seed": seed}, families.random(dims, draw.random, seed)
    states = read_mps(value, dims) if is_mps(value) else read_states(value, dims, role)
    return _written_out(states), states


def is_set(item: object) -> bool:
    """Whether an item of a list is a whole set, rather than a label or a row of numbers."""
    return item in _FAMILIES if isinstance(item, str) else isinstance(item, Mapping | os.PathLike | States)


def _concatenated(
    values: Sequence[StateSet], dims: Sequence[int], seed: int, role: Role | None
) -> tuple[StateSet, States]:
    parts, count = [], 0
    for index, value in enumerate(values):
        with at(f"set {index + 1}"):  # Seeds step by two, so that inputs (from 0) and targets (from 1) never share one.
            parts.append(settle(value, dims, seed + 2 * index, role))
        count += len(parts[-1][1])
        limits.require_at_most(count, limits.SAMPLES, "states", "Use fewer.")
    written, sets = zip(*parts, strict=True)
    return list(written), States.concatenate(sets)


def _written_out(states: States) -> StateSet:
    if states.has_mps and states.pure:
        return {"array": list(MPS.product(states.factors, states.dims).sites), "layout": "mps"}
    if len(states.factors) == len(states.dims) > 1 and all(map(is_basis, states.factors)):
        digits = np.stack([np.abs(factor).argmax(1) for factor in states.factors], axis=1)
        return {"array": digits.astype(np.int16), "layout": "bits"}
    return {"array": states.kets, "layout": "rows"} if states.pure else {"array": states.rho, "layout": "density"}
