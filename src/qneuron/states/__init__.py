"""Quantum states: labels, families, checks, measures and file readers."""
