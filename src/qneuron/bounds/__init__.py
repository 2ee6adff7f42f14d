"""Baselines, and lower bounds on the cost."""
