"""A short encoder for a stabiliser code of distance 3: python records/encoders.py 8,3,3 encoder.qnn.

The task is to keep the logical qubits through depolarising noise. It starts from the textbook code, with its encoder as
one matrix, and `simplify` may move to any circuit that does as well.
"""

import sys

import numpy as np
import stim

import qneuron as qn

CODES = {
    "5,1,3": "XZZXI IXZZX XIXZZ ZXIXZ",
    "7,1,3": "IIIXXXX IXXIIXX XIXIXIX IIIZZZZ IZZIIZZ ZIZIZIZ",
    "8,3,3": "XXXXXXXX ZZZZZZZZ IXIXYZYZ IXZYIXZY IYXZXZIY",
}


def memory_task(generators):
    """Encode, noise, decode, measure the syndrome on the first qubits, and undo its single error on the others."""
    tableau = stim.Tableau.from_stabilizers(map(stim.PauliString, generators), allow_underconstrained=True)
    rough = tableau.to_unitary_matrix(endian="big")
    encoder = np.round(rough / np.abs(rough).max()).astype(complex)
    wires, checks = [f"q{number}" for number in range(len(tableau))], len(generators)
    ancillas, logical = wires[:checks], wires[checks:]
    table = np.tile(np.eye(2 ** len(logical), dtype=complex), (2**checks, 1, 1))
    for error in stim.PauliString.iter_all(len(wires), min_weight=1, max_weight=1):
        decoded = tableau.inverse()(error)
        syndrome = np.ravel_multi_index(decoded.to_numpy()[0][:checks].astype(int), [2] * checks)
        table[syndrome] = decoded[checks:].to_unitary_matrix(endian="big")
    encode = qn.Unitary(wires, encoder / np.linalg.norm(encoder[0]), name="encode")
    ops = [encode, qn.Noise(wires, "depolarize", 0.02), encode.replace(inverse=True), qn.Dephase(ancillas)]
    network = qn.Network(logical, logical, [*ops, qn.Switch(ancillas, logical, table)])
    return qn.Task(network, qn.Data("haar"), qn.FidelityCost())


if __name__ == "__main__":
    network = qn.simplify(memory_task(CODES[sys.argv[1]].split()), seed=1).network
    gates = network.ops[: [op.kind for op in network.ops].index("noise")]
    encoder = qn.Model(qn.Network(network.inputs, list(network.wires), gates))
    encoder.save(sys.argv[2])
    print(qn.to_circuit(encoder).counts.cnots, "CNOTs")
