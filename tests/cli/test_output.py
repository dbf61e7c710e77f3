"""What the commands print. The `cli` fixture itself checks that every line fits 80 columns."""

import io
import re
import shutil

import numpy as np
import pandas as pd
import pytest

import ridgesim
from ridgesim.cli import main
from tests.helpers import ROOT, SMALL, close, write_config

pytestmark = pytest.mark.usefixtures("no_figures")

LONG_NAME = "=the spectrum of my own σ, " + "with a very long name " * 5
PREDICT = ("predict", "--spectrum=power_law(alpha=2)", "--signal=top_k(k=3)", "-n", "20,40")


def test_a_run_shows_the_theory_the_simulation_its_error_and_the_gap(cli):
    lines = cli("run", write_config(trials=30)).splitlines()
    [start] = [k for k, line in enumerate(lines) if line.endswith("gap")]
    assert lines[start].split() == ["alpha", "lam", "n", "theory", "simulated", "se", "gap"]
    rows = [line.replace("%", "").split() for line in lines[start + 1 : start + 9]]
    table = ridgesim.load("results/study").table()
    close([row[:5] for row in rows], table.iloc[:, :5], 1e-3)
    close([row[6] for row in rows], 100 * (table.ratio - 1), 0.05)


def test_advice_follows_the_table(cli):
    spectrum = {"kind": "log_power", "alpha": 2}
    config = {"spectrum": spectrum, "signal": {"kind": "top_k", "k": 100}, "n": 125, "tau": 0.2}
    output = cli("run", write_config(config | {"lambda": "optimal", "trials": 0}))
    assert output.index("theory") < output.index("negative λ")


def test_show_prints_the_table_as_text_csv_or_latex(cli):
    cli("run", write_config(), "--out=out")
    result = ridgesim.load("out")
    assert result.verdict in cli("show", "out")
    printed = pd.read_csv(io.StringIO(cli("show", "out", "--quantity=bias", "--csv")))
    assert set(printed.pop("quantity")) == {"bias"}
    assert set(printed.pop("statistic")) == {"mean"}
    pd.testing.assert_frame_equal(printed, result.table("bias"), rtol=1e-12, atol=0)
    latex = cli("show", "out", "--latex")
    assert latex.startswith(r"\begin{tabular}")
    assert latex.count(r"\\") == 1 + len(result.summary)
    assert "not both" in cli("show", "out", "--csv", "--latex", status=2)
    assert "did you mean 'bias'" in cli("show", "out", "--quantity=bais", status=2)


def test_csv_and_latex_say_which_values_are_medians(cli, no_figures):
    config = {"spectrum": {"kind": "isotropic", "d": 200}, "signal": SMALL["signal"], "n": 30}
    cases = [{"lambda": [-0.5, 1], "trials": 5}, {"lambda": 2, "trials": 0}]
    cli("run", write_config(config | {"cases": cases, "s_min": True}), "--out=out")
    summary = ridgesim.load("out").summary

    for quantity, expected in {"risk": ["median", "mean"], "s_min": ["median", "median"]}.items():
        show = ("show", "out", "--quantity", quantity)
        printed = pd.read_csv(io.StringIO(cli(*show, "--csv")))
        assert set(printed.quantity) == {quantity}
        assert printed.statistic.fillna("").tolist() == [*expected, ""]
        stored = [summary.at[row, f"{quantity}_{name}"] for row, name in enumerate(expected)]
        close(printed.simulated[:2], stored)
        assert re.findall("mean|median", cli(*show, "--latex")) == expected


@pytest.mark.parametrize("release", [1, 2])
def test_show_opens_an_earlier_releases_folder(cli, release):
    shutil.copytree(ROOT / f"tests/store/format{release}", "old")
    assert re.search(r"lam +design +n +theory +simulated", cli("show", "old"))
    assert len(cli("show", "old", "--csv").splitlines()) == 9


def test_every_command_fits_with_long_names_and_many_axes(cli, monkeypatch):
    monkeypatch.setattr("ridgesim.plots.canvas.save", lambda *_: None)
    monkeypatch.setattr("ridgesim.plots.rates.draw_rates", lambda *_: None)
    spectra = [{"kind": "power_law", "alpha": [1.5, 2], "name": LONG_NAME}]
    spectra.append({"kind": "isotropic", "d": 50})
    changes = {"spectrum": spectra, "design": ["gaussian", "rademacher"], "tau": [1, 1e-30]}
    config = write_config(SMALL | changes | {"lambda": [1e-3, "optimal"], "trials": 2})
    out = "a folder with a long name/" * 4 + "x" * 90
    cli("run", config, "--out", out, "--shard=0/2")
    assert "Missing shards: 1" in cli("status", out)
    assert "--array=1" in cli("submit", config, "--out", out, "--shards=2", "--dry-run")
    cli("run", config, "--out", out, "--shard=1/2")
    for command in ("merge", "show", "rates"):
        assert "with a very long name" in cli(command, out)
    assert "'=the spectrum" in cli("show", out, "--csv")
    assert "kept in" in cli("run", write_config(), "--out", out)
    assert "No such option" in cli("run", "--" + "y" * 100, status=2)
    assert "No such option" in cli("--" + "y" * 100, status=2)


def test_predict_fits_with_every_column_and_its_csv_is_safe(cli):
    more = ("--lam=0,1/n,optimal", "--gcv", "--loo", "--training-error", "--squared-norm")
    output = cli(*PREDICT, *more, "--diagnostics")
    assert all(name in output for name in ("squared_norm", "lam_star", "bias_error_scale"))
    assert "'-1e-9/n" in cli(*PREDICT, "--lam=-1e-9/n", "--csv")
    assert "known to fail" in cli(*PREDICT, "--design=multivariate_t(dof=5)")


def test_a_comparison_in_an_options_formula_is_not_a_key(cli):
    expected = ridgesim.predict(ridgesim.PowerLaw(2, d=9), [0, 1], 5).risk_theory[0]
    model = ("--spectrum=power_law(alpha=2, d=9)", "--signal=formula(beta=i==2)", "-n", 5)
    assert f"{expected:.10g}" in cli("predict", *model)


def test_no_commands_summary_is_cut_short_in_the_help(cli):
    listing = cli("--help").partition("Commands:")[2]
    assert "..." not in listing
    assert all(name in listing for name in main.commands)


def test_a_few_long_curves_each_show_their_shape(cli):
    output = cli("run", write_config(n=list(range(10, 31)), trials=0))
    rows = [line.split() for line in output.splitlines() if re.match(r" *[12][. ]", line)]
    assert [int(row[2]) for row in rows] == [10, 15, 20, 25, 30] * 4


def test_predict_prints_its_table_as_latex(cli):
    lines = cli(*PREDICT, "--latex").splitlines()
    assert lines[0].startswith(r"\begin{tabular}")
    assert lines[-1] == r"\end{tabular}"
    assert lines[2] == r"$n$ & $\lambda$ & $\tau$ & variance & bias & risk \\"
    plain = [re.sub(r" \\times 10\^\{(.*?)\}", r"e\1", line) for line in lines[4:6]]
    rows = [re.findall(r"\$(.*?)\$", line) for line in plain]
    expected = ridgesim.predict(ridgesim.PowerLaw(2), ridgesim.TopK(3), [20, 40])
    columns = ["n", "lam", "tau", "variance_theory", "bias_theory", "risk_theory"]
    close(pd.DataFrame(rows).astype(float), expected[columns], 1e-6)
    assert "not both" in cli(*PREDICT, "--latex", "--csv", status=2)


def test_predict_says_why_real_labels_have_no_variance(cli):
    rows = np.random.default_rng(0).standard_normal((30, 3))
    pd.DataFrame(rows, columns=["a", "b", "y"]).to_csv("rows.csv", index=False)
    table = "--spectrum={kind: data, file: rows.csv, target: y}"
    assert "counts as bias" in cli("predict", table, "--signal=labels", "-n", "10")
    assert "counts as bias" not in cli(*PREDICT)
