"""Files that hold named arrays, seen as trees whose branches are read only when a key leads into them."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed, unknown
from qneuron.io.numbers import as_array
from qneuron.io.tables import Table, twin_of
from qneuron.quantum.linalg import Array

Branch = Callable[[], "TreeNode"]
TreeNode = dict[str, Branch] | list[Branch] | Table | Array | str
"""A group or struct, a cell array, an array, or text."""
OBJECT = "a MATLAB object"

_CELL = re.compile(r"\{(\d{1,9})\}")
_SEPARATORS = "./"


def find(node: TreeNode, key: str | None, twins: bool = True, path: str = "") -> Table | str:
    """The array or the text at a key such as "in", "run/states", "net.U" or "U{2}". A cell array is a stack.

    With `twins`, an array that is named as a real part is joined with the one that is named as its imaginary part.
    """
    rest = key or ""
    for depth in range(limits.NESTING + 2):
        limits.require_nesting(depth)
        if isinstance(node, dict):
            name, rest = _next_name(list(node), rest, path, twins)
            path = f"{path}/{name}".lstrip("/")
            if twins and (twin := twin_of(name, list(node))):
                return joined(*(find(node[part](), rest, False, path) for part in (name, twin)))
            node = node[name]()
        elif isinstance(node, list) and (cell := _CELL.match(rest)):
            if not 1 <= int(cell[1]) <= len(node):
                raise QneuronError(f"{path} has {counted(len(node), 'cell')}. Pick one from {{1}} to {{{len(node)}}}.")
            node, path, rest = node[int(cell[1]) - 1](), path + cell[0], rest[cell.end() :]
        else:
            break
    if isinstance(node, Table) and rest and (column := rest.lstrip(_SEPARATORS).lower()) in node.names:
        return node.take([node.names.index(column)])
    if rest:
        way_out = f'Write key = "{path}".' if path else "Remove key."
        raise QneuronError(f"{path or 'it'} is one array, with no {rest!r:.60} inside. {way_out}")
    if node is OBJECT:
        raise QneuronError(f"{path} is text, a table or another object. Save its numbers as a plain array.")
    if isinstance(node, list):
        return _stacked(node, path)
    return node if isinstance(node, Table | str) else Table(as_array(node))


def joined(real: object, imaginary: object) -> Table:
    """Two arrays as the real and imaginary parts of one."""
    if not (isinstance(real, Table) and isinstance(imaginary, Table)):
        raise QneuronError("its real and imaginary parts must both be arrays.")
    return replace(real, imaginary=imaginary)


def from_records(array: Array) -> Table | Array:
    """An array whose entries have fields: complex numbers if those are the two parts, and otherwise a table."""
    names = list(array.dtype.names or ())
    lower = [name.lower() for name in names]
    real = next((name for name in names if twin_of(name, names) or (name in "rR" and "i" in lower)), None)
    if real is not None and len(names) == 2:
        return array[real] + 1j * array[names[1 - names.index(real)]]
    if not names:
        return array
    if array.ndim != 1 or any(array.dtype[name].kind not in "biufc" for name in names):
        raise QneuronError(f"it holds records ({listed(names)}) that are not plain numbers. Save a plain array.")
    return Table(np.stack([array[name] for name in names], axis=1), lower)


def from_sparse(height: int, rows: Array, starts: Array, values: Array) -> Array:
    """A matrix stored column by column: `starts` says where each column begins in `values`, whose `rows` are given."""
    shape, count = (height, len(starts) - 1), int(starts[-1])
    limits.require_array(shape)
    matrix = np.zeros(shape, np.result_type(values, float))
    matrix[rows[:count], np.searchsorted(starts, np.arange(len(values[:count])), side="right") - 1] = values[:count]
    return matrix


@contextmanager
def parsing(complaint: str) -> Iterator[None]:
    """A block in which a library reads a file. On a damaged one it may raise anything, which becomes `complaint`."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except QneuronError:
        raise
    except Exception:
        raise QneuronError(complaint) from None


def _next_name(names: list[str], key: str, path: str, twins: bool) -> tuple[str, str]:
    """The name that `key` starts with, and what is left of the key. Names may hold dots themselves."""
    if not names:
        raise QneuronError(f"{path or 'it'} holds no arrays. Save the states again.")
    if not key:
        if twins and len(names) == 2:
            names = [name for name in names if twin_of(name, names)] or names
        if len(names) > 1:
            choices = listed((f"{path}/{name}".lstrip("/") for name in names), 32)
            numbered = len(names) > 2 and all(name[-1:].isdigit() for name in names)
            sites = ' If they are the sites of a chain, add layout = "mps".' if numbered and not path else ""
            raise QneuronError(f'it holds several arrays ({choices}). Pick one with key = "...".{sites}')
        return names[0], ""
    key = key if key in names else key.lstrip(_SEPARATORS)
    starts = [name for name in names if key.startswith(name) and key[len(name) :][:1] in _SEPARATORS + "{"]
    if not starts:
        raise unknown("key", key, names)
    name = max(starts, key=len)
    return name, key[len(name) :]


def _stacked(branches: list[Branch], path: str) -> Table:
    limits.require_at_most(len(branches), limits.SAMPLES, "cells", "Use fewer.")
    cells: list[Array] = []
    for branch in branches:
        cell = branch()
        cell = cell.cells if isinstance(cell, Table) and not cell.names else cell
        if not isinstance(cell, np.ndarray) or (cells and cell.shape != cells[0].shape):
            raise QneuronError(f'the cells of {path} are not arrays of one shape. Pick one, as in key = "{path}{{1}}".')
        if not cells:
            limits.require_array((len(branches), *cell.shape))
        cells.append(cell)
    return Table(as_array(cells))
