import io
import re
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from ruamel.yaml import YAML

import ridgesim
from ridgesim.cli import main
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import ROOT, close, write_config

SHIPPED = sorted(path.stem for path in (ROOT / "configs").glob("*.yaml"))

OTHER_STUDIES = {
    "negative_ridge": """
spectrum: {kind: eigenvalues, values: [1, 0.05], multiplicities: [5, 995], name: spiked}
signal: {kind: top_k, k: 5}
n: 100
lambda: [{edge: {from: -0.9, to: 1, count: 20}}, optimal_signed]
tau: [0.5, 1]
trials: 50
plot: {x: lam, rows: risk, color: tau}
""",
    "random_features": """
spectrum: {kind: power_law, alpha: 1.5}
signal: {kind: source, r: 0.5}
n: 100
random_features: [5, 10, 20, 40, 60, 80, 90, 110, 125, 160, 250, 500]
lambda: [0, 1e-4, optimal]
tau: 0.3
plot: {x: random_features, rows: risk, color: lam_rule}
""",
    "large_n": """
signal: {kind: top_k, k: 100}
n: {from: 10, to: 1e9, count: 17, spacing: log}
noise: sampled
trials: 20
cases:
  - {name: Model (I), spectrum: {kind: power_law, alpha: [1.1, 1.5, 2, 3]}, tau: 0.5}
  - {name: Model (II), spectrum: {kind: log_power, alpha: [1.1, 1.5, 2, 3]}, tau: 0.2}
plot: {x: n, rows: [variance, bias, risk], columns: spectrum_kind, color: alpha}
""",
}
"""Release 0.2.0 shipped these, so users have copies of them."""

ONE_SIZE = ("early_stopping", "negative_ridge", "random_features")
REDUCED = {name: {"trials": 4, "n": 60} for name in ONE_SIZE}
REDUCED["ensemble"] = {"trials": 2}  # Its subsamples need its own n.


@pytest.mark.validation
@pytest.mark.parametrize("name", SHIPPED)
def test_every_shipped_config_runs_at_reduced_size(cli, png_only, name):
    assert name in cli("example")
    Path("full.yaml").write_text(cli("example", name))
    for command in re.findall(
        r'^#   python -c "(.*)"', Path("full.yaml").read_text(), re.MULTILINE
    ):
        exec(
            command.replace("load_digits(", "load_digits(n_class=7, ")
        )  # What the header says to run.
    check_at_reduced_size(cli, name)


@pytest.mark.validation
@pytest.mark.parametrize("name", OTHER_STUDIES)
def test_other_studies_run_at_reduced_size(cli, png_only, name):
    Path("full.yaml").write_text(OTHER_STUDIES[name])
    check_at_reduced_size(cli, name)


def check_at_reduced_size(cli, name):
    assert Sweep.open("full.yaml", None).grid.blocks
    config = YAML(typ="safe").load(Path("full.yaml"))
    if simulates := config.get("trials", True):
        config |= REDUCED.get(name, {"trials": 10, "n": [40, 80]})
    cli("run", write_config(config))
    summary = ridgesim.load("results/study").summary
    assert summary.risk_theory.gt(0).all()
    assert not simulates or 0.7 < summary.risk_ratio.median() < 1.4


def test_predict_takes_labels_and_yaml(cli):
    expected = ridgesim.predict(
        ridgesim.PowerLaw(alpha=2, d=1e6),
        ridgesim.TopK(k=9),
        [50, 99],
        [0, "optimal", {"nu": 1}],
        0.5,
    )
    for spectrum in ("power_law(alpha=2, d=1e6)", "{kind: power_law, alpha: 2, d: 1e6}"):
        options = (
            "predict",
            "--spectrum",
            spectrum,
            "--signal=top_k(k=9)",
            "-n",
            "50,99",
            "--lam=0,optimal,nu=1",
            "--tau=.5",
        )
        close(
            pd.read_csv(io.StringIO(cli(*options, "--csv"))).risk_theory,
            expected.risk_theory,
            1e-12,
        )
    assert f"{expected.risk_theory[0]:.7g}" in cli(*options)
    assert "bias_error_scale" in cli(*options, "--diagnostics")
    assert "did you mean 'top_k'" in cli(*options, "--signal=topk(k=9)", status=2)


def test_plot_and_rates_read_a_folder_without_simulating(cli, monkeypatch):
    cli("run", write_config(), "--out", "out")
    picture = Path("out/figure.png").read_bytes()
    Path("out/figure.png").unlink()
    monkeypatch.delattr("ridgesim.runner.job.Job.run")
    cli("plot", "out")
    assert Path("out/figure.png").read_bytes() == picture
    assert "Slopes on log n" in cli("rates", "out")
    assert len(pd.read_parquet("out/rates.parquet")) == 12
    assert Path("out/rates.pdf").exists()


def test_path_writes_its_table_and_picture(cli):
    cli("path", "--spectrum=power_law(alpha=2, d=40)", "-n", 20, "--lam=1e-3")
    expected = ridgesim.interpolating_path(ridgesim.PowerLaw(alpha=2, d=40), 20, 1e-3)
    close(pd.read_parquet("results/path/path.parquet").mu, expected.mu)
    assert Path("results/path/path.png").exists()


def test_a_dry_run_prints_the_plan_and_writes_nothing(cli):
    output = cli("run", write_config(), "--dry-run")
    assert all(words in output for words in ("8 grid points", "Columns drawn", "time", "memory"))
    assert not Path("results").exists()


@pytest.mark.parametrize("command", ["run", "show", "plot", "rates", "status", "merge", "example"])
def test_a_missing_argument_is_named(cli, command):
    assert "nowhere" in cli(command, "nowhere", status=2)


def test_help_has_an_example_for_each_command_and_imports_no_library(cli):
    for name in main.commands:
        assert f"ridgesim {name} " in cli("--help")
        assert f"Example: ridgesim {name} " in cli(name, "--help")
    assert ridgesim.__version__ in cli("--version")
    probe = "import sys, ridgesim.cli; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", probe], check=False).returncode == 0


def test_running_out_of_memory_says_so(cli, monkeypatch):
    def exhausted(*_):
        raise MemoryError

    monkeypatch.setattr(Sweep, "open", exhausted)
    assert cli("run", "any.yaml", status=1) == "Error: out of memory\n"
