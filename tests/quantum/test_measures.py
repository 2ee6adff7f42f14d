"""Entropies of wide states, against SciPy's matrix logarithm."""

import numpy as np
import pytest
from scipy.linalg import block_diag, logm

from qneuron.quantum.measures import entropy_and_gradient


@pytest.mark.parametrize("banded", [False, True])
def test_the_entropy_of_a_matrix_with_zeros(banded):
    rng = np.random.default_rng(0)
    roots = [rng.normal(size=(size, size)) + 1j * rng.normal(size=(size, size)) for size in (1, 7, 7, 20, 35)]
    root = block_diag(*roots) + banded * np.eye(70, k=1) + 20 * np.eye(70)
    order = rng.permutation(70)
    rho = (root @ root.conj().T)[np.ix_(order, order)] / np.linalg.norm(root) ** 2
    values, gradients = entropy_and_gradient(np.stack([rho, np.eye(70) / 70]))
    assert values == pytest.approx([-np.trace(rho @ logm(rho)).real / np.log(2), np.log2(70)])
    assert np.allclose(gradients[0], -(logm(rho) + np.eye(70)) / np.log(2))
