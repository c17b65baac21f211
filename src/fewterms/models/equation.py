"""One target as a sum of monomials. A ridge model is the case of degree one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from math import floor, isfinite, log10, sqrt

import numpy as np

from fewterms.arrays import Floats
from fewterms.models.integrity import expect, expect_numbers
from fewterms.solvers.monomials.settings import MAX_DEGREE
from fewterms.solvers.monomials.terms import Term, evaluate, renumbered, variables_of


@dataclass(frozen=True)
class Equation:
    """``target = intercept + sum(coef * product of (x[v] - centers[v]) for v in term)``.

    ``magnitudes`` are the terms' RMS values, and ``spread`` is the target's standard deviation.
    ``standard_errors`` has the intercept's first, and NaN where the data can't give one.
    """

    target: str
    terms: tuple[Term, ...]
    coefs: Floats
    intercept: float
    centers: Floats
    standard_errors: Floats
    magnitudes: Floats
    spread: float
    rmse: float

    def check(self, n_inputs: int) -> None:
        """Raise a ValueError unless the parts fit together."""
        expect(all(0 < len(term) <= MAX_DEGREE for term in self.terms), "terms")
        expect(all(0 <= variable < n_inputs for variable in variables_of(self.terms)), "terms")
        expect(len(set(self.terms)) == len(self.terms), "terms")
        expect_numbers(self.coefs, (len(self.terms),), "coefficients")
        expect_numbers(self.magnitudes, (len(self.terms),), "magnitudes")
        expect_numbers(self.centers, (n_inputs,), "centres")
        expect_numbers(self.standard_errors, (len(self.terms) + 1,), "standard errors", gaps=True)

    @property
    def r_squared(self) -> float:
        """The share of the target's variance that it explains on the rows it was fitted to."""
        return 1 - (self.rmse / self.spread) ** 2 if self.spread else float(not self.rmse)

    @property
    def size(self) -> float:
        """The sum of its parts' RMS values, to which its rounding errors are relative."""
        return abs(self.intercept) + float(np.abs(self.coefs) @ self.magnitudes)

    def variables(self) -> list[int]:
        """The inputs that it depends on."""
        return variables_of(
            term for term, coef in zip(self.terms, self.coefs.tolist(), strict=True) if coef
        )

    def term_values(self, X: Floats, present: Sequence[int]) -> Floats:
        """The terms, ``(n_terms, n_rows)``, from the ``present`` inputs, which are X's columns."""
        shifted = np.subtract(X.T, self.centers[list(present), None], order="C")
        return evaluate(renumbered(self.terms, present), shifted)

    def factors(self, term: Term) -> list[tuple[int, float, int]]:
        """A term's factors, each as its input, centre and power."""
        return [(v, float(self.centers[v]), len(list(same))) for v, same in groupby(term)]

    def printed_numbers(self) -> list[str]:
        """The intercept and the coefficients, in just enough digits to predict as it does."""
        numbers, sizes = [self.intercept, *self.coefs.tolist()], [1.0, *self.magnitudes.tolist()]
        # Spikes that a robust fit ignores can make the target's spread far exceed the formula's.
        spread = min(self.spread, 100 * self.size)
        allowed = max(min(1e-5 * spread, 1e-2 * self.rmse), 1e-12 * spread) / sqrt(len(numbers))
        return [
            _rounded(number, size, allowed) for number, size in zip(numbers, sizes, strict=True)
        ]

    def term_text(self, term: Term, names: Sequence[str]) -> str:
        """Such as ``air*(T - 550)^2``."""
        factors = []
        for variable, center, power in self.factors(term):
            base = f"({names[variable]}{shift_text(center)})" if center else names[variable]
            factors.append(base if power == 1 else f"{base}^{power}")
        return "*".join(factors) or "1"

    def text(self, names: Sequence[str]) -> str:
        """The equation, in the inputs' names."""
        return f"{self.target} = {self.sum_text(lambda term: '*' + self.term_text(term, names))}"

    def sum_text(self, times: Callable[[Term], str], numbers: Sequence[str] | None = None) -> str:
        """The right-hand side: each number, followed by what ``times`` writes for its term."""
        intercept, *coefs = numbers or self.printed_numbers()
        parts = [intercept] if self.intercept else []
        terms = zip(coefs, self.terms, self.coefs.tolist(), strict=True)
        parts += [text + times(term) for text, term, coef in terms if coef]
        later = (f" - {part[1:]}" if part.startswith("-") else f" + {part}" for part in parts[1:])
        return (parts or [intercept])[0] + "".join(later)


def shift_text(center: float) -> str:
    """Such as `` - 550``, exactly."""
    return f" {'-' if center > 0 else '+'} {repr(abs(center)).removesuffix('.0')}"


def _rounded(number: float, size: float, allowed: float) -> str:
    ratio = abs(number) * size / allowed if allowed else 1e15
    digits = floor(log10(ratio)) + 2 if ratio > 0 and isfinite(ratio) else 17
    rounded = float(f"{number:.{min(max(digits, 3), 17)}g}")
    return repr(rounded).removesuffix(".0")
