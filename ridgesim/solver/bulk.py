"""The bulk of the kernel matrix: what is left of K when its largest eigenvalues are lowered.

An eigenvalue of Σ above twice the cap is a *spike*. In units of the cap, and with each sum taken
over the columns that are not spikes,

    A = Z_spikes·Z_spikesᵀ + Σⱼ σ·zzᵀ + ζI        M = Σⱼ σ²·zzᵀ        u = Σⱼ b·z

So A is K with each spike lowered to 1, M is what the variance needs of the other columns, and u is
their part of the response. Those three and Z_spikes are all that the variance and the dual
coefficients depend on.
"""

from typing import NamedTuple

import numpy as np

from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.sample import Sample

SPIKE_RATIO = 2
"""A spike is at least so many times the cap, so that its excess over the cap is never small."""


class Bulk(NamedTuple):
    """A stack's A at ζ = 0, which is `gram`, and its M, which is `weighted_gram` + CCᵀ.

    Both are (trials, n, n), with only their lower triangles filled. C holds the *large* columns
    σ·z, those just below the spikes. Their rounding error would drown the rest of M, so they are
    added only after whitening has shrunk them.

    `columns` is [Z_spikes, u, C] side by side, so that one product whitens them all. It has
    `spikes` columns of Z, and then 1 or 2 `responses`: u, and ε if the noise is sampled.
    """

    gram: Array
    weighted_gram: Array
    columns: Array
    spikes: int
    responses: int

    @classmethod
    def of(cls, sample: Sample, rows: int, cap: float, large_above: float) -> "Bulk":
        """Form the bulk of the first `rows` rows. C gets the eigenvalues above `large_above`."""
        z = sample.z[:, :rows]
        spikes = int((sample.sigma > SPIKE_RATIO * cap).sum())
        first_summed = max(spikes, int((sample.sigma > large_above).sum()))
        capped = np.append(np.ones(spikes), sample.sigma[spikes:] / cap)

        # The sums start from the tail's, which the sampler has formed in units of its own.
        response = z[:, :, spikes:] @ sample.b[spikes:]
        if tail := sample.tail:
            gram = tail.gram[:, :rows, :rows] * (tail.unit / cap)
            weighted_gram = tail.weighted_gram[:, :rows, :rows] * (tail.unit / cap) ** 2
            response += tail.response[:, :rows]
        else:
            gram = np.zeros((len(z), rows, rows))
            weighted_gram = np.zeros((len(z), rows, rows))

        # Where Z was drawn as a trapezoid (sampler/wishart.py), all its later rows are 0.
        nonzero_rows = len(capped) if sample.is_trapezoid else rows
        scaled = z[:, :nonzero_rows] * np.sqrt(capped)
        linalg.add_gram(gram, scaled)
        scaled *= np.sqrt(capped)
        linalg.add_gram(weighted_gram, np.ascontiguousarray(scaled[:, :, first_summed:]))

        large = z[:, :, spikes:first_summed] * capped[spikes:first_summed]
        responses = [response] if sample.noise is None else [response, sample.noise[:, :rows]]
        columns = np.concatenate([z[:, :, :spikes], np.stack(responses, axis=2), large], axis=2)
        return cls(gram, weighted_gram, columns, spikes, len(responses))

    def copy(self, rows: int) -> "Bulk":
        """Return the bulk of the first rows, with matrices that may be overwritten."""
        return self._replace(
            gram=self.gram[:, :rows, :rows].copy(),
            weighted_gram=self.weighted_gram[:, :rows, :rows].copy(),
            columns=self.columns[:, :rows],
        )

    def transformed(self, matrix: Array) -> list[Array]:
        """Return `matrix` times each of Z_spikes, the responses and C."""
        return np.split(matrix @ self.columns, [self.spikes, self.spikes + self.responses], axis=2)
