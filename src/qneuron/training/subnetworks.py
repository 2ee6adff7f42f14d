"""Smaller graphs to train in place of a task's own, and the way back from their weights."""

from collections.abc import Collection, Iterator
from typing import Any

import numpy as np
from msgspec.structs import replace

from qneuron.engine.weights import WeightSpace
from qneuron.network.actions import Action, IsometryAction, MeasureAction, UnitaryAction
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, complete, dagger

_MOST_SUBNETWORKS = 4
_WORTH_IT = 8  # The least dimension of a unitary for which leaving rows out saves time.


class AcceptedRows:
    """A graph in which a unitary whose wires are then post-selected is held as only the rows that are accepted.

    A filter from n qubits to one then has 2 × 2ⁿ weights and not 2ⁿ × 2ⁿ. `read` lists the wires that the cost reads.
    """

    def __init__(self, graph: WireGraph, read: Collection[str]) -> None:
        self._rows: dict[str, Array] = {}
        actions: dict[int, Action] = dict(enumerate(graph.actions))
        names = [action.name for action in graph.actions] if graph.postselections else []
        for index, action in enumerate(graph.actions if names else ()):
            if (
                not isinstance(action, UnitaryAction)
                or action.name is None
                or action.inverse
                or action.conjugate
                or action.when
            ):
                continue
            selected = dict(_postselected(graph, index, read))
            fresh = [wire for wire in action.wires if graph.is_fresh(wire, index)]
            if graph.dim(selected) <= graph.dim(fresh) or graph.dim(action.wires) < _WORTH_IT:
                continue
            if names.count(action.name) > 1:
                continue
            cut = tuple(selected[wire][1] if wire in selected else slice(None) for wire in action.wires)
            rows = self._rows[action.name] = (
                np.arange(graph.dim(action.wires)).reshape(graph.dims_of(action.wires))[cut].ravel()
            )
            actions[index] = IsometryAction(
                action.wires,
                action.controls,
                action.name,
                takes=action.wires,
                gives=tuple(wire for wire in action.wires if wire not in selected),
                matrix=None if action.matrix is None else dagger(action.matrix[:, rows]),
                inverse=True,
            )
            for measurement, _ in selected.values():
                del actions[measurement]
        self.graph = graph.stretch(actions.values(), graph.inputs, graph.outputs) if self._rows else graph

    def completed(self, values: dict[str, Any]) -> dict[str, Any]:
        """The values of the original graph, from those of this one."""
        return values | {name: dagger(complete(values[name], rows)).copy() for name, rows in self._rows.items()}


def _postselected(graph: WireGraph, index: int, read: Collection[str]) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each wire of an action that is next post-selected on one value and then unused, with that action and value."""
    for wire in graph.actions[index].wires:
        if (later := graph.following(wire, index + 1)) is None or wire in read:
            continue
        action = graph.actions[later]
        if isinstance(action, MeasureAction) and action.accept is not None and action.accept.size == 1:  # noqa: SIM102
            if action.name is None and not action.all_controls and graph.following(wire, later + 1) is None:
                yield wire, (later, int(action.accept.item()))


def smaller_graphs(graph: WireGraph) -> list[WireGraph]:
    """The networks inside a graph in which the trainable ops leave its last ancilla alone, its last two, and so on.

    Wires that a fixed op joins, such as the halves of a pair, are left alone together.
    """
    groups = {wire: frozenset([wire]) for wire in graph.dims}
    needed, touched = {*graph.inputs, *graph.outputs, *graph.hidden}, set[str]()
    for action in graph.actions:
        needed.update(action.all_controls)
        if action.name is None:
            if len(joined := frozenset().union(*map(groups.__getitem__, action.wires))) > len(groups[action.wires[0]]):
                groups |= dict.fromkeys(joined, joined)
        elif isinstance(action, UnitaryAction | IsometryAction) and action.when is None:
            touched.update(action.wires)
        else:
            needed.update(action.wires)
    graphs: list[WireGraph] = []
    idle: frozenset[str] = frozenset()
    for group in dict.fromkeys(groups[wire] for wire in reversed(list(graph.dims)) if wire in touched):
        if len(graphs) < _MOST_SUBNETWORKS and needed.isdisjoint(group):
            if (smaller := _without(graph, idle := idle | group)) is None:
                break
            graphs.append(smaller)
    return graphs


def _without(graph: WireGraph, idle: frozenset[str]) -> WireGraph | None:
    """The graph whose trainable ops do not touch some wires, if that leaves each op a valid isometry."""
    actions, dims = [], {}
    kept: dict[str, list[bool]] = {}
    for action in graph.actions:
        if action.name is not None and isinstance(action, UnitaryAction | IsometryAction):
            whole = action.wires
            if isinstance(action, IsometryAction):
                rows, columns = (action.takes, action.gives) if action.inverse else (action.gives, action.takes)
                gone = idle.intersection(rows)
                if graph.dim(set(rows) - gone) < graph.dim(set(columns) - gone):
                    return None
                environment, unread = environment_of(action, graph), idle.intersection(columns) - gone
                if environment is not None and graph.dims[environment] % graph.dim(unread) == 0:
                    dims[environment], gone = graph.dims[environment] // graph.dim(unread), gone | unread
                takes, gives = (tuple(w for w in wires if w not in gone) for wires in (action.takes, action.gives))
                action = replace(action, wires=tuple(w for w in whole if w not in gone), takes=takes, gives=gives)
            else:
                action = replace(action, wires=tuple(wire for wire in whole if wire not in idle))
            pattern = [wire in action.wires for wire in whole]
            if not action.wires or kept.setdefault(str(action.name), pattern) != pattern:
                return None
            action = replace(action, matrix=None)
        actions.append(action)
    return graph.stretch(actions, graph.inputs, graph.outputs, dims)


def environment_of(action: Action, graph: WireGraph) -> str | None:
    """The hidden wire that counts the Kraus operators of a trainable channel, in a network with no filter."""
    if not isinstance(action, IsometryAction) or graph.postselections:
        return None
    return next((wire for wire in action.gives if wire in graph.hidden), None)


def embedded(small: WeightSpace, point: Array, whole: WeightSpace) -> Array:
    """The weights at which the whole network does what a smaller one does.

    An isometry V becomes V ⊗ I, or V ⊗ |0⟩ for a fresh wire. A wire that a channel only takes joins its environment.
    """
    found = np.zeros(whole.size)
    for name, weight in whole.weights.items():
        if not isinstance(weight.action, UnitaryAction | IsometryAction):
            whole.view(found, name)[...] = small.view(point, name)
            continue
        (rows, columns), (own_rows, own_columns) = whole.wires_of(name), small.wires_of(name)
        if unread := [wire for wire in columns if wire not in own_columns + rows]:
            end = 1 + next(axis for axis, wire in enumerate(rows) if small.dims.get(wire, np.inf) < whole.dims[wire])
            rows = (*rows[:end], *unread, *rows[end:])
        row = {wire: 1 + axis for axis, wire in enumerate(rows)}
        column = {wire: 1 + len(rows) + axis for axis, wire in enumerate(columns)}
        tensor = small.view(point, name).reshape(-1, *(small.dims[wire] for wire in own_rows + own_columns))
        operands: list[Any] = [tensor, [0, *map(row.get, own_rows), *map(column.get, own_columns)]]
        for wire in set(rows) - set(own_rows):
            identity = np.eye(whole.dims[wire])
            operands += [identity, [row[wire], column[wire]]] if wire in column else [identity[0], [row[wire]]]
        whole.view(found, name)[...] = np.einsum(*operands, [0, *row.values(), *column.values()]).reshape(weight.shape)
    return found
