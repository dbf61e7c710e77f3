"""The examples in the README and the docs run, with few trials."""

import inspect
import re
import runpy
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_breast_cancer

import ridgesim
from ridgesim.config import study
from ridgesim.config.arrays import READING_KEYS
from ridgesim.runner.estimate import Duration
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


def anchor_of(heading):
    """GitHub drops a heading's punctuation, and joins its words with hyphens."""
    return re.sub(r"[^\w -]", "", heading).replace(" ", "-")


def having(language):
    pages = [page for page in PAGES if blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture(autouse=True)
def inputs():
    load_breast_cancer(as_frame=True).frame.to_csv("cancer.csv")
    np.save("spectrum.npy", 1 / np.arange(1, 300))
    np.savetxt("covariance.csv", np.eye(3) + 1, delimiter=",")
    np.save("gram.npy", np.eye(300) + 1)
    np.savetxt("y.csv", np.sin(np.arange(1, 301)))


@pytest.mark.validation
@having("python")
def test_examples_run_and_print_what_the_page_shows(page):
    # In a process of their own, as some define new kinds.
    program = f"""
import pathlib, runpy
refreshed = runpy.run_path({str(ROOT / "docs/examples.py")!r})["refreshed"]
pathlib.Path("refreshed.md").write_text(refreshed(pathlib.Path({str(page)!r})), "utf-8")
"""
    subprocess.run([sys.executable, "-W", "error::RuntimeWarning", "-c", program], check=True)
    assert Path("refreshed.md").read_text("utf-8") == page.read_text("utf-8"), "run make examples"


def test_stale_output_is_replaced():
    refreshed = runpy.run_path(ROOT / "docs/examples.py")["refreshed"]
    page = "```python\nprint(1 + 1)\n```\n\n```text\n{}\n```\n"
    Path("page.md").write_text(page.format(3), "utf-8")
    assert refreshed(Path("page.md")) == page.format(2)


@pytest.mark.validation
def test_the_readme_shows_what_make_sweep_prints(cli, no_figures):
    [session] = [text for text in blocks(ROOT / "README.md", "console") if "make sweep" in text]
    shown = [line for line in session.splitlines()[1:] if line != "…"]
    printed = cli("run", ROOT / "configs/sweep.yaml").splitlines()
    assert [line for line in shown if line not in printed] == []


@having("yaml")
def test_config_examples(page):
    # Those that start with a file's name are run with the page's other examples.
    for text in [text for text in blocks(page, "yaml") if not re.match(r"# \w+\.yaml", text)]:
        Path("c.yaml").write_text(text, "utf-8")
        assert Sweep.open("c.yaml", None).grid.rows


@pytest.mark.validation
@having("sh")
def test_command_examples(page, cli, monkeypatch, no_figures):
    monkeypatch.setattr("ridgesim.cli.report.estimate_duration", lambda *_: Duration(0, False))
    monkeypatch.setattr(study, "_trials", lambda entries, read=study._trials: min(read(entries), 1))
    for line in "".join(blocks(page, "sh")).replace("\\\n", "").splitlines():
        command, _, target = line.partition(" > ")
        program, *words = shlex.split(command)
        if program == "ridgesim":
            Path(target or "output").write_text(cli(*words), "utf-8")
        elif "pip" not in words:
            subprocess.run([sys.executable, *words], check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [anchor_of(heading) for heading in headings]


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(ROOT / "docs/generate.py")["pages"]().items():
        assert page.read_text("utf-8") == text, "run make docs"


def test_every_key_and_shipped_config_is_in_the_docs():
    keys = (*study.REQUIRED, *study.DEFAULTS, *study.OPTIONAL)
    for page, names in {
        "config": keys,
        "figures": study.PLOT_KEYS,
        "files": READING_KEYS,
        "gallery": [path.stem for path in (ROOT / "configs").glob("*.yaml")],
    }.items():
        text = (ROOT / f"docs/{page}.md").read_text("utf-8")
        assert [name for name in names if not re.search(f"`{name}[`:]", text)] == []


def test_the_defaults_shown_are_the_real_ones():
    text = (ROOT / "docs/config.md").read_text("utf-8")
    shown = dict(re.findall(r"^\| `(\w+)`(?: \(.*?\))? \| `?(.*?)`? \|", text, re.MULTILINE)[::-1])
    for key in set(study.DEFAULTS) - {"eta", "order"}:
        assert shown[key] == str(study.DEFAULTS[key]).lower()


def test_the_signatures_shown_are_the_real_ones():
    shown = re.findall(r"^\| `(\w+)(\(.*?\))`", (ROOT / "docs/python.md").read_text("utf-8"), re.M)
    assert len(shown) > 5
    for name, text in shown:
        signature = inspect.signature(getattr(ridgesim, name))
        bare = [p.replace(annotation=p.empty) for p in signature.parameters.values()]
        assert text == str(inspect.Signature(bare)).replace("'", '"')
