"""Workloads with a yardstick of their own, each timed in turn with it on one core."""

import tempfile

import numpy as np
from sklearn.linear_model import RidgeCV
from sklearn.metrics.pairwise import rbf_kernel

import ridgesim
from benchmarks import baseline
from benchmarks.timing import best, heading, in_turn, row, seconds
from ridgesim import Data, Gaussian, GradientFlow, Kernel, PowerLaw, TopK, simulate
from ridgesim.numerics.threads import blas_threads
from ridgesim.sweeps.sweep import Sweep

RNG = np.random.Generator(np.random.SFC64(0))
PRECISION = 0.003


def _compare(name, yardstick, theirs, ours, trials=(1, 1), repeats=3):
    """Print a row. Each side runs so many `trials` in one call."""
    their_time, our_time = np.divide(in_turn(theirs, ours, repeats=repeats), trials)
    row(name, yardstick, seconds(their_time), seconds(our_time), f"{our_time / their_time:.2g}")


def _tall_designs():
    n, d, ridge = 10**6, 20, 1000.0
    sigma = 1 / np.arange(1.0, d + 1)
    root = np.sqrt(sigma)

    def in_numpy(draw):
        z = draw()
        gram = z.T @ z * np.outer(root, root)
        inverse = np.linalg.inv(gram + ridge * np.eye(d))
        missed = ridge * inverse @ np.ones(d)
        return sigma @ np.diag(inverse @ gram @ inverse), sigma @ missed**2

    draws = {
        "uniform": lambda: RNG.uniform(-(3**0.5), 3**0.5, (n, d)),
        "rademacher": lambda: 2.0 * RNG.integers(2, size=(n, d), dtype=np.int8) - 1,
    }
    model = (PowerLaw(1, d=d), TopK(d), n, ridge / n)
    for design, draw in draws.items():
        _compare(
            f"A tall design, `{design}`, n = 10⁶, d = 20",
            "NumPy",
            lambda draw=draw: in_numpy(draw),
            lambda design=design: simulate(*model, design=design, trials=10),
            trials=(1, 10),
        )


def _leave_one_out():
    n = 80_000
    x = RNG.standard_normal((100_000, 20))
    noise = RNG.standard_normal(len(x))
    uneven = x * np.geomspace(1, 1e-2, 20)
    cases = {"": (x, x[:, 0] + noise), ", uneven columns": (uneven, uneven.sum(axis=1) + noise)}
    cases[", labels of pure noise"] = (x, noise)

    def in_scikit_learn(features, y):
        train, test = np.split(RNG.permutation(len(y)), [n])
        fitted = RidgeCV(n * np.geomspace(1e-6, 1, 30)).fit(features[train], y[train])
        return np.mean((fitted.predict(features[test]) - y[test]) ** 2)

    for name, arrays in cases.items():
        table = Data(*arrays)
        _compare(
            f"λ by `loo` on 80,000 rows of 20 features{name}",
            "`RidgeCV`, 30 values",
            lambda arrays=arrays: in_scikit_learn(*arrays),
            lambda table=table: simulate(table, "labels", n, "loo", trials=10),
            trials=(1, 10),
            repeats=2,
        )


def _gradient_flow():
    curve = np.arange(30, 301, 30)
    cases = [
        ("n = 20, d = 60", PowerLaw(1, d=60), 20, 10, 4000),
        ("ten n to 300, α = 2", PowerLaw(2), curve, 1000, 80),
        ("ten n to 300, α = 4", PowerLaw(4), curve, 1000, 80),
        ("ten n to 300, α = 4", PowerLaw(4), curve, 10**7, 10),
    ]
    for name, spectrum, n, time, trials in cases:
        model = {"spectrum": spectrum, "signal": TopK(min(100, spectrum.rank)), "n": n}
        model["trials"] = trials
        _compare(
            f"Gradient flow to t = {time:,}, {name}",
            "Ridge at λ = 0",
            lambda model=model: simulate(**model),
            lambda model=model, time=time: simulate(**model, estimator=GradientFlow(time)),
            trials=(trials, trials),
            repeats=2,
        )


def _kernel_theory():
    x = RNG.standard_normal((3000, 30))
    gram = rbf_kernel(x)
    y = np.sin(x[:, 0])
    sizes = [100, 300, 1000]
    _compare(
        "A kernel's theory, N = 3,000",
        "`eigh`",
        lambda: np.linalg.eigh(gram),
        lambda: ridgesim.predict(Kernel(gram, y), "labels", sizes, 1e-3),
        repeats=2,
    )

    spectrum = {"kind": "kernel", "matrix": gram, "target": y}
    config = {"spectrum": spectrum, "signal": "labels", "n": sizes, "lambda": 1e-3}
    with tempfile.TemporaryDirectory() as folder:
        Sweep.open(config, folder).begin()
        _compare(
            "Planning its trials again in the same folder",
            "`eigh`",
            lambda: np.linalg.eigh(gram),
            lambda: Sweep.open(config, folder),
            repeats=1,
        )


def yardsticks():
    heading("Workload", "Yardstick", "Its time", "ridgesim", "Ratio")
    with blas_threads(1):
        _tall_designs()
        _leave_one_out()
        _gradient_flow()
        _kernel_theory()


def precision():
    """Time the mean bias to a standard error of 0.3%. The trials needed follow from its spread."""
    n, d, trials = 500, 10**5, 200
    heading("The mean bias to 0.3%", "Spread", "Trials", "A trial", "In all")

    def report(name, spread, time):
        needed = np.ceil((spread / PRECISION) ** 2)
        row(name, f"{spread:.1%}", f"{needed:,.0f}", seconds(time), seconds(needed * time))

    def measure(signal):
        runs = []
        time = best(lambda: runs.append(simulate(PowerLaw(2, d=d), signal, n, trials=trials)), 1)
        bias = runs[0].bias
        return bias.std() / bias.mean(), time / trials

    sigma = np.arange(1.0, d + 1) ** -2
    beta = 1.0 * (np.arange(d) < 100)
    with blas_threads(1):
        public_time = best(lambda: baseline.trial(RNG, Gaussian(), sigma, beta, [n], [0]), 2)
        spread, time = measure(TopK(100))
        report("The best public method", spread, public_time)
        report("ridgesim, a fixed signal", spread, time)
        report("ridgesim, `random: true`", *measure(TopK(100, random=True)))
