"""A folder of each released format, as its release wrote it."""

import shutil
from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import ridgesim
from ridgesim.store import record
from ridgesim.store.folder import Folder
from tests.helpers import SMALL, close, same_rows

FORMAT_1 = Path(__file__).parent / "format1"
FORMAT_2 = FORMAT_1.with_name("format2")
FORMAT_3 = FORMAT_1.with_name("format3")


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


@pytest.mark.parametrize("folder", [FORMAT_2, FORMAT_3], ids=["0.2.0", "0.3.0"])
def test_a_stored_config_gives_the_same_values(folder):
    stored = record.current(Folder(folder))
    # How far the theory is trusted decides no draw, and a release may revise it.
    before = ridgesim.load(folder).trials
    before = before.drop(columns=before.filter(regex="_(spread|allowance|trials_needed)$").columns)
    same_rows(ridgesim.sweep(stored["config"]).trials[before.columns], before)


def test_format_3_opens_whole(cli, png_only):
    stored = record.current(Folder(FORMAT_3))
    assert (stored["format_version"], stored["versions"]["ridgesim"]) == (3, "0.3.0")
    result = ridgesim.load(shutil.copytree(FORMAT_3, "old"))
    assert (len(result.trials), len(result.summary)) == (24, 9)
    for name, table in (("trials", result.trials), ("summary", result.summary)):
        written = pd.read_parquet(FORMAT_3 / f"{name}.parquet")
        pd.testing.assert_frame_equal(table[written.columns], written)

    table = result.table()
    assert table.spectrum.unique().tolist() == ["flat", "power_law", "table"]
    assert table.gamma.dropna().tolist() == [0.5, 0.5, 2, 2]
    close(table.simulated[:8], result.trials.risk.to_numpy().reshape(8, 3).mean(axis=1))
    close(table.se[8], result.summary.risk_theory_se[8])  # The last point is a forecast.

    assert "theory is a forecast" in cli("show", "old")
    assert "figure.png" in cli("plot", "old")
    assert cli("status", "old") == "18 of 18 draws are done.\nThe tables are built.\n"


@pytest.mark.parametrize("folder", [FORMAT_1, FORMAT_2], ids=["0.1.0", "0.2.0"])
def test_an_earlier_releases_tables_get_their_seed_and_lose_nothing(folder):
    result = ridgesim.load(folder)
    for name, table in (("trials", result.trials), ("summary", result.summary)):
        stored = pd.read_parquet(folder / f"{name}.parquet")
        assert (set(table.seed), table.seed.dtype) == ({0}, "int64")
        pd.testing.assert_frame_equal(table.drop(columns="seed"), stored, check_like=True)
    close(result.table().simulated, result.summary.risk_mean)


@pytest.mark.parametrize("seeds", [(3, 5), (3, 2**70)])
def test_each_case_gets_the_seed_that_a_new_table_has(no_figures, seeds):
    config = SMALL | {"cases": [{"seed": seed} for seed in seeds]}
    expected = ridgesim.sweep(config, "out").trials.seed
    pq.write_table(pq.read_table("out/trials.parquet").drop_columns("seed"), "out/trials.parquet")
    pd.testing.assert_series_equal(ridgesim.load("out").trials.seed, expected)
