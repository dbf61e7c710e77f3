"""The theory alone, along n, for a model that changes with n.

Each n has a spectrum or a signal of its own. Solving them all at once is some 70 times as quick as
solving them one by one, and gives the same rows.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ridgesim.config.case import Case, Model
from ridgesim.config.parameters import SIZE_KEYS
from ridgesim.estimators.ridge import Ridge
from ridgesim.model import Design, Signal
from ridgesim.model.designs import Gaussian
from ridgesim.model.problem import Problem
from ridgesim.model.spectra import Formula
from ridgesim.numerics.floats import Array
from ridgesim.rules.given import InSampleSize
from ridgesim.runner.points import Points
from ridgesim.runner.predictions import Predictions, resolve_fits
from ridgesim.runner.sizing import noise_levels, sized_setting
from ridgesim.theory.stacked import Stacked

POINTS_AT_A_TIME = 2000
"""Each has a few hundred terms, and these then stay near the cache."""

ProblemAt = Callable[[int], Problem]
"""It gives the problem at a place along the curve, and refuses one that is wrong."""


def wants_only_ridge_theory(case: Case, designs: list[Design]) -> bool:
    """Tell whether a case asks for nothing but the predictions for ridge on a Gaussian design."""
    wants_only_theory = not case.simulates and not case.diagnostics.groups
    return wants_only_theory and designs == [Gaussian()] and case.estimators == [Ridge()]


def is_curve(case: Case, model: Model) -> bool:
    """Tell whether the model changes with n, and nothing needs each size's own `Problem`."""
    designs = case.designs_for(model.spectrum, model.signal)
    if not (model.depends_on_n and len(case.n) > 1 and wants_only_ridge_theory(case, designs)):
        return False

    for rule in case.penalties:
        with case.origins["lambda"].blamed():
            if not isinstance(rule, InSampleSize) or rule.at(np.array(case.n)).min() < 0:
                return False

    # Where rounding has lost eigenvalues, each point must be checked against them.
    sized, setting = sized_setting(case, model, Gaussian(), case.n[0])
    is_simple = not (model.observed or model.members or model.signal.is_random)
    return is_simple and setting.has_papers_theory and not sized.spectrum.resolution


def curves(case: Case, model: Model) -> Iterator[Predictions]:
    """Solve the curve in pieces of consecutive n."""
    step = max(1, POINTS_AT_A_TIME // len(case.penalties))
    for start in range(0, len(case.n), step):
        yield _curve(case, model, np.array(case.n[start : start + step]))


def _curve(case: Case, model: Model, n: Array) -> Predictions:
    sized, setting = sized_setting(case, model, Gaussian(), n[0])
    points = Points.of(case, noise_levels(case, model, sized), n, n_first=True)
    fits = resolve_fits(case, setting, points)

    sums, d = _sums(case, model, points.sizes)
    size_of_fits = np.searchsorted(points.sizes, fits.n)
    with case.origins[model.spectrum].blamed():
        theory = sums[size_of_fits].predict(d[size_of_fits], fits.n, fits.lam)
    return Predictions(case, model, sized, setting, points, fits, d[size_of_fits], theory, theory)


def _sums(case: Case, model: Model, n: Array) -> tuple[Stacked, Array]:
    """Return the sums over the spectrum and the signal at each n, and d there."""

    def problem_at(place: int) -> Problem:
        _, setting = sized_setting(case, model, Gaussian(), n[place])
        return setting.problem

    if changes_only_d(model):
        with case.origins[model.spectrum].blamed():
            d = model.spectrum.formulas["d"].at(n).round()
        if sums := truncated_sums(problem_at, model.signal, d):
            return sums, d
    return separate_sums(problem_at, n)


def changes_only_d(model: Model) -> bool:
    """Say whether each of a model's spectra and signals is a truncation of the longest."""
    changing = set(model.spectrum.formulas)
    is_truncated = isinstance(model.spectrum, Formula) and changing <= set(SIZE_KEYS)
    return is_truncated and bool(changing) and not model.signal.formulas


def truncated_sums(problem_at: ProblemAt, signal: Signal, d: Array) -> Stacked | None:
    """Return the sums at each d from the longest problem, unless it has too many terms."""
    problem_at(int(d.argmin()))  # Whatever is wrong at some d is so at the least or the greatest.
    longest = problem_at(int(d.argmax()))
    return Stacked.of_truncations(longest, signal, d)


def separate_sums(problem_at: ProblemAt, n: Array) -> tuple[Stacked, Array]:
    """Return the sums of each place's own problem, and d there."""
    problems = [problem_at(place) for place in range(len(n))]
    return Stacked.of_each(problems, n), np.array([problem.spectrum.rank for problem in problems])
