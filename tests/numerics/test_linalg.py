import threading
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
import scipy.linalg

import ridgesim
from ridgesim.numerics import linalg, threads
from tests.helpers import close, same_rows

MODEL = (ridgesim.PowerLaw(alpha=1.5), ridgesim.TopK(k=5), 40, [0, 1e-4, 1e-3, 1e-2])


@pytest.fixture
def short_integers(monkeypatch):
    """BLAS and LAPACK as they would be if they counted only to 1,000."""
    daxpy, dnrm2, dsyevd = (
        scipy.linalg.blas.daxpy,
        scipy.linalg.blas.dnrm2,
        scipy.linalg.lapack.dsyevd,
    )

    def with_workspace(matrix, **options):
        assert 2 * len(matrix) ** 2 + 6 * len(matrix) + 1 <= 1000
        return dsyevd(matrix, **options)

    monkeypatch.setattr(
        scipy.linalg.blas, "daxpy", lambda x, y, a: len(x) > 1000 or daxpy(x, y, a=a)
    )
    monkeypatch.setattr(scipy.linalg.blas, "dnrm2", lambda x: 0.0 if len(x) > 1000 else dnrm2(x))
    monkeypatch.setattr(scipy.linalg.lapack, "dsyevd", with_workspace)
    monkeypatch.setattr(linalg, "LARGEST_COUNT", 1000)


def test_no_count_overflows(request):
    expected = ridgesim.simulate(*MODEL, trials=2)
    request.getfixturevalue("short_integers")
    same_rows(ridgesim.simulate(*MODEL, trials=2), expected)
    close(linalg.norm(np.ones((50, 50))), 50)
    with pytest.raises(ValueError, match="at most 1,000 rows"):
        ridgesim.exact_risk(np.ones((1001, 1)), [1], [1])


def test_the_limit_is_that_of_32_bits():
    assert linalg._workspace_fits(32_766)
    assert not linalg._workspace_fits(32_767)
    assert 46_340**2 <= linalg.LARGEST_COUNT < 46_341**2


def test_a_graded_svd_too_large_for_jacobi_keeps_its_digits(short_integers, monkeypatch):
    monkeypatch.delattr(scipy.linalg.lapack, "dgejsv")
    rng = np.random.default_rng(0)
    matrix = rng.standard_normal((25, 25)) * 10.0 ** rng.uniform(-20, 0, (25, 1))
    left, values, right = linalg.svd(matrix, graded=True)
    with mpmath.workdps(60):
        close(values, [float(v) for v in mpmath.svd_r(mpmath.matrix(matrix), compute_uv=False)])
    close(left * values @ right, matrix)


@pytest.mark.parametrize("shape", [(30, 6), (6, 30)])
def test_an_svd_that_does_not_converge_is_done_another_way(monkeypatch, shape):
    def fail(*_, **__):
        raise np.linalg.LinAlgError("SVD did not converge")

    def run():
        spectrum = ridgesim.Data(features=np.random.default_rng(0).standard_normal(shape))
        steep = ridgesim.PowerLaw(alpha=9, d=8)
        return ridgesim.simulate([spectrum, steep], [1, 2], 20, np.geomspace(1e-9, 1, 5), trials=2)

    expected = run()
    monkeypatch.setattr(np.linalg, "svd", fail)
    same_rows(run(), expected)
    monkeypatch.setattr("scipy.linalg.svd", fail)
    with pytest.raises(ridgesim.RunError, match="did not converge"):
        run()


def test_threads_that_overlap_leave_blas_as_it_was(monkeypatch):
    setting = [2]  # One for the whole process.

    def set_limit(limits):
        found, setting[0] = setting[0], limits
        return SimpleNamespace(restore_original_limits=lambda: setting.__setitem__(0, found))

    monkeypatch.setattr(threads, "_controller", lambda: SimpleNamespace(limit=set_limit))
    limit, entered, left = threads._SharedLimit(), threading.Event(), threading.Event()

    def second():
        with limit(1):
            entered.set()
            left.wait()

    with limit(1):
        (thread := threading.Thread(target=second)).start()
        entered.wait()
        assert setting == [1]
    left.set()
    thread.join()
    assert setting == [2]
