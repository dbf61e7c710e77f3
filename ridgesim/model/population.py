"""Real observations, which can be drawn and may have labels."""

from functools import cached_property
from typing import Any

import numpy as np
from pydantic import Field

from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.model.classes import Classes, indicators, is_text
from ridgesim.model.empirical import Listed
from ridgesim.numerics.floats import Array


class Population(Listed):
    """The second moments of so many real observations, which can be drawn and may have labels."""

    one_hot: bool = Field(default=False, kw_only=True)
    """It acts as the kind is made. The target then holds the indicators, and this is False."""

    def _matched_by_labels(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Also turn class labels into indicators, once they are lined up with their rows."""
        parameters = super()._matched_by_labels(parameters)
        target = parameters.get("target")
        one_hot = parameters.get("one_hot", False)
        if not isinstance(one_hot, bool | np.bool_):
            raise InputError(f"one_hot must be True or False, got {show(one_hot)}", "one_hot")
        if one_hot and target is None:
            raise InputError("one_hot needs a target, which holds the classes", "one_hot")
        if one_hot or is_text(target):
            return parameters | {"target": indicators(target), "one_hot": False}
        return parameters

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
    def given_labels(self) -> Array:
        """The target before any centring: (rows, outputs)."""
        return np.asarray(self.parameters["target"], float).reshape(self.size, -1)

    @cached_property
    def classes(self) -> Classes:
        """The target as classes. It is refused if it holds none."""
        return Classes(self.given_labels)

    def require_classes(self) -> Classes:
        """Refuse a target that does not hold classes."""
        return self.classes

    @property
    def residual_freedom(self) -> float:
        """The degrees of freedom that least squares on all the rows leaves to its residuals."""
        return self.size - self.rank

    def check(self) -> None:
        self.require_matching_target()
        super().check()

    def require_matching_target(self) -> None:
        """Refuse a target that does not have one row for each observation."""
        target = self.parameters.get("target")
        if target is not None and len(target) != self.size:
            message = f"the target has {len(target)} rows, the {self.arrays[0]} {self.size}"
            raise InputError(message, "target")

    @property
    def label_sizes(self) -> tuple[Array, float]:
        """The norm of the labels' b along each eigenvector, and their residuals' mean square."""
        b, residuals = self.least_squares
        return np.linalg.norm(b, axis=1), float(np.square(residuals).sum() / self.size)

    @cached_property
    def least_squares(self) -> tuple[Array, Array]:
        """The labels' b along each eigenvector, (rank, outputs), and their residuals."""
        return self._fit_labels()

    def _fit_labels(self) -> tuple[Array, Array]:
        b = self.scores.T @ self.labels / self.size
        if self.residual_freedom <= 0:
            return b, np.zeros_like(self.labels)  # Anything else would be round-off.
        return b, self.labels - self.scores @ b
