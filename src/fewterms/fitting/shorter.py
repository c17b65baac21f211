"""Shorter formulas from the terms of a fitted one, to show what its length buys.

They are chosen, fitted and tested on the moments of those terms, so no row is read again.
"""

from collections.abc import Iterator
from dataclasses import replace
from math import sqrt

import numpy as np

from fewterms.arrays import Floats
from fewterms.fitting.assessment import held_out_errors
from fewterms.fitting.coefficients import Fitted
from fewterms.fitting.least_squares import LeastSquares
from fewterms.formula.equation import UNBOUNDED, Shorter
from fewterms.summaries.moments import Moments

_LONGEST = (2, 4, 8)  # terms, of the formulas with an eighth, a quarter and half of them
_LEAST_LEFT = 1e-9  # of a term's variance; with less, the other terms already hold it


def shorter_formulas(fitted: Fitted) -> tuple[Shorter, ...]:
    """Up to three, the shortest first. A law is one whole, and has none."""
    if fitted.equation.is_law:
        return ()
    n_terms = len(fitted.equation.terms)
    sizes = {min(-(-n_terms * most // 16), most) for most in _LONGEST} - {0, n_terms}
    first, *others = fitted.training.values()
    training = sum(others, first)
    subsets = _best_subsets(training.matrix, max(sizes, default=0))
    return tuple(_refitted(fitted, training, kept) for kept in subsets if len(kept) in sizes)


def _best_subsets(products: Floats, longest: int) -> Iterator[list[int]]:
    """For each size up to ``longest``, the best terms on paths that add the best term in turn.

    The target comes last in ``products``. Every term starts a path, because the best one alone is
    often in no good pair. Each array has a row for each path, and a step adds a row to that path's
    Cholesky factor.
    """
    least = _LEAST_LEFT * products.diagonal()[:-1]
    kept = np.flatnonzero(least > 0)[:, None]
    factors = np.empty((len(kept), 0, len(products)))
    while len(kept) and kept.shape[1] <= longest:
        paths, last = np.arange(len(kept)), kept[:, -1]
        rows = products[last] - np.einsum("ps,pst->pt", factors[paths, :, last], factors)
        rows /= np.sqrt(rows[paths, last, None])
        factors = np.concatenate([factors, rows[:, None]], axis=1)
        variances = products.diagonal() - np.einsum("pst,pst->pt", factors, factors)
        yield sorted(kept[variances[:, -1].argmin()].tolist())
        aligned = products[-1] - np.einsum("ps,pst->pt", factors[:, :, -1], factors)
        free = variances[:, :-1] > least
        gains = np.where(free, aligned[:, :-1] ** 2 / np.where(free, variances[:, :-1], 1), -1)
        going = free.any(axis=1)
        kept, factors = np.column_stack([kept, gains.argmax(axis=1)])[going], factors[going]


def _refitted(fitted: Fitted, training: Moments, kept: list[int]) -> Shorter:
    whole, problem = fitted.equation, LeastSquares(np.zeros(len(kept)))
    columns = [*kept, len(whole.terms)]
    coefs, intercepts = problem.solve_roughly(training.columns(columns))
    moments = fitted.survey.total.columns(columns)
    equation = replace(
        whole,
        terms=tuple(whole.terms[i] for i in kept),
        coefs=coefs[:, 0] * fitted.scales[kept],
        intercept=float(intercepts[0]),
        standard_errors=np.full(len(columns), np.nan),
        magnitudes=whole.magnitudes[kept],
        rmse=sqrt(moments.squared_errors(coefs, intercepts)[0] / moments.weight),
        bounds=UNBOUNDED,  # the moments give the errors of the bare sum
    )
    trained, tested = (
        {fold: own.columns(columns) for fold, own in folds.items()}
        for folds in (fitted.training, fitted.survey.folds)
    )
    held_out = float(held_out_errors(trained, problem, tested=tested)[0][0])
    return Shorter(equation, None if np.isnan(held_out) else held_out)
