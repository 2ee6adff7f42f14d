"""`qneuron reproduce`."""

from typing import TYPE_CHECKING

import click
from msgspec.structs import asdict

from qneuron.cli.common import emit, json_option, progress_bar
from qneuron.viz.summary import SummaryRows, duration, table

if TYPE_CHECKING:
    from qneuron.papers.reproduce import Reproduction


@click.command("reproduce")
@click.option("-o", "--output", metavar="DIR", help="The folder for the page, index.html. Default: no page.")
@click.option("--seed", type=int, help="Where all randomness comes from. Default: drawn anew.")
@json_option
def command(output: str | None, seed: int | None, as_json: bool) -> None:
    """Recompute the experiments of Wan et al. and of Cao et al., beside what they published."""
    from qneuron.papers.reproduce import reproduce

    with progress_bar(lambda stage: stage) as progress:
        result = reproduce(output, seed=seed, progress=progress)
    emit(as_json, lambda: asdict(result), lambda: _text(result))


def _text(result: "Reproduction") -> str:
    rows: SummaryRows = []
    for finding in result.findings.values():
        rows.append((finding.verdict, f"{finding.subject}: {finding.ours}"))
        if finding.verdict == "differs":
            rows.append(("", f"Published: {finding.published}"))
    rows += [("", ""), ("seed", str(result.seed)), ("time", duration(result.seconds))]
    if result.page is not None:
        rows.append(("saved", result.page))
    return table(rows)
