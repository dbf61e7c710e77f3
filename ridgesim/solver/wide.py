"""Equation (5) in n×n form, for more columns than rows.

Column j of X is √σⱼ·zⱼ, and bⱼ = √σⱼ·βⱼ. Σⱼ is a sum over the columns, and ζ = nλ. A *point* is one
n and ζ. With K = Σⱼ σ·zzᵀ + ζI, a fit to the response y = Σⱼ b·z has the dual coefficients
a = K⁻¹y, and it misses b − σ·zᵀa of each b. So

    B = Σⱼ (b − σ·zᵀa)²        V/τ² = Tr(Σⱼ σ²·zzᵀ · K⁻²)

Computed as they stand, these square K's condition number, which a steep spectrum makes huge. So the
largest eigenvalues, the *spikes*, are taken out of K and handled apart. There may be none, or
nearly n. The steps are:

1. `caps.py` chooses a cap c, and groups the points. A spike is an eigenvalue above 2c.
2. `bulk.py` forms the *bulk* A, which is K with each spike lowered to c. It is well conditioned.
3. `whitening.py` factorises A⁻¹ = TᵀT, once for each group of points.
4. `spikes.py` puts the spikes back by Woodbury's identity. That gives V, a, and what is missed of
   the spikes' b.
5. `_bias` below adds up what is missed of the other columns' b.

From step 2 on, σ and ζ are in units of c. Sampled noise ε is fitted as a second response, which has
no b behind it. Every step works on a whole stack of trials.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.model.terms import Terms
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler.sample import Sample, TailSums
from ridgesim.solver import rounding
from ridgesim.solver.bulk import Bulk
from ridgesim.solver.caps import caps
from ridgesim.solver.rounding import Estimate
from ridgesim.solver.spikes import restore_spikes
from ridgesim.solver.whitening import Whitening, whiten


def solve_wide(sample: Sample, rows: Indices, ridge: Array) -> Estimate:
    """Solve each distinct point k, on the first rows[k] rows with ζ = ridge[k]."""
    found = Estimate.unknown(len(sample.z), len(rows))
    for cap, large_above, groups in caps(sample, rows, ridge):
        *earlier_groups, last = groups
        bulk = Bulk.of(sample, rows[last[-1]], cap, large_above)
        ridges = ridge / cap

        # Whitening overwrites the bulk, so every group but the last works on a copy. Each `del`
        # frees some n×n matrices before the next are made.
        for group in earlier_groups:
            whitening = whiten(bulk.copy(rows[group[-1]]), rows[group], ridges[group])
            found.put(group, _risk(sample, cap, whitening, rows[group], ridges[group]))
            del whitening

        whitening = whiten(bulk, rows[last], ridges[last])
        del bulk
        found.put(last, _risk(sample, cap, whitening, rows[last], ridges[last]))
        del whitening
    return found


class _DualFit(NamedTuple):
    """The fit to one response, at each point of a group.

    `dual` is a, (trials, points, n), with zeros past each point's own rows. `missed` is b − σ·zᵀa,
    (trials, points, columns of z). Its first `spikes` entries are known, and `_bias` adds the rest.
    """

    dual: Array
    missed: Array
    spikes: int


class _Bias(NamedTuple):
    """What the fit to one response misses.

    Attributes
    ----------
    value
        Σⱼ (b − σ·zᵀa)² over all the columns, (trials, points).
    cancelled
        The size of the terms that cancel in that sum, (trials, points). It serves only to estimate
        the rounding error.
    residual
        That of the normal equations Z·missed + ε = ζa, (trials, points, n). It too serves only
        that estimate.
    tail_gradient
        Half the derivative by a of the tail's part of `value`, (trials, points, n). Sampled noise
        needs it.
    """

    value: Array
    cancelled: Array
    residual: Array
    tail_gradient: Array


def _risk(
    sample: Sample, cap: float, whitening: Whitening, rows: Indices, ridge: Array
) -> Estimate:
    """Return the risk at the points of one group, with an estimate of its rounding error."""
    variance, error, fits = _fit(sample, cap, whitening, rows, ridge)
    is_in_sample = np.arange(rows[-1]) < rows[:, None]  # (points, n)

    biases = [_bias(sample, cap, fits[0], ridge, noise=None)]
    if sample.noise is not None:
        biases.append(_bias(sample, cap, fits[1], ridge, sample.noise))
    for bias in biases:
        residual = bias.residual * is_in_sample
        error += rounding.in_wide_bias(bias.value, variance, bias.cancelled, residual, rows)
    if sample.noise is None:
        return Estimate(variance, biases[0].value, error)

    # The risk is ‖missed of the signal + τ·missed of ε‖², so its term in τ is twice their product.
    # In the tail, ε has b = 0 and misses −σ·zᵀa′, so the product there is a′·Σⱼ σ·z(σ·zᵀa − b),
    # and that sum is the signal's `tail_gradient`.
    signal_fit, noise_fit = fits
    of_signal, of_noise = biases
    product = linalg.row_dots(signal_fit.missed, noise_fit.missed)
    product += linalg.row_dots(of_signal.tail_gradient, noise_fit.dual)
    return Estimate.of_sampled(Terms(of_signal.value, of_noise.value, 2 * product), variance, error)


def _fit(
    sample: Sample, cap: float, whitening: Whitening, rows: Indices, ridge: Array
) -> tuple[Array, Array, list[_DualFit]]:
    """Return V/τ² and its relative error, each (trials, points), and the fit to each response."""
    spikes = whitening.spikes
    inverse_excess = cap / (sample.sigma[:spikes] - cap)
    responses = 1 if sample.noise is None else 2
    spike_b = np.zeros((responses, spikes))
    spike_b[0] = sample.b[:spikes]

    shape = (len(sample.z), len(rows))
    variance = np.empty(shape)
    error = np.empty(shape)
    whitened_dual = np.zeros((responses, *shape, rows[-1]))
    missed = np.empty((responses, *shape, len(sample.b)))
    for k, whitened in enumerate(whitening.points()):
        expected_size = rows[k] / (rows[k] + ridge[k])  # zᵀA⁻¹z, were A only that spike and ζI.
        point = restore_spikes(whitened, inverse_excess, spike_b.T, expected_size)
        variance[:, k] = point.variance
        error[:, k] = point.sensitivity.error(point.variance)
        whitened_dual[:, :, k, : rows[k]] = point.whitened_dual.transpose(2, 0, 1)
        missed[:, :, k, :spikes] = point.missed.transpose(2, 0, 1)

    dual = whitening.unwhiten(whitened_dual)
    return variance, error, [_DualFit(dual[j], missed[j], spikes) for j in range(responses)]


def _bias(sample: Sample, cap: float, fit: _DualFit, ridge: Array, noise: Array | None) -> _Bias:
    """Fill in the rest of `fit.missed`, and add it up.

    The fit's response is `noise` if that is given, and otherwise Xβ.
    """
    dual, missed, spikes = fit
    n = dual.shape[2]
    z = sample.z[:, :n]
    sigma = sample.sigma[spikes:] / cap
    b = sample.b[spikes:] if noise is None else np.zeros_like(sigma)

    missed[:, :, spikes:] = b - (dual @ z[:, :, spikes:]) * sigma
    value = linalg.row_dots(missed, missed)

    # An error of EPS·b in each difference moves the sum of their squares by EPS·‖missed‖·‖b‖.
    cancelled = np.sqrt(np.abs(value) * (b @ b))
    residual = missed @ z.mT - ridge[:, None] * dual
    if noise is not None:
        residual += noise[:, None, :n]
    if not sample.tail:
        return _Bias(value, cancelled, residual, np.zeros(dual.shape))

    tail = tail_bias(sample.tail, cap, dual, has_signal=noise is None)
    value += tail.value
    cancelled += tail.cancelled
    residual += tail.residual
    return _Bias(value, cancelled, residual, tail.tail_gradient)


def tail_bias(tail: TailSums, cap: float, dual: Array, has_signal: bool) -> _Bias:
    """Return the tail's part of a `_Bias`.

    Only sums over its columns are known, so the square is expanded:

        Σⱼ (b − σ·zᵀa)² = Σⱼ b² − 2aᵀ·Σⱼ σb·z + aᵀ·Σⱼ σ²zzᵀ·a
    """
    n = dual.shape[2]
    energy = 0.0
    response: Array | float = 0.0
    weighted_response: Array | float = 0.0
    if has_signal:
        energy = tail.energy
        response = tail.response[:, None, :n]
        weighted_response = tail.weighted_response[:, None, :n]

    to_tail_units = tail.unit / cap
    dual = dual * to_tail_units
    residual = response - linalg.times_symmetric(dual, tail.gram)
    gradient = linalg.times_symmetric(dual, tail.weighted_gram) - weighted_response
    value = energy + linalg.row_dots(dual, gradient - weighted_response)

    weighted_diagonal = linalg.diagonal(tail.weighted_gram)[:, None, :n]
    cancelled = energy + linalg.row_dots(dual * dual, weighted_diagonal)
    return _Bias(value, cancelled, residual, gradient * to_tail_units)
