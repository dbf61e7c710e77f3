"""Any estimator on a written-out design, from one singular value decomposition X = U·diag(s)·Wᵀ.

Along each wᵢ the fit misses the share ψ of β, and picks up sᵢφ/n of the noise along uᵢ. So

    β − β̂ = (β outside X's rows) + W·(ψ∘Wᵀβ − (sφ/n)∘Uᵀ(y − Xβ))

in which nothing cancels, however small the bias. `FromGram` is the quick way to the decomposition,
and `FromPivoted` the careful one.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from ridgesim.estimators.base import Filter
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, HUGE, SMALLEST_FLOAT, TINY, Array
from ridgesim.sampler.sample import ExplicitDesign
from ridgesim.solver.eigensystem import Eigensystem, PivotedEigensystem
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.rounding import BACKWARD_ERROR

Filters = Callable[[Array], Filter]
"""From the eigenvalues of XᵀX/n to φ and ψ, each (points, r)."""
CAREFUL_ERROR = 1e-14
"""The relative error of each eigenvalue from the careful route."""


class Spectral(Eigensystem):
    """One design, whose stack is one of outputs.

    The test residual of a fit is `start` + image(ψ∘`along` − `lengths`∘(φ/n)∘`unfitted`).
    """

    n: int
    start: Array
    along: Array
    unfitted: Array
    lengths: Array
    floor: float = 0.0

    def image(self, weights: Array) -> Array:
        """The test residual of so much of each direction, along the last axis."""
        raise NotImplementedError

    @cached_property
    def squared_images(self) -> Array:
        images = self.image(np.eye(self.values.shape[1]))
        return linalg.row_dots(images, images)

    def eigenvalue_error(self) -> Array | float:
        raise NotImplementedError

    def rounding(self, filters: Filter, risk: Terms) -> Array:
        """The relative error at each point, besides what that of the eigenvalues explains."""
        return np.zeros(len(filters.phi))

    def error(self, ridge: Array, through_kernel: bool) -> Array:
        """That of a quantity from the eigenvectors, at each ζ."""
        values = self.values[0]
        nearest = np.abs(values + ridge[:, None])
        if not through_kernel or self.nullity:
            nearest = np.minimum(nearest, np.abs(values))
        return (self.eigenvalue_error() / nearest).max(axis=1, initial=0)

    def _risk(self, filters: Filter, noisy: bool) -> Terms:
        gain = self.lengths * filters.phi / self.n
        missed = self.image(filters.psi * self.along[:, None] - gain * self.unfitted[:, None])
        missed += self.start[:, None]
        bias = linalg.row_dots(missed, missed).sum(axis=0) + self.floor
        if self.noise is not None:
            fitted = self.image(-gain * self.split_noise[0])
            terms = Terms.squared_norm(missed, fitted).apply(lambda term: term.sum(axis=0))
            return Terms(bias, terms.noise, terms.cross)
        return Terms(
            bias, len(self.start) * (gain * gain) @ self.squared_images if noisy else 0 * bias
        )

    def risk(self, filters: Filters, noisy: bool) -> tuple[Terms, Array]:
        """At each point, with an estimate of its error. It is `noisy` if τ is ever positive."""
        values = self.values[0]
        own, moved = (filters(x / self.n) for x in (values, values + self.eigenvalue_error()))
        risk = self._risk(own, noisy)
        return risk, self.rounding(own, risk) + self._sensitivity(own, moved)

    @staticmethod
    def _sensitivity(own: Filter, moved: Filter) -> Array:
        """How much the eigenvalues' error changes the filters, as near a pole or late in a flow."""
        changes = (
            np.abs(b - a).max(axis=1, initial=0) / np.abs(a).max(axis=1, initial=TINY)
            for a, b in zip(own, moved, strict=True)
        )
        return sum(changes, np.zeros(len(own.phi)))


class _OfDesign(Spectral):
    def _measure(self, design: ExplicitDesign, directions: Array, outside: Array) -> None:
        """From Wᵀ and β's part outside X's rows, both in the design's own columns."""
        self.images, self.start = design.measured(directions), design.measured(outside)
        self.floor, self.lengths = design.floor, np.sqrt(self.values[0])
        self.noise = None if design.noise is None else np.atleast_2d(design.noise)
        self.unfitted = 0 * self.along
        if design.test_unexplained is not None:
            self.start += design.test_unexplained
        if design.unexplained is not None:
            self.unfitted, fitted = self._projected(design.unexplained)
            self.unexplained = (design.unexplained - fitted) * bool(self.nullity)
        self.response = self.along * self.lengths + self.unfitted

    def _projected(self, y: Array) -> tuple[Array, Array]:
        """Uᵀy and UUᵀy."""
        along = y @ self.vectors[0].T
        return along, along @ self.vectors[0]

    def image(self, weights: Array) -> Array:
        return weights @ self.images

    @cached_property
    def squared_images(self) -> Array:
        return linalg.row_dots(self.images, self.images)


class FromGram(_OfDesign):
    """By the eigenvectors of XXᵀ or XᵀX, whichever is smaller."""

    def __init__(self, design: ExplicitDesign, n: int) -> None:
        x, beta = design.x, np.atleast_2d(design.beta)
        self.x, self.n, side = x, n, min(x.shape)
        self.of_rows, self.nullity = len(x) < x.shape[1], n - side
        gram = np.zeros((1, side, side))
        if design.column_gram is None:
            linalg.add_gram(gram, x[None], of_columns=not self.of_rows)
        else:
            gram[0] = design.column_gram
        self.values, [self._basis] = linalg.eigh(gram)
        # A whole design far smaller than its columns' deviations may be round-off.
        least_size = design.column_deviations.max() ** 2 if design.entry_error else 0
        self.largest, smallest = max(self.values[0, -1], least_size), self.values[0, 0]
        self.condition = self.largest / smallest if smallest > 0 else np.inf
        directions = self._basis
        if self.of_rows:
            directions = (self._basis / np.sqrt(self.values.T)) @ x
        else:
            self.vector_error = EPS * self.condition
        self.along = beta @ directions.T
        self._measure(design, directions, (beta - self.along @ directions) * self.of_rows)
        self.signal_size = linalg.norm(design.measured(beta))

    @cached_property
    def vectors(self) -> Array:
        if self.of_rows:
            return self._basis[None]
        return ((self._basis / np.sqrt(self.values.T)) @ self.x.T)[None]

    def _projected(self, y: Array) -> tuple[Array, Array]:
        if self.of_rows:
            return super()._projected(y)
        # U = XW/s, which costs more to form than to apply.
        along = y @ self.x @ self._basis.T / self.lengths
        return along, along / self.lengths @ self._basis @ self.x.T

    def eigenvalue_error(self) -> float:
        return float(EPS * self.largest)

    def error(self, ridge: Array, through_kernel: bool) -> Array:
        return np.maximum(super().error(ridge, through_kernel), EPS * self.condition)

    def rounding(self, filters: Filter, risk: Terms) -> Array:
        """Rounding mixes large coordinates of β into the small ones that make up a small bias."""
        assert risk.signal is not None
        if self.of_rows:
            noise_gain = self.squared_images @ (1 / self.values[0])
            size = linalg.norm(self.response) * (noise_gain / self.n) ** 0.5
            leak = BACKWARD_ERROR * (self.signal_size + size)
        else:
            missed = np.sqrt(filters.psi**2 @ self.squared_images / len(self.squared_images))
            leak = self.condition * linalg.norm(self.along) * missed
        return EPS * (self.condition + leak / np.sqrt(np.maximum(risk.signal, SMALLEST_FLOAT)))


class FromPivoted(_OfDesign, PivotedEigensystem):
    """By pivoted QR and Jacobi's SVD, for a design however steep or singular."""

    def __init__(self, design: ExplicitDesign, n: int) -> None:
        PivotedEigensystem.__init__(self, factors := Pivoted(design), n)
        space, self.n = factors.space, n
        back = np.argsort(space.order)
        outside = space.outside(np.atleast_2d(design.beta).T[space.order])
        self._measure(design, space.lift(self.right)[back].T, outside[back].T)

    def eigenvalue_error(self) -> Array:
        return CAREFUL_ERROR * self.values[0]

    def error(self, ridge: Array, through_kernel: bool) -> Array:
        return np.where(
            self._factors.is_determined(ridge), super().error(ridge, through_kernel), np.inf
        )

    def rounding(self, filters: Filter, risk: Terms) -> Array:
        equivalent_ridge = self.n / np.abs(filters.phi).max(axis=1, initial=1 / HUGE**0.5)
        return np.where(self._factors.is_determined(equivalent_ridge), 0, np.inf)
