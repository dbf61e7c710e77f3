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

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample
from ridgesim.solver import rounding
from ridgesim.solver.bulk import Bulk, EigenPath, NestedCholesky, Whitened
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


def _factorise(bulk: Bulk, rows: Indices, ridges: Array) -> NestedCholesky | EigenPath:
    if ridges[0] == ridges[-1]:
        return NestedCholesky(bulk, rows, ridges[0])
    return EigenPath(bulk, ridges)


def _risk(
    sample: Sample, cap: float, factors: NestedCholesky | EigenPath, rows: Indices, ridge: Array
) -> Estimate:
    spikes, shape = slice(factors.spikes), (len(sample.z), len(rows))
    inverse_excess = cap / (sample.sigma[spikes] - cap)
    variance, error = np.empty(shape), np.empty(shape)
    whitened_dual, missed = np.zeros((*shape, rows[-1])), np.empty((*shape, len(sample.b)))
    for k, point in enumerate(factors.points()):
        expected_size = rows[k] / (rows[k] + ridge[k])
        whole = _restore_spikes(point, inverse_excess, sample.b[spikes], expected_size)
        variance[:, k], error[:, k] = whole.variance, whole.sensitivity.error(whole.variance)
        whitened_dual[:, k, : rows[k]], missed[:, k, spikes] = whole.whitened_dual, whole.missed
    dual = factors.unwhiten(whitened_dual)
    bias, cancelled, residual = _bias(sample, cap, factors.spikes, dual, missed, ridge)
    residual *= np.arange(rows[-1]) < rows[:, None]
    error += rounding.in_wide_bias(bias, variance, cancelled, residual, rows)
    return Estimate(variance, bias, error)


class _WithSpikes(NamedTuple):
    """At one point: V/τ², the spikes' b − σ·zᵀa, and Tu + Yw."""

    variance: Array
    missed: Array
    whitened_dual: Array
    sensitivity: Sensitivity


def _restore_spikes(
    point: Whitened, inverse_excess: Array, b: Array, expected_size: float
) -> _WithSpikes:
    y, py, qy = point.y, point.py, point.qy
    if not len(b):
        return _WithSpikes(point.variance, b, point.tu[:, :, 0], point.sensitivity)
    s = np.zeros((len(y), len(b), len(b)))
    linalg.add_gram(s, y, of_columns=True)
    linalg.diagonal(s)[...] += inverse_excess
    s_diagonal = np.maximum(linalg.diagonal(s), LEAST_COLUMN * expected_size)
    inverse = linalg.mirrored(linalg.square_triangle(linalg.invert_triangle(linalg.cholesky(s))))
    del s  # Nearly every column can be a spike, so at most three such arrays live at once.

    g, b_over_e = 1 + inverse_excess, b * inverse_excess
    w = inverse @ (b_over_e[:, None] - y.mT @ point.tu)
    sandwich = inverse @ (y.mT @ qy) @ inverse
    variance = point.variance + linalg.diagonal(sandwich) @ g**2
    variance += linalg.dots(y.mT @ py, sandwich) - 2 * linalg.dots(inverse, py.mT @ qy)

    p_diagonal, q_diagonal = (np.einsum("tij,tij->tj", y, product) for product in (py, qy))
    diagonals = {"s": s_diagonal, "p": p_diagonal, "q": q_diagonal, "g": g}
    sensitivity = rounding.with_spikes(point.sensitivity, inverse, point.variance, diagonals)
    return _WithSpikes(
        variance, g * w[:, :, 0] - b_over_e, (point.tu + y @ w)[:, :, 0], sensitivity
    )


def _bias(
    sample: Sample, cap: float, spikes: int, dual: Array, missed: Array, ridge: Array
) -> tuple[Array, Array, Array]:
    """B, the size of the terms that cancel in it, and the residual of the normal equations.

    `missed` comes with the spikes' entries. The normal equations say that Z·missed = ζa.
    """
    rows, tail = dual.shape[2], sample.tail
    z, b, sigma = sample.z[:, :rows], sample.b[spikes:], sample.sigma[spikes:] / cap
    missed[:, :, spikes:] = b - (dual @ z[:, :, spikes:]) * sigma
    bias = linalg.row_dots(missed, missed)
    residual = missed @ z.mT - ridge[:, None] * dual
    cancelled = np.sqrt(np.abs(bias) * (b @ b))
    if tail:  # Its columns are not held, so their squares are expanded: Σb² − 2aᵀΣσbz + aᵀMa.
        dual = dual * (tail.unit / cap)
        residual += tail.response[:, None, :rows] - linalg.times_symmetric(dual, tail.gram)
        learned = linalg.times_symmetric(dual, tail.weighted_gram)
        learned -= 2 * tail.weighted_response[:, None, :rows]
        bias += tail.energy + linalg.row_dots(dual, learned)
        m_diagonal = linalg.diagonal(tail.weighted_gram)[:, None, :rows]
        cancelled += tail.energy + linalg.row_dots(dual * dual, m_diagonal)
    return bias, cancelled, residual
