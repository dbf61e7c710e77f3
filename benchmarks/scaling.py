"""How cost grows with d, with workers, with n and with the number of rows."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import ridgesim
from benchmarks.timing import MODEL, best, command, heading, row, seconds
from benchmarks.workloads import CURVE
from ridgesim.numerics.threads import blas_threads
from ridgesim.sweeps.sweep import Sweep

# Linux's high-water mark. getrusage would count the memory of the process that started this one.
PEAK = """
import re, time, ridgesim, ridgesim.cli
peak = lambda: 1024 * int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
ridgesim.simulate([2, 1], [1], 5)
before, start = peak(), time.perf_counter()
{}
print(time.perf_counter() - start, peak() - before)
"""


def _measure(statement):
    """Seconds, and peak bytes beyond the imports, in a fresh process."""
    output = subprocess.check_output([sys.executable, "-c", PEAK.format(statement)])
    return map(float, output.split()[-2:])


def dimension():
    heading("d", "Learning curve, a trial")
    for d in (1e5, 1e7, 1e12, np.inf):
        model = MODEL | {"spectrum": ridgesim.PowerLaw(alpha=2, d=d)}
        row(f"{d:g}", seconds(best(lambda m=model: ridgesim.simulate(**m, n=CURVE)) / 20))


def sample_size():
    """Each time is that of `simulate` with 40 trials, so it includes a 40th of the planning."""

    def trial(trials=40, **changes):
        return best(lambda: ridgesim.simulate(**MODEL | changes, trials=trials), 2) / trials

    heading("α = 2, λ = 0, sampled noise", "A trial", "Peak beyond imports", "Against dense")
    dense = min(trial(10, n=1000, engine="dense", noise=kind) for kind in ("averaged", "sampled"))
    row("dense, n = 1,000", seconds(dense), "", "")
    for n in (1e3, 1e4, 1e6, 1e9, 1e12):
        time = trial(n=n, noise="sampled")
        _, peak = _measure(f"ridgesim.simulate(**{MODEL}, n={n}, noise='sampled')")
        gain = f"{dense / time:.0f}×" if n == 1e3 else ""
        row(f"matrix-free, n = {n:,.0f}", seconds(time), f"{peak / 1e6:.0f} MB", gain)
    heading("Other models at n = 10⁶", "Engine", "Columns drawn", "A trial")
    cases = {
        "α = 4, λ = 0, sampled": {"spectrum": ridgesim.PowerLaw(4), "noise": "sampled"},
        "α′ = 2, λ = 0, sampled": {"spectrum": ridgesim.LogPower(2), "noise": "sampled"},
        "α = 2, λ = 10⁻⁴, sampled": {"lam": 1e-4, "noise": "sampled"},
        "α = 2, λ = 10⁻⁴": {"lam": 1e-4},
        "α = 2, λ = 10⁻⁴, rademacher": {"lam": 1e-4, "design": "rademacher"},
        "α = 2, λ = 10⁻⁴, multivariate_t": {"lam": 1e-4, "design": ridgesim.MultivariateT(5)},
        "α = 1.2, λ = 10⁻²": {"lam": 1e-2, "spectrum": ridgesim.PowerLaw(1.2)},
    }
    for name, changes in cases.items():
        [first] = ridgesim.simulate(**MODEL | changes, n=1e6, trials=1).itertuples()
        row(name, f"`{first.engine}`", f"{first.columns_drawn:,}", seconds(trial(n=1e6, **changes)))


def workers():
    heading("Sweep of 1,000 learning curves", "Wall time", "")
    config = MODEL | {"n": CURVE.tolist(), "trials": 1000}
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "curves.yaml")).write_text(json.dumps(config))
        one, two = (command("run", path, "--jobs", j, "--out", f"{folder}/{j}") for j in (1, 2))
        rebuild = command("run", path, "--out", f"{folder}/2")
    row("One worker", seconds(one), "")
    row("Two workers", seconds(two), f"{one / two:.2f}×")
    row("Start, parts, tables, figures", seconds(rebuild), f"{rebuild / two:.1%}")


def memory():
    heading("One trial, one core", "Time", "Peak beyond imports", "Share of the product rate")
    a = np.ones((3000, 3000))
    with blas_threads(1):
        rate = 2 * len(a) ** 3 / best(lambda: a @ a.copy())
    cases = {
        "α = 2, n = 3,000": {"n": 3000},
        "α = 2, n = 3,000, three λ": {"n": 3000, "lam": [0, 1e-6, 1e-3]},
        "α = 2, n = 3,000, ten λ": {"n": 3000, "lam": np.geomspace(1e-8, 1, 10).tolist()},
        "α = 8, n = 3,000": {"n": 3000, "spectrum": {"kind": "power_law", "alpha": 8}},
        "rate 0.02, n = 3,000": {"n": 3000, "spectrum": {"kind": "exponential", "rate": 0.02}},
        "α = 2, n = 10,000": {"n": 10_000},
    }
    for name, changes in cases.items():
        arguments = MODEL | {"trials": 1} | changes
        time, peak = _measure(f"ridgesim.simulate(**{arguments})")
        share = f"{_operations(arguments) / time / rate:.0%} of {rate / 1e9:.0f} GFLOP/s"
        values = f"{peak / 1e6:,.0f} MB = {peak / 8 / arguments['n'] ** 2:.1f} n²"
        row(name, seconds(time), values, share if changes.keys() == {"n"} else "")


def _operations(arguments):
    """The Gram products of the draw, and 2n³ for the solve."""
    [job] = Sweep.open(arguments, None).jobs.values()
    sampler = job.engine.draws.sampler
    n, counts = sampler.n, sampler.reduction.blocks.weights
    columns = 2 * sampler.reduction.columns + np.where(counts < n, counts, n / 3).sum()
    return n * n * columns + 2 * n**3


def tables():
    heading("Rows", "Files of saved work", "`merge`", "Its peak beyond imports", "`rates`")
    model = {"spectrum": {"kind": "isotropic", "d": 30}, "signal": {"kind": "top_k", "k": 5}}
    for trials in (10**5, 10**6):
        with tempfile.TemporaryDirectory() as folder:
            config = model | {"n": list(range(2, 12)), "trials": trials}
            (path := Path(folder, "many.yaml")).write_text(json.dumps(config))
            command("run", path, "--shard", "0/1", "--out", folder)
            files = len(list(Path(folder).rglob("*.npz")))
            time, peak = _measure(
                f"ridgesim.cli.main(['merge', {folder!r}], standalone_mode=False)"
            )
            fitting = command("rates", folder)
        row(f"{10 * trials:,}", files, seconds(time), f"{peak / 1e6:,.0f} MB", seconds(fitting))
