"""A folder of each released format, as its release wrote it."""

import shutil
from pathlib import Path

import ridgesim
from ridgesim.store import record
from ridgesim.store.folder import Folder
from tests.helpers import close, same_rows

FORMAT_1 = Path(__file__).parent / "format1"
FORMAT_2 = FORMAT_1.with_name("format2")


def test_format_1_opens_whole(cli):
    result = ridgesim.load(shutil.copytree(FORMAT_1, "old"))
    assert (len(result.trials), len(result.summary)) == (24, 8)
    close(result.trials.risk.to_numpy().reshape(8, 3).mean(axis=1), result.summary.risk_mean)
    assert "figure.png" in cli("plot", "old")
    assert "Slopes" in cli("rates", "old")
    assert cli("status", "old") == "6 of 6 draws are done.\nThe tables are built.\n"


def test_format_1_runs_again_and_keeps_its_tables(cli, no_figures):
    before = ridgesim.load(shutil.copytree(FORMAT_1, "old"))
    assert "kept in old/earlier" in cli("run", "old/run.json")
    same_rows(ridgesim.load(*Path("old/earlier").iterdir()).summary, before.summary)
    same_rows(ridgesim.load("old").trials[before.trials.columns], before.trials)


def test_format_2_opens_whole_and_its_config_gives_the_same_values():
    stored = record.current(Folder(FORMAT_2))
    # How far the theory is trusted decides no draw, and a release may revise it.
    before = ridgesim.load(FORMAT_2).trials
    before = before.drop(columns=before.filter(regex="_(spread|allowance|trials_needed)$").columns)
    same_rows(ridgesim.sweep(stored["config"]).trials[before.columns], before)
