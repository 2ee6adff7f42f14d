"""The stages that give a set of readings, by the quicker of the two lowerings."""

import math
from collections.abc import Callable

from qneuron import limits
from qneuron.engine.chain_paths import best_path_along_chain
from qneuron.engine.indices import POINT, SAMPLE
from qneuron.engine.kets import best_chain
from qneuron.engine.lowering import Lowering, LoweringContext
from qneuron.engine.nodes import Earlier, Node, TensorNetwork
from qneuron.engine.paths import ContractionPath, best_path
from qneuron.engine.plan import Job, NoKets, Plan
from qneuron.engine.readings import Group, Reading, grouped

_DENSE_KETS = range(1 << 12, 1 << 40)  # Amplitudes for which pushing kets through is worth considering.
_STORED_KETS = 1 << 23  # Amplitudes of one sample that may be kept for the reverse pass.


class Planner:
    """Lowers one job's readings. With `prefer_kets`, no tensor network is tried where kets will do."""

    def __init__(self, job: Job, context: LoweringContext, prefer_kets: bool) -> None:
        self._job, self._context, self._prefer_kets = job, context, prefer_kets

    def extend(self, stages: list[ContractionPath], readings: list[Reading]) -> tuple[list[ContractionPath], list[int]]:
        """Add the stages for readings that are taken at one time, by the quicker of the two lowerings."""
        graph = self._job.graph
        cones = [graph.light_cone(reading.wires, reading.stop) for reading in readings]
        by_kets = self._by_kets(list(stages), readings, frozenset().union(*cones))
        wanted = any(reading.form == "ket" for reading in readings)
        if by_kets is not None and (wanted or self._prefer_kets):
            return by_kets
        if wanted:
            raise NoKets
        rival = math.inf if by_kets is None else sum(stage.time for stage in by_kets[0][len(stages) :])
        groups = grouped(readings, cones, graph.dims)
        try:
            by_network = self._read(list(stages), readings, groups, lambda group: self._lowered(group.cone), rival)
        except limits.TooLarge:
            if by_kets is None:
                raise
            return by_kets
        return min(filter(None, (by_network, by_kets)), key=lambda option: self._price(option[0]))

    def _price(self, stages: list[ContractionPath]) -> tuple[bool, float]:
        option = Plan(self._job, self._context.sizes, stages, [], {})
        return option.memory > self._job.backend.memory() * option.sizes[SAMPLE], option.seconds

    def _lowered(self, cone: frozenset[int]) -> Lowering:
        lowering = Lowering(self._context)
        lowering.start(self._job.incoming)
        for position in sorted(cone):
            lowering.act(self._job.graph.actions[position])
        return lowering

    def _by_kets(
        self, stages: list[ContractionPath], readings: list[Reading], cone: frozenset[int]
    ) -> tuple[list[ContractionPath], list[int]] | None:
        graph, sizes = self._job.graph, self._context.sizes
        read = list({wire: None for reading in readings for wire in reading.wires})
        wires = {wire for position in cone for wire in graph.actions[position].wires}.union(read)
        wanted = any(reading.form == "ket" for reading in readings)
        if not wanted and sizes[SAMPLE] * math.prod(graph.dims_of(list(wires))) not in _DENSE_KETS:
            return None
        lowering = self._lowered(cone)
        outputs = lowering.indices(read)
        present = {index for node in lowering.kets for index in node.indices}
        kept = tuple(sorted(present & {*lowering.shared, *lowering.now.values()}))
        if not lowering.pure or not lowering.kets or (wanted and set(kept) - {POINT, SAMPLE, *outputs}):
            return None
        if not wanted and math.prod(sizes[index] for index in kept) > _DENSE_KETS.stop:
            return None  # Each noise channel and measurement has widened the ket.
        if wanted:
            kept = (POINT, SAMPLE, *outputs)
        room = _STORED_KETS * (1 if self._job.incoming else sizes[SAMPLE])  # Other samples can be taken in batches.
        network = TensorNetwork(lowering.kets, [], lowering.shared, kept)
        stages.append(best_chain(network, sizes, graph.dims, self._job.gradient, room))
        if wanted:
            return None if lowering.shared & set(outputs) else (stages, [len(stages) - 1])
        ket = _result(stages)
        groups = grouped(readings, [cone] * len(readings), graph.dims)
        try:
            return self._read(stages, readings, groups, lambda _: lowering.resumed(ket, is_ket=True))
        except limits.TooLarge:
            return None

    def _read(
        self,
        stages: list[ContractionPath],
        readings: list[Reading],
        groups: list[Group],
        lowered: Callable[[Group], Lowering],
        rival: float = math.inf,
    ) -> tuple[list[ContractionPath], list[int]]:
        """Add a stage for each reading. A group of several shares one density matrix, which takes a stage too."""
        positions = {}

        def add(network: TensorNetwork) -> int:
            search = best_path_along_chain if network.along_chain else best_path
            stages.append(stage := search(network, self._context.sizes, self._job.gradient, rival))
            least = stage.scratch * self._job.backend.entry_bytes // self._context.sizes[SAMPLE]
            self._job.require_memory(least)  # No batch would fit.
            return len(stages) - 1

        for group in groups:
            lowering, members = lowered(group), [readings[number] for number in group.members]
            if len(members) == 1:
                positions[group.members[0]] = add(lowering.read(members[0]))
                continue
            mean = all(reading.mean and reading.same_for_all for reading in members)
            lowering.indices(list(group.wires))
            measured = [
                wire for wire, diagonal in group.wires.items() if diagonal or lowering.now[wire] in lowering.shared
            ]
            add(lowering.read(Reading(open=tuple(group.wires), mean=mean), measured=measured))
            rho = _result(stages)
            for number, reading in zip(group.members, members, strict=True):
                positions[number] = add(lowering.resumed(rho, is_ket=False).read(reading, averaged=mean))
        return stages, [positions[number] for number in range(len(readings))]


def _result(stages: list[ContractionPath]) -> Node:
    """The last stage's result, as a node for later ones."""
    network = stages[-1].network
    return Node(network.output, Earlier(len(stages) - 1), 0, any(node.varies for node in network.kets + network.joints))
