"""The one simulator: a network becomes tensors, tensors become a plan, and a plan gives values and gradients."""
