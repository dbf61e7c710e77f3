"""The risk of any estimator that is a mixture of ridges, at complex penalties zₐ with weights cₐ.

Each κₐ solves κ(1 − df₁/n) = zₐ. With qₐ = κₐ/(σ + κₐ) and γ_ab = Σ σ²/((σ + κₐ)(σ + κ_b))/n,

    V = τ²·Σ cₐc_b·γ_ab/(1 − γ_ab)
    B = Σⱼ bⱼ²·[(Σ cₐqₐⱼ)² + Σ cₐc_b·qₐⱼq_bⱼ·γ_ab/(1 − γ_ab)]

The sums run over the nodes and their conjugates. For one real node they are (8) and (9).
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ridgesim.errors import InputError
from ridgesim.estimators.base import Complex, Mixture, Support
from ridgesim.model.problem import Problem
from ridgesim.numerics.floats import TINY, Array
from ridgesim.numerics.measure import SPAN
from ridgesim.theory import edge, intercept, risk
from ridgesim.theory.risk import Prediction, Traces
from ridgesim.values import show

TURNS = 4
"""A root is followed from the positive axis to its node in so many turns of the angle."""
NEWTON_STEPS, SETTLED_STEP = 100, 1e-9
"""Newton's method leaves an error of about the square of its last step."""
ACCURACY = 1e-7
REFINEMENTS = (2, 4, 8, 16)
"""A filter can be far steeper than ridge's, so the sums are refined until two in a row agree."""


class Solved(NamedTuple):
    """One point's mixture, and the κ of each node."""

    mixture: Mixture
    kappa: Complex

    def on(self, traces: Traces, n: float) -> tuple[float, float]:
        """V/τ² and B, on sums that are near those for which it was solved."""
        kappa, half = _roots(traces, n, self.mixture.nodes, self.kappa), self.mixture.weights
        (sigma, _), (levels, energy) = traces.trace.points, traces.energy.points
        weights = np.append(half, half.conj())
        p = sigma / (sigma + kappa[:, None])
        gamma = (p * (traces.counts / n)) @ np.vstack([p, p.conj()]).T
        q = kappa[:, None] / (levels + kappa[:, None])
        products = (q * energy) @ np.vstack([q, q.conj()]).T
        gain = np.outer(half, weights) * (gamma / (1 - gamma))
        missed = 2 * (half @ q).real
        return 2 * gain.sum().real, energy @ missed**2 + 2 * (gain * products).sum().real


@dataclass(frozen=True)
class Filtered(Prediction):
    """Where a point has a `solved` mixture, λ⋆ and the degrees of freedom are NaN."""

    solved: NDArray[Any]
    equivalent_penalty: Array

    def on(self, traces: Traces) -> Prediction:
        found = super().on(traces)
        for k, solved in enumerate(self.solved):
            if solved:
                with np.errstate(all="ignore"):
                    found.variance[k], found.bias[k] = solved.on(traces, self.n[k])
        return found

    @property
    def nearest_ridge(self) -> tuple[Array, Array]:
        return self.n, np.maximum(self.equivalent_penalty, 0)


class Filters:
    """The sums and supports that every estimator's theory shares, at some sample sizes."""

    def __init__(self, problem: Problem, n: Array, least_penalty: float) -> None:
        """No point's equivalent penalty is below `least_penalty`."""
        whole = np.unique(n)
        self.intercepts = problem.sampling.intercepts
        n = intercept.free_rows(problem.sampling, n)
        self.problem, self.sizes, spectrum = problem, np.unique(n), problem.spectrum
        self.least_penalty, self._traces = least_penalty, dict[int, Traces]()
        # Far above the edge, a steep spectrum's may be too small to hold, and is not needed.
        self.needs_edge = spectrum.rank <= n.max() or least_penalty <= spectrum.at(n.max() // 1)
        edges = 0 * self.sizes
        if self.needs_edge:
            edges = edge.lower_edge(spectrum, self.traces(REFINEMENTS[0]), self.sizes)
        ends = edges, edge.upper_edge(spectrum, self.sizes), edges * (self.sizes > spectrum.rank)
        self.supports = dict(
            zip(whole.tolist(), map(Support, *(ends * (self.sizes / whole))), strict=True)
        )

    def traces(self, refinement: int) -> Traces:
        if refinement not in self._traces:
            span = SPAN / refinement
            self._traces[refinement] = (
                edge.traces_to_edge(self.problem, self.sizes, span)
                if self.needs_edge
                else Traces.of(self.problem.signal, self.least_penalty, span)
            )
        return self._traces[refinement]

    def solve(self, n: Array, lam: Array, estimators: NDArray[Any]) -> list[Solved]:
        points = zip(n.tolist(), lam.tolist(), estimators, strict=True)
        mixtures = [estimator.mixture(own, self.supports[size]) for size, own, estimator in points]
        free = n - self.intercepts
        pairs = zip(mixtures, n / free, strict=True)
        mixtures = [Mixture(each.nodes * scale, each.weights) for each, scale in pairs]
        counts = [len(mixture.nodes) for mixture in mixtures]
        nodes, sizes = np.concatenate([m.nodes for m in mixtures]), np.repeat(free, counts)
        traces, real = self.traces(REFINEMENTS[0]), nodes.imag == 0
        kappa = np.abs(nodes) + 0j
        start = np.where(real, nodes.real.clip(min=0), kappa.real)
        kappa[:] = risk.predict(self.problem, sizes, start).lam_star
        for turn in range(1, TURNS):
            turned = np.abs(nodes) * np.exp(1j * np.angle(nodes) * turn / TURNS)
            kappa[~real] = _roots(traces, sizes[~real], turned[~real], kappa[~real], steps=1)
        roots = np.split(_roots(traces, sizes, nodes, kappa), np.cumsum(counts)[:-1])
        return list(map(Solved, mixtures, roots))

    def rough(self, solved: Solved, n: float) -> tuple[float, float]:
        return self._on(solved, n, REFINEMENTS[0])

    def _on(self, solved: Solved, n: float, refinement: int) -> tuple[float, float]:
        free = n - self.intercepts
        variance, bias = solved.on(self.traces(refinement), free)
        return variance * (n / free) + self.intercepts / free, bias * (n / free)

    def settled(self, solved: Solved, n: float, label: str) -> Array:
        """V/τ² and B. A bias below the range of float64 is 0, as that of least squares is."""
        last = np.array(self.rough(solved, n))
        for refinement in REFINEMENTS[1:]:
            found = np.array(self._on(solved, n, refinement))
            if (np.abs(found - last) <= ACCURACY * found + TINY).all():
                return np.where(found > TINY, found, 0)
            last = found
        raise InputError(
            f"the theory of {label} at n = {show(n)} cannot keep its digits in float64", "estimator"
        )


def predict(problem: Problem, ridge: Prediction, lam: Array, estimators: NDArray[Any]) -> Filtered:
    """`ridge` is right at the points whose estimator is ridge, and has any value at the others."""
    pairs = list(zip(estimators, lam.tolist(), strict=True))
    equivalent = np.array([estimator.equivalent_penalty(own) for estimator, own in pairs])
    points = np.flatnonzero([not estimator.is_ridge(own) for estimator, own in pairs])
    arrays: dict[str, Any] = {name: values.copy() for name, values in ridge.arrays.items()}
    arrays["lam"] = lam
    found = Filtered(
        **arrays,
        traces=ridge.traces,
        solved=np.full(len(lam), None),
        equivalent_penalty=equivalent,
    )
    n = ridge.n[points]
    filters = Filters(
        problem, n, float(np.minimum(equivalent, np.where(lam < 0, 0, np.inf))[points].min())
    )
    edge.require_above_edge(
        n, lam[points], np.array([filters.supports[size].edge for size in n.tolist()])
    )
    with np.errstate(all="ignore"):
        for k, solved in zip(
            points, filters.solve(n, lam[points], estimators[points]), strict=True
        ):
            found.solved[k] = solved
            found.variance[k], found.bias[k] = filters.settled(
                solved, ridge.n[k], estimators[k].label
            )
    for values in (found.lam_star, found.df1, found.df2, found.slack):
        values[points] = np.nan
    return found


def _roots(
    traces: Traces, n: Array | float, nodes: Complex, start: Complex, steps: int = NEWTON_STEPS
) -> Complex:
    """κ at each node. It is the only root whose imaginary part has the node's sign.

    Where Newton's method would leave that half plane, a plain step of the fixed point is taken.
    """
    (sigma, _), kappa, active = traces.trace.points, start.copy(), np.arange(len(nodes))
    sizes = np.broadcast_to(n, nodes.shape)

    def sums(kappa: Any) -> Any:
        p = sigma / (sigma + kappa)
        return np.array([p @ traces.counts, (p * p) @ traces.counts])

    for _ in range(steps):
        z, old = nodes[active], kappa[active]
        df1, df2 = risk.in_blocks(sums, old, len(sigma)) / sizes[active]  # type: ignore[arg-type]
        new = old - (old * (1 - df1) - z) / (1 - df2)
        strayed = new.imag * z.imag < 0
        kappa[active] = np.where(strayed, z + old * df1, new)
        if not len(active := active[strayed | (np.abs(new - old) > SETTLED_STEP * np.abs(new))]):
            return kappa
    if steps == NEWTON_STEPS:
        kappa[active] = np.nan
    return kappa
