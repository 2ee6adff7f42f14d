"""Matrix product states from an .npz file, a list of arrays, quimb or TeNPy. Neither library is imported."""

from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np

from qneuron import limits
from qneuron.errors import QneuronError, at, counted
from qneuron.files import reading
from qneuron.io.arrays import Source
from qneuron.quantum.linalg import Array
from qneuron.quantum.mps import MPS
from qneuron.quantum.states import States

_SHAPE = "(sample, left, physical, right)"


def is_mps(value: object) -> bool:
    """Whether a set of states is given as matrix product states."""
    if isinstance(value, Mapping):
        return value.get("layout") == "mps" or is_mps(value.get("array"))
    first = value[0] if isinstance(value, list | tuple) and value else value
    return _library(first) is not None


def read_mps(value: Any, dims: Sequence[int] | None = None) -> States:
    """The states, normalised, once their bonds have proved to match. `dims` are the wires that they must fit."""
    source = Source.of(value)
    if source.file is not None:
        with reading(source.file) as file:
            return _states([_checked(_named_arrays(file, source.key or ""))], source, dims)
    items = source.array if isinstance(source.array, list | tuple) else [source.array]
    if not is_mps(items):
        return _states([_checked(dict(enumerate(items)))], source, dims)
    stacks = []
    for number, item in enumerate(items, 1):
        with at(f"state {number}"):
            if (library := _library(item)) is None:
                raise QneuronError("it is not a matrix product state, and the first is. Give all in one form.")
            stacks.append(_checked(dict(enumerate(_TENSORS[library](item)))))
    return _states(stacks, source, dims)


def _named_arrays(file: IO[bytes], prefix: str) -> dict[str, Any]:
    """The arrays whose names start with a prefix, in natural order."""
    from qneuron.io.readers import natural_order
    from qneuron.io.readers.numpy_files import numpy_tree
    from qneuron.io.readers.trees import parsing

    advice = "Save one array for each site with numpy.savez."
    with parsing(f"it is cut off, damaged, or not an .npz file. {advice}"):
        if not isinstance(tree := numpy_tree(file), dict):
            raise QneuronError(f"it holds a single array. {advice}")
        arrays, entries = dict[str, Any](), 0
        for name in sorted((name for name in tree if name.startswith(prefix)), key=natural_order):
            arrays[name] = tree[name]()
            limits.require_array([entries := entries + np.size(arrays[name])])
        return arrays


def _states(stacks: list[list[Array]], source: Source, dims: Sequence[int] | None) -> States:
    if source.qubit_order == "little":
        stacks = [[site.swapaxes(1, 3) for site in reversed(sites)] for sites in stacks]
    dims = [site.shape[2] for site in stacks[0]] if dims is None else dims
    for sites in stacks:
        if len(sites) != len(dims):
            raise QneuronError(f"a chain of {counted(len(sites), 'site')} does not fit {counted(len(dims), 'wire')}.")
        for number, (site, dim) in enumerate(zip(sites, dims, strict=True), 1):
            if site.shape[2] != dim:
                raise QneuronError(
                    f"site {number} has dimension {site.shape[2]}, and its wire has {dim}. The axes are {_SHAPE}."
                )
    chains = [MPS.normalised(sites) for sites in stacks]
    return States(dims, [chains[0] if len(chains) == 1 else MPS.concatenate(chains)])


def _checked(arrays: Mapping[Any, Any]) -> list[Array]:
    """Copies of the tensors, each with four axes. Messages count the sites from 1, and give their names in a file."""
    if not arrays:
        raise QneuronError(f"it holds no sites. Give one array of shape {_SHAPE} for each.")
    sites: list[Array] = []
    samples, bond = 1, 1
    for number, (name, given) in enumerate(arrays.items(), 1):
        with at(f"site {number} ({name!r})" if isinstance(name, str) else f"site {number}"):
            site = _numbers(given)
            if site.shape[1] != bond:
                before = f"site {number - 1} has a right bond of {bond}" if sites else "an open chain starts with 1"
                raise QneuronError(f"its left bond is {site.shape[1]}, but {before}. The axes are {_SHAPE}.")
            if number == len(arrays) and site.shape[3] != 1:
                raise QneuronError(f"its right bond is {site.shape[3]}, but an open chain ends with 1.")
            if len(site) not in (1, samples) and samples > 1:
                raise QneuronError(f"it has {counted(len(site), 'sample')}, and an earlier site has {samples}.")
        samples, bond = max(samples, len(site)), site.shape[3]
        sites.append(site)
    return sites


def _numbers(given: Any) -> Array:
    try:
        site = np.array(given, complex if np.iscomplexobj(given) else float)
    except (TypeError, ValueError):
        raise QneuronError(f"it is not an array of numbers. Give one of shape {_SHAPE}.") from None
    if site.ndim not in (3, 4) or not site.size:
        raise QneuronError(f"it has shape {site.shape}. Give the axes {_SHAPE}.")
    if not np.isfinite(site).all():
        raise QneuronError("it holds a NaN or an infinity. Fix it.")
    return site if site.ndim == 4 else site[None]


def _library(item: object) -> str | None:
    packages = {str(base.__module__).partition(".")[0] for base in type(item).__mro__}
    return next((name for name in _TENSORS if name in packages and hasattr(item, "L")), None)


def _quimb_tensors(state: Any) -> list[Array]:
    """The axes are found by their names, since quimb keeps them in any order."""
    if not hasattr(state, "site_ind") or state.num_tensors != state.L or getattr(state, "cyclic", False):
        raise QneuronError("give a quimb MatrixProductState with open ends, and one tensor for each site.")
    tensors, arrays, left = [state[site] for site in range(state.L)], [], list[str]()
    for site, tensor in enumerate(tensors):
        physical = state.site_ind(site)
        right = [index for index in tensor.inds if index != physical and index not in left]
        if right and (site + 1 == len(tensors) or not set(right) <= set(tensors[site + 1].inds)):
            raise QneuronError(f"site {site + 1} has a bond that does not lead to the next site. Give an open chain.")
        data = np.asarray(tensor.transpose(*left, physical, *right).data)
        arrays.append(data.reshape(int(np.prod(data.shape[: len(left)])), data.shape[len(left)], -1))
        left = right
    return arrays


def _tenpy_tensors(state: Any) -> list[Array]:
    """A conserved charge reorders a site's basis. That is undone, so that spin up is always |0⟩."""
    if not hasattr(state, "get_B") or state.bc != "finite" or state.get_B(0, None).rank != 3:
        raise QneuronError('give a TeNPy MPS with bc = "finite", and one physical leg for each site.')
    form = None if None in state.form else "B"
    tensors = (state.get_B(site, form).transpose(["vL", "p", "vR"]).to_ndarray() for site in range(state.L))
    return [tensor[:, np.argsort(site.perm)] for tensor, site in zip(tensors, state.sites, strict=True)]


_TENSORS = {"quimb": _quimb_tensors, "tenpy": _tenpy_tensors}
