"""The low degrees of a trial on the sphere, written out as harmonics.

A degree with far fewer harmonics than there are inputs is learned almost exactly, so its terms in
B nearly cancel. It also makes nearly all of Ω, and hides the rest in its rounding. In coordinates,
the fit's error is found first and squared afterwards, and keeps its digits. Any root of the matrix
Nₖ·Qₖ(UUᵀ), whose rank is Nₖ, holds an orthonormal basis of degree k at the points U.
"""

import math

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.zonal import ZonalSeries
from ridgesim.sampler.sphere import SphereSample

ROWS_A_HARMONIC = 2
SPARE_ROWS = 8
"""A basis is found from so many inputs for each harmonic, and a few more, to be well spread."""


def harmonics_at(points: Array, dimension: float, degree: int, count: int) -> Array:
    """Return an orthonormal basis of the `count` harmonics of one degree, as (count, points)."""
    polynomial = ZonalSeries.of_degree(dimension, degree)
    candidates = points[: ROWS_A_HARMONIC * count + SPARE_ROWS]
    upper, anchors = linalg.pivoted_cholesky(polynomial.among(candidates).matrix, count)
    with_anchors = polynomial.between(points, candidates[anchors]).matrix
    return math.sqrt(count) * linalg.solve_upper(upper, with_anchors.T, transposed=True)


class LowDegrees:
    """The first degrees of the activation or the target, with h ≤ `most` harmonics in all.

    Attributes
    ----------
    harmonics
        (h, n), their values at the inputs.
    xi, amplitudes
        (h,), the ξₖ of each, and the root mean square of the target's coordinate along it.
    basis
        (h, m), the basis functions along the harmonics.
    rest
        The same trial without these degrees, in either its target or its basis functions.
    error, basis_error
        The share by which the harmonics may be off, and the norm of the error in a `basis` column.
    """

    def __init__(self, sample: SphereSample, most: float) -> None:
        """Choose the degrees, and find a basis of each at the points that the fit uses."""
        series = sample.basis.series
        n = sample.n
        counts = series.harmonics.multiplicities
        powers = np.append(series.powers, np.zeros_like(counts))[: len(counts)]
        present = np.flatnonzero((series.harmonics.amplitudes != 0) | (powers > 0))
        is_low = (ROWS_A_HARMONIC * counts[present] <= n) & (np.cumsum(counts[present]) <= most)
        degrees = present[is_low]
        sizes = counts[degrees].astype(np.intp)

        self.sample = sample
        self.degrees = tuple(degrees.tolist())
        points = sample.basis.points[sample.basis.places(n)]
        self._by_degree = [
            harmonics_at(points, series.spectrum.inputs, k, size)
            for k, size in zip(self.degrees, sizes.tolist(), strict=True)
        ]
        # The squares of a degree's harmonics add up to their number, at every point.
        misses = [np.abs(np.square(each).mean(axis=0) - 1).max() for each in self._by_degree]
        errors = EPS + np.array(misses)
        self.error = float(errors.max(initial=0))

        harmonics = np.vstack([np.empty((0, len(points))), *self._by_degree])
        self.harmonics = harmonics[:, :n]
        self.xi = np.repeat(series.harmonics.xi[degrees], sizes)
        self.amplitudes = np.repeat(np.sqrt(powers[degrees] / sizes), sizes)
        self.basis = sample.basis.along(self.xi, harmonics, n)
        self.basis_error = float(np.linalg.norm(np.repeat(errors, sizes) * self.basis[:, 0]))
        self.rest = SphereSample(sample.basis.on(series.without(self.degrees)), n, sample.responses)

    def targets(self) -> tuple[Array, Array]:
        """Return targets at the inputs, (outputs, n), and along the harmonics, (outputs, h).

        Each harmonic is a target of its own, unless one target is drawn.
        """
        sample = self.sample
        if sample.responses is None:
            coordinates = np.diag(self.amplitudes)[self.amplitudes > 0]
            return (self.amplitudes[:, None] * self.harmonics)[self.amplitudes > 0], coordinates

        parts = sample.responses.parts[:, sample.basis.places(sample.n)]
        by_degree = [np.empty(0)]
        for k, harmonics in zip(self.degrees, self._by_degree, strict=True):
            part = parts[k] if k < len(parts) else np.zeros(parts.shape[1])
            by_degree.append(np.linalg.lstsq(harmonics.T, part)[0])
        return sample.targets, np.concatenate(by_degree)[None]
