"""Which features do not go together. All other combinations work. `make docs` copies the table."""

from collections.abc import Callable
from typing import NamedTuple

from ridgesim.config.case import Case
from ridgesim.engines.choice import POINT_ENGINES
from ridgesim.estimators.ridge import Ridge
from ridgesim.model.designs import Gaussian
from ridgesim.model.kernel import Kernel
from ridgesim.model.penalties import Edge, Optimal, Tuned, is_negative
from ridgesim.model.rows import HeldOut, Rows
from ridgesim.model.targets import Labels


class Feature(NamedTuple):
    """`found` gives how a case asks for it, in the config's words. It is empty if it does not."""

    title: str
    found: Callable[[Case], list[str]]


def _kinds(title: str, key: str, test: Callable[..., object]) -> Feature:
    return Feature(
        title, lambda case: [f"{key}: {kind.label}" for kind in case.axis(key) if test(kind)]
    )


def _quantities(*names: str) -> Feature:
    title = ", ".join(f"`{name}: true`" for name in names)
    return Feature(
        title, lambda case: [f"{q.name}: true" for q in case.quantities if q.name in names]
    )


def _key(key: str, value: str, test: Callable[[Case], object]) -> Feature:
    written = f"{key}: {value}" if value else key
    return Feature(f"`{written}`", lambda case: [written] * bool(test(case)))


def _simulated(feature: Feature) -> Feature:
    return feature._replace(found=lambda case: feature.found(case) if case.simulates else [])


def _negative(case: Case) -> list[str]:
    rules = (
        r
        for r in case.penalties
        if isinstance(r, Edge)
        or any(is_negative(r, n) for n in (case.n if r.formulas else case.n[:1]))
    )
    return [f"lambda: {rule.label}" for rule in rules]


def _kernel_rows(case: Case) -> list[str]:
    on_kernel = any(isinstance(spectrum, Kernel) for spectrum in case.spectra)
    return [
        f"design: {own.label} on a kernel"
        for own in case.designs
        if on_kernel and isinstance(own, Rows)
    ]


OTHER_ESTIMATORS = _kinds(
    "an `estimator` other than ridge", "estimator", lambda kind: type(kind) is not Ridge
)
NEGATIVE = Feature("a negative λ, `edge` or `optimal_signed`", _negative)
CHOSEN = _kinds(
    "`optimal`, `optimal_signed`, `gcv`, `loo` or `oracle`",
    "lambda",
    lambda rule: isinstance(rule, Optimal),
)
TUNED = _kinds("λ by `gcv`, `loo` or `oracle`", "lambda", lambda rule: isinstance(rule, Tuned))
VALIDATED = _kinds(
    "λ by `gcv` or `loo`", "lambda", lambda rule: isinstance(rule, Tuned) and rule.needs_responses
)
LABELS = _kinds("`signal: labels`", "signal", lambda signal: isinstance(signal, Labels))
HELD_OUT = _kinds("`design: held_out`", "design", lambda design: isinstance(design, HeldOut))
KERNEL_ROWS = Feature("`rows` or `held_out` on a `kernel`", _kernel_rows)
NOT_GAUSSIAN = _kinds(
    "a design other than `gaussian`", "design", lambda design: type(design) is not Gaussian
)
INVENTED = _kinds(
    "a design other than `gaussian`, `rows` and `held_out`",
    "design",
    lambda design: type(design) is not Gaussian and not isinstance(design, Rows),
)
SHIFT = _key("test_spectrum", "", lambda case: case.test_spectra)
FEATURES = _key("random_features", "", lambda case: case.features)
AVERAGED = _key("noise", "averaged", lambda case: case.noise == "averaged")
DIAGNOSTICS = _key("diagnostics", "", lambda case: case.diagnostics.groups)
PRECISION = _key("precision", "", lambda case: case.precision)
LARGE_N = Feature(
    "`engine: mean_tail` or `matrix_free`",
    lambda case: [f"engine: {case.engine}"] * (case.engine in POINT_ENGINES),
)
ERRORS, NORMS = _quantities("training_error", "gcv", "loo"), _quantities("squared_norm")
SMALLEST = _quantities("s_min")
BEYOND_THE_PAPER = (OTHER_ESTIMATORS, NEGATIVE, LABELS, HELD_OUT, SHIFT, FEATURES)

REFUSED: list[tuple[Feature, tuple[Feature, ...], str]] = [
    (OTHER_ESTIMATORS, (CHOSEN,), "those rules choose ridge's λ"),
    (
        OTHER_ESTIMATORS,
        (ERRORS, NORMS, HELD_OUT, SHIFT, FEATURES),
        "the theory is known only for ridge",
    ),
    (NEGATIVE, (HELD_OUT, FEATURES), "the edge is not known there"),
    (VALIDATED, (AVERAGED,), "a criterion needs one set of responses, so give noise: sampled"),
    (VALIDATED, (SHIFT,), "they estimate the risk without the shift, so its theory is not theirs"),
    (SHIFT, (LABELS, HELD_OUT, KERNEL_ROWS), "the test rows are then the user's own"),
    (SHIFT, (ERRORS, NORMS), "a shift leaves them as they are, so ask for them without it"),
    (FEATURES, (SHIFT, LABELS, HELD_OUT, ERRORS, NORMS), "there is no theory of the two together"),
    (
        FEATURES,
        (_simulated(NOT_GAUSSIAN), VALIDATED, SMALLEST),
        "the features are drawn only through their Gaussian law",
    ),
    (LABELS, (_simulated(INVENTED),), "only Gaussian rows can be given labels like the real ones"),
    (HELD_OUT, (NORMS,), "there is no theory of the two together"),
    (
        KERNEL_ROWS,
        (NORMS, SMALLEST),
        "they depend on eigenvalues that a kernel's entries do not fix",
    ),
    (DIAGNOSTICS, BEYOND_THE_PAPER, "the paper's results are for ridge at λ ≥ 0 on its own model"),
    (PRECISION, (*BEYOND_THE_PAPER, TUNED), "no spread is predicted, so give trials"),
    (LARGE_N, (*BEYOND_THE_PAPER, TUNED), "only the dense engine writes a design out"),
]


def require_supported(case: Case) -> None:
    for feature, others, reason in REFUSED:
        for own in feature.found(case)[:1]:
            if other := next((found for each in others for found in each.found(case)), None):
                message = f"{own} does not go with {other}: {reason}. Use cases to keep them apart."
                raise case.origins[own.partition(":")[0]].error(message)
