"""Penalised least squares from moments, with more passes over the rows when digits were lost.

A Gram matrix squares the condition number. If its Cholesky factor shows that this cost too many
digits, the solution is refined with residuals and gradients in twice the precision. If it cost
nearly all, a QR pass first gives a factor that is good enough to refine with, and the rank.
Passes over a large table are spared where its noise hides the rounding error.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from fewterms.arrays import EPSILON, Floats, Ints
from fewterms.errors import ConvergenceWarning, warn
from fewterms.fitting.design import Design
from fewterms.fitting.surveying import constant
from fewterms.solvers.ridge import Inverse, invert_factor, invert_gram, solve_roughly
from fewterms.summaries.exact import Gradient
from fewterms.summaries.moments import Moments, TriangularFactor

_SMALL = 2**16  # values; up to here another pass costs next to nothing
_LARGE = 2**19  # values; up to here a refinement takes no more than a few milliseconds
# Factors on the rounding error that call for another pass. A loss of 1,000 leaves twelve digits.
_LOSS_IF_SMALL, _LOSS_IF_LARGE = 3e2, 1e3
_LOSS_IN_ALL = 1e8  # the limit on the product of the slopes' loss and the intercept's
_LOSS_FOR_QR = 1e11  # beyond this, too few digits are left to refine from
_LOSS_IF_NOISY = 1e9  # however noisy a table is, its largest terms keep about seven digits
_UNSEEN = 1e-6  # of a standard error
_NEARLY_EXACT = 1e-5  # residuals below this share of the terms are too small to judge from moments


@dataclass(frozen=True)
class LeastSquares:
    """The penalty on each coefficient, whether there is an intercept, and the limits on passes.

    A large table is read again if the rounding error has grown by more than ``bearable_loss``.
    """

    penalties: Floats
    intercept: bool = True
    max_passes: int = 1000
    tolerance: float = np.inf
    bearable_loss: float = _LOSS_IF_LARGE

    def live(self, moments: Moments) -> Ints:
        """The inputs that can have a coefficient. The others are zero, or the intercept's twins."""
        dead = constant(moments) if self.intercept else constant(moments) & (moments.mean == 0)
        return (~dead[: len(self.penalties)]).nonzero()[0]

    def intercepts(self, moments: Moments, coefs: Floats) -> Floats:
        """The best intercepts for these coefficients."""
        if not self.intercept:
            return np.zeros(coefs.shape[1])
        mean = moments.mean
        return mean[len(coefs) :] - mean[: len(coefs)] @ coefs

    def solve_roughly(self, moments: Moments) -> tuple[Floats, Floats]:
        """Coefficients and intercepts from the moments alone, good enough to predict with."""
        n_inputs, products = len(self.penalties), moments.products(self.intercept)
        gram, cross = products[:n_inputs, :n_inputs], products[:n_inputs, n_inputs:]
        coefs = solve_roughly(gram, cross, self.penalties, self.live(moments))
        return coefs, self.intercepts(moments, coefs)


@dataclass(frozen=True)
class Solution:
    """Coefficients ``(n_inputs, n_targets)``, and by target the intercept and ``sum(w r^2)``."""

    coefs: Floats
    intercepts: Floats
    squares: Floats
    inverse: Inverse | None  # unless it was solved in the dual


def solve(design: Design, moments: Moments, problem: LeastSquares) -> Solution:
    """Solve the problem whose first pass over ``design`` gave these moments."""
    n_inputs, products = len(problem.penalties), moments.products(problem.intercept)
    gram, cross = products[:n_inputs, :n_inputs], products[:n_inputs, n_inputs:]
    inverse, loss = invert_gram(gram, problem.penalties, problem.live(moments))
    passes = 1
    if loss < _LOSS_FOR_QR:
        solution = _completed(inverse.solve(cross), inverse, moments, problem)
        is_small = moments.n_rows * n_inputs <= _SMALL
        bearable = _LOSS_IF_SMALL if is_small else problem.bearable_loss
        cancelled = _intercept_loss(solution, moments, problem, loss, is_small)
        if loss < bearable and cancelled < max(bearable, 1e3) and loss * cancelled < _LOSS_IN_ALL:
            return solution
    elif problem.max_passes > 1:
        solution, passes = solve_factor(design.reduce("Factoring", TriangularFactor.of), problem), 2
    else:
        solution = solve_factor(moments.factor(), problem)
    n_values = moments.n_rows * n_inputs
    noisy = n_values > _SMALL and _noise_hides_rounding(solution, moments, problem)
    if noisy and n_values > _LARGE and (loss < _LOSS_FOR_QR or passes > 1):
        return solution
    return _refined(design, solution, moments, problem, passes, once=noisy)


def solve_factor(factor: TriangularFactor, problem: LeastSquares) -> Solution:
    """Solve from a triangular factor, which needs no second look at the rows."""
    n_inputs, moments = len(problem.penalties), factor.moments()
    rows = factor.rows(problem.intercept)
    lengths = np.sqrt(moments.products(centred=False).diagonal())
    inverse, coefs = invert_factor(
        rows[:, :n_inputs], rows[:, n_inputs:], problem.penalties, problem.live(moments), lengths
    )
    squares = np.square(rows[:, n_inputs:] - rows[:, :n_inputs] @ coefs).sum(axis=0)
    return Solution(coefs, problem.intercepts(moments, coefs), squares, inverse)


def _completed(
    coefs: Floats, inverse: Inverse, moments: Moments, problem: LeastSquares
) -> Solution:
    intercepts = problem.intercepts(moments, coefs)
    return Solution(coefs, intercepts, moments.squared_errors(coefs, intercepts), inverse)


def _intercept_loss(
    solution: Solution, moments: Moments, problem: LeastSquares, loss: float, is_small: bool
) -> float:
    """By how much the parts that an intercept is a difference of exceed it and its noise.

    An intercept of zero has no digits to lose. That is one within its rounding error or, where a
    pass is dear, within a few standard errors or no more than the penalty has put there.
    """
    if not problem.intercept:
        return 0.0
    assert solution.inverse is not None
    n_inputs, sizes = len(solution.coefs), np.abs(solution.intercepts)
    parts = np.abs(moments.mean[:n_inputs]) @ np.abs(solution.coefs)
    noise = np.sqrt(solution.squares / (moments.weight * moments.n_rows))
    losses = parts / (sizes + noise + 1e-300)
    if (largest := float(losses.max())) < _LOSS_IF_SMALL:
        return largest
    spreads = np.sqrt(moments.matrix.diagonal()[n_inputs:] / moments.weight)
    zero = 16 * EPSILON * loss * (parts + spreads)
    if not is_small:
        along = moments.mean[:n_inputs] @ solution.inverse.root
        zero += 5 * noise * np.sqrt(1 + moments.weight * (along @ along))
        shrunk = solution.inverse.solve(problem.penalties[:, None] * solution.coefs)
        zero += 2 * np.abs(moments.mean[:n_inputs] @ shrunk)
    return float(losses.max(initial=0.0, where=sizes > zero))


def _noise_hides_rounding(solution: Solution, moments: Moments, problem: LeastSquares) -> bool:
    """Whether rounding has moved the coefficients by a negligible share of their standard errors.

    Each product of two columns is off by about `EPSILON` times their lengths. So the gradient is
    off by that times an input's length and the summed lengths of the terms and the target. The
    inverse's root, over the noise of one row, turns a gradient into standard errors.
    """
    assert solution.inverse is not None
    n_inputs, root = len(solution.coefs), solution.inverse.root
    lengths = np.sqrt(moments.products(problem.intercept).diagonal())
    losses = np.vecdot(root, root) * np.square(lengths[:n_inputs])
    terms = lengths[:n_inputs] @ np.abs(solution.coefs) + lengths[n_inputs:]
    rounding = EPSILON * np.sqrt(losses.sum() * moments.n_rows)
    least_residuals = terms * max(rounding / _UNSEEN, _NEARLY_EXACT)
    return bool(
        losses.max() < _LOSS_IF_NOISY and (np.sqrt(solution.squares) > least_residuals).all()
    )


def _refined(
    design: Design,
    solution: Solution,
    moments: Moments,
    problem: LeastSquares,
    passes: int,
    once: bool,
) -> Solution:
    coefs, intercepts, inverse = solution.coefs, solution.intercepts, solution.inverse
    n_inputs, squares = len(coefs), solution.squares
    assert inverse is not None
    mean = moments.mean[:n_inputs] * problem.intercept
    scale = np.sqrt(moments.products(problem.intercept).diagonal() + 1e-300)
    last = 1.0
    for _ in range(passes, problem.max_passes):
        gradient = design.reduce("Refining", partial(Gradient.of, np.vstack([intercepts, coefs])))
        sums, products = np.vsplit(gradient.products[0], [1])
        slope = products - problem.penalties[:, None] * coefs - mean[:, None] * sums
        step, shift = inverse.solve(slope), sums[0] / moments.weight * problem.intercept
        improvement = np.vecdot(slope.T, step.T) + shift * sums[0]
        coefs, intercepts = coefs + step, intercepts + (shift - mean @ step)
        squares = np.maximum(gradient.squares - improvement, 0)
        size = float(
            (
                np.abs(step).T @ scale[:n_inputs] / (np.abs(coefs).T @ scale[:n_inputs] + 1e-300)
            ).max()
        )
        # Each pass gains as many digits as the last, which predicts the error that is left.
        accurate = once or size * size / last < EPSILON / 1e4
        if (accurate and improvement.max() < problem.tolerance) or size > last / 2:
            break
        last = size or 1e-300
    else:
        warn(
            f"The columns are close to collinear, and {problem.max_passes} passes over the rows "
            "didn't reach full accuracy. Raise maxIter.",
            ConvergenceWarning,
        )
    return Solution(coefs, intercepts, squares, inverse)
