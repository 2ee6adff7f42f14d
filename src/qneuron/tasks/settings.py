"""The settings of a training run: the `[train]` table, the flags of `qneuron train` and the keywords of `train`."""

from typing import Annotated, Literal

from msgspec import Meta

from qneuron.errors import QneuronError
from qneuron.spec import Spec

OptimizerName = Literal["auto", "lm", "lbfgs", "adam", "momentum", "spsa"]

_ON_THE_MANIFOLD = ("lm", "lbfgs")
_FIRST_ORDER_KEYS = ("rate", "momentum", "batch", "width", "shots")


class Settings(Spec, frozen=True, kw_only=True):
    """How to train. Whatever is left out is chosen from the task."""

    seed: Annotated[int, Meta(ge=0, description="Where all randomness comes from. Default: drawn anew.")] | None = None
    restarts: Annotated[int, Meta(ge=1, description="Make this many starts, unless the goal is reached.")] | None = None
    effort: Annotated[float, Meta(gt=0, le=1e6, description="A factor on the work of the search.")] | None = None
    max_steps: Annotated[int, Meta(ge=0, description="The most steps for each start.")] | None = None
    stop_at: Annotated[float, Meta(description="Stop as soon as the cost is this low.")] | None = None
    optimizer: Annotated[OptimizerName, Meta(description="The method of descent.")] = "auto"
    rate: Annotated[float, Meta(gt=0, description="The learning rate of adam, momentum and spsa.")] | None = None
    momentum: Annotated[float, Meta(ge=0, lt=1, description="The share of a step that carries over.")] | None = None
    batch: Annotated[int, Meta(ge=1, description="Samples drawn for each step.")] | None = None
    gradient: Annotated[Literal["exact", "differences"], Meta(description="How to take the gradient.")] = "exact"
    width: Annotated[float, Meta(gt=0, description="How far differences and spsa probe to each side.")] | None = None
    shots: (
        Annotated[int, Meta(ge=1, le=10**15, description="Estimate each expectation from this many runs.")] | None
    ) = None
    validation: Annotated[float, Meta(gt=0, lt=1, description="The share of samples to hold out.")] | None = None
    patience: (
        Annotated[int, Meta(ge=1, description="Steps without a better validation cost before stopping.")] | None
    ) = None
    folds: Annotated[int, Meta(ge=2, description="Choose the number of steps by cross-validation.")] | None = None
    superposed: Annotated[bool, Meta(description="Train on one superposition of all examples and labels.")] = False
    device: Annotated[Literal["cpu", "gpu"], Meta(description="Where to compute.")] = "cpu"
    precision: Annotated[Literal["double", "single"], Meta(description="The precision while training.")] = "double"
    workers: Annotated[int, Meta(ge=1, le=1024, description="Local processes to run starts on.")] | None = None
    scheduler: Annotated[str, Meta(description="The address of a Dask scheduler to run starts on.")] | None = None

    def _check(self) -> None:
        if self.optimizer in _ON_THE_MANIFOLD and (keys := self.first_order_keys):
            raise QneuronError(f"{keys[0]} is for adam, momentum and spsa. Remove it, or change the optimizer.")
        if self.optimizer == "spsa" and self.gradient == "differences":
            raise QneuronError("spsa takes its own differences. Remove gradient, or use momentum or adam.")
        for pair in (("validation", "folds"), ("workers", "scheduler")):
            if all(getattr(self, key) is not None for key in pair):
                raise QneuronError(f"{pair[0]} and {pair[1]} do the same job. Keep one.")

    @property
    def first_order_keys(self) -> list[str]:
        """The given settings that only the first-order optimisers use."""
        keys = [key for key in _FIRST_ORDER_KEYS if getattr(self, key) is not None]
        return keys if self.gradient == "exact" else [*keys, "gradient"]

    def portable(self) -> "Settings":
        """The settings without those that only say which processes do the work."""
        return self.replace_unchecked(workers=None, scheduler=None)
