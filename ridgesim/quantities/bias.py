from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class Bias(Quantity):
    """The excess risk that there would be without noise: equations (5) and (9)."""

    name = "bias"
    title = "Bias"
    symbol = "B"
    place = 2
    optional = False
    peak_margin = None

    def measure(self, fit: Fit) -> Terms:
        return Terms(signal=fit.risk.signal)

    def predict(self, theory: Prediction) -> Terms:
        return Terms(signal=theory.bias)
