"""A regressor that has been fitted to one trial, from which its quantities are measured."""

from functools import cached_property

import numpy as np

from ridgesim.estimators.regressor import Predictor, Regressor
from ridgesim.numerics.floats import Array
from ridgesim.sampler.observations import Observations, Subsample, TestRows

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
        self.members = seen.members or (Subsample(rows=slice(None)),)
        self.member_fits = [self._fit(member, seed + k) for k, member in enumerate(self.members)]

    def _fit(self, member: Subsample, seed: int) -> Predictor:
        """Fit one member of an ensemble. A single fit is one member that has every row."""
        rows, weights = member
        x = self.seen.x[rows] if weights is None else self.seen.x[rows] @ weights
        return self.regressor.fit(x, self.y[rows], seed, centre=self.seen.has_intercept)

    @cached_property
    def fitted(self) -> Predictor:
        """Return the mean of the members' fits, as a function of the columns that they share."""
        pairs = zip(self.member_fits, self.members, strict=True)
        fits = [fit if weights is None else fit.after(weights) for fit, (_, weights) in pairs]
        return fits[0] if len(fits) == 1 else Predictor.mean_of(fits)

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
        risk = test.risk(*self.regressor.coefficients_of(self.fitted, FOR_EXACT_RISK))
        return risk + self.seen.null_share * self.squared_norm

    @property
    def training_error(self) -> float:
        return _mean_square(self.y - self.fitted.predict(self.seen.x))

    @property
    def squared_norm(self) -> float:
        """Return ‖β̂‖². Members with features of their own each have coefficients of their own."""
        fits = [self.regressor.coefficients_of(fit, FOR_NORM)[0] for fit in self.member_fits]
        shares = np.array(fits) / len(fits)
        share_columns = self.members[0].weights is None
        return float(np.square(shares.sum(axis=0) if share_columns else shares).sum())


def _mean_square(residuals: Array) -> float:
    """Average over the rows, and sum over the outputs."""
    return float(np.square(residuals).sum() / len(residuals))
