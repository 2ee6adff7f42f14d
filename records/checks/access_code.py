"""The worst and the mean success probability of a model of access_code_worst or access_code_mean, in plain NumPy."""

import itertools
import sys

import numpy as np
from model_file import isometry, read


def score(path):
    params, ops = read(path)
    strings = np.array(list(itertools.product((0, 1), repeat=params["n"])))
    decoders = isometry(ops["decode"]["matrix"])
    dim = decoders.shape[-1]
    # The qubits that are sent come first in each ket, and any ancillas last. The first qubit is the guess.
    kets = isometry(ops["encode"]["matrix"])[:, :, 0].reshape(len(strings), dim, -1)
    reads_one = (np.abs(np.einsum("yab,xbe->xyae", decoders[:, dim // 2 :], kets)) ** 2).sum((2, 3))
    success = np.where(strings == 1, reads_one, 1 - reads_one)
    return success.min(), success.mean()


if __name__ == "__main__":
    print(*score(sys.argv[1]))
