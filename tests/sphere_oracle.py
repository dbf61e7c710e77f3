"""A draw on the sphere worked out from closed forms, in extended precision.

ReLU and the step function have arc-cosine kernels, and their ξₖ obey a two-term recurrence.
"""

import math

import mpmath
import numpy as np

from ridgesim.model.sphere import Degrees, SphereKernel, TrueFeatures
from ridgesim.settings.base import Ingredients
from ridgesim.settings.choice import setting_of
from ridgesim.settings.random_features import RandomFeatures
from ridgesim.settings.sphere import SphereDraws

LONG = np.longdouble
PI = 4 * np.arctan(LONG(1))
STEP = "t > 0"


def sphere_setting(activation, inputs, powers, features=None, sampled=False):
    ingredients = Ingredients(SphereKernel(activation, inputs), Degrees(powers), TrueFeatures())
    setting = setting_of(ingredients, sampled)
    return RandomFeatures.around(setting, features) if features else setting


def sphere_draws(activation, inputs, powers, n, features=None, sampled=False):
    setting = sphere_setting(activation, inputs, powers, features, sampled)
    return SphereDraws(setting.problem, setting.signal, n)


def multiplicity(inputs, k):
    return math.comb(inputs + k - 1, k) - (math.comb(inputs + k - 3, k - 2) if k > 1 else 0)


def exact_xi(activation, inputs, degrees):
    with mpmath.workdps(30):
        half = mpmath.mpf(inputs) / 2
        mean = mpmath.gamma(half) / mpmath.gamma(half + 0.5) / mpmath.sqrt(mpmath.pi) / 2
        mean_of_positive_cosine = LONG(str(mean))
    xi = np.zeros(degrees, LONG)
    if activation == "relu":
        order = 1
        xi[:2] = np.sqrt(LONG(inputs)) * np.array([mean_of_positive_cosine, 1 / LONG(2 * inputs)])
    else:
        order = 0
        xi[:2] = 0.5, mean_of_positive_cosine
    for k in range(degrees - 2):
        xi[k + 2] = -xi[k] * (k - order) / (k + inputs + order)
    return xi


def cosines(left, right):
    left, right = (x.astype(LONG) for x in (left, right))
    lengths = np.outer((left**2).sum(axis=1), (right**2).sum(axis=1))
    return (left @ right.T / np.sqrt(lengths)).clip(-1, 1)


def arc_cosine_kernel(activation, points):
    t = cosines(points, points)
    np.fill_diagonal(t, 1)
    rest = PI - np.arccos(t)
    return (np.sqrt(1 - t**2) + rest * t if activation == "relu" else rest) / (2 * PI)


def series(coefficients, inputs, t):
    before, current = np.ones_like(t), t
    total = coefficients[0] * before
    for k, coefficient in enumerate(coefficients[1:], 1):
        total = total + coefficient * current
        before, current = (
            current,
            ((2 * k + inputs - 2) * t * current - k * before) / (k + inputs - 2),
        )
    return total


def inverse(matrix):
    """Gauss–Jordan elimination, as LAPACK has no extended precision."""
    both = np.hstack([matrix, np.eye(len(matrix))])
    for k in range(len(matrix)):
        row = both[k] / both[k, k]
        both -= np.outer(both[:, k], row)
        both[k] = row
    return both[:, len(matrix) :]


def exact_risk(activation, inputs, powers, basis, lams, degrees=400):
    """Return (B, V/τ²) at each λ, for all the inputs of a basis."""
    points = basis.inputs
    n = len(points)
    powers = np.array(powers, LONG)
    xi = exact_xi(activation, inputs, degrees)
    among = cosines(points, points)
    target = series(powers, inputs, among)

    if basis.is_kernel:
        counts = np.array([LONG(str(multiplicity(inputs, k))) for k in range(degrees)])
        omega = series(counts * xi**4, inputs, among)
        cross = series(powers * xi[: len(powers)] ** 2, inputs, among)
        kernel = arc_cosine_kernel(activation, points)
        maps = [inverse(kernel + n * lam * np.eye(n)) for lam in lams]
    else:
        p = LONG(len(basis.weights))
        t = cosines(points, basis.weights)
        z = np.maximum(np.sqrt(LONG(inputs)) * t, 0) if activation == "relu" else t > 0
        z = z / np.sqrt(p)
        omega = arc_cosine_kernel(activation, basis.weights) / p
        cross = series(powers * xi[: len(powers)], inputs, t) / np.sqrt(p)
        if n <= p:
            maps = [inverse(z @ z.T + n * lam * np.eye(n)) @ z for lam in lams]
        else:
            maps = [z @ inverse(z.T @ z + n * lam * np.eye(int(p))) for lam in lams]

    found = []
    for a in maps:
        fitted = a @ omega @ a.T
        bias = powers.sum() - 2 * (a * cross).sum() + (fitted * target).sum()
        found.append((bias, fitted.trace()))
    return np.array(found, float)
