"""An engine's plan, as the runner holds it and sends it to workers."""

from dataclasses import dataclass

from ridgesim.engines.base import NUMERICS, Engine
from ridgesim.errors import RunError
from ridgesim.model.designs import Design
from ridgesim.model.terms import Terms, Values
from ridgesim.runner import fingerprint


@dataclass(frozen=True)
class Job:
    """So many `trials` of one plan.

    `draws` is the `design`'s fingerprint where it was planned, and `spectrum` that one's identity.
    """

    engine: Engine
    trials: int
    label: str
    spectrum: str
    design: Design
    draws: str
    numerics: int = NUMERICS
    slowness: float = 1.0
    """How many times its engine's estimate a trial has been found to take."""

    @property
    def seconds(self) -> float:
        """The estimated time of one trial."""
        return self.slowness * self.engine.footprint.seconds

    def run(self, trials: range) -> Values:
        if self.numerics != NUMERICS or self.draws != fingerprint.of_draws(self.design):
            raise RunError("this worker draws otherwise than the client: match ridgesim and NumPy")
        batch = self.engine.footprint.batch
        stacks = [self.engine.run(trials[k : k + batch]) for k in range(0, len(trials), batch)]
        return join_trials(stacks)


def join_trials(pieces: list[Values]) -> Values:
    """Join the values of consecutive ranges of one job's trials."""
    return {name: Terms.joined([piece[name] for piece in pieces], 0) for name in pieces[0]}
