"""A job for the engine, and its plan, whose time and memory are known before anything is allocated."""

import math
from collections.abc import Sequence

import msgspec
import numpy as np

from qneuron import limits
from qneuron.engine.backend import HOST, Backend
from qneuron.engine.indices import SAMPLE
from qneuron.engine.paths import ContractionPath
from qneuron.engine.readings import Reading
from qneuron.engine.weights import WeightSpace
from qneuron.network.graph import WireGraph
from qneuron.quantum.linalg import Array
from qneuron.quantum.states import States


class NoKets(Exception):
    """A ket was asked for after noise, a measurement or a discarded wire."""


class Job(msgspec.Struct, frozen=True, eq=False):
    """What is to be computed."""

    graph: WireGraph
    inputs: States
    readings: Sequence[Reading]
    sample_weights: Array
    """The weight of each sample in a mean."""
    space: WeightSpace | None = None
    """The weights that vary. Without it the network is taken at its own values."""
    backend: Backend = HOST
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

    def require_memory(self, size: int) -> None:
        """Refuse the job if it needs more bytes than its device has."""
        advice = "Use fewer wires or layers, or a cost that reads fewer wires at a time."
        limits.require_memory(size, "this network", advice, self.backend.memory())


class Plan(msgspec.Struct, frozen=True, eq=False):
    """Stages to contract in order, and the stage that gives each reading."""

    job: Job
    sizes: list[int]
    stages: list[ContractionPath]
    results: list[int]
    wire_of: dict[int, str]

    @property
    def passes(self) -> int:
        """How many passes cover all the samples."""
        return math.ceil(len(self.job.sample_weights) / self.sizes[SAMPLE])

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
        results = sum(math.prod(self.sizes[index] for index in stage.network.output) for stage in self.stages)
        entries = results + sum(stage.held for stage in self.stages) + max(stage.scratch for stage in self.stages)
        return entries * self.job.backend.entry_bytes

    @property
    def by_kets(self) -> bool:
        """Whether it pushes kets through fused gates."""
        return any(stage.chain for stage in self.stages)

    @property
    def lowering(self) -> str:
        """The way in which it was lowered, in words."""
        return "fused kets" if self.by_kets else "tensor network"


def equal_weights(samples: int) -> Array:
    """The same weight for each sample."""
    return np.full(samples, 1 / samples)
