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
from functools import cached_property

import numpy as np

from fewterms.arrays import Bools, Floats
from fewterms.solvers.autocorrelation import persists
from fewterms.solvers.monomials import centers
from fewterms.solvers.monomials.frame import CentredRows, MonomialFit
from fewterms.solvers.monomials.pool import StepwiseSelection
from fewterms.solvers.monomials.proposals import Reach, likeliest, nearest, propose, scanned
from fewterms.solvers.monomials.rounds import improve, select, simplify
from fewterms.solvers.monomials.rows import SearchRows
from fewterms.solvers.monomials.settings import MAX_TERMS, PolynomialSettings
from fewterms.solvers.monomials.size import Ladder, choose_size, no_worse_than_linear
from fewterms.solvers.monomials.terms import Term, in_order, variables_of
from fewterms.solvers.monomials.windows import fit_pooled

FIRST_ROWS = 512
_CHOICE_ROWS = 2048  # raw and centred terms compete up to this many rows
_USUAL_ROWS = 2**15  # here, significance and the price of a term ask for about the same gain
SCAN_BUDGET = 10**12  # candidates times rows
_UNSEEN = 1e-5  # share of the target's variance that a term may have and still be overlooked
_CLEAR = 3.0  # a term is beyond doubt if it gains this many times what significance takes
_NEARLY = 0.75  # of what significance takes, for a term that is fitted without its companions
_CANCELLING = 30.0  # terms cancel if they swing this many times more than their sum
_FAR = 10.0  # standard deviations from zero at which a sensor's powers look much alike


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
    starts = _Starts(rows, pooled, settings, hasty=rows.n_rows >= wanted == FIRST_ROWS)

    def gives_up(fit: MonomialFit) -> bool:
        return bool(hopeless and _has_more(rows, wanted) and not _settled(fit) and hopeless(fit))

    if hopeless and gives_up(starts.closest):
        return _abandoned(starts.closest, settings)
    fit = starts.best()
    while _has_more(rows, wanted):
        wanted *= 4
        last, rows = fit, draw(wanted)
        if settings.thorough and wanted <= _CHOICE_ROWS and not _settled(last):
            fit = _Starts(rows, last.terms, settings).best()
        else:
            fit = CentredRows(rows, last.frame.centers).fit(last.terms)
            if _settled(last) and _confirmed(fit, limit):
                break
            fit = _sized(fit, min(limit, 12 + 2 * len(fit.terms)), settings)
        if _settled(fit) and set(fit.terms) == set(last.terms):
            break
        # The cap decides the size, by a wide margin, so more rows would only reshuffle equals.
        if wanted > _CHOICE_ROWS and len(fit.terms) == limit > 0 and fit.weakest > _CLEAR:
            break
        if gives_up(fit):
            return _abandoned(fit, settings)
    return _found(centers.rounded(fit), settings)


def _has_more(rows: SearchRows, wanted: int) -> bool:
    """Whether there may be more rows than these, and a search could afford them."""
    affordable = wanted < _USUAL_ROWS and rows.n_candidates * wanted <= SCAN_BUDGET // 4
    return rows.n_rows >= wanted and affordable


class _Starts:
    """A search about zero that starts from ``terms``, and one about the means, each if needed."""

    def __init__(
        self, rows: SearchRows, terms: list[Term], settings: PolynomialSettings, hasty: bool = False
    ) -> None:
        self._rows, self._terms, self._settings, self._hasty = rows, terms, settings, hasty
        self._offset = np.abs(rows.mean) > rows.std / 2
        self._offset[list(rows.on_off)] = False
        self._any_far = (self._offset & _far(rows)).any()

    @cached_property
    def closest(self) -> MonomialFit:
        """A fit that is about as close as `best`, with less work, but may have more terms."""
        if self._any_far or self._settings.center is True:
            return self._centred
        return min(self._raw, self._centred, key=_score) if self._needs_both else self._raw

    def best(self) -> MonomialFit:
        """The better of the two."""
        settings, limit = self._settings, self._settings.term_limit
        if settings.center is True or not self._needs_both:
            return self.closest
        raw = self._raw
        if settings.center:
            return _raw_or_centred(raw, self._centred, self._offset, settings)
        expanded = raw.frame.fit(centers.multiplied_out(self._centred)[:MAX_TERMS])
        return min(raw, _sized(expanded, limit, settings), key=_score)

    @cached_property
    def _needs_both(self) -> bool:
        return bool(self._any_far or (self._offset.any() and _may_need_centres(self._raw)))

    @cached_property
    def _raw(self) -> MonomialFit:
        start = CentredRows(self._rows, np.zeros(len(self._offset))).fit(self._terms)
        return _sized(start, self._settings.term_limit, self._settings, self._hasty)

    @cached_property
    def _centred(self) -> MonomialFit:
        frame = CentredRows(self._rows, np.where(self._offset, self._rows.mean, 0.0))
        start = frame.fit(self._terms if self._settings.center is True else [])
        return _sized(start, self._settings.term_limit, self._settings)


def _may_need_centres(raw: MonomialFit) -> bool:
    """Whether the terms only imitate a law, multiply one out, or miss a product of deviations."""
    if raw.marginal or centers.count_avoidable(raw) > 1:
        return True
    if _settled(raw):
        return False
    rows = raw.frame.rows
    values = CentredRows(rows, rows.mean).values(scanned(raw, 1))
    gains = np.square(values @ raw.residual) / np.vecdot(values, values)
    return bool((gains * rows.n_rows > _NEARLY * rows.costs[-1] * raw.rss).any())


def _raw_or_centred(
    raw: MonomialFit, centred: MonomialFit, offset: Bools, settings: PolynomialSettings
) -> MonomialFit:
    """The raw fit, unless the centred one, with as few centres as it can, is clearly better."""
    rows, limit = raw.frame.rows, settings.term_limit
    if not centred.marginal:  # a law about a round centre needs more terms about the mean
        centred = min(centred, centers.rounded(centred), key=lambda fit: len(fit.terms))
    cancels = raw.marginal and _cancels(raw)  # its terms only make up for the missing centres
    zeroed = centers.zeroed(centred, limit, ~(offset & _far(rows)) if cancels else offset)
    if not (cancels or _has_centres(zeroed)) and set(zeroed.terms) == set(raw.terms):
        return raw
    centred = centred if zeroed is centred else _sized(zeroed, limit, settings)
    clearly = rows.costs[-1] * _has_centres(centred)
    return centred if cancels or centred.score + clearly < raw.score else raw


def _has_centres(fit: MonomialFit) -> bool:
    return bool(fit.frame.centers[variables_of(fit.terms)].any())


def _sized(
    fit: MonomialFit, limit: int, settings: PolynomialSettings, hasty: bool = False
) -> MonomialFit:
    """Improve the fit; then, while some of its terms aren't real, improve it with fewer."""
    # A law of `limit` terms is often reached only through a longer one that imitates it.
    few_rows = fit.frame.rows.n_rows <= _CHOICE_ROWS
    room = min(limit, 20 if few_rows else 4)
    farthest = Reach.DEEP if few_rows or settings.thorough else Reach.NEAR
    negligible = 1e-3 if settings.thorough else 1e-2
    fit = improve(fit, limit + room, farthest, negligible, _settled if hasty else None)
    if not fit.marginal and _far(fit.frame.rows)[variables_of(fit.terms)].any():
        fit = simplify(fit, len(fit.terms))
    clear = _settled(fit) or not (fit.marginal or persists(fit.residual))
    if settings.eps is not None or (len(fit.terms) <= limit and clear):
        return fit
    while True:
        ladder = choose_size(fit, settings, limit)
        if ladder.chosen == len(fit.terms):
            return fit
        fit = improve(fit, ladder.chosen, Reach.NEAR, negligible)


def _score(fit: MonomialFit) -> float:
    return fit.score


def _far(rows: SearchRows) -> Bools:
    return np.asarray(np.abs(rows.mean) > _FAR * rows.std)


def _cancels(fit: MonomialFit) -> bool:
    """Whether the terms swing far more than their sum, which hides their meaning."""
    swings = np.abs(fit.scaled_coefs()[1:]) * np.linalg.norm(fit.factor[1:, 1:], axis=0)
    return bool(swings.sum() > _CANCELLING * np.linalg.norm(fit.along[1:]))


def _settled(fit: MonomialFit) -> bool:
    """Whether the terms are beyond doubt, and any that these rows can't show is negligible."""
    rows = fit.frame.rows
    total = fit.rss + float(fit.along[1:] @ fit.along[1:])
    overlooked = rows.costs[-1] * fit.rss / rows.n_rows
    return fit.exact or (not fit.marginal and overlooked <= _UNSEEN * total)


def _confirmed(fit: MonomialFit, limit: int) -> bool:
    """Whether a quick look finds nothing to change. Sensors far from zero need a full one."""
    if not _settled(fit) or _far(fit.frame.rows).any():
        return False
    return select(fit, likeliest(fit), limit) is fit


def _abandoned(fit: MonomialFit, settings: PolynomialSettings) -> Found:
    """What was found so far. It is never the final answer, so nothing more is spent on it."""
    return replace(_found(fit, replace(settings, refine=False)), abandoned=True)


def _found(fit: MonomialFit, settings: PolynomialSettings) -> Found:
    """The final choice of size, in a table that also shows the next few terms."""
    spare: list[Term] = []
    if settings.refine:
        pool = StepwiseSelection(fit, propose(fit, Reach.NEAR) if fit.marginal else nearest(fit))
        spare = [pool.terms[-1] for _ in range(3) if pool.add()]
    ladder = choose_size(fit, settings, settings.term_limit, spare)
    if settings.refine and settings.eps is None and not _settled(fit):
        ladder = no_worse_than_linear(fit, ladder, settings)
    terms = in_order(ladder.terms[: ladder.chosen])
    used = np.zeros_like(fit.frame.centers)
    used[variables_of(terms)] = fit.frame.centers[variables_of(terms)]
    doubtful = fit.marginal and any(len(term) > 1 for term in fit.terms)
    return Found(terms, used, ladder, fit.frame.rows.n_rows, doubtful)
