"""Plot the best filters on six Werner pairs against the best bilocal Clifford protocol, over the pairs' fidelity F.

python records/werner_curve.py docs/images/werner6.png
"""

import itertools
import sys

import numpy as np
from matplotlib.figure import Figure

import qneuron as qn

PAIRS, FIDELITIES = 6, np.linspace(0.55, 0.95, 9).round(2)


def clifford_optimum(fidelity):
    """The best fidelity from measuring the stabilisers of any [[n, 1]] code, by trying them all.

    Up to local gates, such a code is half of a graph state's stabilisers: the products x with x·c even, for some c.
    """
    words, edges = np.arange(2**PAIRS), list(itertools.combinations(range(PAIRS), 2))
    graphs = np.arange(2 ** len(edges))[:, None]
    z_part = np.zeros((len(graphs), len(words)), int)
    for number, (a, b) in enumerate(edges):
        z_part ^= (graphs >> number & 1) * ((words >> a & 1) << b | (words >> b & 1) << a)
    weights, halves = np.bitwise_count(words | z_part), 1.0 - np.bitwise_count(words[:, None] & words[1:]) % 2
    harmless = fidelity ** (PAIRS - weights) * ((1 - fidelity) / 3) ** weights @ halves
    success = ((4 * fidelity - 1) / 3) ** weights @ halves / 2 ** (PAIRS - 1)
    return (harmless / success).max()


if __name__ == "__main__":
    task = qn.load_task("distill_werner")
    ours = np.array([qn.train(task.with_params(n=PAIRS, F=each), seed=1).cost for each in FIDELITIES])
    clifford = 1 - np.array([clifford_optimum(each) for each in FIDELITIES])
    for row in zip(FIDELITIES, 1 - clifford, 1 - ours, strict=True):
        print("F {:.2f}  Clifford {:.9f}  filters {:.9f}".format(*row))
    figure = Figure((8, 2.8), layout="constrained")
    left, right = figure.subplots(1, 2)
    left.semilogy(FIDELITIES, clifford, color="gray", label="best Clifford protocol")
    left.semilogy(FIDELITIES, ours, "o", label="trained filters")
    left.set(xlabel="fidelity F of the six pairs", ylabel="infidelity of the pair that is kept")
    left.legend(frameon=False)
    right.plot(FIDELITIES, 100 * (1 - ours / clifford), "o-")
    right.set(xlabel="fidelity F of the six pairs", ylabel="% less infidelity than Clifford", ylim=(0, None))
    figure.savefig(sys.argv[1], dpi=110)
