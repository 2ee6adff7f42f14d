"""MATLAB's .mat files of versions 5 to 7.

SciPy's reader is not used: one wrong byte can crash the process in it, and it cannot say how large a cell array is
before it has unpacked it. A file is a run of elements, each a type, a size and data. A matrix is an element that holds
others: flags, shape, name, and then its numbers, cells or fields.
"""

import math
import struct
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO, NamedTuple

import numpy as np

from qneuron import limits
from qneuron.io.readers.trees import OBJECT, Branch, TreeNode, from_sparse
from qneuron.io.tables import Table
from qneuron.quantum.linalg import Array

_HEADER = 128
_BYTE_ORDERS = {b"IM": "<", b"MI": ">"}
_NUMBERS = {1: "i1", 2: "u1", 3: "i2", 4: "u2", 5: "i4", 6: "u4", 7: "f4", 9: "f8", 12: "i8", 13: "u8"}
_MATRIX, _COMPRESSED = 14, 15  # The other types of element.
_CELL, _STRUCT, _SPARSE, _NUMERIC, _OPAQUE = 1, 2, 5, range(6, 16), 17  # Classes of matrix.
_LOGICAL, _COMPLEX = 0x200, 0x800  # Flags.


class _Element(NamedTuple):
    kind: int
    data: memoryview
    order: str

    @property
    def numbers(self) -> Array:
        return np.frombuffer(self.data, self.order + _NUMBERS[self.kind])

    def parts(self) -> Iterator["_Element"]:
        offset = 0
        while offset < len(self.data):
            kind, size = struct.unpack_from(f"{self.order}II", self.data, offset)
            start, following = offset + 8, offset + 8 + size + -size % 8
            if kind >> 16:  # Up to four bytes of data share the eight of their tag.
                kind, size, start, following = kind & 0xFFFF, kind >> 16, offset + 4, offset + 8
            yield _Element(kind, self.data[start : start + size], self.order)
            offset = following


def mat_tree(file: IO[bytes]) -> TreeNode:
    """A file's variables, with the shapes that they have in MATLAB."""
    order = _BYTE_ORDERS[file.read(_HEADER)[-2:]]
    variables: dict[str, Branch] = {}
    while tag := file.read(8):
        (kind, size), start = struct.unpack(f"{order}II", tag), file.tell()
        opening = file.read(min(size, 4096))
        unpacked = size
        if kind == _COMPRESSED:
            opening = zlib.decompressobj().decompress(opening, 1024)
            unpacked, opening = struct.unpack_from(f"{order}II", opening)[1], opening[8:]
        parts = _Element(_MATRIX, memoryview(opening), order).parts()
        if next(parts).numbers[0] & 0xFF != _OPAQUE:  # Objects such as strings and tables have no shape.
            next(parts)
        if name := bytes(next(parts).data).decode("latin-1"):
            variables[name] = partial(_variable, file, order, kind, start, size, unpacked)
        file.seek(start + size)
    return variables


def _variable(file: IO[bytes], order: str, kind: int, start: int, size: int, unpacked: int) -> TreeNode:
    limits.require_array([max(size, unpacked) // 8], 8)
    file.seek(start)
    data = memoryview(file.read(size))
    if len(data) < size:
        raise EOFError
    if kind == _COMPRESSED:  # With room to spare, zlib reaches the checksum.
        data = memoryview(zlib.decompressobj().decompress(data, unpacked + 16))[8:]
    return _node(_Element(_MATRIX, data, order))


def _node(matrix: _Element) -> TreeNode:
    if not matrix.data:
        return np.empty((0, 0))
    parts = matrix.parts()
    flags = int(next(parts).numbers[0])
    if (kind := flags & 0xFF) not in (_CELL, _STRUCT, _SPARSE, *_NUMERIC):
        return OBJECT
    shape, _ = next(parts).numbers.tolist(), next(parts)
    limits.require_array(shape)
    if kind == _CELL:
        return [partial(_node, next(parts)) for _ in range(math.prod(shape))]
    if kind == _STRUCT:
        return _fields(parts, math.prod(shape))
    if kind == _SPARSE:
        rows, starts = next(parts).numbers, next(parts).numbers
        return from_sparse(shape[0], rows, starts, np.ones(len(rows)) if flags & _LOGICAL else _values(parts, flags))
    return Table(_values(parts, flags).reshape(shape, order="F"), writer="matlab")


def _values(parts: Iterator[_Element], flags: int) -> Array:
    real = next(parts).numbers
    return real + 1j * next(parts).numbers if flags & _COMPLEX else real


def _fields(parts: Iterator[_Element], count: int) -> dict[str, Branch]:
    """A struct's fields. In an array of structs, each field is like a cell array."""
    length, packed = int(next(parts).numbers[0]), bytes(next(parts).data)
    names = [packed[at : at + length].split(b"\0")[0].decode("latin-1") for at in range(0, len(packed), length)]
    values: list[Branch] = [partial(_node, next(parts)) for _ in range(count * len(names))]
    return {name: values[at] if count == 1 else values[at :: len(names)].copy for at, name in enumerate(names)}
