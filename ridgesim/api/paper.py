"""The paper's other results, on any spectrum. Arguments are as for `predict`."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ridgesim.api.arguments import (
    Designs,
    Numbers,
    Signals,
    Spectra,
    at_least_zero,
    checked,
    one,
    positive,
)
from ridgesim.api.calls import predict
from ridgesim.common.values import LARGEST_SIZE, show, vector
from ridgesim.config.binding import bound_cases, with_dimension
from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.errors import InputError
from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.problem import Problem
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array, first
from ridgesim.proof import dimension, random_resolvent, resolvent
from ridgesim.proof.diagnostics import Diagnostics
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.seeds import generator, stream
from ridgesim.sampler.wide import WideSampler, is_wide

PATH_COLUMNS = 10_000
PATH_ROWS = 100_000
"""The largest draw for a path, which updates a d × d matrix once for each row."""


def sequence_model(
    spectrum: Spectra, signal: Signals, n: Numbers, lam: Numbers = 0, tau: Numbers | None = None
) -> pd.DataFrame:
    """Predict, and add the noise level ω and the risk of the equivalent sequence model.

    That model, the paper's (18) to (21), observes each coefficient directly in Gaussian noise.

    Parameters
    ----------
    spectrum, signal, n, lam, tau
        As for `predict`.

    Examples
    --------
    >>> sequence_model(Isotropic(d=50), TopK(1), n=100).sequence_risk.round(9).tolist()
    [1.0]
    """
    return predict(spectrum, signal, n, lam, tau, diagnostics="sequence_model")


def bounds(
    spectrum: Spectra, signal: Signals, n: Numbers, lam: Numbers = 0, tau: Numbers | None = None
) -> pd.DataFrame:
    """Predict, and add the paper's upper bounds on the variance and the bias.

    These are (16) and (17) of Proposition 2.2. The table also has their k⋆ and the ranks (15).

    Parameters
    ----------
    spectrum, signal, n, lam, tau
        As for `predict`.

    Examples
    --------
    >>> table = bounds(PowerLaw(2), TopK(10), n=100)
    >>> bool(table.variance_theory[0] <= table.variance_bound[0])
    True
    """
    return predict(spectrum, signal, n, lam, tau, diagnostics="bounds")


def accuracy(
    spectrum: Spectra,
    signal: Signals,
    n: Numbers,
    lam: Numbers = 0,
    eta: float = Diagnostics.eta,
    order: float = Diagnostics.order,
) -> pd.DataFrame:
    """Predict, and add the size of the theory's relative error that the paper proves.

    These are the scales (28) and (29). The table also has their d_Σ, χₙ, χ′ₙ, κ, ρ and C_Σ.

    Parameters
    ----------
    spectrum, signal, n, lam
        As for `predict`.
    eta, order
        The η of equation (24), and Theorem 1's k.

    Examples
    --------
    >>> accuracy(Isotropic(d=200), TopK(1), n=100, lam=1).d_sigma.round(6).tolist()
    [200.0]
    """
    return predict(spectrum, signal, n, lam, 1, diagnostics="accuracy", eta=eta, order=order)


def limits(
    spectrum: Spectra, signal: Signals, n: Numbers, nu: Numbers = 0, tau: Numbers | None = None
) -> pd.DataFrame:
    """Predict, and add the large-n limits of λ⋆, the variance and the bias.

    These come from the paper's Theorem 5, which also gives the constant c⋆.

    Parameters
    ----------
    spectrum, signal, n, tau
        As for `predict`.
    nu
        λ = ν·σₙ, times log n for `log_power`.

    Examples
    --------
    >>> limits(PowerLaw(3), TopK(10), n=1000).variance_limit.round(9).tolist()
    [2.0]
    """
    return predict(spectrum, signal, n, {"nu": nu}, tau, diagnostics="limits")


def lambda_zero(spectrum: Spectra, m: ArrayLike) -> pd.DataFrame:
    """Find the penalty λ₀ at which Σ σᵢ/(σᵢ + λ₀) = m, the paper's (30).

    The table also has the lower and upper bounds on λ₀ from Proposition 3.2.

    Parameters
    ----------
    spectrum
        One spectrum, in any form that `predict` takes.
    m
        The values of df₁ to solve for.

    Examples
    --------
    >>> lambda_zero(Isotropic(d=30), m=[10, 15]).lam_zero.round(9).tolist()
    [2.0, 1.0]
    """
    sizes = _sizes("m", m, 1e-9)
    return pd.DataFrame({"m": sizes} | dimension.lambda_zero(_spectrum(spectrum), sizes))


def effective_dimension(spectrum: Spectra, n: ArrayLike) -> Array:
    """Return the effective dimension d_Σ(n) of the paper's (6).

    It is the least number, from n up, that bounds (σₖ + σₖ₊₁ + …)/σₖ for every k ≤ n.

    Parameters
    ----------
    spectrum
        One spectrum, in any form that `predict` takes.
    n
        The sample sizes.

    Examples
    --------
    >>> effective_dimension(Isotropic(d=30), n=[10, 50]).round(6).tolist()
    [30.0, 50.0]
    """
    sizes = _sizes("n", n, 1)
    dimension_at = dimension.EffectiveDimension(_spectrum(spectrum), sizes.max())
    return dimension_at(sizes)


def mu_star(spectrum: Spectra, n: float, zeta: float, mu: float = 0) -> float:
    """Solve for μ⋆(ζ, μ) of (44). At ζ = nλ and μ = 0 it is nλ/λ⋆.

    Parameters
    ----------
    spectrum
        One spectrum, in any form that `predict` takes.
    n
        The sample size.
    zeta, mu
        ζ > 0 and μ ≥ 0.

    Examples
    --------
    >>> round(mu_star(Isotropic(d=2), n=2, zeta=1), 9)
    1.0
    """
    sized = _spectrum(spectrum, positive("n", n))
    return resolvent.mu_star(sized, float(n), positive("zeta", zeta), at_least_zero("mu", mu))


def resolvent_equivalent(
    spectrum: Spectra, n: float, zeta: float, mu: float = 0, signal: Signals | None = None
) -> float:
    """Return R₀(ζ, μ⋆; Q), which predicts `resolvent_trace`.

    Parameters
    ----------
    spectrum, n, zeta, mu
        As for `mu_star`.
    signal
        With it Q = θθᵀ, where β = Σ^(1/2)θ. Without it Q = I.

    Examples
    --------
    >>> round(resolvent_equivalent(Isotropic(d=2), n=2, zeta=1), 9)
    1.0
    """
    sized = _spectrum(spectrum, positive("n", n))
    weights = Series(sized)
    from_null_space = 0.0
    if signal is not None:
        kind = with_dimension(one(signal, Signal), sized, n).sized(n)
        weights = kind.on(sized).times(-1)
        null_energy = kind.null_part(sized) * np.exp(weights.log_scale)
        from_null_space = null_energy / positive("zeta", zeta)
        if weights.log_total() == np.inf:
            raise InputError(f"{kind.label} has infinite ‖β‖₂, so its trace is infinite")
    star = mu_star(sized, n, zeta, mu)
    return resolvent.population_trace(weights, float(zeta), star) + float(from_null_space)


def interpolating_path(
    spectrum: Spectra,
    n: int,
    lam: float,
    mu: float = 0,
    design: Designs = "gaussian",
    seed: int = 0,
) -> pd.DataFrame:
    """Follow the proof's path (54), which adds one training set's rows one by one.

    The table has a row for each i = 0 … n.

    The column `mu` is μᵢ and `mu_line` its straight line from μ⋆ to μ. `trace` is Rᵢ(I) and
    `trace_theory` R₀(I).

    Parameters
    ----------
    spectrum
        One spectrum, with d ≤ 10,000.
    n, lam
        The number of rows, and λ > 0, so that ζ = nλ.
    mu
        Where the path should end.
    design, seed
        As for `simulate`.

    Examples
    --------
    >>> len(interpolating_path(PowerLaw(2, d=40), n=20, lam=1e-3))
    21
    """
    config = {"spectrum": spectrum, "signal": [1], "n": n, "design": design, "seed": seed}
    [case] = read_study(Node(config)).cases
    if len(case.spectra) * len(case.n) * len(case.designs) > 1:
        raise InputError("the path takes one spectrum, one n and one design")
    [case] = bound_cases(case)
    size = int(case.n[0])
    sized = _spectrum(case.spectra[0], case.n[0])
    law = case.designs[0].sized(case.n[0])
    _check_path(sized, law, size)

    zeta = size * positive("lam", lam)
    start = mu_star(sized, size, zeta, mu)
    sigma = sized.at(np.arange(sized.rank) + 1)
    z = _whitened_rows(sized, sigma, law, size, case.seed)
    path, traces = random_resolvent.interpolating_path(z, sigma, zeta, start)

    steps = np.arange(size + 1)
    predicted_trace = resolvent.population_trace(Series(sized), zeta, start)
    line = start - steps / (1 + predicted_trace)
    return pd.DataFrame(
        {"i": steps, "mu": path, "mu_line": line, "trace": traces, "trace_theory": predicted_trace}
    )


def _check_path(spectrum: Spectrum, design: Design, n: int) -> None:
    """Refuse a path that is too large, or whose rows are not independent."""
    if spectrum.rank > PATH_COLUMNS or n > PATH_ROWS:
        raise InputError(
            f"the path needs d ≤ {PATH_COLUMNS:,} and n ≤ {PATH_ROWS:,}, "
            f"but d = {show(spectrum.rank)} and n = {n}"
        )
    design.require(spectrum)
    if isinstance(design, Rows) and (isinstance(design, HeldOut) or spectrum.basis is None):
        raise InputError("the path takes rows only from a data spectrum, and with replacement")


def _whitened_rows(spectrum: Spectrum, sigma: Array, design: Design, n: int, seed: int) -> Array:
    """Draw the first trial's Z, of shape (n, d), where X = ZΣ^(1/2) and Σ = diag(sigma)."""
    problem = Problem(spectrum, Series(spectrum), design)
    every_column = Reduction(int(spectrum.rank))
    every_size = np.arange(1, n + 1)
    rng = generator(stream(seed, spectrum, design, n), 0)

    if is_wide(problem, n, every_column):
        drawn = WideSampler(problem, every_size, every_column).explicit(rng, fold=False)
        return drawn.x / np.sqrt(sigma)
    [z] = NarrowSampler(problem, every_size, every_column).sample([rng]).z
    return z


def _spectrum(given: Spectra, n: float | None = None) -> Spectrum:
    """Read one spectrum with a finite trace. Its formulas are evaluated at `n`, if there is one."""
    spectrum = one(given, Spectrum)
    spectrum = with_dimension(spectrum, spectrum, n)
    if n is not None:
        spectrum = spectrum.sized(n)
    if spectrum.formulas:
        parameter = next(iter(spectrum.formulas))
        raise InputError(f"{spectrum.label} depends on n: give it numbers", parameter)
    spectrum.require_trace()
    return spectrum


def _sizes(name: str, value: ArrayLike, least: float) -> Array:
    """Read an argument that is a vector of sizes, none below `least`."""
    sizes = checked(name, value, vector).astype(float)
    culprit = first((sizes < least) | (sizes > LARGEST_SIZE))
    if culprit is not None:
        allowed = f"from {least:g} to {LARGEST_SIZE:g}"
        raise InputError(f"{name} must be {allowed}, got {show(sizes[culprit])}")
    return sizes
