"""The names of the tables' columns, other than parameters and diagnostics."""

QUANTITIES: tuple[str, ...] = ("variance", "bias", "risk")
LABELS = ("case", "spectrum", "signal", "design", "lam_rule")
CURVE = (*LABELS, "tau")
"""What stays the same along a curve in n."""
ALWAYS = ("alpha", "d_over_n", "nu")
"""Parameters that are columns even where the grid has none."""
STATISTICS = ("mean", "se", "median", "q10", "q90", "ratio", "ratio_se", "rms_error")
SUMMARY_ONLY = ("df1", "df2")
SIMULATED = ("columns_drawn", "tail_error")


def of(quantity: str, statistic: str) -> str:
    """Such as `bias_theory` or `risk_q90`."""
    return f"{quantity}_{statistic}"


RESULTS = [of(quantity, name) for quantity in QUANTITIES for name in ("theory", *STATISTICS)]
OF_SPECTRUM = ("alpha", "d_over_n", "d")
FIXED = (
    *(*CURVE, "spectrum_kind", "nu", "n", "lam", "lam_star", "trial", "trials"),
    *(*SUMMARY_ONLY, *SIMULATED, *QUANTITIES, *RESULTS, "s_min", "s_min_median"),
)
"""The names that no parameter of a spectrum, a signal or a design may take."""
