"""A regressor that has been fitted to one trial, from which its quantities are measured."""

from functools import cached_property

import numpy as np

from ridgesim.estimators.regressor import Regressor
from ridgesim.numerics.floats import Array
from ridgesim.sampler.observations import Observations, TestRows

FOR_EXACT_RISK = (
    "the risk on simulated rows is measured from coefficients: use a linear regressor, or real "
    "rows with design: held_out"
)
FOR_NORM = "squared_norm is the norm of the coefficients: remove squared_norm"
"""The two reasons for which a fit must be linear."""


class Regression:
    """One `regressor`, fitted to the observations `seen` with noise of size `tau`."""

    def __init__(self, regressor: Regressor, seen: Observations, tau: float, seed: int) -> None:
        self.regressor = regressor
        self.seen = seen
        self.tau = tau
        self.y = seen.responses(tau)
        self.fitted = regressor.fit(seen.x, self.y, seed, centre=seen.has_intercept)

    @cached_property
    def test_predictions(self) -> Array:
        """Return what it predicts at real test rows, (tests, outputs)."""
        assert isinstance(self.seen.test, TestRows)
        return self.fitted.predict(self.seen.test.x)

    @cached_property
    def risk(self) -> float:
        """Return the mean squared error at a new row, without that row's own noise."""
        test = self.seen.test
        if isinstance(test, TestRows):
            return _mean_square(test.y - self.test_predictions)
        return test.risk(*self.regressor.coefficients_of(self.fitted, FOR_EXACT_RISK))

    @property
    def training_error(self) -> float:
        return _mean_square(self.y - self.fitted.predict(self.seen.x))

    @property
    def squared_norm(self) -> float:
        coefficients, _ = self.regressor.coefficients_of(self.fitted, FOR_NORM)
        return float(np.square(coefficients).sum())


def _mean_square(residuals: Array) -> float:
    """Average over the rows, and sum over the outputs."""
    return float(np.square(residuals).sum() / len(residuals))
