"""``max(0, x - knot)`` and ``max(0, knot - x)``: a saturation, a dead band or a change of slope."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

import numpy as np
from msgspec.structs import replace

from fewterms.arrays import Floats
from fewterms.formula.expression import Expression, call
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Held


class Hinge(Held, frozen=True):
    """How far the input is above the knot or, if ``below``, under it."""

    free: ClassVar = ("knot",)

    knot: float
    below: bool = False

    def expression(self, x: Expression) -> Expression:
        x = self.held_expression(x)
        return call("max", 0, self.knot - x if self.below else x - self.knot)

    def values(self, x: Floats) -> Floats:
        x = self.held(x)
        return np.maximum(self.knot - x if self.below else x - self.knot, 0.0)

    def slopes(self, x: Floats) -> Floats:
        return -self.gradients(x, self.values(x))[0] * self.moving(x)

    @property
    def trend(self) -> int:
        return -1 if self.below else 1

    @classmethod
    def proposals(cls, column: Column) -> Iterator[Self]:
        for knot in column.knots if column.bends else ():
            yield cls(column.variable, knot, high=column.ceiling)
            yield cls(column.variable, knot, below=True, low=column.floor)

    def gradients(self, x: Floats, values: Floats) -> Sequence[Floats]:
        return (np.multiply(values > 0, -self.trend, dtype=values.dtype),)

    def strides(self, column: Column) -> Sequence[float]:
        return (column.spread / 2,)

    def limited(self, column: Column) -> Self:
        return replace(self, knot=column.inside(self.knot))
