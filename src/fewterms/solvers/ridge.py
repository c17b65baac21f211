"""Ridge regression from a Gram matrix, from a triangular factor, or in the dual.

Minimise ``|Y - X B|^2 + sum_j penalties_j |B_j|^2``, with X and Y already centred and weighted.
The sum is not divided by the number of rows. Every factorisation is of columns scaled to one
length, because an unscaled one is silently wrong when units differ by many powers of ten.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import linalg
from scipy.linalg import lapack

from fewterms.arrays import EPSILON, Floats, Ints

_WIDE = 200  # columns, below which a Gram matrix costs little however few the rows
_RANK = 64 * EPSILON  # of a column's length: what is left of one that others span, after rounding
_CANCELLED = 1e-3  # a Cholesky factor may keep only five digits, of which this leaves two


@dataclass(frozen=True)
class Inverse:
    """``root @ root.T`` is the inverse of the penalised Gram matrix, or its pseudo-inverse."""

    root: Floats
    collinear: Ints  # the columns that others span exactly

    def solve(self, products: Floats) -> Floats:
        """The coefficients for the products ``X.T @ Y``."""
        return self.root @ (self.root.T @ products)

    def variances(
        self, penalties: Floats, mean: Floats, factor: Callable[[], Floats]
    ) -> tuple[Floats, float]:
        """Variances per unit of noise, and the effective number of parameters.

        They are those of ``mean @ coefs``, and then of each coefficient. ``factor`` gives a root
        of the Gram matrix without its penalties.
        """
        inverse, along = self.root @ self.root.T, np.dot(mean, self.root)
        plain = np.append(np.dot(along, along), inverse.diagonal())
        rows = np.vstack([np.dot(self.root, along), inverse])
        variances = plain - np.square(rows) @ penalties
        # Where the penalty alone decides a coefficient, as among collinear columns, that
        # difference is mostly rounding. A sum of squares costs more, and nothing cancels in it.
        if (cancelled := variances < _CANCELLED * plain).any():
            variances[cancelled] = np.square(rows[cancelled] @ factor().T).sum(axis=1)
        return variances, self.root.shape[1] - float(plain[1:] @ penalties)


def is_wide(n_rows: int, n_columns: int) -> bool:
    """Whether data of this shape is solved on its rows rather than on its Gram matrix."""
    return n_columns > max(n_rows, _WIDE)


def invert_gram(gram: Floats, penalties: Floats, live: Ints) -> tuple[Inverse, float]:
    """Invert by Cholesky, on the ``live`` columns. Also gives the scaled condition number."""
    factor, scale = _scaled_cholesky(gram, penalties, live, 0.0)
    root = np.zeros((len(gram), len(live)))
    if factor is None or not len(live):
        return Inverse(root, live[:0]), np.inf if len(live) else 1.0
    inverse = lapack.dtrtri(factor, overwrite_c=True)[0]
    root[live] = inverse / scale[:, None]
    # With a unit diagonal, a column's variance inflation bounds the digits that it loses.
    return Inverse(root, live[:0]), float(np.vecdot(inverse, inverse).max())


def solve_roughly(gram: Floats, products: Floats, penalties: Floats, live: Ints) -> Floats:
    """Coefficients that predict well even where the matrix is singular, for cross-validation."""
    coefs = np.zeros_like(products)
    for shift in (1e-14, 1e-11, 1e-8) if len(live) else ():
        factor, scale = _scaled_cholesky(gram, penalties, live, shift)
        if factor is not None:
            coefs[live] = lapack.dpotrs(factor, products[live] / scale[:, None])[0] / scale[:, None]
            break
    return coefs


def invert_factor(
    factor: Floats, targets: Floats, penalties: Floats, live: Ints, lengths: Floats
) -> tuple[Inverse, Floats]:
    """Invert and solve by pivoted QR, which decides the rank.

    ``factor`` and ``targets`` are X and Y rotated to few rows. ``lengths`` are those of X's columns
    before centring, since rounding errors are relative to them.
    """
    if not len(live):
        return Inverse(np.zeros((len(penalties), 0)), live), np.zeros(
            (len(penalties), targets.shape[1])
        )
    scale = np.sqrt(lengths[live] ** 2 + penalties[live])
    stacked = np.vstack([factor[:, live], np.diag(np.sqrt(penalties[live]))]) / scale
    rotation, triangle, order = linalg.qr(stacked, mode="economic", pivoting=True)
    rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > _RANK))
    inverse = lapack.dtrtri(triangle[:rank, :rank])[0] if rank else np.zeros((0, 0))
    root = np.zeros((len(penalties), rank))
    root[live[order[:rank]]] = inverse / scale[order[:rank], None]
    null = np.zeros((len(penalties), len(live) - rank))
    if null.size:
        mixing = np.vstack([-inverse @ triangle[:rank, rank:], np.eye(len(live) - rank)])
        noise = _RANK * np.append(np.linalg.norm(inverse, axis=1), np.zeros(len(live) - rank))
        mixing[np.abs(mixing) < noise[:, None]] = 0.0  # or rounding would link unrelated columns
        null[live[order]] = mixing / scale[order, None]
        involved = np.flatnonzero(null.any(axis=1))
        basis = _orthonormal(null[involved])
        root[involved] -= basis @ (basis.T @ root[involved])  # the solution of least norm
    coefs = root @ (rotation[: len(factor), :rank].T @ targets)
    return Inverse(root, np.flatnonzero(null.any(axis=1))), coefs


def solve_dual(X: Floats, Y: Floats, alpha: float) -> Floats:
    """Coefficients for more columns than rows, at a cost that is linear in the columns."""
    n_rows = len(X)
    inverse, inflation = invert_gram(X @ X.T, np.full(n_rows, alpha), np.arange(n_rows))
    if inflation < 1e5:
        return X.T @ inverse.solve(Y)
    # The shortest z with [X, sqrt(alpha) I] z = Y. Sorting makes QR accurate for every unit.
    stacked = np.vstack([X.T, np.sqrt(alpha) * np.eye(n_rows)])
    by_size = np.argsort(-np.abs(stacked).max(axis=1))
    rotation, triangle, order = linalg.qr(stacked[by_size], mode="economic", pivoting=True)
    sizes = np.linalg.norm(stacked[by_size[:n_rows]], axis=1)
    rank = int(np.count_nonzero(np.abs(triangle.diagonal()) > _RANK * n_rows * sizes))
    lengths = np.abs(triangle.diagonal()[:rank])
    along = np.linalg.lstsq(triangle[:rank].T / lengths, Y[order])[0] / lengths[:, None]
    shortest = np.empty((len(stacked), Y.shape[1]))
    shortest[by_size] = rotation[:, :rank] @ along
    return shortest[: X.shape[1]]


def _scaled_cholesky(
    gram: Floats, penalties: Floats, live: Ints, shift: float
) -> tuple[Floats | None, Floats]:
    scale = np.sqrt((gram.diagonal() + penalties)[live])
    scaled = (gram if len(live) == len(gram) else gram[np.ix_(live, live)]) / scale
    scaled /= scale[:, None]
    scaled.flat[:: len(live) + 1] = 1 + shift
    factor, failed = lapack.dpotrf(scaled.T, overwrite_a=True)
    return None if failed else factor, scale


def _orthonormal(vectors: Floats) -> Floats:
    """By Gram-Schmidt, twice, which keeps vectors with no column in common exactly apart."""
    basis = vectors.copy()
    for i in range(basis.shape[1]):
        for _ in range(2):
            basis[:, i] -= basis[:, :i] @ (basis[:, :i].T @ basis[:, i])
        basis[:, i] /= np.linalg.norm(basis[:, i])
    return basis
