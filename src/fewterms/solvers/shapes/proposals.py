"""New terms for a fit: each is a parent, which is part of the fit, times one factor of a library.

One matrix product ranks them all against the residual. The best are then projected against all
that the fit could do by moving its own numbers, and judged by leave-one-out error. New terms are
picked among those on their Gram matrix, which takes no further pass over the rows.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice, pairwise
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.factors.category import Category
from fewterms.formula.factors.centred import Centred
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Shape
from fewterms.solvers.shapes.fit import Product, ShapeFit
from fewterms.solvers.shapes.jumps import Jumps
from fewterms.solvers.shapes.monotone import BARRED, FREE, needed_sign
from fewterms.solvers.shapes.rows import Sampled, ShapeRows
from fewterms.solvers.shapes.settings import SHAPES

_N_RANKED, _N_JUDGED = 140, 80
_SUPPORT = 8.0  # a gain that rests on this many rows counts half
_FOR_NUMBER, _FOR_FACTOR = 0.93, 0.83  # what a gain counts for, with each of these that it needs
_FOR_SIBLING = 0.6  # the same in the ranking, with each better factor of its parent and input
_NORM_ROWS = 512  # a ranking needs a candidate's norm only roughly
_LEAST_NEW = 3e-5  # the share of a candidate's square that must be new, to be more than rounding
_LEAST_GAIN = 0.05  # the share of a round's best gain that a further term must bring
_PLAIN: tuple[type[Shape], ...] = (Centred, Category)
_N_GROUPINGS = 6  # parents for which a column's categories are split in two


class Library:
    """Every factor that the columns propose, with its scaled values in single precision."""

    def __init__(self, rows: ShapeRows, hints: Sequence[Product]) -> None:
        settings = rows.settings
        kinds = [*_PLAIN, *(SHAPES[name] for name in settings.shapes)]
        self.factors: list[Shape] = [
            factor
            for column in rows.columns
            if column.n_values > 1
            for kind in (kinds if rows.may_bend(column) else _PLAIN)
            for factor in kind.proposals(column)
        ]
        variables = np.array([factor.variable for factor in self.factors])
        self.spans = list(pairwise(np.flatnonzero(np.diff(variables, prepend=-1, append=-1))))
        self.values = np.empty((len(self.factors), rows.X.shape[1]), np.float32)
        for start, stop in self.spans:
            x = rows.rounded[self.factors[start].variable]
            values = np.array([factor.values(x) for factor in self.factors[start:stop]])
            real = values[:, : rows.n_real]
            scales = np.maximum(real.max(axis=1), -real.min(axis=1))
            scales[scales == 0] = 1  # a hinge between two values that round alike
            np.multiply(values, 1 / scales[:, None], out=self.values[start:stop])
        # This rounds tiny values to zero. Their products would be subnormal, and so very slow.
        self.values += 1
        self.values -= 1
        self.stride = -(-rows.X.shape[1] // _NORM_ROWS)
        self.thinned = np.ascontiguousarray(self.values[:, :: self.stride])
        self.squares = np.square(self.thinned)
        self.plain = [i for i, f in enumerate(self.factors) if isinstance(f, _PLAIN)]
        self.merits = np.array([_merit((factor,)) for factor in self.factors], np.float32)
        self.jumps = Jumps(rows)
        self.hints = list(hints)
        self.hinted = np.ones((len(hints), rows.X.shape[1]), np.float32)
        for row, hint in zip(self.hinted, hints, strict=True):
            for factor in hint:
                row *= Sampled(factor, rows, np.float32).values

    def lookalikes(self, variable: int, values: Any, centred: bool) -> list[Shape]:
        """A variable's factor of each kind and trend that is most like these values, best first."""
        own = [i for i, factor in enumerate(self.factors) if factor.variable == variable]
        others = self.values[own, : len(values)]
        shifting = np.array([[centred or self.factors[i].only_shifts] for i in own])
        others = others - shifting * others.mean(axis=1, keepdims=True)
        missed = np.where(shifting[:, 0], values.var() * len(values), values @ values)
        missed -= (others @ values) ** 2 / (np.vecdot(others, others) + 1e-30)
        best: dict[tuple[type, int], Shape] = {}
        for factor in (self.factors[own[i]] for i in missed.argsort()):
            best.setdefault((type(factor), factor.trend), factor)
        return sorted(best.values(), key=lambda factor: len(factor.free) > 1)


def best_additions(fit: ShapeFit, library: Library, residual: Floats, count: int) -> list[Product]:
    """Up to ``count`` terms that best explain the residual."""
    basis, ridge = fit.tangent.basis, np.float32(fit.aim.ridge + 1e-30)
    left = (residual / fit.loss**0.5).astype(np.float32)
    left -= basis @ left @ basis
    terms, values = _shortlist(fit, library, left)
    inside, squares, aligned = values @ basis.T, np.vecdot(values, values), values @ left
    norms = squares - np.vecdot(inside, inside)
    merits = np.array([_merit(term) for term in terms]) * (norms > _LEAST_NEW * squares)
    directions = fit.aim.rows.settings.directions
    signs = np.array([needed_sign(t, directions) if directions else FREE for t in terms])
    gains = aligned**2 / (np.abs(norms) + ridge) * merits * _allowed(signs, aligned)
    best = np.argsort(-gains)[: min(_N_JUDGED, np.count_nonzero(gains))]
    values, inside, aligned, signs = values[best], inside[best], aligned[best], signs[best]
    gram = (values @ values.T - inside @ inside.T).astype(np.float64)
    values -= inside @ basis
    values /= np.sqrt(norms[best, None] + ridge)
    merits = merits[best] * _trust(values, left, fit.tangent.leverages, fit.aim.rows.n_real)
    gram.flat[:: len(gram) + 1] += ridge
    picks = _picks(gram, aligned, merits, signs, _LEAST_NEW * squares[best] + ridge)
    return [terms[best[j]] for j in islice(picks, min(count, len(best)))]


def _picks(gram: Floats, aligned: Any, merits: Any, signs: Any, least: Any) -> Iterator[int]:
    """Candidates in the order of what each adds to those before it, while that is worth having."""
    most = 0.0
    while True:
        sizes = np.where(gram.diagonal() > least, gram.diagonal(), np.inf)
        gains = aligned**2 / sizes * merits * _allowed(signs, aligned)
        j = int(gains.argmax())
        if not gains[j] > _LEAST_GAIN * (most := max(most, gains[j])):
            return
        yield j
        across = gram[j] / gram[j, j]
        aligned, gram = aligned - aligned[j] * across, gram - gram[j, :, None] * across


def _allowed(signs: Any, aligned: Any) -> Any:
    """Whether candidates would get a coefficient of the sign that they need."""
    return (signs != BARRED) & (signs * aligned >= 0)


def _needed_signs(parents: list[Product], library: Library, directions: Mapping[int, int]) -> Any:
    """`needed_sign` of each parent times each factor, of which only a few sorts differ in it."""
    sorts = [(directions.get(f.variable), f.trend, f.signed) for f in library.factors]
    examples = dict(zip(sorts, library.factors, strict=True))
    signs = {
        sort: [needed_sign((*p, f), directions) for p in parents] for sort, f in examples.items()
    }
    return np.array([signs[sort] for sort in sorts]).T


def _trust(units: Any, residual: Any, leverages: Any, n_real: int) -> Any:
    """The share of each direction's gain that holds when a row is left out, less if few rows gain.

    The support is the robust score statistic, which can't exceed the number of rows that gain.
    """
    along, squares = units @ residual, np.square(units)
    squares[:, n_real:] = 0
    before = np.square(residual / (1 - leverages))
    chance = squares @ before
    after = residual - along[:, None] * units
    after /= np.maximum(np.subtract(1 - leverages, squares, squares), 0.02, out=squares)
    return (before.sum() - np.vecdot(after, after)) / (along**2 + _SUPPORT * chance + 1e-30)


def _merit(term: Product) -> float:
    """What a term's gain counts for. Of two that gain alike, the simpler is taken."""
    numbers = 0 if isinstance(term[-1], _PLAIN) else max(len(term[-1].free), 1)
    return _FOR_NUMBER**numbers * _FOR_FACTOR ** (len(term) - 1)


def _shortlist(fit: ShapeFit, library: Library, residual: Any) -> tuple[list[Product], Any]:
    """The products that rank best, and others that are cheap to try, with their weighted values."""
    growing = (term for term in fit.terms if len(term) < fit.aim.rows.settings.degree)
    shorter = (term[:i] + term[i + 1 :] for term in fit.terms for i in range(len(term)))
    parents = list(dict.fromkeys([(), *growing, *shorter]))
    values = fit.products(parents)
    aligned = (values * residual) @ library.values.T
    squares = np.square(values[:, :: library.stride]) * library.stride
    mass = squares.sum(axis=1, keepdims=True) + 1e-20
    means, norms = squares @ library.thinned.T / mass, squares @ library.squares.T
    # Moving a factor by a constant is easy to make up for, so it is judged about its mean.
    spreads = np.maximum(norms - mass * means**2, 1e-4 * norms) + (fit.aim.ridge + 1e-3)
    centred = aligned - means * (values @ residual)[:, None]
    gains = centred**2 / spreads * library.merits
    if directions := fit.aim.rows.settings.directions:
        gains *= _allowed(_needed_signs(parents, library, directions), centred)
    # Jumps and groups of levels are too many for the library, and are made to suit the residual.
    made: list[tuple[int, Shape]] = [(0, f) for f in library.jumps.best(values[0] * residual)]
    for start, stop in library.spans:
        # Neighbouring knots rank alike, and would crowd out other inputs and parents.
        order, span = np.argsort(-gains[:, start:stop], axis=1), gains[:, start:stop]
        span[np.arange(len(span))[:, None], order] *= _FOR_SIBLING ** np.arange(
            stop - start, dtype=np.float32
        )
        if isinstance(first := library.factors[start], Category):
            masses = squares @ library.thinned[start:stop].T + (fit.aim.ridge + 1e-3)
            column = fit.aim.rows.columns[first.variable]
            made += _groupings(column, aligned[:, start:stop], masses) if stop > start + 1 else []
    top = np.argpartition(-gains.ravel(), min(_N_RANKED, gains.size - 1))[:_N_RANKED]
    ranked = zip(*(each.tolist() for each in np.divmod(top, gains.shape[1])), strict=True)
    pairs = dict.fromkeys([*ranked, *((0, i) for i in library.plain)])
    X = fit.aim.rows.X
    # Each candidate is a parent's position, the factors that it gains, and their values.
    parts: list[tuple[int, Product, Any]] = [
        (p, (library.factors[i],), library.values[i]) for p, i in pairs
    ]
    parts += [(p, (), 1.0) for p in range(1, len(parents)) if parents[p] not in fit.terms]
    parts += [(0, hint, own) for hint, own in zip(library.hints, library.hinted, strict=True)]
    parts += [(p, (factor,), factor.values(X[factor.variable])) for p, factor in made]
    products = np.empty((len(parts), len(residual)), np.float32)
    for row, (p, _, own) in zip(products, parts, strict=True):
        np.multiply(values[p], own, row)
    return [parents[p] + factors for p, factors, _ in parts], products


def _groupings(column: Column, aligned: Any, masses: Any) -> list[tuple[int, Shape]]:
    """Parents, each with some of the categories. The best split cuts the order of their means."""
    order = np.argsort(aligned / masses, axis=1)
    sums, weights = (
        np.take_along_axis(each, order, axis=1).cumsum(axis=1) for each in (aligned, masses)
    )
    shares = weights[:, :-1] / weights[:, -1:]
    gains = (sums[:, :-1] - shares * sums[:, -1:]) ** 2 / (weights[:, :-1] * (1 - shares) + 1e-9)
    codes = np.array(column.codes)
    return [
        (p, Category(column.variable, tuple(sorted(codes[part].tolist()))))
        for p in np.argsort(-gains.max(axis=1))[:_N_GROUPINGS].tolist()
        for part in np.split(order[p], [gains[p].argmax() + 1])
    ]
