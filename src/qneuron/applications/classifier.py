"""A scikit-learn classifier whose neurons are repeat-until-success circuits."""

import warnings
from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

import msgspec
import numpy as np
from scipy.sparse import issparse

from qneuron import limits
from qneuron.costs.distances import LogLossCost
from qneuron.engine import cores
from qneuron.errors import QneuronError, require
from qneuron.network.builders import layers
from qneuron.network.rus import check_depth
from qneuron.optimize.lbfgs import LBFGS
from qneuron.optimize.manifolds import StiefelProduct
from qneuron.optimize.optimizer import Optimizer
from qneuron.optimize.problem import Evaluation, Problem
from qneuron.quantum.linalg import Array
from qneuron.spec import Count, NonNegative, checked
from qneuron.tasks.data import Data
from qneuron.tasks.model import Model
from qneuron.tasks.objective import Objective
from qneuron.tasks.task import Task

require("sklearn", "sklearn")

from sklearn.base import BaseEstimator, ClassifierMixin  # noqa: E402
from sklearn.exceptions import ConvergenceWarning  # noqa: E402
from sklearn.utils import check_array, check_random_state  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, validate_data  # noqa: E402

_WIDEST_LAYER = 16
_SPREAD = 3.0  # Of a hidden neuron's logit at the start: enough to leave the flat region around zero weights.


class RUSClassifier(ClassifierMixin, BaseEstimator):
    """A feedforward network of repeat-until-success neurons, whose input qubits hold the features as bits.

    Two classes share one output neuron, and more have one each. It minimises their exact log loss.

    Args:
        hidden_layer_sizes: The width of each hidden layer. Each further neuron in a layer doubles the work.
        depth: The depth of every neuron.
        binarize: How features become bits. "quantiles" cuts each into `n_bins` bins of equal weight, with one qubit
            for each boundary. A number is one threshold for all. With None, the features must be bits already.
        n_bins: The most bins for one feature.
        alpha: The strength of the L2 penalty, on weights in the units of a logistic neuron's.
        max_iter: The most steps of L-BFGS for each start.
        tol: A start ends when no component of the gradient is larger than this.
        n_init: The random starts to take the best of. Without hidden layers there is one start, from zero.
        random_state: Where those starts come from.

    Attributes:
        model_: The trained `Model`, to save, draw or export.
        thresholds_: For each feature, its thresholds. Each has an input qubit, which is 1 above it.
        classes_: The labels, in the order of the columns of `predict_proba`.
        loss_: The mean log loss, summed over the output neurons, with the penalty.
        n_iter_: The steps that the best start took.
        seed_: The `random_state` that repeats the fit.

    >>> bits = [[0, 0], [0, 1], [1, 0], [1, 1]]
    >>> RUSClassifier((4,), random_state=0).fit(bits, ["same", "other", "other", "same"]).predict(bits).tolist()
    ['same', 'other', 'other', 'same']
    """

    def __init__(
        self,
        hidden_layer_sizes: Sequence[int] | int = (),
        *,
        depth: int = 4,
        binarize: Literal["quantiles"] | float | None = "quantiles",
        n_bins: int = 8,
        alpha: float = 1e-3,
        max_iter: int = 500,
        tol: float = 1e-4,
        n_init: int = 5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.hidden_layer_sizes, self.depth, self.binarize, self.alpha = hidden_layer_sizes, depth, binarize, alpha
        self.max_iter, self.tol, self.n_init, self.random_state = max_iter, tol, n_init, random_state
        self.n_bins = n_bins

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Train on features X, of shape (sample, feature), and labels y."""
        hidden, depth = _hidden(self.hidden_layer_sizes), check_depth(self.depth)
        alpha, starts = checked("alpha", self.alpha, NonNegative), checked("n_init", self.n_init, Count)
        max_iter, tol = checked("max_iter", self.max_iter, Count), checked("tol", self.tol, NonNegative)
        X, y = validate_data(self, X, y, accept_sparse="csr")
        check_classification_targets(y)
        self.classes_, labels = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise QneuronError("y holds only one class. Give samples of at least two.")
        wanted = labels[:, None] if len(self.classes_) == 2 else labels[:, None] == np.arange(len(self.classes_))
        features, weights = _dense(X), _sample_weights(sample_weight, len(y))
        self.thresholds_ = self._thresholds(features[weights > 0], weights[weights > 0])
        bits = self._bits(features)
        data = _merged(bits, wanted, weights)
        network = layers([bits.shape[1], *hidden, wanted.shape[1]], {"op": "rus", "depth": depth})
        loss = _Loss(Task(network, data, LogLossCost(local=True)), depth, alpha)

        self.seed_ = _seed(self.random_state)
        rng = np.random.default_rng(self.seed_)
        runs = (loss.descend(rng, max_iter, tol) for _ in range(starts if hidden else 1))
        best, self.n_iter_ = min(runs, key=lambda run: run[0].cost)
        if self.n_iter_ >= max_iter:
            warnings.warn("training had not converged. Raise max_iter.", ConvergenceWarning, stacklevel=2)
        self.model_, self.loss_ = loss.model(best.point), best.cost
        return self

    def predict_proba(self, X: Any) -> Array:
        """The probability that each class's neuron fires, normalised over the classes, of shape (sample, class)."""
        check_is_fitted(self)
        bits = self._bits(_dense(validate_data(self, X, accept_sparse="csr", reset=False)))
        outputs = self.model_.run({"array": bits, "layout": "bits"})
        if len(self.classes_) == 2:
            return outputs.probabilities
        fired = np.stack([rho[:, 1, 1].real for rho in outputs.marginals.values()], axis=1).clip(min=1e-300)
        return fired / fired.sum(1, keepdims=True)

    def predict(self, X: Any) -> Array:
        """The likeliest class of each sample."""
        likeliest = self.predict_proba(X).argmax(1)
        return self.classes_[likeliest]

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _thresholds(self, features: Array, weights: Array) -> list[Array]:
        binarize = checked("binarize", self.binarize, Literal["quantiles"] | float | None)
        bins = checked("n_bins", self.n_bins, Annotated[int, msgspec.Meta(ge=2)])
        if binarize == "quantiles":
            return [_bin_edges(feature, weights, bins) for feature in features.T]
        return [np.array([binarize or 0.0])] * features.shape[1]

    def _bits(self, features: Array) -> Array:
        """The thermometer code: one bit for each threshold of each feature."""
        if self.binarize is None and not np.isin(features, (0, 1)).all():
            raise QneuronError("with binarize = None, every feature must be 0 or 1. Leave binarize out to bin them.")
        counts = list(map(len, self.thresholds_))
        limits.require_memory(64 * len(features) * sum(counts), "holding these bits", "Lower n_bins.")
        return np.repeat(features, counts, axis=1) > np.concatenate(self.thresholds_)


class _Loss(Problem):
    """A task's log loss with an L2 penalty, as a function of weights in logits.

    Near its threshold a neuron is sigmoid(2^(depth + 2) (φ − π/4)), so in these units `alpha` suits every depth.
    """

    def __init__(self, task: Task, depth: int, alpha: float) -> None:
        self._network, self._objective, self._gain = task.network, Objective(task), 2.0 ** (depth + 2)
        space = self._objective.space
        super().__init__(StiefelProduct(space.size), lower_bound=0.0)
        self._decay, self._spread = np.full(space.size, alpha), np.zeros(space.size)
        for name, weight in space.weights.items():
            space.view(self._decay, name)[-1] = 0  # The bias has no penalty.
            if weight.feeds_on:
                space.view(self._spread, name)[...] = 2 * _SPREAD / np.sqrt(weight.shape[0])

    def evaluate(self, point: Array) -> Evaluation:
        mean, outputs = self._objective.evaluate(point / self._gain), len(self._network.outputs)
        decay = self._decay * point
        loss = float(outputs * mean.cost + decay @ point / 2)
        return Evaluation(loss, loss, True, outputs * mean.gradient / self._gain + decay)

    def descend(self, rng: np.random.Generator, max_iter: int, tol: float) -> tuple[Optimizer, int]:
        """Minimise it from one start, at which only the hidden neurons have weights. Also gives the steps taken."""
        with cores.one_blas_thread:
            running, steps = LBFGS().started(self, rng.normal(0, self._spread)), 1
            while running.advance() and np.abs(running.gradient).max() > tol and steps < max_iter:
                steps += 1
        return running, steps

    def model(self, logits: Array) -> Model:
        """The network with these weights."""
        return Model(Task(self._network.with_values(self._objective.space.unpack(logits / self._gain))))


def _hidden(sizes: object) -> Sequence[int]:
    widths = checked("hidden_layer_sizes", sizes, list[Count] | Count)
    widths = (widths,) if isinstance(widths, int) else widths
    advice = "The work doubles with each one, so use narrower layers."
    limits.require_at_most(max(widths, default=0), _WIDEST_LAYER, "neurons in a hidden layer", advice)
    return widths


def _dense(X: Any) -> Array:
    limits.require_memory(64 * X.shape[0] * X.shape[1], "holding these features", "Use fewer samples or features.")
    return X.toarray() if issparse(X) else X


def _sample_weights(given: Any, samples: int) -> Array:
    if given is None or np.isscalar(given):
        given = np.full(samples, 1.0 if given is None else given)
    weights = check_array(given, ensure_2d=False, dtype=float, ensure_non_negative=True, input_name="sample_weight")
    if weights.shape != (samples,):
        raise QneuronError(f"sample_weight has shape {weights.shape}. Give one weight for each of {samples} samples.")
    if not weights.any():
        raise QneuronError("every sample_weight is zero. Give some samples a weight.")
    return weights


def _bin_edges(feature: Array, weights: Array, bins: int) -> Array:
    """Thresholds halfway between a feature's distinct values: all of them if they are few, or else at its quantiles."""
    values = np.unique(feature).astype(float)
    if len(values) == 1:
        return np.zeros(1)
    below = np.arange(len(values) - 1)
    if len(values) > bins:
        quantiles = np.quantile(
            feature.astype(float), np.arange(1, bins) / bins, weights=weights, method="inverted_cdf"
        )
        below = np.unique(np.searchsorted(values, quantiles).clip(max=len(values) - 2))
    return values[below] / 2 + values[below + 1] / 2


def _merged(bits: Array, wanted: Array, weights: Array) -> Data:
    """Each distinct example once, with its weights added up: bits repeat often."""
    rows, which = np.unique(np.c_[bits, wanted][weights > 0].astype(bool), axis=0, return_inverse=True)
    inputs, targets = ({"array": part, "layout": "bits"} for part in np.split(rows, [bits.shape[1]], axis=1))
    return Data(inputs, targets, np.bincount(which, weights[weights > 0]))


def _seed(state: int | np.random.RandomState | None) -> int:
    rng = check_random_state(state)
    return int(state) if isinstance(state, int | np.integer) else int(rng.randint(2**31 - 1))
