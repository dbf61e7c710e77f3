"""One trial's rows of a kernel matrix G.

Repeated rows are merged: u distinct ones with counts c and mean labels ȳ have the dual coefficients
(G + ζ·diag(1/c))⁻¹ȳ. They stand in order of first appearance, so those of a smaller sample come
first, and at ζ = 0 one Cholesky factor serves every n.
"""

from functools import cached_property

import numpy as np

from ridgesim.model.kernel import KernelPopulation
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.labelled_rows import RowsAmongAll

ABOVE_ENTRY_NOISE = 2
"""From this many times the norm of the errors in G, ζ keeps G + ζI safely positive definite."""
ABOVE_SOLVER_NOISE = 20
"""Below this many times float64's rounding of the kernel's norm, ζ is lost in the arithmetic."""


class KernelDraw:
    """The rows that one trial has drawn, at its largest n.

    Attributes
    ----------
    labels
        Those of all N rows of the kernel, (outputs, N).
    noise
        ε, (outputs, n), if it is sampled.
    distinct
        The u different observations among the rows. Row i is observation `distinct[group[i]]`.
    with_all, with_itself
        The kernel between those and all N rows, (u, N), and among those, (u, u).
    """

    def __init__(
        self, kernel: KernelPopulation, labels: Array, rows: Indices, noise: Array | None
    ) -> None:
        """Merge the repeated `rows`, and get the kernel's entries for those that remain."""
        self.kernel = kernel
        self.labels = labels
        self.rows = rows
        self.noise = noise

        observations = kernel.repeats[rows]
        distinct, first_row, group = np.unique(observations, return_index=True, return_inverse=True)
        by_appearance = np.argsort(first_row)
        self.distinct = distinct[by_appearance]
        self.group = np.argsort(by_appearance)[group]

        self.with_all = kernel.entries(self.distinct)
        self.with_itself = self.with_all.take(self.distinct, axis=1)

    @cached_property
    def ridgeless_factor(self) -> Array:
        """The Cholesky factor of as many leading observations as have one."""
        return linalg.leading_cholesky(self.with_itself)


class KernelSplit:
    """The first n rows of a draw, and the rows that test a fit on them.

    Its attributes are those of the draw, cut to these rows. `test_weights`, (N,), is 0 at a row
    that is not tested, and otherwise such that a squared norm is a mean over the test rows.
    """

    def __init__(self, draw: KernelDraw, n: int, untested: Indices) -> None:
        """Take views of the draw, and weigh all of the N rows but the `untested` ones."""
        self.draw = draw
        self.kernel = draw.kernel
        self.n = n
        self.group = draw.group[:n]
        self.counts = np.bincount(self.group)
        self.size = len(self.counts)

        self.distinct = draw.distinct[: self.size]
        self.with_all = draw.with_all[: self.size]
        self.with_itself = draw.with_itself[: self.size, : self.size]
        self.labels = draw.labels[:, draw.rows[:n]]
        self.noise = None if draw.noise is None else draw.noise[:, :n]

        is_tested = np.ones(self.kernel.size)
        is_tested[untested] = 0
        self.test_weights = is_tested / is_tested.sum() ** 0.5
        self.test_labels = draw.labels * self.test_weights
        self.test_rows = RowsAmongAll(self.kernel, np.flatnonzero(is_tested))

    def means(self, values: Array) -> Array:
        """Average over the rows of each observation: (outputs, n) → (outputs, u)."""
        return np.array([np.bincount(self.group, row) for row in values]) / self.counts

    def fits_noise(self, ridge: Array | float) -> np.ndarray:
        """Say whether errors in the entries would pass for more of these rows' rank, at this ζ.

        At any larger ζ the entries are used as they are, as scikit-learn uses them.
        """
        kernel = self.kernel
        # Independent errors in n of the N rows and columns have √(n/N) of the norm of all of them.
        entry_noise = kernel.noise * (self.n * max(self.n, kernel.size)) ** 0.5
        solver_noise = EPS * kernel.levels.values[0] * kernel.size
        least = max(ABOVE_ENTRY_NOISE * entry_noise, ABOVE_SOLVER_NOISE * solver_noise)
        too_small = np.asarray(ridge) < least
        if not too_small.any():  # Finding rows that look alike is slow.
            return too_small
        return too_small & self._is_singular_but_for_rounding

    @cached_property
    def _is_singular_but_for_rounding(self) -> bool:
        if self.kernel.has_clear_rank and self.size > self.kernel.rank:
            return True
        return len(np.unique(self.kernel.lookalikes[self.distinct])) < self.size
