"""The theory of any problem and estimator. It is one calculation, in five steps.

1. An estimator is a mixture of ridges, and each quantity a sum over pairs of them: `pairs.py`.
2. Each penalty has an effective penalty ν: `equation.py`, solved in `roots.py` and `edge.py`.
3. At ν, the features miss some of the signal and fit some of the noise: `quadratic.py`.
4. Sampling n rows turns those two into the bias and the variance: `quadratic.py`.
5. The training error, GCV and the norm follow: `Prediction` for ridge, or else `mixtures.py`.

An ensemble repeats steps 3 to 5 for pairs of its members: `ensemble.py`.

Plain ridge at λ ≥ 0 takes the quicker formulas of `risk.py`.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ridgesim.common.lines import listed
from ridgesim.common.values import show
from ridgesim.errors import InputError
from ridgesim.estimators.base import Estimator
from ridgesim.model.problem import Problem, has_papers_formulas
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import HUGE, Array, Indices, first, objects
from ridgesim.theory import edge, mixtures, risk
from ridgesim.theory.ensemble import quadratic_of
from ridgesim.theory.equation import Root
from ridgesim.theory.mixtures import Evaluation, Mixtures
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.pairs import Ridges, Shares
from ridgesim.theory.risk import Prediction, Traces
from ridgesim.theory.roots import ridge_roots

RIDGE_FIELDS = (
    *("lam_star", "df1", "df2", "slack", "unfitted"),
    *("bias", "variance", "unshifted_bias", "unshifted_variance"),
    *("subsampled_signal", "subsampled_noise"),
)
"""The fields that `_ridge_fields` gives, in its order."""


@dataclass(frozen=True)
class GeneralPrediction(Prediction):
    """The theory at points of any kind. `slack` is n − F, as in `quadratic.py`.

    Attributes
    ----------
    unfitted
        1 − Tr H/n, for ridge's hat matrix H.
    unshifted_bias, unshifted_variance
        Ridge's B and V under the training covariance.
    subsampled_signal, subsampled_noise
        Ridge's terms of `Quadratic.from_subsampling`, which are 0 but for an ensemble.
    mixed
        Each point's `mixtures.Point`, or None for ridge. At such a point, only `bias` and
        `variance` are filled in, and the other fields are NaN.
    equivalent_penalty
        The λ at which ridge reaches as far down the spectrum.
    nearby
        The sums that were given to `on`, if it made this prediction.
    """

    model: TheoryModel
    unfitted: Array
    unshifted_bias: Array
    unshifted_variance: Array
    subsampled_signal: Array
    subsampled_noise: Array
    mixed: NDArray[Any]
    equivalent_penalty: Array
    nearby: Traces | None = None

    @property
    def _mixed_points(self) -> Indices:
        return np.flatnonzero(self.mixed)

    def on(self, traces: Traces) -> Prediction:
        """Solve every point again on the nearby sums, starting from its own roots."""
        fields: dict[str, Any] = {name: np.full_like(self.n, np.nan) for name in RIDGE_FIELDS}
        ridge = np.flatnonzero(~self.mixed.astype(bool))
        if len(ridge):
            n = self.n[ridge]
            lam = self.lam[ridge]
            near = self.lam_star[ridge]
            with np.errstate(all="ignore"):
                nu = np.where(near == 0, 0, traces.nearby_root(n, lam, near, self.model.sampling))
            _fill(fields, ridge, _ridge_fields(self.model, traces, n, lam, nu))
        for k in self._mixed_points:
            fields["bias"][k], fields["variance"][k] = self.mixed[k].value(mixtures.risk, traces)
        return replace(self, traces=lambda: traces, nearby=traces, **fields)

    @property
    def nearest_ridge(self) -> tuple[Array, Array]:
        equation = self.model.equation(self.n)
        return equation.fewer, np.maximum(self.equivalent_penalty, 0) * (equation.n / equation.rows)

    @property
    def unfitted_share(self) -> Array:
        return self.unfitted

    def _with_mixed(self, of_ridge: Terms, evaluate: Evaluation) -> Terms:
        """Fill in a quantity at the points that are not ridge."""
        terms = of_ridge.apply(np.copy)
        for k in self._mixed_points:
            signal, noise = self.mixed[k].value(evaluate, self.nearby)
            terms[k] = Terms(signal=signal, noise=noise)
        return terms

    def _with_subsampling(self, terms: Terms, factor: Array | float) -> Terms:
        """Add a multiple of what an ensemble's subsamples add."""
        if not (self.subsampled_noise > 0).any():
            return terms
        assert terms.signal is not None and terms.noise is not None
        signal = terms.signal + factor * self.subsampled_signal
        return Terms(signal=signal, noise=terms.noise + factor * self.subsampled_noise)

    @property
    def test_error(self) -> Terms:
        return self._with_mixed(self.loo, mixtures.test_error)

    @property
    def training_error(self) -> Terms:
        of_ridge = risk.training_error(self.loo, self.unfitted)
        of_ridge = self._with_subsampling(of_ridge, (1 - self.unfitted) ** 2)
        return self._with_mixed(of_ridge, mixtures.training_error)

    @property
    def gcv(self) -> Terms:
        with np.errstate(divide="ignore", invalid="ignore"):
            of_ridge = self._with_subsampling(self.loo, (1 / self.unfitted - 1) ** 2)
        return self._with_mixed(of_ridge, mixtures.gcv)

    @property
    def loo(self) -> Terms:
        """Return ridge's test error. No other estimator has the shortcut, so theirs is NaN."""
        return Terms(signal=self.unshifted_bias, noise=self.outputs + self.unshifted_variance)

    @property
    def squared_norm(self) -> Terms:
        """Return ‖β̂‖², which is NaN with random features or a pool, where it has no formula."""
        if self.model.has_features or self.model.has_pool:
            return self.loo.apply(lambda term: np.full_like(term, np.nan))
        of_ridge = risk.squared_norm(
            self._with_subsampling(self.loo, 1), self.traces(), self.n, self.lam_star
        )
        return self._with_mixed(of_ridge, mixtures.squared_norm)


def predict(
    problem: Problem, n: Array, lam: Array, estimators: NDArray[Any] | None = None
) -> Prediction:
    """Return the theory at each (n[k], lam[k], estimators[k]), or without them for ridge."""
    return predict_model(TheoryModel.of(problem), n, lam, estimators)


def predict_model(
    model: TheoryModel, n: Array, lam: Array, estimators: NDArray[Any] | None = None
) -> Prediction:
    """Return the theory at each point, as `predict` does. The model keeps its sums for reuse."""
    is_ridge = np.full(len(n), True)
    equivalent = lam
    if estimators is not None:
        pairs = list(zip(estimators, lam.tolist(), strict=True))
        is_ridge = np.array([estimator.is_ridge(penalty) for estimator, penalty in pairs], bool)
        equivalent = np.array(
            [estimator.equivalent_penalty(penalty) for estimator, penalty in pairs]
        )
    if has_papers_formulas(model.sampling, model.test) and is_ridge.all() and lam.min() >= 0:
        return risk.predict_signal(model.signal, n, lam)

    risk.require(lam <= HUGE / n, "nλ", n, lam)
    fields: dict[str, Any] = {name: np.full_like(n, np.nan) for name in RIDGE_FIELDS}
    ridge = np.flatnonzero(is_ridge)
    traces = _ridge_traces(model, n[ridge], lam[ridge])
    if len(ridge):
        _fill(fields, ridge, _solve_ridge(model, traces(), n[ridge], lam[ridge]))

    mixed = np.full(len(n), None)
    others = np.flatnonzero(~is_ridge)
    if estimators is not None and len(others):
        mixed[others] = objects(mixed_points(model, n[others], lam[others], estimators[others]))
        for k in others:
            fields["bias"][k], fields["variance"][k] = mixed[k].value(mixtures.risk)

    return GeneralPrediction(
        n=n,
        lam=lam,
        traces=traces,
        outputs=model.sampling.outputs,
        model=model,
        mixed=mixed,
        equivalent_penalty=equivalent,
        **fields,
    )


def mixed_points(
    model: TheoryModel, n: Array, lam: Array, estimators: NDArray[Any]
) -> list[mixtures.Point]:
    """Solve points whose estimator is not ridge, on sums that reach as deep as any of them."""
    largest = float(model.spectrum.at(1))
    pairs = zip(estimators, lam.tolist(), strict=True)
    depths = [estimator.depth(penalty, largest) for estimator, penalty in pairs]
    try:
        return Mixtures(model, n, min(depths)).points(n, lam, estimators)
    except risk.RangeError as error:
        deepest = int(np.argmin(depths))
        estimator = estimators[deepest]
        if not _outweighs_penalty(estimator, lam[deepest]):
            raise
        acts_like = estimator.equivalent_penalty(lam[deepest])
        raise _out_of_range(estimator, error.n, acts_like, error.what) from None


def _fill(fields: dict[str, Array], points: Indices, values: Array) -> None:
    for name, row in zip(RIDGE_FIELDS, values, strict=True):
        fields[name][points] = row


def _ridge_traces(model: TheoryModel, n: Array, lam: Array) -> Callable[[], Traces]:
    """Return a function that gives the sums for these points, which it makes only once."""

    def traces() -> Traces:
        if not len(n):
            return model.traces(float(model.spectrum.at(1)))
        if lam.min() < 0:
            return edge.traces_to_edge(model, n)
        scales = risk.least_scale(model.spectrum, model.equation(n).fewer, lam)
        return model.traces(float(scales.min()))

    return cache(traces)


def _solve_ridge(model: TheoryModel, traces: Traces, n: Array, lam: Array) -> Array:
    """Return the RIDGE_FIELDS as rows, for λ of either sign."""
    nu = np.empty_like(n)
    negative = lam < 0
    if negative.any():
        nu[negative] = edge.roots_below_zero(model, traces, n[negative], lam[negative])
    if not negative.all():
        nu[~negative] = ridge_roots(model, traces, n[~negative], lam[~negative])
    risk.require(np.isfinite(nu), "λ⋆", n, lam)

    rows = _ridge_fields(model, traces, n, lam, nu)
    found = dict(zip(RIDGE_FIELDS, rows, strict=True))
    is_exempt = (nu <= 0) | (found["slack"] == 0)  # Least squares has B = 0, and a peak V = ∞.
    risk.require(risk.representable(found["df2"] / n) | is_exempt, "the variance", n, lam)
    is_exempt |= not traces.energy.weights.any()
    risk.require(risk.representable(found["unshifted_bias"]) | is_exempt, "the bias", n, lam)
    return rows


def _ridge_fields(model: TheoryModel, traces: Traces, n: Array, lam: Array, nu: Array) -> Array:
    """Return the RIDGE_FIELDS as rows, given each point's ν."""
    least_squares = nu == 0
    degrees = traces.count(nu)
    degrees.whole[least_squares] = model.spectrum.rank
    root = model.equation(n).root(lam, nu, degrees)

    def rows(column: Any) -> Array:
        points = column[:, 0]
        part = Root(*(values[points] for values in root))
        shares = Shares(traces.trace.values, part.nu)
        found = quadratic_of(model, traces, n[points], part, shares, Ridges())
        df2 = np.where(least_squares[points], part.df, found.df2)
        unfitted = found.root.spare_rows / n[points]
        errors = [*found.risk, *found.unshifted, *found.from_subsampling]
        return np.array([part.nu, part.df, df2, found.slack, unfitted, *errors])

    with np.errstate(all="ignore"):
        return risk.in_blocks(rows, np.arange(len(n)), len(traces.trace))  # type: ignore[arg-type]


def nearest_ridge(problem: Problem, theory: Prediction) -> Prediction:
    """Return the theory of the plain ridge that is most like each point of `theory`.

    The user did not give that ridge's n and λ, so a refusal names the point that it stands for.
    """
    if type(theory) is Prediction:
        return theory
    n, lam = theory.nearest_ridge
    try:
        return risk.predict(problem, n, lam)
    except risk.RangeError as error:
        k = int(np.argmax((n == error.n) & (lam == error.lam)))
        estimator = _deciding_estimator(theory, k)
        if estimator is None:
            raise risk.RangeError(error.what, theory.n[k], theory.lam[k]) from None
        raise _out_of_range(estimator, theory.n[k], lam[k], error.what) from None


def _out_of_range(estimator: Estimator, n: float, acts_like: float, what: str) -> InputError:
    """Blame an estimator's own parameters for a value that float64 cannot hold."""
    return InputError(
        f"at n = {show(n)}, {estimator.label} acts like ridge at "
        f"λ = {acts_like:g}, where {what} is outside the range of float64: "
        f"change its {listed(list(estimator.numbers), 'or')}, or rescale Σ or the features",
        "estimator",
    )


def is_resolved(problem: Problem, nearest: Prediction) -> NDArray[np.bool_]:
    """Mark the points whose `nearest` ridge needs no eigenvalue that rounding has lost."""
    return nearest.lam_star >= risk.ABOVE_RESOLUTION * problem.spectrum.resolution


def require_resolved(problem: Problem, theory: Prediction, nearest: Prediction) -> None:
    """Refuse a point that depends on eigenvalues which are lost in a matrix's rounding."""
    k = first(~is_resolved(problem, nearest))
    if k is None:
        return
    n = show(theory.n[k])
    cause = f"the result depends on eigenvalues of {problem.spectrum.label} that rounding has lost"
    # The margin keeps λ large enough once it is rounded to one digit.
    enough = f"{1.5 * risk.ABOVE_RESOLUTION * problem.spectrum.resolution:.1g}"
    estimator = _deciding_estimator(theory, k)
    if estimator is None:
        raise InputError(
            f"at n = {n} and λ = {theory.lam[k]:g} {cause}: raise λ to {enough}, or lower n",
            "lambda",
        )
    raise InputError(
        f"at n = {n}, {estimator.label} acts like ridge at λ = {nearest.lam[k]:g}, where {cause}: "
        f"change its {listed(list(estimator.numbers), 'or')} until it acts like λ = {enough}, "
        "or lower n",
        "estimator",
    )


def _deciding_estimator(theory: Prediction, k: int) -> Estimator | None:
    """Return point k's estimator if its own parameters, such as a threshold, outweigh its λ."""
    if not isinstance(theory, GeneralPrediction) or theory.mixed[k] is None:
        return None
    estimator: Estimator = theory.mixed[k].estimator
    return estimator if _outweighs_penalty(estimator, theory.lam[k]) else None


def _outweighs_penalty(estimator: Estimator, lam: float) -> bool:
    from_parameters = estimator.equivalent_penalty(float(lam)) - lam
    return bool(estimator.numbers and from_parameters > abs(lam))
