"""Best-first search among laws, on one set of rows.

A long law always fits better than a short one, so error alone would lead down one path of ever
longer imitations. The next law to change is instead the one that the fewest changed laws beat
while being no larger. That gives short laws, and laws of another form, their turn.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property
from math import inf, log

from fewterms.solvers.laws.fit import LawFit, fitted, loosened
from fewterms.solvers.laws.law import OUTPUT
from fewterms.solvers.laws.moves import Moves
from fewterms.solvers.laws.multipliers import MultiplierStock
from fewterms.solvers.laws.quotients import over_best_divisor
from fewterms.solvers.laws.rows import LogRows
from fewterms.solvers.laws.simplify import shortenings, simplified, truncations
from fewterms.solvers.laws.starts import plain_sum

_MOST_PARTS = 10
_USUAL_LENGTH = 10  # few laws are longer, so one that is waits longer for its turn
_MOST_RIVALS = 8
_NEARLY_ALL = 0.05  # a long first guess that leaves more of the variance only leads astray
_FULL_STEPS = 20
# While a law is still wrong, a number that saves less than this share of the error is a patch.
_EXPLORING_PRICE = 0.1
_PRICE_OF_PROGRESS = 0.2
_BOLD_PRICE = 0.8  # strips the patches from a long law, in case the rest of it is right


@dataclass
class _WaitingLaw:
    fit: LawFit
    score: float
    simplified: bool
    rank: float = 0.0

    @cached_property
    def linear(self) -> bool:
        law = self.fit.law
        return not (law.free_powers.any() or law.free_coefs[law.owners != OUTPUT].any())

    @cached_property
    def form(self) -> tuple[tuple[str, float], ...]:
        law = self.fit.law
        powers = law.powers[:, law.n_inputs :].sum(axis=0).clip(-1, 1) * 2
        return tuple(sorted(zip(law.functions, powers.round().tolist(), strict=True)))

    def outranking(self, other: "_WaitingLaw") -> float:
        """How far it sets another law back: most if that is of its own form, and no better."""
        if self.fit.law.n_parts > other.fit.law.n_parts or self.score > other.score:
            return 0.0
        if other.linear and not self.linear:
            return 0.2
        return 1.0 if self.form == other.form else 0.4


class Frontier:
    """The laws ``found`` so far, best first, at a ``price`` for each unit of length.

    The best is ``examined`` once its changes have been tried, and ``settled`` if none promised
    more than chance would. ``improved_at`` is the work done when the best law last changed, and
    ``halved_at`` that when the error last fell by half, beyond what a greater length explains.
    A search that isn't ``thorough`` tries only the cheaper changes.
    """

    def __init__(
        self, rows: LogRows, price: float, starts: Iterable[LawFit], thorough: bool = True
    ) -> None:
        self.rows, self.price, self.thorough = rows, price, thorough
        self.found: list[LawFit] = []
        self.examined, self.settled, self.improved_at = False, False, 0.0
        self.halved_at, self._halved_to = 0.0, inf
        self._diving, self._first_changed_at = False, inf
        self._waiting: list[_WaitingLaw] = []
        self._changed: list[_WaitingLaw] = []
        for fit in starts:
            self._admit(fit)

    @property
    def best(self) -> LawFit:
        return self.found[0]

    @property
    def exact(self) -> bool:
        """Whether the best law leaves nothing but rounding."""
        return self.best.rss <= self.rows.floor

    @property
    def closest(self) -> LawFit:
        """The law with the least error, however long it is."""
        return min([*self.found, *(entry.fit for entry in self._waiting)], key=lambda fit: fit.rss)

    @property
    def under_way(self) -> bool:
        """Whether it has changed two laws, or done as much work, and has not ended."""
        begun = len(self._changed) >= 2 or self.rows.work > 2 * self._first_changed_at
        return begun and not (self.settled or self.exact)

    def explore(self, worthwhile: Callable[["Frontier"], bool]) -> None:
        """Change one law after another, for as long as that is worthwhile."""
        while self._waiting and not self.exact and worthwhile(self):
            entry = min(self._waiting, key=self._urgency)
            self._waiting.remove(entry)
            if not entry.simplified:
                self._simplify(entry.fit)
            elif not self.settled or entry.fit.law.length < self.best.law.length:
                self._change(entry)
        if self.settled or self.exact:
            # Any law that fits as well as the best may turn out shorter.
            limit = self.best.rss * (1 + 4 * self.price) + self.rows.floor
            rivals = [e.fit for e in self._waiting if not e.simplified and e.fit.rss < limit]
            for fit in sorted(rivals, key=lambda fit: fit.law.length)[:_MOST_RIVALS]:
                self._admit(simplified(fitted(fit.law, self.rows, _FULL_STEPS), self.price))
            self.settled = True

    @cached_property
    def _stock(self) -> MultiplierStock:
        return MultiplierStock(self.rows, with_pairs=self.thorough)

    def _urgency(self, entry: _WaitingLaw) -> tuple[float, float]:
        # To simplify a law costs a fraction of what it costs to change it.
        rank = entry.rank if entry.simplified else entry.rank / 2
        # The best law goes first, unless it is long and the last to be changed was the best too.
        first = entry.fit is self.best and (
            entry.fit.law.length < _USUAL_LENGTH or not self._diving
        )
        return (-1 if first else rank, entry.score)

    def _simplify(self, fit: LawFit) -> None:
        fit = fitted(fit.law, self.rows, _FULL_STEPS)
        loose = loosened(fit.law, self.rows)
        if loose.n_numbers > fit.law.n_numbers and fit.rss > self.rows.floor:
            freed = fitted(loose, self.rows, _FULL_STEPS // 2)
            if freed.rss < fit.rss * (1 - 2 * self.price):
                if not fit.law.free_powers.any():
                    self._admit(simplified(fit, self.price))
                fit = freed
        if fit.rss < self.best.rss * (1 + self.price * self.best.law.length):
            fit = simplified(fit, self.price)
            self._admit(fit)
        if self.price < _EXPLORING_PRICE:
            fit = simplified(fit, _EXPLORING_PRICE)
            self._admit(fit)
        if fit.law.free_powers.sum() > 2 and not self.settled:
            self._admit(simplified(fit, _BOLD_PRICE))

    def _admit(self, fit: LawFit) -> None:
        """Keep a simplified law, unless it is known already, perhaps written otherwise."""
        if fit.rss == inf or 3 * fit.law.n_numbers > self.rows.n_rows:
            return
        for known in self.found:
            same = abs(known.rss - fit.rss) <= 1e-3 * self.price * fit.rss + self.rows.floor
            same |= known.law.layout == fit.law.layout and known.rss < fit.rss * (1 + self.price)
            if same and known.law.length <= fit.law.length + 1e-9:
                return
        self.found.append(fit)
        self.found.sort(key=lambda each: each.score(self.price))
        if fit is self.best:
            self.examined, self.settled, self.improved_at = False, False, self.rows.work
        self._queue(_WaitingLaw(fit, fit.score(_EXPLORING_PRICE), simplified=True), fit.law.length)

    def _queue(self, entry: _WaitingLaw, length: float) -> None:
        entry.rank = sum(changed.outranking(entry) for changed in self._changed)
        entry.rank += 0.2 * max(length - _USUAL_LENGTH, 0)
        merit = log(entry.fit.rss + self.rows.floor) + _PRICE_OF_PROGRESS * length
        if merit < self._halved_to - log(2):
            self.halved_at, self._halved_to = self.rows.work, merit
        self._waiting.append(entry)

    def _change(self, entry: _WaitingLaw) -> None:
        fit, rows = entry.fit, self.rows
        self._changed.append(entry)
        self._diving = fit is self.best
        for other in self._waiting:
            other.rank += entry.outranking(other)
        moves = Moves(fit, self._stock)
        least = 1.5 * self.price * fit.rss  # no new term is shorter than one and a half units
        if fit is self.best:
            self.examined, self.settled = True, moves.saving < 2 * least
            for shorter in shortenings(fit, self.price) if self.settled and self.thorough else ():
                self._admit(shorter)
            if fit.law.n_parts > 3 - self.settled and self.thorough:
                for shorter in truncations(fit, _EXPLORING_PRICE):
                    self._admit(shorter)
        neighbours = list(moves.fits(least)) if fit.law.n_parts < _MOST_PARTS else []
        if len(self._changed) == 1 and self.thorough:
            self._try_sums(moves.inputs, min(each.rss for each in (self.best, *neighbours)))
        # A wave that no other change sees must be a large part of what is left.
        if len(self._changed) <= 3 and self.best.rss > 0.01 * rows.total and rows.n_rows < 1000:
            neighbours += moves.waves(2 * least)
        for neighbour in neighbours:
            if neighbour.rss < fit.rss + least:
                # Its length is as yet unknown, so it is given the least that it may come to.
                length = min(neighbour.law.length, fit.law.length + 1.5)
                hoped = log(neighbour.rss + rows.floor) + _EXPLORING_PRICE * length
                self._queue(_WaitingLaw(neighbour, hoped, simplified=False), length)
                self.settled &= fit is not self.best or neighbour.rss > fit.rss - 2 * least
        self._first_changed_at = min(self._first_changed_at, rows.work)

    def _try_sums(self, inputs: list[int], least_rss: float) -> None:
        """Admit a plain sum or a quotient that beats the first law's changes.

        A sum of any multipliers imitates everything a little, so it must be clearly better. Under
        noise, a cubic fits over any divisor, so a quadratic is tried too.
        """
        rows = self.rows
        quotients = [(over_best_divisor(rows, inputs, degree), 0.8) for degree in (2, 3)]
        for summands, share in (self._stock.among(inputs), 0.5), *quotients:
            limit = min(share * least_rss, _NEARLY_ALL * rows.spread)
            if summands and (summed := plain_sum(rows, summands, self.price)).rss < limit:
                self._admit(simplified(summed, self.price))
