"""The memory that a grid's theory and tables take, which is known before the grid is planned.

The sizes in bytes are measured, and tests hold them to a factor of two.
"""

from dataclasses import dataclass

from ridgesim.common.values import counted
from ridgesim.config.case import Study
from ridgesim.system import machine
from ridgesim.theory.reliability import FEWEST_TRIALS

THEORY_BYTES = 400
"""What each grid point takes from the time that it is planned."""


@dataclass(frozen=True)
class TableMemory:
    """The bytes that one use of a grid adds, for each grid point and for each row of trials."""

    point_bytes: float
    row_bytes: float

    def bytes_for(self, points: int, rows: int) -> float:
        """Return the memory that the tables take, besides that of the theory."""
        return points * self.point_bytes + rows * self.row_bytes

    def require_room(self, study: Study) -> None:
        """Refuse a study whose theory and tables cannot fit, without planning it."""
        for_points = study.points * (THEORY_BYTES + self.point_bytes)
        rows = _fewest_rows(study)
        for_rows = rows * self.row_bytes

        if for_rows > for_points:
            cause = f"this many rows ({rows:,})"
            advice = "Ask for fewer trials or fewer grid points."
        else:
            cause = f"a grid of {counted(study.points, 'point')}"
            advice = "Give fewer values, or split the grid among several runs."
        machine.require_memory(for_points + for_rows, cause, advice=advice)


def _fewest_rows(study: Study) -> int:
    """Count the trials table's rows. Under `precision`, planning may find that it needs more."""
    return sum(
        case.points * (FEWEST_TRIALS if case.precision else case.trials) for case in study.cases
    )


NO_TABLES = TableMemory(point_bytes=0, row_bytes=0)
"""A shard saves its values and builds no table."""
THEORY_TABLE = TableMemory(point_bytes=400, row_bytes=0)
"""`predict` returns the theory alone."""
WRITTEN_TABLES = TableMemory(point_bytes=1600, row_bytes=90)
"""The summary is built and drawn, and the trials table goes to its file a piece at a time."""
RETURNED_TABLES = TableMemory(point_bytes=1600, row_bytes=650)
"""The trials table is also held whole, for Python to return."""
