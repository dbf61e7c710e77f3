"""Matrices S(c; U, U′) = Σₖ cₖ·Qₖ(UU′ᵀ), for unit vectors in the rows of U and U′.

A series may have thousands of terms, and a matrix millions of entries. So a long series is summed
once, on a grid of cosines, and then looked up as a short polynomial in each cell of that grid.
Near a cosine where the sum is not smooth, as it never is at ±1 for ReLU, each entry is summed anew.
"""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.polynomial import chebyshev, polynomial

from ridgesim.numerics import gegenbauer, linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.numerics.special import erf

ENTRY_ROUNDING = 2 * EPS
"""An entry is typically off by less than this share of the largest."""
CELLS = 4096
CELL_TERMS = 5
"""A quartic in each of so many cells follows ReLU's kernel to rounding, up to a cosine of 0.98."""
CHECKS = np.array([0.0, 0.36, 1.0])
"""Where in a cell its polynomial is checked: near the peaks of its error."""
CELL_TOLERANCE = 8 * EPS
"""A cell's polynomial is used if it is this close, as a share of the largest entry."""
SHARED_TABLES = 64
"""So many tables are kept, as the models along an axis have the same series."""
SHORT_SERIES = 6
"""Up to so many terms, summing them is as quick as looking up the sum."""
BLOCK = 2**16
"""So many entries are worked out at a time, so that they stay in the processor's cache."""
FADE_STEEPNESS = 6
"""erf is within rounding of ±1 from here on."""


class Entries(NamedTuple):
    """A `matrix`, a bound on its entries, and the most that one lost by its series' being cut."""

    matrix: Array
    largest: float
    truncation: float = 0.0

    @property
    def error(self) -> float:
        """Return how far an entry may be off."""
        return ENTRY_ROUNDING * self.largest + self.truncation

    def rescaled(self, factor: float) -> "Entries":
        """Multiply the matrix by a positive factor, in place."""
        np.multiply(self.matrix, factor, out=self.matrix)
        return Entries(self.matrix, self.largest * factor, self.truncation * factor)


class ZonalSeries:
    """The function Σₖ cₖ·Qₖ(t) of the cosine t, with the given `coefficients` cₖ.

    If the series goes on past them, `remainder` is the sum of the later ones. They count in full
    on the diagonal. Elsewhere they oscillate, so the given terms are faded out smoothly, which
    converges far sooner than a sharp cut. Fading out at half the degree shows the error.
    """

    def __init__(self, dimension: float, coefficients: Array, remainder: float = 0.0) -> None:
        """Fade out the coefficients, and keep the terms by which an earlier fade would differ."""
        self.dimension = dimension
        self.at_one = float(coefficients.sum() + remainder)
        self.largest = float(np.abs(coefficients).sum() + remainder)
        """No entry is larger than this."""

        degrees = np.arange(len(coefficients))
        faded = coefficients
        error_terms = np.zeros_like(coefficients)
        if remainder:
            faded = coefficients * _fade(degrees / len(degrees))
            error_terms = faded - coefficients * _fade(2 * degrees / len(degrees))
        terms = np.flatnonzero(faded).max(initial=0) + 1
        self._faded = faded[:terms]
        self._error_terms = error_terms[:terms]

    @classmethod
    def of_degree(cls, dimension: float, degree: int) -> "ZonalSeries":
        """Return the one polynomial Qₖ."""
        return cls(dimension, np.append(np.zeros(degree), 1))

    @property
    def _terms(self) -> tuple[float, float, bytes, bytes]:
        return self.dimension, self.largest, self._faded.tobytes(), self._error_terms.tobytes()

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ZonalSeries) and self._terms == other._terms

    def __hash__(self) -> int:
        return hash(self._terms)

    def between(self, left: Array, right: Array) -> Entries:
        """Return S(c; left, right)."""
        matrix = left @ right.T
        step = max(1, BLOCK // len(right))
        blocks = [matrix[start : start + step] for start in range(0, len(left), step)]
        return Entries(matrix, self.largest, self._overwrite(blocks))

    def among(self, points: Array) -> Entries:
        """Return S(c; points, points). Only its lower triangle is worked out, and then mirrored."""
        size = len(points)
        matrix = np.empty((size, size))
        step = max(1, BLOCK // size)
        blocks = []
        for start in range(0, size, step):
            stop = start + step
            block = np.matmul(points[start:stop], points[:stop].T, out=matrix[start:stop, :stop])
            np.fill_diagonal(block[:, start:], 0)  # The series is slowest at a cosine of 1.
            blocks.append(block)

        truncation = self._overwrite(blocks)
        linalg.mirror_in_place(matrix)
        np.fill_diagonal(matrix, self.at_one)
        return Entries(matrix, self.largest, truncation)

    def _overwrite(self, blocks: list[Array]) -> float:
        """Replace each cosine by the series' value there, and return the largest truncation."""
        if len(self._faded) <= SHORT_SERIES and not self._error_terms.any():
            powers = self._powers
            for block in blocks:
                values = np.full(block.shape, powers[-1])
                for coefficient in powers[-2::-1]:
                    values *= block
                    values += coefficient
                block[...] = values
            return 0.0

        places = []
        cosines = []
        for block in blocks:
            values = self._looked_up(block)
            places.append(np.divmod(np.flatnonzero(np.isnan(values)), block.shape[1]))
            cosines.append(block[places[-1]])
            block[...] = values

        # The entries that the table lacks are summed together, as each term is a call to NumPy.
        sums, truncations = self._summed(np.concatenate(cosines))
        ends = np.cumsum([len(some) for some in cosines])
        for block, place, values in zip(blocks, places, np.split(sums, ends[:-1]), strict=True):
            block[place] = values
        return float(truncations.max(initial=0))

    @cached_property
    def _powers(self) -> Array:
        """Return a short series as the coefficients of 1, t, t² and so on."""
        nodes = chebyshev.chebpts1(len(self._faded))
        return np.asarray(polynomial.polyfit(nodes, self._summed(nodes)[0], len(nodes) - 1), float)

    def _summed(self, cosines: Array) -> tuple[Array, Array]:
        """Return the sum of the terms at each cosine, and an estimate of what is left out."""
        sums = np.zeros_like(cosines)
        errors = np.zeros_like(cosines)
        for start in range(0, len(cosines), BLOCK):
            some = slice(start, start + BLOCK)
            terms = gegenbauer.polynomials(self.dimension, len(self._faded), cosines[some])
            # The many small terms are added apart, or each would bring a rounding error.
            small = np.zeros_like(sums[some])
            series = zip(terms, self._faded, self._error_terms, strict=True)
            for term, coefficient, error_term in series:
                if abs(coefficient) * len(self._faded) > self.largest:
                    sums[some] += coefficient * term
                elif coefficient:
                    small += coefficient * term
                if error_term:
                    errors[some] += error_term * term
            sums[some] += small
        return sums, np.abs(errors)

    @cached_property
    def _table(self) -> Array:
        return _shared_table(self)

    def tabulate(self) -> Array:
        """Return each cell's polynomial as (CELL_TERMS, cells), or NaN where none is accurate.

        In each cell the variable runs from 0 to 1. One more cell at each end holds NaN, for the
        cosines that rounding has taken past ±1.
        """
        nodes = (chebyshev.chebpts1(CELL_TERMS) + 1) / 2
        cosines = (np.arange(CELLS) + np.append(nodes, CHECKS)[:, None]) * (2 / CELLS) - 1
        sums, truncations = (found.reshape(-1, CELLS) for found in self._summed(cosines.ravel()))
        at_nodes, at_checks = np.split(sums, [CELL_TERMS])

        table: Array = np.asarray(
            np.linalg.solve(polynomial.polyvander(nodes, CELL_TERMS - 1), at_nodes), float
        )
        misses = np.abs(polynomial.polyvander(CHECKS, CELL_TERMS - 1) @ table - at_checks)
        errors = np.maximum(misses.max(axis=0), truncations.max(axis=0))
        table[:, errors > CELL_TOLERANCE * self.largest] = np.nan
        return np.pad(table, [(0, 0), (1, 1)], constant_values=np.nan)

    def _looked_up(self, cosines: Array) -> Array:
        """Return the series at each cosine, or NaN where the table does not have it."""
        within = cosines * (CELLS / 2)
        starts = np.floor(within)
        within -= starts
        cells = starts.astype(np.intp)
        cells += CELLS // 2 + 1

        values = self._table[-1].take(cells, mode="clip")
        for coefficients in self._table[-2::-1]:
            values *= within
            values += coefficients.take(cells, mode="clip")
        return values


_shared_table = lru_cache(SHARED_TABLES)(ZonalSeries.tabulate)


def _fade(position: Array) -> Array:
    """Return 1 up to the position ½ and 0 from 1 on, with a smooth fall between them."""
    return (1 - erf(FADE_STEEPNESS * (4 * position - 3))) / 2
