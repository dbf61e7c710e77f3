import numpy as np

from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.ensemble import MeanOfFits
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.risk import Prediction

SQUARED_NORM = Declaration("`squared_norm: true`", needs=(Ability.KNOWN_FEATURES,))


class SquaredNorm(Quantity):
    """The squared norm of the coefficients, ‖β̂‖²."""

    name = "squared_norm"
    title = "Squared norm"
    symbol = r"\|\hat\beta\|^2"
    place = 7
    declaration = SQUARED_NORM
    without_theory = "No formula for it is known with random features or held-out rows."

    def measure(self, fit: Fit) -> Terms:
        if isinstance(fit.solver, MeanOfFits):
            return fit.complete(fit.solver.squared_norm(fit.filters))
        return fit.from_decomposition(_squared_norm)

    def of_regression(self, regression: Regression) -> float:
        return regression.squared_norm

    def predict(self, theory: Prediction) -> Terms:
        return theory.squared_norm


def _squared_norm(decomposition: Decomposition, filters: Filters) -> Terms:
    """Add up β̂² over X's directions. Along each, β̂ is s·φ/n times what y has there."""
    singular_values = np.sqrt(decomposition.eigenvalues)[:, None]
    gains = singular_values * filters.at(decomposition.eigenvalues).phi / filters.n
    return decomposition.squared_norm(gains, weight_outside=0)
