"""Sweeps follow known curves, learn from their neighbours, and give the same table however they are run."""

import csv
import gc
import signal
from concurrent.futures import BrokenExecutor, Executor, Future, ThreadPoolExecutor
from math import sqrt
from pathlib import Path

import pytest

import qneuron as qn
from qneuron.sweeping.setting import with_setting
from qneuron.tasks.data import Samples

FUNNEL = """
[network]
layers = [2, 1, 2]
[data]
inputs = "basis"
[cost]
kind = "fidelity"
"""


def textbook(p):
    ops = [qn.Prepare(["a", "b"], "phi+"), qn.Noise(["b"], "amplitude_damp", p), qn.Gate(["psi", "a"], "cx")]
    ops += [qn.Gate(["psi"], "h"), qn.Dephase(["psi", "a"]), qn.Gate(["a", "b"], "cx"), qn.Gate(["psi", "b"], "cz")]
    return qn.Task(qn.Network(["psi"], ["b"], ops), qn.Data("axis"), qn.FidelityCost())


def test_the_textbook_protocol_is_overtaken_past_the_golden_ratio():
    result = qn.sweep("damped_teleport_three_bits", "noise.p", [0.61, 0.63, 0.7], against=textbook, seed=0, restarts=6)
    for point in result.points:
        p = point.value
        plain = (1 + sqrt(1 - p)) ** 2 / 4
        best = (1 + p) / (4 * p) if p > (sqrt(5) - 1) / 2 else plain
        assert (point.against, point.cost) == pytest.approx((2 * (1 - plain) / 3, 2 * (1 - best) / 3), abs=1e-7)
        assert point.optimal
    assert [point.cost < point.against - 1e-5 for point in result.points] == [False, True, True]


def test_both_ends_of_the_s_state_trade():
    result = qn.sweep("distill_s_state", "min_success", [0.1875, 0.625], seed=0, restarts=6)
    assert result.column("fidelity") == pytest.approx([(1 + sqrt(0.75)) / 2, 0.9], abs=1e-7)
    assert result.column("success") == pytest.approx([0.1875, 0.625], abs=1e-6)
    assert result.column("optimal") == [True, True]


def test_the_published_points_of_local_discrimination(cli):
    published = [1, 0.975657, 0.952769, 0.931564, 0.912310, 0.895285, 0.880789, 0.869121, 0.860555, 0.855316, 0.853553]
    flags = "--cheap --restarts 2 --seed 0 -o table.csv --models models --plot plot.svg"
    cli("sweep", "local_discrimination", "p", "0:1:11", *flags.split())
    rows = list(csv.DictReader(Path("table.csv").read_text().splitlines()))
    assert [row["p"] for row in rows] == [str(tenths / 10) for tenths in range(11)]
    assert [float(row["fidelity"]) for row in rows] == pytest.approx(published, abs=4e-6)
    assert qn.load_model("models/4.qnn").evaluate().cost == pytest.approx(float(rows[3]["cost"]))
    assert "ignoring the input" in Path("plot.svg").read_text()


@pytest.mark.parametrize(
    ("setting", "values", "costs"), [("layers.2", "1,2", [0.5, 0]), ("dims.h1_1", "2:4:3", [0.5, 0.25, 0])]
)
def test_a_bottleneck(cli, setting, values, costs):
    Path("funnel.toml").write_text(FUNNEL)
    points = cli("sweep", "funnel.toml", setting, values, "--seed", 0, "--json")["points"]
    assert [point["cost"] for point in points] == pytest.approx(costs, abs=1e-7)
    assert [point["bound"] for point in points] == pytest.approx(costs, abs=1e-9)


def test_a_good_network_is_handed_on_in_both_directions():
    blank = qn.load_task("bit_flip_code")
    trained = qn.train(blank, seed=0, stop_at=0.01866667).model
    result = qn.sweep(lambda place: trained if place == 2 else blank, "place", range(5), restarts=1, max_steps=0)
    assert result.column("start") == ["next", "next", "fresh", "previous", "previous"]
    assert result.column("cost") == pytest.approx([trained.record.cost] * 5)


class Broken(Executor):
    def submit(self, *_):
        raise BrokenExecutor


class Lost(Executor):
    """A Dask client cancels its futures when its scheduler goes away."""

    def submit(self, *_):
        future = Future()
        future.cancel()
        return future


def test_every_executor_gives_the_serial_result():
    def table(**where):
        return qn.sweep(
            "damped_teleport", "p", [0.7, 0.8, 0.9], seed=1, restarts=1, max_steps=9, cheap=True, **where
        ).to_csv()

    with ThreadPoolExecutor(2) as threads:
        assert (serial := table()) == table(executor=threads) == table(workers=2)
    for executor in (Broken(), Lost()):
        with pytest.warns(UserWarning, match="run here"):
            assert table(executor=executor) == serial


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interrupted_sweep_keeps_its_finished_points(number):
    def progress(progress):
        if progress.done == 2:
            signal.raise_signal(number)

    result = qn.sweep("purify", "p", [0.1, 0.2, 0.3, 0.4], progress=progress)
    assert result.interrupted
    assert result.column("cost") == pytest.approx([1 / 2 - 2 * r / (3 + r**2) for r in (0.9, 0.8)], abs=1e-7)


def test_a_model_is_the_first_start_where_its_weights_fit():
    model = qn.train(qn.load_task("bit_flip_code"), seed=0, stop_at=0.01866667).model
    result = qn.sweep(model, "p", [0.01, 0.2], restarts=1, max_steps=0)
    assert result.column("cost") == pytest.approx([2 / 3 * (3 * p**2 - 2 * p**3) for p in (0.01, 0.2)], abs=1e-6)
    model = qn.train(qn.load_task("universal_not"), seed=0).model
    assert qn.sweep(model, "dims.work2", [3]).column("cost") == pytest.approx([1 / 3])


def test_ways_of_training_do_not_learn_from_each_other():
    result = qn.sweep("teleport", "max_steps", [0, 200], seed=0, restarts=1)
    assert result.points[0].cost > 0.1 and result.points[1].cost < 1e-10


def test_a_point_that_cannot_be_trained_leaves_the_others():
    network = qn.Network(["q"], ["q"], [qn.Unitary(["q"]), qn.Postselect(["q"], ["0"])])
    task = qn.Task(network, qn.Data(["0", "1"], ["0"]), qn.FidelityCost())
    reached, failed = qn.sweep(task, "min_success", [0.3, 0.9], seed=0, restarts=1).points
    assert reached.cost == pytest.approx(0) and failed.cost is None and "min_success" in failed.note
    with pytest.raises(qn.QneuronError, match=r"min_success = 0\.9: no start"):
        qn.sweep(task, "min_success", [0.9], restarts=1)


@pytest.mark.parametrize(
    ("setting", "changed"),
    [("p", [1, 1]), ("noise.p", [1, 1]), ("far.end.p", [0, 1]), ("1.p", [1, 0]), ("network.ops.2.p", [0, 1])],
)
def test_ways_to_name_a_setting(setting, changed):
    table = {"network": {"ops": [{"op": "noise", "p": 0}, {"op": "noise", "name": "far.end", "p": 0}]}}
    assert [op["p"] for op in with_setting(table, setting, 1)["network"]["ops"]] == changed
    assert table["network"]["ops"][1]["p"] == 0


def test_text_stays_text(cli):
    cli("sweep", "teleport_one_bit", "prepare.state", "+0,phi+", "--cheap", "-o", "table.csv", "--restarts", 1)
    assert Path("table.csv").read_text().splitlines()[1].startswith("'+0,")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("purify nose.p 0,1", "Did you mean 'noise.p'?"),
        ("purify noise.q 0,1", "unknown key 'q'"),
        ("purify 9.p 0,1", "a list of 3 items"),
        ("purify p 0.5,2", "p = 2: [network]: op 1"),
        ("purify p 0:1", "FIRST:LAST:COUNT"),
        ("purify p 0:1:99999", "1 to 1,000 values"),
        ("purify p 0,1 --plot plot.doc", "kind of picture"),
        ("purify p 0,1 -o same.svg --plot same.svg", "one name"),
        ("purify p 0,1 --against purify", "against: these ops have no values"),
        ("purify restarts 1,2 --restarts 3", "restarts is being swept"),
    ],
)
def test_bad_requests(cli, arguments, message):
    assert message in cli("sweep", *arguments.split(), code=2)


def test_a_model_to_compare_with_shows_how_many_runs_it_keeps():
    """BBPSSW keeps (1 + v²)/2 of the runs, for pairs of visibility v."""
    model = qn.train(qn.load_task("distill"), seed=1).model
    result = qn.sweep("distill", "noise.p", [0.1, 0.4], against=model, seed=1, restarts=1, cheap=True)
    assert result.column("against_success") == pytest.approx([(1 + 0.9**2) / 2, (1 + 0.6**2) / 2], abs=1e-3)


def test_a_rival_is_scored_by_the_swept_tasks_data_and_cost():
    def own_cost(p):
        return textbook(p).replace(data=qn.Data(["0"]), cost=qn.PauliCost())

    for rival in (own_cost, own_cost(0), textbook(0).network):
        result = qn.sweep("damped_teleport", "noise.p", [0.1, 0.5], against=rival, restarts=1, max_steps=0, cheap=True)
        assert result.column("against") == pytest.approx([2 / 3 * (1 - (1 + sqrt(1 - p)) ** 2 / 4) for p in (0.1, 0.5)])
    with pytest.raises(qn.QneuronError, match="against: its inputs and outputs have the dimensions"):
        qn.sweep("clone", "max_steps", [1], against=textbook(0))


def test_equal_costs_go_to_the_higher_success():
    """BBPSSW keeps 0.745 of the runs, and a spare flag can reject more of them for no gain."""
    task = qn.load_task("distill")
    ops = [qn.Unitary(["flag"]), qn.Postselect(["flag"], ["0"]), *task.network.ops]
    task = task.replace(network=task.network.replace(ops=ops, parties=None))
    result = qn.sweep(task, "min_success", [0.1, 0.3, 0.745], seed=1, restarts=3, cheap=True)
    assert result.column("fidelity") == pytest.approx([0.8137584] * 3, abs=1e-6)
    assert result.column("success") == pytest.approx([0.745] * 3, abs=1e-5)


@pytest.mark.parametrize("unit", [2.0**-66, 2.0**66])
def test_the_scale_of_the_cost_changes_no_verdict(unit):
    def task(index):
        angle = None if index != 1 else 3.141592653589793
        network = qn.Network([], ["q"], [qn.Rotation(["q"], "y", angle, name="r")])
        return qn.Task(network, cost=qn.ObservableCost({"Z": unit}))

    result = qn.sweep(task, "index", range(3), seed=0, restarts=1, max_steps=0)
    assert result.column("start") == ["next", "fresh", "previous"] and all(result.column("optimal"))
    assert result.column("nothing") == pytest.approx([unit] * 3, rel=1e-9, abs=0)


def test_only_one_task_holds_its_states():
    network = qn.Network(["q"], ["q"], [qn.Unitary(["q"]), qn.Noise(["q"], "bit_flip", 0.1)])
    task = qn.Task(network, qn.Data(qn.Data({"random": 777}).settled(network, 2)[1].inputs.kets), qn.FidelityCost())
    result = qn.sweep(task, "p", [0.1, 0.2, 0.3, 0.4, 0.5], max_steps=0, restarts=1, cheap=True)
    gc.collect()
    held = sum(type(each) is Samples and len(each) == 777 for each in gc.get_objects())
    assert held == 1 and len({id(point.model.task.data) for point in result.points}) == 1
    assert result.points[2].model.evaluate().cost == pytest.approx(result.points[2].cost)


@pytest.mark.parametrize("stop", [(0, 2), (1, 1)])
def test_a_killed_sweep_has_saved_its_points_and_resumes_to_the_same_table(tmp_path, stop):
    def run(**options):
        return qn.sweep("damped_teleport", "p", [0.7, 0.8, 0.9], restarts=1, max_steps=3, cheap=True, **options)

    def kill(progress):
        if progress[:2] == stop:
            raise SystemExit  # As with kill -9, nothing more is written.

    files = {"output": tmp_path / "t.csv", "models": tmp_path / "m"}
    with pytest.raises(SystemExit):
        run(progress=kill, seed=3, **files)
    rows = list(csv.DictReader(files["output"].read_text().splitlines()))
    assert len(rows) == len(list(files["models"].iterdir())) == 2 + stop[0]
    assert qn.load_model(tmp_path / "m" / "2.qnn").evaluate().cost == pytest.approx(float(rows[1]["cost"]))
    with pytest.raises(qn.QneuronError, match="had seed = 3"):
        run(resume=True, seed=4, **files)
    seen = []
    resumed = run(resume=True, progress=seen.append, **files)
    assert resumed.to_csv() == run(seed=3).to_csv() == files["output"].read_text()
    assert seen[0].round == stop[0] and seen[0].jobs == 3 - stop[1] and not list(tmp_path.glob("*.checkpoint"))


@pytest.mark.filterwarnings("ignore:the work so far")
def test_a_table_that_cannot_be_written_is_still_printed(cli, monkeypatch):
    def full(*_):
        raise qn.QneuronError("cannot write t.csv: No space left on device.")

    monkeypatch.setattr("qneuron.sweeping.table.write_text", full)
    printed = cli("sweep", "purify", "p", "0.2,0.5", "-o", "t.csv", code=2)
    assert "0.807692" in printed and "error: cannot write t.csv" in printed


def test_a_model_picks_no_workers_and_is_bounded_against_its_origin(monkeypatch):
    monkeypatch.setattr("qneuron.sweeping.sweep.executor_for", None)
    origin = qn.load_task("damped_teleport")
    ops = [qn.Rotation(["b"], "y", 0.3), qn.Noise(["b"], "amplitude_damp", 0.1)]
    task = qn.Task(qn.Network(["psi"], ["b"], ops), origin.data, origin.cost, qn.Settings(workers=4))
    (point,) = qn.sweep(qn.Model(task, origin=origin), "noise.p", [0.0], cheap=True).points
    assert (point.cost, point.bound, point.optimal) == (pytest.approx(0.5), pytest.approx(0, abs=1e-9), False)


WERNER = """
[params]
n = 1
F = 0.7
[network]
inputs = []
outputs = ["a1", "b1"]
parties = { alice = ["a{1..n}"], bob = ["b{1..n}"] }
ops = [
  { op = "repeat", index = "i", first = 1, last = "n", ops = [
    { op = "prepare", wires = ["a{i}", "b{i}"], state = { werner = "F" } },
  ] },
  { op = "filter", wires = ["a{1..n}"], outputs = ["a1"], name = "alice" },
  { op = "filter", wires = ["b{1..n}"], outputs = ["b1"], name = "bob" },
]
[data]
targets = ["phi+"]
[cost]
kind = "fidelity"
"""


def bbpssw(fidelity):
    other = (1 - fidelity) / 3
    return (fidelity**2 + other**2) / (fidelity**2 + 2 * fidelity * other + 5 * other**2)


def test_any_parameter_is_swept_by_name_while_others_are_set(cli):
    def fidelities(*arguments):
        points = cli("sweep", *arguments, "--seed", 1, "--restarts", 2, "--cheap", "--json")["points"]
        return [point["fidelity"] for point in points]

    Path("w.toml").write_text(WERNER)
    assert fidelities("w.toml", "n", "1,2", "--set", "F=0.8", "--models", "m") == pytest.approx([0.8, bbpssw(0.8)])
    assert fidelities("m/1.qnn", "n", "2") == pytest.approx([bbpssw(0.8)])
    for subject, setting in [("m/2.qnn", "F"), ("m/2.qnn", "prepare.state.werner"), ("w.toml", "prepare.state.werner")]:
        assert fidelities(subject, setting, "0.9", "--set", "n=2") == pytest.approx([bbpssw(0.9)])
    assert "F is being swept" in cli("sweep", "w.toml", "F", "0.9", "--set", "F=0.8", code=2)
    assert "fidelity 0.926396" in cli("explain", "m/2.qnn", "--set", "F=0.9")
    cli("report", "m/2.qnn", "-o", "page.html", "--cheap")
    assert 'op = "repeat"' in Path("page.html").read_text() and "n = 3" in cli("show", "w.toml", "--set", "n=3")


def test_a_python_cost_stays_with_its_task():
    ops = [qn.Rotation(["q"], "y"), qn.Noise(["q"], "bit_flip", 0.1)]
    task = qn.Task(qn.Network([], ["q"], ops), cost=qn.CustomCost(lambda rho, success: rho[1, 1].real, "torch"))
    assert qn.sweep(task, "p", [0.1, 0.2], restarts=1, seed=0, optimizer=qn.LBFGS(4)).column("cost") == pytest.approx(
        [0.1, 0.2]
    )
