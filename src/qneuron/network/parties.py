"""Who holds each wire as the ops go by, and the check that no op reaches across two parties."""

from collections.abc import Mapping, Sequence

from qneuron.errors import QneuronError, at, unknown
from qneuron.network.channels import Postselect, Send
from qneuron.network.checks import place
from qneuron.network.graph import Handovers
from qneuron.network.noise import Noise
from qneuron.network.op import Dims, Op


def handovers(
    parties: Mapping[str, Sequence[str]] | None, inputs: Sequence[str], ops: Sequence[Op], dims: Dims
) -> Handovers:
    """The parties that hold each wire in turn. Refuses the first op that breaks locality."""
    now = _first_holders(parties, ops) if parties else {}
    for wire in inputs:
        if parties and wire not in now:
            raise QneuronError(f"nobody holds the input {wire!r}. List it under one of the parties.")
    holders = {wire: [(0, party)] for wire, party in now.items()}
    for number, op in enumerate(ops):
        if parties:
            with at(place(number, op)):
                _check_local(op, now, list(parties))
            if isinstance(op, Send):  # A copy is fresh, so the sender can make it whoever held its name.
                for wire in op.copy or ():
                    holders[wire].append((number, now[op.wires[0]]))
            for wire in op.hidden(dims):
                holders.setdefault(wire, []).append((number if holders[wire] else 0, now[op.touched[0]]))
        if isinstance(op, Send):
            if not parties:
                raise QneuronError(f"{place(number, op)}: there is nobody to send to. Add parties.")
            for wire in op.delivered:
                now[wire] = op.to
                holders[wire].append((number + 1, op.to))
    return holders


def _first_holders(parties: Mapping[str, Sequence[str]], ops: Sequence[Op]) -> dict[str, str]:
    """The party that holds each wire at the start. An unlisted wire belongs to the party of its first op."""
    first: dict[str, str] = {}
    for party, wires in parties.items():
        for wire in wires:
            if first.setdefault(wire, party) != party:
                raise QneuronError(f"parties: both {first[wire]!r} and {party!r} hold {wire!r}. List it once.")
    now = dict(first)
    for op in ops:
        holder = next((now[wire] for wire in op.touched + op.condition_wires if wire in now), None)
        if holder is not None and _acts_jointly(op):
            for wire in op.touched:
                if wire not in now:
                    first[wire] = now[wire] = holder
        if isinstance(op, Send):
            if any(wire not in now for wire in op.wires):
                break  # Its sender is unknown, which is reported when its op is checked.
            now |= dict.fromkeys(op.delivered, op.to)
    return first


def _check_local(op: Op, holders: Mapping[str, str], parties: Sequence[str]) -> None:
    for wire in op.touched + op.condition_wires:
        if wire not in holders:
            raise QneuronError(f"nobody holds the wire {wire!r}. List it under one of the parties.")
    for wire in () if isinstance(op, Postselect) else op.condition_wires:
        if holders[wire] not in map(holders.get, op.touched):
            raise QneuronError(f"when tests {wire!r}, which {holders[wire]} holds. Send it, or a copy of it, first.")
    first, *others = op.touched
    if isinstance(op, Send) and op.copy is not None:
        others = list(op.wires[1:])
    for other in others if _acts_jointly(op) else ():
        if holders[other] != holders[first]:
            raise QneuronError(
                f"it acts across parties: {holders[first]} holds {first!r} and {holders[other]} holds {other!r}. "
                "Send one of the wires first, or give each party an op of its own."
            )
    if isinstance(op, Send) and op.to not in parties:
        raise unknown("party", op.to, parties)


def _acts_jointly(op: Op) -> bool:
    return op.local and not (isinstance(op, Noise) and not op.acts_jointly and op.when is None)
