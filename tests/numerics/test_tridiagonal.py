import numpy as np
import pytest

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
