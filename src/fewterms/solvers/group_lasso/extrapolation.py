"""Guesses at the solution: from those at earlier alphas, and from the last few sweeps."""

from collections.abc import Sequence

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.solvers.compiled import kernel
from fewterms.solvers.group_lasso.blas import PLAIN, UPPER, dgemv, dot, dpotrf, dpotrs

_MEMORY = 8


def lagrange_weights(known: Sequence[float], alpha: float) -> list[float]:
    """The weights of values at ``known`` alphas in their polynomial's value at ``alpha``."""
    weights = []
    for node in known:
        weight = 1.0
        for other in known:
            if other != node:
                weight *= (alpha - other) / (node - other)
        weights.append(weight)
    return weights


@kernel
def keep_signs(guess: Floats, B: Floats, edges: Ints, by_entry: bool) -> None:
    """Zero the groups of a guess, or its entries too, that are zero in B or point against it."""
    for g in range(len(edges) - 1):
        new, old = guess[edges[g] : edges[g + 1]], B[edges[g] : edges[g + 1]]
        kept = dot(new, old) > 0
        for i in range(len(new)):
            new[i] = new[i] if kept and (new[i] * old[i] > 0 or not by_entry) else 0.0


class Anderson:
    """Anderson acceleration: the mixture of the last sweeps' results whose steps cancel best."""

    def __init__(self, n_coefs: int, n_values: int) -> None:
        self._points = np.empty((_MEMORY, n_values))
        self._steps = np.empty((_MEMORY, n_coefs))
        self._products = np.empty((_MEMORY, _MEMORY))
        self.count = 0

    def before(self, B: Floats) -> None:
        """Note where a sweep starts."""
        self._steps[self.count % _MEMORY] = B

    def after(self, point: Floats) -> None:
        """Note where it ended."""
        _record(self._points, self._steps, self._products, self.count, point)
        self.count += 1

    def mix(self, out: Floats) -> bool:
        """Write the mixture, if there is one."""
        return self.count > 1 and _mix(self._points, self._products, min(self.count, _MEMORY), out)


@kernel
def _record(points: Floats, steps: Floats, products: Floats, count: int, point: Floats) -> None:
    slot = count % _MEMORY
    kept, step = points[slot], steps[slot]
    for i in range(len(point)):
        kept[i] = point[i]
    for i in range(len(step)):
        step[i] = point[i] - step[i]
    for other in range(count + 1 if count < _MEMORY else _MEMORY):
        products[slot, other] = products[other, slot] = dot(step, steps[other])


@kernel
def _mix(points: Floats, products: Floats, count: int, out: Floats) -> bool:
    factor, shares, failed = np.empty(count * count), np.empty(count), np.empty(1, np.int32)
    for i in range(count):
        shares[i] = 1.0
        for j in range(count):
            factor[i * count + j] = products[i, j] * (1 + 1e-12 * (i == j))
    dpotrf((UPPER, count, factor, count, failed))
    if failed[0]:
        return False
    dpotrs((UPPER, count, 1, factor, count, shares, count, 0))
    total = 0.0
    for i in range(count):
        total += shares[i]
    dgemv((PLAIN, len(out), count, 1 / total, points, len(out), shares, 1, 0.0, out, 1))
    return True
