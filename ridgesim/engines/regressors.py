"""The part of the dense engine that fits the user's own regressors and functions."""

import numpy as np

from ridgesim.engines.base import BYTES_A_VALUE, Footprint
from ridgesim.engines.request import Fits, Request
from ridgesim.errors import InputError
from ridgesim.estimators.regressor import Regressor
from ridgesim.model.terms import Terms, Values
from ridgesim.numerics import cost
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.quantities.penalty import ChosenPenalty
from ridgesim.sampler import seeds
from ridgesim.settings.base import Draws
from ridgesim.settings.observers import observer_of
from ridgesim.solver.regression import FOR_EXACT_RISK, FOR_NORM, Regression

SECONDS_A_CALL = 2e-3
"""Scikit-learn takes about so long to check its input, fit a tiny problem and predict."""
FLOPS_AN_ENTRY = 1000
"""A guess at a fit's work for each entry of X. The runner corrects it by timing the trials."""
COPIES = 6
"""X is held so many times, as it is drawn, put in the user's columns, and copied by their code."""
SEED_LIMIT = 2**31
"""Every library takes a seed below this."""


class RegressorFits:
    """The `fits` of a request whose estimators are regressors."""

    def __init__(self, request: Request, fits: Fits, draws: Draws) -> None:
        """Plan them, and refuse a regressor whose risk could not be measured."""
        self.fits = fits
        regressors: list[Regressor] = list(dict.fromkeys(fits.estimators))
        try:
            self.observer = observer_of(request.setting, draws)
            self.observer.require_known_risk()
        except InputError as error:
            raise InputError(
                f"{regressors[0].label} cannot be used: {error}", "estimator"
            ) from None

        self.draws = self.observer.draws

        for quantity in request.quantities:
            if type(quantity).of_regression is Quantity.of_regression:
                message = f"{quantity.name} cannot be measured for {regressors[0].label}"
                raise InputError(message, quantity.name)

        reasons = [] if self.observer.tests_any_fit else [FOR_EXACT_RISK]
        reasons += [FOR_NORM for quantity in request.quantities if quantity.name == "squared_norm"]
        for regressor in regressors:
            regressor.require_outputs(self.observer.columns, self.draws.outputs)
            if reasons:
                regressor.require_linear(self.observer.columns, self.draws.outputs, reasons[0])

    def added_to(self, others: Footprint) -> Footprint:
        """Return the footprint of a trial in which these fits follow the `others`."""
        columns = self.observer.columns
        distinct = set(zip(self.fits.n, self.fits.tau, self.fits.estimators, strict=True))
        entries = columns * sum(n for n, _, _ in distinct)
        seconds = self.draws.to_draw().seconds + len(distinct) * SECONDS_A_CALL
        seconds += entries * FLOPS_AN_ENTRY * cost.FLOP

        rows = self.fits.n.max()
        if self.observer.tests_any_fit:
            rows += getattr(self.draws.spectrum, "size", 0)  # Nearly all of them may be test rows.
        values = self.draws.to_draw().values + COPIES * rows * max(columns, self.draws.columns)
        memory = max(others.memory / others.batch, BYTES_A_VALUE * values)
        return Footprint(1, float(others.seconds + seconds), float(memory))

    def measure(self, quantities: list[Quantity], stream: str, trial: int) -> Values:
        """Return each quantity as (1, fits). Fits that differ only in λ are done once."""
        first_rows = self.observer.trial(stream, trial)
        seed = int(seeds.generator(f"{stream}/regressor", trial).integers(SEED_LIMIT))
        simulated = [quantity for quantity in quantities if not isinstance(quantity, ChosenPenalty)]
        values = np.empty((len(self.fits), len(simulated)))

        for n in np.unique(self.fits.n).tolist():
            seen = first_rows(int(n))
            done: dict[tuple[Regressor, float], list[float]] = {}
            for k in np.flatnonzero(self.fits.n == n):
                method = (self.fits.estimators[k], float(self.fits.tau[k]))
                if method not in done:
                    regression = Regression(method[0], seen, method[1], seed)
                    done[method] = [quantity.of_regression(regression) for quantity in simulated]
                values[k] = done[method]

        found = {quantity.name: values[:, j] for j, quantity in enumerate(simulated)}
        found[ChosenPenalty.name] = self.fits.lam
        return {quantity.name: _at_own_tau(found[quantity.name][None]) for quantity in quantities}


def _at_own_tau(values: Array) -> Terms:
    """Hold values that were measured at each fit's own τ, and so do not change with it."""
    zero_if_known = np.where(np.isnan(values), np.nan, 0.0)
    return Terms(signal=values, noise=zero_if_known, cross=np.zeros_like(values))
