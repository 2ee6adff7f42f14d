"""Choosing how to compute a set of readings, and knowing the time and memory before anything is allocated."""

import math
from collections.abc import Callable, Sequence

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.device import HOST, Device
from qneuron.engine.indices import POINT, SAMPLE, first_sizes
from qneuron.engine.kets import best_chain
from qneuron.engine.lowering import Ground, Lowering
from qneuron.engine.nodes import Earlier, Node, Web
from qneuron.engine.paths import Stage, best_stage
from qneuron.engine.readings import Group, Reading, grouped, light_cone
from qneuron.engine.weights import Space
from qneuron.network.network import Network
from qneuron.states.linalg import Array
from qneuron.states.stack import States

_IN_CACHE = (
    40 << 20
)  # Bytes above which samples are taken in batches, if that adds little work: they then stay in the cache.
_ROOMY = 512 << 20  # Bytes above which they are, even if it is somewhat slower.
_MANY = 256  # Samples from which a tensor network is worth planning again, in batches.
_DENSE_KETS = range(1 << 12, 1 << 40)  # Amplitudes for which pushing kets through is worth considering.
_KETS = "fused kets"
_ADVICE = "Use fewer wires or layers, or a cost that reads fewer wires at a time."


class NoKets(Exception):
    """A ket was asked for after noise, a measurement or a discarded wire."""


class Job(msgspec.Struct, frozen=True, eq=False):
    """What is to be computed."""

    network: Network
    inputs: States
    readings: Sequence[Reading]
    shares: Array
    """The weight of each sample in a mean."""
    space: Space | None = None
    """The weights that vary. Without it the network is taken at its own values."""
    device: Device = HOST
    batch: int | None = None
    """The samples in each pass, if they are to be picked anew each time."""
    points: int = 1
    """The settings of the weights in each pass. More than one gives values only."""
    incoming: bool = False
    """Whether the input states are set anew for each pass, and have a gradient."""

    @property
    def gradient(self) -> bool:
        """Whether a reverse pass is to be planned for."""
        return (self.space is not None or self.incoming) and self.points == 1


class Plan(msgspec.Struct, frozen=True, eq=False):
    """Stages to contract in order, and the stage that gives each reading."""

    job: Job
    sizes: list[int]
    stages: list[Stage]
    results: list[int]
    wire_of: dict[int, str]

    @property
    def passes(self) -> int:
        """How many passes cover all the samples."""
        return math.ceil(len(self.job.shares) / self.sizes[SAMPLE])

    @property
    def seconds(self) -> float:
        """A rough time for all the samples on one core, with the gradient if the job has one."""
        return self.passes * sum(stage.time for stage in self.stages) / 1e9

    @property
    def work(self) -> int:
        """Complex multiply-adds, counted in the same way."""
        return self.passes * sum(stage.work for stage in self.stages)

    @property
    def memory(self) -> int:
        """Bytes for one pass, besides the data."""
        results = sum(math.prod(self.sizes[index] for index in stage.web.output) for stage in self.stages)
        entries = results + sum(stage.held for stage in self.stages) + max(stage.scratch for stage in self.stages)
        return entries * self.job.device.entry_bytes

    @property
    def lowering(self) -> str:
        """The way in which it was lowered."""
        return _KETS if any(stage.chain for stage in self.stages) else "tensor network"


def plan(job: Job) -> Plan:
    """The plan for a job, with its samples in batches if they need much memory. Refuses a job that cannot fit."""
    best = _plan(job)
    available = job.device.memory()
    if job.batch is None and not job.incoming:
        roomy = min(_ROOMY, available // 2) if job.device.on_host else available // 2
        snug = min(_IN_CACHE, roomy) if job.device.on_host else roomy
        if best.lowering == _KETS or len(job.shares) >= _MANY or best.memory > roomy:
            best = _batched(best, snug, roomy)
    limits.require_memory(best.memory, "this network", _ADVICE, available)
    return best


def _batched(best: Plan, snug: int, roomy: int) -> Plan:
    """The plan in batches that need about `snug` bytes, as far as that pays."""
    job, samples = best.job, len(best.job.shares)
    while 2 * best.memory > 3 * snug and best.sizes[SAMPLE] > 1:
        fitting = max(1, min(best.sizes[SAMPLE] // 2, best.sizes[SAMPLE] * snug // best.memory))
        batch = math.ceil(samples / math.ceil(samples / fitting))
        smaller = _plan(msgspec.structs.replace(job, batch=batch), prefer_kets=best.lowering == _KETS)
        slower = smaller.seconds > best.seconds * (2 if best.memory > roomy else 1.15)
        if best.memory <= job.device.memory() and (slower or smaller.memory > 0.6 * best.memory):
            break  # Too much would be done again for each batch, or it is not the samples that take the memory.
        best = smaller
    return best


def _plan(job: Job, prefer_kets: bool = False) -> Plan:
    sizes = first_sizes(job.batch or len(job.shares), job.points)
    weights = {} if job.space is None else job.space.weights
    ground = Ground(sizes, job.network.wires, weights, job.shares, job.batch is not None, {})
    planner = _Planner(job, ground, prefer_kets)
    stages: list[Stage] = []
    results: dict[int, int] = {}
    for stop in dict.fromkeys(reading.stop for reading in job.readings):
        numbers = [number for number, reading in enumerate(job.readings) if reading.stop == stop]
        stages, places = planner.extend(stages, [job.readings[number] for number in numbers])
        results |= zip(numbers, places, strict=True)
    return Plan(job, sizes, stages, [results[number] for number in range(len(job.readings))], ground.wire_of)


class _Planner:
    def __init__(self, job: Job, ground: Ground, prefer_kets: bool) -> None:
        self._job, self._ground, self._prefer_kets = job, ground, prefer_kets

    def extend(self, stages: list[Stage], readings: list[Reading]) -> tuple[list[Stage], list[int]]:
        """Add the stages for readings that are taken at one time, by the quicker of the two lowerings."""
        network = self._job.network
        cones = [light_cone(network.actions, reading.wires, reading.stop) for reading in readings]
        by_kets = self._by_kets(list(stages), readings, frozenset().union(*cones))
        wanted = any(reading.form == "ket" for reading in readings)
        if by_kets is not None and (wanted or self._prefer_kets):
            return by_kets
        if wanted:
            raise NoKets
        rival = math.inf if by_kets is None else sum(stage.time for stage in by_kets[0][len(stages) :])
        groups = grouped(readings, cones, network.wires)
        try:
            by_web = self._read(list(stages), readings, groups, lambda group: self._lowered(group.cone), rival)
        except limits.TooLarge:
            if by_kets is None:
                raise
            return by_kets
        return min(filter(None, (by_web, by_kets)), key=lambda option: self._price(option[0]))

    def _price(self, stages: list[Stage]) -> tuple[bool, float]:
        option = Plan(self._job, self._ground.sizes, stages, [], {})
        return option.memory > self._job.device.memory() * option.sizes[SAMPLE], option.seconds

    def _lowered(self, cone: frozenset[int]) -> Lowering:
        lowering = Lowering(self._ground)
        lowering.start(self._job.network.inputs, self._job.inputs, self._job.incoming)
        for place in sorted(cone):
            lowering.act(self._job.network.actions[place])
        return lowering

    def _by_kets(
        self, stages: list[Stage], readings: list[Reading], cone: frozenset[int]
    ) -> tuple[list[Stage], list[int]] | None:
        network, sizes = self._job.network, self._ground.sizes
        read = list({wire: None for reading in readings for wire in reading.wires})
        wires = {wire for place in cone for wire in network.actions[place].wires}.union(read)
        wanted = any(reading.form == "ket" for reading in readings)
        if not wanted and sizes[SAMPLE] * math.prod(network.dims_of(list(wires))) not in _DENSE_KETS:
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
        stages.append(
            best_chain(Web(lowering.kets, [], lowering.shared, kept), sizes, network.wires, self._job.gradient)
        )
        if wanted:
            return None if lowering.shared & set(outputs) else (stages, [len(stages) - 1])
        ket = _result(stages)
        groups = grouped(readings, [cone] * len(readings), network.wires)
        try:
            return self._read(stages, readings, groups, lambda _: lowering.resumed(ket, is_ket=True))
        except limits.TooLarge:
            return None

    def _read(
        self,
        stages: list[Stage],
        readings: list[Reading],
        groups: list[Group],
        lowered: Callable[[Group], Lowering],
        rival: float = math.inf,
    ) -> tuple[list[Stage], list[int]]:
        """Add a stage for each reading. A group of several shares one density matrix, which takes a stage too."""
        places = {}

        def add(web: Web) -> int:
            stages.append(stage := best_stage(web, self._ground.sizes, self._job.gradient, rival))
            least = stage.scratch * self._job.device.entry_bytes // self._ground.sizes[SAMPLE]
            limits.require_memory(least, "this network", _ADVICE, self._job.device.memory())  # No batch would fit.
            return len(stages) - 1

        for group in groups:
            lowering, members = lowered(group), [readings[number] for number in group.members]
            if len(members) == 1:
                places[group.members[0]] = add(lowering.read(members[0]))
                continue
            mean = all(reading.mean and reading.same_for_all for reading in members)
            lowering.indices(list(group.wires))
            measured = [
                wire for wire, diagonal in group.wires.items() if diagonal or lowering.now[wire] in lowering.shared
            ]
            add(lowering.read(Reading(open=tuple(group.wires), mean=mean), measured=measured))
            rho = _result(stages)
            for number, reading in zip(group.members, members, strict=True):
                places[number] = add(lowering.resumed(rho, is_ket=False).read(reading, averaged=mean))
        return stages, [places[number] for number in range(len(readings))]


def _result(stages: list[Stage]) -> Node:
    """The last stage's result, as a node for later ones."""
    web = stages[-1].web
    return Node(web.output, Earlier(len(stages) - 1), 0, any(node.varies for node in web.kets + web.joints))


def equal_shares(samples: int) -> Array:
    """The same weight for each sample."""
    return np.full(samples, 1 / samples)
