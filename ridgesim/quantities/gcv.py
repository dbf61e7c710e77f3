from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.ensemble import MeanOfFits
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Prediction

GCV = Declaration("`gcv: true`", needs=(Ability.FILTER,))


class GeneralisedCrossValidation(Quantity):
    """Generalised cross-validation: the training error over (1 − Tr H/n)², for the hat matrix H."""

    name = "gcv"
    title = "GCV"
    place = 5
    declaration = GCV
    peak_margin = None

    def measure(self, fit: Fit) -> Terms:
        if isinstance(fit.solver, MeanOfFits):
            return fit.complete(fit.solver.gcv(fit.filters))
        return fit.from_decomposition(_criterion, needs_only_kernel=True)

    def predict(self, theory: Prediction) -> Terms:
        return theory.gcv


def _criterion(decomposition: Decomposition, filters: Filters) -> Terms:
    """Return n·‖(I − H)y‖² over the squared trace of I − H, whose eigenvalues are ψ and 1."""
    if decomposition.nullity:
        psi = filters.at(decomposition.eigenvalues).psi
    else:  # Any factor that ψ has in every direction cancels. That gives the limit at λ = 0 too.
        psi = filters.relative_psi(decomposition.eigenvalues)
    trace = psi.sum(axis=2) + decomposition.nullity
    squares = decomposition.squared_norm(psi, weight_outside=1)
    return squares.apply(lambda term: filters.n * term / trace**2)
