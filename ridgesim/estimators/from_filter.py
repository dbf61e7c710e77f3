"""A mixture of ridges for an estimator that has only a filter.

Ridge at z learns the share x/(x + z) of an eigenvalue x. So a rational fit to the share x·φ(x) that
the estimator learns, over the sample's eigenvalues, has the nodes and weights of a mixture.
"""

import math
from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple, Protocol

import numpy as np

from ridgesim.errors import InputError
from ridgesim.numerics.floats import TINY, Array, Complex
from ridgesim.numerics.rational import (
    RAY_MARGIN,
    Grid,
    Rational,
    aaa_nodes,
    least_squares,
    ray_nodes,
    step_nodes,
)

UNLEARNED = 1e-8
"""A share that is this small beside the largest has no effect once it is squared."""
BELOW_DEPTH = 1e-3
"""The fit goes on by this factor below the eigenvalues that are learned."""
CLEAR_OF_LOW = 30
"""No node is then within this factor of the lowest point."""
EDGE_MARGIN = 1.01
"""The fit goes past both edges by at least this factor, so that no node is very near one."""
SMOOTH_ERROR = 1e-9
"""A fit with this error needs no other nodes to be tried."""
JUMP_ERROR = 3e-7
"""This is the same for a filter with a jump, which cannot be followed as closely."""
STEP_ERROR = 1e-10
"""The nodes of a plain step are kept only if they do about as well as AAA's would."""


class NotFinite(InputError):
    """The filter has no value at some eigenvalue, at one λ."""


class Filtering(Protocol):
    """The part of an `Estimator` that a fit needs."""

    @property
    def label(self) -> str: ...

    def filter(self, x: Array, lam: float) -> tuple[Array, Array]: ...

    def checked_filter(self, x: Array, lam: float) -> tuple[Array, Array]: ...

    def checked_jumps(self, lam: float) -> tuple[float, ...]: ...

    def __hash__(self) -> int: ...


class Interval(NamedTuple):
    """Where the filter is fitted. Eigenvalues may lie as low as `bottom`, which can be 0."""

    bottom: float
    low: float
    high: float


def learned_shares(estimator: Filtering, x: Array, lam: float) -> Array:
    """Return x·φ(x), the share of β that the estimator learns along each eigenvalue x."""
    with np.errstate(all="ignore"):
        phi, _ = estimator.filter(x, lam)
        return x * phi


def depth(estimator: Filtering, lam: float, largest: float) -> float:
    """Return a power of ten below which nothing is learned, or 0 if there is none."""
    x = 10.0 ** np.arange(math.log10(TINY), math.log10(largest))
    shares = np.abs(learned_shares(estimator, np.append(x, largest), lam))
    if not np.isfinite(shares).all():  # As with x/x², whose denominator underflows.
        return 0.0
    is_unlearned = shares[:-1] <= UNLEARNED * shares.max()
    return float(x[np.logical_and.accumulate(is_unlearned)].max(initial=0))


def fit(estimator: Filtering, lam: float, edge: float, top: float, variant: int) -> Rational:
    """Fit the filter between the edges. Each `variant` does so on other points."""
    interval = _interval(estimator, lam, edge, top)
    grid = Grid.of(interval.low, interval.high, estimator.checked_jumps(lam), variant)
    with np.errstate(all="ignore"):
        phi, _ = estimator.checked_filter(grid.x, lam)
        shares = grid.x * phi
    if not np.isfinite(shares).all():
        place = grid.x[~np.isfinite(shares)][0]
        raise NotFinite(
            f"the filter of {estimator.label} at λ = {lam:g} is not finite at x = {place:.3g}, "
            "where XᵀX/n may have an eigenvalue",
            "estimator",
        )
    if not shares.any():
        return Rational(np.empty(0, complex), np.empty(0, complex), 0)

    jumps = [jump for jump in estimator.checked_jumps(lam) if interval.low < jump < interval.high]
    has_jump = bool(jumps)
    if has_jump:  # AAA takes half a second at a jump, and ridge that is cut off there needs none.
        nodes = np.hstack([np.unique([0, lam]), *(step_nodes(jump, variant) for jump in jumps)])
        by_steps = least_squares(grid, shares, _outside(interval, nodes))
        if by_steps.error < STEP_ERROR:
            return by_steps

    fits = []
    for nodes in _nodes_to_try(estimator, lam, interval, variant, has_jump):
        fits.append(least_squares(grid, shares, _outside(interval, nodes)))
        if fits[-1].error < (JUMP_ERROR if has_jump else SMOOTH_ERROR):
            break
    return min(fits, key=lambda fit: fit.error)


def _interval(estimator: Filtering, lam: float, edge: float, top: float) -> Interval:
    """Widen the edges to round numbers, so that neighbouring points can share their nodes."""
    high = 2 ** (math.ceil(8 * math.log2(top * EDGE_MARGIN)) / 8)
    if not edge:
        return Interval(0, depth(estimator, lam, top) * BELOW_DEPTH, high)

    low = 10.0 ** math.floor(math.log10(edge / EDGE_MARGIN))
    # Ridge's own pole, or a jump, that lies below the edge is best left outside.
    pole = -lam
    if lam < 0 and not learned_shares(estimator, np.array([edge]), lam).any():
        pole = edge / EDGE_MARGIN  # The filter has none there, so one interval serves every λ < 0.
    for obstacle in (pole, *estimator.checked_jumps(lam)):
        if obstacle < edge:
            low = max(low, (obstacle + edge) / 2 if 2 * obstacle > low else 0)
    return Interval(low, low, high)


def _nodes_to_try(
    estimator: Filtering, lam: float, interval: Interval, variant: int, has_jump: bool
) -> Iterator[Complex]:
    """Yield sets of nodes, the cheapest first. They start from ridge's own, at λ and at 0."""
    ridge = np.unique([0, lam]).astype(complex)
    if has_jump and lam:
        # AAA is slow at a jump. Its nodes for λ = 0 often serve a whole path of λ.
        yield np.append(ridge, _aaa_nodes(estimator, 0.0, interval, variant))
    if not has_jump:
        yield ridge
    nodes = np.append(ridge, _aaa_nodes(estimator, lam, interval, variant))
    yield nodes
    grid = Grid.of(interval.low, interval.high, (), variant)
    # A node far above the interval would take a huge weight, and the ray can stand in for it.
    is_near = np.abs(nodes) <= RAY_MARGIN * interval.high
    yield np.append(nodes[is_near], ray_nodes(grid.x))


@lru_cache(maxsize=256)
def _aaa_nodes(estimator: Filtering, lam: float, interval: Interval, variant: int) -> Complex:
    grid = Grid.of(interval.low, interval.high, estimator.checked_jumps(lam), variant)
    shares = learned_shares(estimator, grid.x, lam)
    if not (np.isfinite(shares).all() and np.ptp(shares)):
        return np.empty(0, complex)
    change = np.abs(shares - shares[0])
    half_way = grid.x[np.argmax(change >= change.max() / 2)]
    return aaa_nodes(grid.x, shares, centre=half_way)


def _outside(interval: Interval, nodes: Complex) -> Complex:
    """Drop the real poles that lie among the eigenvalues.

    If those reach below the fitted points, drop every pole down there: nothing would restrain it.
    """
    poles = -nodes.real
    is_inside = (nodes.imag == 0) & (interval.bottom <= poles) & (poles <= interval.high)
    if interval.bottom < interval.low:
        is_inside |= np.abs(nodes) < CLEAR_OF_LOW * interval.low
    return nodes[~is_inside]
