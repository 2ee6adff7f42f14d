"""Pieces of HTML, and a whole page that needs no other file, no network and no script.

Any text that is not `Html` already is escaped, so a user's names stay text.
"""

import re
from collections.abc import Iterable, Sequence
from html import escape
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from qneuron.errors import printable
from qneuron.viz.figures import rendered


class Html(str):
    """Text that is markup."""


_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'
)


class PageSection(NamedTuple):
    """A heading, and what stands under it."""

    title: str
    parts: Sequence[str]

    @property
    def anchor(self) -> str:
        """Its id in the page."""
        return "-".join(self.title.lower().split())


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


def page(title: str, lead: Sequence[str], sections: Sequence[PageSection]) -> str:
    """The page's text: a title, the `lead` under it, a line of links and the sections."""
    style = Html(Path(__file__).with_name("page.css").read_text("utf-8"))
    links = tag("nav", *(tag("a", section.title, href=f"#{section.anchor}") for section in sections))
    body = [tag("section", tag("h2", section.title), *section.parts, id=section.anchor) for section in sections]
    main = tag(
        "main", tag("header", tag("h1", title), *lead, links), *body, tag("footer", f"qneuron {version('qneuron')}")
    )
    head = tag("head", _HEAD, tag("title", title), tag("style", style))
    return f"<!doctype html>\n{tag('html', head, tag('body', main), lang='en')}\n"


def figure(drawn: Figure, caption: str) -> Html:
    """A picture with its caption."""
    return tag("figure", picture(drawn, caption), tag("figcaption", caption))


def tiles(values: Sequence[tuple[str, str]]) -> Html:
    """A few headline figures, each under its label."""
    return tag("div", *(tag("div", tag("span", label), tag("b", value)) for label, value in values), class_="tiles")


def note(*parts: str) -> Html:
    """A remark in smaller type."""
    return tag("p", joined(parts), class_="note")


def _legible(text: str) -> str:
    """Text whose only control characters are line breaks. HTML and XML forbid most others."""
    return "\n".join(line if line.isprintable() else printable(line) for line in text.split("\n"))
