"""A fitted sparse polynomial, with the evidence for it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.formula.assessment import PERCENTILES
from fewterms.formula.equation import Equation, Shorter
from fewterms.formula.factors.centred import Centred
from fewterms.formula.model import Formula
from fewterms.formula.terms import Term
from fewterms.integrity import expect_numbers
from fewterms.on_demand import OnDemand
from fewterms.solvers.monomials.settings import PolynomialSettings
from fewterms.solvers.monomials.terms import to_powers


@dataclass(frozen=True)
class Sizes:
    """RMSE with 0, 1, 2, ... terms, on the ``n_rows`` sampled rows that chose the size."""

    fitted: Floats
    held_out: Floats
    n_rows: int


@dataclass(frozen=True)
class Evidence:
    """What speaks for one equation.

    ``shares`` are the published ones, the constant's first, and ``swings`` are each coefficient
    times its term's standard deviation. ``percentiles`` are those of the absolute error at
    `PERCENTILES`, over the target's median magnitude. ``worst_share`` is the share of the squared
    error that the worst 1% of the rows carry.
    """

    shares: Floats
    percentiles: Floats
    worst_share: float
    linear_held_out_rmse: float | None
    sizes: Sizes
    swings: Floats = field(default_factory=lambda: np.empty(0))
    shorter: tuple[Shorter, ...] = ()

    def __getstate__(self) -> dict[str, Any]:
        _ = self.linear_held_out_rmse  # so that the moments behind it are never pickled
        return vars(self)


Evidence.linear_held_out_rmse = OnDemand("linear_held_out_rmse")  # type: ignore[assignment]


@dataclass(frozen=True, eq=False, repr=False)
class PolynomialModel(Formula):
    """As a mapping it has the keys of the published ``plars``, for its first target."""

    kind = "polynomial"

    evidence: tuple[Evidence, ...]
    settings: PolynomialSettings
    n_candidates: int
    seconds: float

    def is_spiky(self, k: int) -> bool:
        """Whether a few rows carry most of target k's error, under a loss that they sway."""
        equation = self.equations[k]
        inexact = equation.rmse > 1e-9 * equation.spread
        return inexact and self.settings.loss == "squared" and self.evidence[k].worst_share > 0.5

    def check_parts(self) -> None:
        super().check_parts()
        for equation, evidence in zip(self.equations, self.evidence, strict=True):
            expect_numbers(evidence.shares, (len(equation.terms) + 1,), "shares")
            expect_numbers(
                evidence.swings, (evidence.swings.size and len(equation.terms),), "shares"
            )
            for shorter in evidence.shorter:
                shorter.equation.check(len(self.inputs))
            expect_numbers(evidence.percentiles, (len(PERCENTILES),), "percentiles")
            expect_numbers(evidence.sizes.fitted, evidence.sizes.held_out.shape[:1], "sizes")

    def _entries(self) -> Mapping[str, Callable[[], Any]]:
        equation, evidence = self.equations[0], self.evidence[0]
        first = int(bool(equation.terms) and not equation.intercept)  # a zero constant is no term
        terms = [(), *equation.terms][first:]
        return {
            "powers": lambda: powers_of(terms, len(self.inputs)),
            "coefs": lambda: np.append(equation.intercept, equation.coefs)[first:],
            "centers": lambda: centers_of(equation, len(self.inputs)),
            "card": lambda: len(terms),
            "nfeat": lambda: self.n_candidates,
            "cols": lambda: self.names,
            "cpu": lambda: self.seconds,
            "dfe_train": lambda: evidence.percentiles,
            "error": lambda: float(evidence.percentiles[PERCENTILES.index(95)]),
            "df_contrib": lambda: evidence.shares[first:],
        }


def powers_of(terms: Sequence[Term], n_inputs: int) -> Ints:
    """The exponents of a polynomial's terms, ``(n_terms, n_inputs)``."""
    return to_powers(list(map(monomial_of, terms)), n_inputs)


def monomial_of(term: Term) -> tuple[int, ...]:
    """A polynomial's term as the search has it: its inputs, once for each power."""
    return tuple(position for factor in term for position in factor.inputs())


def centers_of(equation: Equation, n_inputs: int) -> Floats:
    """The centre of each input in a polynomial's factors."""
    centers = np.zeros(n_inputs)
    for factor in set().union(*equation.terms):
        if isinstance(factor, Centred):
            centers[factor.variable] = factor.center
    return centers
