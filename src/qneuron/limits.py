"""The sizes past which a job is refused at once, before anything is allocated."""

import math
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from qneuron.errors import QneuronError

OPS = 100_000
"""Ops in a network, counting each gate of a `circuit` neuron."""
WIRES = 100_000
EXPANDED_NAMES = 1_000_000
"""Names that the braces of one network stand for."""
MATRIX_DIM = 4096
"""Rows of one op's matrix: twelve qubits."""
RUS_DEPTH = 20
SAMPLES = 10_000_000
MAGNITUDE = 1e50
"""Any number in a task. Products and squares of such numbers are still finite."""
NESTING = 32
"""Levels of lists, tables, groups or cells inside one another."""
FORMULA_LENGTH = 2000
"""Characters in one formula."""
FORMULA_DEPTH = 100
"""Operations of a formula inside one another. A sum of n terms has n levels."""
TASK_FILE_BYTES = 32_000_000
"""A task file or an OpenQASM file."""
DOCUMENT_BYTES = 256_000_000
"""The JSON in a model file: its ops and labels, without its arrays."""
TEXT_FILE_BYTES = 1_000_000_000
"""A table of numbers as text."""
FILE_BYTES = 8_000_000_000
"""Any other data file or a model file, packed or unpacked."""

_BYTES_TO_CHECK = 64  # A number as it was stored, as a complex one, and in two working copies.
_OWN_CGROUPS, _CGROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class TooLarge(QneuronError):
    """A job is past a limit."""


def require_at_most(count: int, limit: int, what: str, advice: str) -> None:
    """Refuse `count` of `what` if that is past `limit`."""
    if count > limit:
        raise TooLarge(f"{figure(count)} {what} is past the limit of {limit:,}. {advice}")


def require_memory(size: int, what: str, advice: str, available: int | None = None) -> None:
    """Refuse a job of `size` bytes if it would not fit."""
    available = memory() if available is None else available
    if size > available:
        raise TooLarge(f"{what} needs {in_bytes(size)} of memory, and there is {in_bytes(available)}. {advice}")


def require_array(shape: Sequence[int], itemsize: int = 16) -> None:
    """Refuse an array that is too large to read and check, given only the shape that its file claims."""
    entries = math.prod(map(int, shape))
    require_at_most(entries * itemsize, FILE_BYTES, "bytes unpacked", "Split the file.")
    require_memory(_BYTES_TO_CHECK * entries, f"reading {figure(entries)} numbers", "Use fewer states.")


def require_nesting(depth: int) -> None:
    """Refuse what lies this many levels deep, if that is past the limit."""
    require_at_most(depth, NESTING, "levels of nesting", "Flatten it.")


@cache
def memory() -> int:
    """The bytes that a job may plan on: most of what the machine, the container and `ulimit` allow."""
    if sys.platform == "win32":
        import psutil

        return int(0.8 * psutil.virtual_memory().total)
    import resource

    caps = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"), *_cgroup_limits()]
    caps += [resource.getrlimit(kind)[0] for kind in (resource.RLIMIT_AS, resource.RLIMIT_DATA)]
    return int(0.8 * min(cap for cap in caps if cap > 0))


def _cgroup_limits() -> Iterator[int]:
    """The memory limits of this process's control group and of those above it, as containers and Slurm set them."""
    if not _OWN_CGROUPS.exists():
        return
    for line in _OWN_CGROUPS.read_text().splitlines():
        _, controllers, group = line.split(":", 2)
        if controllers and "memory" not in controllers.split(","):
            continue
        root, name = (_CGROUPS / "memory", "memory.limit_in_bytes") if controllers else (_CGROUPS, "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):  # There is no such file, or it says "max".
                yield int((root / folder / name).read_text())


def figure(count: int) -> str:
    """Write a count that may be astronomical.

    >>> figure(4096), figure(2**400)
    ('4,096', '2.6e120')
    """
    if count < 10**12:
        return f"{count:,}"
    exponent, rest = divmod(math.log10(count), 1)
    return f"{10**rest:.1f}e{exponent:.0f}"


def in_bytes(size: int) -> str:
    """Write a size in the unit that suits it.

    >>> in_bytes(2_500_000)
    '2.5 MB'
    """
    for power, unit in enumerate(("bytes", "kB", "MB", "GB", "TB")):
        if size < 999.5 * 1000**power:
            return f"{size / 1000**power:.3g} {unit}"
    return f"{figure(size)} bytes"
