from pathlib import Path

import numpy as np
import pytest
import yaml

import ridgesim
from ridgesim.plots import canvas
from tests.helpers import ROOT, SMALL, close
from tests.plots.helpers import key, legend, lines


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


def test_lines_are_the_theory_and_dots_the_medians(drawn):
    summary, figures = drawn(plot={"x": "n", "rows": "bias", "columns": "lambda", "color": "alpha"})
    left, right = figures["figure"]
    rows = summary.query("lam > 0 and alpha == 2")
    close(right.lines[2].get_ydata()[[0, -1]], rows.bias_theory)
    close(right.lines[3].get_ydata(), rows.bias_median)
    assert [line.get_linestyle() for line in right.lines] == ["-", "None"] * 2
    assert legend(left.figure) == [r"$\alpha = 1.5$", r"$\alpha = 2$"]
    assert key(left.figure).startswith("Lines: theory. Dots: median.")
    assert right.get_title() == r"$\lambda = 0.001$"

    ratio = figures["ratio"][3]
    [simulated] = lines(ratio, r"$\alpha = 2$: mean")
    [predicted] = lines(ratio, r"$\alpha = 2$: the mean predicted at finite n")
    close([simulated.get_ydata(), predicted.get_ydata()], [rows.bias_ratio, 1 + rows.bias_offset])
    _, edge = lines(ratio, r"$\alpha = 2$: its 95% range")
    spread = rows.bias_spread.fillna(rows.bias_spread_bound)
    close(edge.get_ydata(), 1 + rows.bias_offset + 2 * spread / 6**0.5)


def test_the_predicted_spread_lies_along_the_simulated_band(drawn):
    plot = {"rows": "bias", "spread": True}
    summary, figures = drawn(
        spectrum=ridgesim.PowerLaw(2, d=100), n=40, trials=2000, plot=plot, **{"lambda": 1e-3}
    )
    edges = [line.get_ydata() for line in lines(figures["figure"][0], "predicted 10–90%")]
    close(edges, [summary.bias_q10, summary.bias_q90], 0.1)


def test_a_penalty_path_shows_zero_and_the_best_penalty(drawn):
    path = [0, {"from": 1e-6, "to": 1, "count": 9, "spacing": "log"}, "optimal"]
    summary, figures = drawn(n=30, trials=0, **{"lambda": path})
    panel = figures["figure"][2]
    assert (panel.get_xscale(), panel.get_xticks()[0]) == ("symlog", 0)
    stars = [line.get_xdata()[0] for line in panel.lines if line.get_marker() == "*"]
    close(stars, summary.query("lam_rule == 'optimal'").lam)
    assert list(figures) == ["figure"]


@pytest.mark.validation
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


def test_a_colour_that_does_not_vary_is_mentioned_once_and_the_run_ends(drawn, capsys):
    _, figures = drawn(plot={"color": "design"})
    assert capsys.readouterr().err.count("color is ignored, as design has only one value") == 1
    assert list(figures) == ["figure", "ratio"]


def test_the_first_sweep_has_six_panels_with_the_designs_together():
    config = yaml.safe_load((ROOT / "configs/sweep.yaml").read_text())
    summary = ridgesim.sweep(config | {"n": [10, 20], "trials": 3}).summary
    figure = ridgesim.plot(summary)
    assert len(figure.axes) == 6
    assert legend(figure)[3:] == ["Gaussian", "Rademacher", "log-concave"]
    for panel in figure.axes:
        assert {line.get_marker() for line in panel.lines} == {"None", "o", "s", "^"}
        assert (panel.get_xscale(), panel.get_xlim()) == ("linear", figure.axes[0].get_xlim())


def test_lines_that_only_join_dots_are_not_called_theory(drawn):
    def zero(features, labels):
        return np.zeros(features.shape[1])

    changes = {"spectrum": ridgesim.Isotropic(d=8), "lambda": 0.1, "estimator": ["ridge", zero]}
    _, figures = drawn(**changes)
    caption = " ".join(key(figures["figure"][0].figure).split())
    assert "Bold lines: theory." in caption
    assert "Faint lines only join the dots." in caption
    assert caption.count("10–90% of trials") == 1
