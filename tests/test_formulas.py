"""The formula language: its values, its derivatives, and what it refuses."""

import math
import random

import numpy as np
import pytest

from qneuron import QneuronError, formulas
from qneuron.formulas import Comparison, Number, Symbol, evaluate, parse, parse_comparisons


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("2**n - 1", 63),
        ("-2**2", -4),
        ("n / 2", 3),
        ("(n + 1) // 2 + n % 4", 5),
        ("(-2)**3", -8),
        ("max(1, n, 3) + min(2, -1)", 5),
        ("lambda * 2", 0.5),
        ("γ +\n 1", 1.5),
        ("h(0) + h(1) + h(0.5)", 1),
        ("h(0.11)", -0.11 * math.log2(0.11) - 0.89 * math.log2(0.89)),
        ("sqrt(0.3 - 0.1 - 0.2)", 0),
        ("cos(pi / 8)**2", (2 + math.sqrt(2)) / 4),
        ("ceil(log2(n))", 3),
    ],
)
def test_values(text, value):
    found = evaluate(text, {"n": 6, "lambda": 0.25, "γ": 0.5})
    assert found == pytest.approx(value, abs=1e-15)
    assert type(found) is type(value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("1 + nn", "at character 5: unknown name 'nn'. Did you mean 'n'"),
        ("γ + sqr(n)", "at character 5: unknown function 'sqr'. Did you mean 'sqrt'"),
        ("__import__('os')", "unknown function"),
        ("n.real", "'n.real' at character 1 is not allowed"),
        ("[n][0]", "is not allowed"),
        ("'a' * 9", "is not allowed"),
        ("1j", "is not allowed"),
        ("n > 1", "is not allowed"),
        ("True", "unknown name"),
        ("2^n", r"Write a power with \*\*"),
        ("n = 1", "Write a comparison with =="),
        ("2 n", "cannot be read at character 3"),
        ("", "cannot be read"),
        ("1 # 2", "at character 3 has no meaning"),
        ("log(1, 2)", "log takes one"),
        ("max(1)", "two or more"),
        ("sqrt", "is a function"),
        ("9**9**9**9", "past the limit"),
        ("1" + "0" * 400, "past the limit"),
        ("1 / (n - 6)", "1 / 0 is past the limit"),
        ("sqrt(-1)", r"sqrt\(-1\) is not a real number"),
        ("h(1.5)", "not a real number"),
        ("-" * 1500 + "1", "levels of operations|nested too deeply"),
        ("(" * 900 + "1" + ")" * 900, "cannot be read|nested too deeply"),
        ("1+" * 5000 + "1", "characters is past the limit"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_place(text, message):
    with pytest.raises(QneuronError, match=message):
        evaluate(text, {"n": 6, "γ": 1})


def test_comparisons_are_turned_to_read_at_least():
    x, low, high = Symbol("x", ("a", "0", "b c")), Number(0.0), Number(2.0)
    found = parse_comparisons("0 < x(a, 0, 'b c') <= n", ["x"], {"n": 2})
    assert found == [Comparison(x, low, False), Comparison(high, x, False)]
    assert parse_comparisons("x == 0", ["x"]) == [Comparison(Symbol("x"), low, True)]
    for text in ("x", "x != 1"):
        with pytest.raises(QneuronError, match="expected a comparison"):
            parse_comparisons(text, ["x"])


def random_text(rng, depth):
    if not depth:
        return rng.choice(["x", "y", "x", "0.3", "2"])
    if rng.random() < 0.5:
        return f"({random_text(rng, depth - 1)} {rng.choice(['+', '-', '*', '/', '**'])} {random_text(rng, depth - 1)})"
    name = rng.choice(list(formulas.FUNCTIONS))
    return f"{name}({', '.join(random_text(rng, depth - 1) for _ in range(formulas.FUNCTIONS[name].arity))})"


def test_random_formulas_agree_with_python_and_with_differences():
    python = vars(math) | {"abs": math.fabs, "h": lambda p: -p * math.log2(p) - (1 - p) * math.log2(1 - p)}
    rng, compared = random.Random(0), 0
    for _ in range(600):
        text, point = random_text(rng, rng.randint(1, 3)), {"x": rng.uniform(0.1, 0.9), "y": rng.uniform(-0.9, 0.9)}
        try:
            expected = float(eval(text, python | point))
            shifted = [
                [float(eval(text, python | point | {name: point[name] + step})) for step in (1e-6, -1e-6)]
                for name in point
            ]
            formula = parse(text, point)
        except (ArithmeticError, ValueError, TypeError):
            continue
        value, derivatives = formula.value_and_derivatives({Symbol(name): np.array(x) for name, x in point.items()})
        assert value == pytest.approx(expected, rel=1e-9, abs=1e-12), text
        for name, (above, below) in zip(point, shifted, strict=True):
            assert derivatives.get(Symbol(name), 0) == pytest.approx((above - below) / 2e-6, rel=1e-4, abs=1e-6), text
        compared += 1
    assert compared > 300


@pytest.mark.parametrize("text", ["sqrt(x)", "h(x)", "x**0.5", "x**0", "x**x", "acos(x)", "max(0, log(x))", "abs(x)"])
def test_derivatives_are_finite_at_the_edge_of_a_domain(text):
    value, derivatives = parse(text, ["x"]).value_and_derivatives({Symbol("x"): np.array([0.0, 1.0])})
    assert np.isfinite(value).all()
    assert np.isfinite(derivatives[Symbol("x")]).all()


def test_any_text_gives_a_finite_number_or_one_clear_error():
    pieces = [
        *"()[]{},.:;'\"\\#=<>!+-*/%^~@&| \n\0\ud800éxn019",
        "**",
        "1e308",
        "lambda",
        " if ",
        "max(",
        "h(",
        "f'",
        "0x",
    ]
    rng, numbers = random.Random(1), 0
    for _ in range(6000):
        text = "".join(rng.choices(pieces, k=rng.randint(1, 7)))
        formulas.names_in(text)
        try:
            assert math.isfinite(evaluate(text, {"x": 0.5, "n": 3}))
            numbers += 1
        except QneuronError as error:
            assert str(error).startswith("the formula")
            assert str(error).isprintable()
    assert numbers > 50
