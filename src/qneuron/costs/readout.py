"""The readings that a list of terms needs, and their values normalised over the kept runs."""

from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from qneuron.costs.terms import Expectation, Term
from qneuron.engine.readings import Reading
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array, above_zero


class Readout:
    """One reading for each term, then the chance of success at each time when runs have been dropped.

    With `means`, a linear term that needs no normalising is read as its mean over the samples.
    """

    def __init__(self, network: Network, terms: Sequence[Term], means: bool = False) -> None:
        drops = [place + 1 for place, action in enumerate(network.actions) if action.postselects]
        self.terms = terms
        self.readings: list[Reading] = []
        self.chances: list[int | None] = []
        """For each term, the reading that normalises it."""
        stops: dict[int | None, int] = {None: len(terms)} if drops else {}
        for term in terms:
            stop = term.reading.stop
            dropped = bool(drops) and (stop is None or drops[0] <= stop)
            alike = not isinstance(term, Expectation) or len(term.coefficients) == 1
            self.readings.append(replace(term.reading, mean=means and term.linear and alike and not dropped))
            self.chances.append(stops.setdefault(stop, len(terms) + len(stops)) if dropped else None)
        self.readings += [Reading(stop=stop) for stop in stops]
        self.success = stops.get(None)
        """The reading of the chance that a run is kept to the end, if any are dropped."""

    def normalised(self, values: Sequence[Array]) -> Iterator[tuple[Term, Array, Array | None]]:
        """Each term, its values, and the chances (sample, 1) that they were divided by."""
        for term, raw, chance in zip(self.terms, values, self.chances, strict=False):
            if chance is None:
                yield term, raw, None
            else:
                kept = above_zero(values[chance])
                yield term, raw / kept, kept
