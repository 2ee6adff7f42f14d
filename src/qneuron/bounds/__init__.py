"""Baselines, and floors on the cost."""
