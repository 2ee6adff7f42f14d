"""A sheet for diagrams, measured in inches from its top left, whose lines and shapes are drawn in a few batches."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache
from typing import Any

from matplotlib.collections import LineCollection, PatchCollection
from matplotlib.colors import to_hex, to_rgb
from matplotlib.figure import Figure
from matplotlib.font_manager import findfont, get_font
from matplotlib.patches import Circle, FancyBboxPatch, Patch
from rich.cells import cell_len

from qneuron.errors import printable
from qneuron.viz.figures import INK, new_figure

Position = tuple[float, float]

FONT = 9.5
_FAMILY = ["DejaVu Sans", "sans-serif"]
_STYLE: dict[str, Any] = {"size": FONT, "family": _FAMILY, "va": "center_baseline", "parse_math": False}


class Canvas:
    """Whatever has the higher `level` lies on top. Text lies over everything, and is never read as mathematics."""

    def __init__(self) -> None:
        self._figure = new_figure()
        self._figure.set_layout_engine("none")
        self._axes = self._figure.add_axes((0, 0, 1, 1))
        self._axes.set_axis_off()
        self._lines: dict[int, list[tuple[Sequence[Position], str, float]]] = defaultdict(list)
        self._patches: dict[int, list[Patch]] = defaultdict(list)

    def line(self, points: Sequence[Position], colour: str = INK, width: float = 1.1, level: int = 1) -> None:
        """A line through some points. Its width is in printer's points."""
        self._lines[level].append((points, colour, width))

    def box(self, centre: Position, size: Position, fill: str, edge: str, radius: float = 0.04, level: int = 5) -> None:
        """A rectangle with round corners."""
        corner = centre[0] - size[0] / 2, centre[1] - size[1] / 2
        style = f"round,pad=0,rounding_size={radius}"
        self._patches[level].append(FancyBboxPatch(corner, *size, boxstyle=style, fc=fill, ec=edge, lw=1.1))

    def disc(self, centre: Position, radius: float, fill: str) -> None:
        """A circle, at the level of boxes."""
        self._patches[5].append(Circle(centre, radius, fc=fill, ec=INK, lw=1.1))

    def text(self, position: Position, text: str, align: str = "center", colour: str = INK, **style: Any) -> None:
        """One line of text, centred on the height of `position`."""
        if text:
            self._axes.text(*position, printable(text), ha=align, color=colour, zorder=9, **_STYLE | style)

    def figure(self, width: float, height: float) -> Figure:
        """The finished sheet."""
        for level, lines in self._lines.items():
            points, colours, widths = zip(*lines, strict=True)
            batch = LineCollection(points, colors=colours, linewidths=widths, zorder=level, capstyle="butt")
            self._axes.add_collection(batch, autolim=False)
        for level, patches in self._patches.items():
            self._axes.add_collection(PatchCollection(patches, match_original=True, zorder=level), autolim=False)
        self._axes.set(xlim=(0, width), ylim=(height, 0))
        self._figure.set_size_inches(width, height)
        return self._figure


def text_width(text: str, size: float = FONT) -> float:
    """The inches that a line of text takes."""
    return sum(map(_advance, text)) * size / 72


def tint(colour: str, strength: float) -> str:
    """A colour thinned with white, to that fraction of its strength."""
    red, green, blue = (1 - strength * (1 - part) for part in to_rgb(colour))
    return to_hex((red, green, blue))


@cache
def _advance(letter: str) -> float:
    """A letter's width as a fraction of the font's size. One that the font lacks is as wide as a terminal makes it."""
    font = get_font(findfont(_FAMILY[0]))
    if not font.get_char_index(ord(letter)):
        return 0.6 * max(cell_len(letter), 1)
    font.set_size(72, 72)
    return font.load_char(ord(letter)).linearHoriAdvance / 65536 / 72
