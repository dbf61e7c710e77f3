"""Equation (5) on a stack of draws, by the quickest route that keeps its digits."""

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Draws, Sample
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.rounding import TRUSTED, Estimate
from ridgesim.solver.square import is_near_peak, solve_square
from ridgesim.solver.tall import solve_tall
from ridgesim.solver.wide import solve_wide

SAFE_RANGE = (1e-270, 1e270)
"""Outside it, a fast route's intermediate values may have underflowed or overflowed."""


def solve(draws: Draws, rows: Indices, ridge: Array) -> Terms:
    """B and V/τ², each (trials, points), on the first rows[k] rows with ζ = ridge[k].

    The points must be distinct.
    """
    found = Estimate.unknown(draws.trials, len(rows))
    if draws.sample:
        found = estimate(draws.sample, rows, ridge)
    sampled = draws.sample is not None and draws.sample.noise is not None
    risk = Terms(found.bias, found.variance, found.cross if sampled else None)
    doubtful = found.error >= TRUSTED
    for trial in np.flatnonzero(doubtful.any(axis=1)).tolist():
        for n in np.unique(rows[doubtful[trial]]):
            factors = Pivoted(draws.explicit(trial).first(n))
            for k in np.flatnonzero(doubtful[trial] & (rows == n)):
                risk[trial, k] = factors.risk(ridge[k])
    return risk


def estimate(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The fast routes' answers. Those that need another look have an infinite or large error."""
    found = Estimate.unknown(len(sample.z), len(rows))
    tall = (rows >= len(sample.sigma)) & (sample.tail is None)
    square = is_near_peak(len(sample.sigma), rows) & (ridge == 0) & (sample.tail is None)
    with np.errstate(all="ignore"):
        for route, points in (
            (solve_square, square),
            (solve_tall, tall & ~square),
            (solve_wide, ~tall & ~square),
        ):
            if points.any():
                found.put(points, route(sample, rows[points], ridge[points]))
    no_signal = not (sample.b.any() or (sample.tail and sample.tail.energy))
    unbiased = (found.bias == 0) & (no_signal | (tall & (ridge == 0)))
    sound = _in_range(found.variance) & (_in_range(found.bias) | unbiased) & (found.error >= 0)
    found.error[~sound] = np.inf
    return found


def _in_range(values: Array) -> np.ndarray:
    return (values > SAFE_RANGE[0]) & (values < SAFE_RANGE[1])
