"""Cutting a model in two, such as an autoencoder at its bottleneck."""

import math
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from qneuron.costs.distances import FidelityCost
from qneuron.errors import QneuronError
from qneuron.network.channels import Dephase, Reset, Send
from qneuron.network.network import Network
from qneuron.network.op import Dims, Op
from qneuron.network.unitaries import Gate
from qneuron.quantum.linalg import block_diagonal
from qneuron.quantum.states import States, as_kets_if_pure
from qneuron.spec import Name, checked
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.placement import Placement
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
    whole = model_of(model)
    task, network = whole.task, whole.network
    if task.data.cases is not None:
        raise QneuronError("this model's ops differ from case to case. Split one of them: --case 0, or model.case(0).")
    stop = _narrowest(network) if after is None else network.position(checked("after", after, Name)) + 1
    if not (code := network.graph.crossing(network.graph.time_of(stop))):
        raise QneuronError("no wire carries anything across this cut. Name another op with after.")
    first, placement = _part(whole, network.inputs, code, range(stop))
    encoder = Model(Task(first, Data(None if task.data.inputs is None else task.samples.inputs)), placement=placement)
    while stop < len(network.ops) and isinstance(op := network.ops[stop], Reset) and set(code).isdisjoint(op.wires):
        stop += 1
    second, placement = _part(whole, code, network.outputs, range(stop, len(network.ops)))
    return Halves(encoder, Model(_decoder_task(task, encoder, second), placement=placement))


def _decoder_task(task: Task, encoder: Model, decoder: Network) -> Task:
    """The decoder on the codes of the task's inputs. Extra costs are left out, since they may read the encoder."""
    dims = decoder.dims_of(decoder.inputs)
    if (task.network.inputs and task.data.inputs is None) or len(task.samples) * math.prod(dims) ** 2 > _KEPT_ENTRIES:
        return Task(decoder)
    codes, weights = encoder.run(), task.samples.sample_weights
    if task.cost is not None and task.cost.pooled:
        weights = weights * codes.success
    data = Data(States(dims, [as_kets_if_pure(codes.rho)]), task.wanted, weights)
    if task.cost is not None:
        with suppress(QneuronError):  # Such as the Fisher information of a parameter that only the encoder uses.
            return Task(decoder, data, task.cost.replace(extra=()), params=task.params)
    return Task(decoder, data, None if task.wanted is None else FidelityCost())


def _narrowest(network: Network) -> int:
    widths = [network.graph.widths[network.graph.time_of(stop)] for stop in range(len(network.ops))]
    stops = [stop for stop in range(1, len(network.ops)) if widths[stop] > 1]
    if not stops:
        raise QneuronError("no wire passes from one op to a later one, so there is nowhere to cut.")
    stop = min(stops, key=widths.__getitem__)
    while network.ops[stop].kind in ("dephase", "noise", "send") and stop + 1 in stops:
        stop += 1
    return stop


def _part(
    whole: Model, inputs: Sequence[str], outputs: Sequence[str], indices: range
) -> tuple[Network, Placement | None]:
    """Some of a model's ops as a network, and their place on its device if it has one."""
    network, placement = whole.network, whole.placement
    ops = [(index, plain) for index in indices for plain in _without_parties(network.ops[index], network.wires)]
    wires = {*inputs, *(wire for _, op in ops for wire in op.touched)}
    ops += [(-1, Reset([wire])) for wire in outputs if wire not in wires]  # An output that stays in |0⟩.
    wires.update(outputs)
    dims = {wire: dim for wire, dim in (network.dims or {}).items() if wire in wires}
    if placement is not None:
        if bits := [wire for wire in (*inputs, *outputs) if wire not in placement.wires]:
            raise QneuronError(
                f"the cut crosses {bits[0]!r}, a bit on the device. Split before --hardware, or elsewhere."
            )
        noise = set(placement.noise)
        placement = placement.replace(
            wires={wire: qubit for wire, qubit in placement.wires.items() if wire in wires},
            noise=[number for number, (index, _) in enumerate(ops) if index in noise],
        )
    return Network(inputs, outputs, [op for _, op in ops], dims or None), placement


def _without_parties(op: Op, dims: Dims) -> list[Op]:
    if not isinstance(op, Send):
        return [op]
    if op.channel == "quantum":
        return []
    ops: list[Op] = [Dephase(op.wires, name=op.name, when=op.when)]
    for wire, copy in zip(op.wires, op.copy or (), strict=False):
        shifts = np.array([np.roll(np.eye(dims[wire]), value, 0) for value in range(dims[wire])])
        ops += [Gate([wire, copy], matrix=block_diagonal(shifts), when=op.when), Dephase([copy])]
    return ops
