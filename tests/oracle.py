"""Slow, plain calculations that share no code with the package."""

import json
from pathlib import Path

import mpmath
import numpy as np


def reference(name):
    text = (Path(__file__).parent / "reference" / f"{name}.jsonl").read_text()
    return [json.loads(line) for line in text.splitlines()]


def reference_design(case):
    """X, σ and β of a line of exact_risk.jsonl."""
    n, d, k, p, repeats = (case[key] for key in ("n", "d", "k", "p", "repeats"))
    i = np.arange(1.0, d + 1)
    sigma = {"power": i**-p, "exp": np.exp(-p * (i - 1)), "spikes": np.where(i <= k, 1, p)}
    z = np.random.RandomState(case["seed"]).standard_normal((n, d))
    z = np.sign(z) if case["law"] == "rademacher" else z
    z[n - repeats :] = z[:repeats]
    return z * np.sqrt(sigma[case["family"]]), sigma[case["family"]], 1.0 * (i <= k)


def precise_risk(x, sigma, beta, lam):
    """Equation (5) in 700 digits. A penalty of 1e-250 stands for the limit at zero.

    `sigma` is Σ's diagonal, or a matrix F with FᵀF = Σ.
    """
    with mpmath.workdps(700):
        exact = np.vectorize(mpmath.mpf, otypes=[object])
        x, sigma, beta = exact(x), exact(sigma), exact(beta)
        ridge = len(x) * mpmath.mpf(lam) if lam else mpmath.mpf("1e-250")
        kernel = mpmath.matrix((x @ x.T).tolist()) + ridge * mpmath.eye(len(x))
        gain = x.T @ np.array((kernel**-1).tolist())
        missed = beta - gain @ (x @ beta)
        if sigma.ndim == 2:
            return float(((sigma @ gain) ** 2).sum()), float(((sigma @ missed) ** 2).sum())
        return float(sigma @ (gain * gain).sum(axis=1)), float(sigma @ missed**2)


def precise_left_out_errors(x, y, ridge):
    """Each row's squared leave-one-out error in 150 digits, for ridge with an intercept."""
    with mpmath.workdps(150):
        exact = np.vectorize(mpmath.mpf, otypes=[object])
        x = exact(np.column_stack([np.ones(len(x)), x]))
        y = exact(y)
        gram = x.T @ x + np.diag([0] + [mpmath.mpf(ridge)] * (x.shape[1] - 1))
        gain = x @ np.array((mpmath.matrix(gram.tolist()) ** -1).tolist())
        errors = (y - gain @ (x.T @ y)) / (1 - (gain * x).sum(axis=1))
        return (errors**2).astype(float)


def dense_risk(x, covariance, beta, lam):
    """Equation (5) by the SVD, for a well-conditioned design."""
    u, s, vt = np.linalg.svd(x, full_matrices=False)
    kept = s > 1e-10 * s[0]
    gain = vt[kept].T * (s[kept] / (s[kept] ** 2 + len(x) * lam)) @ u[:, kept].T
    missed = beta - gain @ x @ beta
    return np.vdot(gain, covariance @ gain), missed @ covariance @ missed


def dense_theory(sigma, beta, n, lam, counts=1):
    """λ⋆, V/τ² and B from a sum over every eigenvalue, by bisection."""
    low, high = -80.0, 80.0
    for _ in range(70):
        x = np.exp((low + high) / 2)
        short = n * (1 - lam / x) < np.sum(counts * sigma / (sigma + x))
        low, high = ((low + high) / 2, high) if short else (low, (low + high) / 2)
    df2 = np.sum(counts * (sigma / (sigma + x)) ** 2)
    return x, df2 / (n - df2), x**2 * np.sum(sigma * (beta / (sigma + x)) ** 2) / (1 - df2 / n)


def precise_quantities(x, beta, lam):
    """Each quantity's (signal, noise) terms in 1,000 digits, with 1e-250 for a penalty of zero."""
    with mpmath.workdps(1000):
        exact, n = np.vectorize(mpmath.mpf, otypes=[object]), len(x)
        x, beta = exact(x), exact(beta)
        ridge = n * mpmath.mpf(lam) if lam else mpmath.mpf("1e-250")
        q = np.array(((mpmath.matrix((x @ x.T).tolist()) + ridge * mpmath.eye(n)) ** -1).tolist())
        rows = np.array([(q @ (x @ beta)) ** 2, (q * q).sum(axis=1)])
        found = {
            "training_error": ridge**2 * rows.sum(axis=1) / n,
            "gcv": n * rows.sum(axis=1) / q.trace() ** 2,
            "loo": (rows / q.diagonal() ** 2).sum(axis=1) / n,
            "squared_norm": [((x.T @ (q @ (x @ beta))) ** 2).sum(), ((x.T @ q) ** 2).sum()],
        }
        return {name: np.array(terms, float) for name, terms in found.items()}


def precise_fit(design, lam, tau):
    """Each quantity of the estimator fitted to y = Xβ + τε, in 300 digits, with 1e-70 for λ = 0."""
    with mpmath.workdps(300):
        exact, n = np.vectorize(mpmath.mpf, otypes=[object]), len(design.x)
        x, beta, root = exact(design.x), exact(design.beta[0]), exact(design.metric.root)
        if design.round_off:  # Rows of a table, which rounding has made independent.
            x = exact(np.round(design.x * 2**20) / 2**20)
        y, ridge = x @ beta + tau * exact(design.noise[0]), n * mpmath.mpf(lam or "1e-70")
        q = np.array(((mpmath.matrix((x @ x.T).tolist()) + ridge * mpmath.eye(n)) ** -1).tolist())
        dual = q @ y
        missed = beta - x.T @ dual
        found = {
            "risk": ((root @ missed if root.ndim == 2 else root * missed) ** 2).sum(),
            "training_error": ridge**2 * (dual @ dual) / n,
            "gcv": n * (dual @ dual) / q.trace() ** 2,
            "loo": ((dual / q.diagonal()) ** 2).sum() / n,
            "squared_norm": ((x.T @ dual) ** 2).sum(),
        }
        return {name: float(value) for name, value in found.items()}


def precise_filter(x, root, beta, psi, digits=120):
    """V/τ² and B of the estimator that misses the share psi(x) at each eigenvalue x of XᵀX/n.

    `root` is the diagonal of the test covariance's root. X must have full rank.
    """
    with mpmath.workdps(digits):
        exact = np.vectorize(mpmath.mpf, otypes=[object])
        x, root, beta = exact(x), exact(root), exact(beta)
        wide = len(x) < x.shape[1]
        values, vectors = mpmath.eigsy(mpmath.matrix((x @ x.T if wide else x.T @ x).tolist()))
        values, right = np.array(values.T.tolist()[0]), np.array(vectors.T.tolist())
        right = (right @ x) / values[:, None] ** 0.5 if wide else right
        shares = np.array([psi(value / len(x)) for value in values])
        along = right @ beta
        missed = (shares * along) @ right + (beta - along @ right if wide else 0)
        variance = ((1 - shares) ** 2 / values) @ ((right * root) ** 2).sum(axis=1)
        return float(variance), float(((root * missed) ** 2).sum())


def precise_kernel_error(gram, y, rows, tested, lam):
    """Kernel ridge's mean squared error on the `tested` rows, and its variance, in 60 digits."""
    with mpmath.workdps(60):
        gram = np.vectorize(mpmath.mpf, otypes=[object])(gram)
        square = mpmath.matrix(gram[np.ix_(rows, rows)].tolist())
        inverse = (square + len(rows) * mpmath.mpf(lam) * mpmath.eye(len(rows))) ** -1
        weights = gram[np.ix_(tested, rows)] @ np.array(inverse.tolist())
        return [float((v**2).sum() / len(tested)) for v in (weights @ y[rows] - y[tested], weights)]
