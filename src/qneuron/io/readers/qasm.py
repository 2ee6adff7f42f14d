"""OpenQASM 2 and 3 files as Qiskit circuits, and Stim's files as its own."""

import io
import re
from contextlib import redirect_stderr
from itertools import accumulate
from pathlib import Path
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError, require
from qneuron.files import decoded, reading
from qneuron.io.circuits import MOST_BITS, OPEN_ENDED

_COMMENT = re.compile(r'("[^"\n]*")|//[^\n]*|/\*.*?(?:\*/|\Z)', re.DOTALL)
_INCLUDE = re.compile(r'\binclude\s*"(?!qelib1\.inc"|stdgates\.inc")([^"\n]*)"\s*;')
_REGISTER = re.compile(r"\b(?:[qc]reg\s+\w+|(?:qu)?bit)\s*\[([^\]\[]*)\]")
_DECLARED = re.compile(r"\b(?:gate|[qc]reg)\s+(\w+)")
_DEFINITION = re.compile(r"\bgate\s+(\w++)[^{};]{0,1000}+\{([^{}]*+)\}")
_PHYSICAL = re.compile(r"\$([0-9]+)")


def read_qasm(text: str, folder: Path) -> Any:
    """The circuit in a file. A gate that the file defines is its own, even if Qiskit has one of that name."""
    text = _included(text, folder, set())
    if not text.strip():
        raise QneuronError("it holds no circuit. Save it again.")
    _check_size(text)
    if re.search(r"\bOPENQASM\s+2|qelib1", text):
        qasm2, own = require("qiskit.qasm2", "qiskit"), set(_DECLARED.findall(text))
        known = [gate for gate in qasm2.LEGACY_CUSTOM_INSTRUCTIONS if gate.name not in own]
        load, options = qasm2.loads, {"custom_instructions": known, "include_path": []}
    else:
        load, options = require("qiskit_qasm3_import", "qiskit").parse, {}
        if physical := _PHYSICAL.findall(text):  # Hardware qubit $n is wire n.
            register = f"qubit[{max(map(int, physical)) + 1}] hardware_qubits; "
            text = _PHYSICAL.sub(r"hardware_qubits[\1]", text)
            start = version.end() if (version := re.match(r"\s*OPENQASM[^;]*;", text)) else 0
            text = text[:start] + register + text[start:]
    try:
        with redirect_stderr(io.StringIO()) as said:  # The parser of version 3 prints what it finds wrong.
            circuit = load(text, **options)
    except Exception as error:
        cause = re.sub(
            r"^(?:<input>:|line )?(\d+)[,:]\d+:?", r"line \1:", (said.getvalue() or str(error)).strip('".\n')
        )
        raise QneuronError(f"this is not OpenQASM that Qiskit can read: {cause:.200}. Fix that.") from None
    circuit.metadata[OPEN_ENDED] = "hardware_qubits" in text
    return circuit


def read_stim(text: str) -> Any:
    """The circuit in a Stim file."""
    import stim

    if not re.sub("#.*", "", text).strip():
        raise QneuronError("it holds no circuit. Save it again.")
    limits.require_nesting(max(accumulate(1 if brace == "{" else -1 for brace in re.findall("[{}]", text)), default=0))
    try:
        return stim.Circuit("\n".join(text.splitlines()))
    except (ValueError, IndexError) as error:
        raise QneuronError(f"this is not a circuit that Stim can read: {str(error).rstrip('.'):.200}.") from None


def _included(text: str, folder: Path, seen: set[str]) -> str:
    """The text without comments, and with the user's own included files written in. Lines keep their numbers."""
    size = len(text)

    def content(found: re.Match[str]) -> str:
        nonlocal size
        if (name := found[1]) in seen:
            return ""
        seen.add(name)
        with reading(folder / name, limits.TASK_FILE_BYTES) as file:
            inner = _included(decoded(file.read()), folder, seen).replace("\n", " ")
        size += len(inner)
        limits.require_at_most(size, limits.TASK_FILE_BYTES, "bytes with its included files", "Split the circuit.")
        return inner

    limits.require_at_most(len(seen), limits.NESTING, "included files", "Use fewer.")
    text = _COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n") or " ", "\n".join(text.splitlines()))
    return _INCLUDE.sub(content, text) if "include" in text else text


def _check_size(text: str) -> None:
    """A few lines can stand for billions of gates or bits, and Qiskit would make an object for each."""
    lengths: dict[str, int] = {}
    for name, body in [*_DEFINITION.findall(text), ("", _DEFINITION.sub("", text))]:
        limits.require_at_most(body.count(";"), limits.OPS, "statements", "Split the circuit.")
        calls = re.findall(r"\w+", body) if lengths else ()
        lengths[name] = body.count(";") + sum(lengths.get(word, 0) for word in calls)
        limits.require_at_most(lengths[name], limits.OPS, "gates", "Split the circuit.")
    sizes = [size.strip() for size in _REGISTER.findall(text)] + [max(_PHYSICAL.findall(text), key=len, default="0")]
    for size in sizes:
        if not re.fullmatch(r"[0-9]{1,18}", size):
            raise QneuronError(f"a register has the size {size!r:.40}. Write it as a plain number.")
    limits.require_at_most(sum(map(int, sizes)), MOST_BITS, "qubits and bits", "Declare fewer.")
