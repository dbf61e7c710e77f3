"""Raising `trials` replaces the tables, as the new ones hold every earlier row."""

from pathlib import Path

import pandas as pd
import pyarrow.parquet as pq
import pytest

import ridgesim
from tests.helpers import SMALL, close, write_config

pytestmark = pytest.mark.usefixtures("no_figures")

BY_PRECISION = {key: value for key, value in SMALL.items() if key != "trials"}


@pytest.mark.parametrize(
    ("key", "values"), [("trials", (0, 3, 7)), ("precision", (0.4, 0.05))], ids=str
)
def test_more_trials_set_nothing_aside(cli, key, values):
    for value in values:
        output = cli("run", write_config(BY_PRECISION | {key: value}), "--out=out")
        assert "another config" not in output
    assert not Path("out/earlier").exists()
    expected = ridgesim.sweep(BY_PRECISION | {key: values[-1]})
    close(ridgesim.load("out").trials.risk, expected.trials.risk)


def test_the_tables_still_open_until_the_shards_are_merged(cli, capsys):
    cli("run", write_config(), "--out=out")
    cli("run", write_config(trials=9), "--out=out", "--shard=0/2")
    assert set(ridgesim.load("out").summary.trials) == {6}
    assert "fewer trials than it now asks for" in capsys.readouterr().err
    cli("plot", "out")
    cli("run", "study.yaml", "--out=out", "--shard=1/2")
    cli("merge", "out")
    assert set(ridgesim.load("out").summary.trials) == {9}
    assert not Path("out/earlier").exists()


def test_stored_rates_are_fitted_again(cli, monkeypatch):
    monkeypatch.setattr("ridgesim.plots.rates.draw_rates", lambda *_: None)
    cli("run", write_config(), "--out=out")
    cli("rates", "out")
    ridgesim.sweep(SMALL | {"trials": 12}, "out")
    close(pd.read_parquet("out/rates.parquet").mean_slope, ridgesim.rates("out").mean_slope)
    assert not Path("out/earlier").exists()


def test_an_edited_table_is_still_kept(cli):
    cli("run", write_config(), "--out=out")
    table = pq.read_table("out/summary.parquet")
    pq.write_table(table.append_column("mine", table["n"]), "out/summary.parquet")
    cli("run", write_config(trials=9), "--out=out")
    [kept] = Path("out/earlier").rglob("*.*")
    assert "mine" in pq.read_schema(kept).names


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"trials": 3}, "held more trials"),
        ({"trials": 9, "tau": 2}, "another config"),
        ({"trials": 9, "seed": 1}, "another config"),
    ],
)
def test_rows_that_would_be_lost_are_still_kept(cli, changes, words):
    cli("run", write_config(), "--out=out")
    assert words in cli("run", write_config(**changes), "--out=out")
    assert len(ridgesim.load(*Path("out/earlier").iterdir()).trials) == 48
