"""Choose the few variables that explain another, from a correlation matrix that all share.

The choice minimises ``n log(rss) + cost * k`` over sets of k variables, like the polynomial search
at degree 1. No row is read: a move takes only the k rows of the matrix that are in the set. So
once the matrix is there, a sensor costs ``k**2`` times the number of variables for each move.
"""

from math import inf, log, sqrt

import numpy as np

from fewterms.arrays import EPSILON, Bools, Floats, Ints
from fewterms.compiled import kernel

RESOLVED = 1e-11  # share of a variance; below this, the matrix holds little but rounding
_PATIENCE = 4  # additions that don't pay, in case they do together


def correlations_of(variables: Floats) -> Floats:
    """The matrix of complete ``(n_variables, n_rows)``. A constant has a row of zeros."""
    centred = variables - variables[:, :1]  # which leaves a constant no rounding to pass for signal
    centred -= centred.mean(axis=1, keepdims=True)
    centred /= np.maximum(centred.max(axis=1, keepdims=True), 1e-300)  # so no square overflows
    products: Floats = centred @ centred.T
    lengths = np.sqrt(np.maximum(products.diagonal(), 1.0))
    products /= lengths
    products /= lengths[:, None]
    return products


class Subset:
    """The least-squares fit of variable ``target`` to those ``inside``, among the ``allowed``."""

    def __init__(self, matrix: Floats, target: int, allowed: Bools, inside: list[int]) -> None:
        self._matrix, self._target, self._allowed, self.inside = matrix, target, allowed, inside
        moves = _best_moves(matrix, target, allowed, np.array(inside, dtype=np.intp))
        self.unexplained, self._added, self._weakest, self._leaving, self._entering = moves

    def grown(self) -> "Subset | None":
        """With the variable that gains most, if one is left and the fit can still be improved."""
        if self.unexplained <= RESOLVED or self._added < 0:
            return None
        return self.of([*self.inside, self._added])

    def shrunk(self) -> "Subset":
        """Without the variable that is missed least."""
        return self.of(self._without(self._weakest))

    def exchanged(self) -> "Subset":
        """With one variable replaced by another, for as long as that pays."""
        best = self
        while best._entering >= 0 and best.unexplained > RESOLVED:
            rival = best.of([*best._without(best._leaving), best._entering])
            if not rival.unexplained < (1 - 1e-6) * best.unexplained:
                break
            best = rival
        return best

    def of(self, inside: list[int]) -> "Subset":
        """The same target's fit to other variables."""
        return Subset(self._matrix, self._target, self._allowed, inside)

    def _without(self, place: int) -> list[int]:
        return self.inside[:place] + self.inside[place + 1 :]


def best_subset(empty: Subset, n_rows: int, cost: float, limit: int) -> Subset:
    """The best of at most ``limit`` variables, on walks that add too many and drop again."""

    def score(subset: Subset) -> float:
        size = len(subset.inside)
        crowding = n_rows / (n_rows - 1 - size)  # terms cost more as they use up the rows
        return n_rows * log(subset.unexplained) + cost * size * crowding if size <= limit else inf

    best, last = empty, inf
    while score(best) < last - cost:
        subset, last = best, score(best)
        while len(subset.inside) < min(len(best.inside) + _PATIENCE, n_rows - 2):
            if (grown := subset.grown()) is None:
                break
            subset = grown
            best = min(best, subset, key=score)
        while subset.inside:
            subset = subset.exchanged()
            best = min(best, subset, key=score)
            if len(subset.inside) < len(best.inside):
                break
            subset = subset.shrunk()
            best = min(best, subset, key=score)
    return best


@kernel
def _best_moves(
    matrix: Floats, target: int, allowed: Bools, inside: Ints
) -> tuple[float, int, int, int, int]:
    """The share of the target that is unexplained, and the best moves; -1 where there is none.

    They are the variable to add, the place in ``inside`` that is missed least, and the place and
    the variable of the best exchange.
    """
    size, n_variables = len(inside), len(matrix)
    along = _coordinates(matrix, inside)
    # Of each variable, the variance that the set leaves, and that part's product with the target.
    left, aligned = np.zeros(n_variables), np.zeros(n_variables)
    for v in range(n_variables):
        left[v], aligned[v] = matrix[v, v], matrix[target, v]
    for i in range(size):
        _add(aligned, -along[i, target], along[i])
        for v in range(n_variables):
            left[v] -= along[i, v] ** 2
    unexplained = max(left[target], RESOLVED)
    for v in range(n_variables):
        left[v] = left[v] if allowed[v] else -inf
    for v in inside:
        left[v] = -inf
    added = _best_addition(left, aligned, np.zeros(n_variables), 0.0)[0]
    weakest, leaving, entering, least_loss, best_gain = -1, -1, -1, inf, 0.0
    for place in range(size):
        # Every variable's part along the direction that is lost with this place.
        shared, length = np.zeros(n_variables), 0.0
        for i in range(place, size):
            length += along[i, n_variables + place] ** 2
        for i in range(place, size):
            _add(shared, along[i, n_variables + place] / sqrt(length), along[i])
        loss = shared[target] ** 2
        variable, gain = _best_addition(left, aligned, shared, shared[target])
        if loss < least_loss:
            weakest, least_loss = place, loss
        if gain - loss > best_gain:
            leaving, entering, best_gain = place, variable, gain - loss
    return unexplained, added, weakest, leaving, entering


@kernel
def _coordinates(matrix: Floats, inside: Ints) -> Floats:
    """Every variable in an orthonormal basis of the set, by Cholesky's method.

    A row is a direction of the basis. Its last entries make it up from the variables inside.
    """
    along = np.zeros((len(inside), len(matrix) + len(inside)))
    for i, variable in enumerate(inside):
        row = along[i]
        row[len(matrix) + i] = 1.0
        _add(row[: len(matrix)], 1.0, matrix[variable])
        for j in range(i):
            _add(row, -along[j, variable], along[j])
        scale = 1 / sqrt(max(row[variable], EPSILON))
        for v in range(len(row)):
            row[v] *= scale
    return along


@kernel
def _best_addition(left: Floats, aligned: Floats, shared: Floats, lost: float) -> tuple[int, float]:
    """The variable that gains most once the set has lost a direction, and that gain."""
    best, most = -1, -1.0
    for v in range(len(left)):
        variance, product = left[v] + shared[v] ** 2, aligned[v] + shared[v] * lost
        if variance > RESOLVED and product**2 > most * variance:
            best, most = v, product**2 / variance
    return best, most


@kernel
def _add(total: Floats, factor: float, values: Floats) -> None:
    for v in range(len(total)):
        total[v] += factor * values[v]
