"""A whole HTML page that needs no other file, no network and no script."""

from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from matplotlib.figure import Figure

from qneuron.viz.markup import Html, joined, picture, tag

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_HEAD = Html(
    '<meta charset="utf-8"><meta name="viewport" content="width=device-width, initial-scale=1">'
    f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}"><link rel="icon" href="data:,">'
)


class Section(NamedTuple):
    """A heading, and what stands under it."""

    title: str
    parts: Sequence[str]

    @property
    def anchor(self) -> str:
        """Its id in the page."""
        return "-".join(self.title.lower().split())


def page(title: str, lead: Sequence[str], sections: Sequence[Section]) -> str:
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
