"""What it takes to fit one written-out trial at one n. These estimates change no draw."""

import math
from typing import NamedTuple

import numpy as np

from ridgesim.model.spectrum import Spectrum
from ridgesim.numerics import cost
from ridgesim.numerics.floats import EPS
from ridgesim.sampler.effort import Effort, qr_seconds
from ridgesim.sampler.signs import MOST_A_ROW
from ridgesim.solver.decomposition import DECOMPOSITION_TRUSTED
from ridgesim.solver.kernel import repays_eigenvectors
from ridgesim.solver.row_blocks import rows_in_block

# How many arrays of each shape live at once, as measured.
DESIGNS = 4
SQUARES = 4
POINT_VECTORS = 4
RESIDUALS = 10
WORKING_COPIES = 2
COMPONENT_COPIES = 5

# How many calls into NumPy it takes at each n, and for each point, as measured.
SIZE_CALLS = 150
FILTER_CALLS = 5
COEFFICIENT_CALLS = 40

FACTOR_PASSES = 5
"""A matrix is scaled, copied and measured in so many passes, as it is factorised."""

TEST_ROW_PASSES = 12
"""Real test rows are picked out, centred, weighed and scaled, in so many passes over them."""
PREDICTION_PRODUCTS = 3
"""They are multiplied for the risk, for the predictions, and to check those."""

COMPONENT_PRODUCTS = 5
"""A random signal's components meet a matrix of the design's size so many times."""
CAREFUL_DECOMPOSITIONS = 12
"""The pivoted decomposition takes as long as so many of the Gram matrix's."""


class Workload(NamedTuple):
    """The work at one n: how many `points` are fitted or searched, on so many `outputs`.

    Some quantities need the decomposition of X, and some also need each row's residual.
    """

    n: float
    points: float
    outputs: int
    needs_decomposition: bool
    needs_residuals: bool


def is_steep(spectrum: Spectrum, rank: float, depth: float = 0) -> bool:
    """Tell whether a design of this rank is likely to need the pivoted decomposition.

    Eigenvalues below `depth` do not count.
    """
    return bool(EPS * spectrum.at(1) > DECOMPOSITION_TRUSTED * np.maximum(spectrum.at(rank), depth))


def to_fit_design(work: Workload, spectrum: Spectrum, rows: float, columns: float) -> Effort:
    """Estimate the fits from the decomposition of a design of this shape."""
    rank = min(rows, columns)
    total = to_fit_by_gram(work, rows, columns)
    if is_steep(spectrum, rank):
        seconds = CAREFUL_DECOMPOSITIONS * cost.eigendecomposition(rank)
        total += Effort(seconds + 2 * qr_seconds(rows, columns), WORKING_COPIES * rows * columns)
    return total


def to_fit_by_gram(work: Workload, rows: float, columns: float) -> Effort:
    """Estimate those fits where the Gram matrix has digits enough."""
    rank = min(rows, columns)
    entries = rows * columns
    seconds = 3 * rank * entries * cost.FLOP + cost.eigendecomposition(rank)
    total = Effort(seconds, DESIGNS * entries + SQUARES * rank**2)
    return total + _to_measure(work, rows, rank, tests=columns)


def to_fit_components(work: Workload, count: float, rows: float, columns: float) -> Effort:
    """Estimate what it adds that a random signal gives a fit so many targets."""
    if count <= 1:
        return Effort()
    if count > MOST_A_ROW * rows:  # They are then rotated into fewer (see sampler/signs.py).
        count = 2 * rows
    rank = min(rows, columns)
    flops = 2 * count * columns * rank * COMPONENT_PRODUCTS + 2 * work.points * rank**2
    if work.needs_decomposition or work.needs_residuals:
        flops += 2 * work.points * count * rank * rows
    entries = COMPONENT_COPIES * count * (columns + rows)
    return Effort(flops * cost.FLOP + entries * cost.PASS, entries + SQUARES * rank**2)


def to_apply_metric(rows: float, columns: float, tests: float = math.inf) -> Effort:
    """Estimate the product of each direction with a root that is a whole matrix."""
    return Effort(2 * min(rows, columns) * columns * min(tests, columns) * cost.FLOP)


def to_compress_test_rows(rank: float) -> Effort:
    """Estimate finding a root of the test rows' second moments."""
    return Effort(3 * rank**3 * cost.FLOP, SQUARES * rank**2)


def to_predict(work: Workload, columns: float, tests: float) -> Effort:
    """Estimate the risk and the predictions from every one of a table's real test rows."""
    rank = min(work.n, columns)
    entries = tests * columns
    rows = Effort(entries * (2 * rank * cost.FLOP + TEST_ROW_PASSES * cost.PASS), DESIGNS * entries)
    once = _to_measure(work, work.n, rank, tests)
    return rows + Effort(PREDICTION_PRODUCTS * once.seconds, once.values)


def to_fit_coefficients(side: float, size: float, rank: float, outputs: int) -> Effort:
    """Estimate a Cholesky factor of this `side`, and the fit's values at all of a table's rows."""
    factorising = side**3 / 3 * cost.FLOP + FACTOR_PASSES * side**2 * cost.PASS
    predicting = size * (rank + TEST_ROW_PASSES * outputs) * cost.PASS
    return Effort(factorising + predicting + COEFFICIENT_CALLS * cost.CALL)


def to_gather_kernel(rows: float, distinct: float, size: float) -> Effort:
    """Estimate picking out the kernel of a sample's `distinct` rows with all `size` rows."""
    entries = distinct * (size + distinct)
    sorting = rows * math.log2(rows + 1) * POINT_VECTORS * cost.PASS
    return Effort(2 * entries * cost.PASS + sorting, entries + POINT_VECTORS * rows)


def to_fit_kernel(
    work: Workload, distinct: float, size: float, needs_mean_variance: bool
) -> Effort:
    """Estimate a kernel's fits, by a Cholesky factor for each λ or by eigenvectors."""
    entries = distinct * (size + distinct)
    total = _to_measure(work, work.n, distinct, tests=size)

    by_eigenvectors = repays_eigenvectors(work.points, needs_mean_variance)
    if by_eigenvectors or work.needs_decomposition:
        total += Effort(cost.eigendecomposition(distinct), SQUARES * distinct**2)
    if not by_eigenvectors:
        each = distinct**3 / 3 * cost.FLOP + 2 * entries * cost.PASS
        total += Effort(work.points * each, WORKING_COPIES * distinct**2)
    if needs_mean_variance:  # It takes a solution for each of the test rows.
        products = 1 if by_eigenvectors else 3 * work.points
        total += Effort(2 * products * distinct * entries * cost.FLOP, WORKING_COPIES * entries)
    return total


def _to_measure(work: Workload, rows: float, rank: float, tests: float) -> Effort:
    """Estimate the quantities, given `rank` directions and so many test rows."""
    fits = work.points * work.outputs
    seconds = (SIZE_CALLS + FILTER_CALLS * work.points) * cost.CALL
    seconds += 2 * fits * rank * tests * cost.FLOP
    values = POINT_VECTORS * fits * (rank + tests)

    if work.needs_residuals:
        residuals = RESIDUALS * fits * rows
        seconds += residuals * (2 * cost.PASS + rank * cost.FLOP)
        held_residuals = RESIDUALS * fits * min(rows, rows_in_block(fits))
        values += held_residuals + WORKING_COPIES * rank * rows
    return Effort(seconds, values)
