"""A folder of each released format, as its release wrote it."""

import shutil
from pathlib import Path

import ridgesim
from ridgesim.runner.experiment import NUMERICS
from ridgesim.store import record
from tests.helpers import close, same_rows

FORMAT_1 = Path(__file__).parent / "format1"


def test_format_1_opens_whole(cli):
    result = ridgesim.load(shutil.copytree(FORMAT_1, "old"))
    assert (len(result.trials), len(result.summary)) == (24, 8)
    close(result.trials.risk.to_numpy().reshape(8, 3).mean(axis=1), result.summary.risk_mean)
    assert "figure.png" in cli("plot", "old")


def test_values_have_not_changed_without_a_new_numerics_version():
    stored = record.read(FORMAT_1 / "run.json")
    assert stored["numerics_version"] == NUMERICS, (
        "store a folder of the new numerics to compare with"
    )
    same_rows(ridgesim.sweep(stored["config"]).trials, ridgesim.load(FORMAT_1).trials)
