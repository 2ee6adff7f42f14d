"""State that a checkpoint can keep."""

from typing import Any

import numpy as np

from qneuron.engine.backend import Backend


class Stateful:
    """An object whose public attributes, arrays and numbers, are all the state that it has."""

    def snapshot(self, device: Backend) -> dict[str, Any]:
        """The state, as JSON values and arrays."""
        return {name: _kept(value, device) for name, value in vars(self).items() if not name.startswith("_")}

    def restore(self, state: dict[str, Any], device: Backend) -> None:
        """Take up the state of another object that was built in the same way."""
        for name, (kind, value) in state.items():
            if kind == "object":
                getattr(self, name).restore(value, device)
            elif kind == "generator":
                getattr(self, name).bit_generator.state = value
            elif kind in ("array", "device"):
                setattr(self, name, (np if kind == "array" else device.xp).array(value))
            else:
                setattr(self, name, value.tolist() if kind == "floats" else value)


def _kept(value: Any, device: Backend) -> tuple[str, Any]:
    if isinstance(value, Stateful):
        return "object", value.snapshot(device)
    if isinstance(value, np.random.Generator):
        return "generator", value.bit_generator.state
    if isinstance(value, float | list):
        return "floats", np.array(value, float)  # JSON has no infinity.
    if isinstance(value, np.ndarray):
        return "array", value
    return ("device", device.get(value)) if hasattr(value, "shape") else ("plain", value)
