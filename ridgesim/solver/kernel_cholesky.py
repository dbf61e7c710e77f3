"""Kernel ridge by a Cholesky factor for each λ, with iterative refinement.

A kernel matrix is often too ill-conditioned for one solve in float64. So the residual of each solve
is solved for again, until the correction no longer changes the answer.
"""

from collections.abc import Callable, Iterator
from itertools import islice

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.kernel_rows import KernelSplit
from ridgesim.solver.filters import Filters
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.route import RiskRoute

MOST_SOLVES = 12
"""Each correction gains some digits, so a solve that has not settled by now never will."""
EXACT_FIT = 1e-15
"""A test residual below this share of the labels is as good as 0."""
MANTISSA_BITS = 52

Product = Callable[[Array], list[Array]]
"""Multiplies row vectors by a fixed matrix, and returns terms that add up to the product."""
Reading = Callable[[Array, Array], Array]
"""Takes dual coefficients and their product with the matrix, and returns what is wanted of them."""


class CholeskyRoute(RiskRoute):
    """The route for ridge at a few λ ≥ 0. Unless it `needs_variance`, that is given as 0."""

    def __init__(self, split: KernelSplit, needs_variance: bool) -> None:
        self.split = split
        self.needs_variance = needs_variance

    def risk(self, filters: Filters) -> Terms:
        found = Terms.unknown((1, len(filters)), has_cross=self.split.noise is not None)
        for k, system in self._systems(filters):
            found[0, k] = self._risk(system)
        return found

    def predictions(self, filters: Filters) -> Array:
        split = self.split
        assert filters.tau is not None
        zeros = np.zeros_like(split.test_labels)
        fitted = np.full((len(zeros), len(filters), split.kernel.size), np.nan)
        for k, system in self._systems(filters):
            labels = split.labels
            if split.noise is not None:
                labels = labels + filters.tau[k] * split.noise
            fitted[:, k] = -self._test_residuals(system, labels, zeros)
        return split.test_rows.predictions(fitted)

    def _systems(self, filters: Filters) -> Iterator[tuple[int, "_System"]]:
        """Yield each point that this route serves, with its equations."""
        is_served = filters.is_nonnegative_ridge & ~self.split.fits_noise(filters.ridge)
        for k in np.flatnonzero(is_served).tolist():
            system = _System.of(self.split, filters.ridge[k])
            if system:
                yield k, system

    def _risk(self, system: "_System") -> Terms:
        split = self.split
        missed = self._test_residuals(system, split.labels, split.test_labels)
        if split.noise is not None:
            of_noise = self._test_residuals(system, split.noise, np.zeros_like(missed))
            return Terms.squared_norm(missed.ravel(), of_noise.ravel())

        variance = len(split.labels) * self._variance(system) if self.needs_variance else 0.0
        return Terms(np.square(missed).sum(), np.array(variance))

    def _test_residuals(self, system: "_System", labels: Array, test_labels: Array) -> Array:
        """Fit the `labels`, (outputs, n), and return the weighted test residuals, (outputs, N)."""
        split = self.split

        def predictions(dual: Array, product: Array) -> Array:
            return product * split.test_weights

        means = split.means(labels)
        return system.refined(means, split.with_all, split.distinct, predictions, test_labels)

    def _variance(self, system: "_System") -> float:
        """Return V/τ² for one output. Each test row weighs the mean labels by its own solution."""
        split = self.split
        deviations = split.test_weights.max() / np.sqrt(split.counts)

        def noise_gains(dual: Array, product: Array) -> Array:
            return dual * deviations

        test_rows = split.with_all.T[split.test_weights > 0]
        every = np.arange(split.size)
        gains = system.refined(test_rows, split.with_itself, every, noise_gains, np.zeros(1))
        return float(np.square(gains).sum())


class _System:
    """The equations (G + diag(shift))·a = y, where G is the kernel among the distinct rows."""

    def __init__(self, factor: Array, shift: Array) -> None:
        self.factor = factor
        self.shift = shift

    @classmethod
    def of(cls, split: KernelSplit, ridge: float) -> "_System | None":
        """Factorise the equations at ζ, unless they are not positive definite in float64."""
        shift = ridge / split.counts
        if ridge:
            factor = linalg.shifted_cholesky(split.with_itself, shift)
            return None if np.isnan(factor[0, 0]) else cls(factor, shift)

        factor = split.draw.ridgeless_factor
        if len(factor) < split.size:
            return None
        return cls(np.ascontiguousarray(factor[: split.size, : split.size]), shift)

    def refined(
        self, y: Array, matrix: Array, columns: Indices, read: Reading, target: Array
    ) -> Array:
        """Solve for each row of y, and return `target` − read(a, a·matrix), or NaN.

        G is these `columns` of `matrix`. One correction in float64 shows the error of the first
        solve. If that is too large, residuals in more digits remove it.
        """
        least_change = EXACT_FIT * linalg.norm(target)
        for make_product, solves in ((_plain_product, 2), (_split_product, MOST_SOLVES)):
            found = target
            corrections = self._corrections(y, make_product(matrix), columns)
            for step, (dual, product) in enumerate(islice(corrections, solves)):
                change = read(dual, product)
                found = found - change
                if step and linalg.norm(change) <= TRUSTED * linalg.norm(found) + least_change:
                    return found
        return np.full_like(found, np.nan)

    def _corrections(
        self, y: Array, product: Product, columns: Indices
    ) -> Iterator[tuple[Array, Array]]:
        """Yield the solution and then its corrections, each with its product with the matrix."""
        residual = y
        while True:
            dual = linalg.solve_cholesky(self.factor, residual)
            largest, *others = product(dual)
            yield dual, sum(others, largest)

            for term in (largest, *others):  # One at a time, so that the largest cancels exactly.
                residual = residual - term[:, columns]
            residual -= self.shift * dual


def _plain_product(matrix: Array) -> Product:
    return lambda vectors: [vectors @ matrix]


def _split_product(matrix: Array) -> Product:
    """Split each factor into leading bits whose product is exact, and the rest, which is small."""
    bits = (MANTISSA_BITS - len(matrix).bit_length()) // 2

    def leading_bits(array: Array, peaks: Array) -> Array:
        _, exponents = np.frexp(peaks)
        unit = np.ldexp(1.0, exponents - bits)
        return np.round(array / unit) * unit

    matrix_head = leading_bits(matrix, np.abs(matrix).max(axis=0))
    matrix_rest = matrix - matrix_head

    def product(vectors: Array) -> list[Array]:
        head = leading_bits(vectors, np.abs(vectors).max(axis=1, keepdims=True))
        return [head @ matrix_head, head @ matrix_rest + (vectors - head) @ matrix]

    return product
