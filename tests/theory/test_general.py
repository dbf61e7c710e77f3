"""One calculation serves every estimator, test covariance and way of sampling."""

import numpy as np
import pytest

from ridgesim import (
    Coefficients,
    Covariance,
    Eigenvalues,
    Estimator,
    GradientDescent,
    GradientFlow,
    InputError,
    Isotropic,
    IteratedRidge,
    PowerLaw,
    Ridge,
    TopK,
)
from ridgesim.estimators.base import Filter, Mixture
from ridgesim.numerics.measure import Measure
from ridgesim.rules.predicted import Optimal, OptimalSigned
from ridgesim.theory import best_penalty, edge
from ridgesim.theory.model import TheoryModel
from ridgesim.theory.risk import ShiftedSums, Traces
from tests.helpers import close
from tests.oracle import reference
from tests.theory.direct import direct_theory, from_call, problem_of, theory_at

D = 40
I = np.arange(1.0, D + 1)  # noqa: E741
BETA = np.cos(I) / I**0.5
ROOT = np.random.default_rng(0).standard_normal((D, D))
TESTS = {"training": None, "diagonal": np.diag(1 / (D + 1 - I)), "matrix": ROOT @ ROOT.T / D}
LABELS = {"intercepts": 1, "unexplained": 0.3, "outputs": 2}
SAMPLINGS = {
    "plain": {},
    "labels": LABELS,
    "few features": {"features": 12},
    "many features": {"features": 90},
    "pool": {"pool": 70} | LABELS,
    "full pool": {"pool": D + 1, "intercepts": 1},
    "pool and features": {"pool": 70, "features": 30} | LABELS,
}
MODELS = [
    (sampling, test)
    for sampling in SAMPLINGS
    for test in TESTS
    if test == "training" or "pool" not in sampling
]


class ComplexPair(Estimator):
    """Half of ridge at λ + 0.01·(1 ± i), and half of ridge at λ."""

    def nodes(self, lam):
        return np.array([lam + 0.01 + 0.01j, lam])

    def filter(self, x, lam):
        phi = (0.5 / (x[:, None] + self.nodes(lam))).real.sum(axis=1)
        return Filter(phi, 1 - x * phi)

    def mixture(self, lam, support):
        return Mixture(self.nodes(lam), np.full(2, 0.25 + 0j))


def finite_problem(sigma, test, sampling):
    if test is not None:
        test = Covariance(test) if test[0, 1] else Eigenvalues(np.diag(test))
    return problem_of(Eigenvalues(sigma), Coefficients(BETA), test, **sampling)


def quantities(theory):
    terms = {name: getattr(theory, name) for name in ("training_error", "gcv", "squared_norm")}
    found = {name: each.at(1.0)[0] for name, each in terms.items()}
    return found | {"bias": theory.bias[0], "variance": theory.variance[0]}


@pytest.mark.parametrize("case", reference("combinations"))
def test_reference_values(case):
    call = case["call"]
    problem, estimator = from_call(call)
    theory = theory_at(problem, call["n"], call["lam"], estimator)
    for column, expected in case["expect"].items():
        name = column.removesuffix("_theory")
        if name == "bias":
            found = theory.bias
        elif name == "variance":
            found = theory.variance * call["tau"] ** 2
        elif name != column:
            found = getattr(theory, name).at(call["tau"])
        else:
            continue
        close(found, expected, 1e-5 if estimator.kind == "pcr" else 1e-6)


@pytest.mark.validation
@pytest.mark.parametrize(("sampling", "test"), MODELS)
@pytest.mark.parametrize(("alpha", "n"), [(1, 20), (5, 20), (1, 38), (2, 60)])
def test_every_model_matches_direct_sums(sampling, test, alpha, n):
    sigma = I**-alpha
    problem = finite_problem(sigma, TESTS[test], SAMPLINGS[sampling])
    n = min(n, problem.sampling.pool - 2)
    matrix = np.diag(sigma) if test == "training" else TESTS[test]
    [lower_edge] = best_penalty.edges(problem, np.array([float(n)]))
    for lam in (0.03, -0.9 * lower_edge):
        pair = ComplexPair().nodes(lam)
        mixtures = {
            Ridge(): ([lam], [1]),
            ComplexPair(): ([*pair, pair[0].conj()], [0.25, 0.5, 0.25]),
        }
        for estimator, (nodes, weights) in mixtures.items():
            expected = direct_theory(sigma, BETA, matrix, n, nodes, weights, problem.sampling)
            if "features" in sampling or "pool" in sampling:
                expected["squared_norm"] = np.nan
            found = quantities(theory_at(problem, n, lam, estimator))
            close([found[name] for name in expected], list(expected.values()), 1e-7)


@pytest.mark.parametrize("test", ["diagonal", "matrix"])
@pytest.mark.parametrize(("n", "features"), [(20, 12), (60, 45)])
@pytest.mark.parametrize("lam", [0, 0.01])
def test_random_features_leak_into_the_null_space(test, n, features, lam):
    sigma = np.where(I <= 30, 1 / I, 0)
    problem = finite_problem(sigma, TESTS[test], {"features": features})
    expected = direct_theory(sigma, BETA, TESTS[test], n, [lam or 1e-12], [1], problem.sampling)
    theory = theory_at(problem, n, lam)
    close([*theory.bias, *theory.variance], [expected["bias"], expected["variance"]], 1e-7)


@pytest.mark.parametrize(
    ("n", "features", "variance", "bias_is_zero"),
    [(12, 12, np.inf, False), (D, 90, np.inf, True), (60, D, 2, True), (D, D, np.inf, True)],
)
def test_peaks_and_least_squares(n, features, variance, bias_is_zero):
    problem = finite_problem(1 / I, TESTS["diagonal"], {"features": features})
    theory = theory_at(problem, n, 0)
    close(theory.loo.noise, 1 + variance)
    assert theory.bias[0] == (0 if bias_is_zero else np.inf)
    close(theory.training_error.at(1.0), 1 - min(features, D, n) / n)
    assert best_penalty.edges(problem, theory.n)[0] == 0


def test_the_variance_keeps_its_digits_just_off_a_peak():
    """At n = p it grows as 1/√λ, where n − F cancels to nothing."""
    problem = problem_of(PowerLaw(2), TopK(3), features=50)
    variances = [theory_at(problem, 50, lam).variance[0] for lam in (1e-40, 1e-60)]
    close(variances[1] / variances[0], 1e10)


def sample_eigenvalues(sampling, n, d, rng):
    """Return the pool's eigenvalues, and the non-zero ones of one sample from it."""
    rows = rng.standard_normal((int(min(sampling.get("pool", n), 10**4)), d))
    sigma = np.linspace(1, 0.5, d)
    rows *= np.sqrt(sigma)
    if "pool" in sampling:
        sigma = np.linalg.svd(rows, compute_uv=False) ** 2 / len(rows)
    x = rows[:n]
    if "features" in sampling:
        x = x @ rng.standard_normal((d, sampling["features"])) / sampling["features"] ** 0.5
    values = np.linalg.svd(x, compute_uv=False)[: min(d, *x.shape)]
    return sigma, values**2 / n


@pytest.mark.parametrize(
    ("sampling", "n", "d"),
    [
        ({"features": 600}, 150, 500),
        ({"features": 120}, 600, 500),
        ({"features": 700}, 600, 120),
        ({"pool": 300}, 200, 700),
        ({"pool": 600}, 120, 400),
        ({"pool": 700}, 500, 120),
    ],
)
def test_the_edges_are_those_of_a_sample(sampling, n, d):
    sigma, values = sample_eigenvalues(sampling, n, d, np.random.default_rng(0))
    problem = problem_of(Eigenvalues(sigma), TopK(1), **sampling)
    sizes = np.array([float(n)])
    ends = [*best_penalty.edges(problem, sizes), *edge.upper_edge(TheoryModel.of(problem), sizes)]
    close(ends, [values.min(), values.max()], 0.12)
    fresh = problem_of(Eigenvalues(sigma), TopK(1))
    assert abs(best_penalty.edges(fresh, sizes)[0] / values.min() - 1) > 0.12


@pytest.mark.parametrize("sampling", SAMPLINGS)
def test_a_penalty_below_the_edge_is_refused(sampling):
    problem = finite_problem(1 / I, None, SAMPLINGS[sampling])
    [lower_edge] = best_penalty.edges(problem, np.array([20.0]))
    assert theory_at(problem, 20, -0.999 * lower_edge).variance > 5
    with pytest.raises(InputError, match="must be above −edge"):
        theory_at(problem, 20, -1.001 * lower_edge)


def test_a_late_flow_keeps_the_digits_of_its_training_error():
    """With Σ = I and no signal, both are integrals over the Marchenko–Pastur law."""
    ratio, time = 4, 60
    problem = problem_of(Isotropic(d=400), TopK(1))
    theory = theory_at(problem, 100, 0, GradientFlow(time))
    angle = np.linspace(0, np.pi, 4001)
    x = 1 + ratio + 2 * ratio**0.5 * np.cos(angle)
    law = np.sin(angle) ** 2 / x
    law /= law.sum()
    training = law @ np.exp(-2 * time * x)
    close(theory.training_error.noise, training, 1e-7)
    close(theory.gcv.noise, training / (law @ np.exp(-time * x)) ** 2, 1e-7)
    assert np.isnan(theory.loo.noise).all()


@pytest.mark.parametrize("estimator", [Ridge(), GradientFlow(30), IteratedRidge(3)])
@pytest.mark.parametrize(("sampling", "test"), [each for each in MODELS if each[1] != "matrix"])
def test_a_prediction_moves_to_a_nearby_spectrum(estimator, sampling, test):
    sigma = 1 / I
    moved = sigma * (1 + 1e-5 * np.sin(I))
    a = np.diag(TESTS["diagonal"])
    sums = ShiftedSums(*(Measure(moved, weights) for weights in (a * moved, a * BETA**2, a)))
    trace, energy = Measure(moved, moved), Measure(moved, moved * BETA**2)
    traces = Traces(trace, energy, test=None if test == "training" else sums)
    before, after = (
        theory_at(finite_problem(values, TESTS[test], SAMPLINGS[sampling]), 20, 0.01, estimator)
        for values in (sigma, moved)
    )
    close(list(quantities(before.on(traces)).values()), list(quantities(after).values()), 1e-9)


def risk_at(problem, n, lam, estimator, tau):
    theory = theory_at(problem, n, lam, estimator)
    return theory.bias[0] + tau**2 * theory.variance[0]


@pytest.mark.parametrize("estimator", [Ridge(), IteratedRidge(2), GradientDescent(0.3, 200)])
@pytest.mark.parametrize("sampling", ["many features", "pool"])
def test_the_optimal_penalty_is_the_estimators_own(estimator, sampling):
    problem = finite_problem(1 / I, None, SAMPLINGS[sampling])
    [best] = Optimal().penalties(problem, estimator, np.array([20.0]), np.array([0.7]))
    others = [0, best * 0.99, best * 1.01, *np.geomspace(1e-4, 1, 9)]
    least = risk_at(problem, 20, best, estimator, 0.7)
    assert least < min(risk_at(problem, 20, lam, estimator, 0.7) for lam in others)


@pytest.mark.parametrize("estimator", [Ridge(), GradientFlow(300)])
def test_the_best_penalty_can_be_negative_with_random_features(estimator):
    problem = problem_of(Eigenvalues([1, 0.01], multiplicities=[2, 500]), TopK(2), features=400)
    n = np.array([30.0])
    [best] = OptimalSigned().penalties(problem, estimator, n, np.array([0.1]))
    risks = [risk_at(problem, 30, best * share, estimator, 0.1) for share in (0, 0.99, 1, 1.01)]
    assert best < 0
    assert np.argmin(risks) == 2
    [gain] = best_penalty.gains_below_zero(problem, n, 0.1, estimator)
    close(gain, 1 - risks[2] / risks[0], 0.05)


@pytest.mark.parametrize(("sampling", "test"), [("few features", "matrix"), ("pool", "training")])
def test_the_optimal_time_is_the_models_own(sampling, test):
    problem = finite_problem(1 / I, TESTS[test], SAMPLINGS[sampling])
    point = np.array([[30.0], [0.0], [0.7]])
    [flow] = best_penalty.estimators(problem, GradientFlow("optimal"), *point)
    times = flow.time * np.array([0.1, 0.99, 1, 1.01, 10])
    assert np.argmin([risk_at(problem, 30, 0, GradientFlow(time), 0.7) for time in times]) == 2


def test_what_has_no_theory_is_refused():
    with pytest.raises(InputError, match="takes no test_spectrum"):
        theory_at(finite_problem(1 / I, TESTS["diagonal"], {"pool": 70}), 20, 0.1)
    with pytest.raises(InputError, match="infinite trace"):
        theory_at(problem_of(PowerLaw(2), TopK(3), PowerLaw(0.5), features=30), 20, 0.1)
