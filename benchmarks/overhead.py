"""The work around the trials, in processor seconds, beside the time that the imports take."""

import resource
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ridgesim
from benchmarks.timing import MODEL, best, heading, row, seconds
from ridgesim.numerics.threads import blas_threads
from ridgesim.sweeps.sweep import Sweep

IMPORTS = "import pandas, pyarrow.parquet, matplotlib.pyplot, scipy.linalg"
SWEEP = Path(__file__).parents[1] / "configs" / "sweep.yaml"
THEORY_ONLY = """
spectrum: {kind: power_law, alpha: 2}
signal: {kind: source, r: 0.75}
n: {from: 100, to: 1e12, count: 11, spacing: log}
random_features: [n^0.25, n^0.5, n^0.75, n^1.25]
lambda: [n^-0.5, n^-1, n^-2.5]
tau: 0.1
trials: 0
"""
REPEATS = 3


def python_seconds(*words):
    """Run Python in another process, and return its user and system time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def command_seconds(*words):
    """Do the same for a ridgesim command."""
    return python_seconds("-m", "ridgesim", *words)


def _plan_spectra():
    spectra = {"kind": "power_law", "alpha": {"from": 1.5, "to": 3, "count": 100}}
    return best(lambda: Sweep.open(MODEL | {"spectrum": spectra, "n": 50}, None), 1)


def _predict_grid():
    n = np.geomspace(100, 1e5, 400)
    lam = np.geomspace(1e-8, 1, 250)
    return best(lambda: ridgesim.predict(**MODEL, n=n, lam=lam), 1)


def _run_theory():
    with tempfile.TemporaryDirectory() as folder:
        config = Path(folder, "study.yaml")
        config.write_text(THEORY_ONLY)
        return command_seconds("run", config, "--out", folder, "--jobs", 1)


def overhead():
    with tempfile.TemporaryDirectory() as folder, blas_threads(1):
        command_seconds("run", SWEEP, "--out", folder)
        clocks = {
            "Importing pandas, pyarrow, matplotlib and SciPy": lambda: python_seconds(
                "-c", IMPORTS
            ),
            "Planning 100 spectra at n = 50": _plan_spectra,
            "`predict` at 100,000 points": _predict_grid,
            "`ridgesim run` on 12 curves of random features' theory": _run_theory,
            "Running a finished `make sweep` again": lambda: command_seconds(
                "run", SWEEP, "--out", folder
            ),
        }
        times = [[clock() for clock in clocks.values()] for _ in range(REPEATS)]

    heading("Around the trials", "Processor time")
    for name, least in zip(clocks, np.min(times, axis=0), strict=True):
        row(name, seconds(least))
