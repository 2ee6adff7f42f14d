"""What every picture shares: its colours, a blank figure, and saving it."""

from pathlib import Path

from matplotlib.figure import Figure

from qneuron.errors import unknown
from qneuron.files import PathLike, writing

INK, GREY, PALE = "#1f2430", "#7a8090", "#eef0f4"
COLOURS = ("#2b6cb0", "#d9632a", "#2f8f5b", "#8a56b8", "#c2384f", "#b08a1e")
FORMATS = (".png", ".svg", ".pdf")


def new_figure(width: float = 6.4, height: float = 4.0) -> Figure:
    """A figure of that many inches, which needs no screen and leaves pyplot's state alone."""
    return Figure((width, height), layout="constrained")


def plain(text: object) -> str:
    """A user's text, which matplotlib must not read as mathematics."""
    return str(text).replace("$", r"\$")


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
        figure.savefig(file, format=kind, dpi=150)
