"""The settings of a polynomial fit, and their limits."""

from dataclasses import dataclass
from typing import ClassVar, Literal

from fewterms.checks import check_choice, check_number, check_whole
from fewterms.errors import InputError
from fewterms.formula.equation import MAX_FACTORS
from fewterms.solvers.monomials.terms import count_candidates

MAX_CANDIDATES = 10**9
MAX_TERMS = 500
MAX_WINDOW_ROWS = 10**7  # all windows together

_DEFAULT_TERMS = 100


@dataclass(frozen=True)
class PolynomialSettings:
    """How to search. `fewterms.PolynomialRegressor` describes the fields."""

    thorough: ClassVar[bool] = True

    degree: int = 3
    max_terms: int | None = None
    eps: float | None = None
    window: int | None = None
    n_modes: int | None = None
    n_models: int | None = None
    refine: bool = True
    center: bool | Literal["auto"] = "auto"
    loss: str = "squared"
    seed: int = 0

    def __post_init__(self) -> None:
        check_whole("The degree", self.degree, 1, MAX_FACTORS)
        check_whole("The seed", self.seed, 0)
        check_choice("center", self.center, ("auto", False, True))
        check_choice("refine", self.refine, (False, True))
        check_choice("loss", self.loss, ("squared", "huber"))
        if self.eps is not None:
            check_number("eps", self.eps, 0)
        for name, value, low, high in (
            ("The most terms to keep", self.max_terms, 0, MAX_TERMS),
            ("The window", self.window, 3, MAX_WINDOW_ROWS),
            ("The number of monomials per window", self.n_modes, 1, MAX_TERMS),
            ("The number of windows", self.n_models, 1, 10_000),
        ):
            if value is not None:
                check_whole(name, value, low, high)

    @property
    def uses_windows(self) -> bool:
        """Whether the published rounds run. The second stage can do without them."""
        return not self.refine or (self.window, self.n_modes, self.n_models) != (None, None, None)

    @property
    def term_limit(self) -> int:
        """The most terms that the model may have, the constant aside."""
        limits = [] if self.max_terms is None else [self.max_terms]
        if self.n_modes is not None and self.n_models is not None:
            limits.append(min(self.n_modes * self.n_models, MAX_TERMS))
        return min(limits, default=_DEFAULT_TERMS)

    def count_candidates(self, n_variables: int) -> int:
        """The number of monomials to search, which must be within the limit."""
        count = count_candidates(n_variables, int(self.degree))
        if count > MAX_CANDIDATES:
            raise InputError(
                f"{n_variables:,} inputs at degree {self.degree} give {count:,} candidate terms, "
                f"and the limit is {MAX_CANDIDATES:,}. Lower the degree or use fewer inputs."
            )
        return count


class QuickSettings(PolynomialSettings):
    """For a caller who runs many searches, and would rather not wait for the last 1% of the error.

    The centres are chosen once, a quarter as many rows are drawn at the most, and on those only
    the neighbours of the terms are tried. A law that is clear on the first rows is still found.
    """

    thorough = False
