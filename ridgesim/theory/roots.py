"""The effective penalty ν at a penalty z that is positive or complex.

The right root is the one that is reached by following z in from far to the right. For a complex z,
it is the only root at which both ν and ν·(1 − df/p) are on the same side of the real axis as z.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from ridgesim.numerics.floats import Array, Complex
from ridgesim.theory.equation import Degrees, Equation, Numbers
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.risk import Traces, in_blocks, lower_bound

NEWTON_STEPS = 100
SETTLED_STEP = 1e-9
"""Newton's method leaves an error of about the square of its last step."""
FEWEST_TURNS = 4
"""A root is followed from the positive axis to its node in at least so many turns of the angle."""
LEAST_ANGLE = 1e-9
"""A node on the negative axis is approached to within this angle, and then stepped onto."""
EFFORTS = (1, 8, 64)
"""A root that was lost on the way is followed again, in so many times more turns."""


def ridge_roots(model: TheoryModel, traces: Traces, n: Array, lam: Array) -> Array:
    """Return ν at each λ ≥ 0. It is 0 for least squares, and NaN if float64 cannot hold it."""
    fewer = model.equation(n).fewer
    nu = np.zeros_like(n)
    points = np.flatnonzero((lam > 0) | (fewer < model.spectrum.rank))
    if len(points):
        low = lower_bound(model.spectrum, fewer[points], lam[points])
        nu[points] = traces.root(n[points], lam[points], low, model.sampling)
    return nu


def complex_degrees(traces: Traces, nu: Complex) -> Degrees:
    """Return the degrees of freedom at each complex ν."""
    sigma = traces.trace.values

    def sums(nu: Numbers) -> Numbers:
        learned = sigma / (sigma + nu)
        return np.array([learned @ traces.counts, (learned * learned) @ traces.counts])

    df1, df2 = in_blocks(sums, nu, len(sigma))  # type: ignore[arg-type]
    return Degrees(np.zeros(len(nu)), df1, df1 - df2)


def complex_roots(model: TheoryModel, traces: Traces, n: Array, nodes: Complex) -> Complex:
    """Return ν at each node. It is infinite at an infinite node, and NaN where it is not found."""
    equation = model.equation(n)
    degrees_at = partial(complex_degrees, traces)
    nu = np.where(np.isinf(nodes), nodes, np.nan)
    finite = np.flatnonzero(np.isfinite(nodes))
    if not len(finite):
        return nu
    start = nu.copy()
    start[finite] = ridge_roots(model, traces, n[finite], np.abs(nodes[finite]))

    lost = finite
    for effort in EFFORTS:
        near = _followed(equation[lost], degrees_at, nodes[lost], start[lost], effort)
        found = polished(equation[lost], degrees_at, nodes[lost], near)
        is_right = _is_right_root(equation[lost], degrees_at(found), nodes[lost], found)
        nu[lost[is_right]] = found[is_right]
        lost = lost[~is_right]
        if not len(lost):
            break
    return nu


def _followed(
    equation: Equation,
    degrees_at: Callable[[Numbers], Degrees],
    nodes: Complex,
    start: Complex,
    effort: int,
) -> Complex:
    """Follow each root from z = |node| around a circle, until z is one turn short of the node.

    The turns shrink as z nears the negative axis, where the sample's eigenvalues lie.
    """
    side = np.where(nodes.imag < 0, -1, 1)
    angle_left = np.maximum(1 - np.abs(np.angle(nodes)) / np.pi, LEAST_ANGLE)
    turns = effort * np.ceil(np.maximum(FEWEST_TURNS, -np.log(angle_left)))
    nu = start.copy()
    for turn in range(1, int(turns.max())):
        moving = np.flatnonzero((turn < turns) & (angle_left < 1))
        angle = np.pi * (1 - angle_left[moving] ** (turn / turns[moving]))
        z = np.abs(nodes[moving]) * np.exp(1j * side[moving] * angle)
        nu[moving], _ = _newton(equation[moving], degrees_at(nu[moving]), z, nu[moving])
    return nu


def polished(
    equation: Equation, degrees_at: Callable[[Numbers], Degrees], z: Numbers, near: Numbers
) -> Numbers:
    """Return the roots by Newton's method from `near` them, or NaN where it does not settle."""
    nu = near.copy()
    active = np.flatnonzero(np.isfinite(near))
    for _ in range(NEWTON_STEPS):
        old = nu[active]
        nu[active], strayed = _newton(equation[active], degrees_at(old), z[active], old)
        is_moving = np.abs(nu[active] - old) > SETTLED_STEP * np.abs(nu[active])
        active = active[strayed | is_moving]
        if not len(active):
            break
    nu[active] = np.nan
    return nu


def _newton(
    equation: Equation, degrees: Degrees, z: Numbers, nu: Numbers
) -> tuple[Numbers, np.ndarray]:
    """Take one step towards each root, and say which steps would have crossed the real axis.

    Those go only half way to the axis.
    """
    reached, rise = equation.penalty(nu, degrees)
    step = np.where(reached == z, 0, (z - reached) / rise)
    strayed = (nu + step).imag * np.sign(z.imag) < 0
    step[strayed] *= -nu.imag[strayed] / step.imag[strayed] / 2
    return nu + step, strayed


def _is_right_root(equation: Equation, degrees: Degrees, z: Complex, nu: Complex) -> np.ndarray:
    """Tell the right root from the others. On the real axis, z must not fall as ν grows."""
    _, rise = equation.penalty(nu, degrees)
    among_features = nu * equation.feature_share(degrees)
    is_on_same_side = among_features.imag * np.sign(z.imag) >= -SETTLED_STEP * abs(among_features)
    return np.where(z.imag == 0, rise.real >= 0, is_on_same_side)
