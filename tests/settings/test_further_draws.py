"""Each trial of a random signal, of observed columns and of an ensemble equals a plain fit."""

from itertools import product

import numpy as np
import pytest

import ridgesim
from ridgesim import Ar1, Coefficients, Covariance, Data, Eigenvalues, PowerDecay, PowerLaw, Random
from ridgesim.model.components import eigenvectors
from ridgesim.sampler import seeds
from ridgesim.settings.ensemble import EnsembleDraws
from ridgesim.settings.observed import OmittedResponseDraws
from ridgesim.settings.projected_draws import ProjectedDraws
from ridgesim.settings.random_signal import ComponentDraws
from tests.helpers import close
from tests.settings.brute_force import engine_of, flow, linear_map, measured, ridge, root_of

D = 40
RNG = np.random.default_rng(0)
BETA = RNG.standard_normal(D)
TABLE = RNG.standard_normal((90, D)) @ RNG.standard_normal((D, D)) / D**0.5 + 3
LOW_RANK = RNG.standard_normal((13, D)) / 3
SHIFTED = RNG.standard_normal((50, D)) / 7
UNSORTED = np.append(RNG.random(D - 3), np.zeros(3))[RNG.permutation(D)]
OPTIONAL = ("training_error", "gcv", "squared_norm")

SPECTRA = {
    "diagonal": (PowerLaw(1, d=D), np.diag(1 / np.arange(1, D + 1))),
    "unsorted": (Eigenvalues(UNSORTED), np.diag(UNSORTED)),
    "ar1": (Ar1(0.6, D), 0.6 ** np.abs(np.subtract.outer(np.arange(D), np.arange(D)))),
    "singular": (Covariance(LOW_RANK.T @ LOW_RANK), LOW_RANK.T @ LOW_RANK),
}
SHIFTS = {
    "none": (None, None),
    "isotropic": ("isotropic", np.eye(D)),
    "matrix": (Covariance(SHIFTED.T @ SHIFTED), SHIFTED.T @ SHIFTED),
}
FITS = {
    "plain": {},
    "observed": {"observed": 15},
    "bagged": {"ensemble": {"members": 3, "subsample": 7}},
    "all": {"observed": 15, "ensemble": {"members": 2, "subsample": 7}, "random_features": 5},
}


def layers(draws):
    """List a trial's draws from the outside in."""
    inner = getattr(draws, "inner", None) or getattr(draws, "whole", None)
    return [draws, *layers(inner)] if inner else [draws]


def fitting(config, engine, x):
    """Return the first trial's subsamples and weights, as `linear_map` takes them."""
    found = {"observed": config.get("observed")}
    for draws in layers(engine.draws):
        if isinstance(draws, EnsembleDraws):
            found["subsamples"] = draws.subsamples(engine.stream, 0, len(x))
        if isinstance(draws, ProjectedDraws):
            streams = [f"{engine.stream}/member {k}" for k in range(len(found["subsamples"]))]
            seen = x[:, : config["observed"]]
            found["weights"] = [draws.projection(stream, 0, seen).weights for stream in streams]
    return found


def check(config, expected_at):
    """Compare the first trial with a plain fit, for ridge with and without λ and for flow."""
    estimators = [ridgesim.Ridge(), ridgesim.GradientFlow(3)]
    trials = ridgesim.simulate(**config, lam=[0, 0.01, 0.3], estimator=estimators, trials=1)
    for _, row in trials.iterrows():
        expected = expected_at(row.lam, ridge if row.estimator == "ridge" else flow(3))
        for name in ("bias", "variance", "risk", *(name for name in OPTIONAL if name in config)):
            np.testing.assert_allclose(row[name], expected[name], rtol=1e-7, atol=1e-13)


CASES = list(product(SPECTRA, ["fixed", "coefficients", "random"], SHIFTS, FITS))


@pytest.mark.parametrize(
    ("spectrum", "signal", "shift", "fit"),
    [
        pytest.param(*case, marks=[pytest.mark.validation] * bool(k % 7))
        for k, case in enumerate(CASES)
        if (case[1], case[3]) != ("fixed", "plain")
    ],
)
@pytest.mark.parametrize("design", ["gaussian", {"kind": "student_t", "dof": 9}])
def test_independent_rows(spectrum, signal, shift, fit, design):
    if spectrum == "diagonal" and design == "gaussian":
        design = {"kind": "student_t", "dof": 5}  # The next test has its omitted responses.
    spectrum, sigma = SPECTRA[spectrum]
    test_spectrum, test = SHIFTS[shift]
    signal, targets = {
        "fixed": (Coefficients(BETA), BETA[None]),
        "coefficients": (Coefficients(BETA, random=True), np.diag(BETA)),
        "random": (Random(norm=2), 2 * np.eye(D) / D**0.5),
    }[signal]
    config = {"spectrum": spectrum, "signal": signal, "n": 12, "design": design, **FITS[fit]}
    config |= {"test_spectrum": test_spectrum} if test_spectrum else {}
    config |= {"training_error": True} | ({} if fit == "all" else {"squared_norm": True})
    if fit == "all" and test_spectrum and spectrum.rank < D:
        config.pop("random_features")  # Where Σ is zero, a trial is a mean over the weights.

    engine = engine_of(config | {"lam": 0.1})
    source = layers(engine.draws)[-1]
    data = source.training_sets(engine.stream, 0)(12)
    x = data.x
    if data.round_off is None:  # It lies along the eigenvectors.
        vectors = eigenvectors(spectrum)
        x = x @ vectors.T
        is_retargeted = any(isinstance(each, ComponentDraws) for each in layers(engine.draws))
        if len(targets) == 1 and not is_retargeted:  # The sampler may have left out β's signs.
            signs = np.sign(data.beta * (targets @ vectors))
            targets = targets + (targets @ vectors * (signs - 1)) @ vectors.T

    options = fitting(config, engine, x)
    test_rows = root_of(sigma if test is None else test)
    check(config, lambda *fit: measured(x, targets, test_rows, linear_map(x, *fit, **options)))


@pytest.mark.parametrize("design", ["gaussian", "rademacher", {"kind": "multivariate_t", "dof": 9}])
@pytest.mark.parametrize("random", [False, True])
def test_omitted_responses_of_an_infinite_spectrum(design, random):
    signal = PowerDecay(0.2, random=random)
    config = {
        "spectrum": PowerLaw(1.5),
        "signal": signal,
        "n": 12,
        "design": design,
        "observed": 15,
    }
    config["training_error"] = True
    engine = engine_of(config | {"lam": 0.1})
    assert isinstance(engine.draws, OmittedResponseDraws)
    data = engine.draws.training_sets(engine.stream, 0)(12)

    # Each omitted response stands as a column, and together they have the power Σ i^−1.9.
    from scipy.special import zeta

    responses = data.unexplained[data.unexplained.any(axis=1)]
    x = np.hstack([data.x, responses.T])
    i = np.arange(1, 16)
    beta = np.append(i**-0.2, np.ones(len(responses)))
    variances = np.append(i**-1.5, np.full(len(responses), zeta(1.9, 16) / len(responses)))
    targets = np.diag(beta) if random else beta[None]
    test = root_of(np.diag(variances))
    check(config, lambda *fit: measured(x, targets, test, linear_map(x, *fit, observed=15)))


@pytest.mark.parametrize("fit", ["plain", "observed", "bagged"])
@pytest.mark.parametrize("noise", ["averaged", "sampled"])
@pytest.mark.parametrize(("n", "standardize"), [(12, False), (12, True), (60, False)])
def test_held_out_rows(fit, noise, n, standardize):
    table = Data(TABLE, standardize=standardize)
    config = {"spectrum": table, "signal": Coefficients(BETA, random=True), "n": n, **FITS[fit]}
    config |= {"design": "held_out", "noise": noise, "training_error": True, "squared_norm": True}
    config |= {"gcv": True} if fit == "bagged" else {}
    engine = engine_of(config | {"lam": 0.1})
    rows = layers(engine.draws)[-1].choose(engine.stream, 0)

    beta = BETA / TABLE.std(axis=0) if standardize else BETA
    scales = TABLE[rows].std(axis=0) if standardize else np.ones(D)
    x = TABLE[rows] / scales
    tested = np.delete(TABLE, rows, axis=0) / scales
    test = np.pad(tested, ((0, 0), (0, 1)), constant_values=1) / len(tested) ** 0.5
    targets = np.diag(beta * scales)
    epsilon = None
    if noise == "sampled":
        signs = seeds.generator(f"{engine.stream}/signs", 0).choice([-1.0, 1.0], size=(1, D))
        targets = signs @ targets
        epsilon = seeds.noise(engine.stream, 0, n)

    options = fitting(config, engine, x - x.mean(axis=0)) | {"intercept": True}
    check(config, lambda *fit: measured(x, targets, test, linear_map(x, *fit, **options), epsilon))


def test_observing_a_table_with_real_labels_is_dropping_its_other_columns():
    labels = np.sin(TABLE @ BETA)
    some = ridgesim.simulate(Data(TABLE, labels), "labels", 30, 0.1, observed=5, trials=3)
    dropped = ridgesim.simulate(Data(TABLE[:, :5], labels), "labels", 30, 0.1, trials=3)
    close(some[["risk", "risk_theory"]], dropped[["risk", "risk_theory"]])
    assert set(some.d) == {D}


@pytest.mark.parametrize(
    ("spectrum", "sizes"),
    [
        (PowerLaw(2), [20, 60]),
        (PowerLaw(6), [30]),
        (PowerLaw(1, d=50), [20, 70]),
        (PowerLaw(1, d=103), [100, 106]),
    ],
)
def test_the_fused_routes_give_the_sum_of_the_single_coordinates(spectrum, sizes):
    config = {"spectrum": spectrum, "signal": ridgesim.TopK(40, random=True), "n": sizes}
    config |= {"lam": [0, 1e-4], "trials": 2}
    engine = engine_of(config)
    assert len(engine.fused) and not len(engine.others)

    for _, row in ridgesim.simulate(**config).iterrows():
        data = engine.draws.training_sets(engine.stream, row.trial)(row.n)
        lam = row.lam * row.n / len(data.x)  # A triangle has fewer rows than it stands for.
        single = np.eye(40, data.x.shape[1])
        each = [ridgesim.exact_risk(data.x, data.metric.root**2, beta, lam) for beta in single]
        close(row.bias, sum(risk.bias for risk in each), 1e-7)
        close(row.variance, each[0].variance, 1e-7)
