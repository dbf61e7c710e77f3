"""Real observations, which can be drawn and may have labels."""

from functools import cached_property

import numpy as np

from ridgesim.errors import InputError
from ridgesim.model.empirical import Listed
from ridgesim.numerics.floats import Array


class Population(Listed):
    """The second moments of so many real observations, which can be drawn and may have labels."""

    @property
    def size(self) -> int:
        """The number of observations."""
        raise NotImplementedError

    @property
    def scores(self) -> Array:
        """Each row's z along the eigenvectors: (rows, rank), with identity second moments."""
        raise NotImplementedError

    @property
    def labels(self) -> Array:
        """The target as it is fitted: (rows, outputs)."""
        raise NotImplementedError

    @property
    def residual_freedom(self) -> float:
        """The degrees of freedom that least squares on all the rows leaves to its residuals."""
        return self.size - self.rank

    def check(self) -> None:
        """Refuse a target that does not have one row for each observation."""
        target = self.parameters.get("target")
        if target is not None and len(target) != self.size:
            message = f"the target has {len(target)} rows, the {self.arrays[0]} {self.size}"
            raise InputError(message, "target")
        super().check()

    @cached_property
    def least_squares(self) -> tuple[Array, Array]:
        """The labels' b along each eigenvector, (rank, outputs), and their residuals."""
        b = self.scores.T @ self.labels / self.size
        if self.residual_freedom <= 0:
            return b, np.zeros_like(self.labels)  # Anything else would be round-off.
        return b, self.labels - self.scores @ b
