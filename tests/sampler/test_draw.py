import tracemalloc

import numpy as np
import pytest
from scipy.linalg import solve_triangular

import ridgesim
from ridgesim import Eigenvalues, Exponential, Isotropic, PowerDecay, PowerLaw, simulate
from ridgesim.sampler import narrow
from ridgesim.sampler.seeds import generator
from ridgesim.solver.pivoted import Pivoted
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import close, pair, separation
from tests.oracle import dense_risk

PATH = [0, 1e-12, 1e-7, 1e-4, 1e-2, 1, 1e30]
CASES = {
    "blocks": {"spectrum": PowerLaw(alpha=2), "n": [1, 20, 21, 150]},
    "nearly flat": {"spectrum": PowerLaw(alpha=1.001), "n": [1, 60], "design": "laplace"},
    "several caps": {"spectrum": PowerLaw(alpha=12), "n": [2, 9, 40, 140]},
    "one penalty": {"spectrum": PowerLaw(alpha=5), "n": [10, 60, 61, 90], "lam": [0, 1e-9]},
    "small signs": {
        "spectrum": Exponential(rate=2),
        "n": [2, 4],
        "design": "rademacher",
        "trials": 40,
    },
    "crossing d": {"spectrum": PowerLaw(alpha=4, d=30), "n": [29, 30, 31, 200]},
    "one column": {"spectrum": Isotropic(d=1), "n": [1, 5], "design": "rademacher"},
    "row scales": {
        "spectrum": PowerLaw(alpha=1.5),
        "n": [8, 70],
        "design": {"kind": "multivariate_t", "dof": 2.5},
    },
    "sphere": {"spectrum": PowerLaw(alpha=1, d=1e6), "n": [8, 70], "design": "sphere"},
    "streamed": {
        "spectrum": PowerLaw(alpha=0.6, d=40_000),
        "n": [40, 150],
        "tail": "drawn",
        "trials": 1,
    },
    "gap": {"spectrum": Eigenvalues(values=[1, 1e-16], multiplicities=[10, 1e6]), "n": [9, 10, 11]},
}


def smallest_eigenvalue(factors):
    """One over the largest eigenvalue of the inverse, which keeps its digits on a steep design."""
    if not factors.space.rank:
        return np.nan
    triangle = np.linalg.qr(factors.space.factor, mode="r")
    return np.linalg.norm(solve_triangular(triangle, np.eye(len(triangle))), 2) ** -2


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_every_simulated_value_is_exact_for_its_draw(case):
    config = {"signal": PowerDecay(exponent=0.2), "lam": PATH, "trials": 3, "s_min": True} | case
    [job] = Sweep.open(config, None).jobs.values()
    engine = job.engine
    values = job.run(range(job.trials))
    found = np.stack([values["variance"].noise, values["bias"].signal, values["s_min"].signal], 2)
    for trial in range(job.trials):
        design = engine.draws.sampler.explicit(generator(engine.stream, trial))
        factors = {
            n: Pivoted(design.first(engine.draws.sampler.rows(n)))
            for n in set(engine.fused.n.astype(int))
        }
        for k, point in enumerate(engine.positions.ravel()):
            n = int(engine.fused.n[point])
            lam = engine.fused.lam[point]
            expected = (*pair(factors[n].risk(n * lam)), smallest_eigenvalue(factors[n]) / n)
            close(found[trial, k], expected, 1e-7)


def test_s_min_is_the_smallest_nonzero_eigenvalue():
    x = np.random.default_rng(0).standard_normal((6, 9))[[0, 1, 2, 3, 3, 0]]
    found = ridgesim.exact_risk(x, np.ones(9), np.ones(9), s_min=True)
    close(found.s_min, np.linalg.svd(x, compute_uv=False)[3] ** 2 / 6)


def test_the_tail_is_matched_for_s_min_even_where_the_risk_does_not_need_it(monkeypatch):
    model = (PowerLaw(alpha=3, d=1500), [1], 100, 1.0)
    options = {"trials": 100, "s_min": True}
    matched, drawn = (simulate(*model, **options, tail=tail) for tail in ("auto", "drawn"))
    assert separation(matched.s_min, drawn.s_min) < 4
    monkeypatch.delattr("ridgesim.quantities.s_min.SmallestEigenvalue.watched_sizes")
    assert separation(simulate(*model, **options).s_min, drawn.s_min) > 12


@pytest.mark.parametrize("design", ["gaussian", "uniform"])
def test_triangles_stand_for_many_rows(design, monkeypatch):
    monkeypatch.setattr(narrow, "CHUNK", 4)
    sigma = np.array([1, 0.2, 0.01])
    beta = np.ones(3)
    rng = np.random.default_rng(0)
    table = simulate(sigma, beta, [2, 40, 100], 0.05, design=design, trials=3000)
    z = (
        rng.normal(size=(3000, 100, 3))
        if design == "gaussian"
        else rng.uniform(-(3**0.5), 3**0.5, (3000, 100, 3))
    )
    for n, rows in table.groupby("n"):
        variance, bias = np.transpose(
            [dense_risk(x[:n] * sigma**0.5, np.diag(sigma), beta, 0.05) for x in z]
        )
        assert max(separation(rows.variance, variance), separation(rows.bias, bias)) < 4
    assert separation(table[table.n == 40].variance, variance) > 10


def peak_bytes(*model, **options):
    tracemalloc.start()
    simulate(*model, trials=1, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def test_memory_does_not_grow_with_d():
    small, large = (
        peak_bytes(PowerLaw(alpha=1, d=d), [1], 20, design="rademacher", tail="drawn")
        for d in (1e6, 4e6)
    )
    assert large < 1.1 * small


@pytest.mark.validation
@pytest.mark.parametrize("lam", [0, [0, 1e-6, 1e-3], PATH[:-1]], ids=str)
@pytest.mark.parametrize("alpha", [1.2, 2, 3])
def test_memory_is_at_most_ten_n_squared(alpha, lam):
    assert (
        peak_bytes(PowerLaw(alpha=alpha), ridgesim.TopK(k=100), [300, 700], lam) < 10 * 8 * 700**2
    )


@pytest.mark.validation
@pytest.mark.parametrize("spectrum", [Exponential(rate=0.08), PowerLaw(alpha=1, d=701)])
def test_memory_stays_there_with_many_spikes_and_on_the_pivoted_route(spectrum):
    assert peak_bytes(spectrum, [1], np.arange(35, 701, 35)) < 10 * 8 * 700**2
