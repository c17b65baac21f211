"""Move the knots, widths and exponents of a fit, and drop the terms that it can do without.

A move is a Levenberg-Marquardt step in all the numbers at once, after which the coefficients are
solved for exactly. Dropping is part of a step, so the other terms adapt in the same move.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import lapack

from fewterms.formula.factors.centred import Centred
from fewterms.solvers.shapes.fit import DAMPING, ShapeFit

_LONGEST = 1.5  # strides; less than the two that would turn a width or a rate around


def tuned(fit: ShapeFit, n_steps: int, enough: float = 1e-3) -> ShapeFit:
    """After ``n_steps`` steps, or fewer if one saves less than the share ``enough`` of the loss.

    Steps that save a fifth don't count, since they are closing in on an exact fit.
    """
    damping = DAMPING
    for _ in range(n_steps + 20):
        if not n_steps or fit.exact or not fit.tangent.places:
            break
        for _ in range(3):
            moved = _stepped(fit, damping, (), enough)
            if moved.loss < fit.loss:
                break
            damping *= 8
        else:
            break
        saved, fit, damping = 1 - moved.loss / fit.loss, moved, damping / 3
        n_steps = 0 if saved < enough else n_steps - (saved < 0.2)
    return fit


def pruned(fit: ShapeFit, price: float, limit: int, plain: float = 1.0) -> ShapeFit:
    """After one step that drops the terms past the limit, and those that don't pay their price.

    The price is a share of the loss. A linear term pays the share ``plain`` of it.
    """
    if not fit.coefs[1:].all():  # those that a constraint holds at zero
        fit = fit.with_terms([t for t, coef in zip(fit.terms, fit.coefs[1:], strict=True) if coef])
    dropped = _dispensable(fit, price, limit, plain)
    while dropped:
        for damping in (DAMPING, 50 * DAMPING):
            moved = _stepped(fit, damping, dropped, 1e-3)
            if moved.loss < max(fit.loss, fit.aim.floor) * (1 + price * len(dropped)):
                return moved
        if len(fit.terms) - len(dropped) >= limit:
            return moved
        dropped = dropped[: max(len(dropped) // 2, len(fit.terms) - limit)]
    return tuned(fit, 1)


def _dispensable(fit: ShapeFit, price: float, limit: int, plain: float) -> list[int]:
    """The terms to drop in turn, by their coefficients' positions."""
    tangent = fit.tangent
    # Each term's own numbers are padded to one length with those of a unit matrix.
    width, size = max(map(len, tangent.owned)), len(tangent.gram)
    places = np.array([[*own, *range(size, size + width - len(own))] for own in tangent.owned])
    covariance, numbers = np.eye(size + width), np.zeros(size + width)
    covariance[:size, :size] = tangent.inverse.T @ tangent.inverse
    numbers[: tangent.n_coefs] = fit.coefs
    linear = [len(term) == 1 and isinstance(term[0], Centred) for term in [(), *fit.terms]]
    units = np.where(linear, plain, 1.0) * max(fit.loss, fit.aim.floor)
    left, dropped = list(range(1, tangent.n_coefs)), []
    while left:
        own = places[left]
        blocks, moved = covariance[own[:, :, None], own[:, None]], numbers[own]
        losses = np.vecdot(np.linalg.solve(blocks, moved[..., None])[..., 0], moved) / units[left]
        weakest = int(losses.argmin())
        if losses[weakest] > price and len(left) <= limit:
            break
        gone = covariance[tangent.owned[left[weakest]]]
        across = lapack.dgesv(blocks[weakest, : len(gone), : len(gone)], gone)[2]
        numbers -= moved[weakest, : len(gone)] @ across
        covariance -= gone.T @ across
        dropped.append(left.pop(weakest))
    return dropped


def promised(fit: ShapeFit) -> float:
    """The loss after one step, if the formula were linear in all its numbers."""
    explained = fit.tangent.inverse @ fit.tangent.slopes
    return fit.loss - float(explained @ explained)


def _stepped(fit: ShapeFit, damping: float, dropped: Sequence[int], enough: float) -> ShapeFit:
    """The fit after one step, without the terms whose coefficients are at ``dropped``."""
    tangent, rows = fit.tangent, fit.aim.rows
    gram, slopes = tangent.damped(damping), tangent.slopes.copy()
    if gone := [place for j in dropped for place in tangent.owned[j]]:
        slopes += gram[:, dropped] @ fit.coefs[dropped]
        gram[gone] = gram[:, gone] = slopes[gone] = 0
    inverse = tangent.whitened(gram) if gone or damping != DAMPING else tangent.inverse
    steps = (inverse @ slopes @ inverse).clip(-_LONGEST, _LONGEST)
    # A move too small to matter is skipped, and the factor's values are then reused.
    matters = (steps**2 * gram.diagonal() > enough * fit.loss / len(steps)).tolist()
    changes, moved = steps.tolist(), {}
    for factor, at in tangent.places.items():
        strides = fit.factors[factor].strides
        if any(matters[at : at + len(strides)]):
            moves = [change * stride for change, stride in zip(changes[at:], strides, strict=False)]
            moved[factor] = factor.tuned(moves, rows.columns[factor.variable])
    kept = (term for j, term in enumerate(fit.terms, 1) if j not in dropped)
    return fit.with_terms([tuple(moved.get(factor, factor) for factor in term) for term in kept])
