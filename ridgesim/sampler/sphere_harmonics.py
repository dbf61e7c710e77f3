"""The low degrees of a trial on the sphere, written out as harmonics.

A degree with far fewer harmonics than there are inputs is learned almost exactly, so its terms in
B nearly cancel. In coordinates, the fit's error is found first and squared afterwards, and keeps
its digits. Any root of the matrix Nₖ·Qₖ(UUᵀ) of rank Nₖ holds an orthonormal basis at the points U.
"""

import math

import numpy as np

from ridgesim.numerics import gegenbauer, linalg
from ridgesim.sampler.sphere import SphereSample, gram_of_degree

ROWS_A_HARMONIC = 2
"""A degree is low if there are so many inputs for each of its harmonics."""


class LowDegrees:
    """The target's low degrees, which have h harmonics in all.

    Attributes
    ----------
    targets
        (outputs, n). Each harmonic is a target of its own, unless one target is drawn.
    coordinates
        (outputs, h), those targets along the harmonics.
    basis
        (h, m), the basis functions along the harmonics.
    rest
        The same trial without these degrees, in either its target or its basis functions.
    error
        How far the harmonics may be off, as a share of their size.
    """

    def __init__(self, sample: SphereSample) -> None:
        series = sample.basis.series
        n = sample.n
        counts = gegenbauer.multiplicities(series.spectrum.inputs, len(series.powers))
        is_low = (ROWS_A_HARMONIC * counts <= n) & (series.powers > 0) & (series.xi != 0)
        degrees = np.flatnonzero(is_low)
        sizes = counts[degrees].astype(np.intp)

        places = sample.basis.places(n)
        points = sample.basis.points[places]
        roots = [np.empty((0, len(points)))]
        self.error = 0.0
        for k, size in zip(degrees.tolist(), sizes.tolist(), strict=True):
            gram = gram_of_degree(series.spectrum.inputs, k, points)
            root = linalg.semidefinite_root(gram)[:size]
            self.error = max(self.error, float(np.abs(gram - root.T @ root).max()))
            roots.append(math.sqrt(size) * root)
        harmonics = np.vstack(roots)  # (h, points)

        self.basis = sample.basis.along(np.repeat(series.xi[degrees], sizes), harmonics, n)
        without = sample.basis.on(series.without(tuple(degrees.tolist())))
        self.rest = SphereSample(without, n, sample.responses)
        if sample.responses is None:
            self.coordinates = np.diag(np.repeat(np.sqrt(series.powers[degrees] / sizes), sizes))
            self.targets = self.coordinates @ harmonics[:, :n]
        else:
            parts = sample.responses.parts[degrees][:, places]
            each = [
                np.linalg.lstsq(root.T, part)[0]
                for root, part in zip(roots[1:], parts, strict=True)
            ]
            self.coordinates = np.concatenate([[], *each])[None]
            self.targets = sample.targets
