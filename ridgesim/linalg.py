"""Every call to SciPy's BLAS and LAPACK. Elsewhere, small jobs use NumPy's own functions.

A *stack* has shape (trials, rows, columns) and C order. A *lower* stack holds symmetric or
triangular matrices by their lower triangles, with zeros above. LAPACK reads the same memory as
upper triangles in Fortran order, so each call below takes transposes and copies nothing.
"""

from contextlib import AbstractContextManager
from functools import cache
from typing import Any

import numpy as np
import scipy.linalg
from numpy.typing import NDArray
from scipy.linalg import blas, lapack
from threadpoolctl import ThreadpoolController

from ridgesim.floats import Array, Indices

_controller = cache(ThreadpoolController)

# Freeing one large block teaches glibc to keep smaller ones for reuse. Otherwise it returns them to
# the system, and small trials spend a third of their time on page faults.
np.empty(2**22 - 2**10)


def threads(count: int) -> AbstractContextManager[Any]:
    """Let BLAS use `count` threads inside a `with` block."""
    return _controller().limit(limits=count)


def diagonal(stack: Array) -> Array:
    """A writable view of each matrix's diagonal."""
    return np.einsum("...ii->...i", stack)


def row_dots(a: Array, b: Array) -> Array:
    return np.vecdot(a, b)


def dots(a: Array, b: Array) -> Array:
    """Σᵢⱼ aᵢⱼbᵢⱼ for each matrix of two stacks."""
    return np.einsum("tij,tij->t", a, b)


def column_norms(matrix: Array) -> Array:
    """Euclidean norms, without the overflow or underflow of squaring."""
    peaks = np.abs(matrix).max(axis=0, initial=0)
    return peaks * np.linalg.norm(matrix / np.where(peaks > 0, peaks, 1), axis=0)


def norm(array: Array) -> float:
    """The Frobenius norm, without the overflow or underflow of squaring."""
    return float(blas.dnrm2(array.ravel())) if array.size else 0.0


def add_gram(lower: Array, x: Array, of_columns: bool = False) -> None:
    """Add xxᵀ, or xᵀx if `of_columns`, to a lower stack."""
    if x.size:
        trans = int(not of_columns)
        for out, matrix in zip(lower.mT, x.mT, strict=True):
            blas.dsyrk(1.0, matrix, 1.0, out, trans, 0, 1)


def set_gram(lower: NDArray[Any], x: NDArray[Any]) -> Array:
    """Overwrite a lower stack with xxᵀ, in the precision of x."""
    syrk = blas.ssyrk if x.dtype == np.float32 else blas.dsyrk
    for out, matrix in zip(lower.mT, x.mT, strict=True):
        syrk(1.0, matrix, 0.0, out, 1, 0, 1)
    return lower


def add_scaled(total: Array, stack: Array, factor: float) -> None:
    """total += factor·stack, with no temporary."""
    blas.daxpy(stack.reshape(-1), total.reshape(-1), a=factor)


def square_triangle(lower: Array) -> Array:
    """Overwrite each triangular L with LᵀL, for a third of a general product's work."""
    for matrix in lower.mT:
        lapack.dlauum(matrix, 0, 1)
    return lower


def gram_of_triangle(lower: Array) -> Array:
    """The lower stack of LLᵀ. LAPACK has only UUᵀ, so rows and columns are reversed for it."""
    reverse = lower[:, ::-1, ::-1].copy()
    for matrix in reverse.mT:
        lapack.dlauum(matrix, 1, 1)
    return reverse[:, ::-1, ::-1].copy()


def cholesky(lower: Array) -> Array:
    """Overwrite each matrix with its Cholesky factor, or with NaN if it has none."""
    for matrix in lower.mT:
        if lapack.dpotrf(matrix, 0, 0, 1)[1]:
            matrix[...] = np.nan
    return lower


def invert_triangle(lower: Array) -> Array:
    """Overwrite each triangular matrix with its inverse."""
    for matrix in lower.mT:
        lapack.dtrtri(matrix, 0, 0, 1)
    return lower


def whiten(a: Array, m: Array) -> tuple[Array, Array]:
    """With A = LLᵀ, return T = L⁻¹ and TMTᵀ. All are lower stacks, and both inputs are used up."""
    cholesky(a)
    if a.shape[1] > 128:
        for matrix, factor in zip(m.mT, a.mT, strict=True):
            lapack.dsygst(matrix, factor, 1, 0, 1)
        return invert_triangle(a), m
    # On small matrices dsygst is unblocked, and slower than two triangular products.
    m = mirrored(m)
    for matrix, inverse in zip(m.mT, invert_triangle(a).mT, strict=True):
        blas.dtrmm(1.0, inverse, matrix, 0, 0, 1, 0, 1)
        blas.dtrmm(1.0, inverse, matrix, 1, 0, 0, 0, 1)
    m *= np.tri(a.shape[1])
    return a, m


def mirrored(lower: Array) -> Array:
    """The whole symmetric matrices."""
    whole = np.add(lower, lower.mT, order="C")
    diagonal(whole)[...] /= 2
    return whole


def times_symmetric(x: Array, lower: Array) -> Array:
    """x·M, for M in a lower stack, or for as large a leading block of it as fits x."""
    size = x.shape[2]
    if size < lower.shape[2]:
        lower = lower[:, :size, :size]
        return x @ lower + x @ lower.mT - x * diagonal(lower)[:, None]
    result = np.empty(x.shape)
    for out, left, matrix in zip(result.mT, x.mT, lower.mT, strict=True):
        blas.dsymm(1.0, matrix, left, 0.0, out, 0, 0, 1)
    return result


def eigh(lower: Array) -> tuple[Array, Array]:
    """Increasing eigenvalues, or NaN; each matrix is overwritten with its eigenvectors as rows."""
    values = np.full(lower.shape[:2], np.nan)
    for out, matrix in zip(values, lower.mT, strict=True):
        if np.isfinite(matrix.diagonal()).all():
            found, _, failed = lapack.dsyevd(matrix, overwrite_a=1)
            out[:] = np.nan if failed else found
    return values, lower


def svd(matrix: Array, graded: bool) -> tuple[Array, Array, Array]:
    """The thin SVD of a tall matrix. If its rows are `graded`, small values keep their digits."""
    if not graded:
        return tuple(np.linalg.svd(matrix, full_matrices=False))  # type: ignore[return-value]
    values, left, right, work, _, failed = lapack.dgejsv(matrix, joba=2, jobr=0, jobp=1)
    if failed:
        raise ArithmeticError("the Jacobi SVD did not converge")
    return left, values * (work[0] / work[1]), right.T


def triangle(matrix: Array) -> Array:
    """R of the thin QR factorisation."""
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def ridge_triangle(matrix: Array, root: float) -> Array:
    """R with RᵀR = MᵀM + root²·I, from the QR factorisation of M over root·I, done in place."""
    size = len(matrix)
    stack = np.zeros((2 * size if root else size, size), order="F")
    stack[:size] = matrix
    np.fill_diagonal(stack[size:], root)
    return scipy.linalg.qr(stack, overwrite_a=True, mode="raw", check_finite=False)[1]


def pivoted_triangle(matrix: Array) -> tuple[Array, Indices]:
    """R and the column order of the thin QR factorisation with column pivoting."""
    _, r, order = scipy.linalg.qr(matrix, mode="raw", pivoting=True, check_finite=False)
    return r, order


def solve_upper(r: Array, b: Array, transposed: bool = False) -> Array:
    """R⁻¹b, or R⁻ᵀb, for a matrix b."""
    return blas.dtrsm(1.0, r, b, trans_a=int(transposed)) if b.size else b.copy()
