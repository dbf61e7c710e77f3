from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.risk import Prediction


class Risk(Quantity):
    """The excess risk ‖Σ^(1/2)(β̂ − β)‖², without τ²: equations (5) and (10)."""

    name = "risk"
    title = "Risk"
    symbol = "R"
    place = 3
    optional = False

    def measure(self, fit: Fit) -> Terms:
        return fit.risk

    def of_regression(self, regression: Regression) -> float:
        return regression.risk

    def predict(self, theory: Prediction) -> Terms:
        return theory.excess_risk
