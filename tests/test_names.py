"""One name has one meaning."""

import re
from collections import Counter
from pathlib import Path

import qneuron

TYPE = re.compile(r"^class (\w+)|^(_?[A-Z][a-z]\w*) = (?!TypeVar)", re.MULTILINE)


def test_no_two_types_have_one_name():
    files = Path(qneuron.__file__).parent.rglob("*.py")
    counts = Counter(kind or alias for file in files for kind, alias in TYPE.findall(file.read_text("utf-8")))
    assert counts["Network"] == 1 and [name for name, count in counts.items() if count > 1] == []
