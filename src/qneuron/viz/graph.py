"""A network as a graph of neurons, which are put in layers by what they read."""

from collections.abc import Sequence
from typing import NamedTuple, TypeVar

import numpy as np
from matplotlib.figure import Figure

from qneuron.errors import QneuronError, counted
from qneuron.network.network import Network
from qneuron.network.neuron import Neuron
from qneuron.network.rus import RUS
from qneuron.network.unitaries import Fanout
from qneuron.viz.canvas import Canvas, Position, text_width, tint
from qneuron.viz.figures import COLOURS, GREY, INK
from qneuron.viz.symbols import shortened

_MOST_NODES, _MOST_LAYERS = 12, 8
_PITCH, _NODE, _SPAN, _EDGE = 0.5, 0.32, 0.95, 0.2  # Inches.
_BLUE, _ORANGE, _GREEN = COLOURS[:3]
_Item = TypeVar("_Item")


class NeuronNode(NamedTuple):
    """An input or a neuron, by the wire that it gives."""

    wire: str
    layer: int
    sources: dict[int, float | None]
    """The nodes that it reads, with the weight of each if it has weights."""
    fans_out: bool = False


def neurons(network: Network) -> tuple[list[NeuronNode], int]:
    """The inputs and the neurons, and the number of other ops. A fan-out's copies stand for its first wire."""
    nodes = [NeuronNode(wire, 0, {}) for wire in network.inputs]
    source, others = {node.wire: number for number, node in enumerate(nodes)}, 0
    for op in network.ops:
        *reads, last = op.touched
        if isinstance(op, Neuron | RUS) and not op.inverse and op.when is None and last not in source:
            for wire in (wire for wire in reads if wire not in source):  # Another kind of op has set it.
                source[wire] = len(nodes)
                nodes.append(NeuronNode(wire, 0, {}))
            weights = op.weights if isinstance(op, RUS) and op.weights else [None] * len(reads)
            sources = {source[wire]: weight for wire, weight in zip(reads, weights, strict=True)}
            source[last] = len(nodes)
            nodes.append(NeuronNode(last, 1 + max((nodes[number].layer for number in sources), default=0), sources))
        elif isinstance(op, Fanout) and not op.inverse and op.wires[0] in source:
            number = source[op.wires[0]]
            source |= dict.fromkeys(op.wires[1:], number)
            nodes[number] = nodes[number]._replace(fans_out=True)
        else:
            others += 1
    return nodes, others


def is_layered(network: Network) -> bool:
    """Whether a graph shows all of a network, and shows more than one neuron."""
    nodes, others = neurons(network)
    outputs = {node.wire for node in nodes if node.layer}
    return not others and not network.parties and len(outputs) > 1 and outputs.issuperset(network.outputs)


def graph_figure(network: Network) -> Figure:
    """Layers from left to right. Of many layers or many neurons, the first and the last are shown."""
    nodes, others = neurons(network)
    layers: dict[int, list[int]] = {}
    for index, node in enumerate(nodes):
        layers.setdefault(node.layer, []).append(index)
    if not any(layers):
        raise QneuronError('the network has no neurons to make a graph of. Draw it with the kind "circuit".')
    shown = _abridged(sorted(layers), _MOST_LAYERS)
    columns = [[] if layer is None else _abridged(layers[layer], _MOST_NODES) for layer in shown]
    size = max(text_width(shortened(nodes[n].wire, 14)) for column in columns for n in column if n is not None) + 0.2
    size, tall = max(size, _NODE), max(map(len, columns))
    step, middle, canvas = size + max(_SPAN, min(tall * 0.13, 6 / len(shown))), 0.5 + tall * _PITCH / 2, Canvas()
    centres: dict[int, Position] = {}
    for index, (layer, column) in enumerate(zip(shown, columns, strict=True)):
        x = _EDGE + 0.25 + size / 2 + index * step
        _head(canvas, x, middle, layer, len(layers.get(layer or 0, ())), len(layers) - len(shown) + 1)
        for row, number in enumerate(column):
            centre = x, middle + (row - (len(column) - 1) / 2) * _PITCH
            if number is None:
                canvas.text(centre, "⋮", size=14)
            else:
                centres[number] = centre
                _node(canvas, nodes[number], centre, size, nodes[number].wire in network.outputs)
    keys = _edges(canvas, nodes, centres, size)
    if any(nodes[number].fans_out for number in centres):
        keys.append("■ fan-out")
    if others:
        keys.append(f"not shown: {counted(others, 'other op')}")
    key, bottom = "    ".join(keys), middle + tall * _PITCH / 2 + 0.1
    canvas.text((_EDGE, bottom + 0.1), key, "left", GREY, size=8.5)
    return canvas.figure(max(x + size / 2 + 0.25, text_width(key, 8.5) + _EDGE) + _EDGE, bottom + (0.3 if key else 0))


def _abridged(items: Sequence[_Item], most: int) -> list[_Item | None]:
    return list(items) if len(items) <= most else [*items[: most // 2], None, *items[1 - most // 2 :]]


def _head(canvas: Canvas, x: float, middle: float, layer: int | None, count: int, left_out: int) -> None:
    if layer is None:
        canvas.text((x, middle), "⋯", size=18)
        canvas.text((x, _EDGE), counted(left_out, "more layer"), colour=GREY, size=8.5, style="italic")
    else:
        canvas.text((x, _EDGE), counted(count, "neuron" if layer else "input"), colour=GREY, size=8.5)


def _node(canvas: Canvas, node: NeuronNode, centre: Position, size: float, is_output: bool) -> None:
    x, y = centre
    edge = _GREEN if is_output else _BLUE if node.layer else INK
    canvas.box(centre, (size, _NODE), "white" if edge == INK else tint(edge, 0.16), edge, _NODE / 2)
    canvas.text(centre, shortened(node.wire, 14))
    if node.fans_out:
        canvas.box((x + size / 2, y), (0.07, 0.07), INK, INK, 0.005, level=7)
    if is_output:
        tip = x + size / 2 + 0.25
        canvas.line([(x, y), (tip, y)], _GREEN)
        canvas.line([(tip - 0.07, y - 0.045), (tip, y), (tip - 0.07, y + 0.045)], _GREEN)


def _edges(canvas: Canvas, nodes: list[NeuronNode], centres: dict[int, Position], size: float) -> list[str]:
    """Draw each edge, as an arch if it skips a layer. Gives the words that explain their colours."""
    edges = [
        (start, end, weight) for end in centres for start, weight in nodes[end].sources.items() if start in centres
    ]
    largest = max((abs(weight or 0) for *_, weight in edges), default=0)
    along = np.linspace(0, 1, 24)
    for start, end, weight in edges:
        (x0, y0), (x1, y1) = centres[start], centres[end]
        points = np.array([(x0 + size / 2, y0), (x1 - size / 2, y1)])
        if nodes[end].layer > nodes[start].layer + 1:
            rise = np.sin(np.pi * along) * 0.3 * (1 if y0 > y1 else -1)
            points = np.c_[np.interp(along, [0, 1], points[:, 0]), np.interp(along, [0, 1], points[:, 1]) + rise]
        if weight is None or not largest:
            canvas.line([*points], GREY, 0.9)
        else:
            strength = abs(weight) / largest
            canvas.line([*points], tint(_BLUE if weight > 0 else _ORANGE, 0.25 + 0.75 * strength), 0.4 + 1.8 * strength)
    return [f"weights: blue +, orange −, up to {largest:.3g}"] if largest else []
