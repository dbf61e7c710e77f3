"""Polynomials in named variables, whose coefficients are arrays."""

from dataclasses import dataclass
from typing import Any

Monomial = tuple[str, ...]
"""The names of the factors in sorted order, each as often as its power."""


@dataclass(frozen=True)
class Polynomial:
    """A coefficient for each monomial. In a product with an array, the polynomial comes first."""

    terms: dict[Monomial, Any]

    @classmethod
    def variable(cls, name: str) -> "Polynomial":
        return cls({(name,): 1.0})

    def __add__(self, other: "Polynomial") -> "Polynomial":
        terms = dict(self.terms)
        for monomial, coefficient in other.terms.items():
            terms[monomial] = terms.get(monomial, 0.0) + coefficient
        return Polynomial(terms)

    def __sub__(self, other: "Polynomial") -> "Polynomial":
        return self + other * -1.0

    def __mul__(self, other: Any) -> "Polynomial":
        factors = other.terms if isinstance(other, Polynomial) else {(): other}
        terms: dict[Monomial, Any] = {}
        for monomial, coefficient in self.terms.items():
            for other_monomial, factor in factors.items():
                product = tuple(sorted(monomial + other_monomial))
                terms[product] = terms.get(product, 0.0) + coefficient * factor
        return Polynomial(terms)
