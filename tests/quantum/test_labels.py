"""Labels name the states that the textbooks do."""

import numpy as np
import pytest

import qneuron as qn
from qneuron.quantum.labels import from_labels

PAULIS = {"x": np.array([[0, 1], [1, 0]]), "y": np.array([[0, -1j], [1j, 0]]), "z": np.diag([1, -1])}


def expectation(label, string):
    (ket,) = from_labels([label], [2] * len(string)).kets
    operator = PAULIS[string[0]] if len(string) == 1 else np.kron(*(PAULIS[letter] for letter in string))
    return ket.conj() @ operator @ ket


def test_each_label_has_its_stabilisers():
    signs = {"0": "+z", "1": "-z", "+": "+x", "-": "-x", "r": "+y", "l": "-y"}
    signs |= {"phi+": "+xx +zz", "phi-": "-xx +zz", "psi+": "+xx -zz", "psi-": "-xx -zz", "1r": "-zy"}
    for label, stabilisers in signs.items():
        for stabiliser in stabilisers.split():
            assert expectation(label, stabiliser[1:]) == pytest.approx(int(f"{stabiliser[0]}1"))


@pytest.mark.parametrize(
    ("typed", "plain"), [("|01>", "01"), ("|+−⟩", "+-"), ("Φ⁺", "phi+"), ("PSI-", "psi-"), ("R 0", "r0")]
)
def test_labels_as_people_type_them(typed, plain):
    assert np.array_equal(from_labels([typed], [2, 2]).kets, from_labels([plain], [2, 2]).kets)


def test_an_array_of_labels_is_not_a_ket():
    assert np.array_equal(qn.Task(qn.layers([1, 1]), qn.Data(np.array(["0", "1"]))).samples.inputs.kets, np.eye(2))


def test_pairs_that_do_not_line_up():
    half = 0.5**0.5
    expected = [np.kron([half, 0, 0, half], [0, 1]), np.kron([0, 1], [half, 0, 0, half])]
    assert np.allclose(from_labels(["phi+1", "1phi+"], [2] * 3).kets, expected)
    with pytest.raises(qn.QneuronError, match="memory"):
        from_labels(["phi+" * 30 + "0", "0" + "phi+" * 30], [2] * 61)


@pytest.mark.parametrize(
    ("label", "message"), [("0x", "not a label"), ("0", "of 1 wire"), ("20", "0 to 1"), ("0+", "0 to 2")]
)
def test_a_bad_label_is_refused(label, message):
    with pytest.raises(qn.QneuronError, match=message):
        from_labels([label], [2, 3])
