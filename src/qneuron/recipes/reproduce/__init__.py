"""The experiments of Wan et al. and of Cao et al., one module each."""

from qneuron.recipes.reproduce.papers import reproduce

__all__ = ["reproduce"]
