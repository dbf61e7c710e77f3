import numpy as np
import pytest

from ridgesim.errors import RunError
from ridgesim.numerics import tridiagonal
from ridgesim.numerics.tridiagonal import Eigensystem


@pytest.mark.parametrize("has_room", [True, False])
@pytest.mark.parametrize("unit", [1, 1e-290, 1e290])
@pytest.mark.parametrize("size", [1, 2, 7, 150])
def test_it_is_numpys_eigensystem(monkeypatch, size, unit, has_room):
    if not has_room:
        monkeypatch.setattr(tridiagonal, "LARGEST_COUNT", 0)
    rng = np.random.default_rng(0)
    root = rng.standard_normal((size, size + 5))
    rows = rng.standard_normal((3, size))
    values, columns = np.linalg.eigh(root @ root.T)

    found = Eigensystem(unit * (root @ root.T))
    vectors = found.vectors(slice(None))

    np.testing.assert_allclose(found.values / unit, values[::-1], rtol=1e-10)
    np.testing.assert_allclose(np.abs(vectors @ columns[:, ::-1]), np.eye(size), atol=1e-10)
    np.testing.assert_allclose(found.coordinates(rows), rows @ vectors.T, atol=1e-12)
    np.testing.assert_allclose(found.vectors(slice(-2, None)), vectors[-2:], atol=1e-14)


@pytest.mark.parametrize(
    "matrix",
    [
        np.ones((3, 2)),
        np.eye(3, dtype=np.float32),
        np.eye(6)[::2, ::2],
        np.eye(3, dtype=np.dtype(float).newbyteorder()),
    ],
    ids=["not square", "float32", "strided", "swapped bytes"],
)
def test_a_matrix_that_lapack_would_misread_is_refused(matrix):
    with pytest.raises(ValueError, match="LAPACK needs"):
        Eigensystem(matrix)


def test_rows_of_another_length_are_refused():
    with pytest.raises(ValueError, match=r"the shape \(2, 3\), got \(2, 4\)"):
        Eigensystem(np.eye(3)).coordinates(np.ones((2, 4)))


def test_integers_of_another_width_than_scipy_declares_are_refused(monkeypatch):
    monkeypatch.setitem(tridiagonal.C_TYPES, np.dtype(np.intc), "int64_t")
    with pytest.raises(RunError, match=r"declares dsytrd as void \(char \*, int \*, double \*"):
        Eigensystem(np.eye(3))


def test_an_argument_that_lapack_refuses_is_an_error():
    with pytest.raises(RunError, match="dsterf refused its argument number 1"):
        tridiagonal._lapack("dsterf", -1, np.ones(1), np.ones(1))
