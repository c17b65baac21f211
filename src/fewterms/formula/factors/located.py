"""What a step and a peak share: a middle and a width, on a linear or a logarithmic scale."""

from collections.abc import Sequence
from math import copysign
from typing import ClassVar, Self

import numpy as np
from msgspec.structs import replace

from fewterms.arrays import Floats
from fewterms.formula.expression import Expression, call
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Held

# Widths in standard deviations of the input. However few the rows, `_SURE` is wide enough.
_NARROWEST, _SURE, _WIDEST = 0.04, 0.3, 4.0
_SPANNED = 100  # the least width times the number of rows: a bend then spans about fifty


class Located(Held, frozen=True):
    """A function of ``z = (x - middle)/width`` or, by ``ratio``, of ``z = log(x/middle)/width``."""

    free: ClassVar = ("middle", "width")

    middle: float
    width: float
    ratio: bool = False

    @classmethod
    def placed(cls, column: Column, middle: float, spreads: float) -> Self:
        """One whose width is so many standard deviations of the column, on the scale that suits."""
        if column.logarithmic:
            width = spreads * column.log_spread
            floor = column.positive_floor
            return cls(column.variable, middle, width, ratio=True, low=floor).limited(column)
        return cls(column.variable, middle, spreads * column.spread).limited(column)

    def distance(self, x: Floats) -> Floats:
        """z at these values of the input."""
        z = np.log(self.held(x) / self.middle) if self.ratio else self.held(x) - self.middle
        z *= 1 / self.width
        return z

    def distance_expression(self, x: Expression) -> Expression:
        """z in primitives, without the width's sign."""
        x = self.held_expression(x)
        distance = call("log", x / self.middle) if self.ratio else x - self.middle
        return distance if abs(self.width) == 1 else distance / abs(self.width)

    def rates(self, z: Floats, values: Floats) -> Floats:
        """The derivative in z."""
        raise NotImplementedError

    def slopes(self, x: Floats) -> Floats:
        slopes = self.rates(self.distance(x), self.values(x)) * self.moving(x) / self.width
        return slopes / self.held(x) if self.ratio else slopes

    def gradients(self, x: Floats, values: Floats) -> Sequence[Floats]:
        z = self.distance(x)
        rates = self.rates(z, values)
        rates *= -1 / self.width
        z *= rates
        return rates / self.middle if self.ratio else rates, z

    def strides(self, column: Column) -> Sequence[float]:
        width = abs(self.width)
        return width * self.middle if self.ratio else width, width / 2

    def may_be_zero(self, name: str) -> bool:
        return name == "middle" and not self.ratio

    def narrowest(self, column: Column) -> float:
        """The least width that spans enough rows, and more than two neighbouring values."""
        spreads = min(max(_SPANNED / column.n_rows, _NARROWEST), _SURE)
        scale = column.log_spread if self.ratio else column.spread
        return max(spreads, column.gap / column.spread) * scale

    def limited(self, column: Column) -> Self:
        spread = column.log_spread if self.ratio else column.spread
        size = min(max(abs(self.width), self.narrowest(column)), _WIDEST * spread)
        width = copysign(size, self.width)
        return replace(self, middle=column.inside(self.middle), width=width)
