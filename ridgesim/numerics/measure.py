"""Weighted points on the eigenvalue axis, and the Gauss rules that make them few."""

from dataclasses import dataclass

import numpy as np

from ridgesim.numerics.floats import Array

ORDER = 10
SPAN = 2.5
"""A rule of ORDER nodes sums σ/(σ + x) to about 1e-13 over a range of SPAN in log σ."""


@dataclass(frozen=True)
class Measure:
    """Σ weights[j]·δ(values[j]), with the values in decreasing order."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, *parts: tuple[Array, Array]) -> "Measure":
        """Join (values, weights) pairs: sort them, merge equal values and drop empty ones."""
        values, weights = (np.concatenate(column) for column in zip(*parts, strict=True))
        if (values[1:] > values[:-1]).any():
            order = np.argsort(-values, kind="stable")
            values, weights = values[order], weights[order]
        if (values[1:] == values[:-1]).any():
            starts = np.flatnonzero(np.diff(values, prepend=np.inf))
            values, weights = values[starts], np.add.reduceat(weights, starts)
        kept = weights != 0
        return cls(values, weights) if kept.all() else cls(values[kept], weights[kept])

    @property
    def points(self) -> tuple[Array, Array]:
        return self.values, self.weights

    def __len__(self) -> int:
        return len(self.values)

    def gauss(self, order: int) -> "Measure":
        """The rule of at most `order` nodes with the same first 2·order moments.

        The Stieltjes recurrence stops early when the points are used up, or when negative weights
        leave no valid measure.
        """
        if len(self) <= order:
            return self
        low, width, mass = self.values[-1], self.values[0] - self.values[-1], self.weights.sum()
        if not width:
            return Measure(self.values[:1], np.array([mass]))
        x, weights = (self.values - low) / width, self.weights / mass
        previous, current = np.zeros_like(x), np.ones_like(x)
        jacobi, link, size = np.zeros((order, order)), 0.0, 0
        while True:
            following = x * current
            jacobi[size, size] = centre = (following * current) @ weights
            size += 1
            if size == order:
                break
            following -= centre * current + link * previous
            square = (following * following) @ weights
            if square <= 1e-28 * centre**2:
                break
            jacobi[size, size - 1] = link = square**0.5
            previous, current = current, following / link
        nodes, vectors = np.linalg.eigh(jacobi[:size, :size])
        return Measure(low + width * np.maximum(nodes[::-1], 0), mass * vectors[0, ::-1] ** 2)

    def compressed(self, scale: float, span: float = SPAN) -> "Measure":
        """A few points that give the same sums of rational functions of σ/x, for x ≥ scale."""
        if len(self) <= 4 * ORDER * SPAN / span:
            return self
        # Up to `scale` such a function is nearly a polynomial in σ, and above it in log σ.
        split = int((self.values > scale).sum())
        parts = [Measure(self.values[split:], self.weights[split:]).gauss(ORDER).points]
        logs = np.log(self.values[:split])
        cuts = np.searchsorted(-logs, np.arange(span - logs[0], -logs[-1], span) if split else [])
        for points in zip(np.split(logs, cuts), np.split(self.weights[:split], cuts), strict=True):
            rule = Measure(*points).gauss(ORDER)
            parts.append((np.exp(rule.values), rule.weights))
        return Measure.of(*parts)
