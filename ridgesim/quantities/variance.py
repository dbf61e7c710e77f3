import math

from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Mask, Quantity
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.risk import Prediction


class Variance(Quantity):
    """The part of the excess risk that is due to the noise: equations (5) and (8)."""

    name = "variance"
    title = "Variance"
    symbol = "V"
    place = 1
    optional = False

    def measure(self, fit: Fit) -> Terms:
        return Terms(noise=fit.risk.noise)

    def of_regression(self, regression: Regression) -> float:
        """Return NaN if there is noise, as the bias does."""
        return math.nan if regression.tau else 0.0

    def predict(self, theory: Prediction) -> Terms:
        return Terms(noise=theory.variance)

    def meets_peak(self, has_noise: Mask, misses_signal: Mask) -> Mask:
        return has_noise
