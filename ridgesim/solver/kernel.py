"""Kernel ridge regression on some rows of a kernel matrix G, tested on others.

Repeated rows are merged: u distinct ones with counts c and mean labels ȳ have the dual
coefficients (G + ζ·diag(1/c))⁻¹ȳ. They stand in order of first appearance, so at ζ = 0 one Cholesky
factor serves every n.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial
from itertools import islice
from typing import NamedTuple

import numpy as np

from ridgesim.estimators.base import Filter
from ridgesim.model.kernel import Kernel
from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.spectral import Spectral

ABOVE_ENTRY_NOISE = 2
"""From this many times the norm of the errors in G, ζ keeps G + ζI safely positive definite."""
ABOVE_SOLVER_NOISE = 20
"""Below this many times float64's rounding of the kernel's norm, ζ is lost in the arithmetic."""
MOST_CORRECTIONS = 12
EXACT_FIT = 1e-15
"""A test residual below this share of the labels is as good as 0."""


class KernelDraw:
    """One trial's rows. `cross` is the distinct ones' kernel with all N. `owner` maps to them."""

    def __init__(
        self, kernel: Kernel, labels: Array, rows: Indices, noise: Array | None, held_out: bool
    ) -> None:
        self.kernel, self.labels, self.rows, self.noise, self.held_out = (
            kernel,
            labels,
            rows,
            noise,
            held_out,
        )
        distinct, first, owner = np.unique(
            kernel.twins[rows], return_index=True, return_inverse=True
        )
        order = np.argsort(first)
        self.distinct, self.owner = distinct[order], np.argsort(order)[owner]
        self.cross = kernel.gram[self.distinct]
        self.square = self.cross.take(self.distinct, axis=1)

    @cached_property
    def ridgeless_factor(self) -> Array:
        """That of as many leading rows as have one."""
        return linalg.leading_cholesky(self.square)


class KernelRows:
    """The first n rows of a draw."""

    def __init__(self, draw: KernelDraw, n: int) -> None:
        self.draw, self.n, self.owner = draw, n, draw.owner[:n]
        self.counts = np.bincount(self.owner)
        self.size = size = len(self.counts)
        self.cross, self.square, self.own = (
            draw.cross[:size],
            draw.square[:size, :size],
            draw.distinct[:size],
        )
        self.labels = draw.labels[:, draw.rows[:n]]
        self.noise = None if draw.noise is None else draw.noise[:, :n]
        tested = np.ones(draw.kernel.size)
        tested[draw.rows[:n]] = not draw.held_out
        self.test_weights = tested / tested.sum() ** 0.5

    def means(self, values: Array) -> Array:
        return np.array([np.bincount(self.owner, row) for row in values]) / self.counts

    def fits_noise(self, ridge: Array | float) -> np.ndarray:
        """Say whether errors in the entries would pass for more of these rows' rank, at this ζ.

        At any larger ζ the entries are used as they are, as scikit-learn uses them.
        """
        kernel = self.draw.kernel
        # Independent errors in n of the N rows and columns have √(n/N) of the norm of all of them.
        entry_noise = kernel.noise * (self.n * max(self.n, kernel.size)) ** 0.5
        solver_noise = EPS * kernel.levels.values[0] * kernel.size
        least = max(ABOVE_ENTRY_NOISE * entry_noise, ABOVE_SOLVER_NOISE * solver_noise)
        too_small = np.asarray(ridge) < least
        return too_small & (too_small.any() and self._is_singular_but_for_rounding)

    @cached_property
    def _is_singular_but_for_rounding(self) -> bool:
        kernel = self.draw.kernel
        if kernel.has_clear_rank and self.size > kernel.rank:
            return True
        return len(np.unique(kernel.lookalikes[self.own])) < self.size

    def ridge_risk(self, ridge: float, noisy: bool) -> Terms | None:
        """By Cholesky's factor, refined until it has settled. None if float64 cannot give it."""
        if self.fits_noise(ridge):
            return None
        shift = ridge / self.counts
        factor = (
            linalg.leading_cholesky(self.square + np.diag(shift))
            if ridge
            else self.draw.ridgeless_factor
        )
        if len(factor) < self.size:
            return None
        system = _System(np.ascontiguousarray(factor[: self.size, : self.size]), shift)
        refined = partial(
            system.refined, self.cross, self.own, lambda _, fitted: fitted * self.test_weights
        )
        missed = refined(self.means(self.labels), self.draw.labels * self.test_weights)
        if self.noise is not None:
            fitted = refined(self.means(self.noise), np.zeros(1))
            return (
                None
                if missed is None or fitted is None
                else Terms.squared_norm(missed.ravel(), fitted.ravel())
            )
        gains: Array | None = np.zeros(1)
        if noisy:  # Each test row's prediction weighs the mean labels by its own solution.
            tests = self.cross.T[self.test_weights > 0]
            gains = system.refined(
                self.square,
                np.arange(self.size),
                lambda dual, _: dual * (self.test_weights.max() / np.sqrt(self.counts)),
                tests,
                np.zeros(1),
            )
        if missed is None or gains is None:
            return None
        return Terms(np.square(missed).sum(), len(self.labels) * np.square(gains).sum())


class _System(NamedTuple):
    """The Cholesky `factor` of the distinct rows' kernel plus diag(`shift`)."""

    factor: Array
    shift: Array

    def refined(
        self,
        cross: Array,
        own: Indices,
        read: Callable[[Array, Array], Array],
        responses: Array,
        target: Array,
    ) -> Array | None:
        """`target` − read(a, a·cross), for the solutions a, once a correction no longer moves it.

        One correction shows the error. If that is too large, residuals in more digits remove it.
        """
        for product, most in ((_plain_product, 2), (_split_product, MOST_CORRECTIONS)):
            found = target
            for step, (dual, fitted) in enumerate(
                islice(self._corrections(product(cross), own, responses), most)
            ):
                found = found - (change := read(dual, fitted))
                allowed = TRUSTED * linalg.norm(found) + EXACT_FIT * linalg.norm(target)
                if step and linalg.norm(change) <= allowed:
                    return found
        return None

    def _corrections(
        self, product: Callable[[Array], list[Array]], own: Indices, residual: Array
    ) -> Iterator[tuple[Array, Array]]:
        while True:
            dual = linalg.solve_cholesky(self.factor, residual)
            parts = product(dual)
            yield dual, sum(parts[1:], parts[0])
            for part in (*(part[:, own] for part in parts), self.shift * dual):
                residual = residual - part


def _plain_product(matrix: Array) -> Callable[[Array], list[Array]]:
    return lambda vectors: [vectors @ matrix]


def _split_product(matrix: Array) -> Callable[[Array], list[Array]]:
    """Leading parts so short that their product is exact, and the rest, which is small."""
    bits = (52 - len(matrix).bit_length()) // 2

    def leading(array: Array, peak: Array) -> Array:
        unit = np.ldexp(1.0, np.frexp(peak)[1] - bits)
        return np.round(array / unit) * unit

    high = leading(matrix, np.abs(matrix).max(axis=0))
    low = matrix - high

    def product(vectors: Array) -> list[Array]:
        short = leading(vectors, np.abs(vectors).max(axis=1, keepdims=True))
        return [short @ high, short @ low + (vectors - short) @ matrix]

    return product


class FromKernel(Spectral):
    """The eigenvectors of the rows' kernel. Its directions are dual ones, as s may be 0."""

    def __init__(self, rows: KernelRows) -> None:
        self.rows, self.n, self.noise, self.nullity = rows, rows.n, rows.noise, rows.n - rows.size
        self.roots = np.sqrt(rows.counts)
        self.values, [self._basis] = linalg.eigh(
            (rows.square * np.outer(self.roots, self.roots))[None]
        )
        means = rows.means(rows.labels)
        self.response = self.unfitted = (means * self.roots) @ self._basis.T
        self.unexplained = rows.labels - means[:, rows.owner]
        self.unspanned = (1 - 1 / rows.counts[rows.owner])[None, None]
        self.start, self.along, self.lengths = (
            rows.draw.labels * rows.test_weights,
            0 * self.response,
            np.ones(1),
        )

    @cached_property
    def vectors(self) -> Array:
        return (self._basis / self.roots)[None, :, self.rows.owner]

    def image(self, weights: Array) -> Array:
        dual = np.tensordot(weights, self._basis, 1) * self.roots
        return np.tensordot(dual, self.rows.cross, 1) * self.rows.test_weights

    def eigenvalue_error(self) -> float:
        return float(EPS * self.values[0, -1])

    def error(self, ridge: Array, through_kernel: bool) -> Array:
        nearest = np.abs(self.values[0] + ridge[:, None]).min(axis=1)
        return np.where(self.rows.fits_noise(nearest), np.inf, self.eigenvalue_error() / nearest)

    def rounding(self, filters: Filter, risk: Terms) -> Array:
        """The test residual is a difference from the labels, so a tiny one has few digits."""
        assert risk.signal is not None
        nearest = self.n / np.abs(filters.phi).max(axis=1)
        cancelled = EPS * linalg.norm(self.start) / np.sqrt(risk.signal)
        return np.where(self.rows.fits_noise(nearest), np.inf, np.nan_to_num(cancelled, nan=0))
