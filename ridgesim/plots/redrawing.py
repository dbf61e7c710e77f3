"""Drawing a sweep's figures only if they would come out otherwise than those in its folder.

Drawing takes several times as long as all the rest of running a finished sweep again. This module
imports only matplotlib's settings, as its Figure class alone takes a third of a second.
"""

from pathlib import Path

import matplotlib as mpl
import pyarrow as pa
from matplotlib import font_manager

import ridgesim
from ridgesim.config.case import Study
from ridgesim.model.kind import digest
from ridgesim.runner import fingerprint
from ridgesim.store.folder import FIGURE, RATIO
from ridgesim.store.outputs import Outputs


def draw_if_changed(outputs: Outputs, summary: pa.Table, study: Study) -> None:
    """Draw the figures of a summary, which must already be among the `outputs`."""
    folder = outputs.folder
    paths = folder.pictures(FIGURE)
    if summary["trials"].to_numpy().any():
        paths += folder.pictures(RATIO)

    # The summary's file also holds the config with its `plot` keys, and the libraries' versions.
    source = digest(outputs.contents_of(folder.summary), _code(study), _style())
    if outputs.are_made_from(source, paths):
        return

    from ridgesim.plots.figures import draw_sweep

    draw_sweep(outputs, summary.to_pandas(), study.plot, study)
    outputs.note_source(source, paths)


def _code(study: Study) -> str:
    """Digest the user's own kinds, and ridgesim's code, which an edit changes within a version."""
    kinds = {kind for case in study.cases for axis in case.kinds.values() for kind in axis}
    modules = sorted(Path(ridgesim.__file__).parent.rglob("*.py"))
    return digest(sorted(map(fingerprint.of_code, kinds)), *map(Path.read_bytes, modules))


def _style() -> str:
    """Digest matplotlib's settings and the installed fonts."""
    # Reading the backend would import pyplot, and a file's format decides its backend anyway.
    settings = {key: mpl.rcParams[key] for key in mpl.rcParams if key != "backend"}
    fonts = sorted(font.fname for font in font_manager.fontManager.ttflist)
    return digest(settings, fonts)
