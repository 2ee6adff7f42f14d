"""The constraints that a process's wiring puts on its Choi matrix J, as a semidefinite program.

J is positive, and signals only along wires, which for slots in sequence makes it a comb. It has a positive partial
transpose (PPT) between laboratories, and says no more than its messages hold. If the process rejects runs, those have
a Choi matrix of their own, and the two add up to a channel.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import sparse

from qneuron.bounds.semidefinite.algebras import Factor, reduced
from qneuron.bounds.semidefinite.process import Process
from qneuron.bounds.semidefinite.program import Blocks, SemidefiniteProgram
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array

_MOST_ROWS = 512


class ChoiProgram:
    """A program in which a multiple of J is Σ x_i e_i / d_out, for a basis e_i of the algebra of some data.

    Args:
        process: The wiring.
        factors: The data, which are the matrices C whose expectations Tr(CJ) are needed.
        copies: A separable J has an extension to this many further copies of one laboratory, all in their symmetric
            subspace (Doherty, Parrilo and Spedalieri).
        most: An upper bound on the multiple.
        trace: An upper bound on the trace of that multiple of J.
        spare: An upper bound on the size of one more variable, the last, or zero if the caller needs none.
        effort: The factor on the limits.

    Attributes:
        matrix: The rows that give the x_i.
        runs: The row that gives the multiple.
        expectations: The coefficients of the x_i in each Tr(CJ).
    """

    def __init__(
        self,
        process: Process,
        factors: Sequence[Factor],
        copies: int,
        most: float,
        trace: float,
        spare: float,
        effort: float,
    ) -> None:
        count, transpositions, outputs = len(process.dims), [0, *process.transpositions], process.output_dim
        if copies:
            copied, other = sorted(process.laboratories, key=process.dim)
            factors = [_extended(factor, copied, copies, count) for factor in factors]
            transpositions = [0, other, *(sum(copied << count * n for n in range(1, k + 2)) for k in range(copies))]
            outputs *= process.dim(copied) ** copies
        algebra = reduced(factors, transpositions, effort)
        support, dim = algebra.support, process.dim(process.inputs) * outputs
        original = support >> count == 0
        allowed, length = original & process.allowed(support), process.output_dim * most
        families = [(process.rejects | allowed | ~original, outputs * min(most, trace / math.sqrt(dim)))]
        if process.rejects:
            families.append((allowed, length))
        for message in process.messages:
            families.append((allowed & _within(support, process.inputs & ~message.inputs | message.outputs), length))
        families = [(mask & ~algebra.imaginary, length) for mask, length in families]
        self.program = program = SemidefiniteProgram([*families, (np.array([spare > 0]), spare)], algebra.defect)
        self.matrix, *others, _ = program.variables
        accepted = _masked(original, self.matrix)
        channel = others.pop(0) if process.rejects else accepted
        self.runs, self.expectations = channel[[0]], algebra.data[: len(algebra.data) - copies] / outputs

        padded = self.matrix
        if copies:
            # Q = Σ (I − exchange) kills the extension. Adding it keeps the matrices positive, and gives them full rank.
            outside = copies * np.eye(1, len(support))[0] - algebra.data[-copies:].sum(0) / dim
            padded = self.matrix + sparse.csr_array(outside[:, None]) @ program.one
            for size, rows in algebra.blocks[0].items():
                killers = sparse.block_diag((rows @ outside).reshape(-1, size, size))
                products = sparse.csr_array(sparse.kron(killers, sparse.eye_array(size)) @ rows @ self.matrix)
                program.require_zero(sparse.vstack([products.real, products.imag]))
        for index, blocks in enumerate(algebra.blocks):
            program.require_positive(_of(blocks, padded if index < 2 else self.matrix))
            if process.rejects and index <= len(process.transpositions):
                program.require_positive(_of(blocks, channel - accepted))
        for message, guess in zip(process.messages, others, strict=True):
            marginal = _masked(_within(support, process.inputs | message.outputs), channel)
            program.require_positive(_of(algebra.blocks[0], message.size * guess - marginal))
            program.require_zero(guess[[0]] - self.runs)


def _within(support: Array, systems: int) -> Array:
    """Which basis elements survive the trace over all other systems."""
    return support & ~systems == 0


def _masked(mask: Array, rows: Any) -> Any:
    return sparse.diags_array(mask.astype(float)) @ rows


def _of(blocks: Blocks, coordinates: Any) -> Blocks:
    """The blocks of the matrix whose coordinates are these rows."""
    return {size: rows @ coordinates for size, rows in blocks.items()}


def _extended(factor: Factor, copied: int, copies: int, count: int) -> Factor:
    """A factor with further copies of some of `count` systems. Its last operators exchange each with the original."""
    own = [system for system in factor.systems if copied >> system & 1]
    added = {system + count * copy: factor.systems[system] for copy in range(1, copies + 1) for system in own}
    systems, dim = {**factor.systems, **added}, math.prod(added.values())
    require_at_most(
        dim * factor.operators.shape[1], _MOST_ROWS, "rows in the extension of some fixed ops", "Use fewer."
    )
    exchanges = []
    for copy in range(1, copies + 1):
        exchange = np.eye(dim * factor.operators.shape[1]).reshape(*systems.values(), -1)
        for system in own:
            exchange = exchange.swapaxes(list(systems).index(system), list(systems).index(system + count * copy))
        exchanges.append(exchange.reshape(exchange.shape[-1], -1))
    return Factor(systems, np.concatenate([np.kron(factor.operators, np.eye(dim)), exchanges]))
