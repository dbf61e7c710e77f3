"""The decompositions of a draw on the sphere: of its kernel matrix, or of its features Z."""

from functools import cached_property

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array
from ridgesim.sampler.sphere import SphereSample
from ridgesim.solver.decomposition import Decomposition, Split
from ridgesim.solver.sphere_risk import Instability

ZERO_SINGULAR_VALUE = 16 * EPS
"""A singular value below this share of the largest is zero, as when ReLU is off at every input."""


class SphereDecomposition(Decomposition):
    """A filter φ has the map A = U·diag(`lengths`·φ/n)·Wᵀ, where `right_vectors` is Wᵀ, (r, m).

    For features the lengths are the singular values. For a kernel they are 1, and W is U.
    """

    def __init__(
        self, sample: SphereSample, eigenvalues: Array, left: Array, right: Array, lengths: Array
    ) -> None:
        self.sample = sample
        self.n = sample.n
        self.noise = None if sample.noise is None else sample.noise[None, None]
        self.eigenvalues = eigenvalues[None]
        self._left = left
        self.right_vectors = right
        self.lengths = lengths
        self.largest = eigenvalues.max(initial=0)

    @property
    def outputs(self) -> int:
        return 1

    @property
    def left_vectors(self) -> Array:
        return self._left[None]

    @cached_property
    def signal(self) -> Split:  # type: ignore[override]
        """A mean over the target is a sum over the rows of a root of T."""
        return self.split(self.sample.targets[None])

    def instability(self, inverse_norm: Array) -> Instability:
        """Say how far A may be off, given the largest of φ/n at each point."""
        raise NotImplementedError


class OfKernel(SphereDecomposition):
    """The eigenvectors of the kernel matrix."""

    def __init__(self, sample: SphereSample) -> None:
        [eigenvalues], [vectors] = linalg.eigh(sample.values.matrix.copy()[None])
        kept = slice(sample.n - sample.rank, None)  # A polynomial's other eigenvalues are zero.
        vectors = vectors[kept]
        super().__init__(sample, eigenvalues[kept], vectors, vectors, np.ones(sample.rank))

    @property
    def eigenvalue_errors(self) -> Array:
        return np.full((1, 1), EPS * self.largest + self.sample.values.error)

    def instability(self, inverse_norm: Array) -> Instability:
        in_kernel = self.sample.values.error + EPS * self.largest / np.sqrt(self.n)
        return Instability(2 * in_kernel * inverse_norm, in_kernel=in_kernel)


class OfFeatureGram(SphereDecomposition):
    """The features' quick decomposition, from ZZᵀ or ZᵀZ, whichever is smaller.

    It squares Z's condition number.
    """

    def __init__(self, sample: SphereSample) -> None:
        """Find the vectors on Z's short side, and from them the others."""
        z = sample.values.matrix
        is_wide = len(z) <= z.shape[1]
        short = z if is_wide else z.T
        [eigenvalues], [vectors] = linalg.eigh((short @ short.T)[None])
        kept = slice(len(short) - sample.rank, None)
        lengths = np.sqrt(eigenvalues[kept])
        vectors = vectors[kept]
        others = (vectors / lengths[:, None]) @ short

        left, right = (vectors, others) if is_wide else (others, vectors)
        super().__init__(sample, eigenvalues[kept], left, right, lengths)
        self.vector_error = EPS * self.largest / lengths[0] ** 2

    @property
    def eigenvalue_errors(self) -> Array:
        return np.full((1, 1), EPS * self.largest)

    def error(self, ridge: Array, needs_only_kernel: bool) -> Array:
        return np.maximum(super().error(ridge, needs_only_kernel), self.vector_error)

    def instability(self, inverse_norm: Array) -> Instability:
        relative = np.maximum(EPS * self.largest * inverse_norm, self.vector_error)
        return Instability(relative, leak=relative)


class OfFeatures(SphereDecomposition):
    """The features' careful decomposition, from the SVD of Z."""

    def __init__(self, sample: SphereSample) -> None:
        left, values, right = linalg.svd(sample.values.matrix)
        rank = min(sample.rank, int(np.sum(values > ZERO_SINGULAR_VALUE * values[0])))
        kept = np.arange(rank)[::-1]
        super().__init__(sample, values[kept] ** 2, left.T[kept], right[kept], values[kept])

    @property
    def eigenvalue_errors(self) -> Array:
        return 2 * EPS * np.sqrt(self.largest * self.eigenvalues)

    def instability(self, inverse_norm: Array) -> Instability:
        relative = 2 * EPS * np.sqrt(self.largest * inverse_norm)
        return Instability(relative, leak=relative)
