"""One trial on the sphere, held as the second moments from which the risk of any fit follows.

A fit is a combination of m *basis* functions: the kernel at each of the n inputs, or the p random
features. It is linear in y, so its coefficients are Aᵀy for some n×m matrix A. With a target f,

    Ω = E[basis(x)·basis(x)ᵀ]        C = E[f(xᵢ)·f(x)·basis(x)ᵀ]        T = E[f(xᵢ)·f(xⱼ)]
    B = E[f(x)²] − 2·Tr(AᵀC) + Tr(AΩAᵀT)        V = τ²·Tr(AΩAᵀ)

The means are over a test input x, and over f unless one is drawn. Each is a series in the degree.
"""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from functools import cached_property
from typing import ClassVar, NamedTuple, Self

import numpy as np
from numpy.random import Generator

from ridgesim.common.values import LARGEST_SIZE
from ridgesim.model.activation import Harmonics, activate
from ridgesim.model.sphere import SphereKernel
from ridgesim.numerics import gegenbauer, linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.numerics.zonal import Entries, ZonalSeries

FULL_RANK = 2
"""A degree with so many harmonics for each point has a well-conditioned Gram matrix."""


def directions(rng: Generator, count: int, dimension: float) -> Array:
    """Draw unit vectors as rows. Only their cosines matter, so `count` coordinates are enough."""
    if dimension <= count:
        rows = rng.standard_normal((count, int(dimension)))
    else:  # Bartlett's factor has the same Gram matrix as Gaussian rows.
        rows = np.tril(rng.standard_normal((count, count)), k=-1)
        np.fill_diagonal(rows, np.sqrt(rng.chisquare(dimension - np.arange(count))))
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


class SphereSeries:
    """The series that all the trials of one model share. `powers` holds the target's Fₖ."""

    def __init__(self, spectrum: SphereKernel, harmonics: Harmonics, powers: Array) -> None:
        """Make each series of the table in docs/method-solving.md."""
        self.spectrum = spectrum
        self.harmonics = harmonics
        self.powers = powers
        self.xi = np.append(harmonics.xi, np.zeros(len(powers)))[: len(powers)]
        """ξₖ at each of the target's degrees."""
        self._without: dict[tuple[int, ...], SphereSeries] = {(): self}

        inputs = spectrum.inputs
        last_eigenvalue = np.square(harmonics.xi[-2:]).max()  # Every other one may be zero.
        self.kernel = ZonalSeries(inputs, harmonics.traces, harmonics.remainder)
        self.squared_kernel = ZonalSeries(
            inputs, harmonics.traces * harmonics.xi**2, harmonics.remainder * last_eigenvalue
        )
        self.target = ZonalSeries(inputs, powers)
        self.target_with_kernel = ZonalSeries(inputs, powers * self.xi**2)
        self.target_with_feature = ZonalSeries(inputs, powers * self.xi)

    def without(self, degrees: tuple[int, ...]) -> "SphereSeries":
        """Return the series of an activation and a target that both lack these degrees."""
        if degrees not in self._without:
            amplitudes = self.harmonics.amplitudes.copy()
            powers = self.powers.copy()
            amplitudes[list(degrees)] = 0
            powers[[k for k in degrees if k < len(powers)]] = 0
            harmonics = replace(self.harmonics, amplitudes=amplitudes)
            self._without[degrees] = SphereSeries(self.spectrum, harmonics, powers)
        return self._without[degrees]


@dataclass(frozen=True)
class Basis(ABC):
    """The functions that a trial's fits combine. The first `rows` of its `points` are inputs."""

    series: SphereSeries
    points: Array
    rows: int

    is_kernel: ClassVar[bool] = False

    @property
    def inputs(self) -> Array:
        return self.points[: self.rows]

    def places(self, n: int) -> Indices:
        """Return the places among the `points` of all that a fit on n inputs uses."""
        return np.append(np.arange(n), np.arange(self.rows, len(self.points)))

    def on(self, series: SphereSeries) -> Self:
        """Return the same points with other series."""
        return replace(self, series=series)

    @abstractmethod
    def values(self, n: int) -> Entries:
        """Return each basis function at the first n inputs, (n, m)."""

    @abstractmethod
    def second_moments(self, n: int) -> Entries:
        """Return Ω, (m, m)."""

    @abstractmethod
    def mean_cross_moments(self, n: int) -> Entries:
        """Return C as a mean over the target, (n, m)."""

    @abstractmethod
    def along(self, xi: Array, functions: Array, n: int) -> Array:
        """Return E[g(x)·basis(x)] as (functions, m), for functions g of one degree each.

        `functions` holds their values at the `places`, and `xi` the ξₖ of their degrees.
        """


class KernelBasis(Basis):
    """The kernel at each input."""

    is_kernel = True

    def values(self, n: int) -> Entries:
        return self.series.kernel.among(self.inputs[:n])

    def second_moments(self, n: int) -> Entries:
        return self.series.squared_kernel.among(self.inputs[:n])

    def mean_cross_moments(self, n: int) -> Entries:
        return self.series.target_with_kernel.among(self.inputs[:n])

    def along(self, xi: Array, functions: Array, n: int) -> Array:
        return xi[:, None] ** 2 * functions


@dataclass(frozen=True)
class FeatureBasis(Basis):
    """The features φ(w·x)·`scale`. Their weights w are the points after the inputs."""

    scale: float

    @property
    def weights(self) -> Array:
        return self.points[self.rows :]

    def values(self, n: int) -> Entries:
        spectrum = self.series.spectrum
        t = (math.sqrt(spectrum.inputs) * self.inputs[:n]) @ self.weights.T
        return Entries(activate(spectrum.phi, t) * self.scale, math.inf)

    @cached_property
    def _second_moments(self) -> Entries:
        return self.series.kernel.among(self.weights).rescaled(self.scale**2)

    def second_moments(self, n: int) -> Entries:
        return self._second_moments

    def mean_cross_moments(self, n: int) -> Entries:
        found = self.series.target_with_feature.between(self.inputs[:n], self.weights)
        return found.rescaled(self.scale)

    def along(self, xi: Array, functions: Array, n: int) -> Array:
        return self.scale * xi[:, None] * functions[:, n:]


def draw_target(rng: Generator, series: SphereSeries, points: Array) -> Array:
    """Draw a target, and return its part of each degree at each point, as (degrees, points).

    Each part points in a uniformly random direction among its harmonics, with the mean square Fₖ.
    The points see only some of its Gaussian coordinates, and the others count through their norm.
    """
    dimension = series.spectrum.inputs
    counts = gegenbauer.multiplicities(dimension, len(series.powers))
    parts = np.zeros((len(series.powers), len(points)))
    for k in np.flatnonzero(series.powers).tolist():
        gram = ZonalSeries.of_degree(dimension, k).among(points).matrix
        seen = int(min(counts[k], len(points)))
        if counts[k] >= FULL_RANK * len(points):  # Pivots would then be chosen by rounding.
            root = np.linalg.cholesky(gram, upper=True)
        else:
            root = linalg.semidefinite_root(gram)[:seen]

        z = rng.standard_normal(seen)
        count = min(counts[k], LARGEST_SIZE)
        mean_square = (z @ z + 2 * rng.gamma((count - seen) / 2)) / count
        parts[k] = math.sqrt(series.powers[k] / mean_square) * (z @ root)
    return parts


class Responses(NamedTuple):
    """One target's `parts`, as `draw_target` returns them, and one `noise` ε at all the inputs."""

    parts: Array
    noise: Array


class SphereSample:
    """The first n rows of a trial. Without `responses`, it stands for the mean over them."""

    def __init__(self, basis: Basis, n: int, responses: Responses | None) -> None:
        self.basis = basis
        self.n = n
        self.responses = responses
        self.noise = None if responses is None else responses.noise[:n]
        self.power = float(basis.series.powers.sum())

    @property
    def rank(self) -> int:
        """Return the most that the rank of the `values` can be."""
        return int(min(*self.values.matrix.shape, self.basis.series.spectrum.rank))

    def lies_in_span(self, rank: int) -> bool:
        """Tell whether the target is one of the fits, if the `values` have this rank."""
        series = self.basis.series
        return rank == series.spectrum.rank and bool(series.xi[series.powers > 0].all())

    @cached_property
    def values(self) -> Entries:
        return self.basis.values(self.n)

    @cached_property
    def second_moments(self) -> Entries:
        return self.basis.second_moments(self.n)

    @cached_property
    def targets(self) -> Array:
        """Return rows whose outer products add up to T: the one target drawn, or else a root."""
        if self.responses is not None:
            return self.responses.parts[:, : self.n].sum(axis=0, keepdims=True)
        root = linalg.semidefinite_root(self.target_moments.matrix)
        return root[: max(np.count_nonzero(root.any(axis=1)), 1)]

    @cached_property
    def overlaps(self) -> Array:
        """Return E[f(x)·basis(x)] for the one target that is drawn."""
        assert self.responses is not None
        parts = self.responses.parts[:, self.basis.places(self.n)]
        return self.basis.along(self.basis.series.xi, parts, self.n).sum(axis=0)

    @cached_property
    def target_moments(self) -> Entries:
        """Return T as a mean over the target."""
        return self.basis.series.target.among(self.basis.inputs[: self.n])

    @cached_property
    def cross_moments(self) -> Entries:
        if self.responses is None:
            return self.basis.mean_cross_moments(self.n)
        matrix = np.outer(self.targets, self.overlaps)
        return Entries(matrix, float(np.abs(matrix).max()))
