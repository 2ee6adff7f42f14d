"""The training jobs of a sweep, here or on an executor. Both ways run the same code on the same tables."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, Executor, wait
from contextlib import suppress
from typing import Any, NamedTuple

from qneuron.bounds.floors import bound
from qneuron.errors import QneuronError
from qneuron.tasks.task import Task
from qneuron.training.train import fit

Fields = dict[str, Any]
"""Some fields of a point, with the model as its table."""


class Job(NamedTuple):
    """A task's table and how to train it. `cheap` is how to bound it, or None if that is done already."""

    task: Mapping[str, Any]
    settings: Mapping[str, Any]
    cheap: bool | None


def run_job(job: Job, check: Callable[..., None] | None = None) -> Fields:
    """Train one task. A failure, such as a chance of success that is out of reach, leaves the other points be."""
    task = Task.from_table(job.task)
    try:
        result = fit(task, progress=check, **job.settings)
        fields: Fields = {"cost": result.cost, "fidelity": result.fidelity, "success": result.success}
    except QneuronError as error:
        return {"note": str(error)}
    if job.cheap is not None:
        floor = bound(task, cheap=job.cheap, reached=result.cost)
        notes = "" if job.cheap else " ".join(f"Skipped {reason}" for reason in floor.skipped)
        fields |= result.baselines | {"bound": floor.bound, "method": floor.method, "note": notes or None}
    return fields | {"model": result.model.to_table()}


def finished(
    jobs: Sequence[Job], executor: Executor | None, check: Callable[..., None]
) -> Iterator[tuple[int, Fields]]:
    """Each job's place and result, as it ends. `check` may raise to stop. If the executor breaks, the rest run here."""
    left = dict(enumerate(jobs))
    futures = {}
    try:
        with suppress(BrokenExecutor):
            if executor is not None:
                futures = {executor.submit(run_job, job): place for place, job in left.items()}
            while futures:
                for future in wait(futures, timeout=0.1, return_when=FIRST_COMPLETED).done:
                    yield futures[future], future.result()
                    del left[futures.pop(future)]
                check()
    finally:
        for future in futures:
            future.cancel()
    for place, job in left.items():
        check()
        yield place, run_job(job, check)
