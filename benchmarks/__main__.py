"""The benchmark's command."""

import tempfile
from pathlib import Path

import click

from benchmarks.agreement import agreement
from benchmarks.bounds import bounds
from benchmarks.breadth import breadth
from benchmarks.circuits import circuits, hardware
from benchmarks.compare import compare
from benchmarks.many_body import many_body
from benchmarks.research import hard, specialist
from benchmarks.scale import gpu, scale

PARTS = {
    "peers": compare,
    "specialist": specialist,
    "hard": hard,
    "agreement": agreement,
    "circuits": circuits,
    "hardware": hardware,
    "bounds": bounds,
    "scale": scale,
    "breadth": breadth,
    "many-body": many_body,
    "gpu": gpu,
}


@click.command()
@click.argument("part", type=click.Choice(PARTS), required=False)
@click.argument("names", nargs=-1)
def main(part, names):
    """Print the tables of docs/speed.md: all but the GPU's, one PART, or only some NAMES of its rows."""
    for run in (compare, scale, breadth) if part is None else [PARTS[part]]:
        with tempfile.TemporaryDirectory() as folder:
            run(names, Path(folder))


main()
