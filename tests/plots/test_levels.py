"""A point with no finite x is drawn as a level line."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest

import ridgesim
from ridgesim import Isotropic, PowerLaw, TopK
from tests.helpers import close
from tests.plots.helpers import key, legend

MODEL = {"spectrum": PowerLaw(2, d=60), "signal": TopK(3), "n": 30, "lambda": 0.01, "trials": 0}
FEATURES = {"cases": [{"random_features": [5, 10, 80]}, {}]}
FLOW = {"estimator": {"kind": "gradient_flow", "time": [1, 10, 100]}}


def level_lines(panel):
    return [line for line in panel.lines if len(line.get_xdata()) == 2]


@pytest.mark.parametrize(
    ("changes", "x", "ends", "label"),
    [
        (FEATURES, "random_features", [5, 80], "no $p$"),
        # Its ends lie on either side of p = n, where the other curve has its pole.
        (FEATURES | {"lambda": 0}, "random_features", [5, 80], "no $p$"),
        ({"cases": [FLOW, {}]}, "time", [1, 100], "ridge, no $t$"),
        (
            {"ensemble": {"members": [1, 2, 8, "inf"], "subsample": 20}},
            "members",
            [1, 8],
            r"$K = \infty$",
        ),
        (
            {"spectrum": [Isotropic(d="g*n"), PowerLaw(2)], "parameters": {"g": [0.5, 2, 4]}},
            "d",
            [15, 120],
            r"$\sigma_i = i^{-\alpha}$, $\alpha = 2$, $d = \infty$",
        ),
    ],
)
def test_a_point_with_no_finite_x_is_a_level_that_the_legend_names(changes, x, ends, label):
    result = ridgesim.sweep(MODEL | changes)
    [expected] = result.summary.risk_theory[~np.isfinite(result.summary[x])].unique()
    keys = {"x": x, "rows": "risk"}
    for figure in (result.plot(**keys), ridgesim.plot(result.summary, **keys)):
        [level] = level_lines(figure.axes[0])
        close(level.get_xdata(), ends)
        close(level.get_ydata(), expected)
        assert level.get_linestyle() == "--"
        assert label in legend(figure)
        assert "left out" not in key(figure)


def test_a_level_shows_its_trials_and_spans_the_axis_that_is_asked_for():
    result = ridgesim.sweep(MODEL | FEATURES | {"trials": 5})
    plain = result.summary.iloc[-1]
    figure = result.plot(x="random_features", rows="risk", xlim=[8, None], extend=200)
    theory, dots = level_lines(figure.axes[0])
    close(theory.get_xydata(), [[8, plain.risk_theory], [200, plain.risk_theory]])
    close(dots.get_ydata(), plain.risk_median)


def test_points_that_no_one_level_stands_for_are_said_to_be_left_out():
    table = ridgesim.predict([PowerLaw(2, d="2*n"), PowerLaw(2)], TopK(3), [10, 20, 40])
    figure = ridgesim.plot(table, x="d", rows="risk")
    assert not level_lines(figure.axes[0])
    assert "Points with no finite d are left out." in key(figure)

    _, own = plt.subplots()
    ridgesim.plot(table, x="d", ax=own)
    assert "left out" in own.get_legend().get_title().get_text()


def test_a_run_ends_well_if_only_its_level_is_simulated(png_only):
    cases = [{"random_features": [5, 10, 80]}, {"trials": 3}]
    plot = {"x": "random_features", "rows": "risk"}
    ridgesim.sweep(MODEL | {"cases": cases, "plot": plot}, "out")
    assert {path.name for path in Path("out").glob("*.png")} == {"figure.png", "ratio.png"}


def test_a_level_with_a_colour_of_its_own_has_one_entry_in_the_legend():
    cases = [{"name": "features", "random_features": [5, 10, 80]}, {"name": "plain"}]
    figure = ridgesim.sweep(MODEL | {"cases": cases}).plot(x="random_features", rows="risk")
    assert legend(figure) == ["features", "plain, no $p$"]
    [level] = level_lines(figure.axes[0])
    entry = figure.legends[0].legend_handles[1]
    assert (entry.get_color(), entry.get_linestyle()) == (level.get_color(), "--")


BAGGED = {"ensemble": {"members": 10, "subsample": [10, 15, 20]}}


@pytest.mark.parametrize(
    ("cases", "xlabel"),
    [
        (FEATURES["cases"], "Random features $p$"),
        ([BAGGED, {"lambda": "optimal"}], "Subsample size $m$"),
        ([{"observed": [5, 20, 40]}, {}], "Observed features"),
        # Here most points lack p, and λ places them all.
        ([{"random_features": [5, 10, 80]}, {"lambda": [0.1, 0.2, 1, 2]}], r"Penalty $\lambda$"),
    ],
)
def test_a_baseline_that_lacks_an_axis_does_not_keep_it_from_being_x(cases, xlabel):
    figure = ridgesim.sweep(MODEL | {"cases": cases}).plot(rows="risk")
    assert figure.axes[0].get_xlabel() == xlabel


def correlations(x, y):
    return x.T @ y / len(y)


@pytest.mark.parametrize("x", [None, "lam"])
@pytest.mark.parametrize("own_lambda", [0, [0.01, 0.1]])
def test_a_regressor_is_a_level_along_lambda_which_it_never_sees(x, own_lambda):
    cases = [
        {"name": "ridge", "lambda": [0.01, 0.1, 1]},
        {"name": "mine", "lambda": own_lambda, "estimator": correlations},
    ]
    result = ridgesim.sweep(MODEL | {"cases": cases, "trials": 3})
    figure = result.plot(x=x, rows="risk")
    panel = figure.axes[0]
    assert panel.get_xlabel() == r"Penalty $\lambda$"
    assert legend(figure) == ["ridge", r"mine, no $\lambda$"]
    assert level_lines(panel)
    for level in level_lines(panel):
        close(level.get_xdata(), [0.01, 1])
        close(level.get_ydata(), result.summary.risk_median.iloc[-1])
