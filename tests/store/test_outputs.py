"""Nothing that a user has is lost, and no oddity of their machine ends a run."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pyarrow.parquet as pq
import pytest

import ridgesim
from ridgesim.sweeps import Sweep
from tests.helpers import RIDGESIM, ROOT, SMALL, same_rows, write_config


def earlier(name):
    return list(Path("results/study/earlier").rglob(name))


def test_an_edited_table_is_kept_and_an_untouched_one_is_not_copied(cli, no_figures):
    cli("run", write_config())
    assert "kept" not in cli("run", write_config(plot={"x": "lam"}))
    table = pq.read_table(path := "results/study/summary.parquet")
    pq.write_table(table.append_column("mine", table["n"]), path)
    assert "kept in results/study/earlier/" in cli("run", write_config())
    assert ["mine" in pq.read_schema(copy).names for copy in earlier("*.*")] == [True]


def test_another_configs_tables_are_kept_in_sight(cli, no_figures):
    cli("run", write_config())
    first = ridgesim.load("results/study")
    message = cli("run", write_config(seed=1))
    [summary] = earlier("summary.parquet")
    assert f"kept in {summary.parent}" in message
    same_rows(ridgesim.load(summary.parent).trials, first.trials)


def test_each_of_two_sweeps_in_one_folder_returns_its_own_rows(monkeypatch, no_figures):
    finish, other = Sweep.finish, SMALL | {"seed": 1}

    def overtaken(*arguments):
        summary = finish(*arguments)
        monkeypatch.setattr(Sweep, "finish", finish)
        ridgesim.sweep(other, "out")
        return summary

    monkeypatch.setattr(Sweep, "finish", overtaken)
    found, expected = ridgesim.sweep(SMALL, "out"), ridgesim.sweep(SMALL)
    same_rows(found.trials, expected.trials)
    same_rows(found.summary, expected.summary)
    same_rows(ridgesim.load("out").trials, ridgesim.sweep(other).trials)


def test_odd_names_settings_and_damage_do_not_stop_a_run(cli, monkeypatch):
    monkeypatch.delattr("mmap.mmap")
    np.save(name := os.fsdecode(b"caf\xe9.npy"), 1 / np.arange(1, 50))
    config = SMALL | {"spectrum": {"kind": "eigenvalues", "file": name}}
    with mpl.rc_context({"text.usetex": True, "figure.constrained_layout.use": True}):
        ridgesim.sweep(config, "run-14:57")
    for picture in ("figure.pdf", "figure.png"):
        os.truncate(f"run-14:57/{picture}", 40)
    cli("run", "run-14:57/run.json")
    assert b"%%EOF" in Path("run-14:57/figure.pdf").read_bytes()
    assert ridgesim.load("run-14:57").summary.spectrum[0] == r"eigenvalues(caf\udce9.npy)"


def test_saved_work_may_be_on_another_file_system(cli, no_figures):
    with tempfile.TemporaryDirectory(dir="/dev/shm") as elsewhere:
        assert Path(elsewhere).stat().st_dev != Path().stat().st_dev
        Path("out").mkdir()
        Path("out/_ridgesim").symlink_to(elsewhere)
        for seed in (0, 1):
            cli("run", write_config(seed=seed), "--out", "out")
        assert len(list(Path("out").rglob("trials.parquet"))) == 2


def test_help_on_a_stream_without_greek():
    variables = os.environ | {"PYTHONIOENCODING": "cp1252"}
    assert b"eta of equation" in subprocess.check_output(
        [*RIDGESIM, "predict", "-h"], env=variables
    )


def test_the_file_of_a_killed_writer_goes_and_that_of_a_live_one_stays(cli, no_figures):
    writer = """if True:
        import pathlib, ridgesim.store.folder
        with ridgesim.store.folder.writing(pathlib.Path("out/x")) as path:
            path.touch(), print(flush=True), input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", writer], **pipes) as process:
        process.stdout.readline()
        cli("run", write_config(), "--out", "out")
        assert list(Path("out").rglob("*.tmp"))
        process.kill()
    cli("run", write_config(), "--out", "out")
    assert not list(Path("out").rglob("*.tmp"))


def test_merge_is_advised_only_where_it_would_work(cli, no_figures):
    cli("run", write_config(), "--out", "out", "--shard", "0/1")
    with pytest.raises(ValueError, match="merge"):
        ridgesim.load("out")
    cli("run", write_config(seed=1), "--out", "out", "--shard", "0/2")
    with pytest.raises(ValueError, match=r"with `ridgesim run`$"):
        ridgesim.load("out")


def test_the_committed_figures_folders_open():
    assert len(ridgesim.load(ROOT / "results/figure3").trials) == 8 * 20 * 20
