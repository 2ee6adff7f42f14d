"""A Hopfield memory of repeat-until-success neurons (Cao, Guerreschi and Aspuru-Guzik)."""

from qneuron.recipes.hopfield.memory import Hopfield
from qneuron.recipes.hopfield.recall import Recall

__all__ = ["Hopfield", "Recall"]
