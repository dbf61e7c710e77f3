"""The matched tail against drawing every column. 4.5 standard errors allow for the many checks."""

import math

import numpy as np
import pytest
from scipy.special import gammaln

import ridgesim
from ridgesim import Isotropic, LogPower, PowerDecay, PowerLaw, Source, TopK, simulate
from ridgesim.numerics.measure import Measure
from ridgesim.sampler import wide
from ridgesim.sampler.reduction import Reduction
from ridgesim.sweeps.sweep import Sweep
from tests.helpers import separation
from tests.oracle import dense_theory

LIMIT = 4.5
MORE = {"training_error": True, "gcv": True, "loo": True, "squared_norm": True}
DESIGNS = [
    "gaussian",
    "rademacher",
    "uniform",
    "laplace",
    "log_concave",
    "sphere",
    {"kind": "multivariate_t", "dof": 5},
]


def apart(a, b):
    pairs = zip(a.groupby(["n", "lam"]), b.groupby(["n", "lam"]), strict=True)
    names = [name for name in ("variance", "bias", *MORE) if name in a]
    return max(separation(x[q], y[q]) for (_, x), (_, y) in pairs for q in names if y[q].any())


def both(*model, **options):
    matched = simulate(*model, **options, seed=1)
    assert (matched.columns_drawn < matched.d / 2).all()
    return matched, simulate(*model, **options, seed=2, tail="drawn")


def mean_for_blocks(rngs, n, count):
    return np.tile(math.sqrt(count) * np.eye(n), (len(rngs), 1, 1))


@pytest.mark.validation
@pytest.mark.parametrize("design", DESIGNS, ids=str)
def test_each_design_with_a_dense_signal(design):
    model = (PowerLaw(alpha=0.7, d=1200), PowerDecay(exponent=0), [5, 12], [0, 1])
    assert apart(*both(*model, design=design, trials=6000, **MORE)) < LIMIT


@pytest.mark.validation
def test_a_small_sample_with_a_heavy_tail(monkeypatch):
    model = (PowerLaw(alpha=0.7, d=1500), TopK(k=48), 16)
    matched, drawn = both(*model, trials=30_000)
    assert set(matched.columns_drawn) == {48}
    assert apart(matched, drawn) < LIMIT
    monkeypatch.setattr(wide, "bartlett", mean_for_blocks)
    assert apart(simulate(*model, trials=30_000), drawn) > 3 * LIMIT


@pytest.mark.validation
def test_a_tail_replaced_by_its_mean_shows_in_each_other_quantity(monkeypatch):
    model = (PowerLaw(alpha=0.2, d=400), TopK(k=5), 24, 0.5)
    options = {"trials": 2500, **MORE}
    matched, drawn = both(*model, **options)
    monkeypatch.setattr(wide, "bartlett", mean_for_blocks)
    wrong = simulate(*model, **options)
    for q in MORE:
        assert separation(matched[q], drawn[q]) < LIMIT < separation(wrong[q], drawn[q])


@pytest.mark.validation
@pytest.mark.parametrize("design", ["gaussian", "rademacher"])
def test_blocks_of_fewer_columns_than_rows(design):
    model = (PowerLaw(alpha=2, d=1500), Source(r=0.25), 150)
    assert apart(*both(*model, design=design, trials=700)) < LIMIT


@pytest.mark.validation
def test_a_block_with_hardly_more_columns_than_rows(monkeypatch):
    model = (Isotropic(d=701), TopK(k=200), 400)
    options = {"design": "rademacher", "trials": 250}
    drawn = simulate(*model, **options, tail="drawn")
    reduction = Reduction(300, Measure(np.ones(1), np.array([401.0])))
    monkeypatch.setattr("ridgesim.engines.matching.reduce", lambda *_: (reduction, np.zeros(1)))
    assert apart(simulate(*model, **options, seed=1), drawn) < LIMIT


@pytest.mark.validation
def test_a_signal_spread_over_a_flat_tail_of_signs():
    model = (Isotropic(d=3000), TopK(k=3000), 4)
    assert apart(*both(*model, design="rademacher", trials=30_000)) < LIMIT


@pytest.mark.validation
@pytest.mark.parametrize(
    ("design", "kurtosis"), [("gaussian", 3), ("uniform", 1.8), ("laplace", 6), ("rademacher", 1)]
)
def test_the_spread_at_huge_d_follows_the_kurtosis(design, kurtosis):
    variance = simulate(Isotropic(d=1e9), TopK(k=1), 12, design=design, trials=4000).variance
    expected = math.sqrt((kurtosis - 1) / 12e9)
    assert variance.std() / variance.mean() == pytest.approx(
        expected, rel=LIMIT / math.sqrt(8000), abs=1e-8
    )


def test_a_reduction_that_keeps_the_means_must_keep_the_spread_too(monkeypatch):
    """One block and one column keep the means at so large a λ, as long as nothing else is asked."""
    model = {"signal": [1], "n": 20, "lam": 1e4}

    def change():
        [job] = Sweep.open({"spectrum": PowerLaw(0.3, d=1e5)} | model, None).jobs.values()
        columns = job.engine.draws.sampler.reduction.columns
        blocks = job.engine.draws.sampler.reduction.blocks
        values = np.append(np.arange(1, columns + 1) ** -0.3, blocks.values)
        reduced = ridgesim.Eigenvalues(values, np.append(np.ones(columns), blocks.weights.round()))
        table = ridgesim.predict([reduced, PowerLaw(0.3, d=1e5)], **model)
        return abs(table.variance_spread[0] / table.variance_spread[1] - 1)

    assert change() < 0.01
    for name, value in (
        ("search.ORDERS", (1,)),
        ("search.FEWEST_COLUMNS", 1),
        ("reduction.FLAT", 1e9),
    ):
        monkeypatch.setattr(f"ridgesim.sampler.{name}", value)
    assert change() < 0.01
    monkeypatch.setattr("ridgesim.sampler.closeness.SPREAD_TOLERANCE", math.inf)
    assert change() > 0.1


def test_one_large_coefficient_deep_in_the_tail_is_drawn():
    table = simulate(Isotropic(d=5000), np.eye(900)[-1], 6, design="rademacher", trials=1)
    assert table.columns_drawn[0] >= 900


@pytest.mark.parametrize(
    "spectrum",
    [
        *(PowerLaw(alpha=alpha) for alpha in (1.001, 1.5, 3, 12)),
        LogPower(alpha=1.05),
        PowerLaw(alpha=0.5, d=1600),
        ridgesim.Staircase(p=3, q=2),
        ridgesim.Exponential(rate=0.05),
        ridgesim.Eigenvalues(values=[1, 1e-3, 1e-16], multiplicities=[400, 700, 1e6]),
    ],
    ids=lambda spectrum: spectrum.label,
)
@pytest.mark.parametrize("design", ["gaussian", "laplace"])
def test_tail_error_is_small_and_is_what_it_says(spectrum, design):
    config = {
        "spectrum": spectrum,
        "signal": Source(r=0.6),
        "n": [3, 400],
        "lam": [0, 1e-3],
        "design": design,
    }
    sweep = Sweep.open(config, None)
    [block] = sweep.grid.blocks
    [job] = sweep.jobs.values()
    sampler = job.engine.draws.sampler
    row = block.columns
    assert row["tail_error"].max() <= 1e-5
    values, counts = sampler.reduction.blocks.points
    assert sampler.leading == sampler.reduction.columns
    sigma, counts = np.append(sampler.sigma, values), np.append(np.ones(len(sampler.b)), counts)
    beta = np.pad(sampler.b, (0, len(values))) / np.sqrt(sigma)
    for k in range(4):
        truth = [row[name][k] for name in ("lam_star", "variance_theory", "bias_theory")]
        reduced = dense_theory(sigma, beta, row["n"][k], row["lam"][k], counts)
        error = np.abs(np.divide(reduced, truth) - 1).max()
        assert error == pytest.approx(row["tail_error"][k], abs=1e-8)


@pytest.mark.validation
@pytest.mark.parametrize(("kind", "published"), [(PowerLaw, 1.34819e-5), (LogPower, 2.14040e-6)])
def test_published_means_at_d_of_two_to_the_24(kind, published):
    """From Chen Cheng's dimension-free-rmt: 400 trials of every column, standard error 0.6%."""
    j = np.arange(256)
    theta = np.exp(j * math.log(16) - gammaln(j + 1))

    def score(d, trials):
        spectrum = kind(alpha=1.2, d=d)
        beta = np.sqrt(spectrum.at(j + 1)) * theta / np.linalg.norm(theta)
        bias = simulate(spectrum, beta, 512, trials=trials).bias
        return abs(bias.mean() - published) / math.hypot(bias.sem(), 0.006 * published)

    assert score(2**24, 150) < 3 < score(10**5, 20)


@pytest.mark.parametrize(
    ("spectrum", "n"),
    [(PowerLaw(alpha=3, d=10), 30), (Isotropic(d=30), 10), (Isotropic(d=400), 20)],
)
def test_exact_gaussian_means(spectrum, n):
    table = simulate(spectrum, TopK(k=spectrum.d), n, tau=2, trials=8000)
    d = spectrum.d
    mean = table.variance.mean()
    error = table.variance.sem()
    assert abs(mean - 4 * min(n, d) / (abs(n - d) - 1)) < LIMIT * error
    assert abs(mean - table.variance_theory[0]) > LIMIT * error, "the finite-n offset is real"
    assert abs(table.bias.mean() - max(d - n, 0)) <= LIMIT * table.bias.sem()
