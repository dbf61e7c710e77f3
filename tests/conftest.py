from contextlib import nullcontext

import pytest
from click.testing import CliRunner
from hypothesis import settings

from ridgesim.cli import main
from ridgesim.numerics.threads import blas_threads
from ridgesim.store.folder import Folder

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """Each test runs in an empty folder, on one BLAS thread, as the other core has its own test."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("ridgesim.runner.tasks.blas_threads", lambda _: nullcontext())
    with blas_threads(1):
        yield


class Printed(str):
    """What a command printed. A phrase is found in it even if a line ends inside the phrase."""

    def __contains__(self, phrase):
        return super().__contains__(phrase) or phrase in self.replace("\n", " ")


@pytest.fixture
def cli():
    """Run a command in this process, check its exit status and width, and return its output."""

    def invoke(*words, status=0):
        result = CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)
        assert result.exit_code == status, result.output
        prints_a_file = {"--csv", "--latex"} & set(words) or (
            words[:1] == ("example",) and words[1:]
        )
        for line in [] if prints_a_file else result.output.splitlines():
            assert len(line) <= 80 or line.startswith("#SBATCH"), line
        return Printed(result.output)

    return invoke


@pytest.fixture
def no_figures(monkeypatch):
    """Skip the drawing, which takes longer than a small sweep."""

    def stand_in(outputs, name, *_):
        with outputs.writing(outputs.folder.pictures(name)[0]) as path:
            path.write_bytes(b"written by ridgesim")

    monkeypatch.setattr(
        "ridgesim.plots.figures.draw",
        stand_in,
    )


@pytest.fixture
def png_only(monkeypatch):
    """Draw each figure once: a PDF takes as long again."""
    both = Folder.pictures
    monkeypatch.setattr(Folder, "pictures", lambda folder, name: both(folder, name)[:1])
