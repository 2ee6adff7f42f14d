"""The readings that a list of terms needs, and their values normalised over the accepted runs."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from qneuron.costs.terms import Term
from qneuron.engine.readings import Reading
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, above_zero


class Readout:
    """One reading for each term, then the success probability at each time that a term needs it.

    With `means`, a linear term that needs no normalising is read as its mean over the samples.
    """

    def __init__(self, graph: WireGraph, terms: Sequence[Term], means: bool = False) -> None:
        self.terms = terms
        self.readings: list[Reading] = []
        self.norms: list[int | None] = []
        """For each term, the index of the reading that normalises it."""
        stops: dict[int | None, int] = {None: len(terms)} if graph.postselections else {}
        for term in terms:
            stop = term.reading.stop
            selected = bool(graph.postselections) and (stop is None or graph.postselections[0] < stop)
            self.readings.append(
                replace(term.reading, mean=means and term.linear and term.same_for_all and not selected)
            )
            self.norms.append(stops.setdefault(stop, len(terms) + len(stops)) if selected else None)
        self.readings += [Reading(stop=stop) for stop in stops]
        self.success = stops.get(None)
        """The index of the reading of the whole network's success probability, if it post-selects."""

    def normalised(self, values: Sequence[Array]) -> Iterator[tuple[Term, Array, Array | None]]:
        """Each term, its values, and the success probabilities (..., sample) that they were divided by."""
        for term, raw, norm in zip(self.terms, values, self.norms, strict=False):
            if norm is None:
                yield term, raw, None
            else:
                success = above_zero(values[norm])
                yield term, raw / success, success[..., 0]
