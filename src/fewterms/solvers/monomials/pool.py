"""Stepwise selection among a model's terms and some proposals, by the sweep operator.

The matrix holds the inner products of the terms and, last, the target, swept on the terms that
are in the model. With H the inverse Gram matrix of those, its blocks are

    in, in:  -H        in, out:  regression coefficients        out, out:  residual products

so the gain of every addition, removal and exchange can be read off, and a move is a rank-one
update. The matrix starts from explicit residuals, so a pool resolves about twelve digits below
the fit that it starts from, whatever came before.
"""

from math import inf

import numpy as np
from scipy.linalg import blas

from fewterms.arrays import EPSILON, Floats, Ints
from fewterms.solvers.monomials.frame import MonomialFit
from fewterms.solvers.monomials.proposals import Proposals
from fewterms.solvers.monomials.terms import Term

_RESOLVED = 1e-11  # a squared norm that sweeps shrink below this share is only rounding


class StepwiseSelection:
    """A model that can move among the terms of ``fit`` and of ``proposals``."""

    def __init__(self, fit: MonomialFit, proposals: Proposals | None = None) -> None:
        self._rows = fit.frame.rows
        self._terms = fit.terms + (proposals.terms if proposals else [])
        self._matrix = _swept(fit, proposals)
        self._diagonal, self._target = self._matrix.diagonal()[:-1], self._matrix[:-1, -1]
        self._floor = max(_RESOLVED * fit.rss, self._rows.floor)
        self._costs = [self._rows.costs[len(term)] for term in self._terms]
        # A term is worth its cost if it divides the sum of squares by its price.
        self._prices = np.exp(np.divide(self._costs, self._rows.n_rows))
        self._inside = list(range(len(fit.terms)))
        self._cost = self._rows.cost(fit.terms)
        self._barred = np.zeros(len(self._terms))  # infinite for the terms inside
        self._barred[self._inside] = inf

    @property
    def terms(self) -> list[Term]:
        """The model's terms."""
        return [self._terms[i] for i in self._inside]

    @property
    def size(self) -> int:
        """The number of terms in the model."""
        return len(self._inside)

    @property
    def rss(self) -> float:
        """The residual sum of squares, as far as the pool resolves it."""
        return max(self._matrix.item(-1, -1), self._floor)

    @property
    def score(self) -> float:
        """Lower is better; see `SearchRows.score`."""
        return self._rows.score(self.rss, self._cost, self.size)

    def add(self) -> bool:
        """Add the term that pays best, if a term, a residual and the rows for it are left."""
        addable = (self._diagonal > _RESOLVED + self._barred).nonzero()[0]
        rss = self._matrix.item(-1, -1)
        if not (len(addable) and rss >= self._floor and self.size < self._rows.n_rows - 2):
            return False
        after = rss - np.square(self._target[addable]) / self._diagonal[addable]
        self._sweep(addable.item((self._resolved(after) * self._prices[addable]).argmin()))
        return True

    def drop(self) -> Term:
        """Remove the term that is missed least, and return it."""
        inside = np.array(self._inside)
        after = self._matrix.item(-1, -1) + np.square(self._target[inside]) / self._pivots(inside)
        dropped = self._inside[int((self._resolved(after) / self._prices[inside]).argmin())]
        self._sweep(dropped)
        return self._terms[dropped]

    def exchange(self) -> None:
        """Replace one term by another for as long as that pays."""
        for _ in range(4 * self.size if self.size < len(self._terms) else 0):
            inside = np.array(self._inside)
            # Each term's part, and the target's, along what is lost with each term inside.
            parts = self._matrix.T.take(inside, axis=0)
            parts /= np.sqrt(self._pivots(inside))[:, None]
            shared, lost = parts[:, :-1], parts[:, -1:]
            norms = np.square(shared)
            norms += self._diagonal + self._barred
            norms[norms <= _RESOLVED] = inf
            regained = np.square(shared * lost + self._target)
            regained /= norms
            after = self._matrix.item(-1, -1) + lost * lost - regained
            # Each term outside would replace the one that it stands in for best.
            replaced = inside[after.argmin(axis=0)]
            priced = np.maximum(np.minimum.reduce(after), self._floor)
            priced *= (self._prices + self._barred) / self._prices[replaced]
            entering = int(priced.argmin())
            if not priced.item(entering) < self.rss * (1 - 1e-3 / self._rows.n_rows):
                return
            self._sweep(leaving := replaced.item(entering))
            if self._diagonal[entering] <= _RESOLVED:
                self._sweep(leaving)
                return
            self._sweep(entering)

    def _pivots(self, inside: Ints) -> Floats:
        """The diagonal of H. Where a term's near twin has left, rounding may have made it zero."""
        return np.maximum(np.abs(self._diagonal[inside]), EPSILON)

    def _resolved(self, squares: Floats) -> Floats:
        """Sums of squares, raised to the floor. Those below it keep their order."""
        return np.maximum(squares, self._floor + 1e-9 * squares)

    def _sweep(self, pivot: int) -> None:
        """Move a term in or out."""
        column = self._matrix[:, pivot].copy()
        head = column.item(pivot) or -EPSILON
        blas.dger(-1 / head, column, column, a=self._matrix, overwrite_a=True)
        leaving = pivot in self._inside
        column /= -head if leaving else head
        column[pivot] = -1 / head
        self._matrix[:, pivot] = self._matrix[pivot] = column
        self._barred[pivot] = 0.0 if leaving else inf
        self._cost += (-1 if leaving else 1) * self._costs[pivot]
        if leaving:
            self._inside.remove(pivot)
        else:
            self._inside.append(pivot)


def _swept(fit: MonomialFit, proposals: Proposals | None) -> Floats:
    """The swept matrix, with each term in units of its part that the rest of the model misses."""
    k, m = len(fit.terms), len(proposals.terms) if proposals else 0
    matrix = np.zeros((k + m + 1, k + m + 1), order="F")
    matrix[:k, :k] = -fit.duals @ fit.duals.T
    matrix[:k, -1] = fit.duals @ fit.along
    matrix[-1, -1] = fit.rss
    if proposals:
        gram = proposals.outside @ proposals.outside.T
        norms = np.sqrt(gram.diagonal())
        matrix[k:-1, k:-1] = gram / norms / norms[:, None]
        matrix[:k, k:-1] = fit.duals @ proposals.inside.T / norms
        matrix[k:-1, :k] = matrix[:k, k:-1].T
        matrix[k:-1, -1] = proposals.outside @ fit.residual / norms
    matrix[-1] = matrix[:, -1]
    return matrix
