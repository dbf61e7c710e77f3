"""The names of the tables' columns, other than parameters, quantities and diagnostics."""

LABELS = ("case", "spectrum", "signal", "design", "lam_rule")
CURVE = (*LABELS, "tau")
"""What stays the same along a curve in n, in every table."""
PARAMETERS = "parameters"
"""The values of the user's own parameters, such as "a=2, gamma=0.5". Each is a column too."""
MORE_LABELS = ("estimator", "noise", "test_spectrum", "kernel", PARAMETERS)
"""These do too, where a table has them."""
COUNTS = ("random_features", "observed", "members", "subsample")
"""The whole numbers that say how a model is fitted. Each is an axis."""
RULES = {name: f"{name}_rule" for name in ("tau", *COUNTS)}
"""Numbers that a formula in n may give. The label is then what stays the same."""
NONE = "none"
"""The label of what a case does not have."""
EQUIVALENT = "lam_equivalent"
MOMENT_COLUMNS = ("n", "d", "lam", "tau", "random_features", "observed", "subsample", EQUIVALENT)
"""Those that decide whether a quantity has a mean."""
ALWAYS = ("alpha", "d_over_n", "nu")
"""Parameters that are columns even where the grid has none."""
OF_SPECTRUM = ("alpha", "d_over_n", "d", "kernel")
STATISTICS = ("mean", "se", "median", "q10", "q90", "ratio", "ratio_se", "rms_error")
FINITE_N = ("offset", "spread", "allowance", "spread_bound", "trials_needed")
"""What is known of a quantity's trials in advance. `predict` has only the first two."""
CAVEAT = "caveat"
"""Why the theory is known to fail at a point. A table has it only if some point has a reason."""
SKEWED_BY = "skewed_by"
"""The rare draws that a point needs its trials to meet. A table has it only if some point does."""
FORECAST_ERROR = "risk_theory_se"
"""The standard error of a forecast past the user's N rows. It is null at any other point."""
GIVEN = "given"
"""Which columns the config set, and what its kinds are called. See `tables.axes`."""
SIMULATED = ("engine", "columns_drawn", "tail_error")
FIXED = (
    *CURVE,
    *MORE_LABELS,
    *RULES.values(),
    *COUNTS,
    EQUIVALENT,
    "spectrum_kind",
    "nu",
    "n",
    "lam",
    "lam_star",
    "df1",
    "df2",
    "trial",
    "trials",
    "seed",
    "verdict",
    CAVEAT,
    SKEWED_BY,
    FORECAST_ERROR,
    GIVEN,
)
OF_RATES = ("quantity", "n_from", "n_to")
OF_SHORT_TABLE = ("theory", "simulated", "se", "ratio")


def of(quantity: str, statistic: str) -> str:
    """Name the column of a quantity's statistic, such as `bias_theory` or `risk_q90`."""
    return f"{quantity}_{statistic}"
