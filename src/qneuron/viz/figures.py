"""What every picture shares: its colours, a blank figure, and saving it."""

import io
import warnings
from pathlib import Path
from typing import Any

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from qneuron.errors import printable, unknown
from qneuron.files import PathLike, writing

INK, GREY, PALE = "#1f2430", "#7a8090", "#eef0f4"
COLOURS = ("#2b6cb0", "#d9632a", "#2f8f5b", "#8a56b8", "#c2384f", "#b08a1e")
FORMATS = (".png", ".svg", ".pdf")

_UNDATED: dict[str, dict[str, Any]] = {
    "png": {},
    "svg": dict.fromkeys(["Creator", "Date", "Format", "Type"]),
    "pdf": {"CreationDate": None},
}


class _Figure(Figure):
    def _repr_png_(self) -> bytes:
        """Lets a notebook show the figure without pyplot."""
        return rendered(self, "png", dpi=100)


def new_figure(width: float = 6.4, height: float = 4.0) -> Figure:
    """A figure of that many inches, which needs no screen and leaves pyplot's state alone."""
    return _Figure((width, height), layout="constrained")


def tidy(axes: Axes, **labels: Any) -> Axes:
    """Give a plot a light frame and grid, and any labels and limits."""
    axes.set(**labels)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[:].set_color(GREY)
    axes.tick_params(which="both", color=GREY, labelsize=9)
    axes.grid(color=PALE, linewidth=0.8)
    axes.set_axisbelow(True)
    return axes


def plain(text: object) -> str:
    """A user's text, without control characters, and which matplotlib must not read as mathematics."""
    return printable(str(text)).replace("$", r"\$")


def check_picture(path: PathLike) -> str:
    """The format that a picture's file name asks for."""
    suffix = Path(path).suffix.lower()
    if suffix not in FORMATS:
        raise unknown("kind of picture", suffix, FORMATS)
    return suffix[1:]


def save_figure(figure: Figure, path: PathLike) -> None:
    """Write a figure as PNG, SVG or PDF. If that fails, any earlier file is whole."""
    kind = check_picture(path)
    with writing(path) as file:
        file.write(rendered(figure, kind))


def rendered(figure: Figure, kind: str, dpi: int = 150, salt: str = "qneuron") -> bytes:
    """A figure's file, the same on every run. An SVG keeps its text as text, and takes its ids from `salt`."""
    file = io.BytesIO()
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": salt}), warnings.catch_warnings():
        if kind == "svg":  # Its viewer has fonts of its own.
            warnings.filterwarnings("ignore", "Glyph .* missing")
        figure.savefig(file, format=kind, dpi=dpi, metadata=_UNDATED[kind])
    return file.getvalue()
