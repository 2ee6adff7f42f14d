"""A Hopfield memory of repeat-until-success neurons (Cao, Guerreschi and Aspuru-Guzik)."""

from qneuron.applications.hopfield.memory import Hopfield
from qneuron.applications.hopfield.recall import Recall

__all__ = ["Hopfield", "Recall"]
