"""The cost that is the user's own PyTorch or JAX function."""

import importlib.util
import inspect
import math
import sys
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Literal

import numpy as np

from qneuron import limits
from qneuron.costs.cost import Cost, Scope
from qneuron.costs.terms import Rows, Score, Term, of_rows
from qneuron.engine.readings import Reading
from qneuron.errors import QneuronError, require
from qneuron.quantum.linalg import Array, dagger

Differentiated = Callable[..., tuple[Array, Array, Array]]
"""Takes stacks of a function's arguments. Gives its values, G with df = Re Σ G · dρ, and its derivative in success."""


class CustomCost(Cost, frozen=True, tag_field="kind", tag="custom"):
    """A PyTorch or JAX `function(rho, success)` of one sample, which gives a real number to minimise.

    `rho` is the density matrix (d, d) of the outputs, normalised over the accepted runs, and `success` is the
    probability of those runs. A function that requires a third argument also gets the target's density matrix.
    `framework` is by default whichever of the two can differentiate the function.

    A model file stores no code. A loaded model runs and exports, and needs the function again to be scored or trained.
    """

    function: Any = None
    framework: Literal["torch", "jax"] | None = None

    def _check(self) -> None:
        super()._check()
        if self.function is not None and not callable(self.function):
            raise QneuronError(
                f"function must be a Python function, not {self.function!r:.60}. A file cannot hold one."
            )

    @property
    def needs_targets(self) -> bool:  # type: ignore[override]
        with suppress(TypeError, ValueError):
            arguments = inspect.signature(getattr(self.function, "forward", self.function)).parameters.values()
            return sum(each.default is each.empty and each.kind <= each.POSITIONAL_OR_KEYWORD for each in arguments) > 2
        return False

    def to_table(self) -> dict[str, Any]:
        return {key: value for key, value in super().to_table().items() if key != "function"}

    def __eq__(self, other: object) -> bool:
        return super().__eq__(other) and self.function == getattr(other, "function", None)

    __hash__ = Cost.__hash__

    def terms(self, scope: Scope) -> list[Term]:
        dim = math.prod(scope.dims[wire] for wire in scope.wires)
        limits.require_at_most(dim, limits.MATRIX_DIM, "rows in a density matrix", "Read fewer wires.")
        targets = scope.targets.rho if self.needs_targets else None
        function = UserFunction(self.function, self.framework, dim, targets)
        return [CustomTerm(Reading(open=tuple(scope.wires), stop=scope.stop), self.weight, function, targets)]


class UserFunction:
    """A user's function with its derivatives, and the spread of its values over a few fixed states."""

    def __init__(self, function: Any, framework: str | None, dim: int, targets: Array | None) -> None:
        self._arguments, self._differentiated, self.spread = (function, framework, dim, targets), None, 1.0
        if function is None:
            return
        rng = np.random.default_rng(0)
        roots = rng.standard_normal((8, dim, 2, 2)).view(complex)[..., 0] * np.c_[np.ones(8), np.arange(8) / 8][:, None]
        rho = roots @ dagger(roots) + 1e-3 * np.eye(dim)
        trial = [rho / np.einsum("sii->s", rho)[:, None, None], np.linspace(0.2, 1, 8)]
        trial += [] if targets is None else [targets[np.arange(8) % len(targets)]]
        self._differentiated, values = _differentiated(function, framework, trial)
        if len(values := values[np.isfinite(values)]):
            self.spread = float(np.ptp(values) or np.abs(values).max() or 1)

    def __reduce__(self) -> tuple[type, tuple[Any, ...]]:
        return UserFunction, self._arguments

    def __call__(self, *stacks: Array) -> tuple[Array, Array, Array]:
        if self._differentiated is None:
            raise QneuronError(
                "the cost is a Python function, which no file stores. Give it again in Python, as in "
                "task = model.task.replace(cost=model.task.cost.replace(function=f))."
            )
        return self._differentiated(*stacks)


class CustomTerm(Term, frozen=True, eq=False):
    """A user's function of the density matrix and the success probability. Nothing is declared of it."""

    function: UserFunction
    targets: Array | None

    @property
    def finite(self) -> bool:
        return False

    @property
    def scale(self) -> float:
        return self.weight * self.function.spread

    @property
    def seconds(self) -> float:
        return 1e-4

    def score(self, values: Array, rows: Rows, success: Array | None = None) -> Score:
        cost, gradient, by_success = self._evaluated(values, rows, success)
        # Training steps back from a state at which the function has no value, and ignores a gradient that has none.
        usable = np.isfinite(cost) & np.isfinite(gradient).all(-1) & np.isfinite(by_success)
        cost = np.nan_to_num(cost, nan=limits.MAGNITUDE, posinf=limits.MAGNITUDE, neginf=-limits.MAGNITUDE)
        return Score(cost, np.where(usable[..., None], gradient, 0), np.where(usable, by_success, 0))

    def exact(self, values: Array, rows: Rows, success: Array | None = None) -> Array:
        cost = self._evaluated(values, rows, success)[0]
        return np.where(np.isnan(cost), np.inf, cost)

    def _evaluated(self, values: Array, rows: Rows, success: Array | None) -> tuple[Array, Array, Array]:
        lead, dim = values.shape[:-1], math.isqrt(values.shape[-1])
        stacks: list[Array] = [np.array(values, complex).reshape(-1, dim, dim)]
        stacks.append(np.array(np.broadcast_to(1 if success is None else success, lead), float).ravel())
        if self.targets is not None:
            stacks.append(
                np.array(np.broadcast_to(of_rows(self.targets, rows), (*lead, dim, dim))).reshape(-1, dim, dim)
            )
        cost, gradient, by_success = self.function(*stacks)
        with np.errstate(invalid="ignore"):
            gradient = (gradient + dagger(gradient)).reshape(values.shape) * (self.weight / 2)
            return self.weight * cost.reshape(lead), gradient, self.weight * by_success.reshape(lead)


def _differentiated(function: Any, framework: str | None, trial: list[Array]) -> tuple[Differentiated, Array]:
    """The first way of differentiating a function that works on some trial arguments, and its values there."""
    ways = {"torch": _by_torch, "jax": _by_jax}
    names = [framework] if framework else [name for name in ways if name in sys.modules]
    names = names or [name for name in ways if importlib.util.find_spec(name)] or ["torch"]
    failures: dict[str, Exception] = {}
    for name in names:
        library = require(name, name)
        for vectorised in (True, False):  # A function that branches on its values must be called for each sample.
            try:
                differentiated = ways[name](library, function, vectorised)
                return differentiated, differentiated(*trial)[0]
            except Exception as error:
                failures[name] = error
    causes = " ".join(f"With {name}: {type(error).__name__}: {str(error)[:200]}" for name, error in failures.items())
    raise QneuronError(
        "the function must take a density matrix (d, d) and the success probability, and give one real number, by "
        f"PyTorch's or JAX's operations. {causes}"
    ) from failures[names[0]]


def _by_torch(torch: Any, function: Any, vectorised: bool) -> Differentiated:
    def differentiated(*stacks: Array) -> tuple[Array, Array, Array]:
        with torch.enable_grad():
            tensors = [torch.from_numpy(stack).requires_grad_(index < 2) for index, stack in enumerate(stacks)]
            if vectorised and len(stacks[0]) > 2:
                values = torch.vmap(function)(*tensors)
            else:
                values = torch.stack([function(*each) for each in zip(*tensors, strict=True)])
            _require_real(values.detach().resolve_conj().numpy(), len(stacks[0]))
            by_state, by_success = torch.autograd.grad(values.real.sum(), tensors[:2], materialize_grads=True)
        gradient = by_state.conj().resolve_conj().numpy()  # PyTorch's complex gradient is the conjugate of ours.
        return values.detach().real.double().numpy().ravel(), gradient, by_success.numpy()

    return differentiated


def _by_jax(jax: Any, function: Any, vectorised: bool) -> Differentiated:
    double = (jax if hasattr(jax, "enable_x64") else importlib.import_module("jax.experimental")).enable_x64

    def real_and_value(*arguments: Any) -> tuple[Any, Any]:
        value = function(*arguments)
        return value.real.sum(), value

    single = jax.grad(real_and_value, (0, 1), has_aux=True)
    stacked = jax.jit(jax.vmap(single))

    def differentiated(*stacks: Array) -> tuple[Array, Array, Array]:
        with double(True):
            if vectorised:
                (gradient, by_success), values = stacked(*stacks)
            else:
                gradients, values = zip(*(single(*each) for each in zip(*stacks, strict=True)), strict=True)
                gradient, by_success = zip(*gradients, strict=True)
            _require_real(values := np.array(values), len(stacks[0]))
            return values.real.astype(float).ravel(), np.array(gradient), np.array(by_success)

    return differentiated


def _require_real(values: Array, samples: int) -> None:
    """Refuse results that are not one real number for each sample. An imaginary part that is rounding is dropped."""
    if values.size != samples:
        raise QneuronError(f"the cost's function gave an array of shape {values.shape[1:]}, not one number.")
    if np.any(np.abs(values.imag) > 1e-6 * np.abs(values.real).max() + 1e-12):
        raise QneuronError("the cost's function gave a complex number. Take its real part or its modulus.")
