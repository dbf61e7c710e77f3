"""Equation (5) in n×n form, for more columns than rows.

The textbook V = Tr(XΣXᵀ·K⁻²) squares K's condition number. Here K is split into a well-conditioned
bulk (see `bulk`) and spikes, which return through Woodbury's identity. With the excess e = σ − c of
each spike, g = σ/e, S = diag(1/e) + YᵀY and Π = I − YS⁻¹Yᵀ:

    V/τ² = Tr(g²·S⁻¹YᵀQYS⁻¹) + Tr(PΠQΠ)
    B = ‖g∘w − c·b/e‖² + Σ_bulk (b − σ·zᵀa)²,   w = S⁻¹(b/e − YᵀTu),   a = Tᵀ(Tu + Yw)

a = K⁻¹Xβ holds the dual coefficients, and b − σ·zᵀa is the part of b that the fit has missed.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.bulk import Bulk, EigenPath, Factors, Inverse, NestedCholesky, Whitened
from ridgesim.solver.caps import caps
from ridgesim.solver.rounding import Estimate, Sensitivity

LEAST_COLUMN = 0.01
"""A spike's column below this share of its expected size may be round-off: it is not scaled up."""


def solve_wide(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """The risk on the first rows[k] rows with penalty ζ = ridge[k], for each distinct point k."""
    found = Estimate.unknown(len(sample.z), len(rows))
    for cap, largest_summed, (*groups, last) in caps(sample, rows, ridge):
        bulk, ridges = Bulk.of(sample, rows[last[-1]], cap, largest_summed), ridge / cap
        for group in groups:
            factors = _factorise(bulk.copy(rows[group[-1]]), rows[group], ridges[group])
            found.put(group, _risk(sample, cap, factors, rows[group], ridges[group]))
            del factors  # Before the next are made.
        factors = _factorise(bulk, rows[last], ridges[last])
        del bulk  # So that the factors can free its memory as they go.
        found.put(last, _risk(sample, cap, factors, rows[last], ridges[last]))
        del factors
    return found


def _factorise(bulk: Bulk, rows: Indices, ridges: Array) -> Factors:
    if len(rows) == 1 and not bulk.spikes:
        return Inverse(bulk, ridges[0])
    if ridges[0] == ridges[-1]:
        return NestedCholesky(bulk, rows, ridges[0])
    return EigenPath(bulk, ridges)


def _risk(sample: Sample, cap: float, factors: Factors, rows: Indices, ridge: Array) -> Estimate:
    spikes, shape = slice(factors.spikes), (len(sample.z), len(rows))
    inverse_excess = cap / (sample.sigma[spikes] - cap)
    variance, error = np.empty(shape), np.empty(shape)
    # Each has a row for each response. To a fit, sampled noise is a response with no b behind it.
    b = np.array([sample.b] if sample.noise is None else [sample.b, 0 * sample.b])
    whitened_dual, missed = (
        np.zeros((len(b), *shape, rows[-1])),
        np.empty((len(b), *shape, b.shape[1])),
    )
    for k, point in enumerate(factors.points()):
        expected_size = rows[k] / (rows[k] + ridge[k])
        whole = _restore_spikes(point, inverse_excess, b[:, spikes].T, expected_size)
        variance[:, k], error[:, k] = whole.variance, whole.sensitivity.error(whole.variance)
        whitened_dual[:, :, k, : rows[k]] = np.moveaxis(whole.whitened_dual, 2, 0)
        missed[:, :, k, spikes] = np.moveaxis(whole.missed, 2, 0)
    duals, present = factors.unwhiten(whitened_dual), np.arange(rows[-1]) < rows[:, None]
    parts = []
    for response, dual in enumerate(duals):
        part = _Missed.of(
            sample, cap, factors.spikes, dual, missed[response], ridge, bool(response)
        )
        error += rounding.in_wide_bias(
            part.energy, variance, part.cancelled, part.residual * present, rows
        )
        parts.append(part)
    if sample.noise is None:
        return Estimate(variance, parts[0].energy, error)
    signal, noise = parts
    cross = linalg.row_dots(*missed) + linalg.row_dots(signal.tail_gradient, duals[1])
    return Estimate.of_sampled(Terms(signal.energy, noise.energy, 2 * cross), variance, error)


class _WithSpikes(NamedTuple):
    """At one point: V/τ², and for each response the spikes' b − σ·zᵀa, and Tu + Yw."""

    variance: Array
    missed: Array
    whitened_dual: Array
    sensitivity: Sensitivity


def _restore_spikes(
    point: Whitened, inverse_excess: Array, b: Array, expected_size: float
) -> _WithSpikes:
    y, py, qy = point.y, point.py, point.qy
    if not len(b):
        return _WithSpikes(point.variance, b[None], point.tu, point.sensitivity)
    s = np.zeros((len(y), len(b), len(b)))
    linalg.add_gram(s, y, of_columns=True)
    linalg.diagonal(s)[...] += inverse_excess
    s_diagonal = np.maximum(linalg.diagonal(s), LEAST_COLUMN * expected_size)
    inverse = linalg.mirrored(linalg.square_triangle(linalg.invert_triangle(linalg.cholesky(s))))
    del s  # Nearly every column can be a spike, so at most three such arrays live at once.

    g, b_over_e = 1 + inverse_excess, b * inverse_excess[:, None]
    w = inverse @ (b_over_e - y.mT @ point.tu)
    sandwich = inverse @ (y.mT @ qy) @ inverse
    variance = point.variance + linalg.diagonal(sandwich) @ g**2
    variance += linalg.dots(y.mT @ py, sandwich) - 2 * linalg.dots(inverse, py.mT @ qy)

    p_diagonal, q_diagonal = (np.einsum("tij,tij->tj", y, product) for product in (py, qy))
    diagonals = {"s": s_diagonal, "p": p_diagonal, "q": q_diagonal, "g": g}
    sensitivity = rounding.with_spikes(point.sensitivity, inverse, point.variance, diagonals)
    return _WithSpikes(variance, g[:, None] * w - b_over_e, point.tu + y @ w, sensitivity)


class _Missed(NamedTuple):
    """What the fit to one response misses: Σ (b − σ·zᵀa)² over every column is its `energy`.

    `cancelled` is the size of the terms that cancel in that. `residual` is that of the normal
    equations, Z·missed + ε = ζa. `tail_gradient` is half the derivative by a of the tail's part.
    """

    energy: Array
    cancelled: Array
    residual: Array
    tail_gradient: Array

    @classmethod
    def of(
        cls,
        sample: Sample,
        cap: float,
        spikes: int,
        dual: Array,
        missed: Array,
        ridge: Array,
        is_noise: bool,
    ) -> "_Missed":
        """`missed` comes with the spikes' entries, and gets those of the other held columns."""
        rows, tail, signal = dual.shape[2], sample.tail, float(not is_noise)
        z, b, sigma = sample.z[:, :rows], signal * sample.b[spikes:], sample.sigma[spikes:] / cap
        missed[:, :, spikes:] = b - (dual @ z[:, :, spikes:]) * sigma
        energy = linalg.row_dots(missed, missed)
        residual = missed @ z.mT - ridge[:, None] * dual
        if is_noise and sample.noise is not None:
            residual += sample.noise[:, None, :rows]
        cancelled = np.sqrt(np.abs(energy) * (b @ b))
        if not tail:
            return cls(energy, cancelled, residual, 0 * dual)
        # Its columns are not held, so their squares are expanded: Σb² − 2aᵀΣσbz + aᵀMa.
        dual, weighted_response = (
            dual * (tail.unit / cap),
            signal * tail.weighted_response[:, None, :rows],
        )
        residual += signal * tail.response[:, None, :rows] - linalg.times_symmetric(dual, tail.gram)
        gradient = linalg.times_symmetric(dual, tail.weighted_gram) - weighted_response
        energy += signal * tail.energy + linalg.row_dots(dual, gradient - weighted_response)
        m_diagonal = linalg.diagonal(tail.weighted_gram)[:, None, :rows]
        cancelled += signal * tail.energy + linalg.row_dots(dual * dual, m_diagonal)
        return cls(energy, cancelled, residual, gradient * (tail.unit / cap))
