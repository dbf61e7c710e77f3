"""What makes a figure readable: its limits, its legend, and what shares a panel."""

import io

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.mathtext import MathTextParser

from ridgesim import (
    Data,
    Eigenvalues,
    InputError,
    Isotropic,
    PowerLaw,
    TopK,
    plot,
    predict,
    simulate,
    summarize,
    sweep,
)
from ridgesim.plots import smooth, tex, words
from tests.helpers import close
from tests.plots.helpers import key, legend, lines

MODEL = (PowerLaw(2), TopK(5))


def test_limits_are_heeded_for_all_rows_or_for_each():
    table = predict(*MODEL, [10, 100, 1000])
    figure = plot(table, xlim=[20, 500], ylim=(0.1, 3))
    assert {(*panel.get_xlim(), *panel.get_ylim()) for panel in figure.axes} == {(20, 500, 0.1, 3)}

    free, _ = plot(table, rows=["bias", "risk"]).axes
    top, bottom = plot(table, rows=["bias", "risk"], ylim=[None, [0, None]]).axes
    assert (top.get_ylim(), bottom.get_ylim()[0]) == (free.get_ylim(), 0)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"ylim": 3}, r"must be \[low, high\], got 3"),
        ({"xlim": [5, 1]}, "low end first"),
        ({"ylim": [0, 1], "yscale": "log"}, "limits above 0"),
    ],
)
def test_bad_limits_are_refused(keys, message):
    with pytest.raises(InputError, match=message):
        plot(predict(*MODEL, [10, 100]), **keys)


def test_a_pole_flattens_nothing_and_no_line_crosses_it():
    table = predict(Isotropic(d=1000), [1], [100, 300, 600, 999, 1001, 2000, 4000])
    [panel] = plot(table, rows="risk").axes
    assert table.risk_theory.max() > 900
    assert panel.get_ylim()[1] < 10
    for line in panel.lines:
        xs = line.get_xdata()
        assert not ((xs[:-1] < 1000) & (xs[1:] > 1000)).any()


def test_one_tall_bar_runs_off_the_axis_and_the_others_are_whole():
    summary = summarize(simulate(*MODEL, [10, 20, 40, 80], trials=5))
    summary["risk_ratio_se"] = [50, 0.2, 0.2, 0.2]
    low, high = plot(summary, rows="risk_ratio").axes[0].get_ylim()
    assert -1 < low < summary.risk_ratio[1:].min() - 0.4
    assert summary.risk_ratio[1:].max() + 0.4 < high < 3


def test_bars_stand_where_their_dots_do():
    summary = summarize(simulate(*MODEL, [10, 20], design=["gaussian", "uniform"], trials=3))
    [panel] = plot(summary.assign(risk_ratio_se=0.1), rows="risk_ratio").axes
    places = []
    for name, bars in zip(["Gaussian", "uniform"], panel.collections, strict=True):
        [dots] = lines(panel, f"{name}: mean")
        places.append(dots.get_transform().transform(dots.get_xydata())[:, 0])
        feet = [segment[0] for segment in bars.get_segments()]
        close(bars.get_transform().transform(feet)[:, 0], places[-1])
    assert (places[0] < places[1]).all()


def test_panels_that_share_a_scale_place_a_value_alike():
    table = predict(*MODEL, [10, 100, 1000], 0.1, [1, 2])
    left, right = plot(table, rows="variance", columns="tau").axes
    to_share = [
        (panel.transData - panel.transAxes).transform((100, 0.01)) for panel in (left, right)
    ]
    close(*to_share)
    close(to_share[1][0], 0.5)


def test_the_legend_has_no_digest_and_no_raw_formula():
    spectra = [Eigenvalues(np.arange(1, 31) ** -power) for power in (1.0, 2.0)]
    figure = plot(predict(spectra, [1], [5, 10], ["n^-0.5", "optimal"]))
    expected = ["eigenvalues 1", "eigenvalues 2", r"$\lambda = n^{-0.5}$", r"optimal $\lambda$"]
    assert (legend(figure), key(figure)) == (expected, "Lines: theory.")


def test_a_name_is_followed_by_the_parameters_that_vary():
    spectra = [
        {"kind": "power_law", "alpha": [2, 3], "d": 50, "name": "Mine"},
        PowerLaw(4, name="B"),
    ]
    result = sweep({"spectrum": spectra, "signal": TopK(2), "n": [5, 9], "trials": 0})
    through_csv = pd.read_csv(io.StringIO(result.summary.to_csv(index=False)))
    for figure in (result.plot(), plot(through_csv)):
        assert legend(figure) == [r"Mine, $\alpha = 2$", r"Mine, $\alpha = 3$", "B"]
    assert len(result.plot(x="alpha").axes[0].lines[0].get_xdata()) > 10


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2*n^-0.5", r"2\,n^{-0.5}"),
        ("1/(n*2)", r"1/(n\cdot 2)"),
        ("1/2*n", r"1/2\cdot n"),
        ("n-(1-n)", "n-(1-n)"),
        ("(-n)**2 + 1e-5", "(-n)^{2}+10^{-5}"),
        ("3*(i <= sqrt(n))", r"3\,(i\leq \sqrt{n})"),
        ("max(gamma, 1.00001)", r"\mathrm{max}(\gamma , 1.00001)"),
    ],
)
def test_a_formula_keeps_its_meaning_as_mathematics(text, expected):
    assert tex.formula(text) == expected
    assert MathTextParser("path").parse(f"${expected}$").width > 0


def test_gcv_shares_a_panel_with_what_it_estimates():
    summary = summarize(simulate(*MODEL, 20, [1e-3, 0.1], 0.5, trials=3, gcv=True))
    panel = plot(summary).axes[-1]
    close(lines(panel, r"$R + \tau^2$: median")[0].get_ydata(), summary.risk_median + 0.25)
    close(lines(panel, "GCV: median")[0].get_ydata(), summary.gcv_median)
    assert len(plot(summary, rows=[["bias", "variance"]]).axes) == 1


def test_flow_and_ridge_share_a_panel():
    flow = {"kind": "gradient_flow", "time": [1, 10, 100]}
    cases = [{"lambda": [0.01, 0.1, 1]}, {"estimator": flow}]
    result = sweep({"spectrum": MODEL[0], "signal": MODEL[1], "n": 20, "trials": 0, "cases": cases})
    [panel] = result.plot(rows="risk").axes
    assert legend(panel.figure) == ["ridge", "gradient flow"]
    close([line.get_xdata()[[0, -1]] for line in panel.lines], [[0.01, 1]] * 2)
    assert all(np.isclose(line.get_xdata(), 0.1).any() for line in panel.lines)


def test_a_large_grid_keeps_to_six_panels_and_says_what_it_leaves_out():
    spectra = {"kind": "power_law", "alpha": np.arange(2, 11)}
    table = predict(spectra, [TopK(k) for k in range(1, 10)], [10, 20, 40, 80])
    figure = plot(table)
    assert len(figure.axes) == 6
    assert "Only 6 of 9 groups" in key(figure)
    assert len(plot(table, columns="k").axes) == 9


@pytest.mark.parametrize(("color", "cause"), [("design", "only one value"), ("n", "the x axis")])
def test_a_colour_that_tells_nothing_apart_is_mentioned(color, cause):
    with pytest.warns(UserWarning, match=f"{cause}. What varies is: lam, n"):
        plot(predict(*MODEL, [10, 20], [0, 1]), color=color)


def test_pyplot_knows_the_figure():
    assert plot(predict(*MODEL, [10, 20])) is plt.gcf()


def test_points_without_a_theory_are_drawn():
    summary = summarize(simulate(*MODEL, [10, 20], trials=3))
    summary[summary.filter(regex="_(theory|ratio|offset|spread)").columns] = np.nan
    figure = plot(summary, rows=["risk", "risk_ratio"])
    close(lines(figure.axes[0], "median")[0].get_ydata(), summary.risk_median)
    assert "theory" not in key(figure)
    figure.savefig(io.BytesIO())


def test_a_forecast_gets_a_band():
    table = predict(*MODEL, [10, 20, 40]).assign(risk_theory_se=[np.nan, 0.1, 0.2])
    [band] = plot(table, rows="risk").axes[0].collections
    close(band.get_paths()[0].vertices[:, 1].max(), table.risk_theory[2] + 0.4)


def test_the_smooth_theory_keeps_to_its_budget(monkeypatch):
    solved = []
    grid = smooth.Grid
    monkeypatch.setattr(smooth, "Grid", lambda study, p: solved.append(study) or grid(study, p))
    config = {"spectrum": MODEL[0], "signal": MODEL[1], "trials": 0, "n": [1e2, 1e4, 1e6]}
    sweep(config | {"random_features": ["n^0.5", "n^0.75", "2*n"]}).plot()
    [study] = solved
    assert 9 < study.points <= smooth.BUDGET / smooth.COST_OF_GENERAL_MODEL


def test_a_colour_for_lambda_is_mentioned_when_it_has_one_rule_or_is_x():
    with pytest.warns(UserWarning, match="lam has only one rule"):
        plot(predict(*MODEL, [10, 20], "optimal"), color="lam")
    with pytest.warns(UserWarning, match="lam_rule is the x axis"):
        plot(predict(*MODEL, 10, [0, 1]), color="lam_rule")


def test_a_name_that_starts_with_the_word_case_is_still_shown():
    cases = [{"name": "case A", "tau": 1}, {"name": "case B", "tau": 2}]
    config = {"spectrum": PowerLaw(2), "signal": TopK(5), "n": [10, 20], "trials": 0}
    assert legend(sweep(config | {"cases": cases}).plot()) == ["case A", "case B"]


def test_only_a_rules_scale_and_decay_are_said_as_a_penalty():
    values = {"scale": 2.0, "decay": 0.5}
    [[penalty]] = words.parameters("lam_rule", values)
    assert penalty.plain == "lam = 2*n^-0.5"
    of_spectrum = words.joined(words.parameters("spectrum", values))
    assert [phrase.plain for phrase in of_spectrum] == ["scale = 2", "decay = 0.5"]


def test_panels_side_by_side_may_share_one_value_of_x():
    table = predict([PowerLaw(2), PowerLaw(3)], MODEL[1], 36)
    figure = plot(table, x="n", rows="risk", columns="alpha")
    assert [panel.get_xticks().tolist() for panel in figure.axes] == [[36], [36]]


def test_the_budget_counts_the_search_for_another_estimators_best_lambda(monkeypatch):
    solved = []
    grid = smooth.Grid
    monkeypatch.setattr(smooth, "Grid", lambda study, p: solved.append(study) or grid(study, p))
    flow = {"kind": "gradient_flow", "time": [5, 50]}
    config = {"spectrum": MODEL[0], "signal": MODEL[1], "trials": 0, "n": 30, "estimator": flow}
    sweep(config | {"lambda": "optimal"}).plot()
    [study] = solved
    assert 2 < study.points <= smooth.BUDGET / smooth.TRIES_IN_SEARCH


def test_each_output_adds_its_own_noise_to_the_error_on_a_new_label():
    x = np.random.default_rng(0).standard_normal((80, 5))
    table = Data(x, x[:, :3].argmax(axis=1), one_hot=True)
    config = {"spectrum": table, "signal": "labels", "n": [20, 40], "lambda": 0.1, "tau": 0.5}
    result = sweep(config | {"gcv": True, "trials": 0})
    for figure in (
        result.plot(rows="risk_plus_noise"),
        plot(result.summary, rows="risk_plus_noise"),
    ):
        [line] = figure.axes[0].lines
        close(line.get_ydata()[[0, -1]], result.summary.gcv_theory)


@pytest.mark.parametrize("x", ["lam", "lam_equivalent"])
def test_a_lambda_that_each_trial_chooses_is_not_a_point_on_the_curve_of_fixed_ones(x):
    cases = [{"lambda": [0.1, 1, 3, "gcv"]}]
    if x == "lam_equivalent":
        cases.append({"estimator": {"kind": "gradient_flow", "time": [1, 10]}})
    result = sweep({"spectrum": Isotropic(d=10), "signal": TopK(3), "n": 30, "cases": cases})
    [chosen] = result.summary[result.summary.lam_rule == "gcv"].itertuples()
    figure = result.plot(x=x, rows="risk")

    dots = [line for line in figure.axes[0].lines if line.get_label().endswith("median")]
    [with_chosen] = [line for line in dots if chosen.risk_median in line.get_ydata()]
    close(with_chosen.get_xydata(), [[getattr(chosen, x), chosen.risk_median]])
    assert "by GCV" in with_chosen.get_label()
    assert any("by GCV" in entry for entry in legend(figure))
    assert max(len(line.get_xdata()) for line in figure.axes[0].lines) > 20  # It is still smooth.
