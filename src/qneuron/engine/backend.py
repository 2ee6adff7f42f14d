"""Where arrays live, and at what precision."""

from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any, Literal

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, require
from qneuron.quantum.linalg import Array


class Backend:
    """An array namespace, NumPy or CuPy, and the precision of the tensors in it."""

    def __init__(self, name: Literal["cpu", "gpu"] = "cpu", precision: Literal["double", "single"] = "double") -> None:
        self.on_host = name == "cpu"
        self.xp: Any = np if self.on_host else _cupy()
        self.single = precision == "single"
        self.real: type = np.float32 if self.single else np.float64
        self.complex: type = np.complex64 if self.single else np.complex128
        self.entry_bytes = 8 if self.single else 16

    def put(self, array: Array) -> Array:
        """A host array as a contiguous tensor here."""
        dtype = self.complex if array.dtype.kind == "c" else self.real
        return self.xp.asarray(np.asarray(array, dtype, order="C"))

    def get(self, array: Array) -> Array:
        """An array from here on the host. On the host it is not copied."""
        return array if self.on_host else self.xp.asnumpy(array)

    @property
    def matmul(self) -> Callable[[Array, Array, Array], object]:
        """`matmul(a, b, out)`. CuPy's takes `out` by name only."""
        return np.matmul if self.on_host else lambda a, b, out: self.xp.matmul(a, b, out=out)

    def memory(self) -> int:
        """The bytes that a plan may use."""
        return limits.memory() if self.on_host else int(0.9 * self.xp.cuda.runtime.memGetInfo()[1])


HOST = Backend()


def _cupy() -> ModuleType:
    cupy = require("cupy", "gpu")
    with suppress(cupy.cuda.runtime.CUDARuntimeError):  # Some releases raise where there is no driver.
        if cupy.cuda.is_available():
            return cupy
    raise QneuronError('CuPy finds no GPU on this machine. Use device "cpu", or check the driver with nvidia-smi.')
