"""A stand-in for CuPy that computes with NumPy but is as strict as a card: host and device arrays never mix."""

from types import SimpleNamespace

import numpy as np

transfers = []
"""The bytes of each copy between the host and the device."""


def _unwrap(value):
    if isinstance(value, np.ndarray):
        raise TypeError("a host array was given to the device")
    if isinstance(value, list | tuple):
        return type(value)(map(_unwrap, value))
    return value._array if isinstance(value, DeviceArray) else value


def _wrap(value):
    return DeviceArray(np.asarray(value)) if isinstance(value, np.ndarray | np.generic) else value


def _lifted(function):
    return lambda *args, **keys: _wrap(function(*_unwrap(args), **{key: _unwrap(value) for key, value in keys.items()}))


class DeviceArray(np.lib.mixins.NDArrayOperatorsMixin):
    def __init__(self, array):
        self._array = array

    def __array__(self, *args, **keys):
        raise TypeError("a device array was used on the host")

    def __array_ufunc__(self, ufunc, method, *args, **keys):
        return _lifted(getattr(ufunc, method))(*args, **keys)

    def __array_function__(self, function, types, args, keys):
        return _lifted(function)(*args, **keys)

    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        value = getattr(self._array, name)
        return _lifted(value) if callable(value) else _wrap(value)

    def __pow__(self, exponent):
        """CuPy before 14.2 takes every complex power through the logarithm."""
        with np.errstate(all="ignore"):
            complex_power = self._array.dtype.kind == "c"
            return _wrap(np.exp(exponent * np.log(self._array)) if complex_power else self._array**exponent)

    def __getitem__(self, key):
        return _wrap(self._array[key])

    def __setitem__(self, key, value):
        self._array[key] = _unwrap(value)

    def __len__(self):
        return len(self._array)

    def __float__(self):
        return float(self._array)

    def take(self, indices, axis=None, out=None):
        return _lifted(self._array.take)(indices, axis, out)


def asarray(array):
    if isinstance(array, DeviceArray):
        return array
    transfers.append(np.asarray(array).nbytes)
    return DeviceArray(np.array(array))


def asnumpy(array):
    transfers.append(array.nbytes)
    return array._array.copy()


def matmul(a, b, *, out=None):
    return np.matmul(a, b, out=out)


array = asarray
_runtime = SimpleNamespace(memGetInfo=lambda: (1 << 33, 1 << 33), CUDARuntimeError=RuntimeError)
cuda = SimpleNamespace(is_available=lambda: True, runtime=_runtime)
empty, zeros, ones, full, add, multiply, conjugate, positive, exp, copyto = map(
    _lifted, (np.empty, np.zeros, np.ones, np.full, np.add, np.multiply, np.conjugate, np.positive, np.exp, np.copyto)
)
