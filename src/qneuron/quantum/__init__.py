"""Quantum states, Pauli strings, gates, channels and the measures that describe them."""
