"""Simulated problems for graph benchmarks and tests, and the gap recomputed from a precision."""

import numpy as np


def sparse_precision(size, rng, kind="random", degree=3.0, floor=0.3):
    """A sparse matrix whose least eigenvalue is ``floor``, with about ``degree`` links a variable.

    ``binary`` is a random matrix of zeros and ones, averaged with its transpose.
    """
    links = np.zeros((size, size))
    if kind == "binary":
        links = (rng.random((size, size)) < degree / (2 * size)) / 2
        np.fill_diagonal(links, 0)
    elif kind == "random":
        links = np.triu(rng.random((size, size)) < degree / size, 1) * 1.0
    elif kind == "chain":
        links = np.eye(size, k=1)
    elif kind == "hubs":
        spokes = np.flatnonzero(np.arange(size) % 10)
        links[spokes // 10 * 10, spokes] = 1
    if kind != "binary":
        links *= rng.uniform(0.5, 1, links.shape) * rng.choice([-1, 1], links.shape)
    links = links + links.T
    return links + (floor - np.linalg.eigvalsh(links)[0]) * np.eye(size)


def covariance_root(precision):
    return np.linalg.cholesky(np.linalg.inv(precision))


def draw(precision, n_rows, rng):
    return rng.standard_normal((n_rows, len(precision))) @ covariance_root(precision).T


def draw_matrices(A, B, n_samples, rng):
    noise = rng.standard_normal((n_samples, len(A), len(B)))
    return covariance_root(A) @ noise @ covariance_root(B).T


def sparse_correlations(size, n_rows, rng):
    return np.corrcoef(draw(sparse_precision(size, rng), n_rows, rng), rowvar=False)


def autoregressive_correlations(size, n_rows, rng, coefficient=0.95):
    steps = np.arange(size)
    root = np.linalg.cholesky(coefficient ** abs(steps - steps[:, None]))
    return np.corrcoef(rng.standard_normal((n_rows, size)) @ root.T, rowvar=False)


def smooth_correlations(size, n_rows, rng, width=0.04, noise=0.05):
    """Of white noise under a Gaussian filter of this share of its length, plus a little noise."""
    time = np.linspace(0, 1, size)
    X = rng.standard_normal((n_rows, size)) @ np.exp(-(((time - time[:, None]) / width) ** 2) / 2)
    return np.corrcoef(X / X.std() + noise * rng.standard_normal(X.shape), rowvar=False)


def duality_gap(S, precision, alpha):
    """The gap over the dimension, against the feasible point nearest to the precision's inverse."""
    bounds = alpha * (1 - np.eye(len(S)))
    dual = S + np.clip(np.linalg.inv(precision) - S, -bounds, bounds)
    try:
        logs = [2 * np.log(np.linalg.cholesky(M).diagonal()).sum() for M in (precision, dual)]
    except np.linalg.LinAlgError:
        return np.inf
    return ((S * precision).sum() + (bounds * abs(precision)).sum() - sum(logs)) / len(S) - 1


def kronecker_error(A, B, true_A, true_B):
    """The relative Frobenius error of ``kron(A, B)``, which is never formed."""
    truth = np.vdot(true_A, true_A) * np.vdot(true_B, true_B)
    squared = np.vdot(A, A) * np.vdot(B, B) - 2 * np.vdot(A, true_A) * np.vdot(B, true_B) + truth
    return np.sqrt(max(squared, 0) / truth)
