"""The real circuit of a repeat-until-success neuron, and the depth that an error asks for."""

import math
from collections.abc import Sequence

from qneuron.circuits.allocation import BitAllocator
from qneuron.circuits.gate import StandardGate
from qneuron.circuits.instructions import Acceptance, Conditional, Instruction, Measurement, RetryLoop
from qneuron.errors import QneuronError
from qneuron.network.actions import RUSAction
from qneuron.spec import Positive, checked

_ROUNDING = 1e-12
_ENDLESS = 2**31  # A higher cap fits no format's counter, and is never reached: half of all attempts succeed.


def least_depth(error: float, margin: float) -> int:
    """The least depth at which a neuron's output is wrong with a probability of at most `error`.

    That holds for every angle in [0, π/2] that is at least `margin` radians from the threshold π/4.

    >>> least_depth(0.1, math.pi / 12), least_depth(1e-6, math.pi / 12)
    (1, 4)
    """
    error, margin = checked("error", error, Positive), checked("margin", margin, Positive)
    if error > 1:
        raise QneuronError(f"error = {error:g} is not a probability. Give one above 0 and at most 1.")
    if margin > math.pi / 4 + _ROUNDING:
        raise QneuronError(f"margin = {margin:g} is more than the π/4 from the threshold to 0. Give it in radians.")
    if error >= 0.5 or margin > math.pi / 4 - _ROUNDING:
        return 0
    # The log-odds of the right output are 2 ln tan(π/4 + margin) at depth 0, and each level doubles them.
    wanted, given = math.log1p(-error) - math.log(error), 4 * math.atanh(math.tan(margin))
    return max(0, math.ceil(math.log2(wanted) - math.log2(given) - _ROUNDING))


def written_size(action: RUSAction) -> int:
    """About how many steps a neuron's circuit has. Each level holds the one below twice, and again in its loop."""
    assert action.weights is not None
    return (int((action.weights != 0).sum()) + 2) * (2 if action.max_attempts == 1 else 4) ** action.depth


class NeuronWriter:
    """Writes one neuron on its inputs, with one ancilla a level, from the innermost."""

    def __init__(self, action: RUSAction, inputs: Sequence[int], ancillas: Sequence[int], bits: BitAllocator) -> None:
        assert action.weights is not None
        self._weights = list(zip([*inputs, None], action.weights.tolist(), strict=True))
        self._most, self._ancillas, self._bits = action.max_attempts, ancillas, bits

    def rotate(self, level: int, target: int, sign: int) -> list[Instruction]:
        """Rotate the target by Ry(±2 q(q(...φ))), with q taken `level` times."""
        if level == 0:
            return [self._weigh(qubit, 2 * sign * weight, target) for qubit, weight in self._weights if weight]
        ancilla = self._ancillas[level - 1]
        there, back = (self.rotate(level - 1, ancilla, way) for way in (1, -1))
        failed = self._bits.take() if self._most == 1 else self._bits.flag(level)
        attempt = [
            *there,
            StandardGate("cry", (ancilla, target), (sign * math.pi,)),
            *back,
            Measurement(ancilla, failed, level == 1),
        ]
        if self._most == 1:
            return [*attempt, Acceptance((failed,), ("0",))]
        retry = (StandardGate("x", (ancilla,)), StandardGate("ry", (target,), (sign * math.pi / 2,)), *attempt)
        if self._most is None:
            return [*attempt, RetryLoop(failed, None, retry)]
        # A later loop overwrites `failed`, so a loop that runs out copies its ancilla's 1 to a bit that nothing clears.
        spent = self._bits.flag("spent")
        give_up = (Measurement(ancilla, spent), Acceptance((spent,), ("0",)), StandardGate("x", (ancilla,)))
        return [
            *attempt,
            RetryLoop(failed, min(self._most, _ENDLESS) - 1, retry),
            Conditional(range(failed, failed + 1), 1, give_up),
        ]

    def _weigh(self, qubit: int | None, angle: float, target: int) -> Instruction:
        """The rotation for one input's weight, or for the bias."""
        plain = StandardGate("ry", (target,), (angle,))
        if qubit is None:
            return plain
        if qubit in self._bits.of:
            return Conditional(self._bits.register([qubit]), 1, (plain,))
        return StandardGate("cry", (qubit, target), (angle,))
