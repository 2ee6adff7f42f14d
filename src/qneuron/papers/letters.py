"""The Hopfield memory of the letters C and Y (Cao et al.)."""

import numpy as np

from qneuron.applications.hopfield import Hopfield
from qneuron.circuits.compile import to_circuit
from qneuron.papers.findings import Experiment, compared

_LETTERS = {"C": "011/100/011", "Y": "101/010/010"}
_CUES = {"C": "+++/100/011", "Y": "+++/010/010"}
_DEPTH, _ORDER = 2, [0, 1, 2]


def experiment(_: np.random.Generator) -> Experiment:
    """Recall each letter from its lower two rows. The probabilities are exact, so nothing is drawn."""
    memory = Hopfield(_LETTERS, depth=_DEPTH)
    recalls = {name: memory.recall(cue, order=_ORDER) for name, cue in _CUES.items()}
    kept = {name: memory.recall(letter, sweeps=1).recalled[name][-1] for name, letter in _LETTERS.items()}
    probabilities, qubits = recalls["C"].recalled["C"], to_circuit(recalls["C"].model).qubits
    expected = recalls["C"].cue.size + len(_ORDER) + _DEPTH
    findings = [
        compared(
            "hopfield_attractors",
            "Attractors",
            "The letters C and Y, on a 3 × 3 grid.",
            "After all nine cells are updated, C is still C with probability {C:.4f}, and Y is Y with {Y:.4f}.",
            min(kept.values()) > 0.9,
            "",
            **kept,
        ),
        compared(
            "hopfield_recall",
            "Recall",
            "The input + + + / 1 0 0 / 0 1 1 is shown after 1, 2 and 3 updates. No probabilities are given.",
            "The probability of C goes from {cue:.3g} to {first:.3g}, {second:.3g} and {third:.4f}. Y's own cue gives "
            "Y with probability {y:.4f}.",
            probabilities[-1] > 0.9,
            "",
            **dict(zip(["cue", "first", "second", "third"], probabilities, strict=True)),
            y=recalls["Y"].recalled["Y"][-1],
        ),
        compared(
            "hopfield_qubits",
            "Qubits",
            f"n + t + k, which is {expected} here.",
            "The circuit has {qubits}.",
            qubits == expected,
            qubits=qubits,
        ),
    ]
    return Experiment(
        "Hopfield letters",
        f"Cao et al. Hebb's rule stores two letters in neurons of depth {_DEPTH}. The slides' text keeps the cue but "
        f"not the letters' pixels, so C is {_LETTERS['C']}, which the cue's lower rows suggest, and Y is "
        f"{_LETTERS['Y']}.",
        findings,
        {f"Recalling {name}. The frame marks the cell just updated.": each.figure() for name, each in recalls.items()},
    )
