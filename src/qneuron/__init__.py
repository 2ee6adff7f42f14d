"""Quantum neural networks that take and give quantum states: train, bound, explain, simplify and export them."""

import lazy_loader

# The public names are listed in __init__.pyi. Each is imported on first use, so that a command starts quickly.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
