"""What the sampler draws, and the solver is given."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices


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


class ExplicitDesign(NamedTuple):
    """One trial with every column written out.

    `root` is a matrix F with FᵀF = Σ, or the test second moments if those differ. It is held as a
    vector if it is diagonal. An entry of X may be off by `entry_error` times its column's
    standard deviation, even where it should be zero. `noise` is ε, if it is sampled.

    With several outputs, `beta` and the vectors below have a row for each. y may have a part that
    is `unexplained` by X. The risk is then ‖F(β − β̂) + `test_unexplained`‖² + `floor`.
    """

    x: Array
    root: Array
    beta: Array
    entry_error: float = 0.0
    noise: Array | None = None
    unexplained: Array | None = None
    test_unexplained: Array | None = None
    floor: float = 0.0
    deviations: Array | None = None
    """Those of X's columns, if `root` does not give them."""
    column_gram: Array | None = None
    """XᵀX, if it is known already."""

    @property
    def column_deviations(self) -> Array:
        if self.deviations is not None:
            return self.deviations
        return self.root if self.root.ndim == 1 else linalg.column_norms(self.root)

    def measured(self, errors: Array) -> Array:
        """F times each vector along the last axis."""
        return errors * self.root if self.root.ndim == 1 else errors @ self.root.T

    def on_rows(self, rows: slice | np.ndarray) -> "ExplicitDesign":
        noise, unexplained = (
            v if v is None else v[..., rows] for v in (self.noise, self.unexplained)
        )
        return self._replace(x=self.x[rows], noise=noise, unexplained=unexplained, column_gram=None)

    def outputs(self) -> Iterator["ExplicitDesign"]:
        """The training problem of each output alone."""
        for k, beta in enumerate(np.atleast_2d(self.beta)):
            noise, unexplained = (
                v if v is None else np.atleast_2d(v)[k] for v in (self.noise, self.unexplained)
            )
            yield self._replace(beta=beta, noise=noise, unexplained=unexplained)

    def first(self, rows: int) -> "ExplicitDesign":
        return self.on_rows(slice(rows))


@dataclass(frozen=True)
class Draws:
    """A few trials, in the two forms that the solver takes.

    The `sample` serves the fast routes, if there is one. `explicit(k)` writes out trial k for the
    careful route. `rows(n)` is how many of the first rows of either stand for a sample of size n.
    """

    trials: int
    sample: Sample | None
    explicit: Callable[[int], ExplicitDesign]
    rows: Callable[[Indices], Indices] = np.asarray

    @classmethod
    def of(cls, design: ExplicitDesign) -> "Draws":
        """A design that is given. Only a diagonal, invertible Σ has the fast routes."""
        x, root, beta = design.x, design.root, design.beta
        if root.ndim == 2 or not root.all():
            return cls(1, None, lambda _: design)
        order = np.argsort(-root, kind="stable")
        with np.errstate(over="ignore"):
            z = x.take(order, axis=1)[None] / root[order]
            return cls(1, Sample(z, root[order] ** 2, (root * beta)[order]), lambda _: design)
