"""Reading a saved model with the standard library and NumPy alone, by the format in docs/model-file.md."""

import json
import math
import zipfile

import numpy as np


def read_task(path):
    """The tables of the model's task."""
    with zipfile.ZipFile(path) as archive:
        document, data = archive.read("document.json"), archive.read("arrays.bin")

    def with_arrays(table):
        if (array := table.get("$array")) is None:
            return table
        return np.frombuffer(data, array["dtype"], math.prod(array["shape"]), array["offset"]).reshape(array["shape"])

    return json.loads(document, object_hook=with_arrays)["task"]


def read(path):
    """The model's parameters, and the ops of its network that have a name, by that name."""
    task = read_task(path)
    return task.get("params", {}), {op["name"]: op for op in task["network"]["ops"] if "name" in op}


def isometry(matrices):
    """A matrix, or a stack of them, once it is seen to obey V†V = I."""
    product = matrices.conj().swapaxes(-1, -2) @ matrices
    if np.abs(product - np.eye(matrices.shape[-1])).max() > 1e-10:
        raise ValueError("this is not an isometry")
    return matrices
