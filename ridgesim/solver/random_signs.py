"""Ridge's fused routes, for the mean over random signs of b.

That mean is the sum of the biases of the single coordinates. The factorisations and the variance
are those of a fixed signal, so each coordinate costs only one more right-hand side.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.bulk import Bulk
from ridgesim.solver.caps import caps
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.fused import KnownRisk, Routes, trusted_risk
from ridgesim.solver.rounding import Estimate
from ridgesim.solver.route import RiskRoute, Solver
from ridgesim.solver.spikes import WithSpikes, restore_spikes
from ridgesim.solver.tall import solve_tall
from ridgesim.solver.whitening import whiten
from ridgesim.solver.wide import tail_bias

WrittenOut = Callable[[int, int], Solver]
"""It gives the routes for the first n rows of a stack's trial: (trial, n) → its solver."""


def random_ridge_fits(
    sample: Sample, rows: Indices, n: Indices, lam: Array, written_out: WrittenOut
) -> Iterator[Fit]:
    """Fit ridge at each n in turn. No n has a path of λ, and the tail has no signal."""
    risk = trusted_risk(sample, rows, n * lam, Routes(_solve_by_shape, _solve_tall, _solve_wide))
    for size in np.unique(n).tolist():
        points = np.flatnonzero(n == size)
        solver = _SignsSolver(size, risk[:, points], written_out)
        yield Fit(solver, Filters.of_ridge(size, lam[points]))


class _SignsSolver(KnownRisk):
    """A trial that the fused routes left in doubt is written out."""

    def __init__(self, n: int, risk: Terms, written_out: WrittenOut) -> None:
        super().__init__(n, risk)
        self._in_doubt = np.atleast_1d(risk.is_unknown.any(axis=1))
        self._written_out = written_out

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        if not self._in_doubt[trial]:
            return [self]
        return [self, *self._written_out(trial, self.n).risk_routes(0, points)]


def _scaled_columns(matrix: Array, vector: Array) -> Array:
    """Return matrix·diag(vector) for each trial, flattened. A column is one coordinate's error."""
    return (matrix * vector[:, None]).reshape(len(matrix), -1)


_solve_tall = partial(solve_tall, times=_scaled_columns)


def _solve_by_shape(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """Stand in for the square route, near the peak."""
    found = Estimate.unknown(len(sample.z), len(rows))
    is_tall = rows >= len(sample.sigma)
    for solve, points in ((_solve_tall, is_tall), (_solve_wide, ~is_tall)):
        if points.any():
            found.put(points, solve(sample, rows[points], ridge[points]))
    return found


def _solve_wide(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """Take the steps of `wide.py`, with a response bⱼzⱼ for each coordinate j."""
    found = Estimate.unknown(len(sample.z), len(rows))
    count = int(np.flatnonzero(sample.b).max(initial=0)) + 1
    b = np.eye(count, len(sample.b)) * sample.b  # (responses, columns)
    for cap, large_above, groups in caps(sample, rows, ridge):
        most_rows = rows[groups[-1][-1]]
        bulk = _with_responses(Bulk.of(sample, most_rows, cap, large_above), sample, b)
        spikes = bulk.spikes
        inverse_excess = cap / (sample.sigma[:spikes] - cap)

        for group in groups:
            size = rows[group[-1]]
            to_overwrite = bulk if group is groups[-1] else bulk.copy(size)
            whitening = whiten(to_overwrite, rows[group], ridge[group] / cap)
            for k, whitened in zip(group, whitening.points(), strict=True):
                n = rows[k]
                zeta = ridge[k] / cap
                expected_size = n / (n + zeta)
                point = restore_spikes(whitened, inverse_excess, b[:, :spikes].T, expected_size)
                padded = np.pad(point.whitened_dual.mT, ((0, 0), (0, 0), (0, size - n)))
                dual = whitening.unwhiten(padded)[:, :, :n]
                found.put(k, _risk(sample, cap, b, point, dual, zeta))
    return found


def _with_responses(bulk: Bulk, sample: Sample, b: Array) -> Bulk:
    """Put the coordinates' responses in place of their sum. A spike's is not part of the bulk."""
    rows = bulk.columns.shape[1]
    responses = sample.z[:, :rows, : len(b)] * b.diagonal()
    responses[:, :, : bulk.spikes] = 0
    spikes, _, large = np.split(bulk.columns, [bulk.spikes, bulk.spikes + 1], axis=2)
    columns = np.concatenate([spikes, responses, large], axis=2)
    return bulk._replace(columns=columns, responses=len(b))


def _risk(
    sample: Sample, cap: float, b: Array, point: WithSpikes, dual: Array, ridge: float
) -> Estimate:
    """Add up what each response's fit misses, given its `dual`, (trials, responses, n)."""
    trials, _, n = dual.shape
    z = sample.z[:, :n]
    spikes = point.missed.shape[1]
    missed = b - (dual @ z) * (sample.sigma / cap)
    missed[:, :, :spikes] = point.missed.mT

    bias = linalg.row_dots(missed, missed)
    cancelled = np.sqrt(bias * np.square(b[:, spikes:]).sum(axis=1))
    residual = missed @ z.mT - ridge * dual
    if sample.tail:
        tail = tail_bias(sample.tail, cap, dual, has_signal=False)
        bias += tail.value
        cancelled += tail.cancelled
        residual += tail.residual

    total = bias.sum(axis=1)
    error = point.sensitivity.error(point.variance)
    error += rounding.in_wide_bias(
        total, point.variance, cancelled.sum(axis=1), residual.reshape(trials, -1), np.array(n)
    )
    return Estimate(point.variance, total, error)
