"""Every example in the README and the manual runs.

A page's blocks run in order in one empty folder. A block with `title="name"` is written to that file, `python` blocks
share a namespace, and each `$ qneuron` line of a `console` block is run. Blocks marked `sh` or `text` are only shown.
"""

import re
import shlex
from pathlib import Path

import pytest
from click.testing import CliRunner

from qneuron.cli import main

ROOT = Path(__file__).parent.parent
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```$', re.DOTALL | re.MULTILINE)
PAGES = [page for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))] if BLOCK.search(page.read_text())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_the_examples_of_a_page_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {}
    for language, title, text in BLOCK.findall(page.read_text()):
        if title:
            Path(title).write_text(text)
        elif language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            for line in re.findall(r"^\$ qneuron (.*)$", text, re.MULTILINE):
                command, _, target = line.partition(" > ")
                result = CliRunner().invoke(main, shlex.split(command, comments=True), catch_exceptions=False)
                assert result.exit_code == 0, f"{line}\n{result.output}"
                if target:
                    Path(target.strip()).write_text(result.stdout)


def test_the_api_page_lists_every_public_name():
    public = re.findall(r"from (\S+) import (\w+)", (ROOT / "src/qneuron/__init__.pyi").read_text())
    listed = re.findall(r"::: qneuron(\S+)\.(\w+)", (ROOT / "docs/api.md").read_text())
    assert set(public) <= set(listed)
