"""Find the few products of shapes that explain a target.

The search minimises ``log(leave-one-out error) + price * number of terms``. Each round adds a few
terms, moves all knots, widths and exponents, and drops the terms that no longer pay.

At first a term must be significant among all the candidates. If the terms then found stand far
above that mark, they are taken for a law, which is made as plain as it can be and, unless it is
noisy, is trusted beyond the data. Otherwise the formula is an approximation. It goes on to take any
term that lowers the error enough to be worth reading, and keeps the guards that make it behave
outside the data.
"""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from math import log

import numpy as np

from fewterms.arrays import Floats
from fewterms.solvers.shapes.anchor import Anchor
from fewterms.solvers.shapes.fit import Product, ShapeFit
from fewterms.solvers.shapes.grouping import regrouped
from fewterms.solvers.shapes.ladder import ShapeLadder
from fewterms.solvers.shapes.proposals import Library, best_additions
from fewterms.solvers.shapes.rows import Prior, ShapeRows
from fewterms.solvers.shapes.settings import ShapeSettings
from fewterms.solvers.shapes.tidying import (
    plainness,
    rounded,
    simplified,
    with_jumps,
    without_flat_factors,
)
from fewterms.solvers.shapes.tuning import pruned, tuned
from fewterms.solvers.shapes.verdicts import (
    is_noisy,
    is_roundabout,
    leaves_noise,
    loss_without_products,
)

# The prices and counts come from sweeps over 45 tables, in which each fit drew its own constants.
_WORTH_READING = 0.017  # the share of the squared error that a term must save at least
_LENIENT = 12.0  # twice the log-likelihood that a term of an approximation must gain
_CROWDED = 1.5  # rows that each fitted number uses up, which raises that price on a small table
_CUT = 12.0  # what a term must gain in the end, when the evidence allows for noise that drifts
_CHANCE = 10.0  # what a term of an imitation gains over the law that it imitates
_DOUBT = 17.0  # what a further term must gain to show that a noisy formula is no law
_CLEAR = 4.0  # times the evidence that a term needs, which each term of a law has
_MOST_TERMS = 38  # unless the user sets a limit
_N_ADDED, _GROWTH = 14, 0.7  # new terms in a round: at most, and as a share of those that there are
_FULL_ROUNDS = 2  # rounds that may end at the limit on terms
_FLATTERY = 1.5  # a fitted number lowers the log of the RMSE by 1/n, and a chosen one by more
_PLAIN = 0.08  # the share of the price that a linear term pays: it reads and extrapolates well
_STALLING = 0.02  # a price, as a share of the squared error
_LEAP = 10.0  # a fall in the squared error that only a right shape brings
_PRECISE = 3e-3  # a relative error so small that it takes a law
_FAMILIES = (  # kinds of shape, and the most factors in a term
    (("hinge", "abs", "sign", "power", "log"), 1),
    (("hinge", "abs", "sign"), 3),
    (("power", "log"), 3),
)
_NEAR = 1.5  # times the loss of the first search, within which a plainer one is worth finishing
_SLACK = 1.1  # what tuning could save of the loss of a formula that was cut into a sum
_MOST_ROUNDS = 60
_LONGEST_LAW = 12  # terms
_MOST_SIMPLIFIED = 8  # terms; each factor of each is exchanged in turn, which takes a fit
_FIRST_LINEAR = 10  # plain terms to start from, at most


@dataclass(frozen=True)
class Shaped:
    """A search's result, in the data's units. ``coefs`` has the intercept first.

    An approximation has a ``prior``, which a later fit to more rows should keep. A law has none.
    ``fitted`` and ``held_out`` are the RMS errors of the first 0, 1, 2, ... terms.
    """

    terms: list[Product]
    coefs: Floats
    prior: Prior | None
    fitted: Floats
    held_out: Floats


def search_shapes(
    X: Floats,
    y: Floats,
    weights: Floats | None,
    settings: ShapeSettings,
    hints: Sequence[Product] = (),
) -> Shaped:
    """Search X, ``(n_variables, n_rows)``. The ``hints`` are terms to try in every round."""
    search = _Search(ShapeRows(X, y, weights, settings), hints)
    fit, is_law = search.significant_terms()
    if is_law or not is_noisy(fit) or leaves_noise(fit):
        for family, degree in _FAMILIES:
            if (law := _plainer_law(search, fit, is_law, family, degree)) is not None:
                fit, is_law = law, True
    return search.result(fit if is_law else search.approximation(fit), is_law)


def _plainer_law(
    search: "_Search", fit: ShapeFit, is_law: bool, family: Sequence[str], degree: int
) -> ShapeFit | None:
    """A law of these kinds of shape and this degree that is plainer than the fit, if there is one.

    Greedy steps can patch a wrong first shape until it fits. With fewer kinds, or no products,
    there is less to patch with.
    """
    rows, settings = search.rows, search.rows.settings
    price = search.strict if is_law else _CHANCE / rows.n_real
    if is_law:
        hopeful = is_roundabout(fit)
    elif _is_precise(fit):
        hopeful = True
    elif degree == 1:  # imitations of a sum without products are the longest
        hopeful = len(fit.terms) <= 2 * _LONGEST_LAW
        hopeful = hopeful and log(loss_without_products(fit) / _SLACK) < plainness(fit, price)
    else:
        hopeful = len(fit.terms) <= _LONGEST_LAW
    if not (hopeful and (shapes := tuple(name for name in family if name in settings.shapes))):
        return None
    limit = min(len(fit.terms) + 2, search.limit, _MOST_SIMPLIFIED)
    narrow = replace(settings, shapes=shapes, max_terms=limit, degree=min(degree, settings.degree))
    same_rows = copy(rows)
    same_rows.settings = narrow
    other = _Search(same_rows, search.library.hints if narrow.degree > 1 else ())
    rival = other.law_within(_NEAR * fit.loss)
    if rival is None or plainness(rival, price) >= plainness(fit, price):
        return None
    return rival if is_law or leaves_noise(rival) else None


def _is_precise(fit: ShapeFit) -> bool:
    return fit.loss < _PRECISE**2 * fit.aim.rows.n_real


class _Search:
    """The state that the rounds share."""

    def __init__(self, rows: ShapeRows, hints: Sequence[Product]) -> None:
        self.rows, self.library = rows, Library(rows, hints)
        self.anchor = Anchor(rows, self.library.values[self.library.plain].astype(np.float64))
        limit = rows.settings.max_terms
        self.limit = min(_MOST_TERMS if limit is None else limit, rows.n_real // 3)
        # What the best of all candidates gains by chance, in twice the log-likelihood.
        self.cost = 2 * log(len(self.library.factors)) + 12
        # Who sets a size wants the best formula of that size.
        least = _WORTH_READING if limit is None else 0.0
        self.strict = max(self.cost / rows.n_real, least)
        self.lenient = max(_LENIENT / rows.n_real, least)
        # On few rows the error is noisy from round to round, and a round costs little.
        self.patience = 1 + (self.strict > _STALLING)
        self.firmness = 1.0

    def significant_terms(self) -> tuple[ShapeFit, bool]:
        """The fit of the terms that are significant among all candidates, and if it is a law."""
        fit = self._regrouped(self.grown(self.start(), self.strict, 1), self.strict)
        nearly_exact = len(fit.terms) <= _LONGEST_LAW and _is_precise(fit)
        if nearly_exact and (free := self._in_double(fit)).exact:
            return self.as_law(free), True
        ladder = ShapeLadder(fit)
        size = ladder.significant(self.cost)
        evidence = ladder.evidence[:size, size] / (size - np.arange(size))
        if size > _LONGEST_LAW or evidence.min(initial=np.inf) <= _CLEAR * self.cost:
            return fit, False
        noisy = bool(size) and is_noisy(fit)
        if noisy and not leaves_noise(fit):
            return fit, False
        # On few rows the price is so high that the rounds may have stalled short of real terms.
        if size and self.strict > _STALLING and not fit.exact:
            longer = self.grown(fit, self.lenient, self.patience)
            cost, spare = (_DOUBT, 0) if noisy else (self.cost, 1)
            if ShapeLadder(longer).significant(cost) > size + spare:
                return longer, False
        return self.as_law(fit.with_terms(ladder.terms[:size])), True

    def law_within(self, loss: float) -> ShapeFit | None:
        """The significant terms as a law, if the rounds come within this loss."""
        fit = self._regrouped(self.grown(self.start(), self.strict, 2), self.strict)
        if fit.loss > loss + fit.aim.floor:
            return None
        ladder = ShapeLadder(fit)
        return self.as_law(fit.with_terms(ladder.terms[: ladder.significant(self.cost)]))

    def approximation(self, fit: ShapeFit) -> ShapeFit:
        """The fit with all further terms that are worth reading, in round numbers."""
        if self.strict > self.lenient:
            fit = self.grown(fit, self.lenient, self.patience)
        ladder = ShapeLadder(fit := without_flat_factors(fit, self.lenient))
        fit = tuned(fit.with_terms(ladder.terms[: ladder.significant(_CUT)]), 2)
        return rounded(fit, max(0.6 / self.rows.n_real, 2e-4))

    def start(self) -> ShapeFit:
        """The linear fit, less its weakest terms.

        Shapes that came first would stand in for the weaker of these terms, through whatever ties
        the inputs happen to have in these rows, and fail once those change.
        """
        plain = [(self.library.factors[i],) for i in self.library.plain][: self.rows.n_real // 2]
        fit = ShapeFit(self.anchor.aim(self.anchor.error), plain, {})
        return pruned(fit, 2 / self.rows.n_real, min(_FIRST_LINEAR, self.limit))

    def grown(self, fit: ShapeFit, least_price: float, patience: int) -> ShapeFit:
        """The best fit of some rounds, which end after ``patience`` that gain little."""
        anchor = self.anchor
        best, lowest, misses, full = fit, self._score(fit, least_price), 0, 0
        for _ in range(_MOST_ROUNDS):
            price = self._price(least_price, len(fit.tangent.gram))
            residual = anchor.aimed_at() * fit.aim.root - fit.fitted
            count = min(_N_ADDED, 1 + int(len(fit.terms) * _GROWTH))
            if fit.exact or not (new := best_additions(fit, self.library, residual, count)):
                break
            last = fit.tangent.left_out
            fit = self._aimed(fit.with_terms(fit.terms + new) if anchor.target.adapts else fit, new)
            plain = _PLAIN if len(fit.terms) <= self.limit else 1.0
            # After a miss, terms that may only pay together are kept, or the round would repeat.
            fit = pruned(tuned(fit, 1), price / 4**misses, self.limit, plain)
            fit = self._regrouped(fit, price)
            fit = with_jumps(fit, price) if len(fit.terms) <= _MOST_SIMPLIFIED else fit
            if fit.tangent.left_out < last / _LEAP and len(fit.terms) <= _LONGEST_LAW:
                fit = self._freed(fit, price)
            anchor.learn(fit)
            score = self._score(fit, least_price)
            misses = 0 if score < lowest - price / 2 else misses + 1
            full += len(fit.terms) == self.limit
            if score < lowest:
                best, lowest = fit, score
            if misses >= patience or full >= _FULL_ROUNDS:
                break
        return best

    def as_law(self, fit: ShapeFit) -> ShapeFit:
        """The fit in double precision and without the anchor, in its plainest form."""
        price = self.cost / self.rows.n_real
        for _ in range(3 if self.anchor.target.adapts else 1):
            self._adapt(fit)
            fit = pruned(self._in_double(fit), price, self.limit)
        if len(fit.terms) <= _MOST_SIMPLIFIED:
            fit = tuned(simplified(fit, self.library, price), 10, 1e-6)
        fit = rounded(fit, 4 / self.rows.n_real)
        if is_noisy(fit):
            return fit  # its shapes stay flat beyond the data
        columns = self.rows.columns
        return fit.with_terms(
            [tuple(f.released(columns[f.variable]) for f in t) for t in fit.terms]
        )

    def result(self, fit: ShapeFit, is_law: bool) -> Shaped:
        """The fit in the data's units."""
        rows, target, n_real = self.rows, self.anchor.target, self.rows.n_real
        ladder = ShapeLadder(fit)
        fit = fit.with_terms(ladder.terms)
        root = float(fit.aim.root[-1])
        anchored = target.origin + target.unit * fit.aim.target[n_real:] / root
        fitted, held_out = ladder.errors()
        # The stretches were held out of the coefficients' fit, but not of the search for the rest.
        numbers = np.linspace(0, 0 if is_law else len(fit.tangent.gram), len(held_out))
        flattery = np.exp(_FLATTERY * numbers / n_real)
        prior = Prior(
            X=rows.X[:, n_real:].T,
            y=anchored,
            flattery=float(flattery[-1]),
            weight=root**2 * rows.n_imagined / n_real,
            ridge=fit.aim.ridge / n_real * np.square([fit.scale(term) for term in fit.terms]),
        )
        errors = target.unit * fitted, target.unit * held_out * flattery
        return Shaped(fit.terms, self._coefs(fit), None if is_law else prior, *errors)

    def _in_double(self, fit: ShapeFit) -> ShapeFit:
        return tuned(ShapeFit(self.anchor.aim(0.0, 0.0, np.float64), fit.terms, {}), 10, 1e-6)

    def _coefs(self, fit: ShapeFit) -> Floats:
        target = self.anchor.target
        coefs: Floats = target.unit * fit.coefs / [1.0, *map(fit.scale, fit.terms)]
        coefs[0] += target.origin
        return coefs

    def _regrouped(self, fit: ShapeFit, price: float) -> ShapeFit:
        grouped = regrouped(fit, price)
        return grouped if len(grouped.terms) <= self.limit else fit

    def _freed(self, fit: ShapeFit, price: float) -> ShapeFit:
        """The fit without the anchor, if that was all that kept it from being nearly exact."""
        error = fit.tangent.left_out
        free = tuned(ShapeFit(self.anchor.aim(error, 1e-6), fit.terms, fit.factors), 2)
        if free.loss > error * self.rows.n_real / _LEAP:
            return fit
        self.firmness = 1e-6
        return pruned(free, price, self.limit)

    def _adapt(self, fit: ShapeFit) -> None:
        if self.anchor.target.adapts:
            n_real = self.rows.n_real
            self.anchor.target.adapt((fit.values / fit.aim.root)[:, :n_real].astype(np.float64))

    def _aimed(self, fit: ShapeFit, new: list[Product]) -> ShapeFit:
        self._adapt(fit)
        terms = list(dict.fromkeys(fit.terms + new))
        return ShapeFit(self.anchor.aim(fit.tangent.left_out, self.firmness), terms, fit.factors)

    def _score(self, fit: ShapeFit, price: float) -> float:
        price = self._price(price, len(fit.tangent.gram) / 2)  # about the mean of its terms'
        return log(fit.tangent.left_out + self.anchor.target.beyond) + price * len(fit.terms)

    def _price(self, price: float, n_numbers: float) -> float:
        """That of one more term in a formula that has so many numbers, or this one if higher."""
        return max(price, self.lenient / max(1 - _CROWDED * n_numbers / self.rows.n_real, 0.25))
