"""OpenQASM 2 and 3 files, alone or in a folder, as Qiskit circuits."""

import io
import os
import re
from contextlib import redirect_stderr
from pathlib import Path
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError, at, require
from qneuron.files import PathLike, decoded, reading

QASM_SUFFIXES = (".qasm", ".qasm2", ".qasm3")

_COMMENT = re.compile(r"//[^\r\n]*")
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[([^\]\[]*)\]")
_DEFINITION = re.compile(r"\bgate\s+(\w++)[^{};]{0,1000}+\{([^{}]*+)\}")
_PHYSICAL = re.compile(r"\$([0-9]+)")
_MOST_BITS = 4096


def read_circuits(path: PathLike) -> dict[str, Any]:
    """The circuit in a file, or those in a folder by name, in natural order: psi2.qasm comes before psi10.qasm."""
    if not os.path.isdir(path):
        return {"": _circuit(Path(path))}
    with at(path):
        try:
            names = [name for name in os.listdir(path) if name.lower().endswith(QASM_SUFFIXES) and name[0] != "."]
        except OSError as error:
            raise QneuronError(f"cannot read it: {error.strerror}.") from None
        if not names:
            raise QneuronError("this folder holds no .qasm files. Name a file, or a folder of circuits.")
    return {name: _circuit(Path(path, name)) for name in sorted(names, key=_natural)}


def _natural(name: str) -> tuple[list[str | int], str]:
    pieces = re.split(r"([0-9]+)", name.lower())
    return [int(piece) if number % 2 else piece for number, piece in enumerate(pieces)], name


def _circuit(path: Path) -> Any:
    with reading(path, limits.TASK_FILE_BYTES) as file:
        text = _COMMENT.sub("", decoded(file.read()))
        if not text.strip():
            raise QneuronError("it holds no circuit. Save it again.")
        _check_size(text)
        if re.search(r"\bOPENQASM\s+2|qelib1", text):
            qasm2 = require("qiskit.qasm2", "qiskit")
            load, options = qasm2.loads, {"custom_instructions": qasm2.LEGACY_CUSTOM_INSTRUCTIONS}
            options["include_path"] = [path.parent]
        else:
            load, options = require("qiskit_qasm3_import", "qiskit").parse, {}
        try:
            with redirect_stderr(io.StringIO()) as said:  # The parser of version 3 prints what it finds wrong.
                return load(text, **options)
        except Exception as error:
            cause = re.sub(
                r"^(?:<input>:|line )?(\d+)[,:]\d+:?", r"line \1:", (said.getvalue() or str(error)).strip('".\n')
            )
            raise QneuronError(f"this is not OpenQASM that Qiskit can read: {cause:.200}. Mend that.") from None


def _check_size(text: str) -> None:
    """A few lines can stand for billions of gates or bits, and Qiskit would make an object for each."""
    lengths: dict[str, int] = {}
    for name, body in [*_DEFINITION.findall(text), ("", _DEFINITION.sub("", text))]:
        limits.require_at_most(body.count(";"), limits.OPS, "statements", "Split the circuit.")
        lengths[name] = body.count(";") + sum(lengths.get(word, 0) for word in re.findall(r"\w+", body))
        limits.require_at_most(lengths[name], limits.OPS, "gates", "Split the circuit.")
    sizes = [size.strip() for size in _REGISTER.findall(text)] + [max(_PHYSICAL.findall(text), key=len, default="0")]
    for size in sizes:
        if not re.fullmatch(r"[0-9]{1,18}", size):
            raise QneuronError(f"a register has the size {size!r:.40}. Write it as a plain number.")
    limits.require_at_most(sum(map(int, sizes)), _MOST_BITS, "qubits and bits", "Declare fewer.")
