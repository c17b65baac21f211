"""Find a short law, such as ``0.023 Re^0.8 Pr^0.4``, that leaves nothing of a target but noise.

The objective is ``log(rss) + price * length``, where the length counts the fitted numbers. Errors
are taken in the target's own units, since under even noise its logarithm or reciprocal is biased.

The search runs on a few hundred rows, where a fit takes a millisecond. Its best laws then move to
more rows, twice, and are changed further only if those rows show that something is missing.
Between the rounds the errors say whether the noise is even or proportional, and whether it drifts.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import inf

import numpy as np

from fewterms.arrays import Floats
from fewterms.solvers.laws.budget import Budget
from fewterms.solvers.laws.domain import fitted_within, has_pole
from fewterms.solvers.laws.fit import MAX_POWER, LawFit, evaluated, fitted
from fewterms.solvers.laws.frontier import Frontier
from fewterms.solvers.laws.law import PhysicalLaw
from fewterms.solvers.laws.noise import drift_of, noise_offset, price_of_length
from fewterms.solvers.laws.rewriting import arranged
from fewterms.solvers.laws.rows import LogRows
from fewterms.solvers.laws.simplify import polished, simplified
from fewterms.solvers.laws.starts import likeliest_inputs, products_of_powers

SAMPLE_ROWS = 2**14  # more would only sharpen the numbers, which the fit to all rows does
SHORT = 7.0  # the length of a law of about three terms
FEWEST_ROWS = 8
_FIRST_ROWS, _SECOND_ROWS = 320, 2048
_MOST_LEADERS = 10

_CLOSE = 5e-4  # what a law may leave of the variance, and still be worth more rows


@dataclass(frozen=True)
class FoundLaw:
    """A law whose input i is the column ``inputs[i]``, and what the sample showed of it.

    The noise is proportional to ``hypot(prediction, offset)``. ``drift`` rows count as one
    independent row. The law is ``complete`` if no change to it would explain any more.
    """

    fit: LawFit
    inputs: list[int]
    offset: float
    drift: float
    complete: bool


@dataclass(frozen=True)
class LawSettings:
    """How to search. Of many columns only the likeliest are, and the ``hinted`` come first.

    The search begins with one product of powers. It gives up if that leaves more than
    ``most_left`` of the target's variance, or if the best law on a few rows leaves over twice the
    share ``to_match``. ``effort`` is the share of its usual work that it may spend on other laws.

    Errors that drift are mostly those of a plant with no law. The search then asks if it is
    ``outdone`` by a formula of another kind: with the share that its first law leaves and True,
    and again, once it is under way, with that of its closest law and False.
    """

    hinted: Sequence[int] = ()
    most_left: float = inf
    to_match: float = inf
    outdone: Callable[[float, bool], bool] = lambda left, first: False
    effort: float = 1.0
    seed: int = 0


def find_law(
    X: Floats,
    y: Floats,
    settings: LawSettings,
    weights: Floats | None = None,
    limits: Floats | None = None,
) -> FoundLaw | None:
    """The best law for complete rows in their order, or None if no short one comes close.

    ``limits`` are the columns' lowest and highest values in the table, if that has more rows.
    """
    varying = np.flatnonzero(X.min(axis=0, initial=inf) < X.max(axis=0, initial=-inf))
    if len(y) < FEWEST_ROWS or not len(varying) or y.min() == y.max():
        return None
    with np.errstate(all="ignore"):
        sample = _Sample(X, y, weights, varying.tolist(), settings.seed)
        if limits is not None:
            sample.lowest = np.minimum(sample.lowest, limits[0])
            sample.highest = np.maximum(sample.highest, limits[1])
        sample.keep(likeliest_inputs(sample.first(_SECOND_ROWS), np.isin(varying, settings.hinted)))
        return _searched(sample, settings)


class _Sample:
    """The rows in a random order, so that the first few stand for all, and their noise."""

    def __init__(
        self, X: Floats, y: Floats, weights: Floats | None, columns: list[int], seed: int
    ) -> None:
        self.order = np.random.default_rng(seed).permutation(len(y))
        self.X, self.y, self.columns = X, y[self.order], columns
        self.roots = np.ones(len(y)) if weights is None else np.sqrt(weights[self.order])
        self.lowest, self.highest = X.min(axis=0), X.max(axis=0)
        # A wrong law misses in proportion to the target, and noise may be even. This suits both.
        self.offset = max(float(np.median(np.abs(y))), 0.2 * float(np.sqrt(y @ y / len(y))))
        self.sizes, self.drift = self.y.copy(), 1.0

    def keep(self, places: list[int]) -> None:
        self.columns = [self.columns[place] for place in places]

    def first(self, count: int) -> LogRows:
        inputs = np.ascontiguousarray(self.X[self.order[:count]][:, self.columns].T)
        scales = self.roots[:count] / np.hypot(self.sizes[:count] / self.offset, 1) / self.offset
        limits = self.lowest[self.columns], self.highest[self.columns]
        return LogRows(inputs, self.y[:count], scales, *limits)

    def learn_noise(self, fit: LawFit) -> None:
        count, predicted = fit.rows.n_rows, fit.predicted
        errors = (fit.rows.y - predicted) * self.roots[:count]
        self.sizes[:count], self.offset = predicted, noise_offset(predicted, errors)
        self.drift = self.drift_in(errors / np.hypot(predicted / self.offset, 1))

    def drift_in(self, errors: Floats) -> float:
        """That of the first rows' errors, when they are put back in the table's order."""
        return drift_of(errors[np.argsort(self.order[: len(errors)])])


def _searched(sample: _Sample, settings: LawSettings) -> FoundLaw | None:
    n_rows, explore = len(sample.y), settings.effort > 0
    many, rows = sample.first(_SECOND_ROWS), sample.first(_FIRST_ROWS)
    starts = products_of_powers(many, rows, price_of_length(many.n_rows))
    frontier = Frontier(rows, price_of_length(rows.n_rows), starts)
    if not frontier.found or _left_by(frontier.best) > settings.most_left:
        return None

    def drifts(fit: LawFit) -> bool:
        return sample.drift_in(evaluated(fit.law, many).residual) > 1

    # The first law, a product, tells nothing about a target that changes its sign.
    one_sign = abs(float(rows.target @ np.abs(rows.target))) >= 0.95 * rows.total
    budget = Budget(settings.effort, drifting := one_sign and drifts(frontier.best))
    if drifting and settings.outdone(_left_by(frontier.best), True):
        return None
    frontier.explore(lambda own: budget.allows(own) and not (drifting and own.under_way))
    if drifting and frontier.under_way:
        if drifts(frontier.closest) and settings.outdone(_left_by(frontier.closest), False):
            return None
        frontier.explore(budget.allows)
    if _left_by(frontier.best) > 2 * settings.to_match:
        return None
    for count in sorted({min(n_rows, _SECOND_ROWS), n_rows}):
        explore &= frontier.settled or _left_by(frontier.best) < _CLOSE
        effort = 0.5 if frontier.settled and n_rows > 2 * _FIRST_ROWS else 0.1
        # If the search came nowhere near, its best short law is only fitted to the other rows.
        short = [fit.law for fit in frontier.found if fit.law.length <= SHORT]
        leaders = _leaders(frontier) if explore else short[:1]
        later = _moved_on(sample, leaders, count, thorough=count <= _SECOND_ROWS)
        if later is None or not later.found:
            return None
        frontier = later
        frontier.explore(Budget(explore * effort * settings.effort, drifting).allows)
    for fit in frontier.found[:_MOST_LEADERS]:
        written = (
            polished(fit, frontier.price)
            if explore
            else fitted(arranged(fit.law, fit.rows), fit.rows, 0)
        )
        if np.abs(written.law.powers).max() <= MAX_POWER and not has_pole(written):
            complete = fit is frontier.best and (frontier.settled or frontier.exact)
            return FoundLaw(written, sample.columns, sample.offset, sample.drift, complete)
    return None


def _left_by(fit: LawFit) -> float:
    """The share of the target's variance that a law leaves, with all rows alike."""
    return float(np.var(fit.rows.y - fit.predicted) / np.var(fit.rows.y))


def _leaders(frontier: Frontier) -> list[PhysicalLaw]:
    """The laws that more rows could yet show to be the best."""
    limit = frontier.best.score(frontier.price) + 4 * frontier.price
    return [f.law for f in frontier.found[:_MOST_LEADERS] if f.score(frontier.price) <= limit]


def _moved_on(
    sample: _Sample, laws: list[PhysicalLaw], count: int, thorough: bool
) -> Frontier | None:
    """A search from these laws on more rows, under the noise that the best of them leaves."""
    rows = sample.first(count)
    fits = [fit for law in laws if (fit := fitted_within(law, rows, 2)).rss < inf]
    if not fits:
        return None
    sample.learn_noise(min(fits, key=lambda fit: fit.rss))
    rows, price = sample.first(count), price_of_length(count, sample.drift)
    fits = [fitted_within(fit.law, rows, 12) for fit in fits]
    limit = min(fit.score(price) for fit in fits) + 8 * price
    near = [simplified(fit, price) for fit in fits if fit.score(price) <= limit < inf]
    return Frontier(rows, price, near, thorough) if near else None
