"""A kernel that is computed from a table's features, and so never has to be kept.

The theory needs one eigendecomposition of the N×N matrix, of which only the eigenvalues and the
labels' coordinates stay. A trial computes just the rows that it has drawn. Whatever does need the
eigenvectors finds them again, and a process holds those of only one kernel at a time.
"""

import sys
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
from pydantic import Field

from ridgesim.common.values import counted
from ridgesim.errors import InputError
from ridgesim.model.decompose import LARGEST, standard_units
from ridgesim.model.distances import Distances
from ridgesim.model.kernel import KernelEigenvalues, KernelPopulation
from ridgesim.model.kind import Headings, Matrix, Positive, Target
from ridgesim.numerics import cost
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.numerics.tridiagonal import Eigensystem

KernelName = Literal["rbf", "laplace"]
DECOMPOSITION_COPIES = 5
"""The eigensystem's two matrices, the scores, and two to work on them."""
ENTRY_PASSES = 10
"""Turning a product of two rows into an entry takes as long as so many passes over it."""
SMALLEST = 1e-130
"""Among smaller features, the squared distance between two close rows would underflow."""
MEDIAN_DIGITS = 12
"""The median distance is rounded to so many digits, as its last bits differ between machines."""


@dataclass
class _Arrays:
    """A kernel's N×N arrays. The scores are formed when they are first wanted."""

    eigensystem: Eigensystem
    scores: Array | None = None


_last_decomposed: dict[str, _Arrays] = {}
"""The arrays of at most one kernel, by its identity. They never travel to a worker."""


def release_eigenvectors() -> None:
    """Free the N×N arrays that this process may hold for a kernel of features."""
    _last_decomposed.clear()


class FeatureKernel(KernelPopulation):
    """What `Data` gives when it has a `kernel`. Its parameters are those of `Data`."""

    kind = "data"
    arrays = ("features", "target")
    features: Matrix
    target: Target | None = None
    standardize: bool = False
    kernel: KernelName = Field(kw_only=True)
    bandwidth: Positive | None = Field(default=None, kw_only=True)
    headings: Headings | None = Field(default=None, kw_only=True)

    @classmethod
    def kinds(cls) -> dict[str, Any]:
        """List nothing, as a config reaches this class through `Data`."""
        return {}

    def check(self) -> None:
        """Refuse what shows without the kernel, which is computed only when it is needed."""
        self.require_matching_target()
        if (self.features == self.features[0]).all():
            raise InputError("no feature varies, so all the rows are the same", "features")
        peak = float(np.abs(self.features).max())
        if peak < SMALLEST and not self.standardize:
            message = f"values that are all below {SMALLEST:g} would underflow: rescale them"
            raise InputError(message, "features")
        if peak > LARGEST:
            message = f"values above {LARGEST:g} would overflow float64: rescale them"
            raise InputError(message, "features")

    @property
    def size(self) -> int:
        return len(self.features)

    @property
    def contents(self) -> str:
        features = counted(self.features.shape[1], "feature")
        return f"a kernel on {counted(self.size, 'row')} of {features}, with rank {self.rank:.0f}"

    @property
    def memory(self) -> tuple[float, float]:
        table = 8.0 * self.features.size
        return table, 2 * table + 8.0 * DECOMPOSITION_COPIES * self.size**2

    @property
    def entry_seconds(self) -> float:
        return 2 * self.features.shape[1] * cost.FLOP + ENTRY_PASSES * cost.PASS

    @property
    def decomposition_seconds(self) -> float:
        """Estimate computing the whole matrix and decomposing it, on the reference core."""
        return self.size**2 * self.entry_seconds + cost.eigendecomposition(self.size)

    @property
    def numbers(self) -> dict[str, float]:
        """Return the bandwidth, even where it was left to its default."""
        return super().numbers if self.formulas else {"bandwidth": self.width}

    @cached_property
    def width(self) -> float:
        """The bandwidth h that is used: the given one, or else the median distance."""
        if self.bandwidth is not None:
            return self.bandwidth
        median = Distances(self.features, self._units).median()
        if median == 0:
            raise InputError(
                "most pairs of rows are equal, so the median distance is 0: give a bandwidth"
            )
        return float(f"{median:.{MEDIAN_DIGITS}g}")

    @cached_property
    def _units(self) -> Array:
        """What each column is divided by. An infinite unit leaves out a constant one."""
        if not self.standardize:
            return np.ones(self.features.shape[1])
        return standard_units(self.features)

    def entries(self, rows: Indices) -> Array:
        """Return exp(−r²/(2h²)) or exp(−r/h). Each step overwrites the one before."""
        exponents = Distances(self.features, self._units).squared(rows)
        rate = 1 / self.width
        if self.kernel == "rbf":
            rate *= rate / 2
        else:
            np.sqrt(exponents, out=exponents)
        with np.errstate(over="ignore"):  # An infinite exponent gives the right entry, 0.
            exponents *= -min(rate, sys.float_info.max)  # An infinite rate would make 0·∞.
        return np.exp(exponents, out=exponents)

    def _find_eigenvalues(self) -> KernelEigenvalues:
        return self.above_noise(self._eigensystem.values, EPS, from_printing=0)

    @property
    def _eigensystem(self) -> Eigensystem:
        return self._arrays.eigensystem

    @property
    def scores(self) -> Array:
        arrays = self._arrays
        if arrays.scores is None:
            arrays.scores = self._settled_scores()
        return arrays.scores

    @property
    def _arrays(self) -> _Arrays:
        return _last_decomposed.get(self.identity) or self._decompose()

    def _decompose(self) -> _Arrays:
        """Decompose the matrix. The result takes the place of any other kernel's."""
        release_eigenvectors()
        matrix = self.entries(np.arange(self.size))
        matrix /= self.size
        return _last_decomposed.setdefault(self.identity, _Arrays(Eigensystem(matrix)))

    @cached_property
    def repeats(self) -> Indices:
        _, first_rows, groups = np.unique(
            self.features, axis=0, return_index=True, return_inverse=True
        )
        return first_rows[groups.ravel()]

    @cached_property
    def _hides_eigenvalues(self) -> bool:
        """These kernels have full rank on distinct rows, even at a very wide bandwidth."""
        return self.rank < len(np.unique(self.repeats))

    @property
    def lookalikes(self) -> Indices:
        return self.repeats
