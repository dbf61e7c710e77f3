"""A kernel matrix on N observations, as a spectrum and as a population to draw them from."""

from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ridgesim.common.values import counted
from ridgesim.errors import InputError
from ridgesim.model.decompose import ABOVE_NOISE, OUTLYING, median_of_nonzero, require_symmetric
from ridgesim.model.eigenbasis import TIE, settle_ties
from ridgesim.model.kind import Matrix, Target
from ridgesim.model.memo import Arrays, remembered
from ridgesim.model.population import Population
from ridgesim.model.precision import CLEAR_GAP, MANY_ZEROS, precision, printed_steps, printing_noise
from ridgesim.model.spectrum import Steps
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices, first
from ridgesim.numerics.tridiagonal import Eigensystem

MOST_INDEFINITE = 1e-4
"""A negative eigenvalue up to this share of the largest is taken as an error in the entries."""
NARROW_GAP = 10
"""Eigenvalues that drop so many times, to the entries' noise, leave few true ones hidden in it."""
DROWNING = 1e-8
"""Noise of more than this share of a typical diagonal entry shows in the seventh digit of a fit."""
SAME_ROW = 16
"""Two rows may be of one observation if they differ by at most so many rounding errors."""


class KernelEigenvalues(NamedTuple):
    """The eigenvalues of the matrix divided by N that stand above its `noise`, largest first.

    `resolution` is the size of the true eigenvalues that may have been lost in that noise.
    """

    values: Array
    noise: float
    resolution: float


class KernelPopulation(Population):
    """N observations that are known through a kernel. Neither it nor the target is centred."""

    def entries(self, rows: Indices) -> Array:
        """Return the kernel between some rows and all N, (rows, N)."""
        raise NotImplementedError

    @property
    def entry_seconds(self) -> float:
        """Estimate what one of those entries takes to compute, if it is not stored."""
        return 0.0

    @property
    def repeats(self) -> Indices:
        """For each row, the first that is surely the same observation, which a fit may merge."""
        raise NotImplementedError

    @property
    def lookalikes(self) -> Indices:
        """For each row, the first that the entries' precision cannot tell from it."""
        raise NotImplementedError

    @property
    def _eigensystem(self) -> Eigensystem:
        """The eigensystem of the whole matrix, divided by N."""
        raise NotImplementedError

    def _find_eigenvalues(self) -> KernelEigenvalues:
        """Decompose the matrix, and return what `above_noise` keeps of its eigenvalues."""
        raise NotImplementedError

    @property
    def stream(self) -> str:
        return f"kernel {self.size}"

    def remembered(self, what: str, compute: Callable[[], Arrays]) -> Arrays:
        """Compute something small from the eigensystem, unless an earlier plan has saved it."""
        return remembered(lambda: self.memo_name(what), compute)

    def memo_name(self, what: str = "eigenvalues") -> str:
        """Return the name under which a `Memo` keeps one such result."""
        return f"{what} of {self.identity}"

    @cached_property
    def _eigenvalues(self) -> KernelEigenvalues:
        values, noise, resolution = self.remembered("eigenvalues", self._find_eigenvalues)
        return KernelEigenvalues(values, float(noise), float(resolution))

    @cached_property
    def label_sizes(self) -> tuple[Array, float]:
        norms, unexplained = self.remembered("label sizes", self._find_label_sizes)
        return norms, float(unexplained)

    def _find_label_sizes(self) -> tuple[Array, float]:
        """Do without the eigenvectors, unless some must be chosen among equal eigenvalues."""
        values = self.levels.values
        if (values[1:] >= values[:-1] * (1 - TIE)).any():
            return super().label_sizes
        inside, outside = np.split(self._label_coordinates, [len(values)], axis=1)
        return np.linalg.norm(inside, axis=0), float(np.square(outside).sum())

    @cached_property
    def _label_coordinates(self) -> Array:
        """The labels' b along all N eigenvectors, up to their signs: (outputs, N)."""
        return self._eigensystem.coordinates(self.labels.T) / self.size**0.5

    def _fit_labels(self) -> tuple[Array, Array]:
        b, residuals = self.remembered("least squares", super()._fit_labels)
        return b, residuals

    def _settled_scores(self) -> Array:
        """Form the eigenvectors of the eigenvalues that are kept, as scores: (N, rank)."""
        values = self.levels.values
        scores = self._eigensystem.vectors(slice(len(values))).T
        scores *= self.size**0.5
        settle_ties(values.copy(), np.full_like(values, TIE), scores)
        return scores

    def above_noise(
        self, values: Array, entry_error: float, from_printing: float
    ) -> KernelEigenvalues:
        """Cut the falling `values` where noise takes over, for entries of this relative error."""
        rank, noise, resolution = self._rank_and_noise(values, entry_error, from_printing)
        return KernelEigenvalues(values[:rank], noise, resolution)

    def _rank_and_noise(
        self, values: Array, entry_error: float, from_printing: float
    ) -> tuple[int, float, float]:
        """Return the rank, the noise and the resolution, from a gap in the falling `values`."""
        solver_noise = 2 * EPS * values[0]
        seen_noise = max(solver_noise, -values[-1])
        ranks = np.arange(1, self.size + 1)
        noise_at_rank = np.maximum(np.append(values[1:], 0), seen_noise)

        # Many zeros show their noise in the negative ones. A few may all have been moved up.
        from_entries = entry_error * linalg.norm(values) / self.size**0.5
        possible_noise = max(seen_noise, ABOVE_NOISE * from_entries, from_printing)
        rounding = np.where(self.size - ranks >= MANY_ZEROS, seen_noise, possible_noise)
        explained = noise_at_rank <= ABOVE_NOISE * rounding
        with np.errstate(invalid="ignore"):  # A matrix of zeros is refused later.
            gaps = values / noise_at_rank
        if (last := first(explained & (gaps > CLEAR_GAP))) is not None:
            return last + 1, noise_at_rank[last], 0.0

        noise_is_of_entries = seen_noise > CLEAR_GAP * solver_noise
        last = first(explained & (gaps > NARROW_GAP) & (self.size - ranks >= MANY_ZEROS))
        if noise_is_of_entries and last is not None:
            return last + 1, noise_at_rank[last], noise_at_rank[last] / NARROW_GAP

        # The eigenvalues fade into the noise, and all that are positive are kept.
        return int((values > solver_noise).sum()), seen_noise, seen_noise

    @cached_property
    def levels(self) -> Steps:
        return Steps(self._eigenvalues.values)

    @property
    def noise(self) -> float:
        """How far errors in the entries may have moved an eigenvalue."""
        return self._eigenvalues.noise

    @property
    def has_clear_rank(self) -> bool:
        """Whether the eigenvalues stop well above the noise, and do not fade into it."""
        return bool(self.levels.values[-1] > CLEAR_GAP * self.noise) and not self._hides_eigenvalues

    @property
    def _hides_eigenvalues(self) -> bool:
        """Whether the noise hides true eigenvalues, however clear the gap above it."""
        raise NotImplementedError

    @property
    def resolution(self) -> float:
        if self.has_clear_rank or self.rank == self.size:
            return 0.0
        return self.noise if self._hides_eigenvalues else self._eigenvalues.resolution

    @property
    def labels(self) -> Array:
        return self.given_labels


class Kernel(KernelPopulation):
    """An N×N kernel `matrix`, whose eigenvalues divided by N are the spectrum. It is not centred.

    Parameters
    ----------
    matrix
        The kernel between each two observations. It may be singular, or a little indefinite.
    target
        A label for each observation, or several, for the `labels` signal.
    one_hot
        Take the target as class labels, and fit a column of 0 and 1 for each class.
    name
        What labels call it.

    Examples
    --------
    >>> Kernel([[2, 1], [1, 2]]).at([1, 2]).round(6).tolist()
    [1.5, 0.5]
    """

    kind = "kernel"
    arrays = ("matrix", "target")
    matrix: Matrix
    target: Target | None = None

    @classmethod
    def copies(cls, shape: tuple[int, ...]) -> tuple[float, float]:
        return 3, 6

    @property
    def size(self) -> int:
        return len(self.matrix)

    @property
    def contents(self) -> str:
        return f"a kernel on {counted(self.size, 'row')}, with rank {self.rank:.0f}"

    @cached_property
    def gram(self) -> Array:
        """The matrix in float64, and exactly symmetric."""
        require_symmetric(self.matrix, "kernel")
        matrix = self.matrix.astype(float, copy=False)
        return matrix if np.array_equal(matrix, matrix.T) else (matrix + matrix.T) / 2

    def entries(self, rows: Indices) -> Array:
        return self.gram[rows]

    @cached_property
    def _hides_eigenvalues(self) -> bool:
        """A few huge rows may make so much noise that it hides all that the others hold."""
        diagonal = np.abs(self.matrix.diagonal(), dtype=float)
        [typical] = median_of_nonzero(diagonal[:, None], np.inf)
        has_huge_rows = diagonal.max() > OUTLYING**2 * typical
        return bool(has_huge_rows and self.noise * self.size > DROWNING * typical)

    @cached_property
    def _eigensystem(self) -> Eigensystem:
        require_symmetric(self.matrix, "kernel")
        matrix = np.add(self.matrix, self.matrix.T, dtype=float, order="C")
        matrix /= 2 * self.size
        return Eigensystem(matrix)

    def _find_eigenvalues(self) -> KernelEigenvalues:
        """Find those that stand above the entries' noise, and refuse an indefinite kernel."""
        values = self._eigensystem.values
        from_printing = 0.0
        steps = printed_steps(self.matrix)
        if steps is not None:
            steps /= self.size
            lowest = self._eigensystem.vectors(slice(-MANY_ZEROS, None))
            from_printing = printing_noise(steps, values[::-1], lowest[::-1].T)
        if not -values[-1] <= max(MOST_INDEFINITE * values[0], from_printing):
            raise InputError(
                "the kernel is not positive semi-definite: its eigenvalues run from "
                f"{values[-1] * self.size:.3g} to {values[0] * self.size:.3g}"
            )
        return self.above_noise(values, precision(self.matrix), from_printing)

    @cached_property
    def scores(self) -> Array:
        scores = self._settled_scores()
        if self.target is not None:
            _ = self._label_coordinates  # They are the last thing to need the eigensystem.
        del self._eigensystem  # It is twice the size of the scores.
        return scores

    @cached_property
    def repeats(self) -> Indices:
        """Match rows that are equal, or differ by rounding and far less than from other rows."""
        firsts = self._first_within(SAME_ROW * EPS)
        diagonal = self.gram.diagonal()
        for row in np.flatnonzero(firsts != np.arange(self.size)):
            distances = diagonal + diagonal[row] - 2 * self.gram[row]
            near = distances <= CLEAR_GAP * SAME_ROW * EPS * diagonal[row]
            stands_apart = (firsts[near] == firsts[row]).all()
            if not (stands_apart or np.array_equal(self.gram[row], self.gram[firsts[row]])):
                firsts[row] = row
        return firsts

    @cached_property
    def lookalikes(self) -> Indices:
        return self._first_within(SAME_ROW * precision(self.matrix))

    def _first_within(self, share: float) -> Indices:
        """For each row, find the first whose entries differ by at most this share of its norm²."""
        gram = self.gram
        diagonal = gram.diagonal()
        tolerance = share * np.abs(diagonal)
        found = np.arange(self.size)
        for row in range(self.size):
            distances = diagonal[:row] + diagonal[row] - 2 * gram[row, :row]
            for other in np.flatnonzero(np.abs(distances) <= tolerance[row]).tolist():
                allowed = np.sqrt(tolerance) * tolerance[row] ** 0.5
                if (np.abs(gram[row] - gram[other]) <= allowed).all():
                    found[row] = found[other]
                    break
        return found
