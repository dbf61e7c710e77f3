"""`--import` makes a user's own kinds known to a command, and to the workers that it starts."""

import subprocess
from dataclasses import replace
from pathlib import Path

import pytest

import ridgesim
from ridgesim.runner import backends
from tests.helpers import OWN_CONFIG, OWN_KINDS, RIDGESIM, parts, same_rows, write_config

pytestmark = pytest.mark.usefixtures("no_figures")
IMPORT = ("--import", "mine.py")


@pytest.fixture
def config():
    Path("mine.py").write_text(OWN_KINDS)
    Path("width.txt").write_text("6")
    return write_config(OWN_CONFIG)


def in_new_process(*words):
    return subprocess.run(
        [*RIDGESIM, *map(str, words)], capture_output=True, text=True, check=False
    )


def test_predict(config, cli):
    model = ("--spectrum", "flat(d=8)", "--signal", "first_two", "-n", 5)
    assert "halved" in cli("predict", *model, "--estimator", "halved,sparse(alpha=1)", *IMPORT)


def test_path(config, cli):
    model = ("--spectrum", "flat(d=8)", "-n", 5, "--lam", 0.1)
    assert "of its 6 steps" in cli("path", *model, *IMPORT)


def test_shards_and_their_merge_give_the_rows_of_one_run(config, cli):
    cli("run", config, "--out", "whole", *IMPORT)
    cli("run", config, "--out", "out", "--shard", "0/2", *IMPORT)
    assert "--import" in cli("run", config, "--out", "out", "--shard", "1/2", *IMPORT)
    cli("merge", "out", *IMPORT)
    trials = ridgesim.load("out").trials
    same_rows(trials, ridgesim.load("whole").trials)
    assert set(trials.estimator_alpha.dropna()) == {0.01, 0.1}


def test_only_a_change_to_the_code_gives_new_work(config, cli):
    cli("run", config, "--out", "out", *IMPORT)
    saved = set(parts("out"))
    Path("moved.py").write_text(f"# A comment.\n{OWN_KINDS}\nUNUSED = 1")
    cli("run", config, "--out", "out", "--import", "moved.py")
    assert set(parts("out")) == saved

    Path("mine.py").write_text(OWN_KINDS.replace("fit_intercept=False", "fit_intercept=True"))
    cli("run", config, "--out", "out", *IMPORT)
    assert set(parts("out")) > saved


@pytest.mark.validation
def test_workers_are_sent_the_classes(config, cli, monkeypatch):
    cli("run", config, "--out", "here", "--jobs=1", *IMPORT)

    def in_two_workers(tasks, allocation):
        return backends._in_workers(tasks, replace(allocation, workers=2))

    monkeypatch.setattr(backends, "locally", in_two_workers)
    cli("run", config, "--out", "there", *IMPORT)
    same_rows(ridgesim.load("there").trials, ridgesim.load("here").trials)


@pytest.mark.validation
def test_dask_workers_need_no_file(config, cli):
    from distributed import LocalCluster
    from sklearn.linear_model import Lasso

    objects = {"estimator": [Lasso(0.1), lambda X, y: X.T @ y / 9]}
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        cli("run", config, "--out", "there", "--scheduler", cluster.scheduler_address, *IMPORT)
        model = {"spectrum": ridgesim.Isotropic(d=5), "signal": ridgesim.TopK(2), "n": 9} | objects
        with cluster.get_client() as client:
            same_rows(ridgesim.sweep(model, client=client).trials, ridgesim.sweep(model).trials)
    cli("run", config, "--out", "here", *IMPORT)
    same_rows(ridgesim.load("there").trials, ridgesim.load("here").trials)


@pytest.mark.validation
def test_a_folder_opens_without_the_code_and_a_new_process_resumes_it(config, cli):
    cli("run", config, "--out", "out", *IMPORT)
    assert " 0 of " in in_new_process("run", config, "--out", "out", "--dry-run", *IMPORT).stdout
    assert "sparse" in in_new_process("show", "out").stdout
    assert in_new_process("plot", "out").returncode == 0

    refused = in_new_process("merge", "out")
    assert refused.returncode == 2
    assert "--import" in refused.stderr


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (None, "cannot read mine.py"),
        ("x = 1\ny = z", "mine.py, line 2: NameError"),
        ("def f(:", "SyntaxError"),
    ],
)
def test_a_faulty_file_is_named(source, message, cli):
    if source:
        Path("mine.py").write_text(source)
    assert message in cli("merge", "out", *IMPORT, status=2)


def test_a_kind_that_resembles_one_of_ours_is_still_told_to_import(cli):
    said = cli("run", write_config(estimator="thrice_ridge"), status=2)
    assert "did you mean" in said
    assert "--import" in said
