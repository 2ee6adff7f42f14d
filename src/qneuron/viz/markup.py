"""Pieces of HTML. Any text that is not `Html` already is escaped, so a user's names stay text."""

import re
from collections.abc import Iterable, Sequence
from html import escape

from matplotlib.figure import Figure

from qneuron.errors import printable
from qneuron.viz.figures import rendered


class Html(str):
    """Text that is markup."""


def tag(name: str, *children: str, **attributes: str) -> Html:
    """An element. An attribute's name may end in an underscore, as `class_` must.

    >>> tag("p", "a < b", tag("b", "!"), class_="note")
    '<p class="note">a &lt; b<b>!</b></p>'
    """
    keys = "".join(f' {key.rstrip("_")}="{escape(_legible(value))}"' for key, value in attributes.items())
    return Html(f"<{name}{keys}>{joined(children)}</{name}>")


def joined(parts: Iterable[str]) -> Html:
    """Some markup and text, one after another."""
    return Html("".join(part if isinstance(part, Html) else escape(_legible(part), quote=False) for part in parts))


def pairs(rows: Iterable[tuple[str, str]]) -> Html:
    """Labelled lines, as `summary.table` gives them in text."""
    left = {"style": "text-align: left"}  # Notebooks would align them to the right.
    return tag(
        "table", *(tag("tr", tag("th", label, **left), tag("td", text, **left)) for label, text in rows), class_="pairs"
    )


def grid(heads: Sequence[str], rows: Iterable[Sequence[str]]) -> Html:
    """A table with a heading over each column."""
    lines = [tag("tr", *(tag("td", cell) for cell in row)) for row in rows]
    return tag("div", tag("table", tag("tr", *(tag("th", head) for head in heads)), *lines), class_="grid")


def picture(figure: Figure, title: str) -> Html:
    """A figure as an SVG element that shrinks to fit. Two in one page need two titles."""
    svg = rendered(figure, "svg", salt=_legible(title)).decode()
    # Its style sheet would apply to the whole page, and its groups have the same ids in every figure.
    svg = re.sub(r"<style.*?</style>|(?<=<g) id=\"[^\"]*\"", "", svg[svg.index("<svg") :], flags=re.DOTALL)
    style = "max-width: 100%; height: auto; stroke-linejoin: round"
    head = re.sub(r' xmlns\S*"', "", svg[: (end := svg.index(">"))])
    return Html(f'{head} role="img" aria-label="{escape(_legible(title))}" style="{style}"{svg[end:]}')


def _legible(text: str) -> str:
    """Text whose only control characters are line breaks. HTML and XML forbid most others."""
    return "\n".join(line if line.isprintable() else printable(line) for line in text.split("\n"))
