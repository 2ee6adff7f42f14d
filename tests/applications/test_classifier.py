"""The scikit-learn classifier."""

import importlib
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import StratifiedKFold, cross_val_score, train_test_split
from sklearn.utils.estimator_checks import check_estimator

import qneuron as qn

BITS = np.array([[0, 0], [0, 1], [1, 0], [1, 1]])


def noisy_labels(classes):
    rng = np.random.default_rng(0)
    bits = rng.integers(0, 2, (300, 6))
    return bits, (bits @ rng.normal(size=(6, classes)) + rng.gumbel(size=(300, classes))).argmax(1)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("keys", [{}, {"hidden_layer_sizes": (3,), "n_init": 1}])
def test_it_passes_the_checks_of_scikit_learn(keys):
    results = check_estimator(qn.RUSClassifier(**keys))
    assert sum(result["status"] == "passed" for result in results) > 50


def test_it_reads_digits_about_as_well_as_logistic_regression():
    pixels, digits = load_digits(return_X_y=True)
    train, test, known, unknown = train_test_split(pixels, digits, random_state=0)
    logistic = LogisticRegression(max_iter=500).fit(train > 7, known).score(test > 7, unknown)
    assert qn.RUSClassifier(binarize=7).fit(train, known).score(test, unknown) > logistic - 0.02 > 0.88


@pytest.mark.parametrize("load", [load_iris, load_wine])
def test_real_valued_features_work_as_they_come(load):
    folds = StratifiedKFold(3, shuffle=True, random_state=0)
    assert cross_val_score(qn.RUSClassifier(), *load(return_X_y=True), cv=folds).mean() > 0.9


def test_features_are_cut_at_their_quantiles_and_bits_stay_bits():
    features = np.c_[np.arange(12), np.arange(12) > 0, np.ones(12)]
    classifier = qn.RUSClassifier(n_bins=3).fit(features, np.arange(12) // 4)
    assert [list(each) for each in classifier.thresholds_] == [[3.5, 7.5], [0.5], [0]]
    assert classifier.predict([[-5, 1, 1], [5, 1, 1], [50, 1, 1]]).tolist() == [0, 1, 2]


def test_a_deep_neuron_is_logistic_regression_with_the_same_penalty():
    bits, labels = noisy_labels(2)
    weights = np.random.default_rng(1).random(len(bits))
    ours = qn.RUSClassifier(depth=10, alpha=0.01, tol=1e-8).fit(bits, labels, weights)
    theirs = LogisticRegression(C=1 / (0.01 * weights.sum()), tol=1e-10).fit(bits, labels, weights)
    assert_allclose(ours.predict_proba(bits), theirs.predict_proba(bits), atol=1e-4)


def test_its_probabilities_are_those_of_the_saved_model(tmp_path):
    bits, labels = noisy_labels(3)
    classifier = qn.RUSClassifier(depth=2).fit(bits, labels)
    classifier.model_.save(tmp_path / "model.qnn")
    angles = np.array([bits @ op.weights + op.bias for op in qn.load_model(tmp_path / "model.qnn").network.ops]).T
    fired = expit(8 * np.log(np.abs(np.tan(angles))))
    assert_allclose(classifier.predict_proba(bits), fired / fired.sum(1, keepdims=True), atol=1e-12)


def test_hidden_neurons_learn_xor_and_the_seed_repeats_the_fit():
    assert qn.RUSClassifier(2, random_state=0).fit(BITS, list("abba")).predict(BITS).tolist() == list("abba")
    first = qn.RUSClassifier(2).fit(BITS, list("abba"))
    assert qn.RUSClassifier(2, random_state=first.seed_).fit(BITS, list("abba")).model_ == first.model_


def test_features_above_the_threshold_are_ones():
    classifier = qn.RUSClassifier(binarize=2.5).fit([[2.5], [2.6]], ["low", "high"])
    assert classifier.predict([[-9], [2.5], [3], [99]]).tolist() == ["low", "low", "high", "high"]


def test_running_out_of_steps_is_a_warning():
    with pytest.warns(ConvergenceWarning):
        qn.RUSClassifier(max_iter=2).fit(*noisy_labels(3))


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"depth": -1}, "depth = -1"),
        ({"hidden_layer_sizes": (100,)}, "100 neurons in a hidden layer is past the limit"),
        ({"hidden_layer_sizes": (0,)}, "hidden_layer_sizes"),
        ({"alpha": -1}, "alpha = -1"),
        ({"binarize": "mean"}, "binarize = 'mean'"),
        ({"n_bins": 1}, "n_bins = 1"),
        ({"binarize": None}, "must be 0 or 1"),
    ],
)
def test_bad_parameters_are_named(keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.RUSClassifier(**keys).fit(2 * BITS, [0, 1, 1, 1])


def test_without_scikit_learn_it_names_the_extra(monkeypatch):
    monkeypatch.setitem(sys.modules, "sklearn", None)
    monkeypatch.delitem(sys.modules, "qneuron.applications.classifier", raising=False)
    with pytest.raises(qn.QneuronError, match="'sklearn' extra"):
        importlib.import_module("qneuron.applications.classifier")
