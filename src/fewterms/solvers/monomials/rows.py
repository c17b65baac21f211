"""The rows that a search works on, and what a term must gain on them to be significant."""

from collections.abc import Iterable
from functools import cached_property
from math import log

import numpy as np

from fewterms.arrays import TINY, Bools, Floats
from fewterms.solvers.monomials.scan import Scanner, Singles
from fewterms.solvers.monomials.terms import Term, count_candidates

# A vector counts as zero below this share of the norm of what it was computed from: about 500
# rounding errors. That holds for a residual, and for the part of a term that is new to a model.
RESOLUTION = 1e-13

# Added to twice the log of the number of candidates, to give what a term must gain in twice the
# log-likelihood. Under white noise, about one search in 500 then keeps a false term.
_MARGIN = 10.0

_FAR = 10.0  # standard deviations from zero at which a sensor's powers look much alike
_CLIP = 8.0  # standard deviations; keeps spikes from overflowing the scan's single precision


class SearchRows:
    """Complete rows in the order of the record, with the terms' centres and the degree.

    ``X`` is ``(n_variables, n_rows)``. All vectors of the search are times ``root``, the square
    root of the weights, so that plain least squares on them is the weighted fit.
    """

    def __init__(self, X: Floats, y: Floats, weights: Floats | None, degree: int) -> None:
        self.X, self.y, self.weights, self.degree = X, y, weights, degree
        self.n_variables, self.n_rows = X.shape
        self.root = np.ones(self.n_rows) if weights is None else np.sqrt(weights / weights.mean())
        self.unit = float(magnitudes(y)[0])
        self.target = y / self.unit * self.root
        self.floor = max(RESOLUTION**2 * float(self.target @ self.target), TINY)
        self.mean = X.mean(axis=1)

    @cached_property
    def std(self) -> Floats:
        """Each variable's standard deviation."""
        centred = self.X - self.mean[:, None]
        std: Floats = np.sqrt(np.vecdot(centred, centred) / self.n_rows)
        return std

    @property
    def far(self) -> Bools:
        """Which variables stay far from zero."""
        return np.asarray(np.abs(self.mean) > _FAR * self.std)

    @cached_property
    def on_off(self) -> set[int]:
        """The variables that take at most two values."""
        low, high = self.X.min(axis=1, keepdims=True), self.X.max(axis=1, keepdims=True)
        return set(np.flatnonzero(((low == self.X) | (high == self.X)).all(axis=1)).tolist())

    @cached_property
    def usable(self) -> list[int]:
        """The variables that vary, and aren't a multiple of an earlier one."""
        return _distinct(self.X, np.flatnonzero((self.X[:, :1] != self.X).any(axis=1)).tolist())

    @cached_property
    def n_candidates(self) -> int:
        """The monomials of the usable variables."""
        return count_candidates(len(self.usable), self.degree)

    @cached_property
    def costs(self) -> list[float]:
        """By degree, what a term must gain in twice the log-likelihood."""
        counts = (count_candidates(len(self.usable), d) for d in range(self.degree + 1))
        return [2 * log(count) + _MARGIN for count in counts]

    @cached_property
    def standard(self) -> Singles:
        """The usable variables, standardised."""
        usable = self.usable
        standard = (self.X[usable] - self.mean[usable, None]) / self.std[usable, None]
        return np.asarray(standard, dtype=np.float32).clip(-_CLIP, _CLIP)

    @cached_property
    def scanner(self) -> Scanner:
        """Ranks the monomials of `standard`."""
        return Scanner(self.standard, self.root, self.degree)

    def simplified(self, term: Term) -> Term:
        """The term without powers of on/off variables, which add nothing to the first."""
        if self.on_off.isdisjoint(term):
            return term
        return tuple(v for i, v in enumerate(term) if v not in self.on_off or v not in term[:i])

    def cost(self, terms: Iterable[Term]) -> float:
        """What these terms must gain to be significant, given the candidates of their degrees."""
        return sum(self.costs[len(term)] for term in terms)

    def score(self, rss: float, cost: float, n_terms: int) -> float:
        """What the search minimises. Terms cost more as they use up the rows."""
        crowding = self.n_rows / max(self.n_rows - 1 - n_terms, 0.5)
        return float(self.n_rows * log(max(rss, self.floor)) + cost * crowding)


def magnitudes(values: Floats) -> Floats:
    """Each row's mean magnitude. Divided by it, products neither overflow nor depend on units."""
    scale = np.abs(values).mean(axis=-1, keepdims=True)
    return np.where(scale > 0, scale, 1.0)


def _distinct(X: Floats, variables: list[int]) -> list[int]:
    """The variables that aren't a multiple of an earlier one."""
    scale = magnitudes(X)
    prints = np.abs(X @ np.sin(np.arange(1.0, X.shape[1] + 1) ** 2)) / scale[:, 0] / X.shape[1]
    order = sorted(variables, key=prints.tolist().__getitem__)
    copies = set()
    kept = order[0] if order else 0
    for variable in order[1:]:
        pair = [kept, variable]
        if prints[variable] - prints[kept] < 1e-14:
            a, b = X[pair] / scale[pair]
            if np.allclose(a, b * np.sign(a @ b), rtol=1e-14, atol=0):
                copies.add(max(pair))
                variable = min(pair)
        kept = variable
    return [variable for variable in variables if variable not in copies]
