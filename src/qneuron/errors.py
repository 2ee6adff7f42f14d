"""The one error that bad input raises, and the pieces that its messages share."""

import importlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from types import ModuleType


class QneuronError(ValueError):
    """Bad input. The message names the place, the cause and the way out."""


@contextmanager
def at(place: object) -> Iterator[None]:
    """Put `place` in front of any error that the block raises."""
    try:
        yield
    except QneuronError as error:
        raise type(error)(f"{place}: {error}") from None


def listed(names: Iterable[object], most: int = 16) -> str:
    """Join names for a message, cutting a long list short."""
    words = [str(name) for name in names]
    return ", ".join(words if len(words) <= most else [*words[: most - 1], "...", words[-1]])


def counted(number: int, noun: str) -> str:
    """Write a number with its noun.

    >>> counted(1, "wire"), counted(1200, "state")
    ('1 wire', '1,200 states')
    """
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def printable(text: str) -> str:
    """A user's name with any control character made harmless to a terminal."""
    return "".join(letter if letter.isprintable() else "?" for letter in text)


def unknown(kind: str, name: object, known: Iterable[str]) -> QneuronError:
    """The error for a name that is not among `known`, suggesting the nearest one."""
    from difflib import get_close_matches

    choices, typed = list(known), str(name)[:80]
    nearest = get_close_matches(typed, choices, n=1) or get_close_matches(typed.lower(), choices, n=1)
    advice = f"Did you mean {nearest[0]!r}?" if nearest else f"Use one of: {listed(choices, 32)}."
    return QneuronError(f"unknown {kind} {typed!r}. {advice if choices else 'There are none.'}")


def require(module: str, extra: str) -> ModuleType:
    """Import an optional library, or name the extra that brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise QneuronError(
            f'this needs the {extra!r} extra ({error}). In qneuron\'s folder, run: pip install ".[{extra}]"'
        ) from None
