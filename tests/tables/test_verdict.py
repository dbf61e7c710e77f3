"""The `verdict` column, and the sentences and table that end a run."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_diabetes

import ridgesim
from ridgesim import Isotropic, LogPower, PowerDecay, PowerLaw, Source, Staircase, TopK
from ridgesim.tables.judging import Judgement
from ridgesim.tables.verdict import verdict
from tests.helpers import ROOT, SMALL, close, write_config

QUANTITIES = ("variance", "bias", "risk")
SIGNS = {"design": "rademacher"}


def sweep(spectrum, signal, n, lam, **keys):
    return ridgesim.sweep(
        {"spectrum": spectrum, "signal": signal, "n": n, "lam": lam} | keys, jobs=1
    )


def summaries_of_runs(trials, size):
    """Cut a long run into independent ones of `size` trials, and return each one's statistics."""
    summary = ridgesim.summarize(trials.assign(run=trials.trial // size))
    return [run for _, run in summary.groupby("run")]


def verdicts_of_runs(trials, size):
    """Judge each of those runs by itself. The result is (runs, points)."""
    return np.array([Judgement(run).verdicts for run in summaries_of_runs(trials, size)])


def sentences(text):
    return re.split(r"(?<=\.) (?=[A-Z])", text)


def random_cases(count, infinite):
    rng = np.random.default_rng(0)
    designs = ["gaussian", "rademacher", "uniform", "laplace", "sphere"]  # Each as often.
    for k in range(count):
        n, alpha = int(rng.integers(30, 90)), rng.uniform(1.2, 3)
        finite = PowerLaw(alpha - 1.2, d=int(n * rng.choice([0.2, 0.4, 0.6, 2])))
        yield {
            "spectrum": [finite, PowerLaw(alpha), finite, LogPower(alpha)][
                k % 4 * (infinite and k % 5 < 4)
            ],
            "design": designs[k % len(designs)],
            "signal": [TopK(rng.integers(1, 7)), Source(0.5), PowerDecay(0.7)][rng.integers(3)],
            "n": n,
            "lambda": [0, 10 ** rng.uniform(-4, 0)],
            "tau": 10 ** rng.uniform(-1.5, 0),
        }


@pytest.mark.validation
@pytest.mark.parametrize(("trials", "cases", "infinite"), [(20, 100, True), (10_000, 15, False)])
def test_z_is_standard_and_an_ordinary_grid_is_tested(trials, cases, infinite):
    result = ridgesim.sweep(
        {"cases": list(random_cases(cases, infinite)), "trials": trials}, jobs=1
    )
    z = result.summary[[f"{q}_z" for q in QUANTITIES]].to_numpy()
    assert np.isfinite(z).mean() > 0.85
    assert 0.6 < np.nanmean(z**2) ** 0.5 < 1.3
    assert "differs" not in set(result.summary.verdict)
    assert (result.summary.verdict == "agrees").mean() >= 0.95


@pytest.mark.validation
def test_false_alarms_and_power_over_a_broad_random_grid():
    """This is the study whose figures the docs give. Run it with -s to see them."""
    trials = ridgesim.sweep({"cases": list(random_cases(50, True)), "trials": 2000}, jobs=1).trials
    true_runs = verdicts_of_runs(trials, 20)
    false_alarms = (true_runs == "differs").any(axis=1).mean()
    tested = (true_runs != "untested").mean()
    at_two_trials = (
        (verdicts_of_runs(trials[trials.trial < 600], 2) == "differs").any(axis=1).mean()
    )

    # In each run, one quantity at one point is scaled up or down by eight true standard errors.
    errors = trials.groupby(["case", "lam"], sort=False)[[f"{q}_ratio" for q in QUANTITIES]].sem()
    errors = errors.to_numpy() * (2000 / 20) ** 0.5  # (points, quantities)
    candidates = np.argwhere(errors > 0)
    rng = np.random.default_rng(0)
    caught = []
    for run in summaries_of_runs(trials, 20) * 10:
        point, quantity = rng.choice(candidates)
        factor = (1 + 8 * errors[point, quantity]) ** rng.choice([-1, 1])
        wrong = with_planted_error(run, QUANTITIES[quantity], point, factor)
        caught.append(Judgement(wrong).verdicts[point] == "differs")

    print(f"{false_alarms=:.3f} {at_two_trials=:.3f} {tested=:.3f} power={np.mean(caught):.3f}")
    assert false_alarms <= 0.02
    assert at_two_trials <= 0.02
    assert tested >= 0.95
    assert np.mean(caught) >= 0.7


def with_planted_error(summary, name, point, factor):
    """Return the summary that one point's trials would give, were they multiplied by `factor`."""
    summary = summary.reset_index(drop=True)
    ratio, rms_error = summary.loc[point, [f"{name}_ratio", f"{name}_rms_error"]]
    scatter = rms_error**2 - (ratio - 1) ** 2
    summary.loc[point, f"{name}_ratio"] = factor * ratio
    summary.loc[point, f"{name}_rms_error"] = (
        factor**2 * scatter + (factor * ratio - 1) ** 2
    ) ** 0.5
    return summary


@pytest.mark.validation
@pytest.mark.parametrize(
    ("spectrum", "n", "lam", "design", "size", "runs"),
    [
        (Isotropic(d=30), 30, 0.005, "gaussian", 500, 100),
        (PowerLaw(4, d=10), 100, 1, "laplace", 5, 1000),
        (PowerLaw(4, d=10), 100, 1, "laplace", 20, 1000),
        (PowerLaw(4, d=10), 100, 1, "gaussian", 5, 1000),
        (PowerLaw(8, d=10), 100, 1, "rademacher", 20, 500),
        (Isotropic(d=100), 100, 1e-3, "gaussian", 5000, 2),
        (Staircase(1000, 4), 63, 0, "gaussian", 5000, 2),
    ],
)
def test_a_true_theory_is_seldom_called_wrong(spectrum, n, lam, design, size, runs):
    trials = ridgesim.simulate(spectrum, TopK(1), n, lam, design=design, trials=size * runs)
    verdicts = verdicts_of_runs(trials, size)
    assert (verdicts == "differs").mean() <= 0.02
    assert (verdicts == "agrees").mean() >= 0.98


def test_a_wrongly_declared_kurtosis_is_caught():
    class Mistaken(ridgesim.Laplace):
        @property
        def kurtosis(self):
            return 3.0

    designs = ["laplace", Mistaken()]
    result = sweep(PowerLaw(1, d=100), TopK(5), [30, 60], 0.01, design=designs, trials=500)
    assert result.summary.verdict.tolist() == ["agrees", "agrees", "differs", "differs"]
    assert "Of 4 points, 2 agree with the theory at finite n and 2 differ." in result.verdict
    assert "at mistaken, n = " in sentences(result.verdict)[2]


def test_trials_that_vary_far_more_than_predicted_are_a_disagreement():
    result = sweep(PowerLaw(6), TopK(2), 10, 1e-4, trials=2000, **SIGNS)
    assert result.summary.bias_ratio[0] > 5
    assert result.summary.verdict.tolist() == ["differs"]
    assert re.search("the bias .* vary .* times as much .* rare singular draws", result.verdict)

    ordinary_draws = result.trials[result.trials.bias_ratio < 20]
    assert ridgesim.summarize(ordinary_draws).verdict.tolist() == ["untested"]


def test_one_outlier_cannot_hide_behind_its_own_standard_error():
    trials = ridgesim.simulate(PowerLaw(1, d=60), TopK(5), 40, 0.1, trials=200)
    assert ridgesim.summarize(trials).verdict.tolist() == ["agrees"]
    trials.loc[0, "bias"] *= 1000
    summary = ridgesim.summarize(trials)
    assert abs(summary.bias_z[0]) < 2
    assert summary.verdict.tolist() == ["differs"]


@pytest.mark.parametrize("alpha", [4, 8])
@pytest.mark.parametrize("factor", [1.01, 0.99])
def test_a_small_error_is_caught_where_the_predicted_spread_is_far_too_large(alpha, factor):
    trials = ridgesim.simulate(PowerLaw(alpha), TopK(1), 100, 1, **SIGNS)
    assert ridgesim.summarize(trials).verdict.tolist() == ["agrees"]
    assert ridgesim.summarize(trials.assign(bias=factor * trials.bias)).verdict[0] == "differs"


def test_an_allowance_that_would_pass_anything_tests_nothing():
    result = sweep(Isotropic(d=1), TopK(1), [2, 4, 8], 0.1, trials=4000, **SIGNS)
    assert (result.summary.bias_allowance > 0.5).all()
    assert set(result.summary.verdict) == {"untested"}


class Sparse(ridgesim.Design):
    """Coordinates that are 0 with chance 3/4, and otherwise ±2."""

    kind = "sparse_signs"

    def fill(self, rng, out):
        out[...] = rng.choice([-2, 0, 0, 0, 0, 0, 0, 2], out.shape)

    @property
    def kurtosis(self):
        return 4.0


@pytest.mark.parametrize(("design", "n"), [("rademacher", 20), (Sparse(), 60)])
def test_a_mean_that_unseen_singular_draws_decide_is_not_tested(design, n):
    result = sweep(Isotropic(d=2), TopK(1), n, [1e-6, 0.1], design=design)
    assert abs(result.summary.bias_ratio[0] - 1) < 0.5
    assert result.summary.verdict.tolist() == ["untested", "agrees"]
    assert np.isnan(result.summary.bias_se[0])
    assert "known to fail at 1 point, as it leaves out rare singular draws" in result.verdict


@pytest.mark.parametrize(
    ("design", "n"), [(Sparse(), [25, 40, 60]), ("rademacher", [12, 20, 30])], ids=str
)
@pytest.mark.parametrize("d", ["3*n", "n + 9"])
def test_a_constant_bias_is_tested_although_columns_may_coincide(design, n, d):
    """With random signs the bias is 1 − rank(X)/d, and a lost column does not lower the rank."""
    result = sweep(Isotropic(d=d), "random", n, 0, design=design, trials=300)
    assert result.summary.bias_trials_needed.iloc[-1] <= 35
    assert result.summary.verdict.iloc[-1] == "agrees"
    assert "differs" not in set(result.summary.verdict)

    wrong = ridgesim.summarize(result.trials.assign(bias=1.15 * result.trials.bias))
    assert wrong.verdict.iloc[-1] == "differs"


def test_a_loss_that_other_columns_make_up_for_is_not_in_the_allowance():
    trials = ridgesim.simulate(Isotropic(d=90), "random", 30, design=Sparse(), trials=2)
    from_kurtosis = (Sparse().kurtosis / 3 / 30) ** 2
    close(trials.bias_allowance, from_kurtosis, 1e-4)


@pytest.mark.parametrize(
    ("design", "n", "lam", "words"),
    [
        (
            Sparse(),
            27,
            0.1,
            r"test of the bias needs more trials here .*, as it must allow for rare singular dr",
        ),
        (
            "rademacher",
            18,
            0.01,
            "Rare singular draws make the tails of the bias too heavy to test a mean here",
        ),
    ],
)
def test_the_verdict_names_the_quantity_that_singular_draws_skew(design, n, lam, words):
    result = sweep(Isotropic(d=2), TopK(1), n, lam, design=design)
    assert re.search(words, result.verdict)
    assert result.summary.skewed_by.tolist() == ["rare singular draws"]
    assert ridgesim.summarize(result.trials).skewed_by.tolist() == ["rare singular draws"]
    assert "skewed_by" not in sweep(Isotropic(d=2), TopK(1), n, lam).summary


def test_the_verdict_says_where_more_trials_would_not_help():
    said = sweep(Isotropic(d=30), TopK(1), [31, 60, 90], 0, trials=1).verdict
    assert said.endswith("more trials would not help at 1 other point.")


@pytest.mark.parametrize(
    ("scale", "mean", "words"),
    [(0.5, 0, r"variance of 0\.25 \(it should be 1\)"), (1, 0.5, r"mean of 0\.5 \(it should")],
)
def test_a_design_with_the_wrong_moments_is_named(scale, mean, words):
    class Unscaled(ridgesim.Design):
        def fill(self, rng, out):
            out[...] = mean + scale * rng.choice([-1, 1], out.shape)

        @property
        def kurtosis(self):
            return 1.0

    summary = sweep(Isotropic(d=5), TopK(1), 60, 0, design=[Unscaled(), Sparse()], tau=2).summary
    assert re.search(words, summary.caveat[0])
    assert re.search(words, verdict(summary[:1]))
    assert "design's" not in str(summary.caveat[1])


def test_a_gap_that_is_only_rounding_is_not_printed_as_a_number():
    summary = sweep(Isotropic(d_over_n=3), "random", [20, 30], [0, 0.1], trials=40).summary
    ridgeless = summary[summary.lam == 0]
    assert verdict(ridgeless, "bias").startswith(
        "The simulated mean bias equals the theory, to within rounding."
    )
    assert "is typically equal to the theory, and at worst" in verdict(
        summary.drop(summary.index[summary.lam > 0][0]), "bias"
    )
    too_high = ridgeless.assign(bias_mean=1.02 * ridgeless.bias_mean)
    assert "is typically 2.0% from the theory" in verdict(too_high, "bias")


def test_the_first_sentence_gives_the_measured_gap_and_its_place():
    result = sweep(PowerLaw(2), TopK(5), [30, 60, 120], [0, 0.01])
    gaps = 100 * (result.summary.risk_ratio - 1).abs()
    errors = 100 * result.summary.risk_ratio_se
    first, second = sentences(result.verdict)
    printed = [float(number) for number in re.findall(r"([\d.]+)%", first)]
    close(printed, [gaps.median(), errors.median(), gaps.max(), errors[gaps.idxmax()]], 0.05)

    worst = result.summary.loc[gaps.idxmax()]
    side = "above" if worst.risk_ratio > 1 else "below"
    assert first.endswith(f"{side} the theory, at λ = {worst.lam_rule}, n = {worst.n}.")
    assert second == "All 6 points agree with the theory at finite n."


@pytest.mark.parametrize("design", ["held_out", "rows", "gaussian"])
def test_a_run_on_real_labels_ends_with_its_gap(design):
    x, y = load_diabetes(return_X_y=True)
    result = sweep(ridgesim.Data(x, target=y, standardize=True), "labels", 60, 0.1, design=design)
    first, second = sentences(result.verdict)
    assert re.fullmatch(r"The simulated mean risk is \S+% ± \S+% \w+ the theory, at n = 60.", first)
    assert second == "There is no finite-n test for real labels."
    assert result.summary.verdict.tolist() == ["untested"]


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"trials": 1}, "the variance, the bias and the risk needs more trials here"),
        (
            {"spectrum": Isotropic(d=30), "n": 31},
            "tiny singular value make the tails of the variance and the risk too heavy to test a "
            "mean here, so use the median",
        ),
        ({"spectrum": Isotropic(d=30)}, "no finite, positive risk"),
        ({"spectrum": Isotropic(d=5), "tau": 0}, "no finite-n test for a risk of 0"),
        ({"spectrum": Isotropic(d=200), "lambda": -0.5}, "The simulated median risk"),
        ({"design": ridgesim.MultivariateT(5)}, "known to fail here"),
        ({"random_features": 100}, "no finite-n test for random features"),
    ],
)
def test_an_untested_point_says_why(changes, words):
    config = {"spectrum": PowerLaw(2), "signal": TopK(1), "n": 30, "lambda": 0} | changes
    result = ridgesim.sweep(config)
    assert result.summary.verdict.tolist() == ["untested"]
    assert words in result.verdict
    assert len(sentences(result.verdict)) <= 3


def test_the_trials_that_are_asked_for_are_enough():
    few = ridgesim.sweep(SMALL | {"n": 10, "trials": 2}).verdict
    enough = int(re.search(r"\((\d+) would do", few)[1])
    assert "All 4 points agree" in ridgesim.sweep(SMALL | {"n": 10, "trials": enough}).verdict
    assert "untested" in ridgesim.sweep(SMALL | {"n": 10, "trials": enough - 1}).verdict


def test_each_simulated_point_has_one_verdict_and_the_counts_add_up(cli, no_figures):
    cases = [
        {"n": 100},
        {"n": 50, "trials": 0},
        {"spectrum": {"kind": "isotropic", "d": 30}, "n": 31, "lambda": 0},
        {"n": 100, "design": {"kind": "multivariate_t", "dof": 5}},
    ]
    output = cli("run", write_config(cases=cases, trials=20))
    result = ridgesim.load("results/study")
    verdicts = result.summary.verdict
    assert verdicts.fillna("").tolist() == ["agrees"] * 4 + [""] * 4 + ["untested"] * 5
    assert ridgesim.summarize(result.trials).verdict.tolist() == verdicts.dropna().tolist()
    assert " ".join(output.split("\n\n")[-1].split()) == result.verdict
    assert "Of 9 points, 4 agree with the theory at finite n and 5 are untested." in result.verdict


def test_folders_of_earlier_releases_have_a_verdict():
    first, second = (ridgesim.load(ROOT / f"tests/store/format{k}") for k in (1, 2))
    for result in (first, second):
        assert result.verdict.startswith("The simulated mean risk is typically")
    assert "run their config again" in first.verdict
    assert "agree with the theory at finite n" in second.verdict

    new = ridgesim.simulate(PowerLaw(2), TopK(5), 50)
    stacked = ridgesim.summarize(pd.concat([first.trials, new]))
    assert stacked.verdict.tolist() == ["untested"] * 8 + ["agrees"]


def test_a_long_table_shows_each_curve_where_it_agrees_least(cli, no_figures):
    output = cli("run", write_config(n=[50, 70, 90], tau=[1, 2], trials=20))
    summary = ridgesim.load("results/study").summary
    curves = [summary.alpha, summary.lam, summary.tau]
    worst = summary.filter(like="_z").abs().max(axis=1).groupby(curves, sort=False).idxmax()
    shown = [int(line.split()[3]) for line in output.splitlines() if re.match(r" *[12]\b.*%", line)]
    largest_gap = (summary.risk_ratio - 1).abs().idxmax()
    assert shown == summary.n[sorted({*worst, largest_gap})].tolist()
    assert set(summary.n[worst]) != {90}


def test_a_point_that_needs_trials_is_named_where_n_does_not_tell():
    signal = {"kind": "power_decay", "exponent": 0.5, "norm": 1}
    config = {"spectrum": Isotropic(d=200), "signal": signal, "n": 60, "observed": [15, 55]}
    said = ridgesim.sweep(config | {"tau": 0.3}).verdict
    assert "needs more trials at observed = 55, n = 60" in said
    assert "would do, though a standard error needs" in said


def test_a_whole_test_matrix_is_named_as_the_cause_and_not_the_design():
    config = {"spectrum": Isotropic(d=8), "signal": TopK(2), "n": 20, "lambda": 0.1}
    said = ridgesim.sweep(config | {"test_spectrum": ridgesim.Ar1(0.5), "trials": 3}).verdict
    assert said.endswith("no finite-n test for a test_spectrum that is a whole matrix.")


PCR = {"estimator": ridgesim.Pcr(0.01)}
FLOW = {"estimator": ridgesim.GradientFlow(10)}
STUDENT = {"design": ridgesim.StudentT(9)}
MATRIX = {"spectrum": ridgesim.Ar1(0.5, d=20)}
SHIFT = {"test_spectrum": PowerLaw(3, d=20)}


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        (PCR | SIGNS, "pcr, whose filter is not smooth"),
        (PCR | SHIFT, "pcr, whose filter is not smooth"),
        (STUDENT | FLOW, "the design student_t(dof=9)"),
        (STUDENT | SHIFT, "the design student_t(dof=9)"),
        (SIGNS | FLOW | MATRIX, "the design rademacher on ar1(rho=0.5, d=20)"),
    ],
)
def test_only_the_part_that_has_no_finite_n_theory_is_named(changes, cause):
    config = {"spectrum": PowerLaw(2, d=20), "signal": TopK(2), "n": 30, "lambda": 0.1, "trials": 3}
    assert ridgesim.sweep(config | changes).verdict.endswith(f"no finite-n test for {cause}.")


def test_a_gap_says_how_many_points_it_leaves_out():
    def zero(features, labels):
        return np.zeros(features.shape[1])

    config = {"spectrum": Isotropic(d=8), "signal": TopK(2), "n": 20, "lambda": 0.1}
    said = ridgesim.sweep(config | {"estimator": ["ridge", zero], "trials": 3}).verdict
    assert said.startswith("Leaving out 1 point with no theory, the simulated mean risk")


def test_a_gap_says_how_many_points_have_no_mean():
    said = sweep(Isotropic(d=30), TopK(2), [10, 29, 30, 60], 0, trials=3).verdict
    assert said.startswith("Leaving out 2 points with no mean, the simulated mean risk")


def test_a_point_that_a_parameter_repeats_counts_once_in_the_typical_gap():
    model = {"spectrum": Isotropic(d=10), "signal": TopK(2), "lambda": 0.1, "trials": 5}
    varying = {"name": "varying", "n": "m"}
    fixed = {"name": "fixed", "n": 200}
    summary = ridgesim.sweep(
        model | {"parameters": {"m": [15, 20, 25, 30]}, "cases": [varying, fixed]}, jobs=1
    ).summary
    assert len(summary) == 8
    once = summary.drop_duplicates("n")
    assert verdict(summary).split(" from ")[0] == verdict(once).split(" from ")[0]


def test_the_count_of_verdicts_says_how_many_points_are_repeats():
    model = {"spectrum": Isotropic(d=10), "signal": TopK(2), "lambda": 0.1, "trials": 40}
    cases = [{"name": "varying", "n": "m"}, {"name": "fixed", "n": 200}]
    config = model | {"parameters": {"m": [150, 250, 300]}, "cases": cases}
    summary = ridgesim.sweep(config, jobs=1).summary
    assert verdict(summary).endswith(
        "All 6 points agree with the theory at finite n (counting 2 repeats of a tested point)."
    )
    assert "repeat" not in verdict(summary.drop_duplicates("n"))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("lam", [1e-30, 1e-100])
def test_a_tiny_penalty_at_the_peak_is_untested_without_a_warning(lam):
    config = {"spectrum": Isotropic(d=20), "signal": TopK(2), "n": 20, "lambda": lam, "tau": 1}
    result = ridgesim.sweep(config, jobs=1)
    assert result.summary.verdict.tolist() == ["untested"]
    assert result.verdict.endswith("no finite-n test for so small a λ at d = n.")


def test_a_point_is_named_by_what_it_lacks_and_not_by_a_bare_none():
    config = {"spectrum": PowerLaw(2), "signal": TopK(3), "n": 10}
    shifted = {"test_spectrum": PowerLaw(3)}
    summary = ridgesim.sweep(config | {"cases": [{}, shifted], "trials": 3}).summary
    summary.loc[0, "risk_mean"] *= 10
    assert "at no test_spectrum, n = 10" in verdict(summary)


def test_the_typical_gap_does_not_borrow_the_error_of_a_few_points():
    def typical(lam):
        text = " ".join(sweep(Isotropic(d=30), "random", 40, lam).verdict.split())
        return text.partition("typically")[2].partition("from the theory")[0]

    assert "±" not in typical([0.5, "gcv", "loo"])
    assert "±" in typical([0.5, 1, "loo"])
