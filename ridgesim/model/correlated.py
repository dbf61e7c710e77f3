"""Correlation matrices with one parameter. Each behaves as the `covariance` that it stands for.

Their eigenvalues and eigenvectors have closed forms. The eigenvectors take d² numbers, so they are
made only for what needs the columns themselves, such as coefficients or a design of signs.
"""

import math
from functools import cached_property
from typing import Annotated, Any, Self

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.eigenbasis import TIE, Factors, settle_ties
from ridgesim.model.empirical import Rotated
from ridgesim.model.kind import Number, Positive, Whole
from ridgesim.model.spectra import dimension_formulas
from ridgesim.model.spectrum import BISECTIONS, Spectrum, Steps
from ridgesim.numerics.floats import EPS, Array

MOST_COLUMNS = 10**6
"""The eigenvalues are listed one by one, which takes some seconds at this length."""
MOST_EIGENVECTORS = 10**4
"""So many take some gigabytes."""


class Correlated(Rotated):
    """A d×d matrix with ones on its diagonal. At sample size n, d may be round(d_over_n·n)."""

    rho: Annotated[Number, Field(ge=-1, le=1)]
    d: Whole | None = None
    d_over_n: Positive | None = Field(default=None, kw_only=True)

    def eigenvalues(self) -> Array:
        """Return all d eigenvalues, in any order."""
        raise NotImplementedError

    def eigenvectors(self) -> Array:
        """Return their eigenvectors as the columns of a (d, d) matrix, with any lengths."""
        raise NotImplementedError

    def check(self) -> None:
        if self.d is not None and self.d_over_n is not None:
            raise InputError(f"{self.kind} needs either d or d_over_n, and not both")
        if self.d and self.d > MOST_COLUMNS:
            raise InputError(f"d must be at most {MOST_COLUMNS:,}, got {show(self.d)}", "d")

    @property
    def formulas(self) -> dict[str, Any]:
        return super().formulas | dimension_formulas(self.d_over_n)

    @property
    def dimension(self) -> float:
        self.require_numbers()
        if self.d is None:
            raise InputError(f"{self.kind} needs either d or d_over_n")
        return self.d

    def as_test_of(self, training: Spectrum) -> Self:
        """Take the training spectrum's number of columns, if no d was given."""
        if self.d is not None:
            return self
        if training.column_count == math.inf:
            raise InputError(
                f"{self.label} is a whole matrix, but {training.label} has d = inf: "
                "give the spectrum a finite d or d_over_n"
            )
        parameters: dict[str, Any] = self.parameters | {"d": training.column_count}
        return type(self)(**parameters, name=self.name)

    @cached_property
    def levels(self) -> Steps:
        self.require_numbers()
        values = np.sort(self.eigenvalues())[::-1]
        return Steps(values[values > 0])

    @cached_property
    def factors(self) -> Factors:
        if self.dimension > MOST_EIGENVECTORS:
            raise InputError(
                f"this needs the eigenvectors of {self.label}, which are held only up to "
                f"d = {MOST_EIGENVECTORS:,}: lower d"
            )
        values = self.levels.values.copy()
        order = np.argsort(-self.eigenvalues(), kind="stable")[: len(values)]
        vectors = self.eigenvectors()[:, order]
        vectors /= np.linalg.norm(vectors, axis=0)
        settle_ties(values, np.full_like(values, TIE), vectors)
        return Factors(values, vectors, (vectors * np.sqrt(values)).T, scores=None)


class Ar1(Correlated):
    """Σᵢⱼ = rho^abs(i − j), the covariance of an autoregression. It behaves as a `covariance`.

    Parameters
    ----------
    rho
        The correlation of neighbouring columns, strictly between −1 and 1.
    d, d_over_n
        The number of columns, or that over n. A `test_spectrum` needs neither.
    headings
        The columns' names, which labelled coefficients are matched to.

    Examples
    --------
    >>> Ar1(0.5, d=2).at([1, 2]).round(6).tolist()
    [1.5, 0.5]
    """

    kind = "ar1"
    rho: Annotated[Number, Field(gt=-1, lt=1)]

    def _phase(self, frequency: Array) -> Array:
        """Return the φ at which the wave vⱼ = sin(jθ + φ) has v₀ = |ρ|·v₁, as Σ⁻¹ demands."""
        rho = abs(self.rho)
        return np.arctan2(rho * np.sin(frequency), 1 - rho + 2 * rho * np.sin(frequency / 2) ** 2)

    @cached_property
    def _frequencies(self) -> Array:
        """Return each eigenvector's θ. The k-th solves (d + 1)θ + 2φ = kπ, with 0 ≤ φ < π/2."""
        d = self.dimension
        turns = np.pi * (np.arange(d) + 1)
        low = (turns - np.pi) / (d + 1)
        high = turns / (d + 1)
        for _ in range(BISECTIONS):
            middle = (low + high) / 2
            is_below = (d + 1) * middle + 2 * self._phase(middle) < turns
            low = np.where(is_below, middle, low)
            high = np.where(is_below, high, middle)
        return high

    def eigenvalues(self) -> Array:
        """Return (1 − ρ²)/(1 − 2|ρ|·cos θ + ρ²), in a form that does not cancel."""
        rho = abs(self.rho)
        spread = (1 - rho) ** 2 + 4 * rho * np.sin(self._frequencies / 2) ** 2
        return (1 - rho) * (1 + rho) / spread

    def eigenvectors(self) -> Array:
        """Return the waves. A negative ρ changes the sign of every other column of x."""
        j = np.arange(self.dimension)[:, None] + 1
        waves = np.sin(j * self._frequencies + self._phase(self._frequencies))
        return waves * math.copysign(1, self.rho) ** j


class Equicorrelated(Correlated):
    """Σ has ones on its diagonal, and rho elsewhere. It behaves as a `covariance`.

    Parameters
    ----------
    rho
        The correlation of any two columns, from −1/(d − 1) to 1.
    d, d_over_n
        The number of columns, or that over n. A `test_spectrum` needs neither.
    headings
        The columns' names, which labelled coefficients are matched to.

    Examples
    --------
    >>> Equicorrelated(0.5, d=3).at([1, 2, 3]).round(6).tolist()
    [2.0, 0.5, 0.5]
    """

    kind = "equicorrelated"

    def check(self) -> None:
        super().check()
        if self.d and self._eigenvalue_of_mean < 0:
            raise InputError(
                f"rho must be at least −1/(d − 1) = {-1 / (self.d - 1):.6g} for Σ to be a "
                f"covariance, got {show(self.rho)}",
                "rho",
            )

    @property
    def _eigenvalue_of_mean(self) -> float:
        """Return that of the constant vector, which is 0 if only rounding is left of it."""
        value = 1 + (self.dimension - 1) * self.rho
        return value if abs(value) > 4 * EPS else 0.0

    def eigenvalues(self) -> Array:
        return np.append(self._eigenvalue_of_mean, np.full(int(self.dimension) - 1, 1 - self.rho))

    def eigenvectors(self) -> Array:
        """Return the cosine basis, which starts with the constant vector."""
        j = np.arange(self.dimension)
        return np.cos(np.outer(j + 0.5, j) * (np.pi / self.dimension))
