"""The columns that say what is known of a point's trials in advance."""

from typing import Any, NamedTuple

import numpy as np

from ridgesim.common import columns
from ridgesim.config.case import Case
from ridgesim.engines.moments import wrong_moment
from ridgesim.model.designs import GAUSSIAN_KURTOSIS
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import Array
from ridgesim.theory import heavy_tails
from ridgesim.theory.finite_n import OMITTED_DEGREE, NextOrder, applies
from ridgesim.theory.mixture_offset import MixtureOffsets
from ridgesim.theory.moments import Moments
from ridgesim.theory.reliability import MINOR_PART, Outlook, exposed_slack, outlooks
from ridgesim.theory.risk import Prediction
from ridgesim.theory.singular_draws import rare_loss

EXPANDED_POINTS = 2**14
"""The finite-n theory takes some 2 kB a point as it works, so it takes this many at a time."""
VALIDATED_TRIALS = 100
"""Cross-validation now and then chooses a λ that is far too small, which fewer would miss."""

SINGULAR_DRAWS = "rare singular draws"
SMALLEST_EIGENVALUE = "the draw's smallest eigenvalue"
ROW_SCALES = "the rows' random scales"
"""The values of the `caveat` column. Each names what the theory leaves out."""


class FiniteN(NamedTuple):
    """The tables' `columns`, each (τ, points), and the `spreads` for an engine, (3, points)."""

    columns: dict[str, Array]
    spreads: Array


def finite_n(
    case: Case,
    problem: Problem,
    theory: Prediction,
    ridge: Prediction,
    taus: list[Array],
    is_plain: np.ndarray,
    tunings: np.ndarray,
) -> FiniteN:
    """Work out the finite-n theory. A point that is not plain is judged by its `ridge`."""
    pieces = []
    spreads = []
    for start in range(0, len(theory.n), EXPANDED_POINTS):
        some = slice(start, start + EXPANDED_POINTS)
        piece = _Expanded(case, problem, theory[some], ridge[some], is_plain[some], tunings[some])
        by_tau = [piece.columns(tau[some]) for tau in taus]
        pieces.append({name: np.array([row[name] for row in by_tau]) for name in by_tau[0]})
        spreads.append(piece.expansion.spreads)

    found = {name: np.hstack([piece[name] for piece in pieces]) for name in pieces[0]}
    for name in (columns.CAVEAT, columns.SKEWED_BY):
        if not found[name].any():
            del found[name]
    return FiniteN(found, np.hstack(spreads))


class _Expanded:
    """Some points of one model, with the finite-n theory of the nearest plain ridge at each."""

    def __init__(
        self,
        case: Case,
        problem: Problem,
        theory: Prediction,
        ridge: Prediction,
        is_plain: np.ndarray,
        tunings: np.ndarray,
    ) -> None:
        """Work out all that does not depend on τ."""
        self.case = case
        self.theory = theory
        self.ridge = ridge
        self.has_own_expansion = is_plain & applies(problem)
        self.mixture_offsets = MixtureOffsets(problem, theory, ~is_plain & ~tunings.astype(bool))
        self.is_validated = np.array([bool(each and each.criterion.optional) for each in tunings])
        """Where λ is chosen by cross-validation, and not by the true risk."""

        # These are all that is read of the model.
        self.design = problem.design
        self.spectrum = problem.spectrum
        self.features = problem.sampling.features if problem.sampling.features < np.inf else None
        self.subsample = problem.sampling.subsample
        self.unexplained = problem.sampling.unexplained
        self.is_filter = np.isnan(theory.df1)
        self.wrong_moment = wrong_moment(self.design)

        needs_fourths = self.design.kurtosis not in (GAUSSIAN_KURTOSIS, None)
        needs_fourths |= problem.averages_signs
        moments = Moments.of(ridge, problem.signal if needs_fourths else None, OMITTED_DEGREE)
        self.expansion = NextOrder(problem, ridge, moments)
        self.rare_loss = rare_loss(problem, ridge, moments)
        log_spread = heavy_tails.filter_log_spread(
            theory.bias, ridge.bias, self.expansion.bias.spread
        )
        self.filter_log_spread = np.where(self.is_filter, log_spread, 0)

    def columns(self, tau: Array) -> dict[str, Any]:
        """Return the columns at one τ for each point."""
        # What the features cannot explain of real labels acts as noise.
        noise = np.hypot(tau, np.sqrt(self.unexplained))
        known = outlooks(self.expansion, noise)
        singular = np.full(len(tau), False)
        must_meet_singular = np.full(len(tau), False)
        for name, predicted in self._bias_and_risk(noise).items():
            ordinary = known[name]
            known[name], fails = self.rare_loss.applied_to(ordinary, predicted)
            singular |= fails
            must_meet_singular |= known[name].trials_needed > ordinary.trials_needed

        found: dict[str, Any] = {}
        for name, outlook in known.items():
            # No spread is predicted off plain ridge, and the next order is no less than ridge's.
            offset, allowance = self.mixture_offsets.at(name, tau)
            allowance = np.maximum(allowance, np.nan_to_num(outlook.allowance))
            otherwise = {"offset": offset, "allowance": allowance}
            for field in ("offset", "spread", "allowance", "spread_bound"):
                found[columns.of(name, field)] = np.where(
                    self.has_own_expansion, getattr(outlook, field), otherwise.get(field, np.nan)
                )
        skewed_by = np.full(len(tau), None)
        if self.case.simulates:
            found |= self._trials_needed(known, tau)
            skewed_by[must_meet_singular & ~singular] = SINGULAR_DRAWS
        found[columns.CAVEAT] = self._caveats(singular)
        found[columns.SKEWED_BY] = skewed_by
        return found

    def _bias_and_risk(self, tau: Array) -> dict[str, Array]:
        """Return the theory of the two quantities that a singular draw raises."""
        bias = self.theory.bias
        with np.errstate(invalid="ignore"):
            return {"bias": bias, "risk": bias + tau**2 * self.theory.variance}

    def _caveats(self, singular: np.ndarray) -> np.ndarray:
        """Name what makes the theory fail at each point. It is None where nothing is known to."""
        caveats = np.full(len(singular), None)
        if self.design.scales_rows and not self.design.fixed_norm:
            caveats[:] = ROW_SCALES
        caveats[heavy_tails.filter_fails(self.filter_log_spread)] = SMALLEST_EIGENVALUE
        caveats[singular] = SINGULAR_DRAWS
        if self.wrong_moment:
            caveats[:] = self.wrong_moment
        return caveats

    def _trials_needed(self, known: dict[str, Outlook], tau: Array) -> dict[str, Array]:
        """Return each quantity's column: the most trials that any cause of heavy tails asks for."""
        from_model = self._trials_for_model(known, tau)
        like_risk = np.maximum(from_model["risk"], heavy_tails.trials_near_peak(self._slack()))
        for_tuning = np.where(self.is_validated, VALIDATED_TRIALS, 0)
        relative_penalty = self.ridge.lam_star / self.spectrum.at(1)
        point = {
            "n": self.theory.n,
            "d": self.spectrum.rank,
            "lam": self.theory.lam,
            "tau": tau,
            "random_features": self.features or np.nan,
            "subsample": self.subsample,
            columns.EQUIVALENT: self.ridge.lam,
        }

        found = {}
        for quantity in self.case.quantities:
            if not quantity.predicted:
                continue
            name = quantity.name
            for_design = heavy_tails.trials_for_t_design(self.design, name, relative_penalty)
            trials = np.max([from_model.get(name, like_risk), for_design, for_tuning], axis=0)
            has_variance = quantity.has_moment(2, point)
            found[columns.of(name, "trials_needed")] = np.where(has_variance, trials, np.inf)
        return found

    def _trials_for_model(self, known: dict[str, Outlook], tau: Array) -> dict[str, Array]:
        """Return the trials that the variance, the bias and the risk need, design aside."""
        trials = {name: outlook.trials_needed for name, outlook in known.items()}
        if self.features or self.unexplained:
            # Their bias has a part that varies as V does, so all three behave like ridge's risk.
            near_peak = heavy_tails.trials_near_peak(self._slack())
            return dict.fromkeys(trials, np.maximum(trials["risk"], near_peak))

        for_filter = heavy_tails.trials_for_filter(
            self.filter_log_spread, self.expansion.bias.spread
        )
        for_risk = np.where(self._filter_bias_moves_risk(known["variance"], tau), for_filter, 0)
        trials["bias"] = np.maximum(trials["bias"], for_filter)
        trials["risk"] = np.maximum(trials["risk"], for_risk)
        return trials

    def _filter_bias_moves_risk(self, variance: Outlook, tau: Array) -> np.ndarray:
        """Say where a filter's bias may vary enough to show beside the variance."""
        with np.errstate(all="ignore"):
            # The deviation of a log-normal bias, which is never much above ridge's own bias.
            of_bias = self.theory.bias * np.exp(self.filter_log_spread**2)
            of_bias = np.fmin(of_bias, self.ridge.bias)
            of_variance = np.nan_to_num(tau**2 * self.theory.variance * variance.spread_bound)
        return of_bias > MINOR_PART * of_variance

    def _slack(self) -> Array:
        """Return the slack that the variance feels. Random features have a peak of their own."""
        if self.features:
            return np.where(self.theory.variance > 1, self.theory.slack, np.inf)
        return exposed_slack(self.expansion, "variance")
