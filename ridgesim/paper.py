"""The paper's other results, on any spectrum. Arguments are as for `predict`."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ridgesim.api import predict
from ridgesim.config import axes
from ridgesim.config.document import Node
from ridgesim.config.study import read_study
from ridgesim.errors import InputError
from ridgesim.exact import at_least_zero, checked, positive
from ridgesim.model import Signal, Spectrum
from ridgesim.model.kind import LARGEST_SIZE, Kind, show, vector
from ridgesim.model.series import Series
from ridgesim.numerics.floats import Array, first
from ridgesim.sampler.draw import Sampler
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.seeds import generator, stream
from ridgesim.solver import resolvent as random_side
from ridgesim.theory import dimension, resolvent
from ridgesim.theory.diagnostics import Diagnostics

LARGEST_PATH = 10_000


def sequence_model(
    spectrum: Any, signal: Any, n: Any, lam: Any = 0, tau: Any = None
) -> pd.DataFrame:
    """`predict`, with the equivalent sequence model's ω and risk, (18) to (21)."""
    return predict(spectrum, signal, n, lam, tau, diagnostics="sequence_model")


def bounds(spectrum: Any, signal: Any, n: Any, lam: Any = 0, tau: Any = None) -> pd.DataFrame:
    """`predict`, with Proposition 2.2: k⋆, the ranks (15), and the bounds (16) and (17)."""
    return predict(spectrum, signal, n, lam, tau, diagnostics="bounds")


def accuracy(
    spectrum: Any,
    signal: Any,
    n: Any,
    lam: Any = 0,
    eta: float = Diagnostics.eta,
    order: float = Diagnostics.order,
) -> pd.DataFrame:
    """`predict`, with d_Σ, χₙ, χ′ₙ, κ, ρ, C_Σ and the error scales (28) and (29) at k = `order`."""
    return predict(spectrum, signal, n, lam, 1, diagnostics="accuracy", eta=eta, order=order)


def limits(spectrum: Any, signal: Any, n: Any, nu: Any = 0, tau: Any = None) -> pd.DataFrame:
    """`predict` at Theorem 5's λ, with its c⋆ and its limits of λ⋆, V and B."""
    return predict(spectrum, signal, n, {"nu": nu}, tau, diagnostics="limits")


def lambda_zero(spectrum: Any, m: ArrayLike) -> pd.DataFrame:
    """λ₀(m) of (30), with the two ends of Proposition 3.2's bracket."""
    sizes = _sizes("m", m, 1e-9)
    return pd.DataFrame({"m": sizes} | dimension.lambda_zero(_one(spectrum, Spectrum), sizes))


def effective_dimension(spectrum: Any, n: ArrayLike) -> Array:
    """d_Σ(n) of (6), for each n."""
    sizes = _sizes("n", n, 1)
    return dimension.EffectiveDimension(_one(spectrum, Spectrum), sizes.max())(sizes)


def mu_star(spectrum: Any, n: float, zeta: float, mu: float = 0) -> float:
    """μ⋆(ζ, μ) of (44). At ζ = nλ and μ = 0 it is nλ/λ⋆."""
    sized = _one(spectrum, Spectrum).sized(positive("n", n))
    return resolvent.mu_star(sized, float(n), positive("zeta", zeta), at_least_zero("mu", mu))


def resolvent_equivalent(
    spectrum: Any, n: float, zeta: float, mu: float = 0, signal: Any = None
) -> float:
    """R₀(ζ, μ⋆; Q), which predicts `resolvent_trace`. Q is I, or θθᵀ if there is a `signal`."""
    sized = _one(spectrum, Spectrum).sized(positive("n", n))
    weights, null = Series(sized), 0.0
    if signal is not None:
        kind = _one(signal, Signal)
        weights = kind.on(sized).times(-1)
        null = kind.null_part(sized) * np.exp(weights.log_scale) / positive("zeta", zeta)
        if weights.log_total() == np.inf:
            raise InputError(f"{kind.label} has infinite ‖β‖₂, so its trace is infinite")
    star = mu_star(sized, n, zeta, mu)
    return resolvent.population_trace(weights, float(zeta), star) + float(null)


def interpolating_path(
    spectrum: Any, n: int, lam: float, mu: float = 0, design: Any = "gaussian", seed: int = 0
) -> pd.DataFrame:
    """The path (54) on one draw, at ζ = nλ and finite d, with a row for each i = 0 … n.

    `mu` is μᵢ and `mu_line` its straight line from μ⋆ to μ. `trace` is Rᵢ(I) and `trace_theory`
    R₀(I).
    """
    config = {"spectrum": spectrum, "signal": [1], "n": n, "design": design, "seed": seed}
    [case] = read_study(Node(config)).cases
    if len(case.spectra) * len(case.n) * len(case.designs) > 1:
        raise InputError("the path takes one spectrum, one n and one design")
    size, sized, law = int(case.n[0]), case.spectra[0].sized(case.n[0]), case.designs[0]
    if max(sized.rank, size / 10) > LARGEST_PATH:
        limits = f"d ≤ {LARGEST_PATH:,} and n ≤ {10 * LARGEST_PATH:,}"
        raise InputError(f"the path needs {limits}, but d = {show(sized.rank)} and n = {size}")
    law.require(sized)
    zeta, i = size * positive("lam", lam), np.arange(size + 1)
    start = mu_star(sized, size, zeta, mu)
    sampler = Sampler(Series(sized), law, i[1:], Reduction(int(sized.rank)))
    rng = generator(stream(case.seed, sized, law, size), 0)
    x, sigma, _, _ = sampler.columns(rng, fold=False)
    path, traces = random_side.interpolating_path(x / np.sqrt(sigma), sigma, zeta, start)
    level = resolvent.population_trace(Series(sized), zeta, start)
    line = start - i / (1 + level)
    return pd.DataFrame(
        {"i": i, "mu": path, "mu_line": line, "trace": traces, "trace_theory": level}
    )


def _one(value: Any, base: type[Kind]) -> Any:
    axis = axes.kinds(Node(value, base.__name__.lower()), base)
    if axis.size != 1:
        raise InputError(f"give one {base.__name__.lower()}, not {axis.size}")
    return axis.make()[0][0]


def _sizes(name: str, value: ArrayLike, least: float) -> Array:
    sizes = checked(name, value, vector).astype(float)
    if (k := first((sizes < least) | (sizes > LARGEST_SIZE))) is not None:
        raise InputError(f"{name} must be from {least:g} to {LARGEST_SIZE:g}, got {show(sizes[k])}")
    return sizes
