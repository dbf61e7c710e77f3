"""The columns that say what is known of a point's trials in advance."""

import numpy as np

from ridgesim import columns
from ridgesim.config.case import Case
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.theory.finite_n import Expansion, applies
from ridgesim.theory.moments import Moments
from ridgesim.theory.reliability import LEAST_SLACK, tail_weight, trials_needed
from ridgesim.theory.risk import Prediction

EXPANDED_POINTS = 2**14
"""The finite-n theory takes some 2 kB a point as it works, so it takes this many at a time."""
VALIDATED_TRIALS = 100
"""Cross-validation now and then chooses a λ that is far too small, which fewer would miss."""


def finite_n_columns(
    case: Case,
    problem: Problem,
    theory: Prediction,
    ridge: Prediction,
    taus: list[Array],
    is_plain: np.ndarray,
    tunings: np.ndarray,
) -> dict[str, Array]:
    """Each is (τ, points). A point that is not plain is judged by its nearest `ridge`."""
    signal, pieces = None if problem.design.kurtosis in (3, None) else problem.signal, []
    for start in range(0, len(theory.n), EXPANDED_POINTS):
        own = slice(start, start + EXPANDED_POINTS)
        expansion, known = (
            Expansion(problem, ridge[own], Moments.of(ridge[own], signal)),
            is_plain[own] & applies(problem),
        )
        rows = [_fluctuations(expansion, tau[own], known) for tau in taus]
        for row, tau in zip(rows, taus, strict=True) if case.simulates else ():
            row |= _trials_needed(case, problem, theory[own], expansion, tau[own], tunings[own])
        pieces.append({name: np.array([row[name] for row in rows]) for name in rows[0]})
    return {name: np.hstack([piece[name] for piece in pieces]) for name in pieces[0]}


def _fluctuations(expansion: Expansion, tau: Array, known: np.ndarray) -> dict[str, Array]:
    return {
        columns.of(quantity, name): np.where(known, values, np.nan)
        for quantity, fluctuation in expansion.at(tau).items()
        for name, values in fluctuation._asdict().items()
    }


def _trials_needed(
    case: Case,
    problem: Problem,
    theory: Prediction,
    expansion: Expansion,
    tau: Array,
    tunings: np.ndarray,
) -> dict[str, Array]:
    ridge, d = expansion.theory, problem.spectrum.rank
    needed = trials_needed(expansion, d, tau)
    # The other quantities have no predicted spread. Like the risk, they are ruled by V and B.
    own = theory if problem.features else ridge
    cautious = np.ceil(needed["risk"] * tail_weight(own, LEAST_SLACK["bias"]) ** 2)
    if problem.features or problem.real_labels:  # Their bias has a part that varies as V does.
        needed = {}
    fewest = np.array([VALIDATED_TRIALS if t and t.criterion.optional else 0 for t in tunings])
    point = {"n": theory.n, "d": d, "lam": theory.lam, "tau": tau, columns.EQUIVALENT: ridge.lam}
    point |= {"random_features": problem.features or np.nan}
    return {
        columns.of(quantity.name, "trials_needed"): np.where(
            quantity.has_moment(2, point),
            np.maximum(needed.get(quantity.name, cautious), fewest),
            np.inf,
        )
        for quantity in case.quantities
        if quantity.predicted
    }
