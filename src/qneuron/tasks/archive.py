"""The container of model and checkpoint files: a zip of one JSON document, its arrays' bytes, and their digest.

Nothing in it is code, and nothing is pickled. docs/model-file.md describes it.
"""

import hashlib
import math
import zipfile
import zlib
from typing import Any

import msgspec
import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.files import PathLike, reading, writing
from qneuron.states.linalg import Array

_DOCUMENT, _ARRAYS, _DIGEST = "document.json", "arrays.bin", "sha256.txt"
_DTYPES = {"c": "<c16", "f": "<f8", "i": "<i8", "u": "<i8", "b": "<i8"}
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError, RuntimeError, OverflowError)


def write_archive(path: PathLike, kind: str, version: int, content: dict[str, Any]) -> None:
    """Write `content`, a tree of JSON values and arrays. The same content always gives the same bytes."""
    arrays: list[Array] = []
    offset = 0

    def reference(array: Array) -> dict[str, Any]:
        nonlocal offset
        arrays.append(np.asarray(array, _DTYPES[array.dtype.kind], order="C"))
        start, offset = offset, offset + arrays[-1].nbytes
        return {"$array": {"dtype": arrays[-1].dtype.str, "shape": array.shape, "offset": start}}

    document = msgspec.json.encode({"kind": kind, "format": version, **content}, enc_hook=reference)
    limits.require_at_most(len(document) + offset, limits.FILE_BYTES, f"bytes in a {kind} file", "Use less data.")
    digest = hashlib.sha256(document)
    with writing(path) as file, zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(_DOCUMENT), document)
        with archive.open(zipfile.ZipInfo(_ARRAYS), "w", force_zip64=offset > 1 << 30) as member:
            for array in arrays:
                digest.update(chunk := array.reshape(-1).view(np.uint8).data)
                member.write(chunk)
        archive.writestr(zipfile.ZipInfo(_DIGEST), digest.hexdigest())


def read_archive(path: PathLike, kind: str, version: int) -> dict[str, Any]:
    """The content of a file of this kind, whose format is `version` or an earlier one."""
    with reading(path) as file:
        try:
            with zipfile.ZipFile(file) as archive:
                size = sum(member.file_size for member in archive.infolist())
                limits.require_at_most(size, limits.FILE_BYTES, "bytes unpacked", "The file is not one of ours.")
                limits.require_memory(2 * size, "opening it", "Use a larger machine.")
                document = archive.read(_DOCUMENT)
                content = msgspec.json.decode(document, type=dict[str, Any])
                if content.pop("kind") != kind:
                    raise QneuronError(f"this is one of qneuron's files, but not a {kind}.")
                if (found := content.pop("format")) > version:
                    raise QneuronError(
                        f"it has format {found}, and this qneuron reads up to {version}. Upgrade qneuron."
                    )
                arrays = archive.read(_ARRAYS)
                digest = hashlib.sha256(document)
                digest.update(arrays)
                if digest.hexdigest().encode() != archive.read(_DIGEST):
                    raise QneuronError("it was altered after it was saved: its digest is wrong. Use the original.")
                return _with_arrays(content, arrays)
        except QneuronError:
            raise
        except _DAMAGE:
            raise QneuronError(f"it is cut off, damaged, or not a qneuron {kind} file. Use a whole copy.") from None


def _with_arrays(value: Any, arrays: bytes) -> Any:
    if isinstance(value, list):
        return [_with_arrays(item, arrays) for item in value]
    if not isinstance(value, dict):
        return value
    if isinstance(reference := value.get("$array"), dict):
        dtype, shape = reference["dtype"], reference["shape"]
        if dtype not in _DTYPES.values():
            raise TypeError(dtype)
        return np.frombuffer(arrays, dtype, math.prod(shape), reference["offset"]).reshape(shape)
    return {key: _with_arrays(item, arrays) for key, item in value.items()}
