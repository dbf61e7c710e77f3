"""The routes for some rows of a kernel matrix G, whose features are known only through G = XXᵀ."""

from collections.abc import Callable, Sequence
from functools import cache, cached_property

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.sampler.kernel_rows import KernelSplit
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.decomposition import Decomposition, Split
from ridgesim.solver.kernel_cholesky import CholeskyRoute
from ridgesim.solver.pivoted import Pivoted
from ridgesim.solver.pivoted_svd import PivotedRoute
from ridgesim.solver.route import RiskRoute, Solver
from ridgesim.solver.spectral import SpectralRoute, TestResiduals

BREAK_EVEN = 12
"""From so many λ, one eigendecomposition is quicker than a Cholesky factor for each."""
BREAK_EVEN_WITH_VARIANCE = 3
"""The mean variance costs each Cholesky factor N more solves."""


def repays_eigenvectors(points: float, needs_mean_variance: bool) -> bool:
    """Tell whether so many points at one n are fitted sooner by one eigendecomposition."""
    return points >= (BREAK_EVEN_WITH_VARIANCE if needs_mean_variance else BREAK_EVEN)


class KernelSolver(Solver):
    """The routes by a kernel's entries, and last of all by its features, if its rank is clear."""

    def __init__(
        self, split: KernelSplit, features: Callable[[], TrainingSet], needs_variance: bool
    ) -> None:
        self.n = split.n
        self.test_rows = split.test_rows
        self._needs_mean_variance = needs_variance and split.noise is None
        self._by_cholesky = CholeskyRoute(split, needs_variance)
        self._by_eigenvectors = EigenvectorRoute(split, needs_variance)
        self._by_features: list[SpectralRoute] = []
        if split.kernel.has_clear_rank:
            self._by_features.append(PivotedRoute(cache(lambda: Pivoted(features())), split.n))

    def risk_routes(self, trial: int, points: int) -> Sequence[RiskRoute]:
        if repays_eigenvectors(points, self._needs_mean_variance):
            return [self._by_eigenvectors, self._by_cholesky, *self._by_features]
        return [self._by_cholesky, self._by_eigenvectors, *self._by_features]

    def decomposition_routes(self, trial: int) -> Sequence[SpectralRoute]:
        return [self._by_eigenvectors, *self._by_features]


class KernelDecomposition(Decomposition):
    """The eigenvectors of the kernel among the distinct rows, each weighed by √count.

    An eigenvalue may be 0 or slightly negative, as the entries are used as they are.
    """

    def __init__(self, split: KernelSplit) -> None:
        """Decompose the weighted kernel, and split the labels along its eigenvectors."""
        self.rows = split
        self.n = split.n
        self.noise = None if split.noise is None else split.noise[None]
        self.root_counts = np.sqrt(split.counts)
        weighted = split.with_itself * np.outer(self.root_counts, self.root_counts)
        self.eigenvalues, [self.eigenvectors] = linalg.eigh_concurrently(weighted[None])

        # All that X cannot reach is how labels differ between the rows of one observation.
        means = split.means(split.labels)
        inside = (means * self.root_counts) @ self.eigenvectors.T
        outside = split.labels - means[:, split.group]
        self.signal = Split(inside[None], outside[None])

    @cached_property
    def left_vectors(self) -> Array:
        return (self.eigenvectors / self.root_counts)[None, :, self.rows.group]

    @property
    def eigenvalue_errors(self) -> Array:
        return EPS * self.eigenvalues[:, -1:]

    def error(self, ridge: Array, needs_only_kernel: bool) -> Array:
        nearest_pole = np.abs(self.eigenvalues + ridge[..., None]).min(axis=-1)
        return np.where(
            self.rows.fits_noise(nearest_pole), np.inf, self.eigenvalue_errors / nearest_pole
        )

    def unreached_shares(self) -> Array:
        return 1 - 1 / self.rows.counts[None, self.rows.group]


class EigenvectorRoute(SpectralRoute):
    """The route for any estimator. Unless it `needs_variance`, that is given as 0."""

    def __init__(self, split: KernelSplit, needs_variance: bool) -> None:
        self.split = split
        self.n = split.n
        self.needs_variance = needs_variance

    @cached_property
    def decomposition(self) -> KernelDecomposition:
        return KernelDecomposition(self.split)

    @cached_property
    def residuals(self) -> TestResiduals:
        """Take β = 0, so that all of y is unexplained, and use Xᵀuᵢ = sᵢwᵢ, as sᵢ may be 0."""
        decomposition = self.decomposition
        [labels_inside] = decomposition.signal.inside
        duals = decomposition.eigenvectors * decomposition.root_counts
        return TestResiduals(
            factors=(duals, self.split.with_all * self.split.test_weights),
            lengths=np.ones(1),
            beta_inside=np.zeros_like(labels_inside),
            unexplained=labels_inside,
            unreachable=self.split.test_labels,
            rows=self.split.test_rows,
        )

    def _mean_variance(self, gains: Array) -> Array:
        return super()._mean_variance(gains) if self.needs_variance else np.zeros(len(gains))

    def rounding_error(self, phi: Array, psi: Array, bias: Array) -> Array:
        """The test residual is a difference from the labels, so a tiny one has few digits."""
        nearest_pole = self.n / np.abs(phi).max(axis=1)
        cancellation = EPS * linalg.norm(self.split.test_labels) / np.sqrt(bias)
        return np.where(self.split.fits_noise(nearest_pole), np.inf, np.nan_to_num(cancellation))
