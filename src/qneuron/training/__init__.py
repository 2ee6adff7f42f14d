"""Training: one loop, small optimisers, further starts, shots, checkpoints and executors."""
