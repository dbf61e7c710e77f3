"""What the sampler draws, and the solver is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.training_set import TrainingSet


@dataclass(frozen=True)
class TailSums:
    """Columns that are held only as the sums through which they reach equation (5).

    With s = σ/unit: `gram` = Σ s·zzᵀ and `weighted_gram` = Σ s²·zzᵀ are lower stacks, `response`
    = Σ b·z, `weighted_response` = Σ s·b·z and `energy` = Σ b². `counts[k]` of their eigenvalues
    are near `sigma[k]`.
    """

    unit: float
    gram: Array
    weighted_gram: Array
    response: Array
    weighted_response: Array
    energy: float
    sigma: Array
    counts: Array

    def scale_rows(self, scales: Array) -> None:
        """Multiply each row of every column by its entry of `scales`, which is (trials, rows)."""
        for vector in (self.response, self.weighted_response):
            vector *= scales
        for matrix in (self.gram, self.weighted_gram):
            matrix *= scales[:, :, None]
            matrix *= scales[:, None]


@dataclass(frozen=True)
class Sample:
    """A stack of designs in Σ's eigenbasis: X = z·diag(√sigma), and b = √sigma·β.

    z has shape (trials, rows, columns). Its large eigenvalues come first, in decreasing order.
    `noise` is ε, (trials, rows), if it is sampled. The solver is quicker if it knows that z is all
    `signs`, or is `turned` so that it has only as many rows as columns that are not zero.
    """

    z: Array
    sigma: Array
    b: Array
    tail: TailSums | None = None
    noise: Array | None = None
    signs: bool = False
    turned: bool = False

    def beyond(self, rows: Indices) -> tuple[Array, Array]:
        """For each n in `rows`: σₙ₊₁, and the sum of the eigenvalues from there on."""
        sigma, counts = self.sigma, np.ones_like(self.sigma)
        if self.tail:
            sigma, counts = np.append(sigma, self.tail.sigma), np.append(counts, self.tail.counts)
        order = np.argsort(-sigma)
        sigma, counts = sigma[order], counts[order]
        ends, later = np.cumsum(counts), np.append(np.cumsum((sigma * counts)[::-1])[-2::-1], 0)
        level = np.minimum(np.searchsorted(ends, rows, side="right"), len(ends) - 1)
        return sigma[level], later[level] + sigma[level] * np.maximum(ends[level] - rows, 0)


@dataclass(frozen=True)
class Stack:
    """A few trials, in the two forms that plain ridge's routes take.

    The `sample` serves the fused routes, if there is one. `training_set(k)` writes out trial k for
    the careful route. `rows(n)` is how many of the first rows of either stand for n rows.
    """

    trials: int
    sample: Sample | None
    training_set: Callable[[int], TrainingSet]
    rows: Callable[[Indices], Indices] = np.asarray

    @classmethod
    def of(cls, data: TrainingSet) -> "Stack":
        """Make a stack of one given trial. Only a diagonal, invertible Σ has the fused routes."""
        root = data.metric.root
        if root.ndim == 2 or not root.all():
            return cls(1, None, lambda _: data)

        order = np.argsort(-root, kind="stable")
        [beta] = data.beta
        with np.errstate(over="ignore"):
            z = data.x.take(order, axis=1)[None] / root[order]
            sample = Sample(z, root[order] ** 2, (root * beta)[order])
        return cls(1, sample, lambda _: data)
