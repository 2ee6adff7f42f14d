"""The named noise and the named states are those of Qiskit Aer, of QuTiP and of the textbooks."""

import numpy as np
import pytest

import qneuron as qn
from qneuron.io.sets import settle


def choi(wires=1, dim=2, **keys):
    names = [f"q{number}" for number in range(wires)]
    (action,) = qn.Noise(names, **keys).actions(dict.fromkeys(names, dim))
    return np.einsum("kai,kbj->iajb", action.kraus, action.kraus.conj()).reshape(dim ** (2 * wires), -1)


def test_qubit_channels_match_aer():
    noise = pytest.importorskip("qiskit_aer.noise")
    from qiskit.quantum_info import Choi

    pairs = [
        (noise.depolarizing_error(0.3, 2), choi(2, channel="depolarize", p=0.3, joint=True)),
        (noise.pauli_error([("X", 0.1), ("Z", 0.3), ("I", 0.6)]), choi(channel="pauli", p=[0.1, 0, 0.3])),
        (noise.pauli_error([("XY", 0.2), ("II", 0.8)]), choi(2, channel="pauli", p={"xy": 0.2})),
        (noise.amplitude_damping_error(0.3, 0.2), choi(channel="amplitude_damp", p=0.3, excited_population=0.2)),
    ]
    for t2 in (20, 70, 100):
        ours = choi(channel="thermal", T1=50, T2=t2, time=9, excited_population=0.1)
        pairs.append((noise.thermal_relaxation_error(50, t2, 9, 0.1), ours))
    for theirs, ours in pairs:
        assert np.allclose(ours, Choi(theirs).data)
        assert np.allclose(choi(theirs.num_qubits, choi=ours), ours)


def test_loss_is_a_damped_oscillator():
    qutip = pytest.importorskip("qutip")
    evolution = (-np.log(0.7) * qutip.lindblad_dissipator(qutip.destroy(5))).expm()
    assert np.allclose(choi(dim=5, channel="loss", p=0.3), qutip.to_choi(evolution).full())


def test_erasure_flags_the_loss():
    model = qn.Model(qn.Network(["q"], ["q"], [qn.Noise(["q"], "erasure", 0.25)], dims={"q": 3}))
    assert np.allclose(model.run([[0.6, 0.8, 0]]).rho[0], [[0.27, 0.36, 0], [0.36, 0.48, 0], [0, 0, 0.25]])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"channel": "thermal", "T1": 1, "T2": 3, "time": 1}, "twice T1"),
        ({"channel": "thermal", "T1": 1, "T2": 1}, "Add time"),
        ({"channel": "bit_flip", "p": 0.1, "joint": True}, "takes no joint"),
        ({"channel": "pauli", "p": [0.5, 0.5, 0.5]}, "add up to 1.5"),
        ({"channel": "pauli", "p": 0.5}, "px, py, pz"),
        ({"channel": "erasure", "p": 0.5}, "needs 3"),
        ({"choi": np.eye(4) / 4}, "has trace 1"),
        ({"choi": np.eye(4)[[0, 2, 1, 3]]}, "not completely positive"),
        ({"choi": np.diag([1, 1, 0, 0])}, "input first"),
    ],
)
def test_bad_noise_is_refused(keys, message):
    with pytest.raises(qn.QneuronError, match=message):
        qn.Network(["q"], ["q"], [qn.Noise(["q"], **keys)])


def states(value, *dims):
    written, found = settle(value, dims)
    assert np.array_equal(settle(written, dims)[1].rho, found.rho)
    return found


def test_named_states():
    assert np.allclose(states("GHZ", 2, 2, 2).kets * 2**0.5, [[1, 0, 0, 0, 0, 0, 0, 1]])
    assert np.allclose(states(["w", "0phi+"], 2, 2, 2).kets[0] * 3**0.5, [0, 1, 1, 0, 1, 0, 0, 0])
    assert np.allclose(states("phi+", 3, 3).kets * 3**0.5, np.eye(3).ravel())
    bell = states(["phi+", "phi-", "psi+", "psi-"], 2, 2).kets
    assert np.allclose(bell @ states({"werner": 0.7}, 2, 2).rho[0] @ bell.T, np.diag([0.7, 0.1, 0.1, 0.1]))
    mixture = [0.4, 0.3, 0.2, 0.1]
    assert np.allclose(bell @ states({"bell_diagonal": mixture}, 2, 2).rho[0] @ bell.T, np.diag(mixture))
    assert np.allclose(states({"werner": 1 / 9}, 3, 3).rho, np.eye(9) / 9)


def test_a_list_of_sets_is_a_set():
    parts = ["basis", ["+-", "phi+"], {"werner": 0.8}, {"random": 2, "seed": 5}]
    assert np.allclose(states(parts, 2, 2).rho, np.concatenate([states(part, 2, 2).rho for part in parts]))
    first, second = states([{"random": 1}, {"random": 1}], 2).kets
    assert not np.allclose(first, second)
    assert len(settle([{"array": [[1] * 80], "layout": "bits"}, "+" * 80], [2] * 80)[1].factors) == 80
