"""State that a checkpoint can keep."""

from typing import Any, ClassVar, Protocol

import numpy as np

from qneuron.quantum.linalg import Array


class Arrays(Protocol):
    """An array library, and the way from its arrays to NumPy's."""

    xp: Any

    def get(self, array: Array) -> Array:
        """An array on the host."""


class Stateful:
    """An object whose public attributes, arrays and numbers, are all the state that it has."""

    settings: ClassVar[tuple[str, ...]] = ()
    """The public attributes that never change, and so are no part of the state."""

    def snapshot(self, backend: Arrays) -> dict[str, Any]:
        """The state, as JSON values and arrays."""
        names = (name for name in vars(self) if not name.startswith("_") and name not in self.settings)
        return {name: _saved(getattr(self, name), backend) for name in names}

    def restore(self, state: dict[str, Any], backend: Arrays) -> None:
        """Take up the state of another object that was built in the same way."""
        for name, (kind, value) in state.items():
            if kind == "object":
                getattr(self, name).restore(value, backend)
            elif kind == "generator":
                getattr(self, name).bit_generator.state = value
            elif kind in ("array", "device"):
                setattr(self, name, (np if kind == "array" else backend.xp).array(value))
            else:
                setattr(self, name, value.tolist() if kind == "floats" else value)


def _saved(value: Any, backend: Arrays) -> tuple[str, Any]:
    if isinstance(value, Stateful):
        return "object", value.snapshot(backend)
    if isinstance(value, np.random.Generator):
        return "generator", value.bit_generator.state
    if isinstance(value, float | list):
        return "floats", np.array(value, float)  # JSON has no infinity.
    if isinstance(value, np.ndarray):
        return "array", value
    return ("device", backend.get(value)) if hasattr(value, "shape") else ("plain", value)
