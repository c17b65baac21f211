"""Group lasso problems, and their duality gap worked out from the rows, apart from any solver."""

from typing import NamedTuple

import numpy as np
from scipy.interpolate import make_lsq_spline
from scipy.io import loadmat


class Problem(NamedTuple):
    """Centred X and Y, each column's group, and the path's last alpha over its first."""

    X: np.ndarray
    Y: np.ndarray
    groups: np.ndarray
    depth: float = 1e-3


def simulated(n, p, K, *, size=10, neighbours=0.5, shared=0.0, depth=1e-3, seed=0):
    """Up to ten groups drive Y, with noise half as large. Columns are AR(1), plus one factor."""
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(p, n))
    for j in range(1, p):
        columns[j] = neighbours * columns[j - 1] + np.sqrt(1 - neighbours**2) * columns[j]
    X = np.ascontiguousarray((columns + shared * rng.normal(size=n)).T)
    groups = np.arange(p) // size
    true = rng.choice(groups[-1] + 1, min(10, groups[-1] // 3 + 1), replace=False)
    signal = X @ (rng.normal(size=(p, K)) * np.isin(groups, true)[:, None])
    Y = signal + signal.std() / 2 * rng.normal(size=signal.shape)
    return Problem(X - X.mean(axis=0), Y - Y.mean(axis=0), groups, depth)


def nsc(folder):
    """The air/fuel ratio of the NOx storage catalyst from its ten sensors."""
    study = loadmat(folder / "nsc" / "NSC.mat")
    return _of_curves(study["x"][0], study["y"])


def hydraulic(folder):
    """The cooling efficiency of the hydraulic rig from its other seven sensors."""
    rig = np.load(folder / "curves" / "hydraulic.npz")
    return _of_curves([rig[name] for name in rig if name not in ("CE", "profile")], rig["CE"])


def _of_curves(sensors, target):
    X = np.hstack([_spline_coefficients(curves) for curves in sensors])
    return Problem(X, _spline_coefficients(target), np.arange(X.shape[1]) // 11)


def _spline_coefficients(curves):
    """The 11 of a quadratic spline with 8 knots, each standardised."""
    times, knots = np.linspace(0, 1, curves.shape[1]), np.r_[0, 0, np.linspace(0, 1, 10), 1, 1]
    coefs = make_lsq_spline(times, curves.T.astype(float), knots, 2).c.T
    return (coefs - coefs.mean(axis=0)) / coefs.std(axis=0)


def group_norms(values, groups):
    return np.sqrt(np.bincount(groups, np.square(values).sum(axis=1)))


def default_weights(problem):
    return np.sqrt(np.bincount(problem.groups) * problem.Y.shape[1])


def objective(problem, B, alpha, l1_ratio=0.0):
    size = default_weights(problem) @ group_norms(B, problem.groups)
    loss = np.square(problem.Y - problem.X @ B).sum() / (2 * len(problem.X))
    return loss + alpha * (l1_ratio * abs(B).sum() + (1 - l1_ratio) * size)


def dual_norm(problem, residual, l1_ratio=0.0):
    """The least alpha for which a residual is dual feasible, by bisection."""
    gradient, weights = abs(problem.X.T @ residual) / len(residual), default_weights(problem)
    plain = (group_norms(gradient, problem.groups) / weights).max()
    if not l1_ratio:
        return plain
    low, high = 0.0, gradient.max() / l1_ratio
    for _ in range(60):
        middle = (low + high) / 2
        excess = group_norms(np.maximum(gradient - middle * l1_ratio, 0), problem.groups)
        feasible = (excess <= middle * (1 - l1_ratio) * weights).all()
        low, high = (low, middle) if feasible else (middle, high)
    return high


def alphas_for(problem, l1_ratio=0.0, count=50):
    return dual_norm(problem, problem.Y, l1_ratio) * np.geomspace(1, problem.depth, count)


def gaps(problem, coefs, alphas, l1_ratio=0.0):
    """Primal less dual at the scaled residual, over the objective at zero, for each alpha."""
    Y, found = problem.Y, []
    at_zero = np.square(Y).sum() / (2 * len(Y))
    for B, alpha in zip(coefs, alphas, strict=True):
        residual = Y - problem.X @ B
        residual *= alpha / max(alpha, dual_norm(problem, residual, l1_ratio))
        dual = at_zero - np.square(Y - residual).sum() / (2 * len(Y))
        found.append((objective(problem, B, alpha, l1_ratio) - dual) / at_zero)
    return np.array(found)
