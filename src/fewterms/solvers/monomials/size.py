"""How many of a fit's terms to keep.

Terms are ordered by backward elimination, so that each size is a model. Without ``eps``, a size
must pass two tests.

Significance, by the `evidence` for it, which allows for noise that drifts.

Held-out error. Each of five stretches of consecutive rows is predicted from the other four.
"""

from dataclasses import dataclass

import numpy as np

from fewterms.arrays import TINY, Floats
from fewterms.held_out import N_STRETCHES, as_good
from fewterms.solvers.evidence import evidence_between, stretch_errors, unbeaten_size
from fewterms.solvers.monomials.frame import MonomialFit
from fewterms.solvers.monomials.pool import StepwiseSelection
from fewterms.solvers.monomials.settings import MAX_TERMS, PolynomialSettings
from fewterms.solvers.monomials.terms import Term, in_order

_PRICE = 1e-3  # share of the held-out squared error that a term must save at least
_MOST_PRICE = 0.015
_MOST_FORGONE = 0.05  # share of the held-out squared error, however uncertain that is
_CHANCE = 0.01  # that noise passes the linear fit's F test
CLEARLY = 1.1  # times the linear fit's held-out RMSE, which no default fit may exceed
BEYOND_LUCK = 1.6  # the same, where the linear fit fails that test and may only have been lucky


@dataclass(frozen=True)
class Ladder:
    """Nested models: the one of size k has the first k terms. Errors are RMS, in y's units."""

    terms: list[Term]
    fitted: Floats
    held_out: Floats
    chosen: int


def choose_size(
    fit: MonomialFit, settings: PolynomialSettings, limit: int, spare: list[Term] | None = None
) -> Ladder:
    """Choose at most ``limit`` terms of ``fit``. The ``spare`` terms only extend the table."""
    rows, n_found = fit.frame.rows, len(fit.terms)
    fit, residuals, errors = _nested(fit, spare or [])
    n_sizes = min(n_found, len(fit.terms)) + 1
    rss = np.vecdot(residuals, residuals)
    if settings.eps is None:
        # A user who sets a size wants the best model of it, so only plain noise is kept out.
        strict = settings.max_terms is None
        significant = _significant(fit, residuals[:n_sizes], strict)
        largest = min(significant, limit)
        # The terms were picked on all stretches, which flatters each by about what it overfits.
        overfit = np.log(errors[largest].sum() / (rss[largest] + rows.floor)) / max(largest, 1)
        price = max(_PRICE, min(float(overfit), _MOST_PRICE)) if strict else 0.0
        chosen = _paying(errors[: largest + 1], price)
    else:
        allowed = max(settings.eps**2 * rss[0], rows.floor)
        chosen = min(int(np.argmax(rss - rss[n_sizes - 1] <= allowed)), limit)
    return _ladder(fit, residuals, errors, chosen)


def no_worse_than_linear(fit: MonomialFit, ladder: Ladder, settings: PolynomialSettings) -> Ladder:
    """The ladder or, if the linear fit clearly beats its choice, one that has the linear terms.

    Few rows can show that the inputs matter together, without proving it of any one among all the
    candidates. The linear fit is one hypothesis, fixed in advance, and needs no such proof.
    """
    rows = fit.frame.rows
    plain: list[Term] = [(variable,) for variable in rows.usable]
    limit = MAX_TERMS if settings.max_terms is settings.n_modes is None else settings.term_limit
    if not 0 < len(plain) <= min(limit, rows.n_rows // 2):
        return ladder
    linear = fit.frame.fit(plain)
    error = (
        rows.unit * (stretch_errors(linear.basis, linear.residual[None]).sum() / rows.n_rows) ** 0.5
    )
    own = ladder.held_out[ladder.chosen]
    if own <= CLEARLY * error or (own <= BEYOND_LUCK * error and not _explains(linear)):
        return ladder
    for terms in (in_order(plain + ladder.terms[: ladder.chosen]), plain):
        nested, residuals, errors = _nested(fit.frame.fit(terms), [])
        totals = errors.sum(axis=1)[: limit + 1]
        chosen = int(np.argmax(totals <= (1 + _MOST_FORGONE) * totals.min()))
        rival = _ladder(nested, residuals, errors, chosen)
        if rival.held_out[chosen] <= CLEARLY * error:
            break
    return min(ladder, rival, key=lambda each: each.held_out[each.chosen])


def _explains(linear: MonomialFit) -> bool:
    """Whether the fit beats the constant in an F test, with slow rows counted as fewer."""
    from scipy.special import betainc

    fitted = linear.along[1:] @ linear.basis[1:]
    memory = max(_memory(fitted) * _memory(fitted + linear.residual), 0.0)
    n_terms = len(linear.terms)
    free = len(fitted) * (1 - memory) / (1 + memory) - 1 - n_terms
    left = linear.rss / (linear.rss + fitted @ fitted + TINY)
    return bool(free > 0 and betainc(free / 2, n_terms / 2, left) < _CHANCE)


def _memory(values: Floats) -> float:
    """The correlation of centred values with their predecessors."""
    return float(values[1:] @ values[:-1] / (values @ values + TINY))


def _nested(fit: MonomialFit, spare: list[Term]) -> tuple[MonomialFit, Floats, Floats]:
    """The fit in the order of elimination, and each size's residual and held-out errors."""
    pool = StepwiseSelection(fit)
    terms = [pool.drop() for _ in fit.terms][::-1]
    fit = fit.frame.fit(terms + spare) if spare else fit.reordered(terms)
    residuals = np.empty_like(fit.basis)
    residuals[-1] = fit.residual
    for size in range(len(fit.terms), 0, -1):
        np.add(residuals[size], fit.along[size] * fit.basis[size], out=residuals[size - 1])
    return fit, residuals, stretch_errors(fit.basis, residuals) + fit.frame.rows.floor / N_STRETCHES


def _ladder(fit: MonomialFit, residuals: Floats, errors: Floats, chosen: int) -> Ladder:
    rows, squares = fit.frame.rows, np.array([np.vecdot(residuals, residuals), errors.sum(axis=1)])
    fitted, held_out = rows.unit * np.sqrt(squares / rows.n_rows)
    return Ladder(fit.terms, fitted, held_out, chosen)


def _paying(errors: Floats, price: float) -> int:
    """The smallest size whose held-out error can't be told from the best."""
    logs = np.log(errors) + price * np.arange(len(errors))[:, None]
    excess = logs - logs[logs.mean(axis=1).argmin()]
    # An excess that is nowhere negative is at least its standard error, and must not pass.
    return int(np.argmax(as_good(excess, slack=0.8, most=_MOST_FORGONE)))


def _significant(fit: MonomialFit, residuals: Floats, strict: bool) -> int:
    """The smallest size that no larger one beats significantly."""
    rows, size = fit.frame.rows, len(residuals)
    if size == 1:
        return 0
    costs = np.array([rows.costs[len(term)] for term in fit.terms[: size - 1]])
    if strict:
        costs *= _inflation(fit.basis[:size], residuals[-1])
    return unbeaten_size(evidence_between(residuals, fit.basis, rows.floor), costs)


def _inflation(basis: Floats, residual: Floats) -> Floats:
    """For each term, how much noisier than average the rows are on which it is large (HC3)."""
    squares = np.square(basis)
    noise = np.square(residual / (1 - squares.sum(axis=0).clip(max=0.99)))
    inflation: Floats = np.maximum(squares[1:] @ noise / (noise.mean() + 1e-300), 1)
    return inflation
