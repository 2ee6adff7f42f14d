"""Handing a network to other tools: Qiskit, OpenQASM, PennyLane, photonics, PyTorch and JAX."""
