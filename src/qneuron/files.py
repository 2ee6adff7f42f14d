"""Opening users' files, and writing ours so that a failure leaves the earlier file whole."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import BinaryIO

from qneuron import limits
from qneuron.errors import QneuronError, at

PathLike = str | os.PathLike[str]

_written: ContextVar[dict[object, bool]] = ContextVar("written")
"""For each file of the present command, whether it is an output."""


@contextmanager
def one_use_each() -> Iterator[None]:
    """A block in which a file that is claimed as an output may be neither read nor claimed again, in either order."""
    token = _written.set({})
    try:
        yield
    finally:
        _written.reset(token)


def claim(*outputs: PathLike | None) -> None:
    """Fail now if one of a command's outputs cannot be written, or has another use. None stands for no file."""
    for path in outputs:
        if path is not None:
            with at(path):
                _use(path, as_output=True)
                if os.path.isfile(path) and Path(path).suffix.lower() == ".toml":
                    raise QneuronError("the output would destroy this task file. Give it another name.")
            check_writable(path)


@contextmanager
def reading(path: PathLike, limit: int = limits.FILE_BYTES) -> Iterator[BinaryIO]:
    """Open a file of at most `limit` bytes. Any error in the block names the file."""
    with at(path):
        if not os.path.isfile(path):
            raise QneuronError("this is not a file." if os.path.exists(path) else "there is no such file.")
        _use(path, as_output=False)
        try:
            limits.require_at_most(os.path.getsize(path), limit, "bytes", "Split the file.")
            with open(path, "rb") as file:
                yield file
        except OSError as error:
            raise QneuronError(f"cannot read it: {error.strerror or error}.") from None


@contextmanager
def writing(path: PathLike) -> Iterator[BinaryIO]:
    """Write a file atomically: a temporary file replaces `path` only once the block has ended without error."""
    with _draft(path) as (draft, target):
        with draft.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        if target.exists():
            draft.chmod(target.stat().st_mode)
        draft.replace(target)


def decoded(data: bytes) -> str:
    """Text in UTF-8 or UTF-16. Bytes that are not valid there become U+FFFD."""
    return data.decode(json.detect_encoding(data), "replace")


def write_text(path: PathLike, text: str) -> None:
    """Write text as UTF-8, all of it or none."""
    with writing(path) as file:
        file.write(text.encode())


def as_text(cell: str) -> str:
    """A user's text for a CSV cell. A spreadsheet would run one that starts like a formula."""
    return f"'{cell}" if cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@")) else cell


def make_folder(folder: PathLike) -> None:
    """Make a folder for outputs, with those above it, unless it is there."""
    try:
        os.makedirs(folder, exist_ok=True)
    except OSError as error:
        raise QneuronError(f"cannot make the folder {folder}: {error.strerror}. Give another name.") from None


def check_writable(path: PathLike) -> None:
    """Fail now, before a long job, if `path` could not be written at its end."""
    with _draft(path) as (draft, _):
        draft.touch()


def _use(path: PathLike, as_output: bool) -> None:
    """Note that the present command reads or writes a file, and refuse any clash with an earlier use."""
    written = _written.get({})
    key: object = os.path.realpath(path)
    if os.path.exists(path):  # This also catches hard links.
        key = os.stat(path).st_dev, os.stat(path).st_ino
    if as_output and written.get(key):
        raise QneuronError("two outputs have this one name. Give each a file of its own.")
    if written.setdefault(key, as_output) != as_output:
        raise QneuronError("this file is read, and the output would destroy it. Give the output another name.")


@contextmanager
def _draft(path: PathLike) -> Iterator[tuple[Path, Path]]:
    """A temporary name beside `path`, and the real path. The temporary file is removed at the end."""
    target = Path(os.path.realpath(path))
    if not os.path.isdir(target.parent):
        raise QneuronError(f"cannot write {path}: the folder {Path(path).parent} does not exist. Make it first.")
    if os.path.exists(target) and not os.path.isfile(target):
        raise QneuronError(f"cannot write {path}: it is not a plain file. Give a file's name.")
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}.part")
    try:
        yield draft, target
    except OSError as error:
        raise QneuronError(f"cannot write {path}: {error.strerror or error}. Any earlier file is untouched.") from None
    finally:
        if os.path.exists(draft):
            draft.unlink()
