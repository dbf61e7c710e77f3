"""What the sampler draws, and the solver is given."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.training_set import TrainingSet


@dataclass(frozen=True)
class TailSums:
    """The tail's columns, stored only as the sums through which they reach equation (5).

    With s = σ/unit, where `unit` is the eigenvalue of the tail's first column:

        gram = Σ s·zzᵀ        weighted_gram = Σ s²·zzᵀ        lower stacks, (trials, n, n)
        response = Σ b·z      weighted_response = Σ s·b·z     (trials, n)
        energy = Σ b²

    `sigma` and `counts` sketch the tail's spectrum: counts[k] of its eigenvalues are near sigma[k].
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

    z is (trials, rows, columns), with the columns of large eigenvalues first, in decreasing order.
    Any further columns are summed in `tail`. `noise` is ε, (trials, rows), if it is sampled.

    Two facts about z let the solver save work. `signs` says that every entry is ±1.
    `is_trapezoid` says that z is zero below its diagonal.
    """

    z: Array
    sigma: Array
    b: Array
    tail: TailSums | None = None
    noise: Array | None = None
    signs: bool = False
    is_trapezoid: bool = False

    def tail_after(self, n: Indices) -> tuple[Array, Array]:
        """Return σₙ₊₁ and the sum of all eigenvalues after the n-th, for each n."""
        sigma, counts = self._levels()
        last_index = np.cumsum(counts)
        trace_from_level = np.cumsum((sigma * counts)[::-1])[::-1]
        trace_after_level = np.append(trace_from_level[1:], 0)

        level = np.minimum(np.searchsorted(last_index, n, side="right"), len(sigma) - 1)
        left_in_level = np.maximum(last_index[level] - n, 0)
        return sigma[level], trace_after_level[level] + left_in_level * sigma[level]

    def _levels(self) -> tuple[Array, Array]:
        """Return the eigenvalues, largest first, and how many columns have each."""
        sigma = self.sigma
        counts = np.ones_like(sigma)
        if self.tail:
            sigma = np.append(sigma, self.tail.sigma)
            counts = np.append(counts, self.tail.counts)
        order = np.argsort(-sigma)
        return sigma[order], counts[order]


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
