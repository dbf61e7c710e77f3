"""The order of a table's columns. A notebook shows only the first ten and the last ten."""

from collections.abc import Iterable

from ridgesim.common.columns import GIVEN, of

FIRST = (
    *("spectrum", "signal", "design", "n", "lam", "tau", "trial"),
    of("risk", "theory"),
    "risk",
    *(of("risk", statistic) for statistic in ("mean", "se", "ratio")),
    *("verdict", "trials"),
    of("variance", "theory"),
    "variance",
    *(of("variance", statistic) for statistic in ("mean", "se", "ratio")),
    of("bias", "theory"),
    "bias",
    *(of("bias", statistic) for statistic in ("mean", "se", "ratio")),
)
"""The point, and then the theory beside the simulation. No table has all of these."""


def in_order(names: Iterable[str]) -> list[str]:
    """Put the columns that people want first. The others keep their order, with `given` last."""

    def place(name: str) -> tuple[int, bool]:
        return FIRST.index(name) if name in FIRST else len(FIRST), name == GIVEN

    return sorted(names, key=place)
