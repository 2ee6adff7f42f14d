"""From a job to a plan that fits in memory."""

import math

import msgspec

from qneuron.engine.garbage import uncollected
from qneuron.engine.indices import SAMPLE, first_sizes
from qneuron.engine.lowering import LoweringContext
from qneuron.engine.paths import ContractionPath
from qneuron.engine.plan import Job, Plan
from qneuron.engine.stages import Planner
from qneuron.quantum.linalg import Array

_IN_CACHE = 40 << 20  # Bytes for a batch of samples that stays in the cache.
_ROOMY = 512 << 20  # Bytes above which batches are worth even some more work.
_MANY = 256  # Samples from which a tensor network is worth planning again, in batches.


@uncollected()
def plan(job: Job) -> Plan:
    """The plan for a job, with its samples in batches if they need much memory. Refuses a job that cannot fit."""
    best = _plan(job)
    available = job.backend.memory()
    if job.batch is None and not job.incoming:
        roomy = min(_ROOMY, available // 2) if job.backend.on_host else available // 2
        snug = min(_IN_CACHE, roomy) if job.backend.on_host else roomy
        if best.by_kets or len(job.sample_weights) >= _MANY or best.memory > roomy:
            best = _batched(best, snug, roomy)
    job.require_memory(best.memory)
    return best


def _batched(best: Plan, snug: int, roomy: int) -> Plan:
    """The plan in batches that need about `snug` bytes, as far as that pays."""
    job, samples = best.job, len(best.job.sample_weights)
    while 2 * best.memory > 3 * snug and best.sizes[SAMPLE] > 1:
        fitting = max(1, min(best.sizes[SAMPLE] // 2, best.sizes[SAMPLE] * snug // best.memory))
        batch = math.ceil(samples / math.ceil(samples / fitting))
        smaller = _plan(msgspec.structs.replace(job, batch=batch), prefer_kets=best.by_kets)
        slower = smaller.seconds > best.seconds * (2 if best.memory > roomy else 1.15)
        if best.memory <= job.backend.memory() and (slower or smaller.memory > 0.6 * best.memory):
            break  # Too much would be done again for each batch, or it is not the samples that take the memory.
        best = smaller
    return best


def _plan(job: Job, prefer_kets: bool = False) -> Plan:
    sizes = first_sizes(job.batch or len(job.sample_weights), job.points)
    weights = {} if job.space is None else job.space.weights
    inputs: dict[str, tuple[tuple[str, ...], Array]] = {}
    for factor, span in zip(job.inputs.factors, job.inputs.spans, strict=True):
        covered = job.graph.inputs[span.start : span.stop]
        inputs |= dict.fromkeys(covered, (covered, factor))
    context = LoweringContext(sizes, job.graph.dims, weights, job.sample_weights, job.batch is not None, {}, inputs)
    planner = Planner(job, context, prefer_kets)
    stages: list[ContractionPath] = []
    results: dict[int, int] = {}
    for stop in dict.fromkeys(reading.stop for reading in job.readings):
        numbers = [number for number, reading in enumerate(job.readings) if reading.stop == stop]
        stages, positions = planner.extend(stages, [job.readings[number] for number in numbers])
        results |= zip(numbers, positions, strict=True)
    return Plan(job, sizes, stages, [results[number] for number in range(len(job.readings))], context.wire_of)
