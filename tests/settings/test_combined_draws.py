"""Each draw of features that go together, against a fit that shares no code with the solver."""

import mpmath
import numpy as np
import pytest
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.preprocessing import StandardScaler

import ridgesim
from ridgesim import Covariance, Data, Eigenvalues, Kernel, PowerLaw, TopK
from ridgesim.sampler import seeds
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close
from tests.settings.brute_force import weights_of

rng = np.random.default_rng(0)
X = rng.standard_normal((90, 12)) * np.geomspace(0.8, 0.1, 12) + 1
Y = np.column_stack([np.sin(X[:, 0]), X[:, 1] ** 2]) + 0.1 * rng.standard_normal((90, 2))
QUANTITIES = dict.fromkeys(("training_error", "gcv", "squared_norm"), True)
TAU = 0.5
FILTERS = {
    "ridge": lambda x, lam: 1 / (x + lam),
    ridgesim.GradientFlow(20): lambda x, lam: (1 - np.e ** (-20 * (x + lam))) / (x + lam),
    ridgesim.GradientDescent(0.05, 61): lambda x, lam: (
        (1 - (1 - 0.05 * (x + lam)) ** 61) / (x + lam)
    ),
    ridgesim.IteratedRidge(3): lambda x, lam: (1 - (lam / (x + lam)) ** 3) / x,
    ridgesim.Pcr(0.03): lambda x, lam: (x >= 0.03) / (x + lam),
}
NAMES = ["ridge", "flow", "descent", "iterated", "pcr"]
ESTIMATORS = pytest.mark.parametrize("estimator", FILTERS, ids=NAMES)


def trials(**config):
    """Yield each row of the trials table, with the draws and the stream that made it."""
    config = {"trials": 2, "tau": TAU} | config
    [job] = Sweep.open(config, None).jobs.values()
    for _, row in ridgesim.sweep(config, jobs=1).trials.iterrows():
        yield row, job.engine.draws, job.engine.stream


def linear_map(x, estimator, lam):
    """The matrix that takes the labels to the coefficients."""
    left, singular, right = np.linalg.svd(x, full_matrices=False)
    gains = singular * FILTERS[estimator](singular**2 / len(x), lam) / len(x)
    return (right.T * np.where(singular > 1e-10, gains, 0)) @ left.T


def mean_square(matrix, signal, truth=0):
    """The mean over the noise of ‖matrix·y − truth‖²."""
    outputs = signal.size // len(signal)
    return np.square(matrix @ signal - truth).sum() + outputs * TAU**2 * np.square(matrix).sum()


def check_residuals(row, hat, fit, signal):
    residual = np.eye(len(hat)) - hat
    training_error = mean_square(residual, signal) / len(hat)
    close(row.training_error, training_error, 1e-7)
    close(row.gcv, training_error / (np.trace(residual) / len(hat)) ** 2, 1e-7)
    close(row.squared_norm, mean_square(fit, signal), 1e-7)


@pytest.mark.validation
@ESTIMATORS
@pytest.mark.parametrize("design", ["rademacher", "sphere"])
@pytest.mark.parametrize(("n", "p"), [(10, 6), (10, 40), (50, 6), (50, 40)])
def test_features_under_a_diagonal_shift(estimator, design, n, p):
    i = np.arange(1.0, 21)
    model = {"spectrum": PowerLaw(1, d=20), "signal": TopK(15), "test_spectrum": PowerLaw(0.3)}
    # Leave-one-out is not asked for, so a tall draw is reduced to a triangle with its Gram matrix.
    config = model | {"design": design, "n": n, "lam": 0.02, "estimator": estimator} | QUANTITIES
    for row, draws, stream in trials(**config, random_features=p):
        data = draws.inner.training_sets(stream, row.trial)(n)
        x = np.vstack([data.x, np.zeros((n - len(data.x), 20))])
        w = weights_of(draws, stream, row.trial, n)
        beta = 1.0 * (i <= 15)
        fit = linear_map(x @ w, estimator, 0.02)
        root = i**-0.15
        close(row.risk, mean_square(root[:, None] * w @ fit, x @ beta, root * beta), 1e-7)
        check_residuals(row, x @ w @ fit, fit, x @ beta)


@ESTIMATORS
@pytest.mark.parametrize("p", [4, 30])
def test_features_under_a_whole_matrix_with_a_null_space(estimator, p):
    """The part of W on Σ's null space is averaged over, and here it is averaged exactly."""
    rng = np.random.default_rng(1)
    sigma = np.append(1 / np.arange(1.0, 10), np.zeros(3))
    beta = rng.standard_normal(12)
    root = rng.standard_normal((12, 12))
    model = {"spectrum": Eigenvalues(sigma), "signal": ridgesim.Coefficients(beta)}
    model |= {"test_spectrum": Covariance(root.T @ root), "random_features": p}
    for row, draws, stream in trials(**model, n=7, lam=0.02, estimator=estimator):
        x = draws.inner.training_sets(stream, row.trial)(7).x
        w = weights_of(draws, stream, row.trial, 7)
        fit = linear_map(x @ w, estimator, 0.02)
        seen = mean_square(root[:, :9] @ w @ fit, x @ beta[:9], root @ beta)
        unseen = np.square(root[:, 9:]).sum() / p * mean_square(fit, x @ beta[:9])
        close(row.risk, seen + unseen, 1e-7)


@pytest.mark.parametrize(("alpha", "lam"), [(10, 0), (16, 1e-14), (16, -1e-24)])
@pytest.mark.parametrize(("n", "p"), [(6, 10), (9, 5), (6, 30)])
def test_features_on_a_steep_spectrum_in_high_precision(alpha, lam, n, p):
    d = 14
    time = 8.0**alpha
    model = {"spectrum": PowerLaw(alpha, d=d), "signal": TopK(3), "test_spectrum": "isotropic"}
    model |= {"design": "uniform", "random_features": p, "estimator": ridgesim.GradientFlow(time)}
    for row, draws, stream in trials(**model, n=n, lam=lam, squared_norm=True):
        with mpmath.workdps(90):
            x = mpmath.matrix(draws.inner.training_sets(stream, row.trial)(n).x.tolist())
            w = mpmath.matrix(weights_of(draws, stream, row.trial, n).tolist())
            beta = mpmath.matrix([1] * 3 + [0] * (d - 3))
            values, vectors = mpmath.eigsy(x * w * (x * w).T / n)
            phi = [-mpmath.expm1(-time * (v + lam)) / (v + lam) if v + lam else 0 for v in values]
            fit = (x * w).T * vectors * mpmath.diag(phi) * vectors.T / n
            bias = mpmath.norm(w * fit * x * beta - beta) ** 2
            variance = (TAU * mpmath.mnorm(w * fit, "f")) ** 2
            norm = mpmath.norm(fit * x * beta) ** 2 + (TAU * mpmath.mnorm(fit, "f")) ** 2
        close(
            [row.bias, row.variance, row.squared_norm],
            np.array([bias, variance, norm], float),
            1e-7,
        )


def split(draws, stream, row, design):
    rows = draws.choose(stream, row.trial)[: row.n]
    return rows, np.arange(90) if design == "rows" else np.delete(np.arange(90), rows)


@pytest.mark.validation
@ESTIMATORS
@pytest.mark.parametrize("design", ["rows", "held_out"])
@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize(("n", "p"), [(9, 30), (40, 5)])
def test_features_of_a_table_against_scikit_learn(estimator, design, standardize, n, p):
    """Any filter is least squares on the principal components, with each coefficient shrunk."""
    model = {"spectrum": Data(X, Y, standardize=standardize), "signal": "labels", "design": design}
    model |= {"random_features": p, "estimator": estimator} | QUANTITIES
    for row, draws, stream in trials(**model, n=n, lam=0.02):
        rows, tested = split(draws.inner, stream, row, design)
        scaled = StandardScaler(with_std=standardize).fit(X[rows]).transform(X)
        features = scaled @ weights_of(draws, stream, row.trial, n)
        pca = PCA(np.linalg.matrix_rank(features[rows], 1e-9)).fit(features[rows])
        scores = pca.transform(features)
        x = pca.singular_values_**2 / n
        fit = LinearRegression().fit(scores[rows], np.eye(n)).coef_.T
        fit *= (x * FILTERS[estimator](x, 0.02))[:, None]
        hat = scores @ fit + 1 / n
        if estimator == "ridge":
            ridge = Ridge(n * 0.02).fit(features[rows], np.eye(n))
            np.testing.assert_allclose(hat, ridge.predict(features), atol=1e-10)

        close(row.risk, mean_square(hat[tested], Y[rows], Y[tested]) / len(tested), 1e-7)
        check_residuals(row, hat[rows], fit, Y[rows])


@pytest.mark.parametrize("design", ["rows", "held_out"])
@pytest.mark.parametrize("p", [5, 200])
def test_features_of_a_kernel_against_scikit_learn(design, p):
    gram = np.exp(-np.square(X[:, None] - X).sum(axis=2) / 4)
    model = {"spectrum": Kernel(gram, Y), "signal": "labels", "design": design}
    for row, draws, stream in trials(**model, random_features=p, n=30, lam=0.002):
        rows, tested = split(draws.inner, stream, row, design)
        root = draws.inner.pool.features.at(np.arange(90))
        np.testing.assert_allclose(root @ root.T, gram, atol=1e-10)
        features = root @ weights_of(draws, stream, row.trial, 30)
        hat = KernelRidge(30 * 0.002).fit(features[rows], np.eye(30)).predict(features[tested])
        close(row.risk, mean_square(hat, Y[rows], Y[tested]) / len(tested), 1e-7)


@pytest.mark.validation
@ESTIMATORS
@pytest.mark.parametrize("rule", ["gcv", "oracle"])
@pytest.mark.parametrize(("n", "p"), [(9, 30), (40, 5)])
def test_a_tuned_penalty_on_features_of_held_out_rows(estimator, rule, n, p):
    model = {"spectrum": Data(X, Y[:, 0]), "signal": "labels", "design": "held_out"}
    model |= {"random_features": p, "estimator": estimator, "noise": "sampled", "gcv": True}
    for row, draws, stream in trials(**model, n=n, lam=rule):
        rows, tested = split(draws.inner, stream, row, "held_out")
        features = (X - X[rows].mean(axis=0)) @ weights_of(draws, stream, row.trial, n)
        y = Y[rows, 0] + TAU * seeds.noise(stream, row.trial, n)

        def criteria(lam, rows=rows, tested=tested, features=features, y=y):
            hat = features @ linear_map(features[rows], estimator, lam) + 1 / n
            gcv = np.mean((y - hat[rows] @ y) ** 2) / (1 - np.trace(hat[rows]) / n) ** 2
            return {"gcv": gcv, "oracle": np.mean((hat[tested] @ y - Y[tested, 0]) ** 2)}

        found = {"gcv": row.gcv, "oracle": row.risk}
        close(row.risk, criteria(max(row.lam, 1e-12))["oracle"], 1e-7)
        on_grid = [criteria(lam)[rule] for lam in np.geomspace(1e-3, 30, 60)]
        assert found[rule] <= min(on_grid) * (1 + 1e-7)
