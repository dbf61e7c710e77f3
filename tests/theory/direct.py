"""The theory of two penalties by plain sums over every coordinate, sharing no code with ours."""

import math
from types import SimpleNamespace

import numpy as np

from ridgesim.estimators.base import Estimator
from ridgesim.model.sampling import Sampling
from ridgesim.model.series import Series
from ridgesim.model.shift import Shift
from ridgesim.model.signals import Signal
from ridgesim.model.spectrum import Spectrum
from ridgesim.model.test_covariance import TrainingCovariance
from ridgesim.numerics.floats import objects
from ridgesim.theory import general


def problem_of(spectrum, signal, test=None, **sampling):
    """Return all of a problem that the theory may read."""
    series = signal.on(spectrum)
    metric = Shift.of(test, spectrum, signal, series) if test else TrainingCovariance()
    return SimpleNamespace(
        spectrum=spectrum,
        signal=series,
        eigenvalues=Series(spectrum),
        sampling=Sampling(**sampling),
        test=metric,
    )


def theory_at(problem, n, lam, estimator=None):
    estimators = estimator and objects([estimator])
    return general.predict(problem, np.array([float(n)]), np.array([float(lam)]), estimators)


def _kind(base, given):
    parameters = {"kind": given} if isinstance(given, str) else dict(given)
    return base.kinds()[parameters.pop("kind")](**parameters)


def from_call(call):
    """Return the problem and the estimator of a line of the reference values."""
    spectrum = _kind(Spectrum, call["spectrum"])
    sampling = {"features": call.get("random_features", math.inf)}
    if call.get("design") == "held_out":
        residuals = spectrum.least_squares[1]
        unexplained = np.square(residuals).sum() / spectrum.size
        sampling |= {"pool": spectrum.size, "intercepts": 1, "unexplained": unexplained}
    test = _kind(Spectrum, call["test_spectrum"]) if "test_spectrum" in call else None
    problem = problem_of(spectrum, _kind(Signal, call["signal"]), test, **sampling)
    return problem, _kind(Estimator, call.get("estimator", "ridge"))


def effective_penalty(sigma, n, z, sampling):
    """Follow the root in from far to the right, through the half plane of z."""
    p, pool, k = sampling.features, sampling.pool, sampling.intercepts

    def penalty(nu):
        df = np.sum(sigma / (sigma + nu))
        return nu * (1 - (df + k) / n) * (1 - df / p) / (1 - (df + k) / pool)

    far = 100 * (sigma.sum() + abs(z))
    direction = np.exp(1j * math.copysign(1, complex(z).imag))
    nu = far * direction
    for offset in [*np.geomspace(far, 1e-9 * max(abs(z), sigma.min()), 250), 0, 0]:
        for _ in range(3):
            h = 1e-6 * nu
            slope = (penalty(nu + h) - penalty(nu - h)) / (2 * h)
            nu -= (penalty(nu) - z - offset * direction) / slope
    return nu


def direct_theory(sigma, beta, test, n, nodes, weights, sampling):
    """Return each quantity at τ = 1. `test` is A, whole. The weights add up to 1."""
    p, pool, k = sampling.features, sampling.pool, sampling.intercepts
    nus = [effective_penalty(sigma[sigma > 0], n, z, sampling) for z in nodes]
    found = dict.fromkeys(["bias", "variance", "training_error", "squared_norm"], 0)
    dfs = [np.sum(sigma / (sigma + nu)) + k for nu in nus]
    for nu, c, df in zip(nus, weights, dfs, strict=True):
        for nu2, c2, df2 in zip(nus, weights, dfs, strict=True):
            gg = 1 / (sigma + nu) / (sigma + nu2)
            qq = nu * nu2 * gg
            missed, missed2 = (beta * x / (sigma + x) for x in (nu, nu2))
            sums = []
            for matrix in (np.diag(sigma), test):
                t = np.diag(matrix) @ gg / (p - sigma**2 @ gg)
                miss = missed @ matrix @ missed2 + t * (sigma * beta) ** 2 @ qq
                sums.append((miss, (np.diag(matrix) * sigma) @ gg + t * sigma @ qq + k))
            (miss, fit), (miss_a, fit_a) = sums
            left = 1 - (df + df2 - fit) / pool
            miss = (miss + sampling.unexplained) / left
            fit = (fit - df * df2 / pool) / left
            bias, variance = miss / (1 - fit / n), fit / (n - fit)
            total = bias + sampling.outputs * (1 + variance)
            if not np.array_equal(test, np.diag(sigma)):
                bias, variance = miss_a + bias * fit_a / n, (1 + variance) * fit_a / n
            norm = (sigma * beta) ** 2 @ gg + total * sigma @ gg / n
            training = (1 - df / n) * (1 - df2 / n) * total
            values = (bias, sampling.outputs * variance, training, norm)
            for name, value in zip(found, values, strict=True):
                found[name] += (c * c2 * value).real
    with np.errstate(all="ignore"):
        found["gcv"] = found["training_error"] / (1 - np.dot(weights, dfs).real / n) ** 2
    return found
