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
from qneuron.quantum.linalg import Array
from qneuron.spec import Natural

_DOCUMENT, _ARRAYS, _DIGEST = "document.json", "arrays.bin", "sha256.txt"
_DTYPES = {"c": "<c16", "f": "<f8", "i": "<i8", "u": "<i8", "b": "<i8"}
_BYTES_AS_OBJECTS = 40  # What a byte of JSON can take as Python's lists and tables.
_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, LookupError, ValueError, TypeError, RuntimeError, OverflowError)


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
    limits.require_at_most(len(document), limits.DOCUMENT_BYTES, "bytes of JSON", "Give the states as arrays.")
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
                _check_sizes(archive)
                document = _member(archive, _DOCUMENT)
                limits.require_at_most(document.count(b'"op":'), limits.OPS, "ops", "The file is not one of ours.")
                content = msgspec.json.decode(document, type=dict[str, Any])
                if content.pop("kind") != kind:
                    raise QneuronError(f"this is one of qneuron's files, but not a {kind}.")
                if (found := content.pop("format")) > version:
                    raise QneuronError(
                        f"it has format {found}, and this qneuron reads up to {version}. Upgrade qneuron."
                    )
                arrays = _member(archive, _ARRAYS)
                digest = hashlib.sha256(document)
                digest.update(arrays)
                if digest.hexdigest().encode() != _member(archive, _DIGEST):
                    raise QneuronError("it was altered after it was saved: its digest is wrong. Use the original.")
                return _with_arrays(content, arrays)
        except QneuronError:
            raise
        except _DAMAGE:
            raise QneuronError(f"it is cut off, damaged, or not a qneuron {kind} file. Use a whole copy.") from None


def _check_sizes(archive: zipfile.ZipFile) -> None:
    sizes = {member.filename: member.file_size for member in archive.infolist()}
    total, document, advice = sum(sizes.values()), sizes.get(_DOCUMENT, 0), "The file is not one of ours."
    limits.require_at_most(total, limits.FILE_BYTES, "bytes unpacked", advice)
    limits.require_at_most(document, limits.DOCUMENT_BYTES, "bytes of JSON", advice)
    limits.require_memory(3 * total + _BYTES_AS_OBJECTS * document, "opening it", "Use a larger machine.")


def _member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more bytes than the member says that it has. Only these two methods can stop there."""
    member = archive.getinfo(name)
    if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise zipfile.BadZipFile
    with archive.open(member) as stream:
        return stream.read(member.file_size)


def _with_arrays(content: dict[str, Any], arrays: bytes) -> Any:
    unclaimed = len(arrays)  # References that overlapped could multiply a small file into a huge one.

    def resolved(value: Any, depth: int) -> Any:
        nonlocal unclaimed
        if not isinstance(value, list | dict):
            return value
        limits.require_nesting(depth)
        if isinstance(value, list):
            return [item if type(item) in (str, float) else resolved(item, depth + 1) for item in value]
        if not isinstance(reference := value.get("$array"), dict):
            return {key: resolved(item, depth + 1) for key, item in value.items()}
        dtype, shape = reference["dtype"], msgspec.convert(reference["shape"], list[Natural])
        unclaimed -= np.dtype(_DTYPES[dtype[1]]).itemsize * math.prod(shape)
        if dtype not in _DTYPES.values() or unclaimed < 0:
            raise ValueError(reference)
        return np.frombuffer(arrays, dtype, math.prod(shape), reference["offset"]).reshape(shape)

    return resolved(content, 0)
