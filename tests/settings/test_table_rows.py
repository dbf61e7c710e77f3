"""Each trial on a table is what scikit-learn gives on the same split."""

import numpy as np
import pytest
from scipy.linalg import solve_triangular
from sklearn.datasets import load_diabetes
from sklearn.linear_model import LinearRegression, Ridge, RidgeCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import ridgesim
from ridgesim import Data
from ridgesim.sampler import seeds
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close

rng = np.random.default_rng(0)
X = rng.standard_normal((90, 6)) * np.geomspace(1, 0.1, 6) + 1
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2]) + 0.1 * rng.standard_normal((90, 2))
CLASSES = np.eye(3)[np.arange(90) % 3]
TABLES = {
    "plain": X,
    "collinear": np.column_stack([X, X[:, 0] > 2.5, 2 * X[:, 1]]),
    "one-hot, constant and rare": np.column_stack([X, CLASSES, np.full(90, 0.3), np.eye(90)[7]]),
    "years": np.column_stack([X, 2018 + np.arange(90) % 4]),
    "one huge value": np.column_stack([X, np.where(np.arange(90) == 5, 1e6, X[::-1, 0])]),
    "wide": rng.standard_normal((90, 200)) * np.geomspace(3, 0.3, 200),
}
DESIGNS = pytest.mark.parametrize("design", ["rows", "held_out"])
SCALINGS = pytest.mark.parametrize("standardize", [False, True], ids=["raw", "standardized"])


def trials(data, design, n, lam, **more):
    """Yield each row of the trials table, its training and test rows, and its sampled noise."""
    config = {"spectrum": data, "signal": "labels", "design": design, "n": n, "lam": lam}
    config |= {"trials": 2, **more}
    [job] = Sweep.open(config, None).jobs.values()
    draws, stream = job.engine.draws, job.engine.stream
    for _, row in ridgesim.sweep(config, jobs=1).trials.iterrows():
        rows = draws.choose(stream, row.trial)[: row.n]
        every = np.arange(data.size)
        noise = seeds.noise(stream, row.trial, draws.outputs * draws.rows).reshape(-1, draws.rows)
        yield row, rows, every if design == "rows" else np.delete(every, rows), noise.T[: row.n]


def hat(x, rows, tested, alpha, standardize):
    """The matrix that takes the training labels to scikit-learn's predictions at `tested`."""
    model = Ridge(alpha, solver="svd") if alpha else LinearRegression(tol=1e-12)
    if standardize:
        model = make_pipeline(StandardScaler(), model)
    return model.fit(x[rows], np.eye(len(rows))).predict(x[tested])


def mean_square(errors):
    return np.square(errors).sum() / len(errors)


@DESIGNS
@SCALINGS
@pytest.mark.parametrize("x", TABLES.values(), ids=TABLES)
@pytest.mark.parametrize("y", [Y, Y[:, :1]], ids=["two outputs", "one"])
def test_the_error_and_its_variance(x, y, standardize, design):
    data = Data(x, y, standardize)
    for row, rows, tested, _ in trials(data, design, [2, 5, 20, 80], [0, 1e-3, 5], tau=0.5):
        weights = hat(x, rows, tested, row.n * row.lam, standardize)
        close(row.bias, mean_square(weights @ y[rows] - y[tested]), 1e-7)
        close(row.variance, y.shape[1] * 0.25 * mean_square(weights), 1e-7)


@DESIGNS
@SCALINGS
@pytest.mark.parametrize("noise", ["averaged", "sampled"])
@pytest.mark.parametrize("name", ["plain", "one-hot, constant and rare", "wide"])
def test_the_training_error_gcv_and_leave_one_out(name, noise, standardize, design):
    x, n, tau = TABLES[name], 14, 0.5
    wanted = {"training_error": True, "gcv": True, "loo": True, "tau": tau, "noise": noise}
    data = Data(x, Y, standardize)
    for row, rows, tested, drawn in trials(data, design, n, [1e-9, 0.1], **wanted):

        def expected(residual, rows=rows, drawn=drawn):
            if noise == "sampled":
                return mean_square(residual @ (Y[rows] + tau * drawn))
            return mean_square(residual @ Y[rows]) + Y.shape[1] * tau**2 * mean_square(residual)

        scaled = StandardScaler().fit(x[rows]).transform(x) if standardize else x
        left_out = np.eye(n)
        for i in range(n):
            others = np.arange(n) != i
            left_out[i, others] = -hat(scaled, rows[others], rows[[i]], n * row.lam, False)[0]
        close(row.loo, expected(left_out), 1e-6)

        if noise == "sampled":
            weights = hat(x, rows, tested, n * row.lam, standardize)
            close(row.risk, mean_square(weights @ (Y[rows] + tau * drawn) - Y[tested]), 1e-6)
        if row.lam > 1e-9:  # Otherwise 1 − H cancels here.
            residual = np.eye(n) - hat(x, rows, rows, n * row.lam, standardize)
            close(row.training_error, expected(residual), 1e-7)
            close(row.gcv, expected(residual) / residual.diagonal().mean() ** 2, 1e-7)


@pytest.mark.parametrize("name", ["plain", "wide"])
def test_leave_one_out_chooses_as_ridge_cv_does(name):
    x, alphas = TABLES[name], np.geomspace(1e-4, 1e5, 300)
    for row, rows, tested, _ in trials(Data(x, Y), "held_out", 30, "loo", loo=True):
        searched = RidgeCV(alphas, store_cv_results=True).fit(x[rows], Y[rows])
        assert row.loo <= searched.cv_results_.sum(axis=1).mean(axis=0).min() * (1 + 1e-9)
        weights = hat(x, rows, tested, 30 * row.lam, standardize=False)
        close(row.risk, mean_square(weights @ Y[rows] - Y[tested]), 1e-7)


@SCALINGS
@pytest.mark.parametrize("name", ["plain", "wide"])
def test_a_linear_signal_on_held_out_rows(name, standardize):
    x = TABLES[name]
    beta = np.cos(np.arange(x.shape[1]))
    y = (x / x.std(axis=0) if standardize else x) @ beta
    data = Data(x, standardize=standardize)
    for row, rows, tested, _ in trials(data, "held_out", [4, 60], 0.1, signal=beta):
        weights = hat(x, rows, tested, row.n * row.lam, standardize)
        close(
            [row.bias, row.variance],
            [mean_square(weights @ y[rows] - y[tested]), mean_square(weights)],
            1e-7,
        )


def test_the_norm_and_the_smallest_eigenvalue_leave_the_intercept_out():
    for row, rows, _, _ in trials(Data(X, Y), "rows", [4, 30], 0.1, squared_norm=True, s_min=True):
        close(row.squared_norm, np.square(Ridge(row.n * 0.1).fit(X[rows], Y[rows]).coef_).sum())
        eigenvalues = np.linalg.eigvalsh(np.cov(X[rows].T, bias=True))
        close(row.s_min, eigenvalues[eigenvalues > 1e-12].min())


def test_labels_that_are_pure_noise_cannot_be_predicted():
    noise = np.random.default_rng(1).standard_normal((40, 501))
    data = Data(noise[:, 1:], noise[:, 0])
    summary = ridgesim.summarize(ridgesim.simulate(data, "labels", 39, trials=200))
    assert summary.bias_mean[0] > 0.7 * noise[:, 0].var()
    close(summary.bias_ratio, 1, 0.25)


def test_the_theory_counts_the_intercept():
    data = Data(*load_diabetes(return_X_y=True), standardize=True)
    close(ridgesim.predict(data, "labels", [10, 20, 80], 1).bias_theory, [4601, 3935, 3454], 2e-4)


@DESIGNS
def test_one_row_is_refused(design):
    with pytest.raises(ValueError, match="intercept"):
        ridgesim.simulate(Data(X, Y), "labels", 1, design=design)


def changed(x, place, value):
    x = x.copy()
    x[place] = value
    return x


WIDE = TABLES["wide"]
AWKWARD = {
    "a sentinel row in float32": changed(X, 3, -9999999).astype(np.float32),
    "a far value in a wide table": changed(WIDE, (3, 0), 1e12),
    "far and rare in a wide table": np.column_stack([WIDE, 1e9 * np.eye(90)[:, :3]]),
    "an offset in float32": changed(X, np.s_[:, 0], X[:, 0] + 3e6).astype(np.float32),
    "an offset of 1e12": changed(X, np.s_[:, 0], X[:, 0] + 1e12),
    "a fill value": changed(X, (3, 0), 1e15),
    "a sum that was rounded": np.column_stack([X, X[:, 0] + X[:, 1]]).astype(np.float32),
}


@SCALINGS
@pytest.mark.parametrize("x", AWKWARD.values(), ids=AWKWARD)
def test_far_values_and_offsets_cost_no_digits(x, standardize):
    """scikit-learn's solvers lose some of these. QR does not mind the scales of the columns."""
    exact = x.astype(float) - np.median(x.astype(float), axis=0)
    for row, rows, tested, _ in trials(Data(x, Y, standardize), "held_out", [5, 40], 0.1, trials=4):
        centred = StandardScaler(with_std=standardize).fit(exact[rows]).transform(exact)
        penalty = np.sqrt(row.n * row.lam) * np.eye(x.shape[1])
        q, r = np.linalg.qr(np.vstack([centred[rows], penalty]))
        mean = Y[rows].mean(axis=0)
        predictions = centred[tested] @ solve_triangular(r, q[: row.n].T @ (Y[rows] - mean)) + mean
        close(row.bias, mean_square(predictions - Y[tested]), 1e-7)


def test_a_direction_of_pure_rounding_is_not_fitted_without_a_penalty():
    x = AWKWARD["a sum that was rounded"]
    for row, rows, tested, _ in trials(Data(x, Y), "held_out", 40, 0):
        model = LinearRegression(tol=1e-6).fit(x[rows].astype(float), Y[rows])
        close(row.bias, mean_square(model.predict(x[tested]) - Y[tested]), 1e-6)


def test_a_row_that_would_swamp_the_others_is_refused():
    with pytest.raises(ridgesim.InputError, match="row 4 of the table has several values"):
        ridgesim.simulate(Data(changed(X, 3, 9.97e36), Y), "labels", 20, 0.1)


def test_a_kernel_row_that_would_swamp_the_others_is_refused():
    x = changed(X, (3, 0), 1e4)
    with pytest.raises(ridgesim.InputError, match="that rounding has lost"):
        ridgesim.simulate(ridgesim.Kernel((1 + x @ x.T) ** 3, Y), "labels", 20, 0.1)
