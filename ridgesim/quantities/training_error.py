import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.eigensystem import Eigensystem
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class TrainingError(Quantity):
    """The mean squared residual, ‖y − Xβ̂‖²/n."""

    name, title, place = "training_error", "Training error", 4
    peak_margin = None

    def measure(self, fit: Fit) -> Terms:
        def mean_square(system: Eigensystem, ridge: Array) -> Terms:
            return system.energy(system.shrinkage(ridge), outside=1).apply(
                lambda term: term / fit.n
            )

        return fit.from_eigensystem(mean_square, through_kernel=True)

    def predict(self, theory: Prediction) -> Terms:
        """(1 − df₁/n)²·(R + τ²). It is zero for an interpolant, even where R is infinite."""
        share = theory.unfitted_share
        return theory.test_error.apply(lambda term: np.where(share != 0, term, 0) * share * share)
