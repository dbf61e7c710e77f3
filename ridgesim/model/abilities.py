"""How each part of a config says what it cannot do, so that nobody keeps a table of pairs.

A part *needs* some abilities of all the other parts, and itself *lacks* some. Two parts do not go
together when one needs what the other lacks. `make docs` gathers every `Declaration` that stands at
the top level of a module.
"""

from enum import Enum
from typing import NamedTuple


class Ability(Enum):
    """Each value says why a part that needs it is refused beside one that lacks it."""

    OTHER_TEST_ROWS = "with real labels or real rows, the fit is tested on the user's own data"
    TEST_COORDINATES = "a function on the sphere is tested on fresh points of the same sphere"
    MATCHING_LABELS = "only Gaussian rows can be given labels like the real ones"
    ONE_SET_OF_RESPONSES = "choosing λ takes one set of responses, so give noise: sampled"
    DRAWN_RESPONSES = "your own code is fitted to one set of responses, so give noise: sampled"
    LEAVE_ONE_OUT = "only ridge has a shortcut for leaving out each row"
    FILTER = "it is measured only for ridge and the estimators that have a filter"
    ONE_DESIGN = "each member of an ensemble has a design of its own"
    KNOWN_FEATURES = "it depends on small eigenvalues that a kernel's entries do not fix"
    PREDICTED_SPREAD = "no spread is predicted there, so give trials in place of precision"
    NO_DESIGN_HELD = "only plain ridge can be simulated without writing out a design"


class Declaration(NamedTuple):
    """What a part needs and lacks. The docs call it by its `title`."""

    title: str
    needs: tuple[Ability, ...] = ()
    lacks: tuple[Ability, ...] = ()

    def conflict_with(self, other: "Declaration") -> str | None:
        """Return the reason, if this part needs something that the other lacks."""
        return next((ability.value for ability in self.needs if ability in other.lacks), None)


NO_LIMITS = Declaration("")
OF_PLAIN_RIDGE = (Ability.PREDICTED_SPREAD, Ability.NO_DESIGN_HELD)
"""What only ridge has, at a given λ ≥ 0 on the paper's own model."""
