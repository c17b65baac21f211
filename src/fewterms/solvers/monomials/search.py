"""Find the few monomials that explain a target.

The search minimises ``n log(rss) + sum of the terms' costs`` over sets of monomials, on n rows
spread over the whole record. A term's cost is about twice the log of the number of candidates of
its degree. `size` then decides how many of the terms found are real.

It starts on a few hundred rows, and takes four times as many until more could change little: a
clear law costs milliseconds however long the record is. This is the second stage, which the
published plars lacks; `windows` is the first.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from fewterms.arrays import Floats
from fewterms.solvers.monomials import centers
from fewterms.solvers.monomials.frame import CentredRows, MonomialFit
from fewterms.solvers.monomials.pool import StepwiseSelection
from fewterms.solvers.monomials.proposals import Reach, likeliest, nearest, propose
from fewterms.solvers.monomials.rounds import CHOICE_ROWS, select, sized
from fewterms.solvers.monomials.rows import SearchRows
from fewterms.solvers.monomials.settings import PolynomialSettings
from fewterms.solvers.monomials.size import Ladder, choose_size, no_worse_than_linear
from fewterms.solvers.monomials.starts import Starts
from fewterms.solvers.monomials.terms import Term, in_order, variables_of
from fewterms.solvers.monomials.windows import fit_pooled

FIRST_ROWS = 512
_USUAL_ROWS = 2**15  # here, significance and the price of a term ask for about the same gain
SCAN_BUDGET = 10**12  # candidates times rows
_CLEAR = 3.0  # a term is beyond doubt if it gains this many times what significance takes


@dataclass(frozen=True)
class Found:
    """The terms found, about which centres, and the errors on ``n_rows`` rows that chose them.

    They are ``doubtful`` if one barely pays and some are products, as in a series that imitates a
    law of another kind. The search was ``abandoned`` if its caller found it hopeless.
    """

    terms: list[Term]
    centers: Floats
    ladder: Ladder
    n_rows: int
    doubtful: bool = False
    abandoned: bool = False


def search(
    draw: Callable[[int], SearchRows],
    settings: PolynomialSettings,
    pooled: list[Term],
    first_rows: int = FIRST_ROWS,
    hopeless: Callable[[MonomialFit], bool] | None = None,
) -> Found:
    """Search rows from ``draw(n)``, which gives fewer than n only if there are no more.

    ``pooled`` are the raw monomials from the windows, if those ran. No more rows are drawn for a
    fit that is ``hopeless``, to a caller who has other kinds of formula to try.
    """
    limit = settings.term_limit
    if not settings.refine:
        rows = draw(max(_USUAL_ROWS // 4, first_rows))
        return _found(fit_pooled(CentredRows(rows, np.zeros(rows.n_variables)), pooled), settings)
    wanted = max(first_rows, 4 * len(pooled))
    rows = draw(wanted)
    if pooled:
        pooled = fit_pooled(CentredRows(rows, np.zeros(rows.n_variables)), pooled).terms
    # More rows are drawn below in any case, and they confirm a settled fit.
    starts = Starts(rows, pooled, settings, hasty=rows.n_rows >= wanted == FIRST_ROWS)

    def gives_up(fit: MonomialFit) -> bool:
        return bool(
            hopeless and _has_more(rows, wanted, settings) and not fit.settled and hopeless(fit)
        )

    if hopeless and gives_up(starts.closest):
        return _abandoned(starts.closest, settings)
    fit = starts.best()
    while _has_more(rows, wanted, settings):
        if hopeless and fit is not starts.closest and gives_up(fit):
            return _abandoned(fit, settings)
        wanted *= 4
        last, rows = fit, draw(wanted)
        if settings.thorough and wanted <= CHOICE_ROWS and not last.settled:
            fit = Starts(rows, last.terms, settings).best()
        else:
            fit = CentredRows(rows, last.frame.centers).fit(last.terms)
            if last.settled and _confirmed(fit, limit):
                break
            fit = sized(fit, min(limit, 12 + 2 * len(fit.terms)), settings)
        if fit.settled and set(fit.terms) == set(last.terms):
            break
        # The cap decides the size, by a wide margin, so more rows would only reshuffle equals.
        if wanted > CHOICE_ROWS and len(fit.terms) == limit > 0 and fit.weakest > _CLEAR:
            break
    return _found(centers.rounded(fit), settings)


def _has_more(rows: SearchRows, wanted: int, settings: PolynomialSettings) -> bool:
    """Whether there may be more rows than these, and a search could afford them."""
    most = _USUAL_ROWS if settings.thorough else _USUAL_ROWS // 4
    affordable = wanted < most and rows.n_candidates * wanted <= SCAN_BUDGET // 4
    return rows.n_rows >= wanted and affordable


def _confirmed(fit: MonomialFit, limit: int) -> bool:
    """Whether a quick look finds nothing to change. Sensors far from zero need a full one."""
    if not fit.settled or fit.frame.rows.far.any():
        return False
    return select(fit, likeliest(fit), limit) is fit


def _abandoned(fit: MonomialFit, settings: PolynomialSettings) -> Found:
    """What was found so far. It is never the final answer, so nothing more is spent on it."""
    return replace(_found(fit, replace(settings, refine=False)), abandoned=True)


def _found(fit: MonomialFit, settings: PolynomialSettings) -> Found:
    """The final choice of size, in a table that also shows the next few terms."""
    spare: list[Term] = []
    if settings.refine and settings.thorough:
        pool = StepwiseSelection(fit, propose(fit, Reach.NEAR) if fit.marginal else nearest(fit))
        spare = [pool.terms[-1] for _ in range(3) if pool.add()]
    ladder = choose_size(fit, settings, settings.term_limit, spare)
    if settings.refine and settings.eps is None and not fit.settled:
        ladder = no_worse_than_linear(fit, ladder, settings)
    terms = in_order(ladder.terms[: ladder.chosen])
    used = np.zeros_like(fit.frame.centers)
    used[variables_of(terms)] = fit.frame.centers[variables_of(terms)]
    doubtful = fit.marginal and any(len(term) > 1 for term in fit.terms)
    return Found(terms, used, ladder, fit.frame.rows.n_rows, doubtful)
