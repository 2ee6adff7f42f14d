"""`reproduce`: run every experiment, and write the page."""

import re
import time
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np

from qneuron.engine import cores
from qneuron.errors import counted
from qneuron.files import PathLike, check_writable, make_folder, write_text
from qneuron.papers import (
    autoencoder,
    classical,
    landscape,
    letters,
    neuron,
    parity,
    photonics,
    teleportation,
)
from qneuron.papers.findings import ZERO, Experiment, Finding, Verdict
from qneuron.spec import seed_or_new
from qneuron.viz.markup import PageSection, figure, grid, joined, note, page, tag, tiles

_MODULES = (classical, autoencoder, teleportation, landscape, photonics, neuron, parity, letters)
_WORDS: dict[Verdict, str] = {"agrees": "agrees", "differs": "differs", "unpublished": "ours alone"}
_SOURCES = (
    "Wan et al., “Quantum generalisation of feedforward neural networks” (arXiv:1612.01045), and Cao, Guerreschi and "
    "Aspuru-Guzik, “Quantum neurons” (slides, Quantum Techniques in Machine Learning, 2017)."
)


class ExperimentProgress(NamedTuple):
    """The experiment that is about to run, and how many are done of how many."""

    name: str
    done: int
    total: int


class Reproduction(msgspec.Struct, frozen=True):
    """Every finding by its key, in the order of the page; the page's path, if one was written; and the seed."""

    findings: dict[str, Finding]
    page: str | None
    seed: int
    seconds: float

    def __repr__(self) -> str:
        differing = sum(finding.verdict == "differs" for finding in self.findings.values())
        return f"<{counted(len(self.findings), 'finding')}, of which {differing} differ; seed {self.seed}>"


def reproduce(
    folder: PathLike | None = None,
    *,
    seed: int | None = None,
    progress: Callable[[ExperimentProgress], None] | None = None,
) -> Reproduction:
    """Recompute the experiments of both papers, and set each published statement beside what is found.

    Args:
        folder: Where to write `index.html`. It is made if it is missing. Without it, there is no page.
        seed: Where all randomness comes from. Default: drawn anew.
        progress: Called before each experiment.
    """
    began = time.perf_counter()
    seed = seed_or_new(seed)
    path = None if folder is None else _page_in(Path(folder))
    experiments: list[Experiment] = []
    with cores.one_blas_thread:
        for number, module in enumerate(_MODULES):
            if progress is not None:
                progress(ExperimentProgress(module.__name__.rpartition(".")[2], number, len(_MODULES)))
            experiments.append(module.experiment(np.random.default_rng([seed, number])))
    if path is not None:
        write_text(path, _page(experiments, seed))
    findings = {finding.key: finding for each in experiments for finding in each.findings}
    return Reproduction(findings, path, seed, time.perf_counter() - began)


def _page_in(folder: Path) -> str:
    make_folder(folder)
    check_writable(path := folder / "index.html")
    return str(path)


def _page(experiments: list[Experiment], seed: int) -> str:
    sections = [PageSection(each.title, _parts(each)) for each in experiments]
    counts = Counter(finding.verdict for each in experiments for finding in each.findings)
    differences = [
        _cells(finding, tag("a", finding.subject, href=f"#{section.anchor}"))
        for each, section in zip(experiments, sections, strict=True)
        for finding in each.findings
        if finding.verdict == "differs"
    ]
    lead = [
        tag("p", _SOURCES),
        note(
            "“Published” is what their text and captions state; nothing is read off their plots. Everything under "
            f"“ours” was computed for this page, and a Pauli cost below {ZERO:g} counts as zero. To repeat it, run ",
            tag("code", f"qneuron reproduce --seed {seed} -o DIR"),
            ".",
        ),
        tiles([(word, str(counts[verdict])) for verdict, word in _WORDS.items()]),
    ]
    return page("Two papers, recomputed", lead, [PageSection("Where we differ", [_table(differences)]), *sections])


def _parts(experiment: Experiment) -> list[str]:
    figures = tag("div", *(figure(drawn, caption) for caption, drawn in experiment.figures.items()), class_="figures")
    return [tag("p", experiment.method), _table([_cells(each, each.subject) for each in experiment.findings]), figures]


def _table(rows: list[list[str]]) -> str:
    return tag("div", grid(["", "published", "ours", ""], rows), class_="findings")


def _cells(finding: Finding, head: str) -> list[str]:
    return [
        tag("b", head),
        _unbroken(finding.published) if finding.published else note("Nothing is stated."),
        joined([_unbroken(finding.ours), note(finding.remark) if finding.remark else ""]),
        tag("span", _WORDS[finding.verdict], class_=f"verdict {finding.verdict}"),
    ]


def _unbroken(text: str) -> str:
    """A line may not end at the minus sign of an exponent."""
    pieces = re.split(r"([\d.]+e-\d+)", text)
    return joined(tag("span", piece, class_="number") if index % 2 else piece for index, piece in enumerate(pieces))
