"""The readings that a list of terms needs, and their values normalised over the accepted runs."""

from collections.abc import Iterator, Sequence

import numpy as np
from msgspec.structs import replace

from qneuron.costs.tangents import Shifted, probed, with_tangent
from qneuron.costs.terms import Term
from qneuron.engine.readings import Reading
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array, above_zero


class Readout:
    """The first reading of each term, the success probability at each time that a term needs it, then all the others.

    Args:
        graph: The network. The readings are to be taken on the attribute `graph`, which also carries any derivatives.
        terms: What is to be scored.
        means: Among this many leading terms, a linear one that needs no normalising is read as its mean over samples.
        shifted: The network at other values of a parameter, for terms that need a derivative.
    """

    def __init__(self, graph: WireGraph, terms: Sequence[Term], means: int = 0, shifted: Shifted | None = None) -> None:
        self.graph, self.terms = graph, terms
        self.readings: list[Reading] = []
        self.norms: list[int | None] = []
        """For each term, the index of the reading that normalises it."""
        stops: dict[int | None, int] = {None: len(terms)} if graph.postselections else {}
        for index, term in enumerate(terms):
            stop = term.reading.stop
            selected = bool(graph.postselections) and (stop is None or graph.postselections[0] < stop)
            mean = index < means and term.linear and term.same_for_all and not selected
            self.readings.append(replace(term.reading, mean=mean))
            self.norms.append(stops.setdefault(stop, len(terms) + len(stops)) if selected else None)
        self.readings += [Reading(stop=stop) for stop in stops]
        self.success = stops.get(None)
        """The index of the reading of the whole network's success probability, if it post-selects."""
        self.several: dict[int, list[int]] = {}
        """For each term that has several readings, their indices."""
        parameters: dict[int, str] = {}
        for index, term in enumerate(terms):
            further = term.readings[1:]
            indices = [index, *range(len(self.readings), len(self.readings) + len(further))]
            self.readings += further
            parameters |= {indices[number]: name for number, name in term.parameters.items()}
            if further:
                self.several[index] = indices
        if parameters:
            assert shifted is not None
            self._differentiate(parameters, shifted)

    def normalised(self, values: Sequence[Array]) -> Iterator[tuple[Term, Array, Array | None]]:
        """Each term, its values, and the success probabilities (..., sample) that they were divided by."""
        if self.several:
            values = list(values)
            for index, indices in self.several.items():
                values[index] = np.concatenate([values[each] for each in indices], -1)
        for term, raw, norm in zip(self.terms, values, self.norms, strict=False):
            if norm is None:
                yield term, raw, None
            else:
                success = above_zero(values[norm])
                yield term, raw / success, success[..., 0]

    def distribute(self, gradients: list[Array], values: Sequence[Array]) -> None:
        """Cut the gradient of each term that has several readings into one for each reading, in place."""
        for index, indices in self.several.items():
            cuts = np.cumsum([values[each].shape[-1] for each in indices[:-1]])
            for each, part in zip(indices, np.split(gradients[index], cuts, -1), strict=True):
                gradients[each] = part

    def _differentiate(self, parameters: dict[int, str], shifted: Shifted) -> None:
        tangents = {}
        for name in dict.fromkeys(parameters.values()):
            self.graph, tangents[name] = with_tangent(self.graph, name, shifted)
        self.readings = [probed(each, tangents, parameters.get(index)) for index, each in enumerate(self.readings)]
