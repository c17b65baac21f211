"""Search raw monomials and those about the means, and choose between the results.

Most laws are shortest about zero. A law of deviations is shortest about other centres, and raw
terms reach it only by cancelling, if at all. The second search is left out where it can't pay.
"""

from functools import cached_property
from operator import attrgetter

import numpy as np

from fewterms.arrays import Bools
from fewterms.solvers.monomials import centers
from fewterms.solvers.monomials.frame import CentredRows, MonomialFit
from fewterms.solvers.monomials.proposals import scanned
from fewterms.solvers.monomials.rounds import sized
from fewterms.solvers.monomials.rows import SearchRows
from fewterms.solvers.monomials.settings import MAX_TERMS, PolynomialSettings
from fewterms.solvers.monomials.terms import Term, variables_of

_NEARLY = 0.75  # of what significance takes, for a term that is fitted without its companions
_CANCELLING = 30.0  # terms cancel if they swing this many times more than their sum

_score = attrgetter("score")


class Starts:
    """A search about zero that starts from ``terms``, and one about the means, each if needed.

    A ``hasty`` search about zero ends at the first fit that is settled.
    """

    def __init__(
        self, rows: SearchRows, terms: list[Term], settings: PolynomialSettings, hasty: bool = False
    ) -> None:
        self._rows, self._terms, self._settings, self._hasty = rows, terms, settings, hasty
        self._offset = np.abs(rows.mean) > rows.std / 2
        self._offset[list(rows.on_off)] = False
        self._any_far = (self._offset & rows.far).any()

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
        return min(raw, sized(expanded, limit, settings), key=_score)

    @cached_property
    def _needs_both(self) -> bool:
        return bool(self._any_far or (self._offset.any() and _may_need_centres(self._raw)))

    @cached_property
    def _raw(self) -> MonomialFit:
        start = CentredRows(self._rows, np.zeros(len(self._offset))).fit(self._terms)
        return sized(start, self._settings.term_limit, self._settings, self._hasty)

    @cached_property
    def _centred(self) -> MonomialFit:
        frame = CentredRows(self._rows, np.where(self._offset, self._rows.mean, 0.0))
        start = frame.fit(self._terms if self._settings.center is True else [])
        return sized(start, self._settings.term_limit, self._settings)


def _may_need_centres(raw: MonomialFit) -> bool:
    """Whether the terms only imitate a law, multiply one out, or miss a product of deviations."""
    if raw.marginal or centers.count_avoidable(raw) > 1:
        return True
    if raw.settled:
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
    zeroed = centers.zeroed(centred, limit, ~(offset & rows.far) if cancels else offset)
    if not (cancels or _has_centres(zeroed)) and set(zeroed.terms) == set(raw.terms):
        return raw
    centred = centred if zeroed is centred else sized(zeroed, limit, settings)
    clearly = rows.costs[-1] * _has_centres(centred)
    return centred if cancels or centred.score + clearly < raw.score else raw


def _has_centres(fit: MonomialFit) -> bool:
    return bool(fit.frame.centers[variables_of(fit.terms)].any())


def _cancels(fit: MonomialFit) -> bool:
    """Whether the terms swing far more than their sum, which hides their meaning."""
    swings = np.abs(fit.scaled_coefs()[1:]) * np.linalg.norm(fit.factor[1:, 1:], axis=0)
    return bool(swings.sum() > _CANCELLING * np.linalg.norm(fit.along[1:]))
