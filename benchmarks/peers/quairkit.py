"""A comb that inverts a qubit gate from four calls, with three ancillas, in QuAIRKit. It prints its seconds.

The 60 rotations of the icosahedron are a unitary 5-design, so their mean is the exact one.
"""

import sys
import time

import numpy as np
import quairkit
import torch
from scipy.optimize import minimize
from scipy.spatial.transform import Rotation

CALLS, QUBITS = 4, [0, 1, 2, 3]


class Reached(Exception):
    pass


def solve(goal):
    x, y, z, w = Rotation.create_group("I").as_quat().T
    gates = torch.tensor(np.array([[w - 1j * z, -y - 1j * x], [y - 1j * x, w + 1j * z]]).transpose(2, 0, 1))
    comb = quairkit.Circuit(len(QUBITS))
    comb.universal_qudits(QUBITS)
    for _ in range(CALLS):
        comb.oracle(gates, 0)
        comb.universal_qudits(QUBITS)
    comb.oracle(gates, 0)  # With this one, the whole should be the identity.
    weights = list(comb.parameters())

    def cost(vector):
        torch.nn.utils.vector_to_parameters(torch.tensor(vector), weights)
        kraus = comb.matrix.reshape(-1, 2, 8, 2, 8)[..., 0]
        value = 2 / 3 * (1 - torch.einsum("uiai->ua", kraus).abs().square().sum(1).mean() / 4)
        if value <= goal:
            raise Reached
        return value.item(), torch.nn.utils.parameters_to_vector(torch.autograd.grad(value, weights)).numpy()

    start, options = torch.nn.utils.parameters_to_vector(weights).detach().numpy(), {"ftol": 1e-12, "gtol": 1e-10}
    minimize(cost, start, jac=True, method="L-BFGS-B", options=options | {"maxcor": 30, "maxiter": 5000})


if __name__ == "__main__":
    torch.set_num_threads(1)  # Threads only slow these small matrices.
    quairkit.set_dtype("complex128")
    quairkit.set_seed(int(sys.argv[3]))
    began = time.perf_counter()
    try:
        while True:
            solve(float(sys.argv[2]))
    except Reached:
        print(time.perf_counter() - began)
