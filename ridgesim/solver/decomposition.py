"""A draw's singular values and vectors, X = U·diag(s)·Wᵀ, with an estimate of their error.

Any estimator acts on y one singular direction at a time. So once X is decomposed, the training
error and its relatives are sums over the r directions, at every penalty.

Arrays have the axes (trials, outputs, points, …) in that order, less any that they do not need.
"""

from abc import ABC, abstractmethod
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import EPS, Array
from ridgesim.solver.rounding import TRUSTED

DECOMPOSITION_TRUSTED = 1e-8
"""A decomposition's error is a bound and not an estimate, so it needs less margin than TRUSTED."""


class Split(NamedTuple):
    """Targets y, divided into what lies in the range of X and what does not.

    `inside` is Uᵀy, (trials, outputs, rank). `outside` is y − UUᵀy, (trials, outputs, rows), less
    the mean that any intercept has fitted. It may be a single 0.
    """

    inside: Array
    outside: Array


NOTHING_OUTSIDE = np.zeros((1, 1, 1))


class Decomposition(ABC):
    """That of a stack of designs with n rows and the rank r.

    Attributes
    ----------
    eigenvalues
        The s², which are the positive eigenvalues of XXᵀ, in increasing order: (trials, r).
    signal
        The targets without their noise.
    noise
        ε, (trials, outputs, rows), if it is sampled.
    intercepts
        1 if X is centred because an intercept fits the mean, and otherwise 0.
    vector_error
        How far U may be from orthonormal.
    """

    n: int
    eigenvalues: Array
    signal: Split
    noise: Array | None
    intercepts: int = 0
    vector_error: Array | float = EPS

    @property
    @abstractmethod
    def left_vectors(self) -> Array:
        """Uᵀ, as (trials, r, rows)."""

    @property
    @abstractmethod
    def eigenvalue_errors(self) -> Array:
        """How far each eigenvalue may be off: (trials, r), or (trials, 1) if all are alike."""

    @property
    def outputs(self) -> int:
        """The number of targets with a noise of their own. `signal` may have more rows."""
        return int(self.signal.inside.shape[1])

    @property
    def nullity(self) -> int:
        """The number of directions among the n rows that no fit can reach."""
        return self.n - self.intercepts - self.eigenvalues.shape[1]

    def error(self, ridge: Array, needs_only_kernel: bool) -> Array:
        """Return the relative error, (trials, points), of a sum over the directions at each ζ.

        ζ is (points,) or (trials, points). A quantity that `needs_only_kernel` sees X only through
        K = XXᵀ + ζI. The penalty then hides the errors of small eigenvalues, unless they also
        decide which directions X reaches.
        """
        eigenvalues = self.eigenvalues[:, None]
        divisors = np.abs(eigenvalues + ridge[..., None])
        if not (needs_only_kernel and self._spans_every_row):
            divisors = np.minimum(divisors, np.abs(eigenvalues))
        return (self.eigenvalue_errors[:, None] / divisors).max(axis=2, initial=0)

    @property
    def _spans_every_row(self) -> bool:
        """Whether U is orthonormal and complete, however small some eigenvalues are."""
        return self.eigenvalues.shape[1] == self.n

    def split(self, y: Array) -> Split:
        """Divide targets, (trials, outputs, rows), into their two parts."""
        inside = self._coordinates(y)
        if not self.nullity:
            return Split(inside, NOTHING_OUTSIDE)
        outside = y - self._combination(inside)
        if self.intercepts:
            outside -= y.mean(axis=2, keepdims=True)
        return Split(inside, outside)

    def _coordinates(self, y: Array) -> Array:
        return y @ self.left_vectors.mT

    def _combination(self, coordinates: Array) -> Array:
        return coordinates @ self.left_vectors

    @cached_property
    def split_noise(self) -> Split:
        assert self.noise is not None
        return self.split(self.noise)

    def squared_norm(self, weights: Array, weight_outside: float) -> Terms:
        """Return ‖My‖² as (trials, points), summed over the outputs.

        M has the eigenvalues `weights`, (trials, points, r), along U. Outside X's range it has
        `weight_outside`, and along an intercept's direction it has 0.
        """

        def product(a: Split, b: Split) -> Array:
            weighted_a = weights[:, None] * a.inside[:, :, None]
            weighted_b = weighted_a if b is a else weights[:, None] * b.inside[:, :, None]
            inside = np.vecdot(weighted_a, weighted_b).sum(axis=1)
            outside = (a.outside * b.outside).sum(axis=(1, 2))
            return inside + weight_outside**2 * outside[:, None]

        signal = product(self.signal, self.signal)
        if self.noise is None:
            trace = np.vecdot(weights, weights) + weight_outside**2 * self.nullity
            return Terms(signal, self.outputs * trace)
        noise = self.split_noise
        return Terms(signal, product(noise, noise), 2 * product(self.signal, noise))

    def unreached_shares(self) -> Array:
        """Return 1 − Hᵢᵢ at λ = 0 for each row, (trials, rows), or NaN where it has no digits.

        H is the hat matrix, so this is 0 for a row that least squares fits exactly.
        """
        unreached = 1 - self._leverages()
        has_digits = unreached * TRUSTED > self.vector_error
        return np.where(has_digits, unreached, np.nan)

    def _leverages(self) -> Array:
        vectors = self.left_vectors
        return np.einsum("tki,tki->ti", vectors, vectors) + self.intercepts / self.n

    def refit_without(self, row: int, ridge: Array) -> tuple[Array, Array] | None:
        """Really leave one row out, and return its errors from the signal and from the noise.

        Each is (outputs, points). Only a careful decomposition of one design can do this.
        """
        return None
