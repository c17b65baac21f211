"""Move the centres of a fit to zero where that costs nothing, and otherwise to round numbers.

Shifting one variable only mixes a term with its lower powers in that variable. One fit of all
those on the rows therefore serves every shift, in coordinates that are few.
"""

from collections.abc import Iterator
from math import ceil, comb, floor, log10

import numpy as np

from fewterms.arrays import Bools
from fewterms.solvers.monomials.frame import CentredRows, MonomialFit, least_squares
from fewterms.solvers.monomials.pool import StepwiseSelection
from fewterms.solvers.monomials.rounds import best_terms
from fewterms.solvers.monomials.terms import Term, in_order, lowered, parents_of, variables_of

_TOLERANCE = 4.0  # in score: two standard deviations of one parameter


def zeroed(fit: MonomialFit, max_terms: int, movable: Bools) -> MonomialFit:
    """The fit with every ``movable`` centre at zero that needs no more terms there."""
    for variable in variables_of(fit.terms):
        if movable[variable] and fit.frame.centers[variable] and (wide := _widened(fit, variable)):
            terms, score = best_terms(
                StepwiseSelection(_shifted(wide, variable, 0.0, wide.terms)), max_terms
            )
            if score < fit.score + _TOLERANCE:
                moved = _moved(fit, variable, 0.0, terms)
                fit = moved if moved.score < fit.score + _TOLERANCE else fit
    return fit


def count_avoidable(fit: MonomialFit) -> int:
    """How many of the fit's terms might vanish about other centres within the rows' range.

    About any centre, a term's coefficient is the formula's derivative in that term's factors there.
    So the term can only vanish if that derivative changes its sign.
    """
    count, coefs = 0, fit.scaled_coefs()[1:].tolist()
    for term in parents_of(fit.terms).intersection(fit.terms):
        parts = list(zip(fit.terms, coefs, strict=True))
        for v in term:
            parts = [(_less(own, v), coef * own.count(v)) for own, coef in parts if v in own]
        slopes = [coef for _, coef in parts] @ fit.frame.values([own for own, _ in parts])
        count += bool(slopes.min() < 0 < slopes.max())
    return count


def multiplied_out(fit: MonomialFit) -> list[Term]:
    """The raw monomials that the fit's terms expand to."""
    terms = set(fit.terms)
    for variable in np.flatnonzero(fit.frame.centers).tolist():
        terms = lowered(terms, variable)
    return in_order(terms - {()})


def rounded(fit: MonomialFit) -> MonomialFit:
    """The fit with the roundest centres that do as well, less any terms that this frees."""
    rows = fit.frame.rows
    for variable in variables_of(fit.terms):
        if not fit.frame.centers[variable] or not (wide := _widened(fit, variable)):
            continue
        bar = _shifted(wide, variable, fit.frame.centers[variable], fit.terms).score
        bar += max(_TOLERANCE, 2e-4 * rows.n_rows)
        best: tuple[float, list[Term]] | None = None
        for center in _round_numbers(fit.frame.centers[variable], rows.std[variable]):
            shifted = _shifted(wide, variable, center, fit.terms)
            terms, score = fit.terms, shifted.score
            if score < bar and not fit.marginal and shifted.can_shrink:
                terms, score = best_terms(StepwiseSelection(shifted), len(terms))
            if score < bar and (best is None or len(terms) < len(best[1])):
                best = center, terms
            if best and fit.marginal:
                break
        if best:
            fit = _moved(fit, variable, *best)
    return fit


def _less(term: Term, variable: int) -> Term:
    first = term.index(variable)
    return term[:first] + term[first + 1 :]


def _round_numbers(center: float, spread: float) -> Iterator[float]:
    """Numbers within two standard deviations of ``center``, the roundest first."""
    seen = set()
    coarsest = ceil(log10(max(spread, abs(center))))
    for exponent in range(coarsest, floor(log10(spread)) - 4, -1):
        for step in (10, 5):
            ratio = center / (step * 10.0 ** (exponent - 1))
            for count in sorted({floor(ratio), ceil(ratio)}, key=lambda k: abs(k - ratio)):
                number = float(f"{count * step}e{exponent - 1}")
                if abs(number - center) <= 2 * spread and number not in seen:
                    seen.add(number)
                    yield number


def _widened(fit: MonomialFit, variable: int) -> MonomialFit | None:
    """The fit with the variable's lower powers added, if the rows can tell them all apart."""
    terms = in_order(lowered(fit.terms, variable) - {()})
    wide = fit if len(terms) == len(fit.terms) else fit.frame.fit(terms)
    return wide if len(wide.terms) == len(terms) else None


def _shifted(wide: MonomialFit, variable: int, center: float, terms: list[Term]) -> MonomialFit:
    """The fit of ``terms`` about a new centre, in the coordinates of ``wide``."""
    frame = wide.frame
    shift = (frame.centers[variable] - center) / frame.units[variable]
    position = {term: i for i, term in enumerate([(), *wide.terms])}
    mixing = np.zeros((len(terms) + 1, len(position)))
    for row, term in zip(mixing, [(), *terms], strict=True):
        power = term.count(variable)
        first = term.index(variable) if power else 0
        for lost in range(power + 1):
            row[position[term[:first] + term[first + lost :]]] = comb(power, lost) * shift**lost
    values = np.column_stack([mixing @ wide.factor.T, np.zeros(len(mixing))])
    return least_squares(frame, terms, values, np.append(wide.along, wide.rss**0.5))


def _moved(fit: MonomialFit, variable: int, center: float, terms: list[Term]) -> MonomialFit:
    centers = fit.frame.centers.copy()
    centers[variable] = center
    return CentredRows(fit.frame.rows, centers).fit(in_order(terms))
