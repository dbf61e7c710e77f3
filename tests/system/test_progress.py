import sys
import threading

import numpy as np
import pytest

import ridgesim
from ridgesim.numerics import linalg, tridiagonal
from ridgesim.runner.grid import Grid
from ridgesim.runner.tasks import Task
from ridgesim.system import progress
from tests.helpers import wait_for

MODEL = (ridgesim.PowerLaw(alpha=2), [1], 10)


@pytest.mark.parametrize("notebook", [False, True])
@pytest.mark.parametrize(
    ("cls", "method", "word"),
    [(Grid, "__init__", "Planning"), (Task, "__call__", "Simulating")],
)
def test_a_long_step_shows_progress(monkeypatch, capsys, notebook, cls, method, word):
    step, shown = getattr(cls, method), []

    def slow(*arguments):
        wait_for(lambda: shown.append(capsys.readouterr().err) or f"{word}: " in shown[-1])
        return step(*arguments)

    monkeypatch.setattr(progress, "QUIET_SECONDS", 0.02)
    monkeypatch.setattr(cls, method, slow)
    if notebook:
        monkeypatch.setitem(sys.modules, "ipykernel", None)
    ridgesim.simulate(*MODEL)
    assert shown[-1].startswith("\r") == notebook


def test_short_work_shows_nothing(monkeypatch, capsys):
    monkeypatch.setattr(progress, "QUIET_SECONDS", 1e3)
    ridgesim.simulate(*MODEL)
    assert capsys.readouterr().err == ""


def another_thread_runs_during(call):
    """Whether `call` lets go of Python's lock. Nothing else is allowed to switch threads."""
    go, ran = threading.Event(), []
    other = threading.Thread(target=lambda: ran.append(go.wait()))
    other.start()
    usual = sys.getswitchinterval()
    sys.setswitchinterval(1000)
    try:
        go.set()
        call()
        return bool(ran)
    finally:
        sys.setswitchinterval(usual)
        other.join()


def test_the_clock_can_run_during_a_kernels_eigendecomposition(monkeypatch):
    rows = np.random.default_rng(0).standard_normal((600, 700))
    gram = rows @ rows.T
    look_up = tridiagonal._routine
    shared = []

    def watched(name, count):
        routine = look_up(name, count)
        return lambda *pointers: shared.append(
            another_thread_runs_during(lambda: routine(*pointers))
        )

    monkeypatch.setattr(tridiagonal, "_routine", watched)
    assert ridgesim.Kernel(gram).scores.shape == gram.shape
    assert shared == [True, True, True]
    assert not another_thread_runs_during(lambda: sum(range(10**6)))


def test_that_eigendecomposition_is_the_usual_one():
    rows = np.random.default_rng(0).standard_normal((2, 30, 40))
    lower = np.tril(rows @ rows.mT)
    values, vectors = linalg.eigh_concurrently(lower.copy())
    usual_values, usual_vectors = linalg.eigh(lower)
    np.testing.assert_allclose(values, usual_values, rtol=1e-12)
    np.testing.assert_allclose(np.abs(np.vecdot(vectors, usual_vectors)), 1, rtol=1e-10)
