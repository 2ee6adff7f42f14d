"""Quantum neural networks that take and give quantum states: train, bound, explain, simplify and export them."""

import importlib

import lazy_loader

from qneuron import notebook

# The public names are listed in __init__.pyi. Each is imported on first use, so that a command starts quickly.
__getattr__, _, _names = lazy_loader.attach_stub(__name__, __file__)

# These need an extra, which `help(qneuron)` and `import *` must not.
__all__ = [name for name in _names if name not in ("JaxFunction", "RUSClassifier", "TorchModule")]

notebook.renderer = lambda subject: importlib.import_module("qneuron.viz.notebook").shown(subject)


def __dir__() -> list[str]:
    return list(__all__)
