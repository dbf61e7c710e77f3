import numpy as np

from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.decomposition import Decomposition
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.theory.risk import Traces

BELOW_SIGMA_N = 4
"""The eigenvalues that decide the spectrum's lower edge reach to about σₙ over this."""

SMALLEST_EIGENVALUE = Declaration(
    "`s_min: true`", needs=(Ability.KNOWN_FEATURES, Ability.FILTER, Ability.ONE_DESIGN)
)


class SmallestEigenvalue(Quantity):
    """The smallest non-zero eigenvalue of XᵀX/n."""

    name = "s_min"
    title = "Smallest eigenvalue"
    symbol = r"s_{\min}"
    declaration = SMALLEST_EIGENVALUE

    def measure(self, fit: Fit) -> Terms:
        smallest = fit.from_decomposition(_smallest)
        return smallest.apply(lambda term: np.where(term < np.inf, term, np.nan))

    def watched_sizes(self, problem: Problem, n: Array) -> Array:
        """Return the sizes that keep the tail true down to the lower edge, whatever λ is.

        A large penalty alone would let the tail be dropped, and s_min does not depend on it.
        """
        spectrum = problem.spectrum
        sizes = np.unique(n)
        if spectrum.rank <= sizes[-1]:
            return np.empty(0)

        # At λ = 0, these larger sample sizes have the λ⋆ that reaches so far down the spectrum.
        lam_star = spectrum.at(sizes) / BELOW_SIGMA_N
        df1 = Traces.of(problem.signal, lam_star[-1]).moment(lam_star, 1, 0)
        return np.append(sizes, df1.clip(max=spectrum.rank - 0.5))


def _smallest(decomposition: Decomposition, filters: Filters) -> Terms:
    """Return the same value at every point. It is infinite if X is zero, and so has none."""
    smallest = decomposition.eigenvalues.min(axis=1, initial=np.inf) / filters.n
    return Terms(signal=np.outer(smallest, np.ones(len(filters))))
