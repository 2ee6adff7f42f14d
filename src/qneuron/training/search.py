"""Making starts until the tally says to stop, in this process or on an executor."""

import os
from collections.abc import Generator
from typing import TYPE_CHECKING, Any

from qneuron.tasks.task import Task
from qneuron.training.descent import Outcome, Run
from qneuron.training.multistart import Multistart
from qneuron.training.setup import Setup
from qneuron.training.starts import begin

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Outcomes = Generator[Outcome, None, None]


class Search:
    """The starts of one run. Its state is whole whenever one of its iterators has just yielded."""

    def __init__(self, task: Task, setup: Setup) -> None:
        self._task, self._setup = task, setup
        self.tally = Multistart(setup)
        self._here: Run | None = None
        self._elsewhere: dict[int, dict[str, Any]] = {}
        """The last known state of each start that is begun and not yet counted."""

    def run_here(self) -> Outcomes:
        """Make the starts one after another, yielding the present one after each step."""
        while self.tally.stop is None:
            state = self._elsewhere.get(number := len(self.tally.scores))
            if state is not None and (outcome := self._outcome(state)).done:
                self._count(outcome)
                continue
            descent = self._here = begin(self._setup, number, state)
            self._elsewhere.pop(number, None)
            yield descent.outcome
            while descent.advance():
                yield descent.outcome
            self._here = None
            self._count(descent.outcome)

    def run_on(self, executor: "Executor", width: int) -> Outcomes:
        """Keep `width` starts going on an executor. If it breaks, the rest are made here."""
        from concurrent.futures import FIRST_COMPLETED, BrokenExecutor, wait

        from qneuron.training.executors import run_slice

        run = os.urandom(8).hex(), self._task.to_table(), self._setup.given.portable()
        jobs: dict[Future[dict[str, Any]], int] = {}
        try:
            while self.tally.stop is None:
                first = len(self.tally.scores)
                outcomes = {number: self._outcome(state) for number, state in self._elsewhere.items()}
                if first in outcomes and outcomes[first].done:
                    self._count(outcomes[first])
                    continue
                for number in range(first, min(first + width, self.tally.most)):
                    if number not in jobs.values() and not outcomes.get(number, Outcome()).done:
                        jobs[executor.submit(run_slice, *run, number, self._elsewhere.get(number))] = number
                if outcomes or first:  # Until there is a point to keep, there is no stopping.
                    yield outcomes.get(first, self.tally.best)
                for job in wait(jobs, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    self._elsewhere[jobs[job]] = job.result()
                    del jobs[job]
        except BrokenExecutor:
            yield from self.run_here()
        finally:
            for job in jobs:
                job.cancel()

    def count_unfinished(self) -> None:
        """Count the starts that were under way, as a run that is interrupted must."""
        unfinished = [self._outcome(state) for _, state in sorted(self._elsewhere.items())]
        for outcome in ([] if self._here is None else [self._here.outcome]) + unfinished:
            outcome.done = False
            self.tally.add(outcome)

    def snapshot(self) -> dict[str, Any]:
        """The state for a checkpoint."""
        device, starts = self._setup.device, dict(self._elsewhere)
        if self._here is not None:
            starts[self._here.number] = self._here.snapshot(device)
        return {"tally": self.tally.snapshot(device), "starts": list(starts.items())}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self.tally.restore(state["tally"], self._setup.device)
        self._elsewhere = dict(state["starts"])

    def _count(self, outcome: Outcome) -> None:
        self._elsewhere.pop(len(self.tally.scores), None)
        self.tally.add(outcome)

    def _outcome(self, state: dict[str, Any]) -> Outcome:
        outcome = Outcome()
        outcome.restore(state["outcome"][1], self._setup.device)
        return outcome
