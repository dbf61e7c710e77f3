from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.ensemble import MeanOfFits
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.regression import Regression
from ridgesim.theory.risk import Prediction


class TrainingError(Quantity):
    """The mean squared residual, ‖y − Xβ̂‖²/n."""

    name = "training_error"
    title = "Training error"
    place = 4
    peak_margin = None

    def measure(self, fit: Fit) -> Terms:
        if isinstance(fit.solver, MeanOfFits):
            return fit.complete(fit.solver.training_error(fit.filters))
        return fit.from_decomposition(_mean_squared_residual, needs_only_kernel=True)

    def of_regression(self, regression: Regression) -> float:
        return regression.training_error

    def predict(self, theory: Prediction) -> Terms:
        return theory.training_error


def _mean_squared_residual(decomposition: Decomposition, filters: Filters) -> Terms:
    """Average the squared residual: the share ψ of y along X's directions, and all elsewhere."""
    psi = filters.at(decomposition.eigenvalues).psi
    squares = decomposition.squared_norm(psi, weight_outside=1)
    return squares.apply(lambda term: term / filters.n)
