"""Making starts until there is reason to stop, in this process or on an executor."""

import copy
from collections.abc import Generator
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from qneuron.training.multistart import Multistart
from qneuron.training.run import Outcome, Run, outcome_of
from qneuron.training.setup import Setup
from qneuron.training.strategies import Strategies

if TYPE_CHECKING:
    from concurrent.futures import Executor, Future

Outcomes = Generator[Outcome, None, None]


class Search:
    """The starts of one run. Its state is whole whenever one of its iterators has just yielded."""

    def __init__(self, setup: Setup) -> None:
        self._setup, self._strategies = setup, Strategies(setup)
        self.starts = Multistart(setup, self._strategies)
        self._here: Run | None = None
        self._elsewhere: dict[int, dict[str, Any]] = {}
        """The last known state of each start that is begun and not yet counted."""

    def run_here(self) -> Outcomes:
        """Make the starts one after another, yielding the present one after each step."""
        while not self._count_finished():
            start = self.starts.start(len(self.starts.finished))
            assert start is not None
            run = self._here = Run(self._setup, self._strategies, start, self._elsewhere.pop(start.number, None))
            yield run.outcome
            while run.advance():
                yield run.outcome
            self._here = None
            self.starts.add(run.outcome)

    def run_on(self, executor: "Executor", width: int) -> Outcomes:
        """Keep up to `width` starts going on an executor. If it fails in any way, the rest are made here."""
        from concurrent.futures import FIRST_COMPLETED, wait

        from qneuron.training.executors import packed, run_slice

        jobs: dict[Future[dict[str, Any]], int] = {}
        try:
            setup = packed(self._setup)
            while not self._count_finished():
                first, backend = len(self.starts.finished), self._setup.backend
                outcomes = {number: outcome_of(state, backend) for number, state in self._elsewhere.items()}
                for start in filter(None, map(self.starts.start, range(first, first + width))):
                    if start.number not in jobs.values() and not outcomes.get(start.number, Outcome()).done:
                        jobs[executor.submit(run_slice, setup, start, self._elsewhere.get(start.number))] = start.number
                if outcomes or first:  # Until there is a point to keep, there is no stopping.
                    yield outcomes.get(first, self.starts.best)
                for job in wait(jobs, timeout=0.2, return_when=FIRST_COMPLETED).done:
                    self._elsewhere[jobs[job]] = job.result()
                    del jobs[job]
        except Exception:  # A fault of the task's own comes up again here.
            yield from self.run_here()
        finally:
            with suppress(Exception):
                for job in jobs:
                    job.cancel()

    def so_far(self) -> Multistart:
        """The finished starts, and with them those that are under way, as a run that is interrupted must count them."""
        if self.starts.stop is not None:
            return self.starts
        starts = copy.copy(self.starts)
        starts.finished, starts.chosen = list(starts.finished), list(starts.chosen)
        unfinished = [outcome_of(state, self._setup.backend) for _, state in sorted(self._elsewhere.items())]
        for outcome in ([] if self._here is None else [self._here.so_far()]) + unfinished:
            outcome.done = False
            starts.add(outcome)
        return starts

    def saved(self) -> dict[str, Any]:
        """The state for a checkpoint."""
        backend, runs = self._setup.backend, dict(self._elsewhere)
        if self._here is not None:
            runs[len(self.starts.finished)] = self._here.saved(backend)
        return {"starts": self.starts.saved(backend), "runs": list(runs.items())}

    def restore(self, state: dict[str, Any]) -> None:
        """Go on from a checkpoint."""
        self.starts.restore(state["starts"], self._setup.backend)
        self._elsewhere = dict(state["runs"])

    def _count_finished(self) -> bool:
        """Count the starts that have ended elsewhere, as far as they are next in turn. Says whether the run is over."""
        while self.starts.stop is None and (state := self._elsewhere.get(len(self.starts.finished))) is not None:
            if not (outcome := outcome_of(state, self._setup.backend)).done:
                break
            del self._elsewhere[len(self.starts.finished)]
            self.starts.add(outcome)
        return self.starts.stop is not None
