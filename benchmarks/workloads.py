"""Time per trial on one core, through `simulate` and `predict`, beside the baseline."""

from typing import NamedTuple

import numpy as np

import ridgesim
from benchmarks import baseline
from benchmarks.timing import best, heading, row, seconds
from ridgesim import Gaussian, LogConcave, LogPower, PowerLaw, Rademacher, TopK
from ridgesim.numerics.threads import blas_threads

CURVE, PATH = np.arange(50, 1001, 50), np.geomspace(1e-8, 1, 50)
LARGEST = 2**17
"""Past this d, the baseline's drawing is timed here and scaled: it is linear in d."""


class Workload(NamedTuple):
    name: str
    spectrum: object
    n: object
    lam: object
    target: float | None
    trials: int = 20
    design: object = Gaussian()
    tail: str = "auto"


HEADLINES = [
    Workload("Learning curve", PowerLaw(alpha=2, d=1e5), CURVE, [0], 30),
    Workload("Huge d", LogPower(alpha=1.2, d=2**24), np.arange(64, 513, 64), [0], 10_000),
    Workload("Penalty path", PowerLaw(alpha=2, d=1e5), [1000], PATH, 15),
]
TARGETS = [
    *HEADLINES,
    Workload("Proportional", PowerLaw(alpha=0.5, d=2000), [1000], [1e-3], 2),
    Workload("Tiny", PowerLaw(alpha=1, d=100), [50], [1e-3], 2, trials=5000),
    Workload("Tall", PowerLaw(alpha=1, d=400), [4000], [1e-3], 2),
    Workload("Every column", PowerLaw(alpha=2, d=1e5), [500], [0], 1, trials=2, tail="drawn"),
    *(
        w._replace(name=f"{w.name}, {design.kind}", design=design, target=0.7 * w.target)
        for design in (Rademacher(), LogConcave())
        for w in HEADLINES
    ),
]
NEARBY = [
    Workload("Curve, α = 1.3, n ≤ 800", PowerLaw(alpha=1.3, d=1e5), CURVE * 4 // 5, [0], None),
    Workload("Curve, α = 4, n ≤ 1,200", PowerLaw(alpha=4, d=1e5), CURVE * 6 // 5, [0], None),
    Workload("Path, α = 3, n = 800", PowerLaw(alpha=3, d=1e5), [800], PATH / 100, None),
    Workload("α = 1, d = 1,200, n = 800", PowerLaw(alpha=1, d=1200), [800], [0], None),
    Workload("α = 1, d = 803, n = 800", PowerLaw(alpha=1, d=803), [800], [0], None),
    Workload("α = 0.3, d = 3,600, n = 1,200", PowerLaw(alpha=0.3, d=3600), [1200], [0.01], None),
    Workload("α = 2, d = 150, n = 40", PowerLaw(alpha=2, d=150), [40], [0], None, trials=5000),
    Workload("Tall path, d = 300, n = 3,000", PowerLaw(alpha=1.5, d=300), [3000], PATH, None),
    Workload("Tall, rademacher", PowerLaw(alpha=1, d=400), [4000], [1e-3], None, 20, Rademacher()),
]


def _baseline(w, d, trials, repeats):
    sigma, beta = w.spectrum.at(np.arange(1, d + 1)), 1.0 * (np.arange(d) < 100)
    rng = np.random.Generator(np.random.SFC64(0))

    def run():
        for _ in range(trials):
            baseline.trial(rng, w.design, sigma, beta, w.n, w.lam)

    with blas_threads(1):
        return best(run, repeats) / trials


def _compare(w):
    d = int(w.spectrum.d)
    if d > LARGEST:
        small, large = (_baseline(w, size, 1, 2) for size in (LARGEST // 8, LARGEST))
        theirs = large + (large - small) * (d - LARGEST) / (LARGEST - LARGEST // 8)
    else:
        theirs = _baseline(w, d, 1 if d > 10_000 else w.trials // 4, 2 if d > 10_000 else 3)
    options = {"design": w.design, "trials": w.trials, "tail": w.tail}
    ours = best(lambda: ridgesim.simulate(w.spectrum, TopK(k=100), w.n, w.lam, **options), 2)
    _report(w.name + " (baseline scaled)" * (d > LARGEST), theirs, ours / w.trials, w.target)


def _report(name, theirs, ours, target):
    ratio = theirs / ours
    verdict = f"{target:,g}×{' **missed**' * (ratio < target)}" if target else ""
    row(name, seconds(theirs), seconds(ours), f"{float(f'{ratio:.3g}'):,g}×", verdict)


def targets():
    heading("Workload", "Baseline", "ridgesim", "Speed-up", "Target")
    for workload in TARGETS:
        _compare(workload)
    sizes, lams = np.geomspace(10, 1e4, 100), np.geomspace(1e-8, 1, 100)
    with blas_threads(1):
        theirs = best(lambda: baseline.theory(2, 100, sizes, lams))
        ours = best(lambda: ridgesim.predict(PowerLaw(alpha=2), TopK(k=100), sizes, lams))
    _report("Theory", theirs, ours, 25)


def nearby():
    heading("Nearby workload", "Baseline", "ridgesim", "Speed-up", "Target")
    for workload in NEARBY:
        _compare(workload)
