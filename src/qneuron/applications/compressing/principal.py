"""The principal components of a set of states: the eigenvectors of the mean state ρ̄ = Σ w_s ρ_s."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from qneuron.quantum.linalg import Array, dagger
from qneuron.quantum.mps import MPS, absorbed
from qneuron.quantum.states import States
from qneuron.tasks.data import Samples

_NEGLIGIBLE = 1e-13  # The weight that may be dropped at one bond of a chain.
_LARGEST_BOND = 256


class PrincipalComponents:
    """The mean state's eigenvalues, in falling order, and as many of its eigenvectors as are asked for."""

    eigenvalues: Array
    unresolved = 0.0
    """Weight that is missing from the eigenvalues."""

    def __init__(self, samples: Samples) -> None:
        self.samples, self.qubits = samples, len(samples.inputs.dims)

    def states(self, count: int) -> States:
        """The leading eigenvectors. Past the rank they go on in any orthonormal way."""
        raise NotImplementedError

    def upper_bound(self, bottleneck: int) -> float:
        """The weight of the 2^bottleneck leading eigenvectors."""
        return min(float(self.eigenvalues[: 2**bottleneck].sum()) + self.unresolved, 1.0)

    @property
    def constant(self) -> float:
        """The largest eigenvalue, which is the mean fidelity of its eigenvector with the states."""
        return min(float(self.eigenvalues[0]), 1.0)


class VectorComponents(PrincipalComponents):
    """For kets or density matrices. With fewer kets than amplitudes, only their Gram matrix is diagonalised."""

    def __init__(self, samples: Samples) -> None:
        from scipy.linalg.blas import zherk

        super().__init__(samples)
        states, weights = samples.inputs, samples.sample_weights
        self._kets = states.kets if states.pure and len(samples) < 2**self.qubits else None
        if self._kets is not None:
            matrix = zherk(1, self._kets.T, trans=2, lower=True) * np.sqrt(np.outer(weights, weights))
        elif states.pure:
            matrix = (states.kets.T * weights) @ states.kets.conj()
        else:
            matrix = np.tensordot(weights, states.rho, 1)
        values, vectors = np.linalg.eigh(matrix)
        self.eigenvalues, self._vectors = values[::-1].clip(min=0), vectors.T[::-1]

    def states(self, count: int) -> States:
        from scipy.linalg import qr

        rows = self._vectors[:count]
        if self._kets is not None:
            coefficients = np.zeros((count, len(self._kets)), complex)
            coefficients[: len(rows)] = rows * np.sqrt(self.samples.sample_weights)
            rows = qr((coefficients @ self._kets).T, mode="economic", overwrite_a=True, check_finite=False)[0].T
        return States([2] * self.qubits, [np.ascontiguousarray(rows, complex)])


class ChainComponents(PrincipalComponents):
    """For matrix product states. The eigenvectors are matrix product states too, and differ only in their last site."""

    def __init__(self, samples: Samples) -> None:
        super().__init__(samples)
        self.chain = MPS.product(samples.inputs.factors, samples.inputs.dims)
        self._sweep(2)

    def states(self, count: int) -> States:
        if len(self._last) < count:
            self._sweep(count)
        return States(self.chain.dims, [MPS([*self._shared, self._last[:count]])])

    def renormalised(self, kept: Callable[[int, Array], int]) -> tuple[list[Array], Array]:
        """Take up the sites in turn, and keep the likeliest states of the mean state on those so far.

        `kept` says how many, from the site's index and their probabilities. Gives each site's eigenvectors as columns,
        in falling order, and the eigenvalues at the last site.
        """
        block, bases = np.sqrt(self.samples.sample_weights)[:, None, None], []
        for index, (site, centre) in enumerate(zip(self.chain.sites, self.chain.centres, strict=True)):
            block = absorbed(block, site)
            columns = (block @ centre).swapaxes(0, 1).reshape(block.shape[1], -1)
            values, vectors = np.linalg.eigh(columns @ dagger(columns))
            values, vectors = values[::-1].clip(min=0), vectors[:, ::-1]
            count = kept(index, values)
            bases.append(np.eye(len(values)) if count >= len(values) and index < self.qubits - 1 else vectors)
            block = dagger(bases[-1][:, :count]) @ block
        return bases, values

    def _sweep(self, count: int) -> None:
        def kept(_: int, values: Array) -> int:
            return max(min(int((np.cumsum(values[::-1]) > _NEGLIGIBLE).sum()), _LARGEST_BOND), count)

        bases, self.eigenvalues = self.renormalised(kept)
        self.unresolved = max(1 - float(self.eigenvalues.sum()), 0.0)
        self._shared = [
            basis[:, : len(following) // 2].reshape(1, len(basis) // 2, 2, -1) for basis, following in pairwise(bases)
        ]
        self._last = bases[-1].T.reshape(len(bases[-1]), -1, 2, 1)


def principal_components(samples: Samples) -> PrincipalComponents:
    """The components of some samples, in the form that suits them."""
    return ChainComponents(samples) if samples.inputs.has_mps else VectorComponents(samples)
