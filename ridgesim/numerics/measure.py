"""Weighted points on the eigenvalue axis, and the Gauss rules that make them few."""

from dataclasses import dataclass

import numpy as np

from ridgesim.numerics.floats import Array

ORDER = 10
SPAN = 2.5
"""A rule of ORDER nodes sums σ/(σ + x) to about 1e-13 over a range of SPAN in log σ."""
USED_UP = 1e-28
"""An orthogonal polynomial this small in its square is rounding: the points are used up."""


@dataclass(frozen=True)
class Measure:
    """Σ weights[j]·δ(values[j]), with the values in decreasing order."""

    values: Array
    weights: Array

    @classmethod
    def of(cls, *parts: tuple[Array, Array]) -> "Measure":
        """Join (values, weights) pairs: sort them, merge equal values and drop empty ones."""
        values = np.concatenate([part[0] for part in parts])
        weights = np.concatenate([part[1] for part in parts])
        if np.count_nonzero(values[1:] > values[:-1]):
            order = np.argsort(-values, kind="stable")
            values, weights = values[order], weights[order]
        if np.count_nonzero(values[1:] == values[:-1]):
            starts = np.flatnonzero(np.diff(values, prepend=np.inf))
            values = values[starts]
            weights = np.add.reduceat(weights, starts)
        has_weight = weights != 0
        if np.count_nonzero(has_weight) < len(weights):
            values, weights = values[has_weight], weights[has_weight]
        return cls(values, weights)

    @property
    def points(self) -> tuple[Array, Array]:
        return self.values, self.weights

    def __len__(self) -> int:
        return len(self.values)

    def gauss(self, order: int) -> "Measure":
        """Return the rule of at most `order` nodes that has the same first 2·order moments.

        Its nodes are the eigenvalues of the measure's Jacobi matrix, and its weights come from the
        eigenvectors' first entries (Golub–Welsch).
        """
        if len(self) <= order:
            return self
        low = self.values[-1]
        width = self.values[0] - low
        mass = self.weights.sum()
        if not width:
            return Measure(self.values[:1], np.array([mass]))

        jacobi = _jacobi_matrix((self.values - low) / width, self.weights / mass, order)
        nodes, vectors = np.linalg.eigh(jacobi)
        return Measure(low + width * np.maximum(nodes[::-1], 0), mass * vectors[0, ::-1] ** 2)

    def compressed(self, scale: float, span: float = SPAN) -> "Measure":
        """Return a few points that give the same sums of rational functions of σ/x, for x ≥ scale.

        Up to `scale` such a function is nearly a polynomial in σ, so one Gauss rule serves. Above
        that it is nearly one in log σ, over each range of `span`.
        """
        if len(self) <= 4 * ORDER * SPAN / span:
            return self  # A few rules would have as many points.
        above = int((self.values > scale).sum())
        parts = [Measure(self.values[above:], self.weights[above:]).gauss(ORDER).points]
        if not above:
            return Measure.of(*parts)

        logs = np.log(self.values[:above])
        cuts = np.searchsorted(-logs, np.arange(span - logs[0], -logs[-1], span))
        for points in zip(np.split(logs, cuts), np.split(self.weights[:above], cuts), strict=True):
            rule = Measure(*points).gauss(ORDER)
            parts.append((np.exp(rule.values), rule.weights))
        return Measure.of(*parts)


def _jacobi_matrix(x: Array, weights: Array, order: int) -> Array:
    """Return the lower triangle of the Jacobi matrix of points x whose weights add up to 1.

    The Stieltjes recurrence builds the orthonormal polynomials, each held by its values at x. It
    stops short of `order` when the points are used up, or when negative weights leave no measure.
    """
    jacobi = np.zeros((order, order))
    previous: Array | float = 0.0
    current: Array | float = 1.0
    off_diagonal = 0.0
    for k in range(order):
        following = x * current
        diagonal = float(weights.dot(following * current))
        jacobi[k, k] = diagonal
        if k + 1 == order:
            break

        following -= diagonal * current + off_diagonal * previous
        squared_norm = float(weights.dot(following * following))
        if squared_norm <= USED_UP * diagonal**2:
            return jacobi[: k + 1, : k + 1]
        off_diagonal = squared_norm**0.5
        jacobi[k + 1, k] = off_diagonal
        previous, current = current, following / off_diagonal
    return jacobi
