import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.eigensystem import Eigensystem
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class SquaredNorm(Quantity):
    """The squared norm of the coefficients, ‖β̂‖²."""

    name, title, symbol, place = "squared_norm", "Squared norm", r"\|\hat\beta\|^2", 7

    def measure(self, fit: Fit) -> Terms:
        def squared_norm(system: Eigensystem, ridge: Array) -> Terms:
            singular = np.sqrt(system.values)[:, None]
            return system.energy(1 / (singular + ridge[:, None] / singular), outside=0)

        return fit.from_eigensystem(squared_norm)

    def predict(self, theory: Prediction) -> Terms:
        """Σ σ²β²/(σ + λ⋆)² + (R + τ²)·Σ σ/(σ + λ⋆)²/n."""
        learned = theory.traces().over_squared_shift(theory.lam_star, signal=True)
        gain = theory.traces().over_squared_shift(theory.lam_star) / theory.n
        with np.errstate(over="ignore"):
            return Terms(
                signal=learned + theory.bias * gain, noise=(theory.outputs + theory.variance) * gain
            )
