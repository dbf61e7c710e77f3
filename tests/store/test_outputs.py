"""Nothing that a user has is lost, and no oddity of their machine ends a run."""

import os
import shutil
import subprocess
import sys
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pyarrow.parquet as pq
import pytest

import ridgesim
from ridgesim.plots import figures
from ridgesim.store.folder import Folder
from ridgesim.sweeps.sweep import Sweep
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


@pytest.mark.validation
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


@pytest.fixture
def quick_figures(monkeypatch):
    """Each figure is two small files, which differ with the table that they show."""

    def stand_in(outputs, name, summary, *_):
        for path in outputs.folder.pictures(name):
            with outputs.writing(path) as temporary:
                temporary.write_text(f"written by ridgesim {summary.risk_mean.sum()}")

    monkeypatch.setattr(figures, "draw", stand_in)


def assert_is_one_sweep(folder):
    result = ridgesim.load(folder)
    assert result.trials.risk.mean() == pytest.approx(result.summary.risk_mean.mean())
    pictures = [path.read_text() for path in Path(folder).glob("*.p[nd][gf]")]
    assert pictures == 4 * [f"written by ridgesim {result.summary.risk_mean.sum()}"]
    return result.summary.risk_mean.sum()


@pytest.mark.parametrize("runs", [2, 3])
def test_configs_that_finish_at_once_each_keep_their_files_together(
    monkeypatch, quick_figures, runs
):
    draw, barrier = figures.draw, threading.Barrier(runs, timeout=60)

    def in_step(*arguments):
        barrier.wait()
        draw(*arguments)
        barrier.wait()

    monkeypatch.setattr(figures, "draw", in_step)
    with ThreadPoolExecutor(runs) as pool:
        results = pool.map(lambda seed: ridgesim.sweep(SMALL | {"seed": seed}, "out"), range(runs))
    folders = ["out", *Path("out/earlier").iterdir()]
    expected = [result.summary.risk_mean.sum() for result in results]
    assert sorted(map(assert_is_one_sweep, folders)) == sorted(expected)


@pytest.mark.parametrize("command", [("plot", "out"), ("run", "study.yaml", "--out=out")])
def test_files_without_receipts_go_to_one_folder_that_opens(cli, quick_figures, command):
    cli("run", write_config(), "--out=out")
    shutil.rmtree("out/_ridgesim/receipts")  # As release 0.1.0 left it.
    for picture in Path("out").glob("*.p[nd][gf]"):
        picture.write_text("written by ridgesim 0.1.0")
    assert cli(*command).count("are kept in") == 1
    [kept] = Path("out/earlier").iterdir()
    assert len(list(kept.iterdir())) == 6
    assert (kept / "ratio.pdf").read_text() == "written by ridgesim 0.1.0"
    same_rows(ridgesim.load(kept).trials, ridgesim.load("out").trials)
    assert_is_one_sweep("out")


def test_plot_does_not_put_its_figures_beside_a_newer_configs_tables(
    cli, monkeypatch, quick_figures
):
    cli("run", write_config(), "--out=out")
    draw = figures.draw

    def overtaken(*arguments):
        monkeypatch.setattr(figures, "draw", draw)
        ridgesim.sweep(SMALL | {"seed": 1}, "out")
        draw(*arguments)

    monkeypatch.setattr(figures, "draw", overtaken)
    assert "another config" in cli("plot", "out", status=1)
    assert_is_one_sweep("out")
    assert not list(Path("out").rglob("*.tmp"))


def test_a_figure_that_fails_does_not_cost_the_tables(monkeypatch):
    monkeypatch.setattr(figures, "draw", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        ridgesim.sweep(SMALL, "out")
    assert len(ridgesim.load("out").trials) == 48


def test_a_process_killed_during_its_turn_does_not_hold_up_the_next():
    holder = """if True:
        import ridgesim.store.folder
        with ridgesim.store.folder.Folder("out").exclusively():
            print(flush=True), input()
    """
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", holder], **pipes) as process:
        process.stdout.readline()
        process.kill()
    [abandoned] = Path("out/_ridgesim").iterdir()
    with Folder("out").exclusively():
        assert not abandoned.exists()
