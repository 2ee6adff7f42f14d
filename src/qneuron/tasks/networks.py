"""The `[network]` table: a list of ops, or one of the builders in its place."""

from collections.abc import Mapping

from qneuron.errors import QneuronError, at
from qneuron.network.autoencoder import autoencoder_network
from qneuron.network.builders import bricks, layers
from qneuron.network.classical import classical
from qneuron.network.network import Network
from qneuron.network.qcnn import qcnn
from qneuron.spec import keyed

_WIRES = ["inputs", "outputs"]
_SHAPES = ("ops", "layers", "bricks", "classical", "autoencoder", "qcnn")
_LAYER_KEYS = ["layers", "neuron", "fanout", "ancillas"]
_AUTOENCODER_KEYS = ["wires", "bottleneck", "widest", "diagonal", "ancillas"]
_CLASSICAL_KEYS = ["weights", "thresholds", "neurons", "fanout", "depth", "gamma"]


def network_from_table(table: object) -> Network:
    """The network that a `[network]` table describes."""
    keys = keyed(table, [*Network.__struct_fields__, *_LAYER_KEYS, *_SHAPES], [])
    shapes = [shape for shape in _SHAPES if shape in keys]
    if len(shapes) != 1:
        raise QneuronError(f"give one of {', '.join(_SHAPES)}; this has {' and '.join(shapes) or 'none'}.")
    (shape,) = shapes
    if shape == "ops":
        return Network.from_table(keys)
    parties = keys.pop("parties", None)
    network = _built(shape, keys)
    return network if parties is None else network.replace(parties=parties)


def _built(shape: str, keys: Mapping[str, object]) -> Network:
    if shape == "layers":
        return layers(**keyed(keys, [*_LAYER_KEYS, *_WIRES, "dims"], []))
    if shape == "autoencoder":
        table = keyed(keys, [shape], [])[shape]
        with at(shape):
            return autoencoder_network(**keyed(table, _AUTOENCODER_KEYS, ["wires", "bottleneck"]))
    if shape == "qcnn":
        table = keyed(keys, [shape], [])[shape]
        with at(shape):
            return qcnn(**keyed(table, ["wires", "convolutions"], ["wires"]))
    wires = keyed(keys, [shape, *_WIRES, "dims"] if shape == "bricks" else [shape, *_WIRES], [])
    inner = wires.pop(shape)
    with at(shape):
        if shape == "bricks":
            return bricks(**keyed(inner, ["wires", "depth"], ["wires", "depth"]), **wires)
        return classical(**keyed(inner, _CLASSICAL_KEYS, ["weights"]), **wires)
