import tracemalloc
from functools import cache

import numpy as np
import pytest

import ridgesim
from ridgesim import Eigenvalues, Isotropic, LogPower, PowerDecay, PowerLaw, Source, TopK, simulate
from ridgesim.engines import matrix_free
from ridgesim.sampler.lazy import LazyGaussian
from ridgesim.solver import iterative
from tests.helpers import close, same_rows, separation

SAMPLED = {"noise": "sampled"}
QUANTITIES = ("variance", "bias", "risk")


class Explicit:
    def __init__(self, z):
        self.known = z[None] / len(z) ** 0.5

    def reveal(self, vectors):
        pass


@pytest.mark.parametrize("scale", [1, 1.2], ids=["at the root", "off it"])
@pytest.mark.parametrize(("n", "d", "lam"), [(150, 900, 0), (150, 900, 1e-3), (300, 100, 0.01)])
def test_on_an_explicit_design_the_iteration_gives_the_exact_risk(n, d, lam, scale):
    rng = np.random.default_rng(0)
    sigma = np.arange(1.0, d + 1) ** -2
    z = rng.standard_normal((n, d))
    beta = rng.standard_normal(d)
    noise = rng.standard_normal(n)
    theory = ridgesim.predict(sigma, beta, n, lam).iloc[0]
    x = scale * theory.lam_star
    p = sigma / (sigma + x)
    preconditioner = iterative.Preconditioner(p, np.empty(0), 1 - lam / x, (theory.df2 / n) ** 0.5)
    w = np.array([[(1 - p) * sigma**0.5 * beta, np.zeros(d)]])
    noises = np.array([[np.zeros(n), noise]])
    [[of_signal, of_noise]] = iterative.solve(Explicit(z), preconditioner, w, noises / n**0.5)
    design = z * sigma**0.5
    close(of_signal @ of_signal, ridgesim.exact_risk(design, sigma, beta, lam).bias, 1e-7)
    fitted = design.T @ np.linalg.solve(design @ design.T + n * lam * np.eye(n), noise)
    close(of_noise @ of_noise, fitted**2 @ sigma, 1e-7)


@pytest.mark.parametrize("spectrum", [PowerLaw(2), LogPower(2), Isotropic(d=3)], ids=str)
def test_a_value_does_not_move_when_the_solve_goes_on(spectrum, monkeypatch):
    # Remembered, so that the plan and the draw stay as they were.
    monkeypatch.setattr(iterative, "expected_steps", cache(iterative.expected_steps))

    def run():
        return simulate(
            spectrum, Source(0.5), 1e5, [0, 1e-3], trials=4, engine="matrix_free", **SAMPLED
        )

    usual = run()
    monkeypatch.setattr(matrix_free, "STACK_VALUES", 1)
    same_rows(run(), usual)
    monkeypatch.setattr(iterative, "ACCURACY", 1e-11)
    further = run()
    for q in QUANTITIES:
        close(further[q], usual[q], 1e-7)


def test_a_lazy_matrix_has_the_law_of_a_whole_one():
    """Its rows and its blocks run out here, after which it must act as the same fixed matrix."""

    def chain(multiply, start):
        for _ in range(6):
            start = multiply(start)
        return np.linalg.norm(start, axis=-1).ravel()

    n = 5
    counts = np.array([2.0, 7])
    p = np.array([1, 0.7, 0.2])
    matrix = LazyGaussian(np.random.default_rng(0).spawn(6000), n, 1, counts, room=2)

    def lazily(m):
        matrix.reveal(m)
        known = matrix.known
        weights = np.append(p[0], np.resize(p[1:], known.shape[2] - 1))
        return (m @ known[:, :, : m.shape[2]].mT) @ known * weights

    z = np.random.default_rng(1).standard_normal((6000, n, 10)) / n**0.5
    whole = chain(lambda m: m @ z.mT @ z * np.repeat(p, [1, 2, 7]), np.eye(10)[None, :1])
    assert separation(chain(lazily, np.ones((6000, 1, 1))), whole) < 4


def apart(a, b):
    return max(separation(a[q], b[q]) for q in QUANTITIES if b[q].any())


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "signal", "lam"),
    [
        (PowerLaw(1.1), Source(0.3), 0),
        (PowerLaw(1, d=20), TopK(3), 0),
        (Eigenvalues([1, 1e-3], [4, 1e5]), PowerDecay(0), 0.3),
    ],
    ids=["wide", "tall", "spiked"],
)
def test_the_two_engines_cannot_be_told_apart(spectrum, signal, lam):
    dense, lazy = (
        simulate(spectrum, signal, 110, lam, trials=1500, engine=engine, **SAMPLED)
        for engine in ("dense", "matrix_free")
    )
    assert apart(lazy, dense) < 4.5


def test_a_wrong_lazy_matrix_is_told_apart(monkeypatch):
    """One whose single columns are zero wherever they are first met."""
    model = (PowerLaw(1.1), Source(0.3), 110)
    fresh = LazyGaussian._fresh

    def forgetful(matrix, step):
        vector, length = fresh(matrix, step)
        vector[:, : matrix.singles] = 0
        return vector, length

    dense = simulate(*model, trials=500, engine="dense", **SAMPLED)
    monkeypatch.setattr(LazyGaussian, "_fresh", forgetful)
    assert apart(simulate(*model, trials=500, engine="matrix_free", **SAMPLED), dense) > 9


SPECTRA = [
    PowerLaw(1.5),
    LogPower(2),
    Eigenvalues([1, 1e-12], [40, 1e13]),
    PowerLaw(0.5, d_over_n=4),
]


@pytest.mark.validation
@pytest.mark.parametrize("spectrum", SPECTRA, ids=lambda spectrum: spectrum.kind)
def test_means_and_spreads_agree_with_the_finite_n_theory(spectrum):
    config = {"spectrum": spectrum, "signal": [TopK(10), PowerDecay(0.3)], "n": [1e4, 1e6, 1e9]}
    result = ridgesim.sweep(config | SAMPLED | {"trials": 150}, jobs=1)
    summary = result.summary
    assert set(summary.engine) == {"matrix_free"}
    assert summary.tail_error.max() <= 1e-5
    assert summary.verdict.tolist() == ["agrees"] * 6
    for q in QUANTITIES:
        deviations = result.trials[f"{q}_ratio"].to_numpy().reshape(-1, 150).std(axis=1, ddof=1)
        ratios = deviations / summary[f"{q}_spread"]
        # A deviation from N trials has the relative standard error 1/√(2N).
        assert (ratios - 1).abs().max() < 4.5 / 300**0.5
        assert abs(ratios.mean() - 1) < 4.5 / 900**0.5


def test_memory_does_not_grow_with_n():
    def peak(n):
        tracemalloc.start()
        simulate(PowerLaw(2), TopK(100), n, trials=2, **SAMPLED)
        found = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return found

    assert peak(1e12) < 1.5 * peak(1e4)
