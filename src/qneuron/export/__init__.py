"""Handing a network to other tools: Qiskit, OpenQASM, PennyLane, PyTorch and JAX."""
