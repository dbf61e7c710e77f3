"""Running a finished sweep again draws nothing, unless a figure would otherwise be stale."""

from pathlib import Path

import matplotlib as mpl
import numpy as np
import pytest
from matplotlib import font_manager

import ridgesim
from ridgesim.model.spectra import PowerLaw
from ridgesim.plots import figures
from tests.helpers import SMALL, write_config

BOTH = ["figure", "ratio"]
FIGURE = Path("out/figure.png")


@pytest.fixture
def drawn(monkeypatch):
    """The names of the figures drawn. A stand-in writes files that no earlier drawing wrote."""
    names = []

    def stand_in(outputs, name, *_):
        names.append(name)
        for path in outputs.folder.pictures(name):
            with outputs.writing(path) as temporary:
                temporary.write_text(f"written by ridgesim: drawing {len(names)}")

    monkeypatch.setattr(figures, "draw", stand_in)
    return names


@pytest.fixture
def run(drawn):
    """Run a sweep in one folder, and return the figures that it drew."""

    def sweep(**changes):
        before = len(drawn)
        ridgesim.sweep(SMALL | changes, "out", jobs=1)
        return drawn[before:]

    return sweep


@pytest.mark.parametrize(("trials", "names"), [(6, BOTH), (0, ["figure"])])
def test_a_finished_sweep_is_not_drawn_again(run, trials, names):
    assert run(trials=trials) == names
    assert run(trials=trials) == []


@pytest.mark.parametrize(
    "change",
    [
        {"trials": 8},
        {"seed": 1},
        {"tau": 0.3},
        {"plot": {"title": "Mine"}},
        {"signal": SMALL["signal"] | {"name": "Mine"}},
    ],
    ids=str,
)
def test_an_edit_to_the_config_is_drawn_and_so_is_undoing_it(run, change):
    run()
    assert run(**change) == BOTH
    assert run() == BOTH


def test_an_edit_to_an_input_file_is_drawn(run):
    for values in ([3.0, 2, 1], [4.0, 2, 1]):
        np.save("values.npy", np.repeat(values, 20))
        assert run(spectrum={"kind": "eigenvalues", "file": "values.npy"}, trials=0) == ["figure"]


@pytest.mark.parametrize("name", ["figure.png", "figure.pdf", "ratio.png", "ratio.pdf"])
def test_a_missing_or_edited_figure_is_drawn(run, name):
    run()
    Path("out", name).unlink()
    assert run() == BOTH
    Path("out", name).write_text("written by ridgesim, and then edited")
    assert run() == BOTH
    assert len(list(Path("out/earlier").rglob(name))) == 1


def test_one_figure_cannot_pass_for_another(run):
    run()
    FIGURE.write_bytes(Path("out/ratio.png").read_bytes())
    assert run() == BOTH


def test_a_run_replaces_what_the_plot_command_drew(run, cli):
    run()
    cli("plot", "out")
    assert run() == BOTH


def test_a_missing_table_is_written_again(run):
    run()
    Path("out/trials.parquet").unlink()
    run()
    assert len(ridgesim.load("out").trials) == 48


def test_a_new_style_or_font_is_drawn(run, monkeypatch):
    run()
    with mpl.rc_context({"font.size": 14}):
        assert run() == BOTH
    run()
    fonts = [*font_manager.fontManager.ttflist, font_manager.FontEntry(fname="new.ttf")]
    monkeypatch.setattr(font_manager.fontManager, "ttflist", fonts)
    assert run() == BOTH


def test_an_edit_to_ridgesims_code_is_drawn(run, monkeypatch):
    Path("package").mkdir()
    monkeypatch.setattr(ridgesim, "__file__", "package/__init__.py")
    for text in ("DPI = 150", "DPI = 300"):
        Path("package/canvas.py").write_text(text)
        assert run() == BOTH


def test_an_edit_to_a_users_kind_is_drawn_though_the_table_is_the_same(run, monkeypatch):
    class Retitled(PowerLaw):
        kind = "retitled"
        formula = "a"

    assert run(spectrum=Retitled(2), trials=0) == ["figure"]
    monkeypatch.setattr(Retitled, "formula", "b")
    assert run(spectrum=Retitled(2), trials=0) == ["figure"]


def test_the_command_leaves_a_real_figure_untouched(cli, png_only):
    config = write_config(trials=0)
    cli("run", config, "--out", "out")
    written = FIGURE.stat().st_mtime_ns
    assert "figure.png" in cli("run", config, "--out", "out")
    assert FIGURE.stat().st_mtime_ns == written
