"""The sparse group lasso along a path of penalties.

Minimises, over B of shape (p, K), with no intercept (centre X and Y first),

    |Y - X B|_F^2 / (2n) + alpha * (l1_ratio * |B|_1 + (1 - l1_ratio) * sum_g w_g |B_g|_F)

    path = solve_path(Rows(X, Y), Penalty(groups), alphas)
    path = solve_path(Products(X.T @ X / n, X.T @ Y / n, (Y**2).sum() / n), Penalty(groups), alphas)

``alpha_grid(data, penalty, count, depth)`` gives alphas from the one at which B = 0 down to
``depth`` times that. Nothing here warns: compare ``path.gaps`` with ``tol``.
"""

from dataclasses import dataclass

import numpy as np

from fewterms.arrays import Floats, Ints


@dataclass(frozen=True)
class Rows:
    """X, ``(n, p)``, and Y, ``(n, K)``."""

    X: Floats
    Y: Floats


@dataclass(frozen=True)
class Products:
    """``X.T @ X / n``, ``X.T @ Y / n`` and ``|Y|_F^2 / n``."""

    gram: Floats
    cross: Floats
    squares: float


@dataclass(frozen=True)
class Penalty:
    """Each column's group, numbered from 0 in any order, and each group's weight w_g."""

    groups: Ints
    l1_ratio: float = 0.0
    weights: Floats | None = None


@dataclass(frozen=True)
class Path:
    """``coefs`` is ``(n_alphas, p, K)``; ``gaps`` are duality gaps over the objective at B = 0."""

    alphas: Floats
    coefs: Floats
    gaps: Floats


def _products(data: Rows | Products) -> Products:
    if isinstance(data, Products):
        return data
    n = len(data.X)
    return Products(data.X.T @ data.X / n, data.X.T @ data.Y / n, float((data.Y**2).sum() / n))


def _weights(penalty: Penalty, n_outputs: int) -> Floats:
    default = np.sqrt(np.bincount(penalty.groups) * n_outputs)
    return default if penalty.weights is None else penalty.weights


def _dual_norm(gradient: Floats, penalty: Penalty) -> float:
    limits = (1 - penalty.l1_ratio) * _weights(penalty, gradient.shape[1])
    low, high = 0.0, float(np.linalg.norm(gradient) / (limits.min() + penalty.l1_ratio))
    for _ in range(50):
        middle = (low + high) / 2
        excess = np.square(np.maximum(abs(gradient) - middle * penalty.l1_ratio, 0)).sum(axis=1)
        inside = (np.sqrt(np.bincount(penalty.groups, excess)) <= middle * limits).all()
        low, high = (low, middle) if inside else (middle, high)
    return high


def alpha_grid(
    data: Rows | Products, penalty: Penalty, count: int = 50, depth: float = 1e-3
) -> Floats:
    """Falling alphas, from the smallest that selects nothing to ``depth`` times that."""
    return _dual_norm(_products(data).cross, penalty) * np.geomspace(1, depth, count)


def solve_path(data: Rows | Products, penalty: Penalty, alphas: Floats, tol: float = 1e-6) -> Path:
    """The solution at each alpha above zero, in the order given."""
    products, groups, ratio = _products(data), penalty.groups, penalty.l1_ratio
    gram, cross = products.gram, products.cross
    limits = (1 - ratio) * _weights(penalty, cross.shape[1])
    values, vectors = np.linalg.eigh(gram)
    B, U, coefs, gaps = np.zeros_like(cross), np.zeros_like(cross), [], []
    for alpha in alphas:
        rho = values.mean() * np.sqrt(alpha / max(alphas)) / 3
        inverse = vectors / (values + rho) @ vectors.T
        for step in range(5000):
            V = inverse @ (cross + rho * B - U) + U / rho
            B = np.sign(V) * np.maximum(abs(V) - alpha * ratio / rho, 0)
            norms = np.sqrt(np.bincount(groups, np.square(B).sum(axis=1)))
            kept = np.maximum(norms - alpha * limits / rho, 0)
            B *= (kept / np.maximum(norms, 1e-300))[groups, None]
            U = rho * (V - B)
            if step % 50 == 49:
                gradient = cross - gram @ B
                loss = (products.squares - (B * (cross + gradient)).sum()) / 2
                scale = alpha / max(alpha, _dual_norm(gradient, penalty))
                size = ratio * abs(B).sum() + limits @ kept
                gap = (1 - scale) ** 2 * loss + alpha * size - scale * (B * gradient).sum()
                if gap <= tol * products.squares / 2:
                    break
        coefs.append(B)
        gaps.append(2 * gap / products.squares)
    return Path(np.asarray(alphas), np.array(coefs), np.array(gaps))
