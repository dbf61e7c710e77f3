import sys

import pytest

import ridgesim
from ridgesim import progress
from ridgesim.runner.predictions import Predictions
from ridgesim.runner.tasks import Task
from tests.helpers import wait_for

MODEL = (ridgesim.PowerLaw(alpha=2), [1], 10)


@pytest.mark.parametrize("notebook", [False, True])
@pytest.mark.parametrize(
    ("cls", "method", "word"),
    [(Predictions, "__init__", "Planning"), (Task, "__call__", "Simulating")],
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
