"""A network as a `torch.nn.Module`."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from qneuron.errors import require
from qneuron.export.layer import Layer, Output
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model
from qneuron.tasks.subjects import Subject

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")

_ONCE = "qneuron's layer has first derivatives in reverse mode only. Use grad, vjp or jacrev, not jvp or a Hessian."


class TorchModule(torch.nn.Module):
    """A network inside a PyTorch model, differentiable once in its weights and its inputs by qneuron's reverse pass.

    Called with kets (sample, d) or density matrices (sample, d, d), or with nothing for the task's own inputs, it
    gives `output`: density matrices (sample, d, d) or probabilities (sample, d). They are normalised over the accepted
    runs; without `normalize`, their trace is the success probability. `seed` draws any weights that have no values,
    and by default comes from PyTorch's generator.
    """

    def __init__(
        self, subject: Subject, output: Output = "rho", *, normalize: bool = True, seed: int | None = None
    ) -> None:
        super().__init__()
        self._layer = Layer(subject, output, normalize, int(torch.randint(2**31, ())) if seed is None else seed)
        self.weights = torch.nn.Parameter(torch.tensor(self._layer.weights))

    def forward(self, states: "torch.Tensor | None" = None) -> "torch.Tensor":
        """The outputs, in the precision of `states` if that is a tensor of floats, and otherwise of the weights."""
        inexact = isinstance(states, torch.Tensor) and (states.is_floating_point() or states.is_complex())
        precision = (states if inexact and states is not None else self.weights).real.dtype
        states = None if states is None else torch.as_tensor(states, dtype=torch.complex128)
        result = self._layer.apply(partial(_Forward.apply, self._layer), self.weights.double(), states)
        return result.to(torch.promote_types(precision, torch.complex64) if result.is_complex() else precision)

    def model(self) -> Model:
        """The network at its present weights, as an ordinary model."""
        return self._layer.model(self.weights.numpy(force=True))


class _Forward(torch.autograd.Function):
    """The layer's outputs."""

    @staticmethod
    def forward(layer: Layer, weights: Any, states: Any) -> Any:
        return torch.as_tensor(layer.forward(*_arrays(weights, states)), device=weights.device)

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        ctx.layer = inputs[0]
        ctx.save_for_backward(*inputs[1:])

    @staticmethod
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        weights, states = ctx.saved_tensors
        by_weights, by_states = _Backward.apply(ctx.layer, weights, states, gradient)
        return None, by_weights, None if states is None else by_states

    @staticmethod
    def jvp(ctx: Any, *tangents: Any) -> Any:
        raise NotImplementedError(_ONCE)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Any, int]:
        return torch.stack([_Forward.apply(*each) for each in _unbatched(info, in_dims, inputs)]), 0


class _Backward(torch.autograd.Function):
    """The reverse pass. It is a node of PyTorch's graph, so that differentiating it is an error and never zero."""

    @staticmethod
    def forward(layer: Layer, weights: Any, states: Any, gradient: Any) -> tuple[Any, ...]:
        by_weights, by_states = layer.backward(*_arrays(weights, states, gradient))
        by_states = torch.empty(0) if by_states is None else torch.as_tensor(by_states, device=states.device)
        return torch.as_tensor(by_weights, device=weights.device), by_states

    @staticmethod
    def setup_context(ctx: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """It has nothing to save."""

    @staticmethod
    def backward(ctx: Any, *gradients: Any) -> Any:
        raise NotImplementedError(_ONCE)

    @staticmethod
    def vmap(info: Any, in_dims: tuple[int | None, ...], *inputs: Any) -> tuple[Any, tuple[int, int]]:
        results = [_Backward.apply(*each) for each in _unbatched(info, in_dims, inputs)]
        return tuple(map(torch.stack, zip(*results, strict=True))), (0, 0)


def _unbatched(info: Any, in_dims: Sequence[int | None], inputs: Sequence[Any]) -> Iterator[list[Any]]:
    """The inputs for each entry of a batch that `torch.vmap` has made."""
    for index in range(info.batch_size):
        yield [each if dim is None else each.select(dim, index) for each, dim in zip(inputs, in_dims, strict=True)]


def _arrays(*tensors: Any) -> list[Array | Any]:
    return [None if tensor is None else tensor.numpy(force=True) for tensor in tensors]
