"""Equation (5) in n×n form, for more columns than rows.

The textbook V = Tr(XΣXᵀ·K⁻²) squares K's condition number. Here K is split into a well-conditioned
bulk (see `bulk`) and spikes, which return through Woodbury's identity. With e = σ − c for each
spike, g = σ/e, S = diag(1/e) + YᵀY and Π = I − YS⁻¹Yᵀ:

    V/τ² = Tr(g²·S⁻¹YᵀQYS⁻¹) + Tr(PΠQΠ)
    B = ‖g∘w − c·b/e‖² + Σ_bulk (b − σ·zᵀa)²,   w = S⁻¹(b/e − YᵀTu),   a = Tᵀ(Tu + Yw)
"""

from collections import Counter, defaultdict

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import EPS, Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver.bulk import Bulk, Leading, Shifted, Whitened
from ridgesim.solver.estimate import PATH, Estimate

CAP = 1e5
"""How far the cap stands above the bulk's smallest eigenvalues."""
QUIET = 300
"""How far above the kernel's floor an eigenvalue may be, and still be summed into M."""


def _floor_and_cap(
    following: Array, spill: Array, rows: Indices, ridge: Array
) -> tuple[Array, Array]:
    """The scale of K's smallest eigenvalues over n, and the cap that suits it.

    `following` is σₙ₊₁ and `spill` the sum of the eigenvalues from there on.
    """
    level = np.maximum(spill, ridge) / rows
    return np.maximum(level, following), np.maximum(CAP * level, 1e2 * following)


def solve_wide(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The risk on the first rows[k] rows with penalty ρ = ridge[k], for each distinct point k."""
    result = np.empty((3, len(sample.z), len(rows)))
    following, spill = sample.beyond(rows)
    floors, caps = _floor_and_cap(following, spill, rows, ridge)
    pending = np.arange(len(rows))
    while len(pending):
        lowest = pending[caps[pending].argmin()]
        cap = float(caps[lowest])
        # A cap serves smaller n and larger penalties too, unless it leaves a large problem so many
        # spikes that they would slow those penalties down, or crowd memory.
        share = (sample.sigma > cap).sum() / rows[lowest] if rows[lowest] > 100 else 0
        served = following[pending] <= cap
        served &= ridge[pending] / rows[pending] <= (1e4 if share > 1 / 8 else 1e40) * cap
        if share > 2 / 3:
            served &= rows[pending] == rows[lowest]
        served |= pending == lowest
        points, pending = pending[served], pending[~served]
        bulk = Bulk(sample, rows[points].max(), cap, QUIET * floors[lowest])
        groups = _groups(points, rows, ridge)
        for group in groups:
            last, ridges = group is groups[-1], ridge[group] / cap
            factors = (
                Leading(bulk, rows[group], ridges[0], last)
                if ridges[0] == ridges[-1]
                else Shifted(bulk, rows[group[0]], ridges, last)
            )
            result[:, :, group] = _risk(sample, cap, factors, rows[group], ridges)
            del factors  # Before the next are made.
    return Estimate(*result)


def _groups(points: Indices, rows: Indices, ridge: Array) -> list[Indices]:
    """Split the points into sets that share n or share ρ. The set with the most rows comes last."""
    counts, groups = Counter(rows[points].tolist()), defaultdict(list)
    for k in points[np.lexsort((ridge[points], rows[points]))].tolist():
        groups[("n", rows[k]) if counts[rows[k]] >= PATH else ("ρ", ridge[k])].append(k)
    return sorted(map(np.array, groups.values()), key=lambda group: rows[group[-1]])


def _risk(
    sample: Sample, cap: float, factors: Leading | Shifted, rows: Indices, ridge: Array
) -> Estimate:
    h, size, rest = factors.spikes, rows[-1], sample.rest
    z, b = sample.z[:, :size], sample.b
    inverse_excess = cap / (sample.sigma[:h] - cap)
    variance, condition, noise = np.empty((3, len(z), len(rows)))
    vectors, missed = np.zeros((len(z), len(rows), size)), np.empty((len(z), len(rows), len(b)))
    for k, point in enumerate(factors):
        usual = rows[k] / (rows[k] + ridge[k])
        restored = _restore_spikes(point, inverse_excess, b[:h] * inverse_excess, usual)
        variance[:, k], missed[:, k, :h], vectors[:, k, : rows[k]] = restored[:3]
        condition[:, k], noise[:, k] = restored[3:]

    a = factors.back(vectors)
    missed[:, :, h:] = b[h:] - (a @ z[:, :, h:]) * (sample.sigma[h:] / cap)
    bias = linalg.row_dots(missed, missed)
    # The normal equations say Z·missed = ρa. How far they are from holding bounds the error in B.
    imbalance = missed @ z.mT - ridge[:, None] * a
    cancelled = np.sqrt(np.abs(bias) * (b[h:] @ b[h:]))
    if rest:
        a *= rest.unit / cap
        imbalance += rest.u[:, None, :size] - linalg.times_symmetric(a, rest.gram)
        pulled = linalg.times_symmetric(a, rest.weighted) - 2 * rest.v[:, None, :size]
        bias += rest.energy + linalg.row_dots(a, pulled)
        cancelled += rest.energy + linalg.row_dots(
            a * a, linalg.diagonal(rest.weighted)[:, None, :size]
        )
    imbalance *= np.arange(size) < rows[:, None]
    drift = np.sqrt(linalg.row_dots(imbalance, imbalance) * np.abs(variance / rows))
    drift *= 10 / np.cbrt(rows)  # A margin for the few directions of a small design lining up.
    scale = np.maximum(np.abs(bias), 5e-324)
    error = EPS * (condition + noise / np.abs(variance) + cancelled / scale) + drift / scale**0.5
    return Estimate(variance, bias, error)


def _restore_spikes(
    point: Whitened, inverse_excess: Array, pulled: Array, usual: float
) -> tuple[Array, ...]:
    """V/τ², the spikes' b − σ·zᵀa, Tu + Yw, and `condition` and `noise` with S's share."""
    y, py, qy, tu, trace, condition, noise = point
    h = len(pulled)
    if not h:
        return trace, pulled, tu[:, :, 0], condition, noise
    s = np.zeros((len(y), h, h))
    linalg.add_gram(s, y, of_columns=True)
    linalg.diagonal(s)[...] += inverse_excess
    # A spike's column that is far below its `usual` size may be round-off: it is not scaled up.
    sizes = np.maximum(linalg.diagonal(s), usual / 100)
    inverse = linalg.mirrored(linalg.square_triangle(linalg.invert_triangle(linalg.cholesky(s))))
    del s  # Nearly every column can be a spike, so at most three h×h arrays live at once.
    g = 1 + inverse_excess
    w = inverse @ (pulled[:, None] - y.mT @ tu)
    missed = g * w[:, :, 0] - pulled
    sandwich = inverse @ (y.mT @ qy) @ inverse
    variance = trace + linalg.diagonal(sandwich) @ g**2
    variance += linalg.dots(y.mT @ py, sandwich) - 2 * linalg.dots(inverse, py.mT @ qy)

    diagonals = (sizes, *(np.einsum("tij,tij->tj", y, product) for product in (py, qy)), g)
    of_s, of_p, of_q, of_identity = (
        linalg.row_dots(linalg.diagonal(inverse), d) for d in diagonals
    )
    noise = noise + of_s * trace + of_q * (of_p + of_identity) / h
    return variance, missed, (tu + y @ w)[:, :, 0], condition + of_s, noise
