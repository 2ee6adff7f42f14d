"""One run of both papers' experiments, checked against closed forms."""

from pathlib import Path

import numpy as np
import pytest
from html_pages import Page

import qneuron as qn
from qneuron.papers import autoencoder, letters, neuron, parity, reproduce, teleportation


def test_one_run_gives_the_known_values_and_a_page_of_them(cli, monkeypatch):
    monkeypatch.setattr(teleportation, "_RUNS", 1)  # Further runs differ only in their seeds.
    monkeypatch.setattr(autoencoder, "_PAIRS", 1)
    run = cli("reproduce", "-o", "new/folder", "--seed", 0, "--json")
    findings = run["findings"]
    differing = {key for key, finding in findings.items() if finding["verdict"] == "differs"}
    assert differing == {"non_orthogonal", "photonic_time", "rus_failure", "xor_table"}
    assert all((each["published"] is None) == (each["verdict"] == "unpublished") for each in findings.values())
    known = {
        ("quantum_inputs", "classical"): 1 / 2,
        ("non_orthogonal", "cost"): 0,
        ("landscape", "theta"): np.pi / 2,
        ("landscape", "highest"): 8,  # Pure states at right angles, on two qubits.
        ("photonic_time", "seconds"): 3000 * 2 * 2 * 3 * (300 + 1) / 1e6,  # Steps, probes, inputs, bases, photons.
        ("rus_failure", "turn"): -1 / 2,
        ("activation_step", "depth_1"): 1 / 10,
        ("activation_step", "depth_2"): 1 / 82,
        ("solid_and_dashed", "gap"): 0,
        ("hopfield_recall", "third"): 1 - 0.5 / (1 + np.tan(3 * np.pi / 8) ** 8),  # Half its field, half the time.
        ("hopfield_qubits", "qubits"): 9 + 3 + 2,
    }
    assert {(key, name): findings[key]["values"][name] for key, name in known} == pytest.approx(known, abs=1e-5)
    measured = findings["non_orthogonal_measured"]["values"]
    assert measured["controlled"] == pytest.approx(measured["dephased"], abs=1e-5) and measured["dephased"] > 0.01

    page = Page(Path(run["page"]).read_text("utf-8"))
    page.check_self_contained()
    assert "5.0371e-4 and s.d. 1.7802e-4" in page.section("teleportation")
    assert "qneuron reproduce --seed 0 -o DIR" in page.texts("code")
    assert all(finding["ours"] in page.texts("main")[0] for finding in findings.values())
    assert page.section("where-we-differ").count("differs") == len(differing) and len(page.texts("svg")) >= 16


def test_a_verdict_follows_its_numbers(monkeypatch):
    def verdicts(module):
        return {finding.key: finding.verdict for finding in module.experiment(np.random.default_rng(0)).findings}

    monkeypatch.setattr(letters, "_ORDER", [0, 1, 1])
    assert verdicts(letters)["hopfield_recall"] == "differs"
    monkeypatch.setattr(parity, "_STEPS", 0)
    monkeypatch.setattr(parity, "_STARTS", 1)
    assert verdicts(parity)["parity"] == "differs"


def test_a_drawn_seed_repeats_the_run_and_no_folder_means_no_page(cli, monkeypatch):
    monkeypatch.setattr(reproduce, "_MODULES", [neuron])
    monkeypatch.setattr(neuron, "_SHOTS", 20)
    first = qn.reproduce()
    text = cli("reproduce", "--seed", first.seed)
    assert all(finding.ours in text for finding in first.findings.values()) and "Published: It makes Ry(π/4)" in text
    assert first.page is None and not list(Path().iterdir())


def test_bad_input_is_refused_before_the_work(cli, monkeypatch):
    monkeypatch.setattr(reproduce, "_MODULES", None)
    Path("taken").write_text("")
    assert "cannot make the folder" in cli("reproduce", "-o", "taken", code=2)
    assert "seed = -1" in cli("reproduce", "--seed", -1, code=2)
