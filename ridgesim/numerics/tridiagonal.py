"""A large symmetric matrix's eigensystem, whose eigenvectors are formed only if they are wanted.

LAPACK takes three steps. It reduces the matrix to a tridiagonal T = QᵀMQ, finds T = Z·diag(w)·Zᵀ,
and multiplies out the eigenvectors QZ. The last step is a third of the work, and a few vectors'
coordinates Zᵀ·Qᵀy do not need it.

SciPy's wrappers of these steps hold Python's lock for minutes, which would stop the progress clock.
So they are called through the table of LAPACK's functions that SciPy keeps for compiled code.
Each call is first checked against the C declaration in that table, with the width of its integers.
"""

import ctypes
import re
from collections.abc import Callable
from importlib import import_module

import numpy as np
import scipy

from ridgesim.errors import RunError
from ridgesim.numerics.floats import Array
from ridgesim.numerics.linalg import LARGEST_COUNT, PANEL
from ridgesim.numerics.threads import blas_threads

PANEL_FACTOR = 65 * 64
"""Applying Q needs room for so many values, besides a panel of the vectors."""
C_TYPES = {np.dtype("S1"): "char", np.dtype(np.intc): "int", np.dtype(float): "double"}
SCIPYS_DOUBLE = r"\w+cython_lapack_d\b"
"""The pattern of the name that SciPy's declarations give to `double`."""


class Eigensystem:
    """The falling eigenvalues, `values`, of a symmetric matrix, and the means to its eigenvectors.

    All is done on one thread, as the last bits differ with the threads, and may decide a rank.
    """

    def __init__(self, matrix: Array) -> None:
        """Decompose a matrix in C order, which is overwritten."""
        size = len(matrix)
        _require_shape(matrix, (size, size))
        _, exponent = np.frexp(max(matrix.max(), -matrix.min()))
        self._reflectors = np.ldexp(matrix, -exponent, out=matrix)  # Now nothing can overflow.
        self._reflector_scales = np.empty(size)

        diagonal = np.empty(size)
        off_diagonal = np.empty(size - 1)
        outputs = (diagonal, off_diagonal, self._reflector_scales)
        work = np.empty(PANEL * size)
        _lapack("dsytrd", "U", size, matrix, size, *outputs, work, len(work))

        values, vectors = _of_tridiagonal(diagonal, off_diagonal)
        self.values = np.ldexp(values[::-1], exponent)
        self._tridiagonal_vectors = vectors[::-1]

    def vectors(self, which: slice) -> Array:
        """Return some of the eigenvectors, as rows."""
        return self._times_q(self._tridiagonal_vectors[which], "N")

    def coordinates(self, rows: Array) -> Array:
        """Return each row's product with every eigenvector: (count, size) → (count, size)."""
        rotated = self._times_q(rows, "T")
        with blas_threads(1):
            return (rotated @ self._tridiagonal_vectors[::-1].T)[:, ::-1]

    def _times_q(self, rows: Array, transpose: str) -> Array:
        """Multiply a copy of each row by Q, or by Qᵀ if `transpose` is "T"."""
        found = np.array(rows, float, order="C")
        count = len(found)
        size = len(self.values)
        _require_shape(found, (count, size))
        work = np.empty(PANEL * count + PANEL_FACTOR)
        q = (self._reflectors, size, self._reflector_scales)
        _lapack("dormtr", "L", "U", transpose, size, count, *q, found, size, work, len(work))
        return found


def _of_tridiagonal(diagonal: Array, off_diagonal: Array) -> tuple[Array, Array]:
    """Return the rising eigenvalues of a tridiagonal matrix, and its eigenvectors as rows."""
    size = len(diagonal)
    room = 1 + 4 * size + size**2
    if room <= LARGEST_COUNT:
        values = diagonal.copy()
        vectors = _on_small_pages(size**2).reshape(size, size)
        whole_numbers = np.empty(3 + 5 * size, np.intc)
        work = (_on_small_pages(room), room, whole_numbers, len(whole_numbers))
        if _lapack("dstedc", "I", size, values, off_diagonal.copy(), vectors, size, *work):
            return values, vectors

    # This slower method needs no large workspace.
    values, columns = scipy.linalg.eigh_tridiagonal(diagonal, off_diagonal, lapack_driver="stemr")
    return values, columns.T


def _on_small_pages(count: int) -> Array:
    """Return room for so many floats, from Python's allocator.

    NumPy's would ask for huge pages, which a virtual machine can be so slow to supply that they
    take a tenth of the whole decomposition.
    """
    return np.frombuffer(bytearray(count * np.dtype(float).itemsize))


def _require_shape(array: Array, shape: tuple[int, int]) -> None:
    """Refuse any other shape, as LAPACK would run past the end of the array."""
    if array.shape != shape:
        raise ValueError(f"LAPACK needs the shape {shape}, got {array.shape}")


def _lapack(name: str, *arguments: str | int | np.ndarray) -> bool:
    """Call a routine without Python's lock, and say whether it converged.

    The routine's last argument, its status, is added here.
    """
    status = np.zeros(1, np.intc)
    arrays = [_as_array(argument) for argument in (*arguments, status)]
    routine = _routine(name, [C_TYPES[array.dtype] for array in arrays])
    with blas_threads(1):
        routine(*(array.ctypes.data for array in arrays))
    if status[0] < 0:
        raise RunError(f"LAPACK's {name} refused its argument number {-status[0]}")
    return not status[0]


def _as_array(argument: str | int | np.ndarray) -> np.ndarray:
    """Put an argument in memory, since Fortran takes each by its address.

    NumPy refuses a whole number that C's `int` cannot hold.
    """
    if not isinstance(argument, np.ndarray):
        return np.array([argument], "S1" if isinstance(argument, str) else np.intc)
    if not (argument.flags.carray and argument.dtype in C_TYPES):
        raise ValueError("LAPACK needs a writable array in C order, of float64 or of C's int")
    return argument


def _routine(name: str, types: list[str]) -> Callable[..., None]:
    """Look up a routine that takes a pointer to each of these C types.

    SciPy keeps its address in a capsule, whose name is its declaration.
    """
    capsule = import_module("scipy.linalg.cython_lapack").__pyx_capi__[name]
    name_of = ctypes.PYFUNCTYPE(ctypes.c_char_p, ctypes.py_object)
    capsule_name = name_of(("PyCapsule_GetName", ctypes.pythonapi))(capsule)

    declared = re.sub(SCIPYS_DOUBLE, "double", capsule_name.decode())
    expected = f"void ({' *, '.join(types)} *)"
    if declared != expected:
        raise RunError(
            f"SciPy {scipy.__version__} declares {name} as {declared}, and not as {expected}: "
            "install a build of SciPy with 32-bit LAPACK, such as PyPI's"
        )

    pointer_in = ctypes.PYFUNCTYPE(ctypes.c_void_p, ctypes.py_object, ctypes.c_char_p)
    address = pointer_in(("PyCapsule_GetPointer", ctypes.pythonapi))(capsule, capsule_name)
    return ctypes.CFUNCTYPE(None, *[ctypes.c_void_p] * len(types))(address)
