"""Users' files, as tables of numbers or as circuits. The suffix picks a reader, and any other suffix means text."""

import glob
import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from qneuron import limits
from qneuron.errors import QneuronError, at, listed
from qneuron.files import decoded, reading
from qneuron.io.pauli_sums import read_terms
from qneuron.io.readers.documents import json_tree, workbook_tree
from qneuron.io.readers.hdf5 import hdf5_tree
from qneuron.io.readers.matlab import mat_tree
from qneuron.io.readers.numpy_files import numpy_tree
from qneuron.io.readers.qasm import read_qasm, read_stim
from qneuron.io.readers.text import read_text
from qneuron.io.readers.trees import TreeNode, find, joined, parsing
from qneuron.io.tables import twin_of

_Format = tuple[Callable[[IO[bytes], bool | None], TreeNode], str]
_NUMPY: _Format = lambda file, _: numpy_tree(file), "one of NumPy's files, or it is a pickle. Save it with numpy.save"
_HDF5: _Format = lambda file, _: hdf5_tree(file), "an HDF5 file. Save it again"
_TREES: dict[str, _Format] = {
    **dict.fromkeys((".npy", ".npz"), _NUMPY),
    **dict.fromkeys((".h5", ".hdf5", ".hdf", ".jld", ".jld2"), _HDF5),
    ".mat": (lambda file, _: mat_tree(file), "a MATLAB file of version 5 or later. Save it again, with save -v7"),
    ".json": (json_tree, "JSON. Save it again"),
    ".xlsx": (workbook_tree, "an Excel workbook. Save it again"),
}
_OPENINGS = {b"\x89HDF": ".h5", b"MATLAB 7.": ".h5", b"\x93NUMPY": ".npy", b"# Created by Octave": ".txt"}
_CIRCUITS = (".qasm", ".qasm2", ".qasm3", ".stim")
_PICKLES = (".pkl", ".pickle", ".pt", ".pth", ".qu", ".joblib")
_NOT_DATA = re.compile(r"\..*|(?:readme|licen[cs]e|notes?)\b.*|.*\.(?:md|py|m|jl|ipynb|toml|png|pdf|svg|inc|qnn)", re.I)


def read_files(path: str, key: str | None, header: bool | None, imag: object) -> Iterator[tuple[str, Any]]:
    """The content of a file, or of each in a folder or pattern, in natural order: psi2 comes before psi10."""
    paths = _listed(path)
    folders: dict[str, list[str]] = {}

    def twin(file: str) -> str | None:
        folder, name = os.path.split(file)
        if imag is not None or not twin_of(name, [re.sub(r"(?i)re(al)?", "im", name)]):
            return None
        if folder not in folders:
            folders[folder] = sorted(os.listdir(folder or ".")) if os.path.isdir(folder or ".") else []
        found = twin_of(name, folders[folder])
        return found and os.path.join(folder, found)

    twins = {file: twin(file) for file in paths}
    taken = set(twins.values())
    for file in (file for file in paths if file not in taken):
        content = read_file(file, key, header, twins=imag is None)
        other, other_key = twins[file], key
        if isinstance(imag, str):
            beside = os.path.join(os.path.dirname(file), imag)
            other, other_key = (beside, key) if key is None or os.path.exists(beside) else (file, imag)
        elif imag is not None and imag is not False:
            raise QneuronError(f"{file}: imag = {imag!r:.60} will not do. Give the name of a file or of an array.")
        if other is not None:
            imaginary = read_file(other, other_key, header, twins=False)
            with at(file):
                content = joined(content, imaginary)
        yield file, content


def read_file(path: str, key: str | None = None, header: bool | None = None, twins: bool = True) -> Any:
    """The `Table` or the circuit in a file. `key` picks an array where the file holds several."""
    suffix = Path(path).suffix.lower()
    limit = limits.TASK_FILE_BYTES if suffix in _CIRCUITS else limits.TEXT_FILE_BYTES
    with reading(path, limits.FILE_BYTES if suffix in _TREES and suffix != ".json" else limit) as file:
        opening = file.read(1024)
        file.seek(0)
        suffix = next((kind for start, kind in _OPENINGS.items() if opening.startswith(start)), suffix)
        if suffix in _PICKLES:
            raise QneuronError("a pickle is never read, since it could run code. Save it with numpy.save.")
        if suffix in _TREES:
            tree, kind = _TREES[suffix]
            with parsing(f"it is cut off, damaged, or not {kind}."):
                found = find(tree(file, header), key, twins)
            return _from_text(found, "", header, path) if isinstance(found, str) else found
        if key is not None:
            raise QneuronError(f'it holds no named arrays. Remove key; to pick a column, write columns = "{key}".')
        if "\0" in decoded(opening):
            raise QneuronError(f"this is not text. Save it as CSV, or as one of: {listed(_TREES)}.")
        limits.require_memory(8 * os.fstat(file.fileno()).st_size, "reading it", "Save it as .npy.")
        return _from_text(decoded(file.read()), suffix, header, path)


def _from_text(text: str, suffix: str, header: bool | None, path: str) -> Any:
    if suffix == ".stim":
        return read_stim(text)
    if suffix in _CIRCUITS or re.search(r"^\s*OPENQASM\s+\d", text[:10_000], re.MULTILINE):
        return read_qasm(text, Path(path).parent)
    return read_terms(text) or read_text(text, header)


def _listed(path: str) -> list[str]:
    """The data files that a path stands for. A folder that holds circuits stands for those alone."""
    if not os.path.isdir(path):
        matches = glob.glob(path, recursive=True) if not os.path.exists(path) and re.search(r"[*?]", path) else []
        return sorted(filter(os.path.isfile, matches), key=natural_order) or [path]

    def refuse(error: OSError) -> None:
        raise QneuronError(f"{error.filename}: cannot read it: {error.strerror}.")

    files = []
    for folder, inner, names in os.walk(path, onerror=refuse):
        inner[:] = [name for name in inner if not name.startswith((".", "__"))]
        files += [os.path.join(folder, name) for name in names if not _NOT_DATA.fullmatch(name)]
        limits.require_at_most(len(files), limits.SAMPLES, "files", "Name a smaller folder.")
    circuits = [file for file in files if file.lower().endswith(_CIRCUITS)]
    suffixes = sorted({Path(file).suffix.lower() for file in files})
    if not files:
        raise QneuronError(f"{path}: this folder holds no data files. Name a file, or a folder of them.")
    if not circuits and len(suffixes) > 1:
        raise QneuronError(f'{path}: it holds several kinds of file. Pick one, as in "{path}/**/*{suffixes[-1]}".')
    return sorted(circuits or files, key=natural_order)


def natural_order(path: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", path.lower())
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], path
