"""Sums of Pauli strings, as OpenFermion and Qiskit print them."""

import re
from typing import NamedTuple

from qneuron.errors import QneuronError
from qneuron.io.numbers import parse_number

_OPENFERMION_TERM = re.compile(r"\s*+([^\[\]]{0,200}+)\[((?:\s*+[XYZ]\d{1,9})*+)\s*+\]\s*+(?:\+|$)?")
_IS_OPENFERMION = re.compile(r"\[\s*[XYZ]\d+[\s\]]|^[^\[\n]*\d\)? \[\]", re.MULTILINE)
_SPARSE_PAULI_OP = re.compile(r"\s*SparsePauliOp\(\s*\[([^\]]*)\],\s*coeffs=\[([^\]]*)\]\)\s*")
_PRODUCT_TERM = re.compile(r"\s*+([+-]?[^*\n]{1,200}+)\*\s*+([IXYZ]++)\b\s*+")


class PauliSum(NamedTuple):
    """Σ c P. A term is a string with a letter for every qubit, or letters with their qubits, as in "X0 Z3"."""

    terms: list[tuple[str, complex]]
    little: bool | None
    """Whether qubit 0 is a string's last letter, or None where the file does not say."""


def read_terms(text: str) -> PauliSum | None:
    """The sum that a text holds, or None if it is not printed in one of the known ways."""
    head = text[:2000]
    if head.startswith(("FermionOperator", "BosonOperator")) or re.search(r"\[\d+\^ ?\d*", head):
        raise QneuronError("this operator is not on qubits. Map it first, as with openfermion.jordan_wigner.")
    if head.lstrip().startswith("SparsePauliOp"):
        found = _SPARSE_PAULI_OP.fullmatch(text)
        strings, numbers = (found[1].split(","), found[2].split(",")) if found else ([], [])
        if not found or len(strings) != len(numbers):
            raise QneuronError("this SparsePauliOp is cut short. Save its to_list() as JSON instead.")
        terms = zip(strings, numbers, strict=True)
        return PauliSum([(string.strip(" \r\n'\""), parse_number("".join(c.split()))) for string, c in terms], True)
    if _IS_OPENFERMION.search(head):
        pattern = _OPENFERMION_TERM
    elif re.search(r"\*\s*[IXYZ]*[XYZ][IXYZ]*\s*(?:$|[+-])", head, re.MULTILINE):
        pattern = _PRODUCT_TERM
    else:
        return None
    body = re.sub(r"(?m)^\s*#.*", "", text).strip().removeprefix("QubitOperator:")
    pairs, start = [], 0
    while start < len(body):
        if not (found := pattern.match(body, start)):
            raise QneuronError(f"{body[start : start + 60].strip()!r} is not a term such as 0.5 [X0 Z1] or 0.5 * XZ.")
        number, start = found[1].strip(), found.end()
        pairs.append((found[2], parse_number(number + "1" if number in ("", "-", "+") else number)))
    return PauliSum(pairs, False if pattern is _OPENFERMION_TERM else None)
