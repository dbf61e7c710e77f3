"""The forecast past N: its formula, its limits, and how close it comes to the measured error."""

import re
from functools import cache

import numpy as np
import pytest
from scipy.optimize import brentq
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes, load_digits, make_friedman1
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV

import ridgesim
from ridgesim import Data, Kernel
from ridgesim.sampler.pool_features import TableColumns
from tests.helpers import close, same_rows, write_config
from tests.oracle import precise_left_out_errors

rng = np.random.default_rng(0)
X = rng.standard_normal((40, 6)) * np.geomspace(1, 0.1, 6) + 1
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2]) + 0.1 * rng.standard_normal((40, 2))
WIDE = rng.standard_normal((40, 90)) / np.arange(1, 91)
GRAM = np.exp(-cdist(X, X, "sqeuclidean"))
RARE = np.column_stack([X, np.eye(40)[3]])


def by_refitting(x, y, n, lam, tau, is_kernel):
    """Return the forecast and its error from the plain formulas, leaving out each row in turn."""
    size = len(x)
    centred = x - x.mean(axis=0)
    eigenvalues = np.linalg.eigvalsh(x if is_kernel else centred @ centred.T) / size

    def df(nu, power):
        return np.sum((eigenvalues / (eigenvalues + nu)) ** power) + (not is_kernel)

    def gap(nu):
        return nu * (1 - df(nu, 1) / n) / (1 - df(nu, 1) / size) - lam

    nu = brentq(gap, lam / 1e4, 2 * lam, xtol=1e-16)
    errors = []
    for row in range(size):
        others = np.arange(size) != row
        seen = x[:, others] if is_kernel else x
        model = KernelRidge(size * nu, kernel="precomputed") if is_kernel else Ridge(size * nu)
        model.fit(seen[others], y[others])
        errors.append(np.square(model.predict(seen[[row]]) - y[row]).sum())

    d = (size * df(nu, 2) - df(nu, 1) ** 2) / (size - 2 * df(nu, 1) + df(nu, 2))
    factor = (1 - d / size) / (1 - d / n)
    noise = y.shape[1] * tau**2 * d / (n - d)
    return np.mean(errors) * factor + noise, np.std(errors, ddof=1) / size**0.5 * factor


@pytest.mark.parametrize(
    ("x", "lam"),
    [(X, 1e-4), (X, 30), (RARE, 1e-4), (WIDE, 0.01), (GRAM, 0.02)],
    ids=["tall", "large λ", "leverage 1", "wide", "kernel"],
)
def test_the_formula(x, lam):
    data = Kernel(x, Y) if x is GRAM else Data(x, Y)
    for row in ridgesim.predict(data, "labels", [40, 170], lam, tau=0.5).itertuples():
        expected = by_refitting(x, Y, row.n, lam, 0.5, x is GRAM)
        close([row.risk_theory, row.risk_theory_se], expected, 1e-7)


@pytest.mark.parametrize("x", [X, WIDE, GRAM], ids=["tall", "wide", "kernel"])
@pytest.mark.parametrize("lam", [0.02, 1e12])
def test_degrees_of_freedom_mean_the_same_on_both_sides_of_the_last_row(x, lam):
    data = Kernel(x, Y) if x is GRAM else Data(x, Y)
    covariance = x / len(x) if x is GRAM else np.cov(x.T, bias=True)
    eigenvalues = np.linalg.eigvalsh(covariance)
    for row in ridgesim.predict(data, "labels", [20, 39, 40, 170], lam).itertuples():
        learned = eigenvalues / (eigenvalues + row.lam_star)
        close([row.df1, row.df2], [learned.sum(), learned @ learned], 1e-9)


def test_least_squares_has_the_rank_for_its_degrees_of_freedom():
    found = ridgesim.predict(Data(X, Y), "labels", [39, 40, 170], 0)
    assert (found[["df1", "df2"]] == X.shape[1]).all(axis=None)


def test_least_squares_and_a_simulated_signal():
    close(
        ridgesim.predict(Data(X, Y), "labels", 99, 0).risk_theory,
        by_refitting(X, Y, 99, 1e-11, 0, False)[0],
        1e-6,
    )
    beta = np.arange(6.0)
    found = ridgesim.predict(Data(X), beta, 99, 0.1, design="held_out")
    close(found.risk_theory, by_refitting(X, (X @ beta)[:, None], 99, 0.1, 1, False)[0], 1e-7)


def test_observed_columns_are_a_narrower_table():
    found = ridgesim.predict(Data(X, Y), "labels", 99, 0.1, observed=[2, 6])
    expected = [by_refitting(X[:, :p], Y, 99, 0.1, 0, False)[0] for p in (2, 6)]
    close(found.risk_theory, expected, 1e-7)


def test_simulate_has_no_rows_past_the_table_and_says_so(capsys):
    assert ridgesim.simulate(Data(X, Y), "labels", 40).empty
    assert "predict gives its forecast" in capsys.readouterr().err


def test_one_list_of_n_crosses_the_rows_and_changes_no_trial():
    config = {"spectrum": Data(X, Y), "signal": "labels", "lam": [0.1, "optimal", "loo"]}
    config |= {"trials": 3, "gcv": True}
    result = ridgesim.sweep(config | {"n": [10, 39, 40, 400]})
    same_rows(result.trials, ridgesim.sweep(config | {"n": [10, 39]}).trials)
    summary = result.summary
    is_past = summary.n >= 40
    assert (summary.risk_theory_se.notna() == is_past).all()
    assert (summary.verdict.isna() == is_past).all()
    assert not summary.trials[is_past].any()
    close(result.table().se[is_past], summary.risk_theory_se[is_past])
    assert ridgesim.predict([1, 0.5], [1, 1], 9).risk_theory_se.isna().all()


@pytest.mark.parametrize("tau", [0, 1])
def test_optimal_is_the_least_forecast(tau, capsys):
    best = ridgesim.predict(Data(X, Y), "labels", 200, "optimal", tau)
    path = ridgesim.predict(Data(X, Y), "labels", 200, np.geomspace(1e-6, 10, 300), tau)
    assert best.risk_theory[0] <= path.risk_theory.min() < best.risk_theory[0] * 1.001
    assert "stops" not in capsys.readouterr().err


def least_penalty(data, n):
    with pytest.raises(ValueError, match="rows cannot forecast") as refusal:
        ridgesim.predict(data, "labels", n, 0)
    return float(re.search(r"there is (\S+)\. ", str(refusal.value))[1])


@pytest.mark.parametrize(
    "data",
    [
        Data(WIDE, Y),
        Data(np.vstack([WIDE, WIDE[:1]]), np.vstack([Y, Y[:1]])),
        Data(np.vstack([X, X[:1] + 1e-6]), np.vstack([Y, Y[:1]]), kernel="rbf"),
        Data(WIDE[:, :36], Y),
        Data(RARE, Y),
    ],
    ids=["full rank", "a repeated row", "nearly repeated", "d near N", "leverage 1"],
)
def test_the_least_penalty_that_is_named_is_the_least_that_is_answered(data):
    least = least_penalty(data, [80, 160])
    found = ridgesim.predict(data, "labels", [80, 160], least)
    intercepts = data.kernel is None
    df1 = found.df1 + intercepts
    df2 = found.df2 + intercepts
    population_df2 = (data.size * df2 - df1**2) / (data.size - 2 * df1 + df2)
    assert (population_df2 <= data.size / 2).all() and np.isfinite(found.risk_theory).all()
    for lam in (least / 1.2, -1e-3):
        with pytest.raises(ValueError, match="rows cannot forecast"):
            ridgesim.predict(data, "labels", 160, lam)


@pytest.mark.parametrize("jitter", [0, 1e-3], ids=["repeated", "nearly"])
def test_one_repeated_row_does_not_lower_the_forecast_at_the_limit(jitter, monkeypatch):
    rng = np.random.default_rng(0)
    x = rng.standard_normal((150, 1500))
    y = x.sum(axis=1)

    def over_the_forecast_without_it():
        data = Data(np.vstack([x, x[0] + jitter * x[1]]), np.append(y, y[0]))
        lam = least_penalty(data, 600)
        clean = ridgesim.predict(
            Data(x, y), "labels", 600, max(lam, least_penalty(Data(x, y), 600))
        )
        return ridgesim.predict(data, "labels", 600, lam).risk_theory[0] / clean.risk_theory[0]

    close(over_the_forecast_without_it(), 1, 0.1)
    monkeypatch.setattr("ridgesim.theory.forecast.REPEATS_SHARE", 1)  # D ≤ N/2 is then all.
    monkeypatch.setattr("ridgesim.runner.forecasts._forecasters", {})
    assert over_the_forecast_without_it() < 0.85


def test_optimal_says_when_it_stops_at_the_limit(capsys):
    data = Data(WIDE, WIDE[:, 0])
    [lam] = ridgesim.predict(data, "labels", 160, "optimal").lam
    assert "lower still" in capsys.readouterr().err
    assert least_penalty(data, 160) / 1.1 < lam <= least_penalty(data, 160)


@pytest.mark.parametrize(
    ("keys", "name"),
    [
        ({"random_features": 3}, "random_features"),
        ({"estimator": ridgesim.GradientFlow(time=3)}, "gradient_flow"),
        ({"ensemble": {"members": 2, "subsample": 5}}, "an ensemble"),
        ({"signal": "random", "design": "held_out"}, "a random signal"),
        ({"lam": "optimal_signed"}, "optimal_signed"),
    ],
)
def test_what_has_no_forecast_is_refused_by_name(keys, name):
    with pytest.raises(ValueError, match=f"below the 40 rows, got 40: .* none for {name}"):
        ridgesim.predict(Data(X, Y), n=[10, 40], **{"signal": "labels"} | keys)


def test_the_figure_extends_with_a_dotted_line_and_a_band():
    config = {"spectrum": Data(X, Y), "signal": "labels", "n": [10, 30], "trials": 2}
    [axes] = ridgesim.sweep(config | {"lam": 0.1}).plot(extend=400, rows="risk").axes
    lines = {line.get_label(): line for line in axes.lines}
    reach = {
        name: lines[name].get_xdata()[np.isfinite(lines[name].get_ydata())]
        for name in ("theory", "forecast")
    }
    assert reach["theory"].max() < 40 <= reach["forecast"].min() < reach["forecast"].max() == 400
    assert lines["theory"].get_linestyle() != lines["forecast"].get_linestyle()
    assert any(band.get_hatch() for band in axes.collections)

    with pytest.raises(ValueError, match="rows cannot forecast"):  # Before any trial.
        ridgesim.sweep(config | {"spectrum": Data(WIDE, Y), "plot": {"extend": 400}})


def test_a_run_ends_with_one_error_its_penalty_and_the_forecast(cli, no_figures):
    np.savez("table.npz", x=X, y=1.0 * (Y[:, 0] > 0.6))
    data = {"kind": "data", "file": "table.npz", "target": "y"}
    config = {"spectrum": data, "signal": "labels", "n": [20, 400], "lam": "optimal"}
    write_config(config, error_rate=True)
    for shard in ("0/2", "1/2"):
        cli("run", "study.yaml", "--out", "out", "--shard", shard)
    printed = cli("merge", "out")

    summary = ridgesim.load("out").summary
    cells = {line.split()[0]: line.split()[1:] for line in printed.splitlines() if line}
    measured, forecast = summary.itertuples()
    expected = [measured.risk_mean, measured.lam, 20 * measured.lam, measured.risk_theory]
    close([cells["20"][k] for k in (0, 2, 3, 4)], expected, 1e-3)
    close(cells["20"][6], 100 * measured.error_rate_mean, 1e-2)
    close(cells["400"][:2], [forecast.risk_theory, forecast.risk_theory_se], 0.05)
    assert "the best λ may jump" in printed
    assert "Test error" in printed and "bias" not in printed and "variance" not in printed

    write_config(config, design="rows")
    assert "est error" not in cli("run", "study.yaml", "--out", "rows")


@cache
def digits():
    x, digit = load_digits(return_X_y=True)
    return x / 16, np.eye(10)[digit]


def gaussian(size, rng):
    x = rng.standard_normal((size, 600)) / np.arange(1, 601) ** 0.6
    return x, x[:, :20].sum(axis=1) + rng.standard_normal(size)


def forecasts_and_truth(x, y, n, penalties, quarters, **keys):
    """Forecast from random tables of n/4 rows, and measure at n on the whole data set."""
    measured = ridgesim.simulate(Data(x, y, **keys), "labels", n, penalties, trials=6)
    truth = measured.groupby("lam").risk.mean().to_numpy()
    rng = np.random.default_rng(0)
    tables = []
    for _ in range(quarters):
        rows = rng.choice(len(x), n // 4, replace=False)
        data = Data(x[rows], y[rows], **keys)
        tables.append(ridgesim.predict(data, "labels", [n // 4, n], penalties))
    forecast = np.array([table.risk_theory[table.n == n] for table in tables])
    errors = np.array([table.risk_theory_se[table.n == n] for table in tables])
    at_quarter = np.mean([table.risk_theory[table.n < n] for table in tables], axis=0)
    return forecast, errors, truth, at_quarter


CASES = {
    "digits": lambda: (*digits(), 1200, [1e-3, 1e-2, 1e-1], {}),
    "digits, rbf": lambda: (*digits(), 1200, [3e-4, 1e-3, 1e-2], {"kernel": "rbf", "bandwidth": 3}),
    "friedman, rbf": lambda: (
        *make_friedman1(2000, noise=1, random_state=0),
        1000,
        [1e-4, 1e-3, 1e-2],
        {"kernel": "rbf", "bandwidth": 1.3},
    ),
    "gaussian": lambda: (*gaussian(8000, np.random.default_rng(0)), 1000, [0.01, 0.03, 0.1], {}),
}


@pytest.mark.validation
@pytest.mark.parametrize("name", CASES)
def test_a_quarter_of_the_rows_forecasts_the_whole(name):
    *arguments, keys = CASES[name]()
    forecast, errors, truth, at_quarter = forecasts_and_truth(*arguments, quarters=60, **keys)
    ratios = forecast.mean(axis=0) / truth
    coverage = np.mean(np.abs(forecast - truth) <= 1.96 * errors)
    print(f"{name}: ratios {ratios}, se {np.mean(errors / forecast):.1%}, coverage {coverage:.0%}")
    assert np.abs(ratios - 1).max() < 0.1
    assert 0.85 <= coverage <= 1

    # Two wrong cases: half of the standard error, and the error at the quarter's own size.
    assert np.mean(np.abs(forecast - truth) <= 0.98 * errors) < 0.85
    assert np.abs(at_quarter / truth - 1).max() > 0.1


@pytest.mark.parametrize("fault", ["a rounded total", "a far value"])
def test_a_table_whose_scores_miss_its_entries(fault):
    if fault == "a rounded total":
        x = np.column_stack([X, X.sum(axis=1)]).astype(np.float32)
    else:
        x = X.copy()
        x[[3, 7], 0] = 1e8
    data = Data(x, Y)
    assert not TableColumns(data).match_scores()

    # The same rows, with the far column in a unit in which scikit-learn can fit it.
    plain = x / np.where(x.max(axis=0) > 1e7, 1e3, 1)
    expected, _ = by_refitting(plain, Y, 100, 0.01, 0, is_kernel=False)
    close(ridgesim.predict(data, "labels", 100, 0.01).risk_theory, expected, 1e-5)


def with_outliers(kind, far):
    """Return features and labels in which row 3 is `far` spreads out, in one of several ways."""
    x = WIDE[:12, :14].copy() if kind == "wide" else X.copy()
    y = Y[: len(x), 0].copy()
    x[3, 0] = far
    if kind == "two rows":
        x[7, 1] = far
    if kind == "one column twice":
        x[7, 0] = far**0.5
    if kind == "two columns":
        x[3, 1] = far
    if kind == "among zeros":
        x[:, 0] = far * np.eye(40)[3]
    if kind == "nearly constant":
        x[:, 0] /= far
    if kind == "with its label":
        y[3] = far
    return x, y


ANY_DISTANCE = ["one", "two rows", "one column twice", "among zeros", "nearly constant", "wide"]


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(
    ("kind", "far"),
    [(kind, far) for kind in ANY_DISTANCE for far in (1e2, 1e8, 1e30)]
    + [(kind, far) for kind in ("two columns", "with its label") for far in (1e4, 1e8)],
)
def test_an_outlier_keeps_its_whole_error(kind, far, standardize):
    x, y = with_outliers(kind, far)
    size = len(x)
    data = Data(x, y, standardize=standardize)
    scaled = x / x.std(axis=0) if standardize else x
    for row in ridgesim.predict(data, "labels", size, [1, 10]).itertuples():
        errors = precise_left_out_errors(scaled, y, size * row.lam)
        expected = [errors.mean(), errors.std(ddof=1) / size**0.5]
        close([row.risk_theory, row.risk_theory_se], expected, 1e-7)


@pytest.mark.parametrize(
    ("kind", "words"),
    [("two columns", "row 4 of the table has several"), ("with its label", "the label of row 4")],
)
def test_an_outlier_that_drowns_the_other_rows_is_refused_by_name(kind, words):
    with pytest.raises(ValueError, match=words):
        ridgesim.predict(Data(*with_outliers(kind, 1e12)), "labels", 100, 0.1)


def test_rare_categories_need_no_refit(monkeypatch):
    monkeypatch.delattr("ridgesim.theory.refit.errors_by_refitting")
    x = np.column_stack([X, np.eye(40)[:, :3]])
    expected, _ = by_refitting(x, Y, 100, 0.01, 0, is_kernel=False)
    close(ridgesim.predict(Data(x, Y), "labels", 100, 0.01).risk_theory, expected, 1e-7)


@pytest.mark.parametrize("far", [1e6, 1e8])
def test_a_kernel_is_answered_only_where_its_outlier_has_digits(far):
    x, y = with_outliers("one", far)
    kernel = Kernel(x @ x.T, y)
    lam = least_penalty(kernel, 40)
    residuals = np.linalg.inv(kernel.gram + 40 * lam * np.eye(40))
    expected = np.mean((residuals @ y / residuals.diagonal()) ** 2)
    close(ridgesim.predict(kernel, "labels", 40, lam).risk_theory, expected, 1e-7)


def test_the_best_penalty_jumps_along_a_flat_leave_one_out_error():
    x, y = load_diabetes(return_X_y=True)
    best = ridgesim.predict(Data(x, y, standardize=True), "labels", [320, 442], "optimal")
    before, after = best.n * best.lam
    assert before > 10 * after

    alphas = [before, after, *np.geomspace(0.01, 25, 50)]
    fitted = RidgeCV(alphas, store_cv_results=True).fit(x / x.std(axis=0), y)
    errors = fitted.cv_results_.mean(axis=0)
    assert errors.argmin() == 1
    assert errors.max() < 1.0007 * errors.min()


def test_every_table_at_which_optimal_stops_is_named(capsys):
    tables = [Data(WIDE, WIDE[:, k], name=f"table {k}") for k in range(2)]
    ridgesim.predict(tables, "labels", [160, 320], "optimal")
    said = " ".join(capsys.readouterr().err.split())
    assert said.count("lower still. The same holds at 1 more n.") == 2
    assert "table 0" in said
    assert "table 1" in said
