"""Whole jobs: autoencoders, a classifier, Hopfield memory, a photonic chip, and the papers' experiments."""
