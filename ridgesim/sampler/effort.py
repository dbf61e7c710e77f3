"""What it takes to draw a trial, in seconds on the reference core and in numbers held at once.

These estimates share out work and guard memory. Unlike those in `numerics.cost`, they choose no
engine and no matched tail, so improving one changes no draw.
"""

from dataclasses import dataclass

from ridgesim.numerics import cost
from ridgesim.sampler.base import Sampler
from ridgesim.sampler.narrow import NarrowSampler
from ridgesim.sampler.wide import WideSampler

QR_PASSES = 4
"""A QR factorisation makes so many passes over its matrix."""
QR_SLOWNESS = 2
"""Its flops are so much slower than those of a matrix product."""
QR_COPIES = 3
"""A matrix is held so many times while rows are joined to it and NumPy factorises it."""
WRITING_PASSES = 6
"""Drawn columns are scaled, padded and joined, which takes so many passes over them."""


@dataclass(frozen=True)
class Effort:
    """The `seconds` that a step takes, and how many float64 `values` it holds at its peak."""

    seconds: float = 0.0
    values: float = 0.0

    def __add__(self, other: "Effort") -> "Effort":
        """Return the effort of two steps, where the first keeps its arrays during the second."""
        return Effort(self.seconds + other.seconds, self.values + other.values)


def qr_seconds(rows: float, columns: float) -> float:
    """Return the time to find R in the QR factorisation of a matrix of this shape."""
    flops = 2 * min(rows, columns)
    return rows * columns * (QR_PASSES * cost.PASS + QR_SLOWNESS * flops * cost.FLOP)


def to_reduce_rows(sampler: NarrowSampler) -> Effort:
    """Estimate the factorisations that put a triangle in place of many rows drawn one by one."""
    reduced = sampler.batch_rows[sampler.batch_rows > sampler.stored_rows]
    if sampler.by_bartlett or not len(reduced):
        return Effort()

    width = len(sampler.sigma)
    values = QR_COPIES * sampler.rows_at_a_time * sampler.explicit_columns
    rows = float(reduced.sum())
    first_blocks = len(reduced) * qr_seconds(sampler.rows_at_a_time, width)
    joining = rows / sampler.rows_at_a_time * qr_seconds(2 * width, width)
    return Effort(first_blocks + rows * width**2 * cost.FLOP + joining, values)


def to_write_out(sampler: Sampler, fold: bool = True) -> Effort:
    """Estimate `sampler.explicit(rng, fold)`. The values leave out the design that it returns."""
    if isinstance(sampler, NarrowSampler):
        return _to_draw_rows(sampler) + to_reduce_rows(sampler)

    assert isinstance(sampler, WideSampler)
    columns = unfolded_columns(sampler)
    seconds = _drawing_seconds(sampler, sampler.n * columns)
    if fold and columns > sampler.explicit_columns:
        # A fold finds both Q and R, and then takes three products with Q.
        seconds += 2 * qr_seconds(columns, sampler.n)
        seconds += 3 * 2 * columns * sampler.n**2 * cost.FLOP
    return Effort(seconds)


def unfolded_columns(sampler: Sampler) -> float:
    """Count the columns of a trial that is written out with no fold."""
    if not isinstance(sampler, WideSampler):
        return sampler.explicit_columns
    return sampler.reduction.columns + len(sampler.reduction.carriers) + sampler.block_columns


def _to_draw_rows(sampler: NarrowSampler) -> Effort:
    """Estimate drawing all n rows, or only Bartlett's triangles where the design has them."""
    rows = float(sampler.stored_rows.sum() if sampler.by_bartlett else sampler.n)
    seconds = _drawing_seconds(sampler, rows * sampler.explicit_columns)
    if sampler.rotated:
        seconds += 2 * rows * sampler.dimension * len(sampler.sigma) * cost.FLOP
    return Effort(seconds)


def _drawing_seconds(sampler: Sampler, coordinates: float) -> float:
    return coordinates * (sampler.design.nanoseconds * 1e-9 + WRITING_PASSES * cost.PASS)
