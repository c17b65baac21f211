"""How long the search goes on, which is what keeps a table without a law from costing much.

The way to a law halves the error again and again, while patches on a table without one soon gain
little. So the search earns some work by each halving, and more if a short law comes close. A law
that leaves only noise earns some for each doubt about whether it is the shortest.

Work is in the units of `LogRows.spend`, of which a second holds about 400,000. The amounts come
from a sweep over the Feynman laws and 15 real tables. One round of changes takes about 15,000.
"""

from dataclasses import dataclass
from math import exp, log

from fewterms.solvers.laws.frontier import Frontier

_MOST = 6e5
_FOR_A_HALVING, _FOR_ALL_HALVINGS = 1.5e4, 4.5e4
_FOR_A_DOUBT = 3e4
_FOR_CLOSENESS = 8e3  # and four times as much for each tenth of the squared error
_PRICE_OF_CLOSENESS = 0.3
_PATIENCE = 3


@dataclass(frozen=True)
class Budget:
    """A share of the usual work. It is less if the first law's errors are ``drifting``."""

    effort: float
    drifting: bool

    def allows(self, frontier: Frontier) -> bool:
        """Whether to go on."""
        rows, law = frontier.rows, frontier.best.law
        closeness = min(fit.score(_PRICE_OF_CLOSENESS) for fit in frontier.found) - log(rows.spread)
        earned = _FOR_CLOSENESS * exp(-0.6 * closeness)
        patience = 1 if self.drifting else _PATIENCE
        allowed = min(frontier.halved_at + patience * _FOR_A_HALVING, patience * _FOR_ALL_HALVINGS)
        if frontier.settled:
            doubts = law.n_parts - 1 + int(law.free_powers.sum()) * (law.n_parts > 1)
            to_shorten = self.effort**0.5 * _FOR_A_DOUBT * doubts * frontier.thorough
            allowed = min(frontier.improved_at + to_shorten, allowed + 5 * earned)
        else:
            allowed = max(allowed, earned) * (1 if frontier.examined else 1.2)
        return rows.work < min(allowed, self.effort * _MOST)
