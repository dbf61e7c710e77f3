"""A large symmetric matrix's eigensystem, whose eigenvectors are formed only if they are wanted.

LAPACK takes three steps. It reduces the matrix to a tridiagonal T = QᵀMQ, finds T = Z·diag(w)·Zᵀ,
and multiplies out the eigenvectors QZ. The last step is a third of the work, and a few vectors'
coordinates Zᵀ·Qᵀy do not need it.

SciPy's wrappers of these steps hold Python's lock for minutes, which would stop the progress clock.
So they are called through the table of LAPACK's functions that SciPy keeps for compiled code.
"""

import ctypes
from collections.abc import Callable
from importlib import import_module

import numpy as np
import scipy

from ridgesim.numerics.floats import Array
from ridgesim.numerics.linalg import LARGEST_COUNT, PANEL
from ridgesim.numerics.threads import blas_threads

PANEL_FACTOR = 65 * 64
"""Applying Q needs room for so many values, besides a panel of the vectors."""


class Eigensystem:
    """The falling eigenvalues, `values`, of a symmetric matrix, and the means to its eigenvectors.

    All is done on one thread, as the last bits differ with the threads, and may decide a rank.
    """

    def __init__(self, matrix: Array) -> None:
        """Decompose a matrix in C order, which is overwritten."""
        size = len(matrix)
        _, exponent = np.frexp(max(matrix.max(), -matrix.min()))
        self._reflectors = np.ldexp(matrix, -exponent, out=matrix)  # Now nothing can overflow.
        self._scales = np.empty(size)

        diagonal = np.empty(size)
        beside = np.empty(size)
        work = np.empty(PANEL * size)
        _lapack("dsytrd", "U", size, matrix, size, diagonal, beside, self._scales, work, len(work))
        values, vectors = _of_tridiagonal(diagonal, beside[:-1])
        self.values = np.ldexp(values[::-1], exponent)
        self._of_tridiagonal = vectors[::-1]

    def vectors(self, which: slice) -> Array:
        """Return some of the eigenvectors, as rows."""
        return self._times_q(self._of_tridiagonal[which], "N")

    def coordinates(self, rows: Array) -> Array:
        """Return each row's product with every eigenvector: (count, size) → (count, size)."""
        rotated = self._times_q(rows, "T")
        with blas_threads(1):
            return (rotated @ self._of_tridiagonal[::-1].T)[:, ::-1]

    def _times_q(self, rows: Array, transpose: str) -> Array:
        """Multiply a copy of each row by Q, or by Qᵀ if `transpose` is "T"."""
        found = np.array(rows, float, order="C")
        count, size = found.shape
        work = np.empty(PANEL * count + PANEL_FACTOR)
        q = (self._reflectors, size, self._scales)
        _lapack("dormtr", "L", "U", transpose, size, count, *q, found, size, work, len(work))
        return found


def _of_tridiagonal(diagonal: Array, beside: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues of a tridiagonal matrix, and its eigenvectors as rows."""
    size = len(diagonal)
    room = 1 + 4 * size + size**2
    if room <= LARGEST_COUNT:
        values = diagonal.copy()
        vectors = np.empty((size, size))
        whole_numbers = np.empty(3 + 5 * size, np.intc)
        work = (np.empty(room), room, whole_numbers, len(whole_numbers))
        if _lapack("dstedc", "I", size, values, beside.copy(), vectors, size, *work):
            return values, vectors

    # This slower method needs no large workspace.
    values, columns = scipy.linalg.eigh_tridiagonal(diagonal, beside, lapack_driver="stemr")
    return values, columns.T


def _lapack(name: str, *arguments: str | int | np.ndarray) -> bool:
    """Call a routine without Python's lock, and say whether it succeeded.

    Arrays must be contiguous. The routine's last argument, its status, is added here.
    """
    status = np.zeros(1, np.intc)
    held = [_as_array(argument) for argument in (*arguments, status)]
    routine = _routine(name, len(held))
    with blas_threads(1):
        routine(*(array.ctypes.data for array in held))
    return not status[0]


def _as_array(argument: str | int | np.ndarray) -> np.ndarray:
    """Put an argument in memory, since Fortran takes each by its address."""
    if isinstance(argument, np.ndarray):
        assert argument.flags.c_contiguous and argument.dtype in (np.float64, np.intc)
        return argument
    return np.array([argument], "S1" if isinstance(argument, str) else np.intc)


def _routine(name: str, count: int) -> Callable[..., None]:
    """Look up a routine that takes so many addresses. SciPy has each in a named capsule."""
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    signature = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, signature)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * count)(address)
