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
    trials: int = 20
    design: object = Gaussian()
    tail: str = "auto"


HEADLINES = [
    Workload("Learning curve", PowerLaw(alpha=2, d=1e5), CURVE, [0]),
    Workload("Huge d", LogPower(alpha=1.2, d=2**24), np.arange(64, 513, 64), [0]),
    Workload("Penalty path", PowerLaw(alpha=2, d=1e5), [1000], PATH),
]
MAIN = [
    *HEADLINES,
    Workload("At the peak", PowerLaw(alpha=1, d=803), [800], [0], trials=100),
    Workload("Proportional", PowerLaw(alpha=0.5, d=2000), [1000], [1e-3]),
    Workload("Tiny", PowerLaw(alpha=1, d=100), [50], [1e-3], trials=5000),
    Workload("Tall", PowerLaw(alpha=1, d=400), [4000], [1e-3]),
    Workload("Every column", PowerLaw(alpha=2, d=1e5), [500], [0], trials=2, tail="drawn"),
    *(
        w._replace(name=f"{w.name}, {design.kind}", design=design)
        for design in (Rademacher(), LogConcave())
        for w in HEADLINES
    ),
]
NEARBY = [
    Workload("Curve, α = 1.3, n ≤ 800", PowerLaw(alpha=1.3, d=1e5), CURVE * 4 // 5, [0]),
    Workload("Curve, α = 4, n ≤ 1,200", PowerLaw(alpha=4, d=1e5), CURVE * 6 // 5, [0]),
    Workload("Path, α = 3, n = 800", PowerLaw(alpha=3, d=1e5), [800], PATH / 100),
    Workload("α = 1, d = 1,200, n = 800", PowerLaw(alpha=1, d=1200), [800], [0]),
    Workload("α = 2, d = 797, n = 800", PowerLaw(alpha=2, d=797), [800], [0], 60),
    Workload("At the peak, rademacher", PowerLaw(alpha=1, d=803), [800], [0], 60, Rademacher()),
    Workload("α = 0.3, d = 3,600, n = 1,200", PowerLaw(alpha=0.3, d=3600), [1200], [0.01]),
    Workload("α = 2, d = 150, n = 40", PowerLaw(alpha=2, d=150), [40], [0], trials=5000),
    Workload("Tall path, d = 300, n = 3,000", PowerLaw(alpha=1.5, d=300), [3000], PATH),
    Workload("Tall, rademacher", PowerLaw(alpha=1, d=400), [4000], [1e-3], 20, Rademacher()),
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
    report(w.name + " (baseline scaled)" * (d > LARGEST), theirs, ours / w.trials)


def report(name, theirs, ours):
    ratio = theirs / ours
    row(name, seconds(theirs), seconds(ours), f"{float(f'{ratio:.3g}'):,g}×")


def main():
    heading("Workload", "Baseline", "ridgesim", "Speed-up")
    for workload in MAIN:
        _compare(workload)
    sizes, lams = np.geomspace(10, 1e4, 100), np.geomspace(1e-8, 1, 100)
    with blas_threads(1):
        theirs = best(lambda: baseline.theory(2, 100, sizes, lams))
        ours = best(lambda: ridgesim.predict(PowerLaw(alpha=2), TopK(k=100), sizes, lams))
    report("Theory", theirs, ours)


def nearby():
    heading("Nearby workload", "Baseline", "ridgesim", "Speed-up")
    for workload in NEARBY:
        _compare(workload)
