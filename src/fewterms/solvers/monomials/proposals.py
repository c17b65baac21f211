"""Candidates that might improve a fit, with the model projected out of them.

Cheap rankings propose; each proposal is then evaluated and projected explicitly. No norm is
downdated, so sensors far from zero cost no more digits than they must.
"""

from dataclasses import dataclass
from enum import IntEnum
from itertools import combinations_with_replacement

import numpy as np
from scipy.linalg import blas

from fewterms.arrays import TINY, Floats
from fewterms.solvers.monomials.frame import MonomialFit
from fewterms.solvers.monomials.rows import RESOLUTION
from fewterms.solvers.monomials.scan import top
from fewterms.solvers.monomials.terms import Term, in_order, parents_of, variables_of

FEW_CANDIDATES = 256  # up to here, ranking costs more than proposing them all
_N_PROBES = 11
_TWIN, _MOST_TWINS = 0.95, 2  # the correlation of redundant sensors, and how many to try for each


class Reach(IntEnum):
    """How far to look for proposals. Each includes the model's neighbours."""

    NEAR = 0  # terms of the model with one factor added, removed or exchanged
    SCAN = 1  # all monomials of standardised variables, which shows terms that are new in kind
    DEEP = 2  # all monomials with the model projected out, which shows what its terms imitate


@dataclass(frozen=True)
class Proposals:
    """Terms outside a model. Their values are ``inside @ fit.basis + outside``."""

    terms: list[Term]
    inside: Floats
    outside: Floats


def propose(fit: MonomialFit, reach: Reach) -> Proposals:
    """The most promising terms to add to ``fit``, or to exchange for one of its terms."""
    rows = fit.frame.rows
    if fit.exact:
        return simpler(fit)
    if rows.n_candidates <= FEW_CANDIDATES:
        degrees = range(1, rows.degree + 1)
        return project(
            fit, [t for d in degrees for t in combinations_with_replacement(rows.usable, d)]
        )
    terms: list[Term] = []
    if reach is Reach.SCAN:
        terms = scanned(fit, 32)
        terms += parents_of(terms[:8])
    elif reach is Reach.DEEP:
        probes = np.random.default_rng(len(fit.terms)).standard_normal((_N_PROBES, rows.n_rows))
        probes -= probes @ fit.basis.T @ fit.basis
        terms = _of_usable(fit, fit.frame.scanner.best(fit.residual, 256, probes))
    terms += _neighbours(fit, 100 + 6 * len(fit.terms))
    if not fit.marginal:  # a marginal fit has more to gain, and goes on to a deep scan
        terms += _with_twins(fit)
    return _shortlist(fit, project(fit, terms), 48 + 2 * len(fit.terms))


def scanned(fit: MonomialFit, count: int) -> list[Term]:
    """The monomials of standardised variables that are most aligned with the fit's residual."""
    return _of_usable(fit, fit.frame.rows.scanner.best(fit.residual, count))


def likeliest(fit: MonomialFit) -> Proposals:
    """A few proposals of each kind, to confirm that a fit misses nothing."""
    if fit.exact or fit.frame.rows.n_candidates <= FEW_CANDIDATES:
        return propose(fit, Reach.SCAN)
    return project(fit, scanned(fit, 6) + _neighbours(fit, 18) + _with_twins(fit))


def nearest(fit: MonomialFit) -> Proposals:
    """A few of the model's neighbours, for when nothing is expected of them."""
    return project(fit, [] if fit.exact else _neighbours(fit, 12))


def simpler(fit: MonomialFit) -> Proposals:
    """The model's terms, each less one factor."""
    return project(fit, list(parents_of(fit.terms)))


def project(fit: MonomialFit, terms: list[Term]) -> Proposals:
    """Those of ``terms`` that the model doesn't span, as proposals."""
    rows = fit.frame.rows
    terms = in_order(set(map(rows.simplified, terms) if rows.on_off else terms) - {(), *fit.terms})
    outside = fit.frame.values(terms)
    inside = outside @ fit.basis.T
    if terms:
        blas.dgemm(-1.0, fit.basis.T, inside.T, 1.0, outside.T, overwrite_c=True)
    new = _squares(outside) > RESOLUTION**2 * _squares(inside)
    proposals = Proposals(terms, inside, outside)
    return proposals if new.all() else _subset(proposals, np.flatnonzero(new).tolist())


def _of_usable(fit: MonomialFit, terms: list[Term]) -> list[Term]:
    """A scanner's terms, which number the usable variables alone, in the numbers of all."""
    return [tuple(fit.frame.rows.usable[i] for i in term) for term in terms]


def _neighbours(fit: MonomialFit, count: int) -> list[Term]:
    """The model's terms less one factor, and the best of those and the terms times one more."""
    rows = fit.frame.rows
    growing = (term for term in fit.terms if len(term) < rows.degree)
    parents = in_order({(), *parents_of(fit.terms), *growing})
    n_usable = len(rows.usable)
    chosen = np.arange(len(parents) * n_usable)
    if len(chosen) > count:
        values = fit.frame.values(parents)
        singles = (values / np.sqrt(_squares(values) + TINY)[:, None]).astype(np.float32)
        unit = (fit.residual / np.sqrt(fit.rss)).astype(np.float32)
        aligned = (singles * unit) @ rows.standard.T
        norms = np.square(singles) @ np.square(rows.standard).T
        chosen = top((np.square(aligned) / (norms + 1e-30)).ravel(), count)
    pairs = zip(*(part.tolist() for part in np.divmod(chosen, n_usable)), strict=True)
    return parents + [tuple(sorted(parents[p] + (rows.usable[v],))) for p, v in pairs]


def _with_twins(fit: MonomialFit) -> list[Term]:
    """The model's terms with one factor read from a redundant sensor.

    The residual says little of them, since the model nearly spans them.
    """
    rows, used = fit.frame.rows, set(variables_of(fit.terms))
    places = [i for i, v in enumerate(rows.usable) if v in used]
    correlations = np.abs(rows.standard[places] @ rows.standard.T) / rows.n_rows
    twins = {
        rows.usable[place]: [rows.usable[i] for i in top(own, 1 + _MOST_TWINS) if own[i] > _TWIN]
        for place, own in zip(places, correlations, strict=True)
    }
    return [
        tuple(sorted((*term[:i], twin, *term[i + 1 :])))
        for term in fit.terms
        for i, v in enumerate(term)
        for twin in twins.get(v, ())
    ]


def _shortlist(fit: MonomialFit, proposals: Proposals, count: int) -> Proposals:
    """Half that gain most when added, and half that gain most in an exchange."""
    if len(proposals.terms) <= count:
        return proposals
    aligned, norms = proposals.outside @ fit.residual, _squares(proposals.outside)
    gains = aligned**2 / norms
    if fit.terms:
        shared, lost = proposals.inside @ fit.duals.T, fit.duals @ fit.along
        regained = (aligned[:, None] + shared * lost) ** 2 / (norms[:, None] + shared**2)
        best_added = top(gains, count // 2)
        gains = (regained - lost**2).max(axis=1)
        gains[best_added] = np.inf
    return _subset(proposals, sorted(top(gains, count).tolist()))


def _subset(proposals: Proposals, kept: list[int]) -> Proposals:
    terms = [proposals.terms[i] for i in kept]
    return Proposals(terms, proposals.inside[kept], proposals.outside[kept])


def _squares(values: Floats) -> Floats:
    squares: Floats = np.vecdot(values, values)
    return squares
