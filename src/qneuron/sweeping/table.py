"""The result of a sweep, and its CSV file."""

import csv
import io
from typing import Any, Literal

import msgspec

from qneuron.files import PathLike, as_text, write_text
from qneuron.tasks.model import Model

StartedFrom = Literal["fresh", "previous", "next"]


class Point(msgspec.Struct, frozen=True, kw_only=True):
    """The best network found at one value of the setting.

    `nothing` and `constant` are the baselines, and `against` is the cost of the model to compare with, whose success
    probability may be below `min_success`. `start` says whether a fresh start won, or one from a neighbouring value.
    Where training failed, `note` says why.
    """

    value: Any
    cost: float | None = None
    fidelity: float | None = None
    success: float | None = None
    nothing: float | None = None
    constant: float | None = None
    against: float | None = None
    against_success: float | None = None
    bound: float | None = None
    method: str | None = None
    optimal: bool | None = None
    start: StartedFrom | None = None
    note: str | None = None
    model: Model | None = None

    @property
    def is_done(self) -> bool:
        """Whether it has been trained, with success or not."""
        return self.model is not None or self.note is not None


class Sweep(msgspec.Struct, frozen=True):
    """A point for each value, in the order given. If it was `interrupted`, only those that were finished.

    `unsaved` gives the reason for each file that could not be written.
    """

    setting: str
    points: tuple[Point, ...]
    seed: int
    interrupted: bool = False
    unsaved: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"Sweep({self.setting!r}, points={len(self.points)}, seed={self.seed}, interrupted={self.interrupted})"

    def column(self, name: str) -> list[Any]:
        """One field of every point, such as "cost"."""
        return [getattr(point, name) for point in self.points]

    def rows(self) -> list[dict[str, Any]]:
        """The points as tables, without their models."""
        return [{name: getattr(point, name) for name in COLUMNS} for point in self.points]

    def to_csv(self) -> str:
        """A row for each point, with the setting's name over its values. What is absent is an empty cell."""
        text = io.StringIO()
        rows = [[self.setting, *COLUMNS[1:]], *(row.values() for row in self.rows())]
        cells = ([as_text(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
        csv.writer(text, lineterminator="\n").writerows(cells)
        return text.getvalue()

    def save(self, path: PathLike) -> None:
        """Write the CSV file. If that fails, any earlier file is whole."""
        write_text(path, self.to_csv())


COLUMNS = [name for name in Point.__struct_fields__ if name != "model"]
