"""One design a trial, drawn with its tail matched and fitted in every way that is asked for."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ridgesim.engines.base import Engine
from ridgesim.engines.footprint import are_stacked, dense_footprint
from ridgesim.engines.matching import matched_tail
from ridgesim.engines.regressors import RegressorFits
from ridgesim.engines.request import Fits, Request
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics.floats import Indices
from ridgesim.quantities.base import measure
from ridgesim.quantities.penalty import ChosenPenalty
from ridgesim.sampler.wide import SPARE_COLUMNS
from ridgesim.settings.base import DrawPlan
from ridgesim.solver.fit import Fit
from ridgesim.solver.square import is_near_peak


class Dense(Engine):
    """Plain ridge takes the fused routes, and every other fit a decomposition at its n.

    Attributes
    ----------
    fused, others
        Those two groups of fits, each sorted by n.
    regressors
        The fits that the user's own code makes on the same draw, if there are any.
    positions
        Where each of the request's fits stands, when those three groups follow one another.
    """

    name = "dense"

    def __init__(self, request: Request) -> None:
        """Sort the fits, match the tail, and ask the setting for its draws."""
        fits = request.fits
        self.quantities = request.quantities
        if fits.is_tuned.any():
            self.quantities = [*self.quantities, ChosenPenalty()]

        if _uses_square_route(request):
            request = replace(request, every_column=True)
        reduction, tail_error = matched_tail(request)
        sizes = np.unique(fits.n).astype(np.intp)
        plan = DrawPlan(
            sizes,
            reduction,
            real_rows=request.needs_real_rows,
            needs_variance=request.needs_variance,
            real_columns=bool(fits.is_regressor.any()),
            real_test_rows=request.needs_predictions,
        )
        self.draws = request.setting.draws(plan)
        self.stream = request.setting.stream(request.seed, sizes[-1])

        is_fused = request.is_plain_ridge
        needs_decomposition = any(quantity.optional for quantity in request.quantities)
        is_fused &= self.draws.fuses(fits.n[is_fused].astype(np.intp), needs_decomposition)
        order = _solving_order(fits, is_fused)
        self.fused = fits[order.fused]
        self.others = fits[order.others]
        self.positions = order.positions

        self.footprint = dense_footprint(request, self.draws, self.fused, self.others)
        self.regressors = None
        if len(order.regressors):
            self.regressors = RegressorFits(request, fits[order.regressors], self.draws)
            self.footprint = self.regressors.added_to(self.footprint)
        self.columns = {
            "columns_drawn": np.full(len(fits), reduction.columns),
            "tail_error": tail_error,
        }

    def run(self, trials: range) -> Values:
        """Measure the three groups on the same draws, and return them in the request's order."""
        parts = []
        if len(self.fused) or len(self.others):
            fits = chain(self._fused_fits(trials), self._other_fits(trials))
            parts.append(measure(self.quantities, fits))
        if self.regressors:
            [trial] = trials
            parts.append(self.regressors.measure(self.quantities, self.stream, trial))

        found = {name: Terms.joined([part[name] for part in parts], 1) for name in parts[0]}
        return {name: terms[:, self.positions] for name, terms in found.items()}

    def _fused_fits(self, trials: range) -> Iterator[Fit]:
        if len(self.fused):
            n = self.fused.n.astype(np.intp)
            yield from self.draws.fused_fits(self.stream, trials, n, self.fused.lam)

    def _other_fits(self, trials: range) -> Iterator[Fit]:
        """Fit the points that no fused route takes, at each n, after tuning any λ on the draw."""
        if not len(self.others):
            return
        if are_stacked(self.draws, self.others):
            solver_at = self.draws.stacked_solvers(self.stream, trials)
        else:
            [trial] = trials
            solver_at = self.draws.solvers(self.stream, trial)
        for n in np.unique(self.others.n).tolist():
            solver = solver_at(int(n))
            fits = self.others[np.flatnonzero(self.others.n == n)]
            lam = fits.lam.copy()
            for k in np.flatnonzero(fits.is_tuned):
                lam[k] = fits.tunings[k].best_penalty(solver, fits.estimators[k])
            yield Fit(solver, fits.filters(lam))


class _Order(NamedTuple):
    """The request's rows in each of `Dense`'s three groups, and `Dense.positions`."""

    fused: Indices
    others: Indices
    regressors: Indices
    positions: Indices


def _solving_order(fits: Fits, is_fused: np.ndarray) -> _Order:
    """Sort the fits into the groups that are solved together.

    The fused routes need distinct points, and two rules may have given the same λ.
    """
    plain = np.flatnonzero(is_fused)
    points = np.array([fits.n[plain], fits.lam[plain]])
    _, distinct, which = np.unique(points, axis=1, return_index=True, return_inverse=True)

    others = np.flatnonzero(~is_fused & ~fits.is_regressor)
    others = others[np.argsort(fits.n[others], kind="stable")]
    regressors = np.flatnonzero(fits.is_regressor)

    positions = np.empty(len(fits), np.intp)
    positions[plain] = which.ravel()
    positions[others] = len(distinct) + np.arange(len(others))
    positions[regressors] = len(distinct) + len(others) + np.arange(len(regressors))
    return _Order(plain[distinct], others, regressors, positions)


def _uses_square_route(request: Request) -> bool:
    """Tell whether to draw every column for the sake of that route, which needs them all.

    That changes the draw, so it is done only where all the fits are plain ridge.
    """
    fits = request.fits
    d = request.problem.spectrum.rank
    has_peak = is_near_peak(d, fits.n[fits.lam == 0]).any()
    holds_every_column = d <= fits.n.max() + SPARE_COLUMNS
    return bool(has_peak and holds_every_column and request.is_plain_ridge.all())
