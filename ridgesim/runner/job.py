"""An engine's plan, as the runner holds it and sends it to workers."""

from dataclasses import dataclass
from functools import lru_cache

from ridgesim.engines.base import NUMERICS, Engine
from ridgesim.errors import RunError
from ridgesim.model.designs import Design
from ridgesim.model.terms import Terms, Values
from ridgesim.runner import fingerprint


@dataclass(frozen=True)
class Job:
    """So many `trials` of one engine's plan."""

    engine: Engine
    trials: int
    label: str
    """What messages call the job."""
    spectrum: str
    """The spectrum's identity. Jobs that share it may share a user's table."""
    design: Design
    draws: str
    """The design's fingerprint where the job was planned, which a worker's must match."""
    numerics: int = NUMERICS
    slowness: float = 1.0
    """How many times its engine's estimate a trial has been found to take."""

    @property
    def seconds(self) -> float:
        """Return the estimated time of one trial."""
        return self.slowness * self.engine.footprint.seconds

    def run(self, trials: range) -> Values:
        """Return each quantity's terms for these trials, as arrays of shape (trials, points)."""
        _require_same_draws(self.design, self.draws, self.numerics)

        batch = self.engine.footprint.batch
        stacks = [trials[start : start + batch] for start in range(0, len(trials), batch)]
        return join_trials([self.engine.run(stack) for stack in stacks])


@lru_cache
def _require_same_draws(design: Design, draws: str, numerics: int) -> None:
    """Refuse a job that was planned with other draws. A pass is kept, as it costs a small trial."""
    if numerics != NUMERICS or draws != fingerprint.of_draws(design):
        raise RunError("this worker draws otherwise than the client: match ridgesim and NumPy")


def join_trials(pieces: list[Values]) -> Values:
    """Join the values of consecutive ranges of one job's trials."""
    return {name: Terms.joined([piece[name] for piece in pieces], 0) for name in pieces[0]}
