"""A network as a `torch.nn.Module`."""

from typing import TYPE_CHECKING, Any

from qneuron.errors import require
from qneuron.export.layer import Layer, Output
from qneuron.network.network import Network
from qneuron.quantum.linalg import Array
from qneuron.tasks.model import Model
from qneuron.tasks.task import Task

if TYPE_CHECKING:
    import torch
else:
    torch = require("torch", "torch")


class TorchModule(torch.nn.Module):
    """A network inside a PyTorch model, differentiable in its weights and its inputs by qneuron's reverse pass.

    Called with kets (sample, d) or density matrices (sample, d, d), or with nothing for the task's own inputs, it
    gives `output`: density matrices (sample, d, d) or probabilities (sample, d). They are normalised over the kept
    runs; without `normalize`, their trace is the chance of success. `seed` draws any weights that have no values.
    """

    def __init__(
        self,
        subject: Network | Task | Model,
        output: Output = "rho",
        *,
        normalize: bool = True,
        seed: int | None = None,
    ) -> None:
        super().__init__()
        self._layer = Layer(subject, output, normalize, seed)
        self.weights = torch.nn.Parameter(torch.tensor(self._layer.weights))

    def forward(self, states: "torch.Tensor | None" = None) -> "torch.Tensor":
        """The outputs, in double precision."""
        states = None if states is None else torch.as_tensor(states).to(torch.complex128)
        return self._layer.apply(lambda *given: _Function.apply(self._layer, *given), self.weights.double(), states)

    def model(self) -> Model:
        """The network at its present weights, as an ordinary model."""
        return self._layer.model(self.weights.numpy(force=True))


class _Function(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, layer: Layer, weights: Any, states: Any) -> Any:
        ctx.layer = layer
        ctx.save_for_backward(weights, states)
        return torch.as_tensor(layer.forward(*_arrays(weights, states)), device=weights.device)

    @staticmethod
    @torch.autograd.function.once_differentiable
    def backward(ctx: Any, gradient: Any) -> tuple[Any, ...]:
        pairs = zip(ctx.layer.backward(*_arrays(*ctx.saved_tensors, gradient)), ctx.saved_tensors, strict=True)
        return None, *(None if back is None else torch.as_tensor(back, device=of.device) for back, of in pairs)


def _arrays(*tensors: Any) -> list[Array | Any]:
    return [None if tensor is None else tensor.numpy(force=True) for tensor in tensors]
