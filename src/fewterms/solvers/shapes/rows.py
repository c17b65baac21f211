"""The rows that a search works on: the real ones, and after them some imagined ones.

Real rows can't tell a formula that behaves just outside them from one that explodes. So the search
also sees rows that the plant might well produce next, on which `anchor` asks the formula to stay
near a simpler one. This is the catalytic prior of Huang, Stein, Rubin and Kou (2020).
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Shape
from fewterms.solvers.shapes.settings import ShapeSettings

# An imagined row takes this share of its values from other rows. It then moves by a share of the
# difference between two rows, which keeps the inputs' relations, and by a little of each spread.
_MIXED, _MOVED, _JITTER = 0.35, 0.3, 0.25
_FARTHEST = 1.5  # standard deviations that it moves at most, in RMS over uncorrelated directions
_IMAGINED = 0.25  # for each real row
_LEAST_IMAGINED, _MOST_IMAGINED = 256, 512
_LARGEST = 1e4  # its eighth power, the highest of a shape, fits in single precision
_FARTHEST_FROM_ZERO = 256  # standard deviations; single precision then rounds off 1e-5 of one


@dataclass(frozen=True)
class Prior:
    """Imagined rows, ``(n_rows, n_variables)``, and each coefficient's penalty.

    ``weight``, that of the rows together, and ``ridge`` are per unit of the real rows' weight.
    Errors on new rows will be about ``flattery`` times those on held-out stretches.
    """

    X: Floats
    y: Floats
    weight: float
    ridge: Floats
    flattery: float


class ShapeRows:
    """``X`` is ``(n_variables, n_real + n_imagined)``. Only real rows have ``y`` and weights.

    ``rounded`` has each variable in single precision, which is faster, where that is safe.
    """

    def __init__(
        self, X: Floats, y: Floats, weights: Floats | None, settings: ShapeSettings
    ) -> None:
        self.settings, self.y, self.n_real = settings, y, len(y)
        self.weights = np.ones(len(y)) if weights is None else weights / weights.mean()
        self.columns = [Column.of(v, x, v in settings.categorical) for v, x in enumerate(X)]
        self.n_imagined = min(max(_LEAST_IMAGINED, int(_IMAGINED * len(y))), _MOST_IMAGINED)
        self.X = np.hstack([X, _imagined(X, self.columns, self.n_imagined, settings.seed)])
        self.rounded = [
            x.astype(np.float32) if _fits_single(column) else x
            for x, column in zip(self.X, self.columns, strict=True)
        ]

    def may_bend(self, column: Column) -> bool:
        """Whether the settings let it have shapes."""
        return self.settings.bending is None or column.variable in self.settings.bending


class Sampled:
    """A factor on the rows, divided by ``scale``, its largest magnitude on the real ones."""

    def __init__(self, factor: Shape, rows: ShapeRows, dtype: type) -> None:
        self._factor = factor
        self._x = (rows.rounded if dtype is np.float32 else rows.X)[factor.variable]
        self._column = rows.columns[factor.variable]
        self._raw = factor.values(self._x)
        real = self._raw[: rows.n_real]
        self.least, self.most = float(real.min()), float(real.max())
        self.scale = max(self.most, -self.least) or 1.0
        self.values: Any = (self._raw * (1 / self.scale)).astype(dtype, copy=False)

    @cached_property
    def strides(self) -> Sequence[float]:
        """The units in which its free numbers move."""
        return self._factor.strides(self._column)

    @cached_property
    def gradients(self) -> list[Any]:
        """The derivatives of ``values`` in each free number, by the stride."""
        gradients = zip(self._factor.gradients(self._x, self._raw), self.strides, strict=True)
        return [np.asarray(g * (stride / self.scale), self.values.dtype) for g, stride in gradients]


def _fits_single(column: Column) -> bool:
    """Whether single precision resolves its spread, and holds its highest and lowest powers."""
    size = max(column.high, -column.low)
    least = column.low if column.low > 0 else size
    return least > 1 / _LARGEST and size < min(_LARGEST, _FARTHEST_FROM_ZERO * column.spread)


def _imagined(X: Floats, columns: Sequence[Column], count: int, seed: int) -> Floats:
    """Real rows with some values taken from other rows, moved on as the plant itself moves."""
    rng = np.random.default_rng(seed)
    n_variables, n_rows = X.shape
    by_ratio = [column.logarithmic for column in columns]
    X = X.copy()
    X[by_ratio] = np.log(X[by_ratio])
    own, here, there = rng.integers(n_rows, size=(3, count))
    other = rng.integers(n_rows, size=(n_variables, count))
    mixed = np.take_along_axis(X, np.where(rng.random(other.shape) < _MIXED, other, own), axis=1)
    moves = _MOVED * (X[:, here] - X[:, there]) * rng.standard_normal(count)
    moves += _JITTER * X.std(axis=1, keepdims=True) * rng.standard_normal(other.shape)
    moved: Floats = mixed + moves * np.array([[column.bends] for column in columns])
    # Where inputs are closely tied, such a row would lie far from anything that the plant does.
    if bending := [column.variable for column in columns if column.bends]:
        spreads = X[bending].std(axis=1, keepdims=True)
        ties = np.atleast_2d(np.corrcoef(X[bending])) + 1e-4 * np.eye(len(bending))
        start = X[bending][:, own]
        steps = (moved[bending] - start) / spreads
        lengths = np.sqrt(np.mean(steps * np.linalg.solve(ties, steps), axis=0))
        moved[bending] = start + spreads * steps * (_FARTHEST / np.maximum(lengths, _FARTHEST))
    moved[by_ratio] = np.exp(moved[by_ratio])
    # What has never been negative, such as a flow, isn't imagined to be.
    return np.maximum(moved, [[c.low / 2 if c.low >= 0 else -np.inf] for c in columns])
