"""The eigenvalues and eigenvectors of XXᵀ, from which a fit at any penalty is a sum."""

from abc import ABC, abstractmethod
from functools import cached_property

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.sampler.sample import ExplicitDesign, Sample
from ridgesim.solver.pivoted import Pivoted

GRAM_TRUSTED = 1e-8
"""`gram_error` is a bound and not an estimate, so it needs less margin than the risk's routes."""
GRADED = 1e5
"""From this condition number, an ordinary SVD leaves the small singular vectors too few digits."""


class Eigensystem(ABC):
    """For a stack of designs of rank r: XXᵀ = U·diag(values)·Uᵀ, and UᵀXβ = `response`.

    Both are (trials, r), and the values increase. `nullity` is n − r.
    """

    values: Array
    response: Array
    nullity: int
    noise: Array | None
    """ε, if it is sampled. It needs real rows."""
    unexplained: Array | None = None
    """The part of real labels that is outside X's range. The stack is then one of outputs."""
    unspanned: Array | None = None
    """1 − Hᵢᵢ at λ = 0, if it is known exactly."""
    vector_error: Array | float = EPS
    """How far from orthonormal U may be."""
    design: ExplicitDesign | None = None
    """The one design, if this is the careful route's."""

    @property
    @abstractmethod
    def vectors(self) -> Array:
        """Uᵀ, as (trials, r, rows)."""

    def relative_resolvent(self, ridge: Array) -> Array:
        """The eigenvalues of K⁻¹ on X's range, over their largest: (trials, penalties, r)."""
        shifted = self.values[:, None] + ridge[:, None]
        return np.abs(shifted).min(axis=2, keepdims=True, initial=np.inf) / shifted

    def shrinkage(self, ridge: Array) -> Array:
        """The share of each direction that stays in the residual: (trials, penalties, r)."""
        return ridge[:, None] / (self.values[:, None] + ridge[:, None])

    def energy(self, weights: Array, outside: float) -> Terms:
        """‖My‖², where M has the eigenvalues `weights` along U, and `outside` elsewhere."""
        along = weights * self.response[:, None]
        beyond = np.zeros(1) if self.unexplained is None else outside * self.unexplained[:, None]
        signal = linalg.row_dots(along, along) + linalg.row_dots(beyond, beyond)
        if self.noise is None:
            noise = linalg.row_dots(weights, weights) + outside**2 * self.nullity
            return Terms(signal, noise + 0 * signal)
        inside, rest = self.split_noise
        inside, rest = weights * inside, outside * rest
        noise = linalg.row_dots(inside, inside) + linalg.row_dots(rest, rest)
        return Terms(
            signal, noise, 2 * (linalg.row_dots(along, inside) + (beyond * rest).sum(axis=2))
        )

    @cached_property
    def split_noise(self) -> tuple[Array, Array]:
        """Uᵀε and ε − UUᵀε, as (trials, 1, r) and (trials, 1, rows)."""
        assert self.noise is not None
        inside = self.noise[:, None] @ self.vectors.mT
        return inside, (self.noise[:, None] - inside @ self.vectors) * bool(self.nullity)


def smaller_gram(sample: Sample, rows: int) -> Array:
    """XXᵀ or XᵀX on the first rows, whichever is smaller, as a lower stack."""
    x, tail = sample.z[:, :rows] * np.sqrt(sample.sigma), sample.tail
    side = rows if tail else min(x.shape[1:])
    gram = tail.unit * tail.gram[:, :rows, :rows] if tail else np.zeros((len(x), side, side))
    linalg.add_gram(gram, x, of_columns=side < rows)
    return gram


def gram_error(sample: Sample, values: Array, shift: Array | float = 0) -> Array:
    """The relative error of the smallest of a Gram matrix's eigenvalues, with `shift` added."""
    # z has unit variance, so a whole design far smaller than √σ₁ may be round-off.
    largest, smallest = np.maximum(values[:, -1:], sample.sigma[0]), values[:, :1] + shift
    return np.where(smallest > 0, EPS * largest / smallest, np.inf)


class GramEigensystem(Eigensystem):
    """From the smaller Gram matrix: quick, and as accurate as that is well conditioned."""

    def __init__(self, sample: Sample, rows: int, n: int) -> None:
        self.sample, self.rows = sample, rows
        self.noise = None if sample.noise is None else sample.noise[:, :rows]
        self.values, self._basis = linalg.eigh(smaller_gram(sample, rows))
        self.nullity, self.of_rows = n - self.values.shape[1], self.values.shape[1] == rows
        if self.of_rows:
            y = sample.z[:, :rows] @ sample.b + (
                sample.tail.response[:, :rows] if sample.tail else 0
            )
            self.response = linalg.row_dots(self._basis, y[:, None])
        else:
            self.response = np.sqrt(self.values) * (
                self._basis @ (sample.b / np.sqrt(sample.sigma))
            )
            self.vector_error = gram_error(sample, self.values)[:, :, None]

    @cached_property
    def vectors(self) -> Array:
        if self.of_rows:
            return self._basis
        x = self.sample.z[:, : self.rows] * np.sqrt(self.sample.sigma)
        return (self._basis / np.sqrt(self.values)[:, :, None]) @ x.mT

    def error(self, ridge: Array, through_kernel: bool) -> Array:
        """The relative error, (trials, penalties), of a quantity that is computed from this.

        One that sees XXᵀ only `through_kernel` K = XXᵀ + ζI is helped by the penalty.
        """
        helped = through_kernel and self.of_rows and not self.nullity
        return gram_error(self.sample, self.values, ridge if helped else 0 * ridge)


class PivotedEigensystem(Eigensystem):
    """From the SVD of the pivoted route's factor, for one design however steep or singular."""

    def __init__(self, factors: Pivoted, n: int) -> None:
        space, self.design = factors.space, factors.design
        self._factors = factors
        self.noise = None if self.design.noise is None else np.atleast_2d(self.design.noise)
        right, singular, self._left = np.empty((0, 0)), np.empty(0), np.empty((0, 0))
        if space.rank:
            pivots = np.abs(space.pivots)
            right, singular, self._left = linalg.svd(
                factors.factor.T, pivots[0] > GRADED * pivots[-1]
            )
        self.right, self.singular = right[:, ::-1], singular[::-1]
        self.along = (
            space.coordinates(np.atleast_2d(self.design.beta).T[space.order]).T @ self.right
        )
        """β along each right singular vector."""
        self.values, self.response = self.singular[None] ** 2, self.along * self.singular
        self.nullity = n - space.rank

    @cached_property
    def vectors(self) -> Array:
        return (self._left[::-1] @ self._factors.left.T)[None]
