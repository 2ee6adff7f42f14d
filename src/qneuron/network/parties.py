"""Who holds each wire as the ops go by, and the check that no op reaches across two parties."""

from collections.abc import Iterator, Mapping, Sequence

from qneuron.errors import QneuronError, unknown
from qneuron.network.channels import Send
from qneuron.network.noise import Noise
from qneuron.network.op import Op


def first_holders(parties: Mapping[str, Sequence[str]], ops: Sequence[Op]) -> dict[str, str]:
    """The party that holds each wire at the start. An unlisted wire belongs to the party of its first op."""
    first: dict[str, str] = {}
    for party, wires in parties.items():
        for wire in wires:
            if first.setdefault(wire, party) != party:
                raise QneuronError(f"parties: both {first[wire]!r} and {party!r} hold {wire!r}. List it once.")
    now = dict(first)
    for op in ops:
        holder = next((now[wire] for wire in op.touched if wire in now), None)
        if holder is not None and _acts_jointly(op):
            for wire in op.touched:
                if wire not in now:
                    first[wire] = now[wire] = holder
        if isinstance(op, Send):
            if any(wire not in now for wire in op.wires):
                break  # Its sender is unknown, which `holders` reports in its place.
            now |= dict.fromkeys(op.wires, op.to)
    return first


def holders(first: Mapping[str, str], parties: Sequence[str], ops: Sequence[Op]) -> Iterator[tuple[str, ...]]:
    """For each op, who holds each of its wires just before it. Raises at the first op that breaks locality."""
    now = dict(first)
    for op in ops:
        for wire in op.touched:
            if wire not in now:
                raise QneuronError(f"nobody holds the wire {wire!r}. List it under one of the parties.")
        held = tuple(now[wire] for wire in op.touched)
        if _acts_jointly(op) and len(set(held)) > 1:
            other = next(place for place, party in enumerate(held) if party != held[0])
            raise QneuronError(
                f"it acts across parties: {held[0]} holds {op.touched[0]!r} and {held[other]} holds "
                f"{op.touched[other]!r}. Send one of the wires first, or give each party an op of its own."
            )
        if isinstance(op, Send):
            if op.to not in parties:
                raise unknown("party", op.to, parties)
            now |= dict.fromkeys(op.wires, op.to)
        yield held


def _acts_jointly(op: Op) -> bool:
    return op.local and not (isinstance(op, Noise) and op.kraus is None)
