"""What every spectrum provides."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.kind import Kind
from ridgesim.numerics.floats import TINY, Array, Indices

LAST_INDEX = 2.0**900
"""Sums run term by term to here at most. Beyond, they have closed forms."""
FIRST_INTEGRATED = 2.0**53
"""From this index on, a sum equals its integral."""
DOUBLINGS = 2.0 ** np.arange(math.log2(LAST_INDEX))
"""The indices 1, 2, 4, …, which cut every sum into panels."""
ON_BOUNDARY = 1e-14
"""An exponent this near to the one at which a sum diverges is taken as that one."""
BISECTIONS = 80
"""They narrow any range of indices to one, or to the precision of float64."""


@dataclass(frozen=True)
class Steps:
    """A sequence that is values[j] up to index ends[j]. Without `ends`, each value stands once."""

    values: Array
    ends: Array | None = None

    @classmethod
    def repeated(cls, values: Array, counts: Array) -> "Steps":
        """Return the sequence in which values[j] stands counts[j] times."""
        return cls(values, None if (counts == 1).all() else np.cumsum(counts))

    @property
    def length(self) -> float:
        return float(len(self.values) if self.ends is None else self.ends[-1])

    def level(self, i: Array) -> Indices:
        """Return the position in `values` of each index i, which counts from 1."""
        if self.ends is None:
            return np.ceil(i).astype(np.intp) - 1
        return np.searchsorted(self.ends, i)

    def at(self, i: Array) -> Array:
        return self.values[self.level(i)]


@dataclass(frozen=True)
class Projection:
    """A user's coefficients along the eigenvectors, and their part `outside` Σ's range."""

    coefficients: Steps
    outside: Array

    @property
    def null(self) -> float:
        """Return the squared norm of the part outside Σ's range."""
        return float(self.outside @ self.outside)


class Spectrum(Kind):
    """The positive eigenvalues of Σ in decreasing order, σ₁ ≥ σ₂ ≥ …, indexed from 1.

    `SpectrumFormula` or `Eigenvalues` can give most spectra. To add another, subclass
    `ridgesim.model.spectra.Formula` and define `log_at` and `remainder`.
    """

    formula: ClassVar[str] = ""
    """σᵢ in TeX, for plot titles."""

    @property
    def rank(self) -> float:
        """Return the number of positive eigenvalues, which tables call d. It may be infinite."""
        raise NotImplementedError

    def log_at(self, i: Array) -> Array:
        """Return log σᵢ at each index in the array `i`, where 1 ≤ i ≤ rank.

        Long sums also call this between whole numbers, so it must be smooth in i, unless the
        spectrum has `steps`.
        """
        raise NotImplementedError

    @property
    def steps(self) -> Steps | None:
        """Return log σᵢ as a piecewise constant sequence, or None if it is not one."""
        return None

    def remainder(self, power: float, decay: float, first: float) -> tuple[float, float]:
        """Give the far end of an endless sum over the spectrum in closed form.

        Pick any index I ≥ `first`. Return I, and the logarithm of the sum of σᵢ^power·i^(−decay)
        over all i > I, which is `inf` if that sum diverges. If σᵢ ends as i^(−a), return
        `power_remainder(a * power + decay, first)`.
        """
        raise NotImplementedError

    @property
    def breaks(self) -> Array:
        """Return the indices at which `log_at` is not smooth."""
        return np.empty(0)

    def far(self, log_i: Array) -> tuple[Any, Any] | None:
        """Return (a, r) with σᵢ = i^a·exp(r) at indices past float64, or None if not known."""
        return None

    def require_numbers(self) -> None:
        """Refuse a spectrum whose parameters are still formulas, as it has no eigenvalues yet."""
        if self.formulas:
            self.require_names()
            message = f"{self.label} has no eigenvalues until n is known"
            raise InputError(message, next(iter(self.formulas)))

    def require_trace(self) -> None:
        """Refuse an infinite trace. Only a test spectrum may have one."""

    @property
    def dimension(self) -> float:
        """Return the length of x, which counts Σ's null space too."""
        return self.rank

    @property
    def column_count(self) -> float:
        """Count the coordinates of x as the user gave them, with those whose variance is zero."""
        return self.dimension

    @property
    def basis(self) -> Array | None:
        """Return the eigenvectors, (dimension, rank), or None if Σ is diagonal."""
        return None

    @property
    def resolution(self) -> float:
        """Return the size below which rounding lost the eigenvalues. λ⋆ must be well above it."""
        return 0.0

    @property
    def stream(self) -> str:
        """Return the name that separates this spectrum's random numbers from another's."""
        return self.identity

    def penalty_scale(self, n: Array) -> Array:
        """Return the unit of λ in the paper's Theorem 5, at each n."""
        return self.at(np.floor(n))

    def project(self, values: Array) -> Projection:
        """Place coefficients, given in the user's own order, on the eigenvectors."""
        self.require_room(len(values), self.rank)
        return Projection(Steps(values), np.zeros(0))

    def require_room(self, given: int, room: float) -> None:
        """Refuse more coefficients than the spectrum has room for."""
        if given > room:
            message = f"{given} coefficients are too many: {self.label} takes {show(float(room))}"
            raise InputError(message, "values")

    def at(self, i: ArrayLike) -> Array:
        """Return σᵢ, which is zero past the rank and never below TINY before it."""
        i = np.asarray(i, dtype=float)
        values = np.maximum(np.exp(self.log_at(np.minimum(i, self.rank))), TINY)
        return np.where(i <= self.rank, values, 0.0)

    def count_from(self, x: Array) -> Array:
        """Count the eigenvalues that are at least x, for each x, by bisection on the index."""
        high = np.full_like(x, min(self.rank, LAST_INDEX))
        low = np.where(self.at(high) >= x, high, np.zeros_like(x))
        for _ in range(BISECTIONS):
            # A wide bracket is halved in its logarithm, and a narrow one in itself.
            is_wide = high > 4 * low + 4
            middle = np.ceil(np.where(is_wide, np.sqrt(low + 1) * high**0.5, (low + high) / 2))
            is_counted = self.at(middle) >= x
            low = np.where(is_counted, middle, low)
            high = np.where(is_counted, high, middle)
        return low


def power_remainder(exponent: float, first: float) -> tuple[float, float]:
    """Do as `Spectrum.remainder` does for the terms i^(−exponent), by their integral."""
    start = max(first, FIRST_INTEGRATED)
    if exponent < 1 + ON_BOUNDARY:
        return start, math.inf
    return start, (1 - exponent) * math.log(start) - math.log(exponent - 1)
