"""Sums over the spectrum for two penalties, and how they add up to an estimator's.

An estimator is a mixture of ridges, β̂ = Σₖ cₖ·β̂(zₖ). A quantity that is quadratic in β̂ is then
Σₖₗ cₖcₗ·Q(zₖ, zₗ), with nothing conjugated. Ridge itself has one penalty, which pairs with itself.
"""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ridgesim.numerics.floats import Array, Complex
from ridgesim.theory.equation import Numbers


class Shares:
    """What ridge on the population does to each coordinate, as tables (penalties, eigenvalues)."""

    def __init__(self, sigma: Array, nu: Numbers) -> None:
        self.sigma = sigma
        self.nu = nu
        self.inverse = 1 / (sigma + nu[:, None])

    @cached_property
    def learned(self) -> Numbers:
        """Return ℓ = σ/(σ + ν)."""
        return self.sigma * self.inverse

    @cached_property
    def missed(self) -> Numbers:
        """Return q = ν/(σ + ν)."""
        missed = self.nu[:, None] * self.inverse
        missed[np.isinf(self.nu)] = 1
        return missed


class Pairs(ABC):
    """A way to pair penalties. A table over the pairs is whatever `sum` returns."""

    @abstractmethod
    def sum(self, weights: Array, first: Numbers, second: Numbers) -> Numbers:
        """Return Σⱼ weightsⱼ·firstⱼ·second′ⱼ for each pair, where ′ marks the second penalty."""

    @abstractmethod
    def first(self, values: Numbers) -> Numbers:
        """Spread a value for each penalty over the pairs in which that penalty comes first."""

    @abstractmethod
    def second(self, values: Numbers) -> Numbers:
        """Spread a value for each penalty over the pairs in which that penalty comes second."""

    @abstractmethod
    def mean(self, shares: Numbers) -> Array:
        """Turn the shares of each penalty into those of each estimator, (estimators, d)."""

    @abstractmethod
    def total(self, table: Numbers) -> Array:
        """Turn a table over the pairs into a value for each estimator."""


class Ridges(Pairs):
    """Each real penalty is an estimator by itself. A table has an entry for each."""

    def sum(self, weights: Array, first: Numbers, second: Numbers) -> Numbers:
        return np.vecdot(first * weights, second)

    def first(self, values: Numbers) -> Numbers:
        return values

    def second(self, values: Numbers) -> Numbers:
        return values

    def mean(self, shares: Numbers) -> Array:
        return shares

    def total(self, table: Numbers) -> Array:
        return table


class Mixed(Pairs):
    """K penalties and their conjugates make one estimator, with these `weights` c.

    A table is (K, 2K). The pairs that start with a conjugate only double its real part.
    """

    def __init__(self, weights: Complex) -> None:
        self.weights = weights
        self.with_conjugates = self.second(weights)

    def sum(self, weights: Array, first: Numbers, second: Numbers) -> Numbers:
        return (first * weights) @ self.second(second).T

    def first(self, values: Numbers) -> Numbers:
        return values[:, None]

    def second(self, values: Numbers) -> Numbers:
        return np.concatenate([values, values.conj()])

    def mean(self, shares: Numbers) -> Array:
        return 2 * (self.weights[None] @ shares).real

    def total(self, table: Numbers) -> Array:
        return 2 * (self.weights[None] @ table @ self.with_conjugates).real

    def magnitude(self, table: Numbers) -> float:
        """Return the sum of the sizes of `total`'s terms, to which its rounding is proportional."""
        return float(2 * np.abs(self.weights) @ np.abs(table) @ np.abs(self.with_conjugates))
