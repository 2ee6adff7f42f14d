"""What an experiment finds: each published statement, beside what this run computed."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import msgspec
import numpy as np
from matplotlib.figure import Figure

Verdict = Literal["agrees", "differs", "unpublished"]

ZERO = 1e-3
"""A Pauli cost below this has converged to zero. Wan et al. call 5e-4 "effectively zero"."""


class Finding(msgspec.Struct, frozen=True):
    """One statement of a paper, and ours.

    Attributes:
        key: Its name, which is the same in every run.
        subject: What is compared.
        published: What the paper's text says, or None where it gives nothing.
        ours: What this run found, in words.
        values: The numbers behind that.
        verdict: "agrees", "differs", or "unpublished" where there is nothing to compare.
        remark: What it takes to read the two side by side.
    """

    key: str
    subject: str
    published: str | None
    ours: str
    values: dict[str, float]
    verdict: Verdict
    remark: str


class Experiment(NamedTuple):
    """How an experiment was run, what it found, and its pictures by caption."""

    title: str
    method: str
    findings: Sequence[Finding]
    figures: dict[str, Figure]


def compared(
    key: str, subject: str, published: str, ours: str, agrees: object, remark: str = "", **values: float
) -> Finding:
    """A finding with a published statement. `ours` is a format for the values."""
    found = measured(key, subject, ours, remark, **values)
    return msgspec.structs.replace(
        found, published=_short_exponents(published), verdict="agrees" if agrees else "differs"
    )


def measured(key: str, subject: str, ours: str, remark: str = "", **values: float) -> Finding:
    """A finding on which the paper's text is silent."""
    numbers = {name: np.asarray(value).item() for name, value in values.items()}
    return Finding(key, subject, None, _short_exponents(ours.format(**numbers)), numbers, "unpublished", remark)


def seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Seeds for that many runs."""
    return rng.integers(2**32, size=count).tolist()


def _short_exponents(text: str) -> str:
    return text.replace("e-0", "e-")
