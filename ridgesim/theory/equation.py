"""The equation for the effective penalty ν, which is the paper's λ⋆.

Ridge at the penalty z, fitted on n rows, acts as ridge at ν on the whole population, where

    z = ν·(1 − (df + k)/n)·(1 − df/p)/(1 − (df + k)/N)        df = Σ σ/(σ + ν)

There are k intercepts, p random features, and N rows in the pool. With k = 0 and p = N = ∞ this is
equation (7). The penalty z may be negative or complex.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.model.sampling import Sampling
from ridgesim.numerics.floats import Array, Indices

Numbers = NDArray[Any]
"""Real or complex numbers."""


class Degrees(NamedTuple):
    """The degrees of freedom at each ν, as df = `whole` + `rest`, so that n − df need not cancel.

    `slope` is Σ σν/(σ + ν)², which is the derivative of −df by log ν.
    """

    whole: Numbers
    rest: Numbers
    slope: Numbers

    def short_of(self, count: Array | float) -> Numbers:
        """Return count − df."""
        return (count - self.whole) - self.rest


class Root(NamedTuple):
    """A solution ν, with df, n − k − df, p − df and N − k − df."""

    nu: Numbers
    df: Numbers
    spare_rows: Numbers
    spare_features: Numbers
    spare_pool: Numbers


class Equation:
    """The equation at each of the sample sizes `n`.

    `fewer` and `more` are the rows that the intercept leaves and the features, in order of size.
    In an ensemble the equation is one member's, so its `n` is less than the `sample_size`.
    """

    def __init__(self, n: Array, sampling: Sampling) -> None:
        self.sample_size = n
        self.n = np.minimum(n, sampling.subsample)
        self.sampling = sampling
        self.rows = self.n - sampling.intercepts
        self.fewer = np.minimum(self.rows, sampling.features)
        self.more = np.maximum(self.rows, sampling.features)

    def __getitem__(self, points: Indices | NDArray[np.bool_] | slice) -> "Equation":
        return Equation(self.sample_size[points], self.sampling)

    def penalty(self, nu: Numbers, degrees: Degrees) -> tuple[Numbers, Numbers]:
        """Return z at each ν, and its derivative by ν."""
        rows = degrees.short_of(self.rows) / self.n
        features = self.feature_share(degrees)
        pool = self._pool_share(degrees)

        ratio = rows * features / pool
        undrawn = 1 - self.n / self.sampling.pool
        fall_by_df = (features * undrawn / (self.n * pool) + rows / self.sampling.features) / pool
        return nu * ratio, ratio + degrees.slope * fall_by_df

    def feature_share(self, degrees: Degrees) -> Numbers | float:
        """Return 1 − df/p."""
        if self.sampling.features == math.inf:
            return 1.0
        return degrees.short_of(self.sampling.features) / self.sampling.features

    def _pool_share(self, degrees: Degrees) -> Numbers | float:
        """Return 1 − (df + k)/N."""
        if self.sampling.pool == math.inf:
            return 1.0
        return self._spare_pool(degrees) / self.sampling.pool

    def _spare_pool(self, degrees: Degrees) -> Numbers:
        return degrees.short_of(self.sampling.pool - self.sampling.intercepts)

    def required_spare(self, ratio: Numbers, degrees: Degrees) -> tuple[Numbers, Numbers]:
        """Return the s = `fewer` − df that z/ν = `ratio` calls for, and its derivative by log z.

        Subtracting df would cancel at a small z. Instead s solves s·(s/`more` + gap) = product,
        where gap = 1 − `fewer`/`more`. For the paper's model that is s = nλ/λ⋆.
        """
        product = self.n * ratio
        if self.sampling.pool < math.inf:
            product = product * self._pool_share(degrees)
        if self.sampling.features == math.inf:
            return product, product

        product = product * (self.fewer / self.rows)
        gap = (self.more - self.fewer) / self.more
        radical = np.sqrt(gap**2 + 4 * product / self.more)
        # Of the two solutions, take the one that is near the difference itself.
        rough_radical = gap + 2 * degrees.short_of(self.fewer) / self.more
        is_positive = np.isrealobj(product) & (product.real >= 0)
        is_flipped = ~is_positive & ((radical * rough_radical.conj()).real < 0)
        radical = np.where(is_flipped, -radical, radical)
        radical = np.where(product == 0, 1, radical)  # At a peak, this avoids 0/0.
        return 2 * product / (gap + radical), product / radical

    def newton_step(self, z: Array, nu: Array, degrees: Degrees) -> Array:
        """Return the change in log ν that Newton's method makes towards the root for a real z."""
        required, rate = self.required_spare(z / nu, degrees)
        if self.sampling.pool < math.inf:
            rate = rate * (1 - degrees.slope / self._spare_pool(degrees))
        return (required - degrees.short_of(self.fewer)) / (degrees.slope + rate)

    def root(self, z: Numbers, nu: Numbers, degrees: Degrees) -> Root:
        """Describe a ν that solves the equation. It may be 0, for least squares, or infinite."""
        with np.errstate(all="ignore"):
            required, _ = self.required_spare(z / nu, degrees)
        spare = np.where((nu == 0) | np.isinf(nu), degrees.short_of(self.fewer), required)
        return Root(
            nu,
            df=degrees.whole + degrees.rest,
            spare_rows=spare + (self.rows - self.fewer),
            spare_features=spare + (self.sampling.features - self.fewer),
            spare_pool=self._spare_pool(degrees),
        )
