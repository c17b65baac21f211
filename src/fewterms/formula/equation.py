"""One target as a sum of terms. A ridge model is the case of one input a term."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import floor, inf, isfinite, log10, sqrt
from typing import Any, TypeAlias

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.expression import Expression, call, number, total
from fewterms.formula.fractions import factored, fraction
from fewterms.formula.printers.text import TextPrinter
from fewterms.formula.terms import Term, inputs_of, term_expression, term_values
from fewterms.integrity import expect, expect_numbers
from fewterms.on_demand import OnDemand

Bounds: TypeAlias = tuple[float | None, float | None]  # the lowest and the highest; None for none

UNBOUNDED: Bounds = (None, None)
MAX_FACTORS = 15  # in a term


@dataclass(frozen=True)
class Equation:
    """``target = intercept + sum(coef * term)``, kept within its ``bounds``.

    ``magnitudes`` are the terms' RMS values, and ``spread`` is the target's standard deviation.
    ``standard_errors`` has the intercept's first, and NaN where the data can't give one. They can
    take longer than a fit, so they may be given as a function, which is called on first use.
    One that ``is_law`` is printed with its divisors under one stroke and common factors outside.
    """

    target: str
    terms: tuple[Term, ...]
    coefs: Floats
    intercept: float
    standard_errors: Floats
    magnitudes: Floats
    spread: float
    rmse: float
    bounds: Bounds = UNBOUNDED
    is_law: bool = False

    def check(self, n_inputs: int) -> None:
        """Raise a ValueError unless the parts fit together."""
        expect(all(0 < len(term) <= MAX_FACTORS for term in self.terms), "terms")
        expect(all(0 <= position < n_inputs for position in inputs_of(self.terms)), "terms")
        expect(len(set(self.terms)) == len(self.terms), "terms")
        expect_numbers(self.coefs, (len(self.terms),), "coefficients")
        expect(isfinite(self.intercept), "coefficients")
        ends = [end for end in self.bounds if end is not None]
        expect(all(map(isfinite, ends)) and sorted(ends) == ends, "bounds")
        expect_numbers(self.magnitudes, (len(self.terms),), "magnitudes")
        expect_numbers(self.standard_errors, (len(self.terms) + 1,), "standard errors", gaps=True)

    def __getstate__(self) -> dict[str, Any]:
        _ = self.standard_errors  # so that the sampled rows behind them are never pickled
        return vars(self)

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
        return inputs_of(t for t, coef in zip(self.terms, self.coefs.tolist(), strict=True) if coef)

    def term_values(self, X: Floats, present: Sequence[int]) -> Floats:
        """The terms, ``(n_terms, n_rows)``, from the ``present`` inputs, which are X's columns."""
        return term_values(self.terms, X, present)

    def bounded(self, sums: Floats) -> Floats:
        """The predictions, from the values of the sum."""
        return within(sums, self.bounds)

    def expression(self, rounded: bool = False) -> Expression:
        """The whole right-hand side: the `summands` added up, within the bounds."""
        return expression_within(total(self.summands(rounded)), self.bounds)

    def summands(self, rounded: bool = False) -> list[Expression]:
        """The parts of the sum that aren't zero, with every digit or with the `printed_numbers`."""
        numbers = self.printed_numbers() if rounded else [self.intercept, *self.coefs.tolist()]
        parts = zip(map(float, numbers), [(), *self.terms], strict=True)
        if self.is_law and rounded:
            whole = factored([(c, [f.written() for f in term]) for c, term in parts if c])
            return list(whole.operands) if whole.primitive == "sum" else [whole]
        summands = [c * term_expression(term) if term else number(c) for c, term in parts if c]
        return summands or [number(0)]

    def label(self, term: Term) -> Expression:
        """A term as it is printed on its own."""
        return fraction(1, [f.written() for f in term]) if self.is_law else term_expression(term)

    def printed_numbers(self) -> list[str]:
        """The intercept and the coefficients, in just enough digits to predict as it does."""
        numbers, sizes = [self.intercept, *self.coefs.tolist()], [1.0, *self.magnitudes.tolist()]
        # Spikes that a robust fit ignores can make the target's spread far exceed the formula's.
        spread = min(self.spread, 100 * self.size)
        allowed = max(min(1e-5 * spread, 1e-2 * self.rmse), 1e-12 * spread) / sqrt(len(numbers))
        return [_rounded(value, size, allowed) for value, size in zip(numbers, sizes, strict=True)]

    def text(
        self,
        names: Sequence[str],
        levels: Mapping[int, Sequence[str]] | None = None,
        width: float = inf,
    ) -> str:
        """The equation, in the inputs' names and the words of the categories at these positions.

        If it is longer than ``width``, each term has a line of its own.
        """
        printer = TextPrinter(names.__getitem__, levels, width - len(self.target) - len(" = "))
        return f"{self.target} = {printer.write(self.expression(rounded=True))}"


Equation.standard_errors = OnDemand("standard_errors")  # type: ignore[assignment]


@dataclass(frozen=True)
class Shorter:
    """An equation of fewer terms than the model's, with its error on held-out stretches."""

    equation: Equation
    held_out_rmse: float | None


def within(values: Floats, bounds: Bounds) -> Floats:
    """The nearest values within the bounds. NaN stays NaN."""
    low, high = bounds
    values = values if low is None else np.maximum(values, low)
    return values if high is None else np.minimum(values, high)


def expression_within(whole: Expression, bounds: Bounds) -> Expression:
    """What `within` does, in primitives."""
    for primitive, bound in zip(("max", "min"), bounds, strict=True):
        whole = whole if bound is None else call(primitive, bound, whole)
    return whole


def _rounded(value: float, size: float, allowed: float) -> str:
    ratio = abs(value) * size / allowed if allowed else 1e15
    digits = floor(log10(ratio)) + 2 if ratio > 0 and isfinite(ratio) else 17
    return repr(float(f"{value:.{min(max(digits, 3), 17)}g}")).removesuffix(".0")
