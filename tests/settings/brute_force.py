"""Random signals, observed columns and ensembles, fitted with no help from the package's solver."""

import numpy as np
from scipy import stats

from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.runner.grid import Grid
from ridgesim.system.progress import Progress


def engine_of(config):
    """Return the engine of a config that has one model."""
    with Progress("") as progress:
        [job] = Grid(read_study(Node(config)), progress).jobs.values()
    return job.engine


def ridge(x, lam):
    return 1 / (x + lam)


def flow(time):
    return lambda x, lam: -np.expm1(-time * (x + lam)) / (x + lam)


def linear_map(x, lam, phi=ridge, observed=None, subsamples=None, weights=None, intercept=False):
    """Return the matrix that takes y to β̂, (d, n), and the row that takes it to the intercept."""
    n, d = x.shape
    seen = observed or d
    subsamples = subsamples or [np.arange(n)]
    weights = weights or [np.eye(seen)] * len(subsamples)
    to_beta = np.zeros((d, n))
    to_intercept = np.zeros(n)
    for rows, w in zip(subsamples, weights, strict=True):
        m = len(rows)
        means = x[rows, :seen].mean(axis=0) * intercept
        left, s, right = np.linalg.svd((x[rows, :seen] - means) @ w, full_matrices=False)
        kept = s > 1e-10 * s[0]
        s = s[kept]
        own = w @ (right[kept].T * (s * phi(s**2 / m, lam) / m)) @ left[:, kept].T
        to_beta[:seen, rows] += own / len(subsamples)
        to_intercept[rows] += (intercept / m - means @ own) / len(subsamples)
    return to_beta, to_intercept


def measured(x, targets, test, maps, noise=None):
    """Return the quantities at τ = 1, summed over the rows of `targets`.

    `test` has a row for each test row, and a last column of ones for the intercept.
    """
    n = len(x)
    to_beta, to_intercept = maps
    y = x @ targets.T
    epsilon = np.eye(n) if noise is None else noise[:, None]
    to_test = test @ np.vstack([to_beta, to_intercept])
    residual = np.eye(n) - x @ to_beta - to_intercept

    def size(of_signal, of_noise):
        if noise is None:
            return np.sum(of_signal**2) + np.sum(of_noise**2)
        return np.sum((of_signal + of_noise) ** 2)

    missed = to_test @ y - test[:, :-1] @ targets.T
    training_error = size(residual @ y, residual @ epsilon) / n
    return {
        "bias": np.sum(missed**2),
        "variance": np.sum((to_test @ epsilon) ** 2),
        "risk": size(missed, to_test @ epsilon),
        "training_error": training_error,
        "gcv": training_error / max(np.trace(residual) / n, 1e-100) ** 2,
        "squared_norm": size(to_beta @ y, to_beta @ epsilon),
    }


def root_of(covariance):
    """Return test rows with these second moments, for a fit that has no intercept."""
    values, vectors = np.linalg.eigh(covariance)
    return np.pad((vectors * np.sqrt(values.clip(min=0))).T, ((0, 0), (0, 1)))


def chance(first, second):
    """Return the chance of samples this far apart, in shape or in spread, if they share a law."""
    in_shape = stats.ks_2samp(first, second).pvalue
    return min(in_shape, stats.levene(first, second).pvalue)


def weights_of(draws, stream, trial, n):
    """Return the W of one trial of random features on n rows, up to a rotation of the features."""
    x = draws.inner.training_sets(stream, trial)(n).x
    return draws.projection(stream, trial, x).weights
