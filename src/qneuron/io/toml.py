"""TOML as people save it, with the usual slips in typing it named in the error."""

import re
import tomllib
import unicodedata
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.files import decoded

BACKSLASH_ADVICE = "Write paths with /, since a backslash between double quotes starts an escape."

_COMMENT = re.compile(r"""("[^"\n]*+"|'[^'\n]*+')|#.*""")
_OP = re.compile(r"op[ \t]*=")
_DEEP_KEY = re.compile(rf"""\.(?:[ \t]*+(?:[\w-]++|"[^"\n]*+"|'[^'\n]*+')[ \t]*+\.){{{limits.NESTING}}}""")
_SLIPS = {
    r"^```": "Remove the code fence.",
    r"[“”„‘’]": 'Use plain quotes, as in "x".',
    r"=.*\\": BACKSLASH_ADVICE,
    r"[=\[,]\s*0\d": 'Put labels in quotes, as in "01".',
    r"\b(?:True|False)\b": "Write true and false in lower case.",
    r"[=\[,]\s*[-+\d.e]*\d[ij]\b": 'Put a complex number in quotes, as in "0.6+0.8i".',
    r"=\s*\d+,\d+\s*(?:[,}]|$)|[=\[,]\s*-?\.\d": "Write a fraction as in 0.5.",
    r"\{[^}]*$": "Keep each { ... } on one line.",
    r"^\s*\w+\s*:": "Write key = value.",
    r"=[\s\[]*(?!true|false)[A-Za-z]": 'Put text in quotes, as in "basis".',
}


def parse_toml(data: bytes) -> dict[str, Any]:
    """The tables in some UTF-8 or UTF-16 text. Odd letters in comments do no harm."""
    text = decoded(data).replace("\r\n", "\n").replace("\r", "\n")
    if "\ufffd" in text and "\ufffd" in _COMMENT.sub(r"\1", text):
        raise QneuronError("this is not UTF-8 text. Save the task file as UTF-8.")
    # Parsing takes seconds at these sizes, so they are refused before it.
    limits.require_at_most(len(_OP.findall(text)), limits.OPS, "ops", "Split the network.")
    if _DEEP_KEY.search(text):
        limits.require_nesting(limits.NESTING + 1)
    try:
        return tomllib.loads(text)
    except RecursionError:
        raise limits.TooLarge(f"it is nested past the limit of {limits.NESTING} levels. Flatten it.") from None
    except ValueError as error:
        raise QneuronError(f"this is not valid TOML: {error!s:.200}.{_advice(text, str(error))}") from None


def _advice(text: str, message: str) -> str:
    """The line that the parser stopped at, and what is probably wrong with it."""
    if not (position := re.search(r"line (\d+), column (\d+)\)$", message)):
        return ""
    whole, column = text.split("\n")[int(position[1]) - 1], int(position[2]) - 1
    line, culprit = whole[max(0, column - 100) : column + 100], whole[column : column + 1]
    advice = next((advice for slip, advice in _SLIPS.items() if re.search(slip, line)), "Fix it.")
    if not culprit.isascii() and (culprit.isspace() or advice == "Fix it."):
        advice = f"Retype the {unicodedata.name(culprit, 'character').lower()} there."
    return f" The line reads {line.strip()!r}. {advice}"
