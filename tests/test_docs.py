"""Every example in the README and the manual runs.

A page's blocks run in order in one empty folder. A block with `title="name"` is written to that file, `python` blocks
share a namespace, and each `$ qneuron` line of a `console` block is run. Blocks marked `sh` or `text` are only shown.

The output that a page shows is compared too: the lines under a command, and a `text` block marked `title="output"`
after Python. Each shown line must be printed, in order. Times and numbers below 1e-9 may differ, and `...` stands for
any text.
"""

import json
import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from qneuron.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text())]


def steady(line):
    """A line without what changes from one machine to the next."""
    line = re.sub(r"[\d.,]+ (?:s|ms|µs)\b", "TIME", " ".join(line.split()))
    return re.sub(r"\d(?:\.\d+)?e-[1-9]\d\b", "0", line)


def assert_shown(shown, printed):
    lines = map(steady, printed.splitlines())
    for line in filter(None, map(steady, shown.splitlines())):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert line == "..." or any(re.fullmatch(pattern, each) for each in lines), f"{line!r} is not in:\n{printed}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title == "output":
            assert_shown(text, capsys.readouterr().out)
        elif title:
            Path(title).write_text(text)
        elif language == "python":
            capsys.readouterr()
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            for line, shown in re.findall(r"^\$ qneuron (.*)\n((?:(?!\$ ).*\n)*)", text, re.MULTILINE):
                command, _, target = line.partition(" > ")
                result = CliRunner().invoke(main, shlex.split(command, comments=True), catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
                assert_shown(shown, result.output)
                if target:
                    Path(target.strip()).write_text(result.stdout)


def test_the_notebook_runs_and_finds_the_protocol_that_it_describes(tmp_path, monkeypatch):
    """A parity check on both sides rejects every damping error, and leaves Φ+ with probability (1 − γ)/2."""
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for cell in json.loads((ROOT / "docs/tutorial.ipynb").read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            exec("".join(cell["source"]), namespace)
    scores = namespace["circuit"].evaluate()
    assert (scores.fidelity, scores.success) == pytest.approx((1, 0.35))


def test_the_api_page_lists_every_public_name():
    public = re.findall(r"from (\S+) import (\w+)", (ROOT / "src/qneuron/__init__.pyi").read_text())
    listed = re.findall(r"::: qneuron(\S+)\.(\w+)", (ROOT / "docs/api.md").read_text())
    assert set(public) <= set(listed)
