"""Minimise ``-logdet P + tr(S P)`` over the entries on a small graph, by Newton's method.

Sweeps crawl on this problem where S is nearly singular, and Newton's steps don't mind. The
objective is self-concordant, so a squared Newton decrement under 0.46 bounds how far it is from its
minimum, and takes the place of the duality gap.
"""

import numpy as np
from scipy.linalg import lapack

from fewterms.arrays import Floats, Ints
from fewterms.solvers.graphical_lasso.certificate import GraphFit, inverse
from fewterms.solvers.graphical_lasso.problem import Problem, cholesky

MAX_ENTRIES = 2500  # the Hessian then takes 50 MB
_MAX_STEPS = 100
_SURE = 0.46


def entries(problem: Problem) -> tuple[Ints, Ints]:
    """The rows and columns of the unknowns."""
    rows, cols = np.nonzero(np.triu(problem.bounds == 0))
    return rows, cols


def polish(problem: Problem, tol: float, starts: list[Floats]) -> GraphFit:
    """From the best of the identity and the ``starts``, each cut down to the graph."""
    size, (rows, cols) = len(problem.S), entries(problem)
    starts = [np.eye(size), *(start * (problem.bounds == 0) for start in starts)]
    precision, n_steps = min(starts, key=problem.objective), 0
    while True:
        covariance, value = inverse(precision), problem.objective(precision)
        assert covariance is not None
        step, decrement = _direction(problem.S, covariance, rows, cols)
        fit = GraphFit(precision, covariance, decrement / size if decrement < _SURE else np.inf)
        if fit.gap <= tol or n_steps == _MAX_STEPS:
            return fit
        trials = ((length, precision + length * step) for length in 0.5 ** np.arange(30))
        better = (
            P for length, P in trials if problem.objective(P) < value - length * decrement / 9
        )
        if (found := next(better, None)) is None:
            return fit
        precision, n_steps = found, n_steps + 1


def _direction(S: Floats, W: Floats, rows: Ints, cols: Ints) -> tuple[Floats, float]:
    """The Newton step, and the squared decrement."""
    of_rows, of_cols = W[rows], W[cols]
    hessian = of_rows.take(rows, axis=1) * of_cols.take(cols, axis=1)
    hessian += of_rows.take(cols, axis=1) * of_cols.take(rows, axis=1)
    jitter = 1e-15
    while (factor := cholesky(hessian)) is None:
        hessian[np.diag_indices_from(hessian)] *= 1 + jitter
        jitter *= 10
    descent = (W - S)[rows, cols]
    half = np.zeros_like(S)
    half[rows, cols] = solved = lapack.dpotrs(factor, descent, lower=True)[0]
    return half + half.T, 2 * float(descent @ solved)
