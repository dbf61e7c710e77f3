"""One fitted ridge estimator from products with Z and Zᵀ alone.

Take any x > 0, and let p = σ/(σ + x), w = (1 − p)·b and c = 1 − λ/x. With Z and ε divided by √n,
the normal equations for the error m = Σ^(1/2)(β − β̂) are the fixed point of

    m ← w + p∘(m − Zᵀr)        r ← Z·m + τε + c·r

where the second line uses the new m. With x = λ⋆ the map shrinks by √(df₂/n) a step. So the theory
only preconditions: the fixed point is the same for every x, and the equations' residual checks it.
Plain iteration stalls on some draws, so GMRES is run on the same map.

Arrays have the shape (trials, problems, coordinates), where a *problem* is one pair of w and ε. Z
is revealed as the solve goes on (see `sampler/lazy.py`), so vectors get longer at every step. The
coordinates that a shorter vector lacks are zeros.
"""

import math
from typing import NamedTuple, Protocol

import numpy as np

from ridgesim.errors import RunError
from ridgesim.numerics import linalg
from ridgesim.numerics.floats import Array

ACCURACY = 1e-7
"""The relative error that is allowed in the risk ‖m‖²."""
LEAST_RESIDUAL = 1e-14
"""Rounding leaves this much, relative to the right-hand side."""
PATIENCE = 10
"""A solve that takes so many times its expected steps has failed."""
SPARE_STEPS = 2
"""A solve is expected to take so many more steps than the contraction alone would need."""
SPARE_VECTORS = 8
"""When the basis is full, it gets room for twice its vectors and so many more."""
SPARE_COORDINATES = 64
"""It then also gets room for twice their coordinates and so many more."""


class Matrix(Protocol):
    """A stack of matrices Z/√n that are known only along the vectors that they have been shown."""

    @property
    def known(self) -> Array:
        """The known part, (trials, rows, coordinates). It acts as Z/√n on any revealed vector."""

    def reveal(self, vectors: Array) -> None:
        """Extend `known` to these vectors."""


class Preconditioner(NamedTuple):
    """The map's constants: p for the `singles` and the `blocks`, c, and the shrinking a step."""

    singles: Array
    blocks: Array
    c: float
    contraction: float

    def p(self, width: int) -> Array:
        """Return p for so many coordinates: the singles', and then the blocks' over and over."""
        return np.append(self.singles, np.resize(self.blocks, width - len(self.singles)))


def tolerance(contraction: float) -> float:
    """Return the relative residual that gives ACCURACY.

    The error of m is up to the residual over 1 − contraction, and that of ‖m‖² is twice as large.
    """
    return ACCURACY * (1 - contraction) / 2


def expected_steps(contraction: float) -> int:
    """Return about how many steps a solve takes."""
    return math.ceil(math.log(tolerance(contraction)) / math.log(contraction)) + SPARE_STEPS


def solve(matrix: Matrix, preconditioner: Preconditioner, w: Array, noise: Array) -> Array:
    """Return m for each problem on each matrix of a stack. `noise` is τε/√n."""
    gmres = _Gmres(matrix, preconditioner, w, noise)
    for _ in range(PATIENCE * expected_steps(preconditioner.contraction)):
        if not gmres.active.any():
            width = matrix.known.shape[2]
            found = [_padded(m, width) for _, m in sorted(gmres.solutions.items())]
            return np.reshape(found, (*w.shape[:2], width))
        gmres.step()
    raise RunError("the matrix-free solve did not converge: give engine: dense")


class _State(NamedTuple):
    """A vector of the iteration: m, and r times the contraction.

    That scale gives an error in r the weight of its effect on m.
    """

    m: Array
    scaled_r: Array

    def norm(self) -> Array:
        """Return the length of the two parts together: (trials, problems)."""
        m, r = self
        return np.sqrt(linalg.row_dots(m, m) + linalg.row_dots(r, r))


class _Basis:
    """Arnoldi's orthonormal vectors, for each trial and problem."""

    def __init__(self, trials: int, problems: int) -> None:
        self.size = 0
        self._parts = [np.zeros((trials, problems, 0, 0)) for _ in _State._fields]
        """The m parts and the r parts, each (trials, problems, vectors, coordinates)."""

    def append(self, vector: _State) -> None:
        """Add a unit vector, making room for it if need be."""
        for k, part in enumerate(vector):
            room, width = self._parts[k].shape[2:]
            if self.size >= room or part.shape[2] > width:
                shape = (2 * self.size + SPARE_VECTORS, 2 * part.shape[2] + SPARE_COORDINATES)
                grown = np.zeros((*part.shape[:2], *shape))
                grown[:, :, : self.size, :width] = self._parts[k][:, :, : self.size]
                self._parts[k] = grown
            self._parts[k][:, :, self.size, : part.shape[2]] = part
        self.size += 1

    def project_out(self, vector: _State) -> Array:
        """Make `vector` orthogonal to the basis, in place, and return its overlap with each."""
        pairs = []
        for part, stored in zip(vector, self._parts, strict=True):
            width = min(part.shape[2], stored.shape[3])
            pairs.append((part[:, :, None, :width], stored[:, :, : self.size, :width]))

        overlaps = sum(part @ basis.mT for part, basis in pairs)
        for part, basis in pairs:
            part -= overlaps @ basis
        return np.asarray(overlaps)[:, :, 0]

    def combine(self, which: tuple[int, int], weights: Array, rows: int, columns: int) -> _State:
        """Return a weighted sum of the vectors of one trial and problem, for a Z of this shape."""
        m_parts, r_parts = self._parts
        m = weights @ m_parts[which][: self.size, :columns]
        scaled_r = weights @ r_parts[which][: self.size, :rows]
        return _State(_padded(m, columns), _padded(scaled_r, rows))


class _Gmres:
    """GMRES for (I − M)x = x₀, where x is a `_State`, and the map is x ← Mx + x₀.

    The problems advance together, and each stops at its own step, so none depends on what else is
    in the stack.
    """

    def __init__(
        self, matrix: Matrix, preconditioner: Preconditioner, w: Array, noise: Array
    ) -> None:
        """Start the basis from x₀, which is the map's image of zero."""
        self.matrix = matrix
        self.preconditioner = preconditioner
        self.w = w
        self.noise = noise
        self.scale = preconditioner.contraction
        self.tolerance = tolerance(preconditioner.contraction)

        trials, problems, _ = w.shape
        self.basis = _Basis(trials, problems)
        self.hessenberg: list[Array] = []
        """The columns of I − M in that basis."""
        self.left_null = np.ones((trials, problems, 1))
        """A vector orthogonal to those columns. The least relative residual is 1 over its norm."""
        self.active = np.full((trials, problems), True)
        self.target = np.full((trials, problems), self.tolerance)
        """The residual at which each problem's solution is next formed and checked."""
        self.solutions: dict[tuple[int, int], Array] = {}

        start = self._state(w, self.scale * noise)
        self.start_norm = start.norm()
        self._extend_basis(start, self.start_norm)

    def step(self) -> None:
        """Add one vector to the basis, and finish any problem whose residual is small enough."""
        image = self._apply_map(self.latest)
        norm_before = image.norm()
        overlaps = self.basis.project_out(image)
        norm = image.norm()
        if (norm < norm_before / 2).any():  # Much has cancelled, so rounding may have left some.
            overlaps += self.basis.project_out(image)
            norm = image.norm()

        residual = self._add_column(overlaps, norm)
        for trial, problem in np.argwhere(self.active & (residual < self.target)).tolist():
            self._try_to_finish(trial, problem)
        self._extend_basis(image, norm)

    def _apply_map(self, vector: _State) -> _State:
        """Return M·vector, which is one step of the iteration without w and ε."""
        known = self.matrix.known
        width = known.shape[2]
        p = self.preconditioner.p(width)
        m = p * (_padded(vector.m, width) - linalg.each_times(vector.scaled_r / self.scale, known))
        return self._state(m, self.preconditioner.c * vector.scaled_r)

    def _state(self, m: Array, added: Array) -> _State:
        """Pair m with the scaled r that it gives, which is contraction·Zm + `added`."""
        self.matrix.reveal(m)
        known = self.matrix.known
        z_times_m = linalg.each_times(m, known[:, :, : m.shape[2]].mT)
        return _State(m, self.scale * z_times_m + _padded(added, known.shape[1]))

    def _extend_basis(self, vector: _State, norm: Array) -> None:
        """Normalise the vector and add it. A problem that has finished gets zeros."""
        factor = (self.active / np.where(norm > 0, norm, np.inf))[:, :, None]
        self.latest = _State(vector.m * factor, vector.scaled_r * factor)
        self.basis.append(self.latest)

    def _add_column(self, overlaps: Array, norm: Array) -> Array:
        """Add a column to the Hessenberg matrix, and return the least residual that it allows."""
        column = -np.concatenate([overlaps, norm[:, :, None]], axis=2)
        column[:, :, -2] += 1
        self.hessenberg.append(column)

        # One more entry makes the null vector orthogonal to the new column too.
        product = linalg.row_dots(self.left_null, column[:, :, :-1])
        entry = self.active * (product / np.maximum(norm, LEAST_RESIDUAL**2))
        self.left_null = np.concatenate([self.left_null, entry[:, :, None]], axis=2)
        return linalg.row_dots(self.left_null, self.left_null) ** -0.5

    def _try_to_finish(self, trial: int, problem: int) -> None:
        """Accept GMRES's solution if it satisfies the normal equations, or else aim lower."""
        which = (trial, problem)
        known = self.matrix.known[trial]
        m, scaled_r = self.basis.combine(which, self._best_weights(which), *known.shape)
        r = scaled_r / self.scale

        p = self.preconditioner.p(len(m))
        m_residual = _padded(self.w[which], len(m)) + p * (m - r @ known) - m
        r_residual = (
            known @ m + _padded(self.noise[which], len(r)) + (self.preconditioner.c - 1) * r
        )
        residual = math.hypot(linalg.norm(m_residual), self.scale * linalg.norm(r_residual))

        allowed = max(self.tolerance * linalg.norm(m), LEAST_RESIDUAL * self.start_norm[which])
        if residual <= allowed:
            self.solutions[which] = m
            self.active[which] = False
        else:
            self.target[which] /= 2

    def _best_weights(self, which: tuple[int, int]) -> Array:
        """Return the combination of the basis that leaves the least residual."""
        size = self.basis.size
        hessenberg = np.zeros((size + 1, size))
        for k, column in enumerate(self.hessenberg):
            hessenberg[: k + 2, k] = column[which]

        # x₀ lies along the first vector. The columns reach all of it but its part along `null`.
        null = self.left_null[which]
        reached = np.eye(size + 1)[0] - null / (null @ null)
        return self.start_norm[which] * np.linalg.solve(hessenberg[:-1], reached[:-1])


def _padded(vectors: Array, width: int) -> Array:
    """Lengthen the vectors to `width` with zeros."""
    result = np.zeros((*vectors.shape[:-1], width))
    result[..., : vectors.shape[-1]] = vectors
    return result
