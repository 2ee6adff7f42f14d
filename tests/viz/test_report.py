"""The report of every kind of model, and the way that it gives to repeat a run."""

import shlex
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from html_pages import ODD_NAMES, Page
from random_tasks import random_task, with_random_values

import qneuron as qn
from qneuron.viz.figures import rendered
from qneuron.viz.recipe import recipe


def page_of(subject, **options):
    result = qn.report(subject, cheap=True, **options)
    page = Page(result.html)
    page.check_self_contained()
    assert all(reason in page.section(name.lower()) for name, reason in result.left_out.items())
    return result, page


def follow(page, cli):
    """Do what the page says, and give what the command prints."""
    command, text = page.texts("pre")[-2:]
    Path("task.toml").write_text(text, "utf-8")
    return cli(*shlex.split(command)[1:], "--json")


def test_the_command_writes_a_whole_page_whose_instructions_give_the_same_file(cli):
    cli("train", "clone", "--restarts", 3, "-o", "cloner.qnn")
    result = cli("report", "cloner.qnn", "-o", "page.html", "--json")
    assert [result["cost"], result["bound"]] == pytest.approx([1 / 6] * 2, abs=1e-6) and not result["left_out"]
    page = Page(Path("page.html").read_text("utf-8"))
    page.check_self_contained()
    assert page.texts("h1") == ["cloner"] and len(page.texts("svg")) == 3
    assert "optimal" in page.section("bound") and "0.5 for ignoring the input" in page.section("scores")
    explanation = qn.explain(qn.load_model("cloner.qnn"))
    assert {sentence for section in explanation.sections[:-1] for sentence in section.sentences} <= set(page.texts("p"))
    follow(page, cli)
    assert Path("model.qnn").read_bytes() == Path("cloner.qnn").read_bytes()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("xnor", {"superposed": True}),
        ("chsh", {"optimizer": "spsa", "shots": 10, "max_steps": 5, "stop_at": -0.5, "rate": 1e-7}),
        ("parity", {"validation": 0.25, "restarts": 1, "max_steps": 3}),
        ("distill_s_state", {"restarts": 2}),
        ("projector", {}),
    ],
)
def test_settings_are_repeated(cli, name, settings):
    model = qn.train(qn.load_task(name), seed=3, **settings).model
    command, text, retrains, _ = recipe(model)
    Path("task.toml").write_text(text, "utf-8")
    cli(*shlex.split(command)[1:])
    assert retrains and qn.load_model("model.qnn") == model


@pytest.mark.parametrize("seed", range(30))
def test_any_task_survives_as_toml(seed):
    task = random_task(seed)
    assert qn.Task.from_table(tomllib.loads(recipe(qn.Model(task)).toml)) == task


def test_a_run_from_given_values_is_not_said_to_repeat(cli):
    first = qn.train(qn.load_task("superdense"), seed=0, restarts=1, max_steps=2)
    second = qn.train(first.model, seed=1, restarts=1, max_steps=2)
    _, page = page_of(second)
    assert "cannot be repeated" in page.section("repeat-it") and "optimal" not in page.section("bound")
    assert follow(page, cli)["cost"] == pytest.approx(second.cost)


def test_a_simplified_model_is_written_down_with_its_gates(cli):
    model = qn.simplify(qn.train(qn.load_task("distill"), seed=1).model, seed=1)
    result, page = page_of(model)
    assert list(result.left_out) == ["Training"] and result.success == pytest.approx(0.745, abs=1e-3)
    assert follow(page, cli)["fidelity"] == pytest.approx(0.8137584, abs=1e-5)


def test_a_bare_network_keeps_its_names_as_text(cli):
    wires = [*ODD_NAMES, "a\x7f\n'\\"]
    ops = [qn.Gate(wires[:2], "cx", name=ODD_NAMES[1]), qn.Send(wires[:1], ODD_NAMES[2], "classical")]
    network = qn.Network(wires, wires[:2], ops, parties={ODD_NAMES[0]: wires, ODD_NAMES[2]: []})
    result, page = page_of(network, title=ODD_NAMES[0])
    assert result.cost is None and {"Training", "Scores", "Bound", "States"} <= result.left_out.keys()
    assert page.texts("h1") == [ODD_NAMES[0]] and ODD_NAMES[1] in page.texts("text")
    follow(page, cli)
    assert qn.load_task("task.toml").network == network


def test_a_model_too_large_to_score_or_explain_says_so():
    network = with_random_values(qn.bricks(48, 50), np.random.default_rng(0))
    result, page = page_of(qn.Task(network, qn.Data(["0" * 48]), qn.FidelityCost()))
    assert {"Scores", "Bound", "Explanation"} <= result.left_out.keys()
    assert "too large to print" in page.section("repeat-it") and "48 wires" in page.section("resources")


def test_wide_outputs_are_shown_qubit_by_qubit():
    network = with_random_values(qn.bricks(30, 2), np.random.default_rng(0))
    _, page = page_of(qn.Task(network, qn.Data(["0" * 30, "+" * 30]), qn.FidelityCost(local=True)))
    assert "shown: 8 of 60 wires" in page.section("states")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["teleport", "-o", "x.html"], "Train the task first"),
        (["and.toml", "-o", "x.qnn"], "End it in .html"),
        (["and.toml", "-o", "nowhere/x.html"], "does not exist"),
    ],
)
def test_bad_input_is_refused(cli, arguments, message):
    Path("and.toml").write_text("[network]\nclassical = { weights = [[[1, 1]]] }")
    assert message in cli("report", *arguments, code=2)
    assert [path.name for path in Path().iterdir()] == ["and.toml"]


def test_control_characters_spoil_no_page_and_no_picture():
    wires = ["a\x00\x0b", "b\x1b\uffff"]
    network = qn.Network(wires, wires, [qn.Unitary(wires, name="u\x01")], parties={"p\x02": wires})
    fit = qn.train(qn.Task(network, qn.Data("basis"), qn.FidelityCost()), seed=0)
    result, page = page_of(fit, title="t\x03")
    assert result.html.replace("\n", "").isprintable()
    assert tomllib.loads(page.texts("pre")[-1])["network"]["inputs"] == wires
    for figure in (qn.plot_sweep(qn.sweep(lambda _: fit, "s\x04", ["v\x05"], cheap=True)), qn.draw(fit)):
        assert "?" in "".join(ElementTree.fromstring(rendered(figure, "svg")).itertext())


def test_a_command_names_no_scheduler():
    model = qn.train("projector", seed=0).model
    settings = model.record.settings.replace(scheduler="x; echo hello", stop_at=-1e-9)
    command = recipe(model.replace(record=model.record.replace(settings=settings))).command
    assert shlex.split(command) == [
        "qneuron",
        "train",
        "task.toml",
        "--seed",
        "0",
        "--stop-at",
        "-1e-09",
        "-o",
        "model.qnn",
    ]


def test_a_simplified_model_is_bounded_against_the_task_that_it_came_from():
    origin = qn.load_task("teleport")
    task = origin.replace(network=qn.Network(["psi"], ["b"], [qn.Gate(["b"], "h")]))
    result, page = page_of(qn.Model(task, origin=origin))
    assert result.bound == 0 and result.cost == pytest.approx(2) and "optimal" not in page.section("bound")


def test_a_cost_whose_function_is_gone_leaves_the_rest():
    network = qn.Network([], ["q"], [qn.Rotation(["q"], "y", np.pi / 2)])
    result, page = page_of(qn.Task(network, cost=qn.CustomCost()))
    assert set(result.left_out) == {"Training", "Scores", "Bound"} and "Python function" in result.left_out["Scores"]
    assert "It leaves q in |+⟩" in page.section("explanation")
