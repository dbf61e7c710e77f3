"""ZᵀZ for a few columns and any number of rows, at a cost that does not depend on the rows."""

from collections.abc import Iterator

import numpy as np
from numpy.random import Generator

from ridgesim.model.designs import Design
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array
from ridgesim.numerics.measure import Measure
from ridgesim.sampler.wishart import bartlett, match_kurtosis


def draw_scales(rng: Generator, law: Measure, n: int) -> Measure:
    """Draw how many of the n rows have each of the squared scales in `law`."""
    counts = rng.multinomial(n, law.weights).astype(float)
    return Measure.of((law.values, counts))


def grams(
    rng: Generator, design: Design, rows: Measure, columns: int, carriers: int, dimension: float
) -> Iterator[Array]:
    """Draw ZᵀZ over the rows of each scale in turn, as a lower stack of one.

    Z has `columns` of the design's own, and then `carriers` that are Gaussian.
    """
    width = columns + carriers
    for count in rows.weights:
        if count < width:  # Only the rare scales of a Gaussian row have so few.
            z = rng.standard_normal((1, width, int(count)))
            yield linalg.set_gram(np.zeros((1, width, width)), z)
            continue

        factor = bartlett([rng], width, count)
        if design.kurtosis and not design.gaussian:
            match_kurtosis([rng], factor[:, :, :columns], count, design.kurtosis)
        gram = linalg.square_triangle(factor)
        yield _on_sphere(rng, gram, count, dimension) if design.fixed_norm else gram


def _on_sphere(rng: Generator, gram: Array, n: float, d: float) -> Array:
    """Give a Gaussian Gram matrix the mean and covariance that rows of norm √d give it.

    Their norms fix the trace over all d columns, and each entry varies d/(d + 2) times as much.
    """
    diagonal = linalg.diagonal(gram)
    trace_of_undrawn = 2 * rng.standard_gamma(n * max(d - diagonal.size, 0) / 2)
    narrowing = (d / (d + 2)) ** 0.5
    gram *= narrowing * n * d / (diagonal.sum() + trace_of_undrawn)
    diagonal += (1 - narrowing) * n
    return gram
