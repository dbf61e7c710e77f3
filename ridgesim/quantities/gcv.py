from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.eigensystem import Eigensystem
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction


class GeneralisedCrossValidation(Quantity):
    """Generalised cross-validation: the training error over (1 − Tr H/n)², for the hat matrix H."""

    name, title, place = "gcv", "GCV", 5
    peak_margin = None

    def measure(self, fit: Fit) -> Terms:
        def criterion(system: Eigensystem, ridge: Array) -> Terms:
            # At full rank I − H = ζK⁻¹, and ζ cancels. That gives the limit at λ = 0 too.
            residual = (
                system.shrinkage(ridge) if system.nullity else system.relative_resolvent(ridge)
            )
            trace = residual.sum(axis=2) + system.nullity
            return system.energy(residual, outside=1).apply(lambda term: fit.n * term / trace**2)

        return fit.from_eigensystem(criterion, through_kernel=True)

    def predict(self, theory: Prediction) -> Terms:
        return theory.test_error
