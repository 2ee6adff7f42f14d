"""The dual of the program that minimises Tr(CJ) / P over the Choi matrices J that keep some rules.

The solver is never trusted. What it proposes is made feasible here, and then valued without it.
"""

import math
import signal
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from qneuron.bounds.channel import best_filter, repair
from qneuron.bounds.choi import ChoiProblem
from qneuron.bounds.descent import certified
from qneuron.bounds.rules import Port, Rules
from qneuron.errors import QneuronError, require
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array, dagger

MOST_ROWS = 256
"""Of a real Choi matrix. A complex one may have half as many."""

_WORK = 3e9  # The solver's steps times the cubed sides of the matrices that it keeps positive.
_STEPS = range(600, 10_000)
# Left to find its own scale, SCS takes five to ten times the steps on these programs.
_SOLVER = {"eps": 1e-9, "scale": 30.0, "adaptive_scale": False}

Ports = Mapping[Port, int]


class _Variables(NamedTuple):
    """The solver's symbols, or their values."""

    ratio: Any
    """For the chance of success."""
    trace: Any
    """For keeping the trace. Where runs are dropped it is negative, as the trace may fall."""
    guessed: list[Any]
    """For the trace of each message's receiver."""
    kept: list[Any]
    """Positive, for each partial transpose of J."""
    dropped: list[Any]
    """Positive, for each partial transpose of the effect of dropping a run, which is as local as keeping it."""
    heard: list[Any]
    """Positive, for each message."""


class Dual:
    """The dual program for a matrix C. Unless it `postselects` runs, P is one."""

    def __init__(self, problem: ChoiProblem, matrix: Array, rules: Rules, postselects: bool) -> None:
        self._problem, self._matrix, self._rules, self._postselects = problem, matrix, rules, postselects
        self._chance = np.kron(problem.mean_input, np.eye(problem.leaving)) * postselects
        self.estimate = -math.inf
        """The solver's own value, which proves nothing. The floor is well below it if the solver stopped early."""
        self._inputs = _inputs(rules.ports)
        self._channels = [self._inputs | {port: rules.ports[port] for port in each.outputs} for each in rules.messages]
        self._receivers = [
            {port: dim for port, dim in ports.items() if port not in message.inputs}
            for ports, message in zip(self._channels, rules.messages, strict=True)
        ]

    def floor(self) -> float:
        """The value of the solver's answer, less whatever that breaks the constraints by."""
        found = self._solved()
        found = found._replace(
            trace=-_positive(-found.trace) if self._postselects else found.trace,
            **{key: list(map(_positive, getattr(found, key))) for key in ("kept", "dropped", "heard")},
        )
        messages = zip(self._rules.messages, self._received(found), found.guessed, strict=True)
        paid = sum(message.size * certified(-_square(flat), -guessed) for message, flat, guessed in messages)
        slack = _square(self._slack(found, self._matrix, self._chance))
        if not self._postselects:
            return certified(slack + np.kron(found.trace, np.eye(self._problem.leaving)), found.trace) + paid
        # This cannot be positive, and counts least / P times, so the least P is the worst.
        paid += found.trace.trace().real - sum(each.trace().real for each in found.dropped)
        return float(found.ratio + paid + max(repair(self._problem, slack), best_filter(self._problem, slack)))

    def _solved(self) -> _Variables:
        matrix, chance = self._matrix, self._chance
        if real := max(np.abs(matrix.imag).max(), np.abs(chance.imag).max()) < 1e-13:
            matrix, chance = matrix.real, chance.real
        else:
            require_at_most(len(matrix), MOST_ROWS // 2, "rows in a complex Choi matrix", "Use fewer wires.")
        cp = require("cvxpy", "bounds")
        symbols = self._symbols(cp, real)
        positive = [_square(self._slack(symbols, matrix, chance)), *symbols.kept, *symbols.dropped, *symbols.heard]
        positive += [-symbols.trace] * self._postselects
        gain = symbols.ratio + cp.trace(symbols.trace) - sum(map(cp.trace, symbols.dropped))
        messages = zip(self._rules.messages, self._receivers, self._received(symbols), symbols.guessed, strict=True)
        for message, ports, flat, guessed in messages:
            positive.append(_square(_embedding(_inputs(ports), ports) @ _flat(guessed) - flat))
            gain -= message.size * cp.trace(guessed)
        steps = int(_WORK / sum((each.shape[0] * (2 - real)) ** 3 for each in positive))
        gain = cp.real(gain) if gain.is_complex() else gain
        self.estimate = _maximise(cp, gain, positive, min(max(steps, _STEPS.start), _STEPS.stop))
        lists = ([_hermitian(each.value) for each in part] for part in symbols[2:])
        return _Variables(float(symbols.ratio.value), _hermitian(symbols.trace.value), *lists)

    def _symbols(self, cp: Any, real: bool) -> _Variables:
        def square(ports: Ports) -> Any:
            side = math.prod(ports.values())
            return cp.Variable((side, side), **{"symmetric" if real or side == 1 else "hermitian": True})

        return _Variables(
            ratio=cp.Variable() if self._postselects else cp.Constant(0),
            trace=square(self._inputs),
            guessed=[square(_inputs(ports)) for ports in self._receivers],
            kept=[square(self._rules.ports) for _ in self._rules.transposes],
            dropped=[square(self._inputs) for _ in self._rules.transposes * self._postselects],
            heard=[square(ports) for ports in self._channels],
        )

    def _slack(self, variables: _Variables, matrix: Array, chance: Array) -> Any:
        """What must be positive, flattened."""
        ports, sides, multiplier = self._rules.ports, self._rules.transposes, _flat(variables.trace)
        for side, dropped in zip(sides, variables.dropped, strict=False):
            multiplier = multiplier - _flat(dropped)[_transposition(side, self._inputs)]
        limits = -_embedding(self._inputs, ports) @ multiplier
        for channel, heard in zip(self._channels, variables.heard, strict=True):
            limits = limits + _embedding(channel, ports) @ _flat(heard)
        # With the least P here and not in the gain, the solver sees numbers of one size.
        least = self._problem.success if self._postselects else 1
        slack = _flat(matrix) - variables.ratio * _flat(chance) + least * limits
        for side, kept in zip(sides, variables.kept, strict=True):
            slack = slack - _flat(kept)[_transposition(side, ports)]
        return slack

    def _received(self, variables: _Variables) -> list[Any]:
        """Each message's matrix with the sender's inputs traced out, flattened."""
        parts = zip(self._receivers, self._channels, variables.heard, strict=True)
        return [_embedding(receiver, channel).T @ _flat(heard) for receiver, channel, heard in parts]


def _maximise(cp: Any, gain: Any, positive: list[Any], steps: int) -> float:
    """Give the symbols their best values, and return the gain there."""
    with warnings.catch_warnings(action="ignore"):
        program = cp.Problem(cp.Maximize(gain), [each >> 0 for each in positive])
        data, chain, inverse = program.get_problem_data(cp.SCS)
        answer = chain.solve_via_data(program, data, solver_opts=_SOLVER | {"max_iters": steps})
        status = answer["info"]["status"]
        if status == "interrupted":  # SCS catches Ctrl-C itself.
            signal.raise_signal(signal.SIGINT)
        if not status.startswith("solved"):
            raise QneuronError(f"the solver ended as {status!r}.")
        program.unpack_results(answer, chain, inverse)
    return float(np.real(gain.value))


def _inputs(ports: Ports) -> dict[Port, int]:
    return {port: dim for port, dim in ports.items() if port[0] == "in"}


def _embedding(part: Ports, whole: Ports) -> Any:
    """The sparse matrix that takes a flattened M to M ⊗ I. Its transpose takes the partial trace."""
    from scipy.sparse import csr_array

    side, size, ports = math.prod(whole.values()), math.prod(part.values()), list(whole)
    order = [ports.index(port) for port in {**part, **whole}]
    rows = np.arange(side).reshape(tuple(whole.values())).transpose(order).reshape(size, -1)
    places = (rows[:, None] * side + rows).ravel()
    return csr_array((np.ones(len(places)), (places, np.arange(size**2).repeat(side // size))), (side**2, size**2))


def _transposition(side: Sequence[Port], ports: Ports) -> Array:
    """The order of a flattened matrix's entries after a partial transpose."""
    places = np.arange(math.prod(ports.values()) ** 2).reshape(tuple(ports.values()) * 2)
    for axis, port in enumerate(ports):
        if port in side:
            places = places.swapaxes(axis, len(ports) + axis)
    return places.ravel()


def _flat(matrix: Any) -> Any:
    return matrix.flatten(order="C")


def _square(flat: Any) -> Any:
    return flat.reshape((math.isqrt(flat.size),) * 2, order="C")


def _hermitian(matrix: Array) -> Array:
    return (matrix + dagger(matrix)) / 2


def _positive(matrix: Array) -> Array:
    values, vectors = np.linalg.eigh(matrix)
    return (vectors * values.clip(0)) @ dagger(vectors)
