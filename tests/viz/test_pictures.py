"""Circuits, graphs and plots: what stands in them, read back from the figures."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from html_pages import ODD_NAMES
from random_tasks import random_task

import qneuron as qn
from qneuron.viz.figures import rendered
from qneuron.viz.graph import is_layered, neurons


@pytest.fixture(scope="module")
def cloner():
    return qn.train(qn.load_task("clone"), seed=0)


def words(figure):
    return {text.get_text(): text.get_position() for text in figure.axes[0].texts}


def paths(figure):
    return [path.vertices for batch in figure.axes[0].collections for path in batch.get_paths()]


@pytest.mark.parametrize(("suffix", "start"), [("png", b"\x89PNG"), ("svg", b"<?xml"), ("PDF", b"%PDF")])
def test_show_writes_each_format_the_same_every_time(cli, suffix, start):
    result = cli("show", "chsh", "-o", f"a.{suffix}", "--json")
    cli("show", "chsh", "-o", f"b.{suffix}")
    first, second = (Path(f"{stem}.{suffix}").read_bytes() for stem in "ab")
    assert first.startswith(start) and first == second
    assert (result["picture"], result["shared_states"]) == (f"a.{suffix}", 1)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "x.jpg"], "unknown kind of picture"),
        (["-o", "nowhere/x.png"], "does not exist"),
        (["--kind", "graph"], "Add -o"),
        (["--kind", "graph", "-o", "x.png"], "no neurons"),
    ],
)
def test_show_refuses_what_it_cannot_draw(cli, arguments, message):
    assert message in cli("show", "teleport", *arguments, code=2)
    assert not list(Path().iterdir())


def test_a_sent_wire_passes_into_the_other_lane():
    figure = qn.draw(qn.load_task("superdense"))
    alice, bob = sorted(text.get_position()[1] for text in figure.axes[0].texts if text.get_text() == "a")
    assert words(figure)["alice"][1] < alice < words(figure)["bob"][1] < bob
    assert any(
        np.allclose([path[0, 1], path[-1, 1]], [alice, bob]) and path[0, 0] < path[-1, 0] for path in paths(figure)
    )


@pytest.mark.parametrize("seed", range(12))
def test_everything_in_a_circuit_lies_on_the_sheet(seed):
    figure = qn.draw(random_task(seed, length=12), "circuit")
    points = np.concatenate([*paths(figure), list(words(figure).values())])
    assert (points >= 0).all() and (points <= figure.get_size_inches()).all()


@pytest.mark.parametrize("kind", ["circuit", "graph"])
def test_a_large_network_fits_a_page(kind):
    figure = qn.draw(qn.layers([300, *[4] * 100], {"op": "rus"}), kind)
    assert (figure.get_size_inches() < [16, 36]).all()
    assert {"x1", "y4"} <= words(figure).keys()
    assert any(word.startswith(("not shown", "94 more layers")) for word in words(figure))


def test_the_graph_follows_the_wiring_through_fan_outs():
    nodes, others = neurons(qn.layers([2, 3, 1], fanout=True))
    assert [(node.layer, list(node.sources)) for node in nodes] == [(0, [])] * 2 + [(1, [0, 1])] * 3 + [(2, [2, 3, 4])]
    assert others == 0 and [node.fans_out for node in nodes] == [True] * 2 + [False] * 4


def test_a_graph_is_the_default_only_where_it_hides_nothing():
    layered = {name for name in qn.examples() if is_layered(qn.load_task(name).network)}
    assert {"bell_autoencoder", "parity", "xor"} <= layered and not {"teleport", "projector"} & layered
    net = qn.layers([2, 2, 1])
    noisy = net.replace(ops=[*net.ops, qn.Noise(["y1"], "bit_flip", 0.1)])
    assert "bit flip 0.1" in words(qn.draw(noisy)) and "not shown: 1 other op" in words(qn.draw(noisy, "graph"))


@pytest.mark.parametrize("plot", [qn.draw, qn.plot_bloch, lambda model: qn.plot_history({"$\\frac{$": model})])
def test_names_stay_text_in_an_svg(plot):
    wires = ODD_NAMES[1:3]
    network = qn.Network(wires, wires, [qn.Unitary(wires, name=ODD_NAMES[3])], parties={"<i>": wires})
    model = qn.train(qn.Task(network, qn.Data("basis"), qn.FidelityCost()), seed=0).model
    tree = ElementTree.fromstring(rendered(plot(model), "svg"))
    assert any(text.endswith("$\\frac{$") for text in tree.itertext())
    assert not any(element.tag.endswith(("}img", "}i")) for element in tree.iter())


def test_the_curve_stands_between_its_baselines_and_its_bound(cloner):
    axes = qn.plot_history(cloner).axes[0]
    lines = {line.get_label().partition(":")[0]: line.get_ydata() for line in axes.lines}
    assert np.array_equal(lines["cost"], cloner.history) and axes.get_yscale() == "linear"
    assert lines["lower bound"][0] == pytest.approx(1 / 6, abs=1e-6)
    assert lines["ignoring the input"][0] == pytest.approx(0.5)


def test_a_long_curve_is_thinned_without_losing_its_mean(cloner):
    history = np.exp(-np.arange(40_000) / 2000)
    model = cloner.model.replace(record=cloner.model.record.replace(history=history))
    costs = qn.plot_history(model).axes[0].lines[0].get_ydata()
    assert len(costs) == 400 and costs.mean() == pytest.approx(history.mean())


def test_a_cloner_shrinks_the_sphere_by_two_thirds(cloner):
    before, *clones = (axes.collections[-1].get_offsets() for axes in qn.plot_bloch(cloner, {"random": 30}).axes)
    assert len(clones) == 2
    for after in clones:
        assert np.allclose(np.sort(after, axis=0), np.sort(before, axis=0) * 2 / 3, atol=1e-3)


@pytest.mark.parametrize(("ket", "label"), [([1, 0], "|0⟩"), ([1, 1], "|+⟩"), ([1, 1j], "|r⟩")])
def test_a_state_points_at_its_label(ket, label):
    figure = qn.plot_bloch(np.outer(ket, np.conj(ket)) / np.vdot(ket, ket))
    point, place = figure.axes[0].collections[-1].get_offsets()[0], np.array(words(figure)[label])
    assert np.allclose(point / np.linalg.norm(point), place / np.linalg.norm(place))


def test_an_entry_has_its_size_as_an_area_and_its_phase_as_a_colour():
    rho = np.array([[0.8, -0.1j], [0.1j, 0.2]])
    figure = qn.plot_density(rho)
    areas = np.array([np.ptp(square, axis=0).prod() for square in paths(figure)])
    assert np.allclose(areas / areas[0], np.abs(rho).ravel() / 0.8)
    first, upper, lower, last = map(tuple, figure.axes[0].collections[0].get_facecolors())
    assert first == last and len({first, upper, lower}) == 3


@pytest.mark.parametrize("seed", range(6))
def test_any_model_has_density_matrices(seed):
    task = random_task(seed)
    figure = qn.plot_density(qn.Model(task))
    assert len(figure.axes) - 1 == min(len(task.samples), 6) * (2 + bool(task.network.inputs))


def test_the_activation_is_the_nested_arctangent():
    turn, probability = (axes.lines[0].get_xydata()[1:360] for axes in qn.plot_activation(2).axes)
    expected = np.arctan(np.tan(turn[:, 0]) ** 4)
    assert np.allclose(turn[:, 1], expected, atol=1e-7) and np.allclose(probability[:, 1], np.sin(expected) ** 2)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: qn.draw(3), "expected a fit"),
        (lambda: qn.draw(qn.layers([1, 1]), "tree"), "kind"),
        (lambda: qn.plot_history(qn.load_task("teleport")), "Train the task"),
        (lambda: qn.plot_history({}), "expected a fit"),
        (lambda: qn.plot_history(qn.Model(qn.Network(["q"], ["q"], []))), "no record"),
        (lambda: qn.plot_bloch(np.eye(3)), "not 3 levels"),
        (lambda: qn.plot_bloch(qn.Model(qn.Network(["q"], ["q"], [], {"q": 3})), "0"), "plot_density"),
        (lambda: qn.plot_density([0.6, 0.8]), "np.outer"),
        (lambda: qn.plot_density(qn.load_task("teleport")), "Train the task"),
        (lambda: qn.plot_density(np.eye(512)), "limit of 256"),
        (lambda: qn.plot_activation([]), "depths"),
        (lambda: qn.plot_activation([99]), "depth"),
    ],
)
def test_bad_input_is_refused_with_a_way_out(call, message):
    with pytest.raises(qn.QneuronError, match=message):
        call()
