"""Rounds of proposing and selecting, which improve a fit until nothing does."""

from math import inf

from fewterms.solvers.autocorrelation import persists
from fewterms.solvers.monomials.frame import MonomialFit
from fewterms.solvers.monomials.pool import StepwiseSelection
from fewterms.solvers.monomials.proposals import FEW_CANDIDATES, Proposals, Reach, propose, simpler
from fewterms.solvers.monomials.settings import PolynomialSettings
from fewterms.solvers.monomials.size import choose_size
from fewterms.solvers.monomials.terms import Term, in_order, variables_of

CHOICE_ROWS = 2048  # raw and centred terms compete up to this many rows
_PATIENCE = 4  # additions that don't pay, in case they do together


def sized(
    fit: MonomialFit, limit: int, settings: PolynomialSettings, hasty: bool = False
) -> MonomialFit:
    """Improve the fit; then, while some of its terms aren't real, improve it with fewer."""
    few_rows = fit.frame.rows.n_rows <= CHOICE_ROWS
    # A law of `limit` terms is often reached only through a longer one that imitates it.
    room = min(limit, 20 if few_rows else 4)
    farthest = Reach.DEEP if few_rows or settings.thorough else Reach.NEAR
    negligible = 1e-3 if settings.thorough else 1e-2
    fit = improve(fit, limit + room, farthest, negligible, hasty)
    if not fit.marginal and fit.frame.rows.far[variables_of(fit.terms)].any():
        fit = simplify(fit, len(fit.terms))
    # Strong terms beside white noise pass every test of size.
    clear = fit.settled or not (fit.marginal or persists(fit.residual))
    if settings.eps is not None or (len(fit.terms) <= limit and clear):
        return fit
    while True:
        ladder = choose_size(fit, settings, limit)
        if ladder.chosen == len(fit.terms):
            return fit
        fit = improve(fit, ladder.chosen, Reach.NEAR, negligible)


def improve(
    fit: MonomialFit, max_terms: int, farthest: Reach, negligible: float, hasty: bool = False
) -> MonomialFit:
    """The best fit with at most ``max_terms`` terms that rounds starting from ``fit`` reach.

    A round that gains a ``negligible`` share of the residual sum of squares is not repeated.
    ``hasty`` rounds end at a settled fit, for a caller who will confirm it on more rows.
    """
    rows = fit.frame.rows
    sees_all = rows.n_candidates <= FEW_CANDIDATES
    reach = min(Reach.SCAN, farthest)
    while True:
        last, fit = fit, select(fit, propose(fit, reach), max_terms)
        if hasty and fit.settled:
            return fit
        gain = last.score - fit.score
        if len(last.terms) > max_terms or gain > negligible * rows.n_rows:
            if sees_all and fit.rss > 1e-4 * last.rss and len(fit.terms) < _room(len(last.terms)):
                return fit
            reach = Reach.NEAR if fit.rss < last.rss / 2 else min(Reach.SCAN, farthest)
        elif sees_all or fit.exact or reach == farthest:
            return fit
        elif reach is Reach.NEAR or fit.marginal:
            reach = Reach(reach + 1)
        else:
            return fit


def simplify(fit: MonomialFit, max_terms: int) -> MonomialFit:
    """Try all the terms' parents at once, and eliminate.

    A sensor that hardly moves can ride along in several terms whose errors cancel. Then no single
    exchange pays, though removing it from them all does.
    """
    pool = StepwiseSelection(fit, simpler(fit))
    while pool.add():
        pass
    return _better(fit, best_terms(pool, max_terms)[0], max_terms)


def select(fit: MonomialFit, proposals: Proposals | None, max_terms: int) -> MonomialFit:
    """The best fit that stepping among these terms finds, or ``fit`` if none is better."""
    return _better(fit, best_terms(StepwiseSelection(fit, proposals), max_terms)[0], max_terms)


def _better(fit: MonomialFit, chosen: list[Term], max_terms: int) -> MonomialFit:
    if set(chosen) == set(fit.terms):
        return fit
    # The pool's scores carry its rounding errors, so a new fit has the last word.
    better = fit.frame.fit(in_order(chosen))
    return better if better.score < fit.score or len(fit.terms) > max_terms else fit


def best_terms(pool: StepwiseSelection, max_terms: int) -> tuple[list[Term], float]:
    """The terms and score of the best model on a walk that adds too many terms and drops again."""
    best: list[Term] = []
    lowest = inf

    def record() -> bool:
        nonlocal best, lowest
        score = pool.score if pool.size <= max_terms else inf
        if improved := score < lowest - 1e-3:
            best, lowest = pool.terms, score
        return improved

    record()
    limit = min(_room(pool.size), max_terms + _PATIENCE)
    misses = 0
    while misses < _PATIENCE and pool.size < limit and pool.add():
        misses = 0 if record() else misses + 1
    while pool.size:
        pool.exchange()
        if not record() and pool.size < len(best):
            break
        pool.drop()
        record()
    return best, lowest


def _room(n_terms: int) -> int:
    """How many terms a model may grow to before it gets new proposals."""
    return 12 + n_terms * 3 // 2
