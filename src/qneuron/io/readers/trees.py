"""Files that hold named arrays, seen as trees whose branches are read only when a key leads into them."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, counted, listed, unknown
from qneuron.quantum.linalg import Array

Branch = Callable[[], "Node"]
Node = dict[str, Branch] | list[Branch] | Array
"""A group or struct, a cell array, or an array."""
TEXT = np.array("text")
"""What stands for a value that is not numbers."""

_CELL = re.compile(r"\{(\d{1,9})\}")
_SEPARATORS = "./"


def find(node: Node, key: str | None) -> Array | list[Array]:
    """The array, or the arrays of the cell array, at a key such as "in", "run/states", "net.U" or "U{2}"."""
    rest, path = key or "", ""
    for depth in range(limits.NESTING + 2):
        limits.require_nesting(depth)
        if isinstance(node, dict):
            name, rest = _next_name(list(node), rest, path)
            node, path = node[name](), f"{path}/{name}".lstrip("/")
        elif isinstance(node, list) and (cell := _CELL.match(rest)):
            if not 1 <= int(cell[1]) <= len(node):
                raise QneuronError(f"{path} has {counted(len(node), 'cell')}. Pick one from {{1}} to {{{len(node)}}}.")
            node, path, rest = node[int(cell[1]) - 1](), path + cell[0], rest[cell.end() :]
        else:
            break
    if rest:
        way_out = f'Write key = "{path}".' if path else "Remove key."
        raise QneuronError(f"{path or 'it'} is one array, with no {rest!r:.60} inside. {way_out}")
    return _cells(node, path) if isinstance(node, list) else np.asarray(node)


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


def _next_name(names: list[str], key: str, path: str) -> tuple[str, str]:
    """The name that `key` starts with, and what is left of the key. Names may hold dots themselves."""
    if not names:
        raise QneuronError(f"{path or 'it'} holds no arrays. Save the states again.")
    if not key:
        if len(names) > 1:
            choices = listed((f"{path}/{name}".lstrip("/") for name in names), 32)
            raise QneuronError(f'it holds several arrays ({choices}). Pick one with key = "...".')
        return names[0], ""
    key = key if key in names else key.lstrip(_SEPARATORS)
    starts = [name for name in names if key.startswith(name) and key[len(name) :][:1] in _SEPARATORS + "{"]
    if not starts:
        raise unknown("key", key, names)
    name = max(starts, key=len)
    return name, key[len(name) :]


def _cells(branches: list[Branch], path: str) -> list[Array]:
    limits.require_at_most(len(branches), limits.SAMPLES, "cells", "Use fewer.")
    cells: list[Array] = []
    for branch in branches:
        if not isinstance(cell := branch(), np.ndarray) or (cells and cell.shape != cells[0].shape):
            raise QneuronError(f'the cells of {path} are not arrays of one shape. Pick one, as in key = "{path}{{1}}".')
        if not cells:
            limits.require_array((len(branches), *cell.shape))
        cells.append(cell)
    return cells
