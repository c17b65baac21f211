"""Weighted means and co-moments of the columns of ``[X, Y]``, which merge without losing digits.

A block is shifted by one of its own rows before its rank-k update, and a mean is kept as that
origin plus a small offset. So a timestamp column costs no accuracy, and a constant one has a
co-moment of exactly zero. Merging is pairwise (Chan, Golub and LeVeque).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.products import fastest_width, gram
from fewterms.threads import scratch

_WIDE = 256  # columns
_LONG_ROW = 2**13  # values
_WORTH_PARTS = 2**16  # values


@dataclass(frozen=True)
class CentredSummary:
    """Some rows' count, total weight and mean, and a square matrix about that mean."""

    n_rows: int
    weight: float
    origin: Floats
    offset: Floats
    matrix: Floats

    @cached_property
    def mean(self) -> Floats:
        """The weighted mean of each column."""
        return self.origin + self.offset

    def __add__(self, other: Self) -> Self:
        if not (self.weight and other.weight):
            return self if self.weight else other
        weight = self.weight + other.weight
        apart = (other.origin - self.origin) + (other.offset - self.offset)
        share = other.weight / weight
        matrix = self._merged(other.matrix, apart * np.sqrt(self.weight * share))
        offset = self.offset + apart * share
        return type(self)(self.n_rows + other.n_rows, weight, self.origin, offset, matrix)

    def _merged(self, other: Floats, row: Floats) -> Floats:
        raise NotImplementedError

    @classmethod
    def empty(cls, n_columns: int) -> Self:
        """The summary of no rows."""
        zeros = np.zeros(n_columns)
        return cls(0, 0.0, zeros, zeros, np.zeros((n_columns, n_columns)))


class Moments(CentredSummary):
    """``matrix`` is the sum over rows of ``w (z - mean) (z - mean)^T``."""

    @classmethod
    def of(cls, block: Block) -> "Moments":
        """A block's moments. They aren't finite if a value in it isn't."""
        n_rows = len(block) if block.weights is None else np.count_nonzero(block.weights)
        if not n_rows:
            return cls.empty(block.X.shape[1] + block.Y.shape[1])
        origin = typical_row(block)
        if _wide_and_near_zero(block):
            origin[: block.X.shape[1]] = 0.0
        for attempt in range(2):
            raw = _products(block, origin)
            weight, sums = float(raw[0, 0]), raw[0, 1:]
            offset = sums / weight
            if attempt or not np.count_nonzero(sums * offset > 0.98 * raw.diagonal()[1:]):
                break
            origin = origin + offset  # the row was an outlier, which would cost digits
        root = sums / np.sqrt(weight)
        matrix = root[:, None] * root
        np.subtract(raw[1:, 1:], matrix, out=matrix)
        return cls(int(n_rows), weight, origin, offset, matrix)

    def _merged(self, other: Floats, row: Floats) -> Floats:
        merged = row[:, None] * row
        merged += self.matrix
        merged += other
        return merged

    def columns(self, kept: Sequence[int]) -> "Moments":
        """The moments of some columns."""
        matrix = self.matrix[np.ix_(kept, kept)]
        return Moments(
            self.n_rows, self.weight, self.origin[list(kept)], self.offset[list(kept)], matrix
        )

    def products(self, centred: bool) -> Floats:
        """The weighted sums of products, about the mean or about zero."""
        return (
            self.matrix if centred else self.matrix + self.weight * np.outer(self.mean, self.mean)
        )

    def factor(self) -> "TriangularFactor":
        """A factor with the accuracy of the moments."""
        norms = np.sqrt(self.matrix.diagonal())
        scale = np.where(norms > 0, norms, 1.0)
        values, vectors = np.linalg.eigh(self.matrix / scale / scale[:, None])
        root = _triangle((vectors * np.sqrt(np.where(values > 1e-14, values, 0))).T) * norms
        return TriangularFactor(self.n_rows, self.weight, self.origin, self.offset, root)

    def squared_errors(self, coefs: Floats, intercepts: Floats) -> Floats:
        """For each target, the weighted sum of squares of ``Y - X @ coefs - intercepts``.

        Both may have a first axis of several fits.
        """
        *n_fits, n_inputs, n_targets = coefs.shape
        mixing = np.empty((*n_fits, n_inputs + n_targets, n_targets))
        mixing[..., :n_inputs, :] = -coefs
        mixing[..., n_inputs:, :] = 1.0 if n_targets == 1 else np.eye(n_targets)
        spread = np.vecdot(mixing.mT, (self.matrix @ mixing).mT)
        errors: Floats = (
            np.maximum(spread, 0) + self.weight * (self.mean @ mixing - intercepts) ** 2
        )
        return errors


class TriangularFactor(CentredSummary):
    """``matrix`` is the triangular factor of the centred rows: moments, with twice the digits."""

    @classmethod
    def of(cls, block: Block) -> "TriangularFactor":
        """The factor of a block's usable rows."""
        block = block.usable()
        if not len(block):
            return cls.empty(block.X.shape[1] + block.Y.shape[1])
        origin = typical_row(block)
        factor = _triangle(shifted_rows(block, origin)[: len(block), : len(origin) + 1])
        offset = factor[0, 1:] / factor[0, 0]
        return cls(len(block), float(factor[0, 0] ** 2), origin, offset, factor[1:, 1:])

    def factor(self) -> Self:
        """Itself, so that it can stand in for `Moments`."""
        return self

    def rows(self, centred: bool) -> Floats:
        """A few rows with the same products as all of them, about the mean or about zero."""
        if centred:
            return self.matrix
        return np.vstack([self.matrix, np.sqrt(self.weight) * self.mean])

    def moments(self) -> Moments:
        """The moments of the same rows."""
        return Moments(
            self.n_rows, self.weight, self.origin, self.offset, self.matrix.T @ self.matrix
        )

    def _merged(self, other: Floats, row: Floats) -> Floats:
        return _triangle(np.vstack([self.matrix, other, row]))


def typical_row(block: Block) -> Floats:
    """A row that counts, to measure the others from."""
    row = len(block) // 2 if block.weights is None else block.weights.argmax()
    return np.concatenate([block.X[row], block.Y[row]])


def shifted_rows(block: Block, origin: Floats) -> Floats:
    """``[1, X - origin, Y - origin]``, times the root of the weights, laid out as X is.

    Rows and columns of zeros may follow, where they speed its products up. The result is this
    thread's `scratch`, so it lasts until the next call.
    """
    X, n_inputs, n_columns = block.X, block.X.shape[1], len(origin) + 1
    width = fastest_width(len(X), n_columns)
    by_row = n_inputs > 1 and abs(X.strides[1]) < abs(X.strides[0])
    # Columns that lie a power of two apart would evict each other from the cache.
    height = len(X) if by_row else (len(X) + 7) // 8 * 8 | 8
    padded = scratch(height * width).reshape((height, width), order="C" if by_row else "F")
    shifted = padded[: len(X)]
    inputs, targets = shifted[:, 1 : n_inputs + 1], shifted[:, n_inputs + 1 : n_columns]
    shifted[:, 0] = 1.0
    padded[len(X) :] = 0.0
    if width > n_columns:
        shifted[:, n_columns:] = 0.0
    if by_row and width < _WIDE and X.size > 4 * _LONG_ROW:
        _copy_rows(X, inputs)
        targets[:] = block.Y
        shift = np.zeros(width)
        shift[1:n_columns] = origin
        _subtract_from_rows(shifted, shift, out=shifted)
    else:
        np.subtract(X, origin[:n_inputs], out=inputs)
        np.subtract(block.Y, origin[n_inputs:], out=targets)
    if block.weights is not None:
        shifted *= np.sqrt(block.weights)[:, None]
    return padded


def _subtract_from_rows(rows: Floats, row: Floats, out: Floats) -> Floats:
    """NumPy pays for each row of a broadcast, so contiguous rows are taken many at a time."""
    long = row[None].repeat(_LONG_ROW // len(row) + 1, axis=0).ravel()
    values, results, cut = rows.ravel(), out.ravel(), rows.size - rows.size % len(long)
    np.subtract(values[:cut].reshape(-1, len(long)), long, results[:cut].reshape(-1, len(long)))
    np.subtract(values[cut:], long[: rows.size - cut], results[cut:])
    return out


def _copy_rows(source: Floats, target: Floats) -> None:
    """NumPy starts a loop for each row, unless a row is seen as one item of that many bytes."""
    if source.strides[1] == source.itemsize and source.dtype == target.dtype:
        row = np.dtype((np.void, source.shape[1] * source.itemsize))
        target.view(row)[:] = source.view(row)
    else:
        target[:] = source


def _wide_and_near_zero(block: Block) -> bool:
    """Whether a few rows show that shifting the inputs would save under a digit, for a big copy."""
    X = block.X
    if block.weights is not None or X.shape[1] < _WIDE or not X.flags.forc:
        return False
    few = X[:: -(-len(X) // 32)]
    return bool((np.square(few.sum(axis=0)) <= 0.9 * len(few) * np.vecdot(few.T, few.T)).all())


def _products(block: Block, origin: Floats) -> Floats:
    """The Gram matrix of `shifted_rows`."""
    n_inputs, size = block.X.shape[1], len(origin) + 1
    if (X := _inputs_alone(block, origin[:n_inputs])) is None:
        return gram(shifted_rows(block, origin))[:size, :size]
    inputs, others = slice(1, n_inputs + 1), np.array([0, *range(n_inputs + 1, size)])
    rest = shifted_rows(replace(block, X=X[:, :0]), origin[n_inputs:])[: len(X), : len(others)]
    products = np.empty((size, size))
    products[inputs, inputs] = gram(X)
    cross = [np.dot(column, X) for column in rest.T] if len(others) < 3 else np.dot(rest.T, X)
    products[others, inputs] = cross
    products[inputs, others] = np.transpose(cross)
    products[others[:, None], others] = rest.T @ rest
    return products


def _inputs_alone(block: Block, origin: Floats) -> Floats | None:
    """The shifted inputs, if it is faster to multiply them apart from the ones and the targets.

    Many inputs that need no shift are read where they are. Otherwise it pays if whole rows can be
    shifted in one pass, and fill the rank-k update, which works on four columns at a time.
    """
    X = block.X
    if block.weights is not None:
        return None
    if len(origin) >= _WIDE and not origin.any():
        return X
    if len(origin) % 4 or block.Y.shape[1] > 1 or X.size < _WORTH_PARTS or not X.flags.c_contiguous:
        return None
    return _subtract_from_rows(X, origin, out=scratch(X.size, "inputs").reshape(X.shape))


def _triangle(rows: Floats) -> Floats:
    factor = np.zeros((rows.shape[1], rows.shape[1]))
    factor[: len(rows)] = np.linalg.qr(rows, mode="r")
    return factor
