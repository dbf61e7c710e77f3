"""Figures and tables as a notebook uses them."""

import io
import pickle
import shutil
import warnings

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from matplotlib.collections import PolyCollection
from matplotlib.figure import Figure

import ridgesim
from ridgesim import Eigenvalues, Isotropic, PowerLaw, Source, TopK, plot, predict, simulate, sweep
from tests.helpers import ROOT, SMALL, close, same_rows
from tests.plots.helpers import legend

THEORY = {"spectrum": PowerLaw(2), "signal": TopK(5), "n": [10, 100], "trials": 0}


@pytest.mark.validation
@pytest.mark.parametrize(
    ("changes", "x", "keyword"),
    [
        ({}, "n", lambda v: {"n": v}),
        ({"n": 50, "tau": [0, 0.01, 1]}, "tau", lambda v: {"tau": v}),
        ({"n": 50, "lam": [0, 1e-4, 1]}, "lam", lambda v: {"lam": v}),
        ({"n": 50, "lam": {"nu": [1, 9]}}, "nu", lambda v: {"lam": {"nu": v}}),
        ({"n": 50, "signal": [TopK(2), TopK(60)]}, "k", lambda v: {"signal": TopK(v)}),
        (
            {"n": 50, "spectrum": [PowerLaw(2), PowerLaw(3)]},
            "alpha",
            lambda v: {"spectrum": PowerLaw(v)},
        ),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_theory_is_right_between_the_points_of_any_axis(changes, x, keyword):
    [line] = sweep(THEORY | changes).plot(x=x, rows="risk").axes[0].lines
    xs, ys = line.get_data()
    assert (len(xs) > 30, line.get_marker()) == (True, "None")
    model = {key: value for key, value in (THEORY | changes).items() if key != "trials"}
    close(ys[len(xs) // 2], predict(**model | keyword(xs[len(xs) // 2])).risk_theory[0])


def test_a_stored_folder_has_its_smooth_theory_and_can_carry_it_further():
    result = ridgesim.load(shutil.copytree(ROOT / "tests/store/format1", "old"))
    panel = pickle.loads(pickle.dumps(result)).plot(extend=1e6, rows="bias").axes[0]
    theory, medians = panel.lines[:2]
    assert (theory.get_xdata()[-1], medians.get_xdata()[-1]) == (1e6, 100)
    close(theory.get_ydata()[-1], predict(PowerLaw(2), Source(1), 1e6).bias_theory[0])
    assert panel.get_xlim()[1] > 1e6
    assert panel.get_ylim()[0] < theory.get_ydata()[-1]
    with pytest.raises(ValueError, match=r"use result\.plot"):
        plot(result.summary, extend=1e6)


def test_many_axes_make_more_panels_and_never_crowded_ones():
    rules = [0, 0.01, {"decay": 1}]
    table = predict(PowerLaw(2), [Source(r) for r in (0.3, 0.6, 1)], [10, 99], rules, [0.1, 0.3, 1])
    figure = plot(table, rows="risk")
    assert [len(panel.lines) for panel in figure.axes] == [9] * 3
    assert len({panel.get_title() for panel in figure.axes}) == 3
    assert r"$\lambda = n^{-1}$" in [*legend(figure), *(panel.get_title() for panel in figure.axes)]

    crowd = predict({"kind": "power_law", "alpha": np.linspace(2, 3, 20)}, [1], [10, 99])
    [panel] = plot(crowd, x="n", rows="risk").axes
    assert len({line.get_color() for line in panel.lines}) == 20
    assert len(legend(panel.figure)) <= 12


def test_x_is_n_and_a_zero_keeps_the_axis_logarithmic():
    table = predict(Isotropic(d=500), [1], [10, 500], np.append(0, np.geomspace(1e-4, 1, 6)))
    panel = plot(table, rows="bias").axes[0]
    assert (panel.get_xlabel(), panel.get_yscale()) == ("Sample size $n$", "symlog")


def test_panels_share_a_scale_only_where_it_helps():
    def shared(taus):
        table = predict(PowerLaw(2), TopK(5), [10, 100, 1000], 0.1, taus)
        left, right = plot(table, rows="variance", columns="tau").axes
        return left.get_ylim() == right.get_ylim()

    assert (shared([1, 2]), shared([1, 1e4])) == (True, False)


def test_overlapping_bands_are_not_filled():
    def filled(**changes):
        panel = plot(simulate(PowerLaw(2), TopK(5), [20, 40], **changes), rows="variance").axes[0]
        return sum(isinstance(artist, PolyCollection) for artist in panel.collections)

    assert (filled(tau=[1, 3]), filled(design=["gaussian", "uniform", "laplace"])) == (2, 0)


def test_names_stay_names_in_any_script():
    names = ["layer=1", "layer=2", "d=30", "слой", "层 $1"]
    spectra = [Eigenvalues(np.arange(1, 31) ** -float(k), name=n) for k, n in enumerate(names, 1)]
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warnings.simplefilter("ignore", DeprecationWarning)  # Older matplotlibs raise their own.
        figure = plot(predict(spectra, [1], [5, 10]), rows="risk")
        for form in ("png", "pdf"):
            figure.savefig(io.BytesIO(), format=form)
    assert legend(figure) == [name.replace("$", r"\$") for name in names]
    assert len(caught) <= 1


def test_cases_that_add_points_join_and_other_seeds_do_not():
    model = SMALL | {"spectrum": PowerLaw(2), "lambda": 0}
    more = sweep(model | {"cases": [{}, {"n": [30, 60], "trials": 9}]})
    [panel] = more.plot(rows="risk").axes
    close(panel.lines[1].get_ydata(), more.summary.risk_median[[0, 2, 3]])
    assert ridgesim.rates(more).n_to.tolist() == [60] * 3
    seeds = sweep(model | {"cases": [{}, {"seed": 1}]}).plot(rows="risk")
    assert legend(seeds) == ["case 1", "case 2"]


def test_the_keys_and_the_users_own_settings_are_heeded():
    result = sweep(SMALL | {"plot": {"rows": "bias", "title": "From the config"}})
    with mpl.rc_context({"figure.dpi": 50, "font.family": "serif"}):
        figure = result.plot(statistic="mean", size=(4, 3), xlabel="Rows, $", ylabel="Error")
    [panel] = figure.axes
    close(panel.lines[1].get_ydata(), result.summary.bias_mean[[0, 2]])
    assert (figure.get_suptitle(), panel.get_ylabel()) == ("From the config", "Error")
    assert (*figure.get_size_inches(), figure.dpi) == (4, 3, 50)
    assert panel.xaxis.label.get_fontfamily()[0] == "serif"
    figure.savefig(pdf := io.BytesIO(), format="pdf")
    assert b"/Type3" not in pdf.getvalue()
    assert figure._repr_png_().startswith(b"\x89PNG")
    with pytest.raises(ValueError, match="did you mean 'color'"):
        result.plot(colour="alpha")


def test_it_draws_on_given_axes():
    figure = Figure()
    top, bottom = figure.subplots(2)
    result = sweep(SMALL)
    assert result.plot(ax=top) is figure
    assert (len(top.lines), top.get_ylabel(), len(bottom.lines)) == (8, "Risk $R$", 0)
    with pytest.raises(ValueError, match="one axes for each"):
        plot(result.trials, ax=[top, bottom])


def test_a_result_has_a_short_repr():
    assert repr(sweep(SMALL)).startswith("<Result: 8 points in .summary, 48 rows in .trials>\n")


def test_summarize_gives_the_sweeps_own_summary():
    cases = [{"gcv": True, "s_min": True, "trials": 30}, {"tau": [0, 2], "noise": "sampled"}]
    result = sweep(SMALL | {"cases": cases})
    same_rows(ridgesim.summarize(result.trials)[result.summary.columns], result.summary)
    stacked = pd.concat([simulate(PowerLaw(2), [1], 9, seed=seed) for seed in (0, 1)])
    assert ridgesim.summarize(stacked.query("trial < 5")).trials.tolist() == [10]


@pytest.mark.parametrize("design", ["gaussian", "rademacher"])
@pytest.mark.parametrize("spectrum", [PowerLaw(1.5), PowerLaw(1, d=25)], ids=str)
def test_a_draw_is_the_first_trial_and_fits_as_it_does(spectrum, design):
    model = (spectrum, [1, -2, 3], 20)
    trial = ridgesim.draw(*model, tau=0.5, design=design, seed=3)
    fitted = np.linalg.lstsq(trial.X, trial.y)[0]
    first = simulate(*model, 0, 0.5, design, trials=1, seed=3, noise="sampled").iloc[0]
    close(trial.beta[:3], [1, -2, 3])
    close(ridgesim.exact_risk(trial.X, trial.sigma, trial.beta).bias, first.bias)
    close(trial.columns_drawn, first.columns_drawn)
    unsigned = ridgesim.draw(spectrum, [1, 2, 3], 20, tau=0.5, design=design, seed=3)
    close(unsigned.y, trial.y)
    close(trial.sigma @ (fitted - trial.beta) ** 2, first.risk, 1e-7)


@pytest.mark.parametrize("design", ["gaussian", "uniform"])
def test_a_draw_on_a_covariance_is_in_its_own_columns(design):
    matrix = np.array([[2, -1], [-1, 3.0]])
    trial = ridgesim.draw(ridgesim.Covariance(matrix), [1, -1], 40_000, tau=0, design=design)
    close([*trial.sigma.ravel(), *trial.beta], [*matrix.ravel(), 1, -1])
    close(trial.X.T @ trial.X / 40_000, matrix, 0.06)
    close(trial.y, trial.X @ trial.beta)


def test_a_d_that_follows_n_does_not_make_the_theory_zigzag():
    config = THEORY | {"spectrum": Isotropic(d_over_n=0.3), "signal": [1], "n": [10, 20, 50]}
    [line] = sweep(config).plot(rows="risk").axes[0].lines
    assert len(line.get_xdata()) > 10
    close(line.get_ydata(), 0.3 / 0.7)


def test_a_mean_that_does_not_exist_is_not_drawn():
    table = simulate(Isotropic(d=20), [1], [10, 20, 40], trials=3)
    dots = plot(table, rows="risk", statistic="mean").axes[0].lines[-1].get_ydata()
    assert np.isnan(dots).tolist() == [False, True, False]


def test_mixed_and_stacked_tables_find_their_axes():
    mixed = predict([PowerLaw(2), PowerLaw(3), ridgesim.Exponential(1)], [1], 5)
    assert all(panel.lines for panel in plot(mixed, rows="risk").axes)
    stacked = pd.concat([predict(PowerLaw(2), s, 9) for s in (TopK(1), Source(1), Source(2))])
    line, level = plot(stacked, x="r", rows="risk").axes[0].lines
    assert line.get_xdata().tolist() == [1, 2]
    close(level.get_ydata(), stacked.risk_theory.iloc[0])
    with pytest.raises(ValueError, match="no finite value"):
        plot(mixed, x="d")
    with pytest.raises(ValueError, match="lacks case"):
        plot(mixed[["n", "risk_theory"]])


def test_real_labels_get_one_panel_of_test_error():
    data = ridgesim.Data([[0], [1], [2], [3], [5]], target=[0, 2, 1, 3, 3])
    table = ridgesim.predict(data, "labels", [2, 3], 0.1, design="held_out")
    assert [axes.get_ylabel() for axes in ridgesim.plot(table).axes] == ["Test error"]
    table = ridgesim.predict(data, "labels", [2, 3], 0.1, design="rows")
    assert [axes.get_ylabel() for axes in ridgesim.plot(table).axes] == ["Risk $R$"]


def test_curves_take_the_users_style_and_have_names():
    table = ridgesim.predict(ridgesim.PowerLaw(2), ridgesim.TopK(3), [10, 100], [0, 0.1])
    style = {"axes.prop_cycle": mpl.cycler(color=["red", "blue"]), "lines.linewidth": 3}
    with mpl.rc_context(style):
        lines, names = ridgesim.plot(table, rows="risk").axes[0].get_legend_handles_labels()
    assert [(line.get_color(), line.get_lw()) for line in lines] == [("#ff0000", 3), ("#0000ff", 3)]
    assert names == [r"$\lambda = 0$: theory", r"$\lambda = 0.1$: theory"]
