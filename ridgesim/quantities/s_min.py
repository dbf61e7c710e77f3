import numpy as np

from ridgesim.model.problem import Problem
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.solver.eigensystem import GRAM_TRUSTED, gram_error, smaller_gram
from ridgesim.solver.fit import Fit
from ridgesim.solver.pivoted import Pivoted
from ridgesim.theory.risk import Traces

BELOW_SIGMA_N = 4
"""The eigenvalues that decide the spectrum's lower edge reach to about σₙ over this."""


class SmallestEigenvalue(Quantity):
    """The smallest non-zero eigenvalue of XᵀX/n."""

    name, title, symbol = "s_min", "Smallest eigenvalue", r"s_{\min}"

    def measure(self, fit: Fit) -> Terms:
        smallest = np.full(fit.draws.trials, np.nan)
        if sample := fit.draws.sample:
            values = np.linalg.eigvalsh(smaller_gram(sample, fit.rows)).astype(float)
            with np.errstate(all="ignore"):
                trusted = gram_error(sample, values)[:, 0] < GRAM_TRUSTED
            smallest[trusted] = values[trusted, 0]
        for trial in np.flatnonzero(np.isnan(smallest)).tolist():
            smallest[trial] = Pivoted(fit.explicit(trial)).smallest_eigenvalue()
        return Terms(signal=np.outer(smallest / fit.n, np.ones_like(fit.ridge)))

    def watched_sizes(self, problem: Problem, n: Array) -> Array:
        """It does not depend on λ, while a large penalty alone would let the tail be dropped."""
        spectrum, sizes = problem.spectrum, np.unique(n)
        if spectrum.rank <= sizes[-1]:
            return np.empty(0)
        lam_star = spectrum.at(sizes) / BELOW_SIGMA_N
        df1 = Traces.of(problem.signal, lam_star[-1]).moment(lam_star, 1, 0)
        return np.append(sizes, df1.clip(max=spectrum.rank - 0.5))
