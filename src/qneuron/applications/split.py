"""Cutting a model in two, such as an autoencoder at its bottleneck."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

from qneuron.errors import QneuronError
from qneuron.network.channels import Dephase, Reset, Send
from qneuron.network.network import Network
from qneuron.network.op import Op
from qneuron.quantum.states import States, as_kets_if_pure
from qneuron.spec import Name, checked
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import Subject, model_of
from qneuron.tasks.task import Task

_KEPT_ENTRIES = 1 << 24  # Numbers up to which the decoder keeps the codes of the model's inputs as its own.


class Halves(NamedTuple):
    """Two models. The decoder's inputs are the encoder's outputs."""

    encoder: Model
    decoder: Model


def split(model: Subject, after: str | None = None) -> Halves:
    """The ops up to the first one named `after`, and the rest, as models that together do what `model` does.

    By default the cut is the first of the narrowest, past any measurement or noise on its wires. Each half keeps the
    states that reach it as its own inputs, and the decoder keeps the model's targets and cost. Parties are left out.

    >>> from qneuron import load_task, train
    >>> encoder, decoder = split(train(load_task("bell_autoencoder"), seed=0).model)
    >>> encoder.network.outputs, decoder.run(encoder.run("phi-")).probabilities.round(6)
    (('h',), array([[0.5, 0. , 0. , 0.5]]))
    """
    task = model_of(model).task
    network = task.network
    stop = _narrowest(network) if after is None else network.position(checked("after", after, Name)) + 1
    if not (code := network.graph.crossing(network.graph.time_of(stop))):
        raise QneuronError("no wire carries anything across this cut. Name another op with after.")
    inputs = Data() if task.data.inputs is None else Data(task.samples.inputs)
    encoder = Model(Task(_part(network, network.inputs, code, network.ops[:stop]), inputs))
    rest = itertools.dropwhile(lambda op: isinstance(op, Reset) and not set(op.wires) & set(code), network.ops[stop:])
    return Halves(encoder, Model(_decoder_task(task, encoder, _part(network, code, network.outputs, list(rest)))))


def _decoder_task(task: Task, encoder: Model, decoder: Network) -> Task:
    """The decoder on the codes of the task's inputs. Extra costs are left out, since they may read the encoder."""
    dims = decoder.dims_of(decoder.inputs)
    if task.network.inputs and task.data.inputs is None:
        return Task(decoder)
    if len(task.samples) * math.prod(dims) ** 2 > _KEPT_ENTRIES:
        return Task(decoder)
    codes, weights, cost = encoder.run(), task.samples.sample_weights, task.cost
    if cost is None:
        return Task(decoder, Data(States(dims, [as_kets_if_pure(codes.rho)])))
    if cost.pooled:
        weights = weights * codes.success
    return Task(decoder, Data(States(dims, [as_kets_if_pure(codes.rho)]), task.wanted, weights), cost.replace(extra=()))


def _narrowest(network: Network) -> int:
    widths = [network.graph.widths[network.graph.time_of(stop)] for stop in range(len(network.ops))]
    stops = [stop for stop in range(1, len(network.ops)) if widths[stop] > 1]
    if not stops:
        raise QneuronError("no wire passes from one op to a later one, so there is nowhere to cut.")
    stop = min(stops, key=widths.__getitem__)
    while network.ops[stop].kind in ("dephase", "noise", "send") and stop + 1 in stops:
        stop += 1
    return stop


def _part(network: Network, inputs: Sequence[str], outputs: Sequence[str], ops: Sequence[Op]) -> Network:
    wires = {*inputs, *(wire for op in ops for wire in op.touched)}
    dims = {wire: dim for wire, dim in (network.dims or {}).items() if wire in wires}
    return Network(inputs, outputs, [plain for op in ops for plain in _without_parties(op)], dims or None)


def _without_parties(op: Op) -> list[Op]:
    if not isinstance(op, Send):
        return [op]
    return [Dephase(op.wires, name=op.name)] if op.channel == "classical" else []
