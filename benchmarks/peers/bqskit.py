"""BQSKit on one unitary: python -m benchmarks.peers.bqskit FILE LEVEL COUPLING. Starting its runtime is not timed."""

import itertools
import json
import sys

import numpy as np
import psutil
from bqskit import MachineModel, compile
from bqskit.compiler import Compiler
from bqskit.ir.gates import CNOTGate


def cpu_seconds():
    """The CPU time of this process and of BQSKit's runtime."""
    return sum(sum(each.cpu_times()[:2]) for each in [psutil.Process(), *psutil.Process().children(recursive=True)])


if __name__ == "__main__":
    unitary, level = np.load(sys.argv[1]), int(sys.argv[2])
    qubits = len(unitary).bit_length() - 1
    machine = MachineModel(qubits, list(itertools.pairwise(range(qubits))) if sys.argv[3] == "line" else None)
    with Compiler(num_workers=1) as compiler:
        compile(np.eye(2), compiler=compiler)
        began = cpu_seconds()
        circuit = compile(unitary, machine, optimization_level=level, max_synthesis_size=4, compiler=compiler, seed=1)
        print(json.dumps({"cnots": circuit.count(CNOTGate()), "seconds": cpu_seconds() - began}))
