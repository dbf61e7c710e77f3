"""Every call to SciPy's BLAS and LAPACK. Elsewhere, small jobs use NumPy's own functions.

A *stack* has shape (trials, rows, columns) and C order. A *lower* stack holds symmetric or
triangular matrices by their lower triangles, with zeros above. LAPACK reads the same memory as
upper triangles in Fortran order, so each call below takes transposes and copies nothing.

These libraries count in 32 bits, and give no error when a count overflows. A square matrix's side
always fits. A vector's length, a long side and a workspace may not, so each is checked here.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import scipy  # It loads its linalg on first use, which the theory alone never needs.
from numpy.typing import NDArray

from ridgesim.errors import InputError, RunError
from ridgesim.numerics.floats import Array, Indices

LARGEST_COUNT = 2**31 - 1
"""The largest number that a 32-bit index can hold."""
PANEL = 64
"""LAPACK works on so many columns at a time, if it is given the room."""
EXACT_IN_FLOAT32 = 2**24
"""float32 holds every whole number up to this one exactly."""
ROWS_AT_A_TIME = 4096
"""A product in place takes so many rows at a time, which keeps its temporary array small."""
SAFE_NORMS = (1e-140, 1e140)
"""A norm between these has lost nothing to the underflow or overflow of its squares."""
BLOCKED_SIDE = 128
"""Up to this side dsygst is unblocked, and slower than two triangular products."""


def _pieces(array: Array) -> Iterator[Array]:
    """Yield the array's entries, as vectors that are short enough for BLAS."""
    flat = array.reshape(-1)
    return (flat[start : start + LARGEST_COUNT] for start in range(0, len(flat), LARGEST_COUNT))


def _check_sides(array: NDArray[Any]) -> None:
    """Refuse a matrix with more rows or columns than LAPACK can count."""
    side = max(array.shape[-2:])
    if side > LARGEST_COUNT:
        raise InputError(f"LAPACK takes at most {LARGEST_COUNT:,} rows or columns, got {side:,}")


def _workspace_fits(side: int) -> bool:
    """Say whether the workspace of dsyevd, or of dgejsv, can be counted."""
    return 2 * side**2 + 6 * side + 1 <= LARGEST_COUNT


def diagonal(stack: Array) -> Array:
    """Return a writable view of each matrix's diagonal."""
    return np.einsum("...ii->...i", stack)


def row_dots(a: Array, b: Array) -> Array:
    """Return the dot product of each row of a with the same row of b."""
    return np.vecdot(a, b)


def column_dots(a: Array, b: Array) -> Array:
    """Return the dot products of two stacks' matching columns: (trials, columns)."""
    return np.einsum("tij,tij->tj", a, b)


def dots(a: Array, b: Array) -> Array:
    """Return Σᵢⱼ aᵢⱼbᵢⱼ = Tr(AᵀB) for each matrix of two stacks: (trials,)."""
    return np.einsum("tij,tij->t", a, b)


def traces_of_products(a: Array, b: Array) -> Array:
    """Return Tr(AB), (trials,), for symmetric matrices of which B is in a lower stack.

    A may be whole, or in a lower stack too. Each entry below the diagonal stands for two.
    """
    return 2 * dots(a, b) - row_dots(diagonal(a), diagonal(b))


def each_times(vectors: Array, stack: Array) -> Array:
    """Return vectors @ stack, a row at a time. For two rows that beats a matrix product."""
    return (vectors[:, :, None] @ stack[:, None])[:, :, 0]


def column_norms(matrix: Array) -> Array:
    """Return the Euclidean norms, without the overflow or underflow of squaring."""
    norms = np.sqrt(np.einsum("ij,ij->j", matrix, matrix, dtype=float))
    least, most = SAFE_NORMS
    in_doubt = ~((norms > least) & (norms < most))
    if in_doubt.any():
        columns = matrix[:, in_doubt]
        peaks = np.abs(columns).max(axis=0, initial=0)
        scaled = columns / np.where(peaks > 0, peaks, 1)
        norms[in_doubt] = peaks * np.sqrt(np.einsum("ij,ij->j", scaled, scaled))
    return norms


def norm(array: Array) -> float:
    """Return the Frobenius norm, without the overflow or underflow of squaring."""
    return math.hypot(*map(scipy.linalg.blas.dnrm2, _pieces(array)))


def add_scaled(total: Array, stack: Array, factor: float) -> None:
    """Add factor·stack to `total` in place. A smaller stack is added to the leading blocks."""
    if stack.shape != total.shape:
        total[:, : stack.shape[1], : stack.shape[2]] += factor * stack
        return
    for source, target in zip(_pieces(stack), _pieces(total), strict=True):
        scipy.linalg.blas.daxpy(source, target, a=factor)


def add_gram(lower: Array, x: Array, of_columns: bool = False) -> None:
    """Add xxᵀ, or xᵀx if `of_columns`, to a lower stack or to its leading blocks."""
    _check_sides(x)
    if not x.size:
        return
    rows = x.shape[1]
    if not of_columns and rows < lower.shape[1]:
        lower[:, :rows, :rows] += set_gram(np.zeros((len(x), rows, rows)), x)
    else:
        for out, matrix in zip(lower.mT, x.mT, strict=True):
            scipy.linalg.blas.dsyrk(
                1.0, matrix, beta=1.0, c=out, trans=not of_columns, overwrite_c=True
            )


def add_gram_of_signs(lower: Array, z: Array) -> None:
    """Add zᵀz. Sums of signs are whole numbers, so float32 is exact, and twice as quick."""
    for start in range(0, z.shape[1], EXACT_IN_FLOAT32):
        for out, matrix in zip(lower.mT, z[:, start : start + EXACT_IN_FLOAT32], strict=True):
            out += scipy.linalg.blas.ssyrk(1.0, matrix.astype(np.float32).T)


def set_gram(lower: NDArray[Any], x: NDArray[Any]) -> Array:
    """Overwrite a lower stack with xxᵀ, in the precision of x."""
    _check_sides(x)
    syrk = scipy.linalg.blas.ssyrk if x.dtype == np.float32 else scipy.linalg.blas.dsyrk
    for out, matrix in zip(lower.mT, x.mT, strict=True):
        syrk(1.0, matrix, beta=0.0, c=out, trans=True, overwrite_c=True)
    return lower


def square_triangle(lower: Array) -> Array:
    """Overwrite each triangular L with LᵀL, for a third of a general product's work."""
    for matrix in lower.mT:
        scipy.linalg.lapack.dlauum(matrix, overwrite_c=True)
    return lower


def gram_of_triangle(lower: Array) -> Array:
    """Return the lower stack of LLᵀ. LAPACK has only UUᵀ, so rows and columns are reversed."""
    reverse = lower[:, ::-1, ::-1].copy()
    for matrix in reverse.mT:
        scipy.linalg.lapack.dlauum(matrix, lower=True, overwrite_c=True)
    return reverse[:, ::-1, ::-1].copy()


def cholesky(lower: Array) -> Array:
    """Overwrite each matrix with its Cholesky factor, or with NaN if it has none."""
    for matrix in lower.mT:
        _, failed = scipy.linalg.lapack.dpotrf(matrix, clean=False, overwrite_a=True)
        if failed:
            matrix[...] = np.nan
    return lower


def leading_cholesky(matrix: Array) -> Array:
    """Return the lower factor of the largest leading block of a symmetric matrix that has one."""
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T)
    if not failed:
        return factor.T
    size = failed - 1  # LAPACK gives the side of the first block that has no factor.
    if size == 0:
        return factor.T[:0]
    return leading_cholesky(matrix[:size, :size])


def conditioned_cholesky(matrix: Array) -> tuple[Array, float, float]:
    """Return a symmetric matrix's lower factor, its 1-norm and its estimated condition number.

    The last is infinite if the matrix has no factor.
    """
    size = float(np.abs(matrix).sum(axis=0).max())
    factor, failed = scipy.linalg.lapack.dpotrf(matrix.T)
    if failed or not math.isfinite(size):
        return factor.T, size, math.inf
    reciprocal, _ = scipy.linalg.lapack.dpocon(factor, size)
    return factor.T, size, 1 / reciprocal if reciprocal else math.inf


def semidefinite_root(matrix: Array) -> Array:
    """Return F with FᵀF = `matrix`, by pivoted Cholesky. Rows past its rank are zero."""
    _check_sides(matrix)
    factor, order, rank, _ = scipy.linalg.lapack.dpstrf(matrix)
    row = np.arange(len(order))[:, None]
    place = np.argsort(order)
    is_in_factor = (row <= place) & (row < rank)  # LAPACK leaves other numbers elsewhere.
    return factor[:, place] * is_in_factor


def solve_cholesky(factor: Array, rows: Array) -> Array:
    """Return rows·(LLᵀ)⁻¹, for a lower factor L."""
    _check_sides(rows)
    return scipy.linalg.lapack.dpotrs(factor.T, rows.T)[0].T


def invert_triangle(lower: Array) -> Array:
    """Overwrite each triangular matrix with its inverse."""
    for matrix in lower.mT:
        scipy.linalg.lapack.dtrtri(matrix, overwrite_c=True)
    return lower


def invert_positive_definite(lower: Array) -> Array:
    """Overwrite each symmetric matrix with its inverse, or with NaN if that fails."""
    return square_triangle(invert_triangle(cholesky(lower)))


def inverse(matrix: Array) -> Array:
    """Return a square matrix's inverse, or NaN. An upper triangle takes a sixth of the work."""
    has_entries_below_diagonal = any(row[:k].any() for k, row in enumerate(matrix))
    if has_entries_below_diagonal:
        factors, order, failed = scipy.linalg.lapack.dgetrf(matrix.T)
        found, _ = scipy.linalg.lapack.dgetri(
            factors, order, lwork=PANEL * len(matrix), overwrite_lu=True
        )
    else:
        found, failed = scipy.linalg.lapack.dtrtri(matrix.T, lower=True)
    return found.T * np.nan if failed else found.T


def whiten_by_factor(m: Array, lower: Array) -> None:
    """Overwrite M with L⁻¹ML⁻ᵀ. Both are lower stacks."""
    for matrix, factor in zip(m.mT, lower.mT, strict=True):
        scipy.linalg.lapack.dsygst(matrix, factor, overwrite_a=True)


def whiten(a: Array, m: Array) -> tuple[Array, Array]:
    """Return T = L⁻¹ and TMTᵀ, where A = LLᵀ. All are lower stacks. A and M are overwritten."""
    cholesky(a)
    if a.shape[1] > BLOCKED_SIDE:
        whiten_by_factor(m, a)
        return invert_triangle(a), m
    m = mirrored(m)
    for matrix, inverse in zip(m.mT, invert_triangle(a).mT, strict=True):
        scipy.linalg.blas.dtrmm(1.0, inverse, matrix, trans_a=True, overwrite_b=True)
        scipy.linalg.blas.dtrmm(1.0, inverse, matrix, side=1, overwrite_b=True)  # From the right.
    m *= np.tri(a.shape[1])
    return a, m


def mirrored(lower: Array) -> Array:
    """Return the whole symmetric matrices of a lower stack."""
    whole = np.add(lower, lower.mT, order="C")
    diagonal(whole)[...] /= 2
    return whole


def mirror_in_place(matrix: Array) -> None:
    """Copy the lower triangle onto the upper, in strips that stay in the processor's cache."""
    above = ~np.tri(min(len(matrix), BLOCKED_SIDE), dtype=bool)
    for start in range(0, len(matrix), BLOCKED_SIDE):
        stop = start + BLOCKED_SIDE
        square = matrix[start:stop, start:stop]
        np.copyto(square, square.T, where=above[: len(square), : len(square)])
        matrix[start:stop, stop:] = matrix[stop:, start:stop].T


def shifted_cholesky(matrix: Array, shift: float | Array) -> Array:
    """Return the lower factor of M + diag(shift), or NaN. Its upper triangle is not cleared."""
    lower = matrix.copy()[None]
    diagonal(lower)[...] += shift
    return cholesky(lower)[0]


def inverse_from_cholesky(factor: NDArray[Any]) -> Array:
    """Overwrite a lower factor L with the whole of (LLᵀ)⁻¹, in its own precision."""
    potri = scipy.linalg.get_lapack_funcs("potri", [factor])
    potri(factor.T, overwrite_c=True)
    mirror_in_place(factor)
    return factor


def pivoted_cholesky(matrix: Array, rank: int) -> tuple[Array, Indices]:
    """Pick `rank` rows of a semidefinite matrix. Return their block's upper factor, and them."""
    factor, order, *_ = scipy.linalg.lapack.dpstrf(matrix, tol=0)
    return np.triu(factor[:rank, :rank]), order[:rank].astype(np.intp) - 1


def inner(left: Array, right: Array) -> float:
    """Return Σᵢⱼ leftᵢⱼ·rightᵢⱼ. The rows' sums are added in float64, whatever the precision."""
    return float(np.vecdot(left, right).sum(dtype=float))


def quadratic_trace(x: Array, symmetric: Array) -> float:
    """Return the trace of x·M·xᵀ."""
    return 2 * inner(times_half(x, symmetric), x) if x.size else 0.0


def times_half(x: Array, symmetric: Array) -> Array:
    """Return x·L, where L is the triangle with L + Lᵀ = M.

    That takes half the work of x·M, and reads only M's lower triangle.
    """
    _check_sides(x)
    trmm = scipy.linalg.get_blas_funcs("trmm", [x])
    product = trmm(1.0, symmetric.T, x.T).T
    product -= x * (symmetric.diagonal() / 2)
    return product


def congruent(x: Array, symmetric: Array) -> Array:
    """Return x·M·xᵀ."""
    return x @ symmetric @ x.T


def times_symmetric(x: Array, lower: Array) -> Array:
    """Return x·M, for M in a lower stack, or for as large a leading block of it as fits x."""
    _check_sides(x)
    size = x.shape[2]
    if size < lower.shape[2]:
        lower = lower[:, :size, :size]
        return x @ lower + x @ lower.mT - x * diagonal(lower)[:, None]
    result = np.empty(x.shape)
    for out, left, matrix in zip(result.mT, x.mT, lower.mT, strict=True):
        scipy.linalg.blas.dsymm(1.0, matrix, left, beta=0.0, c=out, overwrite_c=True)
    return result


def quadratic_forms(vectors: Array, lower: Array) -> Array:
    """Return vᵀMv for each row v, (trials, rows), by a product with only one triangle of M."""
    pairs = zip(vectors, lower, strict=True)
    return 2 * np.array([row_dots(times_half(rows, matrix), rows) for rows, matrix in pairs])


def eigh(lower: Array) -> tuple[Array, Array]:
    """Return the increasing eigenvalues, (trials, n), and the eigenvectors as rows.

    The eigenvectors overwrite the stack. A matrix that cannot be decomposed has NaN eigenvalues.
    """
    values = np.full(lower.shape[:2], np.nan)
    for out, matrix in zip(values, lower.mT, strict=True):
        if not np.isfinite(matrix.diagonal()).all():
            continue
        if _workspace_fits(len(matrix)):
            found, _, failed = scipy.linalg.lapack.dsyevd(matrix, overwrite_a=True)
        else:
            found, matrix[...], _, _, failed = scipy.linalg.lapack.dsyevr(matrix, overwrite_a=True)
        out[:] = np.nan if failed else found
    return values, lower


def eigh_concurrently(lower: Array) -> tuple[Array, Array]:
    """Do as `eigh` does, but let other Python threads run meanwhile, such as the progress clock.

    NumPy calls the same routine as SciPy, and releases Python's lock. The price is two more copies
    of a matrix, which is why the dense engine's large trials do not use it.
    """
    if not (_workspace_fits(lower.shape[1]) and np.isfinite(diagonal(lower)).all()):
        return eigh(lower)
    try:
        values, vectors = np.linalg.eigh(lower.mT, UPLO="U")
    except np.linalg.LinAlgError:
        return np.full(lower.shape[:2], np.nan), lower
    lower[...] = vectors.mT
    return values, lower


def svd(matrix: Array, graded: bool = False) -> tuple[Array, Array, Array]:
    """Return U, s and Vᵀ of the thin SVD.

    `graded` says that a tall matrix's rows differ widely in size. A slower method then keeps the
    digits of the small singular values.
    """
    _check_sides(matrix)
    if not graded:
        try:
            left, values, right = np.linalg.svd(matrix, full_matrices=False)
            return left, values, right
        except np.linalg.LinAlgError:
            pass
    elif _workspace_fits(matrix.shape[1]) and 2 * sum(matrix.shape) <= LARGEST_COUNT:
        # Jacobi's method with full pivoting (joba, jobp), over float64's whole range (jobr).
        values, left, right, work, _, failed = scipy.linalg.lapack.dgejsv(
            matrix, joba=2, jobr=0, jobp=1
        )
        if not failed:
            return left, values * (work[0] / work[1]), right.T
    return _svd_by_qr(matrix)


def svd_in_place(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the thin SVD. A tall matrix in Fortran order is overwritten with its left vectors."""
    if len(matrix) < 2 * matrix.shape[1]:
        return svd(matrix)
    _check_sides(matrix)
    q, r = scipy.linalg.qr(matrix, overwrite_a=True, mode="economic", check_finite=False)
    left, values, right = svd(r)
    return times_in_place(q, left), values, right


def times_in_place(matrix: Array, square: Array) -> Array:
    """Overwrite `matrix` with matrix·square."""
    for start in range(0, len(matrix), ROWS_AT_A_TIME):
        rows = matrix[start : start + ROWS_AT_A_TIME]
        rows[...] = rows @ square
    return matrix


def _svd_by_qr(matrix: Array) -> tuple[Array, Array, Array]:
    """Return the SVD by a slow method that converges where others fail, and keeps small values."""
    rows = np.argsort(-np.abs(matrix).max(axis=1), kind="stable")
    q, r, columns = scipy.linalg.qr(matrix[rows], mode="economic", pivoting=True)
    try:
        right, values, left = scipy.linalg.svd(r.T, full_matrices=False, lapack_driver="gesvd")
    except np.linalg.LinAlgError:
        raise RunError(f"LAPACK's SVD did not converge on a {matrix.shape} matrix") from None
    return (q @ left.T)[np.argsort(rows)], values, right[np.argsort(columns)].T


def thin_qr(matrix: Array) -> tuple[Array, Array]:
    """Return Q and R of the thin QR factorisation."""
    _check_sides(matrix)
    q, r = scipy.linalg.qr(matrix, mode="economic", check_finite=False)
    return q, r


def triangle(matrix: Array) -> Array:
    """Return R of the thin QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def ridge_triangle(matrix: Array, root: float) -> Array:
    """Return R with RᵀR = MᵀM + root²·I, from the QR factorisation of M stacked on root·I."""
    size = len(matrix)
    stack = np.zeros((2 * size if root else size, size), order="F")
    stack[:size] = matrix
    np.fill_diagonal(stack[size:], root)
    stack, *_ = scipy.linalg.lapack.dgeqrf(stack, lwork=PANEL * size, overwrite_a=True)
    return _upper(stack)


def _upper(factors: Array) -> Array:
    """Take R from LAPACK's packed QR factors, in place unless there are rows to drop."""
    r = factors if len(factors) <= factors.shape[1] else factors[: factors.shape[1]].copy(order="F")
    for column in range(len(r)):
        r[column + 1 :, column] = 0
    return r


def pivoted_triangle(matrix: Array) -> tuple[Array, Indices]:
    """Return R and the column order of the thin QR factorisation with column pivoting.

    A matrix in Fortran order is overwritten.
    """
    _check_sides(matrix)
    if not matrix.size:
        return matrix[: min(matrix.shape)], np.arange(matrix.shape[1])
    room = PANEL * (matrix.shape[1] + 1)
    r, order, *_ = scipy.linalg.lapack.dgeqp3(matrix, lwork=room, overwrite_a=True)
    return _upper(r), order.astype(np.intp) - 1


def pivoted_rotation(matrix: Array) -> Array:
    """Return Q of the column-pivoted QR factorisation, signed so that R's diagonal is positive."""
    _check_sides(matrix)
    q, r, _ = scipy.linalg.qr(matrix, mode="economic", pivoting=True, check_finite=False)
    return q * np.sign(r.diagonal())


def solve_upper(r: Array, b: Array, transposed: bool = False) -> Array:
    """Return R⁻¹b, or R⁻ᵀb, for a matrix b."""
    _check_sides(b)
    return scipy.linalg.blas.dtrsm(1.0, r, b, trans_a=transposed) if b.size else b.copy()
