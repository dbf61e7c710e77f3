"""The risk of any estimator on one training set, from its decomposition X = U·diag(s)·Wᵀ.

Along each column wᵢ of W, the fit misses the share ψ of β. It also picks up sᵢ·φ/n times whatever
else y has along uᵢ, which is noise and anything that X does not explain. So

    β − β̂ = (β outside the span of W) + W·(ψ∘Wᵀβ − (s·φ/n)∘Uᵀ(y − Xβ))

Nothing cancels in this, however small the bias is.
"""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Self

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.sampler.labelled_rows import LabelledRows
from ridgesim.sampler.training_set import Metric
from ridgesim.solver.filters import Filters
from ridgesim.solver.route import DecompositionRoute, RiskRoute


@dataclass(frozen=True)
class TestResiduals:
    """The parts of the formula above, each turned into a test residual by a `Metric`.

    Attributes
    ----------
    factors
        Matrices whose product is (r, tests), and has the test residual of wᵢ in row i.
    lengths
        The s, (r,).
    beta_inside, unexplained
        Wᵀβ and Uᵀ(y − Xβ) without the noise, each (outputs, r).
    unreachable
        (outputs, tests), the residual that stays whatever the filter.
    constant, floor, rows
        As in `Metric`.
    """

    __test__ = False  # Its name would make pytest collect it.

    factors: tuple[Array, ...]
    lengths: Array
    beta_inside: Array
    unexplained: Array
    unreachable: Array
    constant: Array | None = None
    floor: float = 0.0
    rows: LabelledRows | None = None

    @classmethod
    def of(
        cls,
        metric: Metric,
        right_vectors: Array,
        lengths: Array,
        beta_inside: Array,
        beta_outside: Array,
        unexplained: Array,
    ) -> Self:
        """`right_vectors` is Wᵀ, (r, columns), and `beta_outside` is (outputs, columns)."""
        unreachable = metric.residuals(beta_outside)
        if metric.offset is not None:
            unreachable += metric.offset
        factors = (metric.residuals(right_vectors),)
        return cls(
            factors,
            lengths,
            beta_inside,
            unexplained,
            unreachable,
            metric.constant,
            metric.floor,
            metric.rows,
        )

    def of_errors(self, errors: Array) -> Array:
        """Return the test residuals of errors along the wᵢ: (…, r) → (…, tests)."""
        rows = errors.reshape(np.prod(errors.shape[:-1]), -1)  # One product is quicker than many.
        residuals = reduce(np.matmul, self.factors, rows)
        return residuals.reshape(*errors.shape[:-1], residuals.shape[1])

    @cached_property
    def risk_of_directions(self) -> Array:
        """The risk of a unit error along each wᵢ, (r,)."""
        residuals = reduce(np.matmul, self.factors)
        return np.vecdot(residuals, residuals)


class SpectralRoute(RiskRoute, DecompositionRoute):
    """A decomposition of one trial, which gives the risk and every other quantity."""

    n: int

    @property
    @abstractmethod
    def residuals(self) -> TestResiduals: ...

    @abstractmethod
    def rounding_error(self, phi: Array, psi: Array, bias: Array) -> Array:
        """Return the risk's relative error at each point, besides that from the eigenvalues.

        φ and ψ are (points, r).
        """

    def risk(self, filters: Filters) -> Terms:
        """Evaluate the formula in this module's header at each filter."""
        decomposition = self.decomposition
        residuals = self.residuals
        phi, psi = exact = filters.at(decomposition.eigenvalues[0])
        gains = residuals.lengths * phi / self.n  # (points, r)

        if decomposition.noise is None:
            bias = self.mean_bias(psi, gains)
            risk = Terms(bias, self._mean_variance(gains))
        else:
            missed = self.missed(psi, gains)
            bias = np.vecdot(missed, missed).sum(axis=0) + residuals.floor
            fitted = self.fitted_noise(gains)
            variance = np.vecdot(fitted, fitted).sum(axis=0)
            risk = Terms(bias, variance, cross=-2 * np.vecdot(missed, fitted).sum(axis=0))

        error = self.rounding_error(phi, psi, bias)
        error = error + filters.sensitivity(
            decomposition.eigenvalues, decomposition.eigenvalue_errors, exact
        )
        return self.trusted(risk[None], error)

    def predictions(self, filters: Filters) -> Array:
        """Take them from β̂ = W·(s·φ/n)∘Uᵀy, as a tiny one would be lost in its residual."""
        decomposition = self.decomposition
        residuals = self.residuals
        assert residuals.rows and filters.tau is not None
        phi, _ = filters.at(decomposition.eigenvalues[0])
        gains = residuals.lengths * phi / self.n

        fitted = residuals.of_errors(gains * decomposition.signal.inside[0][:, None])
        if decomposition.noise is not None:
            fitted += filters.tau[:, None] * self.fitted_noise(gains)
        fitted[:, self.risk(filters).is_unknown[0]] = np.nan
        return residuals.rows.predictions(fitted)

    def missed(self, psi: Array, gains: Array) -> Array:
        """Return the test residuals of the fit to y without its noise: (outputs, points, tests)."""
        residuals = self.residuals
        errors = psi * residuals.beta_inside[:, None] - gains * residuals.unexplained[:, None]
        return residuals.of_errors(errors) + residuals.unreachable[:, None]

    def mean_bias(self, psi: Array, gains: Array) -> Array:
        """Return the bias at each point, where the noise is averaged."""
        missed = self.missed(psi, gains)
        return np.vecdot(missed, missed).sum(axis=0) + self.residuals.floor

    def _mean_variance(self, gains: Array) -> Array:
        """Return V/τ² at each point. The noise is independent along each direction and output."""
        residuals = self.residuals
        variance = gains**2 @ residuals.risk_of_directions
        if residuals.constant is not None:  # The intercept is off by the mean of the noise.
            variance += residuals.constant @ residuals.constant / self.n
        return len(residuals.unreachable) * variance

    def fitted_noise(self, gains: Array) -> Array:
        """Return the test predictions of the fit to ε alone: (outputs, points, tests)."""
        decomposition = self.decomposition
        assert decomposition.noise is not None
        [inside] = decomposition.split_noise.inside
        fitted = self.residuals.of_errors(gains * inside[:, None])
        if self.residuals.constant is not None:
            intercepts = decomposition.noise[0].mean(axis=1)
            fitted += intercepts[:, None, None] * self.residuals.constant
        return fitted
