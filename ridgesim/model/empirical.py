"""The spectra that users bring: a list of eigenvalues, a covariance matrix, a table of features."""

from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike, NDArray
from pydantic import Field

from ridgesim.common.values import LARGEST_SIZE, counted, show
from ridgesim.errors import InputError, blame
from ridgesim.model.decompose import factor_covariance
from ridgesim.model.eigenbasis import ROTATION_NOISE, Factors
from ridgesim.model.kind import Headings, Matrix, Vector
from ridgesim.model.precision import positive_round_off, without_negatives
from ridgesim.model.spectrum import Projection, Spectrum, Steps
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import HUGE, TINY, Array, Indices, first

NULL_SHARE = 1e-12
"""Less than this share of ‖β‖² outside Σ's range is the rounding of numbers printed to 6 digits."""
NEARLY_WHOLE = 1e-12
"""A multiplicity within this share of a whole number is that number."""


class Listed(Spectrum):
    """A spectrum that is held as numbers. `name` stands for them in labels."""

    @property
    def levels(self) -> Steps:
        """Return the positive eigenvalues, largest first."""
        raise NotImplementedError

    def check(self) -> None:
        with blame(self.arrays[0]):
            values = self.levels.values
        if not len(values):
            raise InputError("no eigenvalue is positive", self.arrays[0])
        if values[-1] < TINY or float(values[0]) * self.rank > HUGE:
            message = f"eigenvalues from {values[0]:g} to {values[-1]:g} pass the range of float64"
            raise InputError(message, self.arrays[0])

    @property
    def contents(self) -> str:
        """Say in a few words what was read."""
        return counted(int(self.rank), "positive eigenvalue")

    @cached_property
    def steps(self) -> Steps:
        return Steps(np.log(self.levels.values), self.levels.ends)

    @property
    def rank(self) -> float:
        return self.levels.length

    @property
    def stream(self) -> str:
        # Not the values, so that a file saved at another precision still gives the same draws.
        return f"listed {self.rank}"

    def log_at(self, i: Array) -> Array:
        return self.steps.at(i)

    def at(self, i: ArrayLike) -> Array:
        i = np.asarray(i, dtype=float)
        return np.where(i <= self.rank, self.levels.at(np.minimum(i, self.rank)), 0.0)


class Eigenvalues(Listed):
    """The given `values` in any order, each repeated by its `multiplicities` entry.

    Parameters
    ----------
    values
        The eigenvalues. Zeros and an eigensolver's round-off are dropped.
    multiplicities
        How many times each stands. With these, every positive value is kept.
    name
        What labels call it.

    Examples
    --------
    >>> Eigenvalues([0.01, 1], multiplicities=[995, 5]).rank
    1000.0
    """

    kind = "eigenvalues"
    arrays = ("values", "multiplicities")
    counts = ("multiplicities",)
    values: Vector
    multiplicities: Vector | None = None

    @cached_property
    def level_sizes(self) -> Array:
        """Return how many times each value stands, in the order in which they were given."""
        if self.multiplicities is None:
            return np.broadcast_to(1.0, self.values.shape)
        counts = self.multiplicities.astype(float)
        if len(counts) != len(self.values):
            message = f"{len(counts)} multiplicities do not match {len(self.values)} values"
            raise InputError(message, "multiplicities")

        is_nearly_whole = np.isclose(counts, counts.round(), rtol=NEARLY_WHOLE, atol=0)
        counts = np.where(is_nearly_whole, counts.round(), counts)
        is_wrong = (counts < 0) | (counts % 1 != 0) | (counts > LARGEST_SIZE)
        if (row := first(is_wrong)) is not None:
            message = f"multiplicity {show(counts[row])} in row {row + 1} is not a whole number"
            raise InputError(message, "multiplicities")
        return counts

    @property
    def column_count(self) -> float:
        return float(self.level_sizes.sum())

    @cached_property
    def round_off(self) -> NDArray[np.bool_]:
        """Say which positive values are an eigensolver's round-off, and so count as zero."""
        if self.multiplicities is not None:  # The values are then a model, not a solver's output.
            return np.zeros(len(self.values), bool)
        return positive_round_off(without_negatives(self.values))

    @cached_property
    def order(self) -> Indices:
        """Return the rows that hold positive eigenvalues, largest first."""
        positive = (without_negatives(self.values) > 0) & ~self.round_off
        rows = np.flatnonzero(positive & (self.level_sizes > 0))
        return rows[np.argsort(-self.values[rows], kind="stable")]

    @cached_property
    def levels(self) -> Steps:
        self.require_numbers()
        return Steps.repeated(self.values[self.order].astype(float), self.level_sizes[self.order])

    @cached_property
    def columns(self) -> Indices:
        """Return the user's column along which each eigenvector lies, (rank,).

        The copies of each value stand side by side, where that value was typed.
        """
        counts = self.level_sizes.astype(np.intp)
        places = np.repeat(self.places, counts)
        return np.argsort(places, kind="stable")[: int(self.rank)]

    @property
    def places(self) -> Indices:
        """Return each row's place in `order`. Rows of zeros come after all the others."""
        places = np.full(len(self.values), len(self.values))
        places[self.order] = np.arange(len(self.order))
        return places

    def spread(self, coefficients: Array) -> Array:
        """Spread each row's coefficient evenly over that row's columns, keeping its norm."""
        on_each_copy = coefficients / np.sqrt(self.level_sizes.clip(min=1))
        return np.repeat(on_each_copy, self.level_sizes.astype(np.intp))

    def project(self, values: Array) -> Projection:
        """Pair each coefficient with the value in its row, and spread it over that one's copies."""
        self.require_room(len(values), len(self.values))
        if self.values[0] == 0 and len(values) < len(self.values):
            raise InputError(
                f"{self.label} starts with 0, which may be a header, so {len(values)} coefficients "
                f"cannot be lined up with it: give all {len(self.values)}",
                "values",
            )

        # After a level of 10²⁰ copies, the index cannot count a level of one.
        counts = self.level_sizes[self.order]
        ends = self.levels.ends
        indexed = counts if ends is None else np.diff(ends, prepend=0)
        if not np.allclose(indexed, counts, rtol=1e-10, atol=0):
            raise InputError(f"float64 cannot index the small levels of {self.label}", "values")

        padded = np.pad(values, (0, len(self.values) - len(values)))
        on_each_copy = padded[self.order] / np.sqrt(counts)
        outside = padded.copy()
        outside[self.order] = 0
        return Projection(Steps(on_each_copy, ends), outside)


class Rotated(Listed):
    """A spectrum with eigenvectors of its own. Coefficients follow the user's columns."""

    headings: Headings | None = Field(default=None, kw_only=True)

    @property
    def factors(self) -> Factors:
        """Return Σ's eigenvalues and eigenvectors."""
        raise NotImplementedError

    @cached_property
    def levels(self) -> Steps:
        return Steps(self.factors.values)

    @property
    def dimension(self) -> float:
        return float(len(self.basis))

    @property
    def basis(self) -> Array:
        return self.factors.vectors

    def project(self, values: Array) -> Projection:
        """Rotate coefficients from the user's columns to the eigenvectors, less their rounding."""
        self.require_room(len(values), self.dimension)
        padded = np.pad(values, (0, len(self.basis) - len(values)))
        inside = padded @ self.basis
        outside = padded - self.basis @ inside

        inside[np.abs(inside) < self._rotation_error(padded)] = 0
        if outside @ outside <= NULL_SHARE * (values @ values):
            outside = np.zeros_like(outside)
        return Projection(Steps(inside), outside)

    def _rotation_error(self, coefficients: Array) -> Array:
        """Bound what rounding adds to the coefficients' part along each eigenvector.

        An eigenvector has only a small entry, with a small error, for a feature of another scale.
        """
        ratios = linalg.column_norms(self.factors.root)[:, None] / np.sqrt(self.factors.values)
        overlap = np.minimum(ratios, 1) / np.maximum(ratios, 1)
        return ROTATION_NOISE / 10 * linalg.column_norms(coefficients[:, None] * overlap)


class Covariance(Rotated):
    """A d×d covariance `matrix` Σ. Each row is x = Σ^(1/2)z, with the symmetric square root.

    Parameters
    ----------
    matrix
        Σ, which may be singular. Coefficients follow its columns.
    headings
        The columns' names, which labelled coefficients are matched to. A DataFrame gives its own.
    name
        What labels call it.

    Examples
    --------
    >>> Covariance([[2, 1], [1, 2]]).at([1, 2]).round(6).tolist()
    [3.0, 1.0]
    """

    kind = "covariance"
    arrays = ("matrix",)
    matrix: Matrix

    @cached_property
    def factors(self) -> Factors:
        return factor_covariance(self.matrix)
