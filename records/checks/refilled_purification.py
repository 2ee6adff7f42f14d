"""The exact fidelity of the best Clifford circuit with the layout of Expedient, by enumeration, in plain NumPy.

The layout has two rounds. In each, both parties apply a gate to the pairs (1, 2) and then to (2, 3), and measure pairs
2 and 3, which are then refilled. Expedient and Krastanov et al.'s evolved circuit of five pairs both have this layout.
A Bell pair is held as the probabilities of its Pauli error, numbered I = 0, X = 1, Z = 2 and Y = 3.
"""

import itertools

import numpy as np

WERNER, GATE_ERROR, READOUT_ERROR = np.array([0.9, 0.1 / 3, 0.1 / 3, 0.1 / 3]), 0.01, 0.01
ROTATIONS = [[0, *order] for order in itertools.permutations((1, 2, 3))]


def bilateral_cnot(errors):
    """On the last two axes: X spreads to the target, Z to the control, and either party's gate may depolarise."""
    control, target = np.indices((4, 4))
    moved, intact = errors[..., control ^ (target & 2), target ^ (control & 1)], (1 - GATE_ERROR) ** 2
    return intact * moved + (1 - intact) * errors.sum((-2, -1), keepdims=True) / 16


def agreement(basis):
    """For each error, the probability that the parties' readouts in one basis agree."""
    flip = 2 * READOUT_ERROR * (1 - READOUT_ERROR)
    return np.where(np.isin(range(4), (0, basis)), 1 - flip, flip)


def after_a_round(pairs):
    """The accepted part of each kept pair (..., 4), for every choice of rotations and bases."""
    for first, second, basis_2, basis_3 in itertools.product(ROTATIONS, ROTATIONS, (1, 2, 3), (1, 2, 3)):
        two = bilateral_cnot(pairs[..., first, None] * WERNER)
        yield bilateral_cnot(two[..., second, None] * WERNER) @ agreement(basis_3) @ agreement(basis_2)


def best_fidelity(rounds):
    """The highest fidelity after so many rounds. One round is double selection."""
    pairs = WERNER
    for _ in range(rounds):
        pairs = np.array(list(after_a_round(pairs)))
    return (pairs[..., 0] / pairs.sum(-1)).max()


if __name__ == "__main__":
    print(f"one round {best_fidelity(1):.6f}, two rounds {best_fidelity(2):.6f}")
