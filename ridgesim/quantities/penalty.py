from ridgesim.model.terms import Terms
from ridgesim.quantities.base import Quantity
from ridgesim.solver.fit import Fit


class ChosenPenalty(Quantity):
    """The λ of each fit. It is measured wherever a trial chooses its own."""

    name = "lam"
    title = "λ"
    is_listed = False

    def measure(self, fit: Fit) -> Terms:
        return Terms(signal=fit.filters.lam[None])
