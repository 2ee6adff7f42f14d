"""The hook by which Jupyter shows a value. `qneuron/__init__.py` sets it, so that no low layer imports `viz`."""

from collections.abc import Callable
from typing import Any

renderer: Callable[[Any], str] | None = None
"""From a network, a task, a model or a fit to its HTML."""


def html(subject: object) -> str | None:
    """What a value's `_repr_html_` gives."""
    return None if renderer is None else renderer(subject)
