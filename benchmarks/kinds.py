"""Each other kind of simulation on one core, beside a plain NumPy or scikit-learn version of it."""

import numpy as np
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

import ridgesim
from benchmarks.timing import heading, in_turn
from benchmarks.workloads import report
from ridgesim import PowerLaw, TopK
from ridgesim.numerics.threads import blas_threads

RNG = np.random.Generator(np.random.SFC64(0))
N, TIMES, LAMS = 400, np.geomspace(1, 1e6, 20), np.geomspace(1e-6, 1, 50)


def _draw(d):
    sigma, beta = np.arange(1.0, d + 1) ** -2, 1.0 * (np.arange(d) < 100)
    x = RNG.standard_normal((N, d))
    x *= sigma**0.5
    return x, sigma, beta


def _filtered(d, gains, test=None):
    """Two Gram matrices and one eigendecomposition serve every filter."""
    x, sigma, beta = _draw(d)
    test = sigma if test is None else test(sigma)
    (values, vectors), response, overlap = np.linalg.eigh(x @ x.T), x @ beta, x @ (test * beta)
    x *= test**0.5
    weighted, gain = vectors.T @ (x @ x.T) @ vectors, gains(values)
    dual = gain * (response @ vectors)
    bias = test @ beta**2 - 2 * dual @ (overlap @ vectors) + np.vecdot(dual @ weighted, dual)
    return gain**2 @ weighted.diagonal(), bias


def _flow(values):
    return -np.expm1(-np.outer(TIMES, values / N)) / values


def _cross_validated(d):
    x, sigma, beta = _draw(d)
    fitted = RidgeCV(N * LAMS, fit_intercept=False).fit(x, x @ beta + RNG.standard_normal(N))
    return sigma @ (fitted.coef_ - beta) ** 2


def _sampled(d):
    x, sigma, beta = _draw(d)
    y = x @ beta + RNG.standard_normal(N)
    return sigma @ (np.linalg.solve(x @ x.T, y) @ x - beta) ** 2


def _on_features(d, p):
    (x, sigma, beta), w = _draw(d), RNG.standard_normal((d, p)) / p**0.5
    gain, root = np.linalg.pinv(x @ w), w * sigma[:, None] ** 0.5
    missed = sigma**0.5 * beta - root @ (gain @ (x @ beta))
    return np.vdot(gain, (root.T @ root) @ gain), missed @ missed


def _held_out(model, x, y, sizes, lams):
    order = RNG.permutation(len(y))
    for n in sizes:
        train, test = order[:n], order[n:]
        own, others = (
            x[np.ix_(rows, train)] if len(x) == x.shape[1] else x[rows] for rows in (train, test)
        )
        for lam in lams:
            np.mean((model(n * lam).fit(own, y[train]).predict(others) - y[test]) ** 2)


def _compare(name, plain, trials, *model, **options):
    def simulate():
        ridgesim.simulate(*model, trials=trials, **options)

    with blas_threads(1):
        theirs, ours = in_turn(plain, simulate, repeats=2)
    report(name, theirs, ours / trials)


def kinds():
    heading("Kind of simulation", "Plain version", "ridgesim", "Speed-up")
    for d in (10**4, 10**5):
        model, flow = (PowerLaw(2, d=d), TopK(100), N), {"kind": "gradient_flow", "time": TIMES}
        below = np.linspace(-2e-6, 0, 20)
        for name, plain, options in (
            ("Gradient flow, 20 times", lambda d=d: _filtered(d, _flow), {"estimator": flow}),
            (
                "20 negative λ",
                lambda d=d, lam=below: _filtered(d, lambda v: 1 / (v + N * lam[:, None])),
                {"lam": below},
            ),
            (
                "A shift",
                lambda d=d: _filtered(d, lambda v: 1 / v[None], np.sqrt),
                {"test_spectrum": PowerLaw(1)},
            ),
            ("λ by `loo`", lambda d=d: _cross_validated(d), {"lam": "loo"}),
            ("Sampled noise", lambda d=d: _sampled(d), {"noise": "sampled"}),
            ("200 random features", lambda d=d: _on_features(d, 200), {"random_features": 200}),
        ):
            _compare(f"{name}, d = {d:,}", plain, 20, *model, **options)
    x = RNG.standard_normal((5000, 30))
    y = np.sin(x[:, 0]) + 0.3 * RNG.standard_normal(5000)
    gram, curve, held_out = rbf_kernel(x), np.arange(200, 2001, 200), {"design": "held_out"}
    kernel, table = ridgesim.Kernel(gram, y), ridgesim.Data(x, y)

    def on_kernel(sizes, lams):
        return lambda: _held_out(
            lambda alpha: KernelRidge(alpha, kernel="precomputed"), gram, y, sizes, lams
        )

    def on_table():
        _held_out(Ridge, x, y, curve, [1e-3])

    _compare("A table's labels, 10 n", on_table, 100, table, "labels", curve, 1e-3, **held_out)
    _compare(
        "A kernel, 10 n at λ = 0", on_kernel(curve, [0]), 10, kernel, "labels", curve, **held_out
    )
    _compare("A kernel, 50 λ", on_kernel([2000], LAMS), 2, kernel, "labels", 2000, LAMS, **held_out)
