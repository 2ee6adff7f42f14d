"""What a notebook shows."""

import pytest
from html_pages import ODD_NAMES, Page

import qneuron as qn


@pytest.fixture(scope="module")
def fit():
    return qn.train(qn.load_task("teleport"), seed=7)


@pytest.mark.parametrize(
    ("part", "words"),
    [
        (lambda fit: fit, ["doing nothing: 2", "so this is optimal"]),
        (lambda fit: fit.model, ["decode", "to a cost of"]),
        (lambda fit: fit.model.task, ["decode", "six axis states"]),
        (lambda fit: fit.model.network, ["decode", "2 bits sent"]),
    ],
)
def test_each_kind_of_value_is_a_picture_and_a_table(fit, part, words):
    page = Page(part(fit)._repr_html_())
    page.check_self_contained()
    assert len(page.texts("svg")) == len(page.texts("table")) == 1 and not page.texts("style")
    assert all(word in page.texts("div")[0] for word in words)


def test_names_stay_text():
    page = Page(qn.Network(ODD_NAMES, ODD_NAMES, [qn.Unitary(ODD_NAMES)])._repr_html_())
    page.check_self_contained()
    assert ", ".join(ODD_NAMES) in page.texts("td") and set(ODD_NAMES[1:]) <= set(page.texts("text"))


def test_a_figure_shows_without_pyplot(fit):
    assert qn.draw(fit)._repr_png_().startswith(b"\x89PNG")
