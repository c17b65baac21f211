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
from fewterms.threads import scratch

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
        slices = scratch(3 * len(coefs) * len(block), "slices").reshape(3, len(coefs), len(block))
        design = slices[-1]
        design[0], design[1:] = 1.0, block.X.T
        scale = _above(design, axis=1)
        design /= scale
        _slice(slices)
        high, low = _add(_product(slices.mT, -coefs * scale), (block.Y, 0.0))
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


def _slice(slices: Floats) -> None:
    """Fill two slices of `_BITS` bits from the values below 1 in a third, which keeps the rest."""
    rest = slices[2]
    for level, rounded in enumerate(slices[:2], 1):
        pivot = 1.5 * 2.0 ** (52 - level * _BITS)
        np.add(rest, pivot, out=rounded)
        rounded -= pivot
        rest -= rounded


def _product(left: Floats, right: Floats, low: Floats | None = None) -> Pair:
    """The product of a sliced matrix and ``right + low``.

    For one target, each product is with a vector, for which BLAS doesn't repack the matrix.
    """
    scale, slices = _above(right, axis=0), np.empty((3, *right.shape))
    slices[2] = whole = right / scale
    _slice(slices)
    first, second, rest = slices
    if low is not None:
        rest += low / scale
    large, small = _two_sum(np.dot(left[0], first), np.dot(left[0], second)), np.dot(left[0], rest)
    middle = np.dot(left[1], first)
    small += np.dot(left[1], second + rest) + np.dot(left[2], whole)
    high, error = _add(large, (middle, small))
    return high * scale, error * scale


def _two_sum(a: Floats, b: Floats) -> Pair:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def _add(a: Pair, b: tuple[Floats, Floats | float]) -> Pair:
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
