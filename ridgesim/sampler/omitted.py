"""What the independent columns past the observed ones add to y.

For a fixed signal that is one response, Σ b·z. For the mean over random signs it is a response b·z
for each column, and the bias is linear in Σ b²·zzᵀ. The first few columns are drawn as they are.
All the later ones become one Gaussian response, or one block of equal b with the same Σb² and Σb⁴.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from ridgesim.model.designs import Design
from ridgesim.model.series import Series
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.sampler.closeness import has_gaussian_tail
from ridgesim.sampler.effort import Effort, qr_seconds
from ridgesim.sampler.reduction import NEARLY_GAUSSIAN
from ridgesim.sampler.wishart import bartlett, match_kurtosis

COPIES = 3
"""The drawn columns are held so many times, as they are scaled and joined."""
LOG_LARGEST_BLOCK = 40
"""A block of e⁴⁰ columns varies by a few parts in 10⁹, so a larger one would be no different."""


class OmittedDraw(NamedTuple):
    """The `responses`, (targets, rows), and each row's squared norm over the `columns` drawn."""

    responses: Array
    squared_norms: Array
    columns: float


class OmittedColumns:
    """The columns of a `signal` after the first `observed`, on so many `rows`."""

    def __init__(
        self, signal: Series, observed: float, design: Design, rows: int, is_averaged: bool
    ) -> None:
        """Choose what to draw. `is_averaged` asks for the mean over random signs."""
        self.signal = signal
        self.observed = observed
        self.design = design
        self.rows = rows
        self.is_averaged = is_averaged
        self.real_columns = self._real_columns()

        log_rest = signal.log_total(observed + self.real_columns)
        self.rest = math.exp(log_rest)
        """Σb² over the columns that are not drawn."""
        self.block = 0.0
        """How many columns stand for those."""
        if self.rest and is_averaged:
            log_fourths = signal.squared().log_total(observed + self.real_columns)
            self.block = float(round(math.exp(min(2 * log_rest - log_fourths, LOG_LARGEST_BLOCK))))

    def _real_columns(self) -> int:
        """Count the columns whose own law shows, and which must therefore be drawn."""
        if self.design.gaussian and not self.is_averaged:
            return 0
        available = max(self.signal.length - self.observed, 0)
        omitted_energy = math.exp(self.signal.log_total(self.observed))
        count = NEARLY_GAUSSIAN
        while not self.design.gaussian and count < available:
            if has_gaussian_tail(self.signal, np.array([self.observed + count]), omitted_energy):
                break
            count *= 2
        return int(min(count, available))

    def draw(self, rng: Generator) -> OmittedDraw:
        """Draw what the omitted columns add to y: one response, or several to average over."""
        z = self._coordinates(rng, self.real_columns)
        b = np.abs(self.signal.roots(self.observed + np.arange(1.0, self.real_columns + 1)))
        if not self.is_averaged:
            gaussian = rng.standard_normal((int(self.rest > 0), self.rows))
            responses = (b @ z + self.rest**0.5 * gaussian.sum(axis=0))[None]
            drawn = np.vstack([z, gaussian])
            return OmittedDraw(responses, np.square(drawn).sum(axis=0), len(drawn))

        block = self._block(rng)
        responses = np.vstack([b[:, None] * z, block * (self.rest / max(self.block, 1)) ** 0.5])
        if len(responses) > self.rows:  # A triangle has the same Σ b²·zzᵀ.
            responses = linalg.triangle(responses)
        squared_norms = np.square(z).sum(axis=0) + np.square(block).sum(axis=0)
        return OmittedDraw(responses, squared_norms, self.real_columns + self.block)

    def _coordinates(self, rng: Generator, columns: int) -> Array:
        z = np.empty((columns, self.rows))
        if columns:
            self.design.fill(rng, z)
        return z

    def _block(self, rng: Generator) -> Array:
        """Draw the block's columns as rows, or a factor with the same Gram matrix."""
        if self.block < max(self.rows, NEARLY_GAUSSIAN):
            return self._coordinates(rng, int(self.block))
        factor = bartlett([rng], self.rows, self.block)
        if self.design.kurtosis and not self.design.gaussian:
            match_kurtosis([rng], factor, self.block, self.design.kurtosis)
        return factor[0]

    @property
    def _written(self) -> float:
        """How many columns a draw writes out, counting those of the block's factor."""
        return self.real_columns + min(self.block, max(self.rows, NEARLY_GAUSSIAN))

    @property
    def targets(self) -> int:
        """How many responses a draw has."""
        return int(min(self._written, self.rows)) if self.is_averaged else 1

    def to_draw(self) -> Effort:
        entries = (self._written + 1) * self.rows
        seconds = entries * self.design.nanoseconds * 1e-9
        if self.is_averaged and self._written > self.rows:
            seconds += qr_seconds(self._written, self.rows)
        return Effort(seconds, COPIES * entries)
