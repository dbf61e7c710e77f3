import math

from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Mask, Quantity
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.risk import Prediction


class Bias(Quantity):
    """The excess risk that there would be without noise: equations (5) and (9)."""

    name = "bias"
    title = "Bias"
    symbol = "B"
    place = 2
    optional = False

    def measure(self, fit: Fit) -> Terms:
        return Terms(signal=fit.risk.signal)

    def of_regression(self, regression: Regression) -> float:
        """Return NaN if there is noise: one fit that is not linear in y cannot be split in two."""
        return math.nan if regression.tau else regression.risk

    def predict(self, theory: Prediction) -> Terms:
        return Terms(signal=theory.bias)

    def meets_peak(self, has_noise: Mask, misses_signal: Mask) -> Mask:
        return misses_signal
