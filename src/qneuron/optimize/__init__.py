"""Optimisers on manifolds. They know nothing of networks or tasks."""
