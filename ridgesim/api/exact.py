"""Exact quantities for a design that the user supplies."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from ridgesim.api.arguments import Estimators, at_least_zero, checked, one, positive, switches
from ridgesim.common.values import numeric_array, show, vector
from ridgesim.config.document import Node
from ridgesim.errors import InputError
from ridgesim.estimators import Estimator
from ridgesim.estimators.regressor import Regressor
from ridgesim.model.decompose import root_of_matrix
from ridgesim.model.precision import without_negatives
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import HUGE, Array
from ridgesim.proof.random_resolvent import resolvent_root
from ridgesim.quantities import every
from ridgesim.quantities.base import Quantity, measure
from ridgesim.sampler.sample import Stack
from ridgesim.sampler.training_set import Metric, TrainingSet
from ridgesim.solver.design import DesignSolver
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.fused import ridge_fits
from ridgesim.theory.risk import representable


@dataclass(frozen=True)
class Risk:
    """What `exact_risk` found: floats for one λ, and arrays for a sequence of them.

    Attributes
    ----------
    variance, bias, risk
        Each is a mean over the label noise, for the given X. The risk is the sum of the others.
    more
        The other quantities that were asked for, by name. Each is an attribute too.
    """

    variance: float | Array
    bias: float | Array
    risk: float | Array
    more: dict[str, float | Array] = field(default_factory=dict)

    def __getattr__(self, name: str) -> float | Array:
        if name in vars(self).get("more", ()):
            return self.more[name]
        advice = f": ask exact_risk for it with {name}=True" if name in every() else ""
        raise AttributeError(f"this Risk has no {name}{advice}")

    def __repr__(self) -> str:
        values = {"variance": self.variance, "bias": self.bias, "risk": self.risk} | self.more
        return f"Risk({', '.join(f'{name}={value!r}' for name, value in values.items())})"


def exact_risk(
    X: ArrayLike,
    sigma: ArrayLike,
    beta: ArrayLike,
    lam: ArrayLike = 0,
    tau: float = 1,
    estimator: Estimators = "ridge",
    **quantities: bool,
) -> Risk:
    """Compute the exact bias, variance and risk of ridge on a training matrix of your own.

    The fit β̂ minimises ‖y − Xb‖² + nλ‖b‖², where y = Xβ + τε. Its risk is the mean of
    (β̂ − β)ᵀΣ(β̂ − β) over the noise ε, which is equation (5) of the paper.

    Parameters
    ----------
    X
        The training features, (n, d).
    sigma
        The covariance Σ of the test inputs: its diagonal (d,), or the whole matrix (d, d).
    beta
        The true coefficients, so that y = Xβ + τε.
    lam
        One λ or a sequence. 0 gives the minimum-norm solution, and it may be negative.
    tau
        The noise's standard deviation. Every result is a mean over the noise.
    estimator
        One estimator, in any form that `predict` takes.
    **quantities
        Set `training_error`, `gcv`, `loo`, `squared_norm` or `s_min` to True to compute it too.

    Examples
    --------
    >>> found = exact_risk([[2, 0]], sigma=[1, 1], beta=[1, 1], squared_norm=True)
    >>> [round(value, 9) for value in (found.variance, found.bias, found.squared_norm)]
    [0.25, 1.0, 1.25]
    """
    x, root = _design(X, sigma)
    data = TrainingSet(x, _coefficients(beta, x)[None], Metric(root))
    noise = at_least_zero("tau", tau)
    given = checked("lam", lam, numeric_array).astype(float)
    penalties, place_of_given = np.unique(given, return_inverse=True)
    largest = np.abs(penalties).max()
    if largest > HUGE / len(x):
        raise InputError(f"lam must be at most {HUGE / len(x):g} in size, got {show(largest)}")

    fitted = one(estimator, Estimator).sized(len(x))
    wanted = _wanted(switches(quantities, exact_risk), fitted)
    found: dict[str, float | Array] = {}
    with np.errstate(over="ignore", invalid="ignore"):
        for name, terms in measure(wanted, _fits(data, penalties, fitted)).items():
            values = _at_noise(name, terms[0], noise)[place_of_given]
            found[name] = values.reshape(given.shape) if given.ndim else values.item()
    return Risk(found.pop("variance"), found.pop("bias"), found.pop("risk"), found)


def _wanted(switched_on: Mapping[str, bool], estimator: Estimator) -> list[Quantity]:
    """List the quantities to measure, and refuse any that this estimator does not have."""
    if isinstance(estimator, Regressor):
        raise InputError(
            f"exact_risk averages over the noise, which cannot be done for {estimator.label}: "
            "use simulate"
        )
    if estimator.has_optimal_parameter:
        raise InputError("time: optimal needs the theory, so exact_risk takes only a number")
    wanted = [q for q in every().values() if not q.optional or switched_on.get(q.name)]
    for quantity in wanted:
        if quantity.needs_predictions:
            raise InputError(f"{quantity.name} needs real labels and test rows: use simulate")
        reason = quantity.declaration.conflict_with(estimator.declaration)
        if reason:
            raise InputError(f"{quantity.name} does not go with {estimator.label}: {reason}")
    return wanted


def _fits(data: TrainingSet, lam: Array, estimator: Estimator) -> Iterator[Fit]:
    """Fit at each λ, in increasing order. Any negative ones come before the fused ones."""
    n = len(data.x)
    is_fused = (lam >= 0) & estimator.is_always_ridge
    if not is_fused.all():
        yield Fit(DesignSolver(data, n), Filters.of_estimator(n, lam[~is_fused], estimator))
    if is_fused.any():
        yield from ridge_fits(Stack.of(data), np.full(is_fused.sum(), n), lam[is_fused])


def _at_noise(name: str, terms: Terms, tau: float) -> Array:
    """Return a quantity's values, and refuse any that has overflowed or that τ makes underflow."""
    values = terms.at(tau)
    is_unscaled = (values == terms.at(float(tau > 0))) & ~np.isinf(values)
    if not (representable(values) | is_unscaled).all():
        raise InputError(f"the {name} is outside the range of float64: rescale X, beta or tau")
    return values


def resolvent_trace(
    X: ArrayLike, sigma: ArrayLike, zeta: float, mu: float = 0, beta: ArrayLike | None = None
) -> float:
    """Compute Tr Q·Σ^(1/2)·(ζI + μΣ + XᵀX)⁻¹·Σ^(1/2), which is Rₙ(ζ, μ; Q) in the paper's (43).

    Parameters
    ----------
    X, sigma
        As for `exact_risk`.
    zeta, mu
        ζ > 0 and μ ≥ 0.
    beta
        With it Q = θθᵀ, where β = Σ^(1/2)θ. Without it Q = I.

    Examples
    --------
    >>> round(resolvent_trace([[1, 0]], sigma=[1, 1], zeta=1), 9)
    1.5
    """
    x, root = _design(X, sigma)
    factor = resolvent_root(x, root, positive("zeta", zeta), at_least_zero("mu", mu))
    if beta is not None:
        return float(np.square(factor @ _coefficients(beta, x)).sum())
    return float(np.square(factor * root if root.ndim == 1 else factor @ root.T).sum())


def _design(design: ArrayLike, sigma: ArrayLike) -> tuple[Array, Array]:
    """Return X, (n, d), and a root of Σ: √σᵢ as (d,) if Σ is diagonal, or else L with Σ = LᵀL."""
    x = checked("X", design, numeric_array)
    stored = checked("sigma", sigma, numeric_array)
    if x.ndim != 2:
        raise InputError(f"X must have shape (n, d), but has shape {x.shape}")
    d = x.shape[1]
    if stored.shape == (d, d):
        if np.count_nonzero(stored) > np.count_nonzero(stored.diagonal()):
            return x.astype(float), root_of_matrix(stored)
        stored = stored.diagonal()
    if stored.size != d or d != max(stored.shape, default=1):
        raise InputError(
            f"sigma must have shape ({d},) or ({d}, {d}), but has shape {stored.shape}"
        )
    with Node(sigma, "sigma").blamed():
        eigenvalues = without_negatives(stored.ravel())
    return x.astype(float, copy=False), np.sqrt(eigenvalues.astype(float))


def _coefficients(beta: ArrayLike, x: Array) -> Array:
    """Read β, which has an entry for each column of X: (d,)."""
    values = checked("beta", beta, vector)
    if len(values) != x.shape[1]:
        raise InputError(f"beta has {len(values)} entries, but X has {x.shape[1]} columns")
    return values.astype(float)
