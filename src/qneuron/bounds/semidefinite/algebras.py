"""Matrix algebras, found numerically, within which a semidefinite program loses nothing.

If an algebra holds a program's data, and partial traces and partial transposes respect it, then projecting a feasible
Choi matrix onto it gives another of the same cost (Permenter and Parrilo's admissible subspaces). Every twirl that
fixes the data fixes that algebra too, so no symmetry has to be named. Each algebra is verified, and its `defect` is
charged to the bound.

The systems of a matrix are numbered. A set of them is a bit mask, and a *transposition* is the set that is transposed.
Inside this module a Hermitian matrix H is stored as the real matrix Re H + Im H, on which both maps act alike.
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from typing import Any, NamedTuple

import numpy as np
from scipy import linalg, sparse

from qneuron.bounds.semidefinite.program import ADVICE, Blocks
from qneuron.limits import require_at_most
from qneuron.quantum.linalg import Array, dagger, polar

Systems = Mapping[int, int]
"""The dimension of each system, by its number, in the order of the tensor factors."""

_NEGLIGIBLE = 1e-8  # Structure that is this much weaker than the data is left out, and charged as a defect.
_DEGENERATE = 1e-7  # Eigenvalues that are this close count as one.
_ROUNDS = 6
_ENTRIES = 3e7  # Of a dense basis.
_WORK = 5e9  # Multiply-adds to change from one such basis to another.


class Algebra(NamedTuple):
    """An algebra of d × d matrices, by a Hermitian basis with Tr(e_i e_j) = d δ_ij and e₀ = I.

    Each element is, on each system, either the identity or traceless. So a partial trace keeps some and kills the rest.
    """

    support: Array
    """For each element, the set of systems on which it is traceless."""
    imaginary: Array
    """Which elements are imaginary, where the data are real and the others are therefore real too."""
    data: Array
    """Tr(C e_i) for each operator C of the data, of shape (operator, element)."""
    blocks: Sequence[Blocks]
    """For each transposition, the diagonal blocks of Σ x_i e_i after it, with repeated ones left out."""
    defect: float = 0.0

    @property
    def entries(self) -> int:
        """How many numbers the blocks of one transposition take."""
        return sum(rows.nnz for rows in self.blocks[0].values())


class Factor(NamedTuple):
    """Some systems, and Hermitian operators (operator, d, d) on them. The data are tensor products of such factors."""

    systems: Systems
    operators: Array


def reduced(factors: Sequence[Factor], transpositions: Sequence[int], effort: float) -> Algebra:
    """An algebra for the products of some factors' operators, symmetric under exchanging factors that are equal."""
    imaginary = [_relative(each.imag, each) for _, each in factors]
    real = max(imaginary) <= _NEGLIGIBLE
    copies: list[list[Factor]] = []
    for factor in factors:
        same = next((group for group in copies if _are_equal(group[0], factor)), None)
        copies.append([factor]) if same is None else same.append(factor)
    parts = []
    for first, *others in copies:
        algebra = _generated(first, transpositions, real, effort)
        spread = max((_relative(other.operators - first.operators, first.operators) for other in others), default=0)
        algebra = algebra._replace(defect=algebra.defect + spread)
        parts.append((algebra, 1 + len(others)))
    entries = math.prod(math.comb(len(part.support) + n - 1, n) ** 2 if n > 1 else part.entries for part, n in parts)
    require_at_most(
        entries if real else 2 * entries, int(3e6 * effort), "numbers in a program reduced by its symmetries", ADVICE
    )
    whole = reduce(_product, (_symmetric_power(part, n) for part, n in parts))
    return whole._replace(defect=whole.defect + sum(imaginary)) if real else whole


def _relative(errors: Array, operators: Array) -> float:
    """The largest size of an error, as a fraction of that of its operator."""
    return float((np.linalg.norm(errors, axis=(1, 2)) / np.linalg.norm(operators, axis=(1, 2)).clip(1e-300)).max())


def _are_equal(first: Factor, second: Factor) -> bool:
    if first.systems != second.systems or first.operators.shape != second.operators.shape:
        return False
    return _relative(second.operators - first.operators, first.operators) <= _NEGLIGIBLE


def _product(first: Algebra, second: Algebra) -> Algebra:
    """The tensor product of two algebras."""
    blocks = []
    for left, right in zip(first.blocks, second.blocks, strict=True):
        stacks = defaultdict(list)
        for (n, a), (m, b) in itertools.product(left.items(), right.items()):
            order = np.arange(a.shape[0] * b.shape[0]).reshape(-1, n, n, b.shape[0] // m**2, m, m)
            stacks[n * m].append(sparse.kron(a, b, "csr")[order.transpose(0, 3, 1, 4, 2, 5).ravel()])
        blocks.append({size: sparse.vstack(stack, "csr") for size, stack in stacks.items()})
    data = first.data[:, :, None] * second.data[:, None, :]
    support, imaginary = first.support[:, None] | second.support, first.imaginary[:, None] ^ second.imaginary
    return Algebra(
        support.ravel(), imaginary.ravel(), data.reshape(len(data), -1), blocks, first.defect + second.defect
    )


def _symmetric_power(algebra: Algebra, copies: int) -> Algebra:
    """The elements of a tensor power that no permutation of the copies changes.

    There is one for each multiset c of k basis elements: E_c = Σ_p √(c_p / k) E_(c−p) ⊗ e_p.
    """
    power, size = algebra, len(algebra.support)
    multisets: list[tuple[int, ...]] = [(element,) for element in range(size)]
    for count in range(2, copies + 1):
        pairs = [(tuple(sorted((*multiset, element))), element) for multiset in multisets for element in range(size)]
        multisets = list(itertools.combinations_with_replacement(range(size), count))
        index = {multiset: column for column, multiset in enumerate(multisets)}
        columns = [index[multiset] for multiset, _ in pairs]
        values = [math.sqrt(multiset.count(element) / count) for multiset, element in pairs]
        isometry = sparse.csr_array((values, (range(len(pairs)), columns)))
        whole, kept = _product(power, algebra), np.unique(columns, return_index=True)[1]
        imaginary = whole.imaginary[kept]
        blocks = [_irreducible({n: rows @ isometry for n, rows in each.items()}, imaginary) for each in whole.blocks]
        power = Algebra(whole.support[kept], imaginary, whole.data @ isometry, blocks, whole.defect)
    return power


def _irreducible(blocks: Blocks, imaginary: Array) -> Blocks:
    """Blocks split further, with repeated ones left out. A part of a positive matrix is positive, so this is safe."""
    rows = sparse.vstack(list(blocks.values()), "csr")
    sizes = [size for size, stack in blocks.items() for _ in range(stack.shape[0] // size**2)]
    first, second = sparse.block_diag([np.ones((size, size)) for size in sizes], "csr").nonzero()
    rng, elements = np.random.default_rng(0), np.zeros((2, sum(sizes), sum(sizes)), complex)
    weights = rng.standard_normal((len(imaginary), 2)) / np.sqrt(abs(rows).power(2).sum(0))[:, None]
    elements[:, first, second] = (rows @ (weights * ~imaginary[:, None])).T
    if np.abs(elements.imag).max() > 1e-12:
        elements[:, first, second] = (rows @ weights).T
    if (bases := _decomposed(*np.real_if_close(elements, 1e4))) is None:
        return blocks
    stacks = defaultdict(list)
    entries = rows.toarray()
    for basis in bases:
        compression = basis[first, :, None, 0].conj() * basis[second, None, :, 0]
        stacks[basis.shape[1]].append(compression.reshape(len(first), -1).T @ entries)
    return {size: _sparse(np.concatenate(stack)) for size, stack in stacks.items()}


def _decomposed(first: Array, second: Array) -> list[Array] | None:
    """The algebra that two generic Hermitian elements generate, as ⊕ M_n ⊗ I_m (Murota, Kanno, Kojima and Kojima).

    Each summand is given by orthonormal columns of shape (d, n, m). The eigenspaces of the first element are the n
    copies of the identity's space, and the second element joins and aligns them. None if they are not generic enough.
    """
    values, vectors = np.linalg.eigh(first)
    starts = np.flatnonzero(np.diff(values, prepend=-np.inf) > _DEGENERATE * np.abs(values).max())
    spaces = np.split(vectors, starts[1:], axis=1)
    strengths = np.abs(dagger(vectors) @ second @ vectors) ** 2
    least = (10 * _DEGENERATE) ** 2 * strengths.max()
    strengths = np.add.reduceat(np.add.reduceat(strengths, starts, 0), starts, 1)
    bases, left = [], list(range(len(spaces)))
    while left:
        members = [left.pop(0)]
        while left and (couplings := strengths[np.ix_(members, left)]).max() > least:
            parent, child = np.unravel_index(couplings.argmax(), couplings.shape)
            known, new = spaces[members[parent]], spaces[left[child]]
            if known.shape != new.shape:
                return None
            members.append(left.pop(child))
            spaces[members[-1]] = new @ polar(dagger(new) @ (second @ known))
        bases.append(np.stack([spaces[member] for member in members], 1))
    parts = [basis.reshape(len(first), -1) for basis in bases]
    for basis, part in zip(bases, parts, strict=True):
        block = dagger(part) @ second @ part
        copied = np.kron(block[:: basis.shape[2], :: basis.shape[2]], np.eye(basis.shape[2]))
        if np.abs(block - copied).max() ** 2 > least:
            return None
    return bases


def _generated(factor: Factor, transpositions: Sequence[int], real: bool, effort: float) -> Algebra:
    """The least algebra that holds a factor's operators and is closed under the maps; failing that, all matrices."""
    systems, rng = factor.systems, np.random.default_rng(0)
    dim, own = factor.operators.shape[1], sum(1 << system for system in systems)
    distinct = list(dict.fromkeys(transposition & own for transposition in transpositions))
    if dim == 1:
        blocks = [{1: sparse.csr_array([[1.0]])}] * len(transpositions)
        return Algebra(np.zeros(1, int), np.zeros(1, bool), factor.operators[:, 0].real, blocks)
    pool: list[Array] = [np.eye(dim, dtype=float if real else complex) / math.sqrt(dim)]

    def add(matrix: Array) -> None:
        """Keep what is new in a matrix. Magnifying that fully would magnify its rounding error too."""
        size = np.linalg.norm(matrix)
        for known in pool:
            matrix = matrix - np.vdot(known, matrix).real / max(float(np.vdot(known, known).real), 0.01) * known
        if (new := np.linalg.norm(matrix)) > _NEGLIGIBLE * size:
            pool.append(matrix / np.maximum(new, 0.1 * size))

    def generic(transposition: int = 0) -> Array:
        mixture = sum(weight * matrix for weight, matrix in zip(rng.standard_normal(len(pool)), pool, strict=True))
        return _transposed(np.asarray(mixture), systems, transposition)

    for operator in factor.operators:
        add(operator.real if real else operator)
    previous, stalled = None, 0
    for _ in range(2 * _ROUNDS):
        for system in systems:
            add(_traced(generic(), systems, system))
        for transposition in distinct:
            product = generic(transposition) @ generic(transposition) * (1 + 1j if np.iscomplexobj(pool[0]) else 1)
            add(_transposed(product + dagger(product), systems, transposition))
        found = [_decomposed(generic(transposition), generic(transposition)) for transposition in distinct]
        sizes = {sum(basis.shape[1] ** 2 for basis in bases or ()) for bases in found}  # Zero if none was found.
        size: int = max(sizes)
        if size == dim**2 or size * dim**2 * max(1 / _ENTRIES, size / _WORK) > effort:
            break
        if size and sizes == previous == {size}:
            algebra = _verified(factor, dict(zip(distinct, found, strict=True)), real)
            if algebra.defect < 100 * _DEGENERATE:
                return algebra._replace(blocks=[algebra.blocks[distinct.index(each & own)] for each in transpositions])
        if (stalled := stalled + (0 in sizes)) == 3:  # A real algebra may split only over the complex numbers.
            pool = [matrix.astype(complex) for matrix in pool]
            product = generic() @ generic()
            add(1j * (product - dagger(product)))
        previous = sizes
    require_at_most(dim, int(256 * math.sqrt(effort)), "rows in a Choi matrix with little symmetry", ADVICE)
    whole = reduce(_product, (_all_matrices(*each, transpositions, real) for each in systems.items()))
    return whole._replace(data=(factor.operators.conj().reshape(-1, dim**2) @ whole.blocks[0][dim]).real)


def _verified(factor: Factor, decompositions: Mapping[int, Any], real: bool) -> Algebra:
    """The algebra with these decompositions after each transposition, and how far it is from what it should be."""
    systems, dim = factor.systems, factor.operators.shape[1]
    units = _units(decompositions[0])
    flat = units.reshape(len(units), -1)
    labels, rotation = np.linalg.eigh(_labelled(units, systems, real).reshape(flat.shape) @ flat.T / dim)
    labels = labels.round().astype(int)
    rotation[:, 0] *= np.sign(rotation[:, 0] @ np.einsum("kii->k", units))
    flat = rotation.T @ flat
    basis = flat.reshape(units.shape)
    defect = _norm(_with_labels(basis, labels, systems, real) - basis) + _norm(basis[:1] - np.eye(dim))
    operators = (factor.operators.real + factor.operators.imag).reshape(-1, dim**2)
    data = operators @ flat.T
    norms = np.linalg.norm(operators, axis=1).clip(1e-300)
    defect += (np.linalg.norm(operators - data @ flat / dim, axis=1) / norms).max()
    blocks = []
    for transposition, bases in decompositions.items():
        coordinates = rotation
        if transposition:
            moved, units = _transposed(basis, systems, transposition).reshape(flat.shape), _units(bases)
            coordinates = units.reshape(flat.shape) @ moved.T / dim
            defect += _norm((moved - coordinates.T @ units.reshape(flat.shape)).reshape(units.shape))
        stacks, start = defaultdict(list), 0
        for _, size, multiplicity in (each.shape for each in bases):
            part = coordinates[start : (start := start + size**2)].reshape(size, size, -1) * math.sqrt(
                dim / multiplicity
            )
            stacks[size].append(((1 + 1j) * part + (1 - 1j) * part.swapaxes(0, 1)).reshape(size**2, -1) / 2)
        blocks.append({size: _sparse(np.concatenate(stack)) for size, stack in stacks.items()})
    support = sum((labels >> (bit + 1) & 1) << system for bit, system in enumerate(systems))
    return Algebra(np.asarray(support), labels % 2 == 1, data, blocks, float(defect))


def _units(bases: Sequence[Array]) -> Array:
    """The basis (element, d, d) of an algebra whose blocks, stored as real matrices, have one entry each."""
    stacks = []
    for basis in bases:
        dim, columns = len(basis), basis.swapaxes(0, 1)
        units = (columns[:, None] * math.sqrt(dim / basis.shape[2]) @ dagger(columns)).reshape(-1, dim, dim)
        stacks.append(units.real - units.imag.swapaxes(1, 2) if np.iscomplexobj(units) else units)
    return np.concatenate(stacks)


def _labelled(matrices: Array, systems: Systems, real: bool) -> Array:
    """A map whose eigenvalues say in binary whether a matrix is imaginary, and on which systems it is traceless."""
    result = matrices * (2 ** (len(systems) + 1) - 2 + real / 2)
    if real:
        result -= matrices.swapaxes(1, 2) / 2
    for bit, system in enumerate(systems):
        part = _diagonal(matrices, systems, system).mean(-1, keepdims=True)
        _diagonal(result, systems, system)[...] -= 2 ** (bit + 1) * part
    return result


def _with_labels(matrices: Array, labels: Array, systems: Systems, real: bool) -> Array:
    """The part of each matrix that has its label."""
    result = matrices.copy()
    if real:
        result += matrices.swapaxes(1, 2) * (1 - 2 * (labels % 2))[:, None, None]
        result /= 2
    for bit, system in enumerate(systems, 1):
        diagonal, traceless = _diagonal(result, systems, system), labels >> bit & 1 == 1
        mean = diagonal.mean(-1, keepdims=True)
        mean[traceless] *= -1
        result[~traceless] = 0
        diagonal += mean
    return result


def _norm(errors: Array) -> float:
    """The largest norm of Σ x_i E_i for a unit vector x, in the norm that gives the identity the norm 1."""
    flat = errors.reshape(len(errors), -1)
    return math.sqrt(max(np.linalg.eigvalsh(flat @ flat.T)[-1], 0) / errors.shape[-1])


def _all_matrices(system: int, dim: int, transpositions: Sequence[int], real: bool) -> Algebra:
    """Every matrix on one system, in the basis of generalised Gell-Mann matrices."""
    diagonals = sparse.csr_array(linalg.helmert(dim, full=True).T)
    rows, columns = np.triu_indices(dim, 1)
    entries = sparse.eye_array(dim**2, format="csc")
    upper, lower = entries[:, rows * dim + columns] / math.sqrt(2), entries[:, columns * dim + rows] / math.sqrt(2)
    parts = [entries[:, :: dim + 1] @ diagonals, upper + lower, 1j * (lower - upper)]
    basis, elements = math.sqrt(dim) * sparse.hstack(parts, "csr"), np.arange(dim**2)
    blocks = [{dim: basis.conj() if transposition >> system & 1 else basis} for transposition in transpositions]
    return Algebra((elements > 0) << system, real & (elements >= dim + len(rows)), np.zeros((1, dim**2)), blocks)


def _diagonal(matrices: Array, systems: Systems, system: int) -> Array:
    """A view of the entries that a partial trace adds up, which lie along its last axis."""
    before = math.prod(list(systems.values())[: list(systems).index(system)])
    shape = before, systems[system], matrices.shape[-1] // before // systems[system]
    return np.einsum("kaibcid->kabcdi", matrices.reshape(-1, *shape, *shape))


def _traced(matrix: Array, systems: Systems, system: int) -> Array:
    """A matrix with one system traced out, and replaced by the fully mixed state."""
    result = np.zeros(matrix.shape, matrix.dtype)
    _diagonal(result, systems, system)[...] = _diagonal(matrix, systems, system).mean(-1, keepdims=True)
    return result


def _transposed(matrices: Array, systems: Systems, transposition: int) -> Array:
    """Matrices after a partial transpose."""
    tensor = matrices.reshape(-1, *systems.values(), *systems.values())
    for axis, system in enumerate(systems, 1):
        if transposition >> system & 1:
            tensor = tensor.swapaxes(axis, axis + len(systems))
    return tensor.reshape(matrices.shape)


def _sparse(matrix: Array) -> Any:
    """A sparse matrix, without the entries that are rounding error."""
    return sparse.csr_array(np.where(np.abs(matrix) > 1e-15 * np.abs(matrix).max(1, keepdims=True), matrix, 0))
