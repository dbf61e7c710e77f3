"""The words on a figure. Users' text is escaped, so that it never becomes mathematics."""

from ridgesim import quantities
from ridgesim.columns import of
from ridgesim.model import Spectrum

SYMBOLS = {
    "alpha": r"\alpha",
    "d_over_n": "d/n",
    "df1": r"\mathrm{df}_1",
    "df2": r"\mathrm{df}_2",
    "lam": r"\lambda",
    "lam_star": r"\lambda_\star",
    "nu": r"\nu",
    "tau": r"\tau",
    **{letter: letter for letter in "dknpqr"},
}
AXES = {"n": "Sample size $n$", "lam": r"Penalty $\lambda$", "d": "Dimension $d$"}
STATISTICS = {"ratio": "mean / theory", "rms_error": "RMS relative error", "median": "median"}


def axis(column: str) -> str:
    for name, quantity in quantities.every().items():
        if column == name:
            return f"{quantity.title} ${quantity.symbol}$" if quantity.symbol else quantity.title
        for statistic, meaning in STATISTICS.items():
            if column == of(name, statistic):
                return f"{quantity.title}: {meaning}"
    return AXES.get(column, f"${SYMBOLS[column]}$" if column in SYMBOLS else column)


def _number(value: float) -> str:
    mantissa, _, exponent = f"{value:.6g}".replace("inf", r"\infty").partition("e")
    if not exponent:
        return mantissa
    return (rf"{mantissa} \times " if mantissa != "1" else "") + f"10^{{{int(exponent)}}}"


def setting(column: str, value: object) -> str:
    """Such as α = 2, or nothing where a parameter does not apply."""
    if not isinstance(value, str):
        number = float(value)  # type: ignore[arg-type]
        symbol = SYMBOLS.get(column, r"\mathrm{" + column.replace("_", r"\_") + "}")
        return f"${symbol} = {_number(number)}$" if number == number else ""
    if column == "lam_rule":
        parts = [part.rpartition("=") for part in value.split(", ")]
        if value == "optimal":
            return r"optimal $\lambda$"
        return ", ".join(setting(key or "lam", float(number)) for key, _, number in parts)
    if column in ("spectrum", "spectrum_kind") and value in Spectrum.kinds():
        formula = Spectrum.kinds()[value].formula
        return rf"$\sigma_i = {formula}$" if formula else value
    return (value if len(value) <= 60 else f"{value[:29]}…{value[-30:]}").replace("$", r"\$")
