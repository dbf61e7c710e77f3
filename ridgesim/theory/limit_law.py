"""The central limit law of a log-determinant, and its derivatives.

With F = log det(XᵀX/n + λ(I + tΣ + sββᵀ)), V = (τ²/n)·∂λ∂t F and B = −∂t∂s F at t = s = 0. F obeys
a central limit law in P = (I + x(Σ⁻¹ + tI + sθθᵀ))⁻¹, where x solves n(1 − λ/x) = Tr P:

    E F − its limit = ½·log(1 − ⟨P,P⟩) − ½·[P,P]
    Cov(F₁, F₂) = −2·log(1 − ⟨P₁,P₂⟩) + [P₁,P₂]

Here ⟨A,B⟩ = Tr(AB)/n, and the design enters only through [A,B]. It is (κ − 3)·Σ AⱼⱼBⱼⱼ/n for
independent coordinates with fourth moment κ, and −2·Tr A·Tr B/(nd) on the sphere. Differentiating
the two lines gives everything. This is derived and checked, and is not a theorem of the paper.

A derivative is named by its letters, such as "ts", and P itself is "". Each derivative of P is
diag(f) + (g∘w)wᵀ + w(g∘w)ᵀ, with p, q and w as in `moments`. It is stored as a (5, points) array:
the coefficients of f in (p³, p²q, pq²), and then those of g in (p, q).
"""

import math
from collections.abc import Iterator
from functools import cache

import numpy as np

from ridgesim.numerics.floats import EPS, Array
from ridgesim.theory.moments import Moments, bilinear, lowered, product_sums
from ridgesim.theory.risk import Prediction

VARIANCE = "λt"
BIAS = "ts"
NAMES = ("", "λ", "t", "s", VARIANCE, BIAS)
"""The derivatives of P that V and B need."""
ROUNDING = 8 * EPS
"""The relative error of each term of a covariance."""
F = slice(0, 3)
G = slice(3, 5)


def _coefficients(f: tuple[float, ...] = (0, 0, 0), g: tuple[float, ...] = (0, 0)) -> Array:
    return np.array([*f, *g], float)[:, None]


# A suffix U is a derivative by u = log x.
P = _coefficients(f=(1, 2, 1))  # f = p
P_U = _coefficients(f=(0, -1, -1))  # f = −pq
P_UU = _coefficients(f=(0, -1, 1))  # f = pq(q − p)
PARTIAL = {
    "λ": _coefficients(),
    "t": _coefficients(f=(-1, -1, 0)),  # f = −p²
    "s": _coefficients(g=(-0.5, -0.5)),  # g = −½
    "λt": _coefficients(),
    "ts": _coefficients(g=(1, 0)),  # g = p
}
"""P's derivatives at fixed x, with λ, t and s in units of λ⋆."""
PARTIAL_U = {
    "λ": _coefficients(),
    "t": _coefficients(f=(-1, 1, 0)),  # f = p²(q − p)
    "s": _coefficients(g=(-0.5, 0.5)),  # g = q − ½
}


class LimitLaw:
    """The mean and the covariances of F's second derivatives, at each point of `theory`.

    `sphere` is the sphere's dimension, and is infinite for any other design.
    """

    def __init__(
        self,
        theory: Prediction,
        moments: Moments,
        kurtosis: float,
        sphere: float,
        signal_form: Array | None = None,
    ) -> None:
        """Turn the sums into forms that act on a derivative's coefficients.

        A mean over random signs has its own `signal_form`: see `random_signs.py`.
        """
        self.theory = theory
        self.kurtosis = kurtosis
        self.sphere = sphere
        self.noise_share = moments.noise
        self.gain = theory.n / theory.slack  # This is 1/(1 − ⟨P,P⟩).

        # Tr A is linear in A's coefficients.
        linear = lowered(moments.squares, 1)
        self.trace_form = np.vstack([lowered(moments.plain, 3)[F], 2 * linear])

        self.derivatives = self._total_derivatives()
        every = np.array([self.derivatives[name] for name in NAMES])  # (6, 5, points)

        # Tr(AB) and Σ AⱼⱼBⱼⱼ are bilinear in the coefficients. They differ only in the g·g′ terms.
        cross = 2 * product_sums(moments.squares, 3, 2)
        shared_form = np.zeros((5, 5, len(theory.n)))
        shared_form[F, F] = product_sums(moments.plain, 3, 3)
        shared_form[F, G] = cross
        shared_form[G, F] = cross.swapaxes(0, 1)
        if signal_form is None:
            quadratic = product_sums(lowered(moments.squares, 2), 2, 2)
            signal_form = 2 * linear[:, None] * linear + 2 * lowered(linear, 0) * quadratic
        diagonal_form = 4 * product_sums(moments.fourths, 2, 2)

        self._shared = _between_pairs(shared_form / theory.n, every)
        self._trace_only = _between_pairs(signal_form / theory.n, every[:, G])
        self._diagonal_only = _between_pairs(diagonal_form / theory.n, every[:, G])
        self._factors = self.gain * (self._shared + self._trace_only)

    def mean_shifts(self, ab: str) -> tuple[Array, Array]:
        """Return E ∂a∂b F less its limit, as the Gaussian's part and what the design adds."""
        a, b = tuple(ab)
        factor = self._factor
        gaussian = -(factor(a, b) + factor("", ab)) - 2 * factor("", a) * factor("", b)
        of_design = -self._bracket(a, b) - self._bracket("", ab)
        return gaussian, of_design

    def covariance(self, ab: str, cd: str) -> Array:
        """Return Cov(∂a∂b F, ∂c∂d F).

        Faà di Bruno's formula gives a term for each way to split the four letters into parts.
        """
        # The term of one part is merged with the bracket, as for signs the two all but cancel.
        pair = _pair(ab, cd)
        total = (2 * self.theory.variance + (self.kurtosis - 1)) * self._shared[pair]
        total += self._on_sphere(ab, cd)
        total += 2 * self.gain * self._trace_only[pair]
        total += (self.kurtosis - 3) * self._diagonal_only[pair]

        for weight, pairs in _splits(ab, cd):
            total += math.prod([self._factors[pair] for pair in pairs], start=weight)
        return total

    def covariance_rounding(self, ab: str) -> Array:
        """Return what rounding may add to Var(∂a∂b F), in which the design's bracket can cancel."""
        return ROUNDING * np.abs(self._bracket(ab, ab))

    def _factor(self, left: str, right: str) -> Array:
        """Return ⟨P_left, P_right⟩/(1 − ⟨P,P⟩)."""
        return self._factors[_pair(left, right)]

    def _trace(self, matrix: Array) -> Array:
        return (self.trace_form * matrix).sum(axis=0)

    def _total_derivatives(self) -> dict[str, Array]:
        """Differentiate P while x moves with λ, t and s, as its own equation demands."""
        n = self.theory.n
        slack = self.theory.slack
        direct = {"λ": n, "t": np.zeros_like(n), "s": np.zeros_like(n)}
        u = {a: (direct[a] + self._trace(PARTIAL[a])) / slack for a in direct}  # ∂a log x.

        found = {a: u[a] * P_U + PARTIAL[a] for a in direct}
        found[""] = np.repeat(P, len(n), axis=1)
        for a, b in map(tuple, (VARIANCE, BIAS)):
            known = u[a] * u[b] * P_UU + u[b] * PARTIAL_U[a] + u[a] * PARTIAL_U[b] + PARTIAL[a + b]
            curvature = n * self.theory.unfitted_share * u[a] * u[b] - direct[a] * u[b]
            u_ab = (self._trace(known) + curvature) / slack
            found[a + b] = known + u_ab * P_U
        return found

    def _bracket(self, left: str, right: str) -> Array:
        """Return [P_left, P_right]."""
        pair = _pair(left, right)
        of_diagonals = self._shared[pair] + self._diagonal_only[pair]
        return (self.kurtosis - 3) * of_diagonals + self._on_sphere(left, right)

    def _on_sphere(self, left: str, right: str) -> Array:
        """Return the sphere's bracket, which is zero for any other design."""
        if self.sphere == math.inf:
            return np.zeros_like(self.gain)
        first = self._trace_without_noise(self.derivatives[left])
        second = self._trace_without_noise(self.derivatives[right])
        return -2 * (first / self.theory.n) * (second / self.sphere)

    def _trace_without_noise(self, matrix: Array) -> Array:
        """Leave out sampled noise, which is no part of the vector whose norm is fixed."""
        return self._trace(matrix) - 2 * self.noise_share * matrix[G][-1]


def _pair(left: str, right: str) -> tuple[int, int]:
    """Return the place of two derivatives in a table from `_between_pairs`."""
    return NAMES.index(left), NAMES.index(right)


def _between_pairs(form: Array, coefficients: Array) -> Array:
    """Return aᵀ·form·b for each pair of the NAMES, whose coefficients these are: (6, 6, points)."""
    applied = np.einsum("ijp,ajp->aip", form, coefficients)
    return np.einsum("aip,bip->abp", applied, coefficients)


def omitted_covariance(law: LimitLaw, moments: Moments, ab: str, cd: str) -> Array:
    """Estimate the terms of order 1/n² that `law.covariance(ab, cd)` leaves out.

    They matter only where the order 1/n vanishes, and P is then all but diagonal. For a diagonal
    P they add ((κ − 1)²/2 − 1)·Σⱼ (P₁)ⱼⱼ²·(P₂)ⱼⱼ²/n² to Cov(F₁, F₂). `moments` must be of degree 8.
    """
    left_f, left_g = _derivative_of_square(law, ab)
    right_f, right_g = _derivative_of_square(law, cd)
    cross = product_sums(moments.squares, 3, 2)
    total = bilinear(product_sums(moments.plain, 3, 3), left_f, right_f)
    total += bilinear(cross, left_f, right_g) + bilinear(cross, right_f, left_g)
    total += bilinear(product_sums(moments.fourths, 2, 2), left_g, right_g)
    return ((law.kurtosis - 1) ** 2 / 2 - 1) * total / law.theory.n**2


def _derivative_of_square(law: LimitLaw, ab: str) -> tuple[Array, Array]:
    """Return ∂a∂b of Pⱼⱼ², which is 2·(P·P_ab + P_a·P_b)ⱼⱼ = f + g·wⱼ².

    The coefficients of f are those of (p⁴, p³q, p²q²), and the coefficients of g those of (p², pq).
    """
    by_a, by_b = (law.derivatives[letter] for letter in ab)
    by_both = law.derivatives[ab]
    # In a first derivative, f is a quadratic times p + q, and g is a constant. Only s has a g.
    a_pp, _, a_pq = by_a[F]
    b_pp, _, b_pq = by_b[F]
    f = by_both[F] + np.array([a_pp * b_pp, a_pp * b_pq + a_pq * b_pp, a_pq * b_pq])
    g = 2 * (by_both[G] + by_b[G][0] * np.array([a_pp, a_pq]))
    return 2 * f, 2 * g


@cache
def _splits(ab: str, cd: str) -> list[tuple[float, list[tuple[int, int]]]]:
    """List the ways to split two derivatives' letters into two parts or more, with each weight."""
    letters = [(letter, "") for letter in ab] + [("", letter) for letter in cd]
    return [
        (2.0 * math.factorial(len(parts) - 1), [_pair(*part) for part in parts])
        for parts in _partitions(letters)
        if len(parts) > 1
    ]


def _partitions(letters: list[tuple[str, str]]) -> Iterator[list[tuple[str, str]]]:
    """Yield each way to split `letters` into parts.

    A letter or a part is a pair: what it takes from the left factor, and what from the right.
    """
    if not letters:
        yield []
        return
    left, right = letters[0]
    for parts in _partitions(letters[1:]):
        yield [(left, right), *parts]
        for k, (more_left, more_right) in enumerate(parts):
            yield [*parts[:k], (left + more_left, right + more_right), *parts[k + 1 :]]
