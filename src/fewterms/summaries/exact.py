"""Residuals and their products with X in about twice the working precision, for refinement.

A matrix product is made exact by splitting its factors into slices of 19 bits, whose products
BLAS sums without rounding (Ozaki, Ogita, Oishi and Rump, 2012). A number that needs more digits
than a float holds is a pair (high, low).
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block

Pair: TypeAlias = tuple[Floats, Floats]

_BITS = 19  # two slices and 2^15 summands fill a float's 53
_ROWS = 2**13


@dataclass(frozen=True)
class Gradient:
    """``[1, X].T @ (w r)`` and ``sum(w r^2)``, for the residuals r of some coefficients."""

    products: Pair
    squares: Floats

    def __add__(self, other: "Gradient") -> "Gradient":
        return Gradient(_add(self.products, other.products), self.squares + other.squares)

    @classmethod
    def of(cls, coefs: Floats, block: Block) -> "Gradient":
        """``coefs`` has the intercepts in its first row."""
        block = block.usable()
        total = cls((np.zeros_like(coefs), np.zeros_like(coefs)), np.zeros(coefs.shape[1]))
        size = max(64, min(_ROWS, 2**17 // len(coefs)))
        for start in range(0, len(block), size):
            total += cls._of_few(coefs, block.rows(slice(start, start + size)))
        return total

    @classmethod
    def _of_few(cls, coefs: Floats, block: Block) -> "Gradient":
        design = np.empty((len(coefs), len(block)))
        design[0], design[1:] = 1.0, block.X.T
        scale = _above(design, axis=1)
        design /= scale
        slices = _slices(design)
        fitted = _product([part.T for part in slices], -coefs * scale)
        high, low = _add(fitted, (block.Y, np.zeros_like(block.Y)))
        weighted = (
            (high, low) if block.weights is None else _times((high, low), block.weights[:, None])
        )
        products = _product(slices, *weighted)
        return cls((products[0] * scale, products[1] * scale), np.vecdot(high.T, weighted[0].T))


def _above(values: Floats, axis: int) -> Floats:
    """Powers of two that bound the magnitudes along an axis."""
    largest = np.maximum(values.max(axis, keepdims=True), -values.min(axis, keepdims=True))
    bound: Floats = np.ldexp(1.0, np.frexp(largest)[1])
    return bound


def _slices(values: Floats) -> list[Floats]:
    """Values below 1, which are overwritten, as two slices of `_BITS` bits and the rest."""
    slices = []
    for level in (1, 2):
        pivot = 1.5 * 2.0 ** (52 - level * _BITS)
        rounded = values + pivot
        rounded -= pivot
        values -= rounded
        slices.append(rounded)
    return [*slices, values]


def _product(left: list[Floats], right: Floats, low: Floats | float = 0.0) -> Pair:
    """The product of a sliced matrix and ``right + low``."""
    scale = _above(right, axis=0)
    first, second, rest = _slices(right / scale)
    both = np.hstack([first, second, rest + low / scale])
    by_first, by_second = (np.hsplit(part @ both, 3) for part in left[:2])
    small = by_first[2] + by_second[1] + by_second[2] + left[2] @ (right / scale)
    high, error = _add(_two_sum(by_first[0], by_first[1]), (by_second[0], small))
    return high * scale, error * scale


def _two_sum(a: Floats, b: Floats) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _add(a: Pair, b: Pair) -> Pair:
    high, low = _two_sum(a[0], b[0])
    return _two_sum(high, low + a[1] + b[1])


def _times(a: Pair, b: Floats) -> Pair:
    """Dekker's product."""
    (a_high, a_low), (b_high, b_low) = _halves(a[0]), _halves(b)
    product = a[0] * b
    error = ((a_high * b_high - product) + a_high * b_low + a_low * b_high) + a_low * b_low
    return product, error + a[1] * b


def _halves(values: Floats) -> Pair:
    spread = values * (2.0**27 + 1)
    high = spread - (spread - values)
    return high, values - high
