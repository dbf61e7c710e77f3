"""The exact variance and bias of ridge regression on a given design: equation (5).

    V/τ² = ‖Σ^(1/2)·XᵀK⁻¹‖²,   B = ‖Σ^(1/2)·(β − XᵀK⁻¹Xβ)‖²,   K = XXᵀ + ρI,   ρ = nλ

The fast routes, `wide` and `tall`, estimate their own rounding error. Each result that they cannot
vouch for is computed again by `pivoted`.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sample import Sample, Written
from ridgesim.solver.estimate import TRUSTED, Estimate
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.tall import solve_tall
from ridgesim.solver.wide import solve_wide

Columns = Callable[[int], Written]


def estimate(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The fast routes' answers. Those that need another look have an infinite or large error."""
    result = np.empty((3, len(sample.z), len(rows)))
    tall = (rows >= len(sample.sigma)) & (sample.rest is None)
    with np.errstate(all="ignore"):
        for route, points in ((solve_tall, tall), (solve_wide, ~tall)):
            if points.any():
                result[:, :, points] = route(sample, rows[points], ridge[points])
    variance, bias, error = result
    silent = not (sample.b.any() or (sample.rest and sample.rest.energy))
    unbiased = (bias == 0) & (silent | (tall & (ridge == 0)))
    in_range = (result[:2] > 1e-270) & (result[:2] < 1e270)
    error[~(in_range[0] & (in_range[1] | unbiased) & (error >= 0))] = np.inf
    return Estimate(variance, bias, error)


def solve(sample: Sample, rows: Indices, ridge: Array, columns: Columns) -> tuple[Array, Array]:
    """V/τ² and B, each (trials, points), on the first rows[k] rows with ρ = ridge[k].

    The points must be distinct.
    """
    variance, bias, error = estimate(sample, rows, ridge)
    for trial, points, factors, written in _careful(error >= TRUSTED, rows, columns):
        for k in points:
            variance[trial, k], bias[trial, k] = factors.risk(written.sigma, written.beta, ridge[k])
    return variance, bias


def _careful(
    doubtful: np.ndarray, rows: Indices, columns: Columns
) -> Iterator[tuple[int, Indices, Pivoted, Written]]:
    """Factor each trial once for each of its sizes that has `doubtful` points, and name those."""
    for trial in np.flatnonzero(doubtful.any(axis=1)).tolist():
        written = columns(trial)
        for n in np.unique(rows[doubtful[trial]]):
            points = np.flatnonzero(doubtful[trial] & (rows == n))
            yield trial, points, Pivoted(written.x[:n], written.noise, written.sigma), written


def solve_design(x: Array, sigma: Array, beta: Array, ridge: Array) -> tuple[Array, Array]:
    """V/τ² and B at each distinct ρ for one X. `sigma` is as in `Written`."""
    if sigma.ndim == 2 or not sigma.all():
        factors = Pivoted(x)
        variance, bias = np.transpose([factors.risk(sigma, beta, rho) for rho in ridge])
        return variance, bias
    order = np.argsort(-sigma, kind="stable")
    root = np.sqrt(sigma[order])
    with np.errstate(over="ignore"):
        sample = Sample(x.take(order, axis=1)[None] / root, sigma[order], root * beta[order])
    variance, bias = solve(
        sample, np.full(len(ridge), len(x)), ridge, lambda _: Written(x, sigma, beta)
    )
    return variance[0], bias[0]


def smallest_eigenvalues(sample: Sample, rows: Indices, columns: Columns) -> Array:
    """The smallest non-zero eigenvalue of XXᵀ on the first rows[k] rows: (trials, points)."""
    sizes, back = np.unique(rows, return_inverse=True)
    result = np.empty((len(sample.z), len(sizes)))
    for k, n in enumerate(sizes):
        x, rest = sample.z[:, :n] * np.sqrt(sample.sigma), sample.rest
        side = n if rest else min(x.shape[1:])
        gram = rest.unit * rest.gram[:, :n, :n] if rest else np.zeros((len(x), side, side))
        linalg.add_gram(gram, x, of_columns=side < n)
        values = np.linalg.eigvalsh(gram)
        clear = EPS * np.maximum(values[:, -1], sample.sigma[0]) < TRUSTED * values[:, 0]
        result[:, k] = np.where(clear, values[:, 0], np.nan)
    for trial, points, factors, _ in _careful(np.isnan(result), sizes, columns):
        result[trial, points] = factors.smallest_eigenvalue()
    return result[:, back]
