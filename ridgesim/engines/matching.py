"""Which columns the dense engine draws as they are, and what stands for the others."""

import numpy as np

from ridgesim.common.values import show
from ridgesim.engines.base import BYTES_A_VALUE, MOST_DRAWN, Unable
from ridgesim.engines.moments import inherits_wrong_moments
from ridgesim.engines.request import Request
from ridgesim.errors import InputError
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics.floats import Array, objects
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.search import Goal, reduce
from ridgesim.theory import general

LONGEST_SIDE = 3e5
"""A matrix with a longer side is past any machine, so it is refused before it is planned."""
LEAST_MATRICES = 4
"""A trial holds at least so many square matrices of that side."""
PATH_POINTS = 12
PATH_MARGIN = 10
"""A tuned λ may be any, so so many are checked, which reach so far past σₙ and σ₁."""


def matched_tail(request: Request) -> tuple[Reduction, Array]:
    """Return what to draw, and the relative change that it makes to the theory of each fit."""
    problem = request.problem
    fits = request.fits
    if not request.setting.has_columns:
        _require_holdable(float(fits.n.max()))
        return Reduction(0), np.zeros(len(fits))

    every_column = _needs_every_column(request)
    _require_feasible(request, every_column)
    if every_column:
        return Reduction(int(problem.spectrum.rank)), np.zeros(len(fits))

    goal = Goal(request.theory, request.ridge, request.spreads)
    more_n, more_lam = _further_points(request)
    if len(more_n):
        estimators = np.append(fits.estimators, objects([Ridge()] * len(more_n)))
        n = np.append(fits.n, more_n)
        theory = general.predict(problem, n, np.append(fits.lam, more_lam), estimators)
        goal = Goal.of(problem, theory)

    rows = request.setting.rows_of_tail(float(fits.n.max()))
    reduction, errors = reduce(problem, rows, goal, request.predicted)
    errors, further_errors = np.split(errors, [len(fits)])
    for k in np.flatnonzero(fits.is_tuned):
        errors[k] = further_errors[more_n == fits.n[k]].max(initial=errors[k])
    return reduction, errors


def _needs_every_column(request: Request) -> bool:
    """Tell whether no tail may be matched, and refuse a d that is then too large."""
    problem = request.problem
    d = problem.spectrum.rank
    causes = []
    if request.every_column:
        causes.append("tail: drawn draws every column")
    for regressor in request.fits.estimators[request.fits.is_regressor]:
        causes.append(f"{regressor.label} is fitted on every column")
    for estimator in request.fits.estimators[request.fits.lacks_best_penalty]:
        causes.append(f"{estimator.label} has no theory of its best λ, so every column is drawn")
    if problem.design.kurtosis is None:
        causes.append(f"{problem.design.label} draws every column")
    elif inherits_wrong_moments(problem.design):
        causes.append(
            f"{problem.design.label} does not have variance 1 and the kurtosis that it inherits, "
            "so until it defines its own kurtosis it draws every column"
        )
    for quantity in request.quantities:  # Only the theory can tell that a tail is close enough.
        if quantity.predicted and quantity.predict(request.theory).is_unknown.any():
            causes.append(f"the {quantity.name} has no theory here, so every column is drawn")

    if causes and d > MOST_DRAWN:
        has_key = "d" in type(problem.spectrum).model_fields
        remedy = "give a finite d" if has_key else "leave that out, or use a spectrum of finite d"
        message = f"{causes[0]}, which cannot be done at d = {show(d)}: {remedy}"
        raise InputError(message, "tail" if request.every_column else "spectrum")
    return request.setting.draws_every_column() or bool(causes)


def _require_feasible(request: Request, every_column: bool) -> None:
    """Refuse at once what no machine could hold. Planning it could take very long."""
    d = request.problem.spectrum.rank
    n = float(request.fits.n.max())
    side = min(n, d) if every_column else request.ridge.df1.max()
    features = request.problem.sampling.features
    if request.setting.rows_of_tail(n) == features:  # W is then factorised whole.
        side = max(side, min(features, d))
    _require_holdable(side)
    if n > MOST_DRAWN:
        raise Unable("is too large to simulate")


def _require_holdable(side: float) -> None:
    if side > LONGEST_SIDE:
        gigabytes = LEAST_MATRICES * BYTES_A_VALUE * side * side / 1e9
        raise Unable(f"needs over {gigabytes:,.0f} GB to simulate")


def _further_points(request: Request) -> tuple[Array, Array]:
    """Return more (n, λ) at which the matched tail must keep the theory of ridge."""
    problem = request.problem
    fits = request.fits
    sizes = [quantity.watched_sizes(problem, fits.n) for quantity in request.quantities]
    beside_peaks = fits.n[np.isinf(request.theory.variance)] + 1
    ridgeless_n = np.concatenate([*sizes, beside_peaks])

    tuned_n = np.unique(fits.n[fits.is_tuned & (fits.n < problem.spectrum.rank)])
    if not len(tuned_n):
        return ridgeless_n, np.zeros_like(ridgeless_n)
    paths = _paths(problem.spectrum, tuned_n)
    n = np.append(ridgeless_n, np.tile(tuned_n, len(paths)))
    return n, np.append(np.zeros_like(ridgeless_n), paths)


def _paths(spectrum: Spectrum, n: Array) -> Array:
    """Return values of λ from 0 to above the spectrum, with a column for each n."""
    lowest = spectrum.at(n) / PATH_MARGIN
    highest = np.full_like(n, spectrum.at(1) * PATH_MARGIN)
    return np.vstack([np.zeros_like(n), np.geomspace(lowest, highest, PATH_POINTS)])
