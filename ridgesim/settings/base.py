"""What a setting provides: the numbers that the theory needs of it, and draws."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import ClassVar, NamedTuple, Self

from ridgesim.model import Design, Signal, Spectrum
from ridgesim.model.abilities import NO_LIMITS, Declaration
from ridgesim.model.problem import Problem, has_papers_formulas
from ridgesim.model.sampling import Sampling
from ridgesim.model.targets import Labels
from ridgesim.numerics.floats import Array, Indices
from ridgesim.sampler import seeds
from ridgesim.sampler.effort import Effort
from ridgesim.sampler.reduction import Reduction
from ridgesim.sampler.training_set import TrainingSet
from ridgesim.solver.components import solver_for
from ridgesim.solver.effort import Workload, to_fit_design
from ridgesim.solver.ensemble import Member
from ridgesim.solver.fit import Fit
from ridgesim.solver.route import Solver


class Ingredients(NamedTuple):
    """The parts of a config that decide where the rows come from."""

    spectrum: Spectrum
    signal: Signal
    design: Design


class DrawPlan(NamedTuple):
    """What an engine asks a setting to draw.

    Attributes
    ----------
    sizes
        The sample sizes, in increasing order. A smaller sample is the first rows of a larger one.
    reduction
        Which columns are drawn as they are, and what stands for the others.
    real_rows
        Whether each row must be drawn as it is, and not only something with the rows' Gram matrix.
    needs_variance
        Whether τ is ever positive.
    real_columns
        Whether each column must stay as it is, because the fit will leave the span of the rows.
    real_test_rows
        Whether a fit's prediction at each test row is wanted, and not only its risk.
    """

    sizes: Indices
    reduction: Reduction
    real_rows: bool
    needs_variance: bool
    real_columns: bool = False
    real_test_rows: bool = False


class Draws(ABC):
    """All that a worker needs to draw a setting's trials. Each depends only on its own stream."""

    stacks_filters: bool = False
    """Whether it has `stacked_solvers`."""

    @abstractmethod
    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        """Draw one trial, and return what gives its first n rows to fit, for rising n."""

    @abstractmethod
    def to_draw(self) -> Effort:
        """Estimate the work of drawing one trial."""

    @abstractmethod
    def to_fit(self, work: Workload) -> Effort:
        """Estimate the work on that trial at one n."""

    def members(self, stream: str, trial: int) -> Callable[[int, list[Indices]], list[Member]]:
        """Draw one trial, and return what fits each of some subsamples of its first n rows."""
        raise NotImplementedError

    def fuses(self, n: Indices, needs_decomposition: bool) -> bool:
        """Tell whether `fused_fits` should take plain ridge, whose points have these sizes."""
        return True

    def beyond_fixed_signal(self, n: Indices) -> Effort:
        """Estimate what a random signal adds to a trial of `fused_fits`."""
        return Effort()

    def fused_fits(self, stream: str, trials: range, n: Indices, lam: Array) -> Iterator[Fit]:
        """Fit plain ridge to several trials at once, at each n in turn.

        Only the draws of the paper's own model can do this.
        """
        raise NotImplementedError

    def stacked_solvers(self, stream: str, trials: range) -> Callable[[int], Solver]:
        """Do as `solvers` does, for several trials at once. No λ can be chosen on those."""
        raise NotImplementedError


class TrainingSetDraws(Draws):
    """Draws that are written out as training sets, of at most so many `rows` and `columns`."""

    rows: int
    columns: int
    components: int = 1
    """How many targets stand for the mean over a random signal's signs."""

    def __init__(self, problem: Problem) -> None:
        self.sampled_noise = problem.sampled_noise
        self.outputs = problem.sampling.outputs
        self.spectrum = problem.spectrum

    @abstractmethod
    def training_sets(self, stream: str, trial: int) -> Callable[[int], TrainingSet]:
        """Draw one trial, and return what gives its first n rows. Call that with rising n."""

    def solvers(self, stream: str, trial: int) -> Callable[[int], Solver]:
        first = self.training_sets(stream, trial)
        return lambda n: solver_for(first(n), n, self.outputs)

    def members(self, stream: str, trial: int) -> Callable[[int, list[Indices]], list[Member]]:
        first = self.training_sets(stream, trial)

        def members(n: int, subsamples: list[Indices]) -> list[Member]:
            data = first(n)
            return [Member.of(data, rows, self.outputs) for rows in subsamples]

        return members

    def to_fit(self, work: Workload) -> Effort:
        return to_fit_design(work, self.spectrum, min(work.n, self.rows), self.columns)

    def to_make_metric(self) -> Effort:
        """Estimate the work of writing out the test rows at one n, if they change with the draw."""
        return Effort()

    def noise(self, stream: str, trial: int) -> Array | None:
        """Draw ε as (outputs, rows), if it is sampled."""
        if not self.sampled_noise:
            return None
        return seeds.noise(stream, trial, self.outputs * self.rows).reshape(self.outputs, -1)


@dataclass(frozen=True)
class Setting(ABC):
    """One way in which rows and targets come about, for a `problem` that has this `signal`."""

    problem: Problem
    signal: Signal

    variance_is_costly: ClassVar[bool] = False
    """Whether the draws leave the variance out when τ is 0 throughout."""
    has_columns: ClassVar[bool] = True
    """Whether its rows have coordinates. If not, it has no tail, and draws its own features."""

    @abstractmethod
    def draws(self, plan: DrawPlan) -> Draws:
        """Prepare to draw trials."""

    def written_draws(self, plan: DrawPlan) -> TrainingSetDraws:
        """Prepare to draw trials whose rows are written out, which takes columns."""
        draws = self.draws(plan)
        assert isinstance(draws, TrainingSetDraws)
        return draws

    @abstractmethod
    def draws_every_column(self) -> bool:
        """Tell whether a matched tail can never stand in for some of the columns."""

    @property
    def population(self) -> Problem:
        """The problem that gives the rows, with any columns that the fit does not observe."""
        return self.problem

    @property
    def has_real_labels(self) -> bool:
        return isinstance(self.signal, Labels)

    @property
    def has_papers_theory(self) -> bool:
        """Whether the paper's formulas and diagnostics speak of it."""
        is_unchanged = has_papers_formulas(self.problem.sampling, self.problem.test)
        return is_unchanged and not self.has_real_labels

    @property
    def has_fused_routes(self) -> bool:
        """Whether plain ridge on it has those, and with them the large-n engines."""
        return False

    def rows_of_tail(self, n: float) -> float:
        """Return the number of rows of the random matrix whose tail of columns is matched."""
        return n

    def stream(self, seed: int, n: float) -> str:
        """Name the random numbers of the trials whose largest sample size is n."""
        return seeds.stream(seed, self.problem.spectrum, self.problem.design, n)

    def with_problem(self, problem: Problem) -> Self:
        return replace(self, problem=problem)

    def with_design(self, design: Design) -> Self:
        """Return the same setting with another law of z, which the theory does not see."""
        return self.with_problem(replace(self.problem, design=design))


class RowSource(Setting):
    """A setting that gives the rows themselves."""

    declaration: ClassVar[Declaration] = NO_LIMITS

    @classmethod
    @abstractmethod
    def serves(cls, ingredients: Ingredients) -> bool:
        """Tell whether these ingredients ask for this source, if none before it has taken them."""

    @classmethod
    @abstractmethod
    def sampling(cls, ingredients: Ingredients) -> Sampling:
        """Describe the source to the theory."""

    @classmethod
    def words(cls, ingredients: Ingredients) -> str:
        """Say how a config asks for it, for a message."""
        return f"design: {ingredients.design.label}"


@dataclass(frozen=True)
class Wrapper(Setting):
    """A setting that changes what the fit sees of the `inner` one's rows. They share a problem."""

    inner: Setting

    @property
    def population(self) -> Problem:
        return self.inner.population

    def with_problem(self, problem: Problem) -> Self:
        return replace(self, problem=problem, inner=self.inner.with_problem(problem))
