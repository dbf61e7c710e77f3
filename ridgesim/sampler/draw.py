"""Drawing designs, a stack of trials at a time. Each trial reads only its own generator."""

from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.random import Generator

from ridgesim.model.designs import Design
from ridgesim.model.eigenbasis import ROTATION_NOISE
from ridgesim.model.empirical import Rotated
from ridgesim.model.series import Series
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import TINY, Array, Indices
from ridgesim.sampler.pieces import Piece, sum_pieces
from ridgesim.sampler.reduction import MANY, Reduction
from ridgesim.sampler.sample import Sample, Written
from ridgesim.sampler.wishart import bartlett, match_kurtosis

CHUNK = 2**18
"""Coordinates drawn at a time, where they need not all be held."""


class Sampler:
    """Draws every sample size in `sizes` at once: a smaller one is the first rows of a larger."""

    def __init__(
        self, signal: Series, design: Design, sizes: Indices, reduction: Reduction
    ) -> None:
        self.design, self.reduction, self.sizes = design, reduction, np.unique(sizes)
        self.n, self.dimension = int(self.sizes[-1]), signal.spectrum.dimension
        self.mixed = design.mixes(signal.spectrum)
        self.held = reduction.columns if self.mixed else min(reduction.columns, self.n + MANY)
        i = np.arange(1.0, self.held + 1)
        self.sigma = np.append(signal.spectrum.at(i), reduction.carriers.values)
        self.b = np.append(signal.roots(i), np.sqrt(reduction.carriers.weights))
        if not self.mixed:
            self.b = np.abs(self.b)  # Signs do not change the law, so they shall not change a draw.
        streams = self.held < reduction.columns
        self.summed = streams or len(reduction.blocks) > 0
        # A sampler travels to workers, so it keeps a user's large arrays only if it needs them.
        self.signal = signal if streams or self.mixed else None
        self.chunk = min(max(MANY, CHUNK // self.n), reduction.columns - self.held)

        # Many new rows of a narrow design matter only through ZᵀZ: a triangle can stand for them.
        self.gaps, width = np.diff(self.sizes, prepend=0), len(self.sigma)
        self.plain = design.gaussian and not design.scales_rows
        longest = width if self.plain else max(8 * width, 16 * CHUNK // width)
        self.kept = np.where((self.gaps > longest) & (not self.summed), width, self.gaps)

    def rows(self, n: Indices) -> Indices:
        """How many rows of a `Sample` stand for each sample size."""
        return np.cumsum(self.kept)[np.searchsorted(self.sizes, n)]

    def draw(self, rngs: list[Generator]) -> Sample:
        if not self.summed:
            return Sample(self._narrow(rngs), self.sigma, self.b)
        z = self._held(rngs, self.n)
        norms = linalg.row_dots(z, z)
        rest = sum_pieces(self._pieces(rngs, z, norms), len(z), self.n)
        if self.design.scales_rows:
            scales = self._row_scales(rngs, norms)[:, :, None]
            vectors = (rest.u[:, :, None], rest.v[:, :, None])
            for stack in (z, *vectors, rest.gram, rest.gram.mT, rest.weighted, rest.weighted.mT):
                stack *= scales
        return Sample(z, self.sigma, self.b, rest)

    def written(self, rng: Generator) -> Written:
        """The trial that `draw` makes from the same generator, for the solver's careful route."""
        if self.signal and isinstance(spectrum := self.signal.spectrum, Rotated) and self.mixed:
            # Dependencies among real features are plain only in the user's own columns.
            root, beta = spectrum.factors.root, spectrum.basis @ (self.b / np.sqrt(self.sigma))
            return Written(self._narrow([rng])[0] @ root, root, beta, ROTATION_NOISE)
        return self.columns(rng, fold=True)

    def columns(self, rng: Generator, fold: bool) -> Written:
        """The trial along Σ's eigenvectors. `fold` turns a long stream of columns into n + 1."""
        if not self.summed:
            return Written(*_unwhiten(self._narrow([rng])[0], self.sigma, self.b))
        z = self._held([rng], self.n)
        norms, parts = linalg.row_dots(z, z), [_unwhiten(z[0], self.sigma, self.b)]
        for piece in self._pieces([rng], z, norms):
            parts.append(_unwhiten(piece.z[0], piece.sigma, piece.b))
            if fold and self.chunk and len(parts) > 16 + 4 * self.n // self.chunk:
                parts[2:] = [_fold(*_join(parts[2:]))]
        x, sigma, beta = _join(parts)
        if self.design.scales_rows:
            x *= self._row_scales([rng], norms).T
        return Written(x, sigma, beta)

    def _fill(self, rngs: list[Generator], rows: int, width: int) -> Array:
        z = np.empty((len(rngs), rows, width))
        for rng, out in zip(rngs, z, strict=True):
            if self.mixed and self.signal:
                self.design.fill_eigenbasis(rng, out, self.signal.spectrum)
            else:
                self.design.fill(rng, out)
        return z

    def _held(self, rngs: list[Generator], rows: int) -> Array:
        z, extra = self._fill(rngs, rows, self.held), len(self.reduction.carriers)
        if not extra:
            return z
        return np.concatenate([z, [rng.standard_normal((rows, extra)) for rng in rngs]], axis=2)

    def _pieces(self, rngs: list[Generator], held: Array, norms: Array) -> Iterator[Piece]:
        """Every column after the `held` ones. Their squared row norms are added to `norms`."""
        for piece in chain(self._stream(rngs), self._blocks(rngs, held[:, :, self.held :])):
            if self.design.scales_rows:
                norms += np.einsum("tij,tij->ti", piece.z, piece.z)
            yield piece
            del piece

    def _stream(self, rngs: list[Generator]) -> Iterator[Piece]:
        for start in range(self.held, self.reduction.columns, self.chunk or 1):
            assert self.signal
            i = np.arange(start + 1.0, min(start + self.chunk, self.reduction.columns) + 1)
            sigma, b = self.signal.spectrum.at(i), np.abs(self.signal.roots(i))
            yield Piece(self._fill(rngs, self.n, len(i)), sigma, b, len(i))

    def _blocks(self, rngs: list[Generator], carriers: Array) -> Iterator[Piece]:
        (values, counts), kurtosis = self.reduction.blocks.points, self.design.kurtosis
        for j, large in enumerate(self.reduction.wishart(self.n, self.design)):
            if not large:
                z = self._fill(rngs, self.n, int(counts[j]))
            else:
                z = bartlett(rngs, self.n, counts[j]).mT
                if not self.design.gaussian and kurtosis:
                    # A carrier's square varies as a Gaussian's does. The nearest block makes up
                    # the difference, which shows when the design's own squares hardly vary.
                    sigma = self.reduction.carriers.values
                    nearest = np.abs(np.log(sigma)[:, None] - np.log(values)).argmin(axis=1) == j
                    shift = (carriers**2 - 1) @ np.where(nearest, sigma / values[j], 0)
                    match_kurtosis(rngs, z.mT, counts[j], kurtosis, shift * (kurtosis - 3) / 2)
            yield Piece(z, np.full(z.shape[2], values[j]), np.zeros(z.shape[2]), counts[j], large)
            del z

    def _row_scales(self, rngs: list[Generator], norms: Array) -> Array:
        reduction = self.reduction
        drawn = reduction.columns + len(reduction.carriers) + reduction.blocks.weights.sum()
        pairs = zip(rngs, norms, strict=True)
        return np.array([self.design.row_scales(*pair, drawn, self.dimension) for pair in pairs])

    def _narrow(self, rngs: list[Generator]) -> Array:
        """z, when every column is held."""
        if (self.kept == self.gaps).all():
            return self._whole_rows(rngs, self.n)
        parts = []
        for gap, kept in zip(self.gaps, self.kept, strict=True):
            if gap == kept:
                parts.append(self._whole_rows(rngs, gap))
            elif self.plain:
                parts.append(bartlett(rngs, kept, gap))
            else:
                z, step = np.empty((len(rngs), 0, kept)), max(8 * kept, CHUNK // kept)
                for start in range(0, gap, step):
                    new = self._whole_rows(rngs, min(step, gap - start))
                    z = linalg.triangle(np.concatenate([z, new], axis=1))
                parts.append(z)
        return np.concatenate(parts, axis=1)

    def _whole_rows(self, rngs: list[Generator], rows: int) -> Array:
        z = self._held(rngs, rows)
        if self.design.scales_rows:
            z *= self._row_scales(rngs, linalg.row_dots(z, z))[:, :, None]
        return z


def _unwhiten(z: Array, sigma: Array, b: Array) -> tuple[Array, Array, Array]:
    return z * np.sqrt(sigma), sigma, b / np.sqrt(sigma)


def _join(parts: list[tuple[Array, Array, Array]]) -> tuple[Array, Array, Array]:
    x, sigma, beta = (np.concatenate(column, axis=-1) for column in zip(*parts, strict=True))
    return x, sigma, beta


def _fold(x: Array, sigma: Array, beta: Array) -> tuple[Array, Array, Array]:
    """The same problem in n + 1 columns: Σ restricted to the span of β and the rows of X."""
    span = np.linalg.qr(np.vstack([x, beta]).T)[0]
    values, vectors = np.linalg.eigh(span.T * sigma @ span)
    span = span @ vectors
    return x @ span, np.maximum(values, TINY), beta @ span
