"""Two solvers that propose dual vectors z for the program: minimise c·x, with x₀ = 1 and Ax in a cone.

A certificate pays for every error in Aᵀz = c. General conic solvers leave about 1e-7 there on the degenerate programs
of quantum information, so small programs have an interior-point method of their own, which leaves only rounding error.
"""

import math
import signal
from collections.abc import Generator, Iterator, Mapping
from typing import Any

import numpy as np
from scipy import linalg, sparse

from qneuron.errors import require
from qneuron.quantum.linalg import Array, dagger

_STEPS = 80
_TO_BOUNDARY = 0.97
_SCS_SETTINGS = {"verbose": False, "eps_abs": 1e-10, "eps_rel": 1e-10, "normalize": False, "adaptive_scale": False}
_ROUNDS = (0.1, 0.3, 0.6)  # The fraction of SCS's steps in each.
_FAVOUR = 20


def interior_point(cost: Array, equalities: Any, stacks: Mapping[int, Any]) -> Iterator[Array]:
    """The dual iterates of Mehrotra's predictor-corrector method, with the scaling of Nesterov and Todd.

    `equalities` are the rows of A that vanish. `stacks` has, for each n, those that form positive n × n matrices.
    """
    equalities = equalities.toarray()
    left, values, right = np.linalg.svd(equalities[:, 1:], full_matrices=len(equalities) < len(cost))
    rank = np.count_nonzero(values > 1e-10 * values.max(initial=0))
    inverse = (right[:rank].T / values[:rank]) @ left[:, :rank].T
    # The equalities hold at x = basis · (1, y), for any y.
    basis = linalg.block_diag(1, right[rank:].T)
    basis[1:, 0] = -inverse @ equalities[:, 0]
    cones = [_Cone((rows @ basis).reshape(-1, size, size, basis.shape[1])) for size, rows in stacks.items()]
    point, goal = np.eye(basis.shape[1])[0], (cost @ basis)[1:]
    order = sum(cone.levels.size for cone in cones)
    for _ in range(_STEPS):
        duals = [cone.dual.ravel() for cone in cones]
        rest = cost - sum(rows.T @ dual for rows, dual in zip(stacks.values(), duals, strict=True))
        yield np.concatenate([rest[1:] @ inverse, *duals])
        gap = sum((cone.levels**2).sum() for cone in cones)
        if gap < 1e-13:
            return
        forms = np.concatenate([cone.scaled_forms() for cone in cones]).T
        levels = np.concatenate([cone.packed(cone.diagonal) for cone in cones])
        error, forms = point @ forms - levels, forms[1:]
        # Near the end the normal equations are too ill-conditioned to be written out.
        factor = linalg.cholesky(forms @ forms.T) if gap > 1e-4 else np.linalg.qr(forms.T, mode="r")
        splits = np.cumsum([cone.entries for cone in cones])[:-1]
        target = -levels
        for corrects in (False, True):
            move, dual = np.zeros(len(goal)), target - error
            for _ in range(3):  # Iterative refinement.
                change = linalg.cho_solve((factor, False), forms @ dual - (rest @ basis)[1:], check_finite=False)
                move, dual = move + change, dual - change @ forms
            steps = [
                [cone.unpacked(part) for cone, part in zip(cones, np.split(step, splits), strict=True)]
                for step in (target - dual, dual)
            ]
            if not np.isfinite(move).all():
                return
            first, second = (min(map(_Cone.longest, cones, step)) for step in steps)
            if not corrects:
                reached = (levels + first * (target - dual)) @ (levels + second * dual)
                mean = max(reached / gap, 0.1) ** 3 * gap / order
                target = np.concatenate([cone.target(mean, *pair) for cone, *pair in zip(cones, *steps, strict=True)])
        if gap < 1e-8 and max(first, second) < 0.1:
            return
        point[1:] += first * move
        for cone, slack, dual in zip(cones, *steps, strict=True):
            cone.advance(first * slack, second * dual)


class _Cone:
    """A stack of positive matrices S, and their duals Z, in the scaling T for which T S Tᵀ = T⁻ᵀ Z T⁻¹ is diagonal.

    S is linear in the variables, by `forms` of shape (matrix, row, column, variable).
    """

    def __init__(self, forms: Array) -> None:
        count, size, _, _ = forms.shape
        self._forms, self.levels, self.scaling = forms, np.ones((count, size)), np.tile(np.eye(size), (count, 1, 1))
        self._rows, self._columns = np.triu_indices(size)
        self._factors = np.where(self._rows == self._columns, 1, math.sqrt(2))
        self.entries = count * len(self._rows)

    @property
    def diagonal(self) -> Array:
        return self.levels[:, None] * np.eye(self.levels.shape[1])

    @property
    def dual(self) -> Array:
        return dagger(self.scaling) @ self.diagonal @ self.scaling

    def scaled_forms(self) -> Array:
        """The matrix that takes the variables to T S Tᵀ, packed."""
        count, size, _, variables = self._forms.shape
        half = (self.scaling @ self._forms.reshape(count, size, -1)).reshape(self._forms.shape)
        rows = np.concatenate([self.scaling[:, row:] @ half[:, row] for row in range(size)], 1)
        rows *= self._factors[:, None]
        return rows.reshape(-1, variables)

    def packed(self, matrices: Array) -> Array:
        """A stack of symmetric matrices as a vector with the same inner products."""
        return (matrices[:, self._rows, self._columns] * self._factors).ravel()

    def unpacked(self, vector: Array) -> Array:
        matrices = np.empty(self.scaling.shape)
        matrices[:, self._rows, self._columns] = vector.reshape(len(matrices), -1) / self._factors
        matrices[:, self._columns, self._rows] = matrices[:, self._rows, self._columns]
        return matrices

    def longest(self, step: Array) -> float:
        """The fraction of a step that stays inside the cone."""
        lowest = np.linalg.eigvalsh(step / np.sqrt(self.levels[:, None] * self.levels[:, :, None])).min()
        return _TO_BOUNDARY / max(-lowest, _TO_BOUNDARY)

    def target(self, mean: float, slack: Array, dual: Array) -> Array:
        """The sum of the two steps that leads to SZ = mean · I, given a guess at each."""
        wanted = 2 * mean * np.eye(slack.shape[1]) - 2 * self.diagonal**2 - slack @ dual - dual @ slack
        return self.packed(wanted / (self.levels[:, None] + self.levels[:, :, None]))

    def advance(self, slack: Array, dual: Array) -> None:
        first, second = np.linalg.cholesky(self.diagonal + slack), np.linalg.cholesky(self.diagonal + dual)
        left, self.levels, _ = np.linalg.svd(dagger(second) @ first)
        self.scaling = dagger(second @ left) / np.sqrt(self.levels[:, :, None]) @ self.scaling


def splitting(cost: Array, equalities: Any, stacks: Mapping[int, Any], steps: int) -> Generator[Array, None, bool]:
    """Dual vectors from SCS, whose steps are cheap enough for larger programs. Returns whether it converged.

    Left to itself SCS balances the errors of x and z, but only that of z costs a certificate anything. So each round
    sets its scale from the sizes of the last round's iterates, in favour of z.
    """
    parts, sizes = [sparse.eye_array(equalities.shape[0])], []
    for size, rows in stacks.items():
        first, second = np.triu_indices(size)
        values = np.tile(np.where(first == second, 0.5, math.sqrt(0.5)), 2)
        indices = np.tile(np.arange(len(first)), 2), np.r_[first * size + second, second * size + first]
        count = rows.shape[0] // size**2
        parts.append(sparse.kron(sparse.eye_array(count), sparse.coo_array((values, indices), (len(first), size**2))))
        sizes += [size] * count
    packing = sparse.block_diag(parts, "csr")
    packed = sparse.csc_matrix(packing @ sparse.vstack([equalities, *stacks.values()]))
    data = {"A": -packed[:, 1:], "b": packed[:, 0].toarray().ravel(), "c": cost[1:]}
    cones = {"z": equalities.shape[0], "l": sizes.count(1), "s": [size for size in sizes if size > 1]}
    scs, start = require("scs", "bounds"), dict[str, Array]()
    scale = 0.3 * np.linalg.norm(cost[1:]) * len(cost) / (packed.data @ packed.data)
    for fraction in _ROUNDS:
        most = math.ceil(fraction * steps)
        answer = scs.SCS(data, cones, scale=max(scale, 1e-9), max_iters=most, **_SCS_SETTINGS).solve(**start)
        if answer["info"]["status"] == "interrupted":  # SCS catches Ctrl-C itself.
            signal.raise_signal(signal.SIGINT)
        start = {name: np.nan_to_num(answer[name], posinf=0, neginf=0) for name in "xys"}
        yield packing.T @ start["y"]
        if answer["info"]["iter"] < most:
            return True
        scale = np.linalg.norm(start["y"][cones["z"] :]) / (np.linalg.norm(start["s"]) or 1) / _FAVOUR
    return False
