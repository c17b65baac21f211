"""Where a target jumps. A jump's place has no derivative, so every gap between rows is tried."""

from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.factors.sign import Sign
from fewterms.round_numbers import roundest
from fewterms.solvers.shapes.rows import ShapeRows

_N_PROPOSED = 2


class Jumps:
    """The real rows in the order of each input that may have a jump."""

    def __init__(self, rows: ShapeRows) -> None:
        allowed = "sign" in rows.settings.shapes
        self._columns = [c for c in rows.columns if allowed and rows.may_bend(c) and c.bends]
        X = rows.X[[column.variable for column in self._columns], : rows.n_real]
        self._orders = X.argsort(axis=1)
        self._sorted = X = np.take_along_axis(X, self._orders, axis=1)
        low, high = (
            np.array([column.inner for column in self._columns]).reshape(-1, 2).T[:, :, None]
        )
        gaps = (X[:, 1:] > X[:, :-1]) & (X[:, :-1] >= low) & (X[:, 1:] <= high)
        below = np.arange(1, rows.n_real)
        self._weights = (gaps / (below * below[::-1])).astype(np.float32)

    def best(self, residual: Any) -> list[Sign]:
        """The jumps that part the residuals most, each in another input."""
        gains = np.square(residual[self._orders[:, :-1]].cumsum(axis=1)) * self._weights
        most = gains.max(axis=1, initial=0)
        return [
            jump_after(self._columns[i].variable, self._sorted[i], int(gains[i].argmax()))
            for i in np.argsort(-most)[:_N_PROPOSED]
            if most[i]
        ]


def jump_after(variable: int, ordered: Floats, place: int) -> Sign:
    """A jump at a round number between the value at this place and the next."""
    low, high = float(ordered[place]), float(ordered[place + 1])
    margin = (high - low) / 100
    return Sign(variable, roundest(low + margin, high - margin))
