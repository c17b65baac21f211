"""``x^exponent`` for any real exponent: a root, a ratio or a power law."""

from collections.abc import Iterator, Sequence
from math import copysign
from typing import ClassVar, Self

import numpy as np
from msgspec.structs import replace

from fewterms.arrays import Floats
from fewterms.formula.expression import Expression, call
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Held


class Power(Held, frozen=True):
    """It is NaN where the input is negative, unless the exponent is whole, and at a pole."""

    free: ClassVar = ("exponent",)

    exponent: float

    def expression(self, x: Expression) -> Expression:
        x, size = self.held_expression(x), abs(self.exponent)
        if size % 1 and size != 0.5:
            return x**self.exponent
        raised = call("sqrt", x) if size == 0.5 else x**size
        return raised if self.exponent >= 0 else 1 / raised

    def values(self, x: Floats) -> Floats:
        if self.low is None or self.low <= 0:
            return super().values(x)
        return np.exp(self.exponent * np.log(self.held(x)))

    def slopes(self, x: Floats) -> Floats:
        lowered = replace(self, exponent=self.exponent - 1).values(x)
        return np.where(self.moving(x), self.exponent * lowered, 0.0)

    @property
    def trend(self) -> int:
        return 1 if self.exponent > 0 else -1

    @classmethod
    def proposals(cls, column: Column) -> Iterator[Self]:
        if column.spans_ratios or (column.bends and column.low == 0):
            for exponent in (0.5, 2.5, -1.0) if column.low else (0.5, 2.5):
                yield cls(column.variable, exponent, low=column.positive_floor).limited(column)

    def gradients(self, x: Floats, values: Floats) -> Sequence[Floats]:
        return (values * np.log(np.maximum(self.held(x), np.finfo(x.dtype).tiny)),)

    def strides(self, column: Column) -> Sequence[float]:
        return (0.5 / (column.log_spread or 1.0),)

    def limited(self, column: Column) -> Self:
        size = min(max(abs(self.exponent), 0.05), 8.0)
        high = column.ceiling if self.exponent > 1 else None
        exponent = copysign(size, self.exponent) if column.low else size
        return replace(self, exponent=exponent, high=high)

    def released(self, column: Column) -> Self:
        # A sensor that has read 0 may well read a little less.
        return replace(self, low=None if column.low or not self.exponent % 1 else 0.0, high=None)
