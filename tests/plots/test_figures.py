from pathlib import Path

import numpy as np
import pytest

import ridgesim
from ridgesim.plots import canvas
from tests.helpers import SMALL, close


@pytest.fixture
def drawn(monkeypatch):
    """Run SMALL with changes, and return its summary and its figures' panels."""

    def run(**changes):
        figures = {}
        monkeypatch.setattr(
            canvas, "save", lambda figure, _, name: figures.update({name: figure.axes})
        )
        return ridgesim.sweep(SMALL | changes, "out").summary, figures

    return run


def legend(panel):
    return [text.get_text() for text in panel.get_legend().get_texts()]


def test_lines_are_the_theory_and_dots_the_medians(drawn):
    summary, figures = drawn(plot={"x": "n", "rows": "bias", "columns": "lambda", "color": "alpha"})
    left, right = figures["figure"]
    rows = summary.query("lam > 0 and alpha == 2")
    close(right.lines[2].get_ydata()[[0, -1]], rows.bias_theory)
    close(right.lines[3].get_ydata(), rows.bias_median)
    assert [line.get_linestyle() for line in right.lines] == ["-", ":"] * 2
    assert legend(left) == [r"$\alpha = 1.5$", r"$\alpha = 2$", "theory", "median", "10–90%"]
    assert right.get_title() == r"$\lambda = 0.001$"
    simulated, predicted = figures["ratio"][4].lines[2:4]
    close([simulated.get_ydata(), predicted.get_ydata()], [rows.bias_ratio, 1 + rows.bias_offset])
    edge = figures["ratio"][4].lines[7].get_ydata()
    spread = rows.bias_spread.fillna(rows.bias_spread_bound)
    close(edge, 1 + rows.bias_offset + 2 * spread / 6**0.5)


def test_the_predicted_spread_lies_along_the_simulated_band(drawn):
    plot = {"rows": "bias", "spread": True}
    summary, figures = drawn(
        spectrum=ridgesim.PowerLaw(2, d=100), n=40, trials=2000, plot=plot, **{"lambda": 1e-3}
    )
    edges = [
        line.get_ydata() for line in figures["figure"][0].lines if line.get_linestyle() == "-."
    ]
    close(edges, [summary.bias_q10, summary.bias_q90], 0.1)


def test_a_penalty_path_shows_zero_and_the_best_penalty(drawn):
    path = [0, {"from": 1e-6, "to": 1, "count": 9, "spacing": "log"}, "optimal"]
    summary, figures = drawn(n=30, trials=0, **{"lambda": path})
    panel = figures["figure"][2]
    assert (panel.get_xscale(), panel.get_xticks()[0]) == ("symlog", 0)
    stars = [line.get_xdata()[0] for line in panel.lines if line.get_marker() == "*"]
    close(stars, summary.query("lam_rule == 'optimal'").lam)
    assert list(figures) == ["figure"]


@pytest.mark.parametrize(
    "changes",
    [
        {"spectrum": {"kind": "isotropic", "d": 10}, "n": 10, "lambda": 0, "trials": 1, "tau": 0},
        {
            "spectrum": {"kind": "power_law", "alpha": np.linspace(1.1, 3, 9)},
            "n": 5,
            "plot": {"color": "alpha", "x": "lam"},
        },
        {"cases": [{"name": r"$\bad{ 100%"}, {"name": "_$x$", "trials": 0}]},
    ],
)
def test_awkward_grids_and_names_are_drawn(changes):
    ridgesim.sweep(SMALL | changes, "out")
    assert Path("out/figure.png").read_bytes().startswith(b"\x89PNG")
    assert Path("out/ratio.pdf").read_bytes().startswith(b"%PDF")
