"""Leave-one-out without refitting: leaving out row i divides its residual ((I − H)y)ᵢ by 1 − Hᵢᵢ.

H is the hat matrix. I − H has the eigenvalues ψ along X's left singular vectors U, and 1 outside
their span. Arrays have the shape (trials, outputs, points, rows) unless another is given.
"""

from collections.abc import Callable, Iterator
from functools import cached_property, partial

import numpy as np

from ridgesim.model.abilities import Ability, Declaration
from ridgesim.model.terms import Terms
from ridgesim.numerics.floats import Array
from ridgesim.quantities.base import Quantity
from ridgesim.quantities.training_error import TrainingError
from ridgesim.solver.decomposition import Decomposition, Split
from ridgesim.solver.filters import Filters
from ridgesim.solver.fit import Fit
from ridgesim.solver.rounding import TRUSTED
from ridgesim.solver.row_blocks import rows_in_block
from ridgesim.theory.risk import Prediction

LEAVE_ONE_OUT = Declaration("`loo: true`", needs=(Ability.LEAVE_ONE_OUT, Ability.FILTER))


class LeaveOneOut(Quantity):
    """The mean squared leave-one-out error, at the same nλ."""

    name = "loo"
    title = "Leave-one-out"
    place = 6
    needs_rows = True
    peak_margin = 1
    declaration = LEAVE_ONE_OUT
    rising_floor = TrainingError()  # Each residual is divided by 1 − Hᵢᵢ, which is at most 1.

    def measure(self, fit: Fit) -> Terms:
        return fit.from_decomposition(_mean_square, needs_only_kernel=True)

    def measure_at(self, fit: Fit, tau: float) -> Array:
        """Add the noise to y first, which saves a third of the work."""
        mean_square = partial(_mean_square_at, tau)
        return fit.from_decomposition(mean_square, needs_only_kernel=True).at(tau)

    def predict(self, theory: Prediction) -> Terms:
        return theory.loo


def _mean_square(decomposition: Decomposition, filters: Filters) -> Terms:
    """Return the mean over the rows for every τ, as (trials, points)."""

    def squares(block: _Block) -> Terms:
        signal = block.errors(decomposition.signal)
        if decomposition.noise is None:
            noise = block.noise_deviations()
        else:
            noise = block.errors(decomposition.split_noise)
        for place, of_signal, of_noise in block.refits():
            signal[place] = of_signal
            noise[place] = of_noise

        found = Terms.squared_norm(signal, noise)
        return Terms(found.signal, found.noise) if decomposition.noise is None else found

    return _Residuals(decomposition, filters).mean(squares)


def _mean_square_at(tau: float, decomposition: Decomposition, filters: Filters) -> Terms:
    """Return the same with the sampled noise at one τ, all as the signal's term."""
    signal = decomposition.signal
    noise = decomposition.split_noise
    y = Split(signal.inside + tau * noise.inside, signal.outside + tau * noise.outside)

    def squares(block: _Block) -> Terms:
        errors = block.errors(y)
        for place, of_signal, of_noise in block.refits():
            errors[place] = of_signal + tau * of_noise
        return Terms(np.vecdot(errors, errors))

    return _Residuals(decomposition, filters).mean(squares)


class _Residuals:
    """What all the blocks of rows share. Each ψ is (trials, 1, points, r)."""

    def __init__(self, decomposition: Decomposition, filters: Filters) -> None:
        self.decomposition = decomposition
        self.filters = filters
        self.rows = decomposition.left_vectors.shape[2]
        self.targets = decomposition.signal.inside.shape[1]

    @cached_property
    def psi(self) -> Array:
        return self.filters.at(self.decomposition.eigenvalues).psi[:, None]

    @cached_property
    def relative_psi(self) -> Array:
        return self.filters.relative_psi(self.decomposition.eigenvalues)[:, None]

    @cached_property
    def unreached(self) -> Array:
        """The diagonal of I − H at λ = 0, (trials, 1, rows)."""
        if not self.decomposition.nullity:
            return np.zeros((1, 1, self.rows))
        return self.decomposition.unreached_shares()[:, None]

    def mean(self, squares: Callable[["_Block"], Terms]) -> Terms:
        """Add up each block's `squares`, (trials, outputs, points), to a mean over the rows."""
        step = rows_in_block(self.targets * len(self.filters))
        blocks = (_Block(self, slice(start, start + step)) for start in range(0, self.rows, step))
        sums = Terms.joined([squares(block) for block in blocks], axis=1)
        return sums.apply(lambda term: term.sum(axis=1) / self.filters.n)


class _Block:
    """I − H at some of the rows, up to a factor that may differ from row to row.

    At a row that least squares fits exactly, all of I − H has the factor λ. That is left out, so
    that λ = 0 gives the limit. `diagonal` is 1 − Hᵢᵢ, and is NaN where it has no digits.
    """

    def __init__(self, residuals: _Residuals, rows: slice) -> None:
        """Find the diagonal, which may be no larger than the singular vectors' own error."""
        self.residuals = residuals
        self.rows = rows
        decomposition = residuals.decomposition
        self._vectors = decomposition.left_vectors[:, None, :, rows]
        self._squared_vectors = np.square(self._vectors)
        self._is_fitted_exactly = residuals.unreached[:, :, None, rows] == 0

        self.diagonal = self._added(lambda psi: psi @ self._squared_vectors, residuals.unreached)
        least = np.reshape(decomposition.vector_error, (-1, 1, 1, 1)) / TRUSTED
        self._has_all_digits = self.diagonal.min() >= least.max()
        if not self._has_all_digits:
            self.diagonal[np.abs(self.diagonal) < least] = np.nan

    def _added(self, along_u: Callable[[Array], Array], outside: Array) -> Array:
        """Add the part along U, which depends on ψ, to the part `outside`, (…, all the rows)."""
        residuals = self.residuals
        if not residuals.decomposition.nullity:
            return along_u(residuals.relative_psi)

        whole = along_u(residuals.psi)
        is_single_zero = outside.shape[2] < residuals.rows
        if not is_single_zero:
            whole += outside[:, :, None, self.rows]
        if self._is_fitted_exactly.any():
            return np.where(self._is_fitted_exactly, along_u(residuals.relative_psi), whole)
        return whole

    def errors(self, y: Split) -> Array:
        """Return each row's error on the targets y, when that row is left out."""
        errors = self._added(lambda psi: (psi * y.inside[:, :, None]) @ self._vectors, y.outside)
        errors /= self.diagonal
        return errors

    def noise_deviations(self) -> Array:
        """Return the root mean square of those errors on ε, shared out among y's targets."""
        residuals = self.residuals
        squares = self._added(lambda psi: psi**2 @ self._squared_vectors, residuals.unreached)
        squares *= residuals.decomposition.outputs / residuals.targets
        return np.repeat(np.sqrt(squares) / self.diagonal, residuals.targets, axis=1)

    def refits(self) -> Iterator[tuple[tuple[int | slice, ...], Array, Array]]:
        """Really leave out each row whose diagonal has no digits, if the decomposition can.

        Yield the place of the errors that were lost, and those from the signal and from the noise.
        """
        if self._has_all_digits:
            return
        residuals = self.residuals
        is_lost = np.isnan(self.diagonal[0, 0])  # (points, rows)
        for row in np.flatnonzero(is_lost.any(axis=0)).tolist():
            left_out = self.rows.start + row
            refitted = residuals.decomposition.refit_without(left_out, residuals.filters.ridge)
            if refitted is None:
                return
            of_signal, of_noise = refitted  # Each (outputs, points).
            for point in np.flatnonzero(is_lost[:, row]).tolist():
                yield np.s_[0, :, point, row], of_signal[:, point], of_noise[:, point]
