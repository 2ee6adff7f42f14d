"""Diagrams, summaries, plots and reports."""
