"""Further models and estimators, at a usual size and ten times it, beside plain versions.

Each workload takes a `Size`. It returns a config, and a function that does one of its trials in
NumPy or scikit-learn.
"""

import json
import tempfile
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve, toeplitz
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Lasso, Ridge, RidgeClassifier

from benchmarks.overhead import command_seconds
from benchmarks.timing import best, heading, in_turn, row, seconds
from ridgesim.numerics.threads import blas_threads
from ridgesim.sweeps.sweep import Sweep

RNG = np.random.Generator(np.random.SFC64(0))
LAM = 0.02
TAU = 0.4
ALPHA = 1.3
TOP_K = 15
TRIALS = 10
CLASSES = 4


class Size(NamedTuple):
    """A simulated X is n×d. A table or a kernel has `scale` times its usual number of entries."""

    name: str
    n: int
    d: int
    scale: int


USUAL = Size("1×", 150, 380, 1)
LARGE = Size("10×", 474, 1202, 10)
WIDE = Size("wide", 300, 10_000, 10)


def _power_law(size, **keys):
    """Return a config with these further keys, and its σ and β."""
    n, d = size.n, size.d
    config = {
        "spectrum": {"kind": "power_law", "alpha": ALPHA, "d": d},
        "signal": {"kind": "top_k", "k": TOP_K},
        "n": n,
        "lambda": LAM,
        "tau": TAU,
    }
    return config | keys, np.arange(1.0, d + 1) ** -ALPHA, 1.0 * (np.arange(d) < TOP_K)


def _draw(n, sigma):
    return RNG.standard_normal((n, len(sigma))) * np.sqrt(sigma)


def _ridge_map(x):
    """Return the (d, n) matrix that turns y into ridge's coefficients."""
    n, d = x.shape
    if n > d:
        return cho_solve(cho_factor(x.T @ x + n * LAM * np.eye(d)), x.T)
    return cho_solve(cho_factor(x @ x.T + n * LAM * np.eye(n)), x).T


def _filter_map(x, gains):
    """Return the same for an estimator with these gains on the eigenvalues of XXᵀ/n."""
    values, vectors = np.linalg.eigh(x @ x.T / len(x))
    return x.T @ ((vectors * gains(values) / len(x)) @ vectors.T)


def _risk(fit, response, beta, test):
    """Return the bias and the variance of the map `fit`, under a diagonal test covariance."""
    return test @ (fit @ response - beta) ** 2, np.vdot(fit, test[:, None] * fit)


def _parameters(size):
    n = size.n
    ratios = [0.4, 0.7, 1.5, 2.5, 4]
    spectrum = {"kind": "formula", "sigma": "1 + 0.2*d*(i <= 1)", "d": "gamma*n"}
    config, _, _ = _power_law(size, spectrum=spectrum, parameters={"gamma": ratios})

    def plain():
        for ratio in ratios:
            i = np.arange(round(ratio * n))
            sigma = 1 + 0.2 * len(i) * (i == 0)
            beta = 1.0 * (i < TOP_K)
            x = _draw(n, sigma)
            _risk(_ridge_map(x), x @ beta, beta, sigma)

    return config, plain


def _random_signal(size):
    config, sigma, _ = _power_law(size, signal="random")

    def plain():
        x = _draw(config["n"], sigma)
        fit = _ridge_map(x)
        weighted = fit.T @ (sigma[:, None] * fit)
        bias = sigma.sum() - 2 * np.vdot(fit.T, x * sigma) + np.vdot(weighted, x @ x.T)
        return bias / len(sigma), weighted.trace()

    return config, plain


def _observed(size):
    n, d = size.n, size.d
    counts = np.linspace(d / 10, d, 6).astype(int).tolist()
    config, sigma, beta = _power_law(size, observed=counts)

    def plain():
        x = _draw(n, sigma)
        for p in counts:
            _risk(_ridge_map(x[:, :p]), x @ beta, beta[:p], sigma[:p])

    return config, plain


def _ensemble(size):
    n, d = size.n, size.d
    members = 8
    config, sigma, beta = _power_law(size, ensemble={"members": members, "subsample": n // 2})

    def plain():
        x = _draw(n, sigma)
        fit = np.zeros((n, d))
        for _ in range(members):
            rows = RNG.choice(n, n // 2, replace=False)
            fit[rows] += _ridge_map(x[rows]).T / members
        return _risk(fit.T, x @ beta, beta, sigma)

    return config, plain


def _ar1(size, design):
    n, d = size.n, size.d
    config, _, beta = _power_law(size, spectrum={"kind": "ar1", "rho": 0.6, "d": d}, design=design)
    covariance = toeplitz(0.6 ** np.arange(d))
    values, vectors = np.linalg.eigh(covariance)
    root = (vectors * np.sqrt(values)) @ vectors.T

    def plain():
        is_gaussian = design == "gaussian"
        z = RNG.standard_normal((n, d)) if is_gaussian else RNG.choice([-1.0, 1.0], (n, d))
        x = z @ root
        fit = _ridge_map(x)
        error = fit @ (x @ beta) - beta
        return error @ covariance @ error, np.vdot(fit, covariance @ fit)

    return config, plain


def _lasso(size):
    lasso = Lasso(0.01, fit_intercept=False)
    config, sigma, beta = _power_law(size, estimator=lasso)

    def plain():
        x = _draw(config["n"], sigma)
        y = x @ beta + TAU * RNG.standard_normal(len(x))
        return sigma @ (lasso.fit(x, y).coef_ - beta) ** 2

    return config, plain


PCR = {"kind": "pcr", "threshold": 0.01}
FLOW = {"kind": "gradient_flow", "time": 50}


def _pcr_gains(values):
    return (values >= PCR["threshold"]) / (values + LAM)


def _flow_gains(values):
    return -np.expm1(-FLOW["time"] * (values + LAM)) / (values + LAM)


def _filtered(size, estimator, gains, test_alpha=None):
    config, sigma, beta = _power_law(size, estimator=estimator)
    test = sigma
    if test_alpha:
        config["test_spectrum"] = config["spectrum"] | {"alpha": test_alpha}
        test = sigma ** (test_alpha / ALPHA)

    def plain():
        x = _draw(config["n"], sigma)
        return _risk(_filter_map(x, gains), x @ beta, beta, test)

    return config, plain


def _on_features(size, estimator, gains):
    n, d = size.n, size.d
    p = 2 * n
    config, sigma, beta = _power_law(size, estimator=estimator, random_features=p)

    def plain():
        x = _draw(n, sigma)
        weights = RNG.standard_normal((d, p)) / np.sqrt(p)
        return _risk(weights @ _filter_map(x @ weights, gains), x @ beta, beta, sigma)

    return config, plain


def _table(rows, columns, n, is_classes=False, **spectrum):
    """Return a config on a made-up table, with its features and its target."""
    x = RNG.standard_normal((rows, columns)) * np.geomspace(1, 0.1, columns)
    y = np.sin(2 * x[:, 0]) + x[:, 1] + 0.3 * RNG.standard_normal(rows)
    if is_classes:
        y = np.digitize(y, [-1, 0, 1])
    target = np.eye(CLASSES)[y] if is_classes else y
    spectrum |= {"kind": "data", "features": x, "target": target}
    return {"spectrum": spectrum, "signal": "labels", "n": n, "lambda": LAM}, x, y


def _held_out_predictions(model, x, y, n):
    train, test = np.split(RNG.permutation(len(y)), [n])
    return model.fit(x[train], y[train]).predict(x[test]), y[test]


def _kernel(size):
    rows = round(700 * size.scale**0.5)
    n = rows // 3
    config, x, y = _table(rows, 12, n, kernel="rbf", bandwidth=2)
    model = KernelRidge(alpha=n * LAM, kernel="rbf", gamma=1 / 8)
    return config, partial(_held_out_predictions, model, x, y, n)


def _error_rate(size):
    n = 600 * size.scale
    config, x, y = _table(3 * n, 45, n, is_classes=True)
    model = RidgeClassifier(alpha=n * LAM)
    return config | {"error_rate": True}, partial(_held_out_predictions, model, x, y, n)


def _many_columns(size):
    rows = round(1000 * size.scale**0.5)
    n = rows // 3
    config, x, y = _table(rows, n // 2, n)
    return config, partial(_held_out_predictions, Ridge(alpha=n * LAM), x, y, n)


def _forecast(size):
    rows = 1800 * size.scale
    config, _, _ = _table(rows, 45, np.geomspace(rows, 30 * rows, 10).round().tolist())
    return config, None


WORKLOADS = {
    "A parameter, at 5 values": _parameters,
    "A random signal": _random_signal,
    "`observed`, at 6 values": _observed,
    "An ensemble of 8": _ensemble,
    "`ar1`": partial(_ar1, design="gaussian"),
    "`ar1`, rademacher": partial(_ar1, design="rademacher"),
    "`pcr`": partial(_filtered, estimator=PCR, gains=_pcr_gains),
    "`pcr` under a shift": partial(_filtered, estimator=PCR, gains=_pcr_gains, test_alpha=0.8),
    "Flow under a shift": partial(_filtered, estimator=FLOW, gains=_flow_gains, test_alpha=0.8),
    "`pcr` on random features": partial(_on_features, estimator=PCR, gains=_pcr_gains),
    "Flow on random features": partial(_on_features, estimator=FLOW, gains=_flow_gains),
    "Your own `Lasso`": _lasso,
    "A kernel from features": _kernel,
    "`error_rate`": _error_rate,
    "A table of n/2 columns": _many_columns,
    "A forecast at 10 n": _forecast,
}
AT_ANY_D = (_random_signal, _observed, _ensemble, _filtered, _on_features)
"""These are also timed with many columns a row. The others set their own d, or hold all of Σ."""


def in_python(config, plain):
    """Return the cells for the planning, a trial, the plain trial and the speed-up."""
    sweeps = []
    planning = best(lambda: sweeps.append(Sweep.open(config | {"trials": TRIALS}, None)), 1)
    if plain is None:
        return seconds(planning), "", "", ""

    all_trials, theirs = in_turn(partial(sweeps[0].in_memory, 1), plain)
    ours = all_trials / TRIALS
    return seconds(planning), seconds(ours), seconds(theirs), f"{theirs / ours:.2g}×"


def by_command(config):
    """Return the cell for `ridgesim run`, which is empty if no file can hold the config."""
    if not isinstance(config.get("estimator", {}), dict):
        return ""
    with tempfile.TemporaryDirectory() as folder:

        def saved(array):
            path = Path(folder, f"{id(array)}.npy")
            np.save(path, array)
            return str(path)

        path = Path(folder, "study.yaml")
        path.write_text(json.dumps(config | {"trials": TRIALS}, default=saved))
        return seconds(command_seconds("run", path, "--out", Path(folder, "out"), "--jobs", 1))


def models():
    heading("Model", "Size", "Planning", "A trial", "Plain trial", "Speed-up", "Command")
    for name, prepare in WORKLOADS.items():
        has_wide_size = getattr(prepare, "func", prepare) in AT_ANY_D
        for size in (USUAL, LARGE, WIDE) if has_wide_size else (USUAL, LARGE):
            with blas_threads(1):  # Idle threads would spin on, and count as the trials' time.
                config, plain = prepare(size)
                cells = in_python(config, plain)
            row(name, size.name, *cells, by_command(config))
