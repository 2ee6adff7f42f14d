"""How many qubits a set of states is on, where no network says so."""

import math
import warnings
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from qneuron import limits
from qneuron.errors import QneuronError
from qneuron.io.arrays import Source, states_of
from qneuron.io.bits import Role
from qneuron.io.layouts import NeedsKey
from qneuron.io.mps import is_mps, read_mps
from qneuron.io.sets import StateSet, is_set
from qneuron.io.tables import Table
from qneuron.quantum.labels import is_label, label_wires
from qneuron.quantum.states import States


def count_qubits(value: StateSet) -> int:
    """The number of qubits on which a set of states can be read. Amplitudes are tried before bits.

    >>> count_qubits(["phi+ 0"]), count_qubits([[0, 0, 1, 0]]), count_qubits([[0], [0], [1], [0]])
    (3, 2, 2)
    """
    if isinstance(value, States):
        return len(value.dims)
    if is_mps(value):
        return len(read_mps(value).dims)
    if isinstance(value, Mapping) and value.keys() & {"werner", "bell_diagonal"}:
        return 2
    if isinstance(value, list | tuple) and value and (any(map(is_set, value)) or isinstance(value[0], str)):
        for item in value[:-1]:
            with suppress(QneuronError):
                return count_qubits(item)
        return count_qubits(value[-1])
    if isinstance(value, str) and value not in ("basis", "axis", "haar") and (wires := label_wires(value)) is not None:
        return max(wires, 1)
    if isinstance(value, str) or (isinstance(value, Mapping) and "random" in value):
        raise QneuronError("a family of states can be on any number of qubits. Say how many with wires.")
    source = Source.of(value)
    return source.each(lambda content: _qubits(content, source), first_only=True)[0]


def _qubits(content: Any, source: Source) -> int:
    if not isinstance(content, Table):
        return getattr(content, "num_qubits", None) or max(getattr(content, "shape", None) or [2]).bit_length() - 1
    candidates, products, unsettled = _candidates(content, source), [], []
    for count in candidates:
        try:
            with warnings.catch_warnings(action="ignore"):
                states = states_of(content, source, [2] * count, Role())
        except QneuronError as error:
            unsettled += [count] if isinstance(error, NeedsKey) else []
            continue
        if len(states.factors) == 1:
            return count
        products.append(count)
    width = content.cells.shape[-1]
    may_be_kets = products == [width] and width & (width - 1) == 0 and not (source.layout or content.names)
    if products and not may_be_kets:
        return products[0]
    sizes = [size for size in content.cells.shape if size > 1 and size & (size - 1) == 0]
    if unsettled or sizes or content.is_text or content.doubtful_header:
        return [*unsettled, *candidates][0]  # Reading the states on that many will name their fault.
    raise QneuronError(
        "these do not look like states of qubits. Give normalised kets of 2, 4, 8, ... amplitudes or their density "
        "matrices, or say how many qubits with wires."
    )


def _candidates(table: Table, source: Source) -> list[int]:
    """The numbers of qubits that a table's labels and shape suggest, the likeliest first."""
    shape = list(table.cells.shape)
    if source.columns is not None and not table.doubtful_header:
        shape[-1] = table.pick(source.columns).cells.shape[1]
    texts = [str(table.cells.flat[0]), *table.index[:1], *table.names[-1:]] if table.is_text or table.names else []
    labels = [label_wires(text) or 0 for text in texts if is_label(text) and len(text) > 1]
    sizes = shape if source.layout == "columns" else [shape[-1], *shape[:-1]]
    exact = [size.bit_length() - 1 for size in sizes if size & (size - 1) == 0]
    # A side may be longer by some labels, or by a factor of two for the imaginary parts, or be a flattened matrix.
    near = [size.bit_length() - less for less in (1, 2) for size in sizes] + [math.isqrt(shape[-1]).bit_length() - 1]
    bits = [shape[-1] - spare for spare in range(3)]
    counts = [*labels, *bits] if source.layout == "bits" else [*labels, *exact, *near, *bits]
    return [count for count in dict.fromkeys(counts) if 0 < count <= limits.WIRES] or [1]
