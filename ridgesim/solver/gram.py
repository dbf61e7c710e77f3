"""The quick decomposition of X, from the eigenvectors of XXᵀ or XᵀX, whichever is smaller.

Forming either squares the condition number of X, so it serves only a well-conditioned design.
"""

from functools import cached_property
from typing import Self

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, SMALLEST_FLOAT, Array
from ridgesim.sampler.sample import Sample, TailSums
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.decomposition import NOTHING_OUTSIDE, Decomposition, Split
from ridgesim.solver.rounding import BACKWARD_ERROR
from ridgesim.solver.spectral import SpectralRoute, TestResiduals


class GramDecomposition(Decomposition):
    """It holds the eigenvectors as rows: Uᵀ for a wide X, and Wᵀ for a tall one."""

    def __init__(
        self,
        x: Array,
        beta: Array,
        n: int,
        *,
        noise: Array | None,
        least_scale: float,
        unexplained: Array | None = None,
        tail: TailSums | None = None,
        column_gram: Array | None = None,
        intercepts: int = 0,
    ) -> None:
        """Decompose x, (trials, rows, columns), with any further columns that are in `tail`.

        Errors are judged against an eigenvalue of at least `least_scale`, because a whole design
        that is far smaller than expected may be nothing but round-off.
        """
        self.x = x
        self.n = n
        self.noise = noise
        self.intercepts = intercepts
        _, rows, columns = x.shape
        self.is_wide = tail is not None or rows - intercepts < columns

        gram = _row_gram(x, tail) if self.is_wide else _column_gram(x, column_gram)
        self.eigenvalues, self.eigenvectors = linalg.eigh(gram)
        if self.is_wide:  # Centring gives XXᵀ one zero eigenvalue, whose direction is constant.
            self.eigenvalues = self.eigenvalues[:, intercepts:]
            self.eigenvectors = self.eigenvectors[:, intercepts:]
        self.singular_values = np.sqrt(self.eigenvalues)

        self._scale = np.maximum(self.eigenvalues[:, -1:], least_scale)
        smallest = self.eigenvalues[:, :1]
        self.condition = np.where(smallest > 0, self._scale / smallest, np.inf)  # (trials, 1)
        if not self.is_wide or intercepts:
            self.vector_error = EPS * self.condition

        self.explained = self._explained_coordinates(beta, tail)
        self.unexplained = Split(np.zeros_like(self.explained), NOTHING_OUTSIDE)
        if unexplained is not None:
            self.unexplained = self.split(unexplained)
        self.signal = Split(self.explained + self.unexplained.inside, self.unexplained.outside)

    @classmethod
    def of_sample(cls, sample: Sample, rows: int, n: int) -> Self:
        """Decompose the first rows of a whole stack. They stand for a sample of size n."""
        root = np.sqrt(sample.sigma)
        return cls(
            sample.z[:, :rows] * root,
            (sample.b / root)[None],
            n,
            noise=None if sample.noise is None else sample.noise[:, None, :rows],
            least_scale=sample.sigma[0],
            tail=sample.tail,
        )

    @classmethod
    def of_training_set(cls, data: TrainingSet, n: int) -> Self:
        """Decompose one trial, as a stack of one."""
        return cls(
            data.x[None],
            data.beta,
            n,
            noise=None if data.noise is None else data.noise[None],
            least_scale=data.round_off.deviations.max() ** 2 if data.round_off else 0,
            unexplained=None if data.unexplained is None else data.unexplained[None],
            column_gram=data.column_gram,
            intercepts=data.intercepts,
        )

    def _explained_coordinates(self, beta: Array, tail: TailSums | None) -> Array:
        """Return UᵀXβ, as (trials, outputs, r)."""
        if not self.is_wide:
            return self.singular_values[:, None] * (beta @ self.eigenvectors.mT)
        y = beta @ self.x.mT
        if tail:
            y += tail.response[:, None, : y.shape[2]]
        return y @ self.eigenvectors.mT

    @cached_property
    def left_vectors(self) -> Array:
        if self.is_wide:
            return self.eigenvectors
        return (self.eigenvectors / self.singular_values[:, :, None]) @ self.x.mT

    @cached_property
    def right_vectors(self) -> Array:
        """Wᵀ, as (trials, r, columns)."""
        if not self.is_wide:
            return self.eigenvectors
        return (self.eigenvectors / self.singular_values[:, :, None]) @ self.x

    @property
    def eigenvalue_errors(self) -> Array:
        return EPS * self._scale

    @property
    def _spans_every_row(self) -> bool:
        return self.is_wide and super()._spans_every_row

    # For a tall X, U = XW/s costs more to form than to apply.

    def _coordinates(self, y: Array) -> Array:
        if self.is_wide:
            return super()._coordinates(y)
        return y @ self.x @ self.eigenvectors.mT / self.singular_values[:, None]

    def _combination(self, coordinates: Array) -> Array:
        if self.is_wide:
            return super()._combination(coordinates)
        return coordinates / self.singular_values[:, None] @ self.eigenvectors @ self.x.mT


def _row_gram(x: Array, tail: TailSums | None) -> Array:
    """Return XXᵀ as a lower stack."""
    trials, rows, _ = x.shape
    gram = tail.unit * tail.gram[:, :rows, :rows] if tail else np.zeros((trials, rows, rows))
    linalg.add_gram(gram, x)
    return gram


def _column_gram(x: Array, known: Array | None) -> Array:
    """Return XᵀX as a lower stack."""
    if known is not None:
        return np.tril(known)[None]
    trials, _, columns = x.shape
    gram = np.zeros((trials, columns, columns))
    linalg.add_gram(gram, x, of_columns=True)
    return gram


class GramRoute(SpectralRoute):
    """The quick route for any estimator on one training set."""

    def __init__(self, data: TrainingSet, n: int) -> None:
        self.data = data
        self.n = n

    @cached_property
    def decomposition(self) -> GramDecomposition:
        return GramDecomposition.of_training_set(self.data, self.n)

    @property
    def is_decomposed(self) -> bool:
        """Whether the decomposition has been made, so that using it costs little."""
        return "decomposition" in vars(self)

    @cached_property
    def residuals(self) -> TestResiduals:
        """The test residuals. With more columns than rows, a part of β is out of reach."""
        beta = self.data.beta
        [right_vectors] = self.decomposition.right_vectors
        beta_inside = beta @ right_vectors.T
        beta_outside = np.zeros_like(beta)
        if self.decomposition.is_wide:
            beta_outside = beta - beta_inside @ right_vectors
        return TestResiduals.of(
            self.data.metric,
            right_vectors,
            self.decomposition.singular_values[0],
            beta_inside,
            beta_outside,
            self.decomposition.unexplained.inside[0],
        )

    def rounding_error(self, phi: Array, psi: Array, bias: Array) -> Array:
        """Rounding mixes large coordinates of β into the small ones that make up a small bias."""
        decomposition = self.decomposition
        [[condition]] = decomposition.condition
        risks = self.residuals.risk_of_directions
        if decomposition.is_wide:
            noise_gain = np.sqrt(risks @ (1 / decomposition.eigenvalues[0]) / self.n)
            size_of_signal = linalg.norm(self.data.metric.residuals(self.data.beta))
            size_of_fit = linalg.norm(decomposition.signal.inside) * noise_gain
            leak = BACKWARD_ERROR * (size_of_signal + size_of_fit)
        else:
            typical_missed = np.sqrt(psi**2 @ risks / len(risks))
            leak = condition * linalg.norm(self.residuals.beta_inside) * typical_missed
        return EPS * (condition + leak / np.sqrt(np.maximum(bias, SMALLEST_FLOAT)))
