"""One trial's rows of a table, centred on their own means for a fit with an intercept."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.pool import Pool
from ridgesim.sampler.pool_features import BLOCK_ROWS
from ridgesim.sampler.training_set import RoundOff, TrainingSet


class CentredRows:
    """The chosen `rows` of a `pool`. A sample is the first n of them, and n must never fall.

    Attributes
    ----------
    x
        Their features less those of the first row, (rows, columns). Centring removes that shift.
    origin
        The first row's features, (columns,).
    standardizes
        Whether each sample's columns are divided by their own deviations.
    """

    def __init__(self, pool: Pool, rows: Indices, noise: Array | None) -> None:
        self.pool = pool
        self.rows = rows
        self.noise = noise
        self.x = pool.features.differences(rows)
        [self.origin] = pool.features.at(rows[:1])
        self.standardizes = bool(pool.population.parameters.get("standardize"))
        self._scatter = _GrowingScatter(self.x)
        self._moments = _GrowingSum(lambda start, stop: pool.moments(rows[start:stop]))

    def is_tall(self, n: int) -> bool:
        """Tell whether n centred rows can span all the columns."""
        return n > self.x.shape[1]

    def scatter(self, n: int) -> tuple[Array, Array]:
        """Return the means of the first n rows of x, and XᵀX about those means."""
        self._scatter.grow_to(n)
        return self._scatter.means, self._scatter.gram

    def untested(self, n: int) -> Indices:
        """Return the rows that a fit to the first n is not tested on."""
        return self.pool.design.untested(self.rows[:n])

    def mean_label(self, n: int) -> Array:
        """Return the mean of the first n labels as the user gave them, (outputs,)."""
        return np.ones(n) @ self.pool.population.given_labels.take(self.rows[:n], axis=0) / n

    def training_set(self, n: int) -> TrainingSet:
        """Move the test rows to the same origin, and centre both on the first n rows."""
        pool = self.pool
        untested = self.untested(n)
        constant, metric = pool.test_rows(untested, lambda: self._moments.until(len(untested)))
        metric = replace(metric, root=metric.root - np.outer(constant, self.origin))
        if metric.rows:
            metric = replace(metric, rows=replace(metric.rows, mean_label=self.mean_label(n)))

        noise = None if self.noise is None else self.noise[:, :n]
        unexplained = pool.unexplained(self.rows[:n])
        data = TrainingSet(self.x[:n], pool.beta, metric, None, noise, unexplained)
        means, gram = self.scatter(n) if self.is_tall(n) else (None, None)
        data = data.centred(constant, means, gram)

        round_off = RoundOff(pool.features.round_off, pool.features.deviations(data.x))
        data = replace(data, round_off=round_off)
        if not pool.features.follow_scores:
            data = replace(data, uncentred=pool.features.at(self.rows[:n]))
        if not self.standardizes:
            return data
        # A constant column goes back to the user's units, as the pool's depend on the test rows.
        return data.standardized(if_constant=pool.features.users_units)


class _GrowingSum:
    """A sum over a trial's first n rows, which takes only the new rows as n grows."""

    def __init__(self, over_rows: Callable[[int, int], Array]) -> None:
        self._over_rows = over_rows
        self._rows = 0
        self._total = np.zeros(())

    def until(self, n: int) -> Array:
        assert n >= self._rows
        self._total = self._total + self._over_rows(self._rows, n)
        self._rows = n
        return self._total


class _GrowingScatter:
    """The means of a trial's first rows, and XᵀX about them, in a form in which nothing cancels."""

    def __init__(self, x: Array) -> None:
        self._x = x
        self._rows = 0
        self.means = np.zeros(x.shape[1])
        self.gram = np.zeros(())

    def grow_to(self, n: int) -> None:
        """Take in the rows up to the n-th, in blocks that stay in cache."""
        assert n >= self._rows
        for start in range(self._rows, n, BLOCK_ROWS):
            self._add(self._x[start : min(start + BLOCK_ROWS, n)])

    def _add(self, new: Array) -> None:
        """Add the new rows' own scatter, and what the move of the mean adds."""
        new_means = np.ones(len(new)) @ new / len(new)
        centred = new - new_means
        gap = new_means - self.means
        new_share = len(new) / (self._rows + len(new))

        self.gram = self.gram + centred.T @ centred + np.outer(gap, gap * self._rows * new_share)
        self.means = self.means + new_share * gap
        self._rows += len(new)
