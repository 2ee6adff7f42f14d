"""Whole jobs that are built on the verbs: autoencoders, a classifier and a Hopfield memory."""
