"""Sums of Pauli strings, as OpenFermion and Qiskit print them."""

import re
from typing import NamedTuple

from qneuron.errors import QneuronError
from qneuron.io.numbers import parse_number

_NUMBER = r"(?P<number>[^\[\]*\nXYZ]{0,200}?)"
_FORMS = {  # What shows each way of printing, how a term is written in it, and whether qubit 0 is the last letter.
    r"\[\s*[XYZ]\d+[\s\]]|^[^\[\n]*\d\)? \[\]": (rf"\s*+{_NUMBER}\[(?P<string>(?:\s*+[XYZ]\d+)*+)\s*\]\s*+\+?", False),
    r"\*\s*[IXYZ]*[XYZ][IXYZ]*\s*(?:$|[+-])": (rf"\s*+{_NUMBER}\*\s*+(?P<string>[IXYZ]++)\b", None),
    r"\A\s*\[\s*\(['\"][IXYZ]+['\"],": (r"[\s\[,]*+\(.(?P<string>[IXYZ]++)., *(?P<number>[^,]{1,200})\)[\s\]]*+", None),
    r"^[^a-zA-Z\n]*\d[^a-df-ik-zA-Z\n,;]* \*? *[XYZ]\d+\b": (
        rf"\s*+{_NUMBER}[ *]*+(?P<string>(?:[IXYZ]\d*[ *]*)*+)\+? *(?:\r?\n|\Z)",
        False,
    ),
}
_SPARSE_PAULI_OP = re.compile(r"\s*SparsePauliOp\(\s*\[([^\]]*)\],\s*coeffs=\[([^\]]*)\]\)\s*")


class PauliSum(NamedTuple):
    """Σ c P. A term is a string with a letter for every qubit, or letters with their qubits, as in "X0 Z3"."""

    terms: list[tuple[str, complex]]
    little: bool | None
    """Whether qubit 0 is a string's last letter, or None where the file does not say."""


def read_terms(text: str) -> PauliSum | None:
    """The sum that a text holds, or None if it is not printed in one of the known ways."""
    head = re.sub(r"(?m)^ *[#%].*", "", text[:2000])
    if not re.search(r"[XYZ^]|\[\]", head):
        return None
    if head.startswith(("FermionOperator", "BosonOperator")) or re.search(r"\[\d+\^ ?\d*", head):
        raise QneuronError("this operator is not on qubits. Map it first, as with openfermion.jordan_wigner.")
    if head.lstrip().startswith("SparsePauliOp"):
        found = _SPARSE_PAULI_OP.fullmatch(text)
        strings, numbers = (found[1].split(","), found[2].split(",")) if found else ([], [])
        if not found or len(strings) != len(numbers):
            raise QneuronError("this SparsePauliOp is cut short. Save its to_list() as JSON instead.")
        terms = zip(strings, numbers, strict=True)
        return PauliSum([(string.strip(" \r\n'\""), parse_number("".join(c.split()))) for string, c in terms], True)
    form = next((form for sign, form in _FORMS.items() if re.search(sign, head, re.MULTILINE)), None)
    if form is None:
        return None
    pattern, body = re.compile(form[0]), re.sub(r"(?m)^ *#.*", "", text).strip().removeprefix("QubitOperator:")
    pairs, start = [], 0
    while start < len(body):
        if not (found := pattern.match(body, start)) or not found[0].strip():
            raise QneuronError(f"{body[start : start + 60].strip()!r} is not a term such as 0.5 [X0 Z1] or 0.5 * XZ.")
        number, start = re.sub(r"^\((.*)\)$", r"\1", found["number"].strip()), found.end()
        string = re.sub(r"\*|\bI\d*\b", " ", found["string"]).strip() if form[1] is False else found["string"]
        pairs.append((string, parse_number(f"{number}1" if number in ("", "-", "+") else number)))
    return PauliSum(pairs, form[1])
