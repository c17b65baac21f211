"""Merge the levels of a category that act alike, and list the few rather than the many.

Greedy steps reach a group of levels by a detour, such as all but two of them and then eight more
taken back one by one. The terms that differ only in their levels give each level a coefficient, and
the groups are read afresh from those.
"""

from collections.abc import Iterator
from functools import lru_cache
from math import log

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.factors.category import Category
from fewterms.solvers.shapes.fit import Product, ShapeFit

_LEVEL = 0.02  # the price of listing a level, as a share of a term's: it only settles ties


def regrouped(fit: ShapeFit, price: float) -> ShapeFit:
    """The fit with other groups of levels, wherever that is shorter at less than a term's price."""
    for variable in {factor.variable for factor in fit.factors if isinstance(factor, Category)}:
        for rest in dict.fromkeys(_parted(term, variable)[1] for term in fit.terms):
            rivals = [
                fit.with_terms(terms)
                for terms in _rewritten(fit, variable, rest, price)
                if len(terms) <= len(fit.terms) and set(terms) != set(fit.terms)
            ]
            fit = min([fit, *rivals], key=lambda each: _score(each, price)) if rivals else fit
    return fit


def _rewritten(
    fit: ShapeFit, variable: int, rest: Product, price: float
) -> Iterator[list[Product]]:
    """Other ways to write the terms that are ``rest``, alone or times some of these levels."""
    parts = [_parted(term, variable) for term in fit.terms]
    family = [
        (own, coef)
        for (own, other), coef in zip(parts, fit.coefs[1:], strict=True)
        if other == rest
    ]
    if not any(own for own, _ in family):
        return
    others = [term for term, (_, other) in zip(fit.terms, parts, strict=True) if other != rest]
    codes = np.array(levels := fit.aim.rows.columns[variable].codes)
    effects = np.array(
        [sum(c for own, c in family if not own or code in own.codes) for code in levels], float
    )
    squares = np.square(fit.products([rest])[0])
    masses = np.bincount(fit.aim.rows.X[variable].astype(np.intp).clip(-1) + 1, squares)[codes + 1]
    groups = _merged(effects, masses, price * max(fit.loss, fit.aim.floor))

    def apart_from(base: list[int]) -> list[Product]:
        listed = (tuple(sorted(codes[group].tolist())) for group in groups if group != base)
        return [(*rest, Category(variable, levels)) for levels in listed]

    yield [*others, *filter(None, [rest]), *apart_from(max(groups, key=len))]
    if rest:  # one group may have no such effect at all
        yield [*others, *apart_from(min(groups, key=lambda group: abs(effects[group].mean())))]


def _merged(effects: Floats, weights: Floats, allowed: float) -> list[list[int]]:
    """The levels in groups. Neighbours are merged while that adds less than this to the loss."""
    order = np.argsort(effects, kind="stable").tolist()
    groups, means, masses = (
        [[i] for i in order],
        effects[order].tolist(),
        (weights[order] + 1e-30).tolist(),
    )
    while len(groups) > 1:
        cost, i = min(
            ((means[i + 1] - means[i]) ** 2 / (1 / masses[i] + 1 / masses[i + 1]), i)
            for i in range(len(groups) - 1)
        )
        if cost > allowed:
            break
        masses[i] += (mass := masses.pop(i + 1))
        means[i] += (means.pop(i + 1) - means[i]) * mass / masses[i]
        groups[i] += groups.pop(i + 1)
    return groups


def _score(fit: ShapeFit, price: float) -> float:
    n_listed = sum(len(f.codes) for term in fit.terms for f in term if isinstance(f, Category))
    return log(max(fit.loss, fit.aim.floor)) + price * (len(fit.terms) + _LEVEL * n_listed)


@lru_cache(maxsize=256)
def _parted(term: Product, variable: int) -> tuple[Category | None, Product]:
    """The term's levels of this variable, if it has any, and its other factors in a fixed order."""
    own = next((f for f in term if isinstance(f, Category) and f.variable == variable), None)
    return own, tuple(sorted((factor for factor in term if factor != own), key=repr))
