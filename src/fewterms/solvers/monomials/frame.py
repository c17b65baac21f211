"""Terms as products of ``x - center`` on some rows, and their least-squares fit."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from fewterms.arrays import Floats
from fewterms.solvers.monomials.rows import RESOLUTION, SearchRows, magnitudes
from fewterms.solvers.monomials.scan import Scanner
from fewterms.solvers.monomials.terms import Term, evaluate

_UNSEEN = 1e-5  # share of the target's variance that a term may have and still be overlooked
_SMALL = 2**15  # values; below this, Householder's method is as fast as any


class CentredRows:
    """Rows seen from given centres, with each variable in a unit of its own."""

    def __init__(self, rows: SearchRows, centers: Floats) -> None:
        self.rows, self.centers = rows, centers
        self._variables = rows.X - centers[:, None]
        self.units = magnitudes(self._variables)[:, 0]
        self._variables /= self.units[:, None]

    @cached_property
    def scanner(self) -> Scanner:
        """Ranks the monomials of the usable variables as they are in this frame."""
        rows = self.rows
        bound = 1e15 ** (1 / rows.degree)  # squares of products stay within single precision
        variables = self._variables[rows.usable].clip(-bound, bound).astype(np.float32)
        return Scanner(variables, rows.root, rows.degree)

    def values(self, terms: Sequence[Term]) -> Floats:
        """The terms on the rows, ``(n_terms, n_rows)``."""
        values = evaluate(terms, self._variables)
        if self.rows.weights is not None:
            values *= self.rows.root
        return values

    def fit(self, terms: Iterable[Term]) -> "MonomialFit":
        """Fit the constant and these terms, in this order, less any that earlier ones span."""
        terms = [term for term in terms if term][: self.rows.n_rows - 1]
        while True:
            fit = least_squares(self, terms, self.values([(), *terms]), self.rows.target)
            new = np.abs(fit.factor.diagonal()) > RESOLUTION * _lengths(fit.factor.T)
            if new.all():
                return fit
            del terms[int(new.argmin()) - 1]


@dataclass(frozen=True)
class MonomialFit:
    """A least-squares fit: the constant's and the terms' values are ``factor.T @ basis``."""

    frame: CentredRows
    terms: list[Term]
    basis: Floats
    factor: Floats
    along: Floats  # the target's coordinates in the basis
    residual: Floats

    @cached_property
    def rss(self) -> float:
        """The residual sum of squares."""
        return float(self.residual @ self.residual)

    @cached_property
    def score(self) -> float:
        """Lower is better; see `SearchRows.score`."""
        rows = self.frame.rows
        return rows.score(self.rss, rows.cost(self.terms), len(self.terms))

    @cached_property
    def duals(self) -> Floats:
        """For each term, the unit vector (in the basis) that the span loses when it is dropped."""
        inverse = lapack.dtrtri(self.factor)[0][1:]
        duals: Floats = inverse / _lengths(inverse)[:, None]
        return duals

    def reordered(self, terms: list[Term]) -> "MonomialFit":
        """The same fit with its terms in this order, which only turns the basis."""
        places = [0, *(self.terms.index(term) + 1 for term in terms)]
        turn, factor = _orthonormalise(self.factor.T[places])
        basis, along = turn @ self.basis, turn @ self.along
        return MonomialFit(self.frame, terms, basis, factor, along, self.residual)

    def scaled_coefs(self) -> Floats:
        """The intercept and the coefficients, in the frame's units."""
        coefs: Floats = lapack.dtrtrs(self.factor, self.along)[0]
        return coefs

    def coefs(self, size: int | None = None) -> Floats:
        """The intercept and coefficients of the first ``size`` terms alone, in the data's units."""
        terms = [(), *self.terms[:size]]
        scaled = lapack.dtrtrs(self.factor[: len(terms), : len(terms)], self.along[: len(terms)])[0]
        units = np.array([self.frame.units[list(term)].prod() for term in terms])
        coefs: Floats = scaled * self.frame.rows.unit / units
        return coefs

    @property
    def exact(self) -> bool:
        """Whether only rounding errors are left."""
        return self.rss <= self.frame.rows.floor

    @cached_property
    def least_loss(self) -> float:
        """The least that dropping a term adds to the residual sum of squares."""
        return float(np.square(self.duals @ self.along).min(initial=np.inf))

    @property
    def weakest(self) -> float:
        """The least that a term gains, as a multiple of what it must gain to be significant."""
        rows = self.frame.rows
        noise = max(self.rss, rows.floor * 1e-6) / rows.n_rows
        return float(self.least_loss / (rows.costs[-1] * noise))

    @property
    def can_shrink(self) -> bool:
        """Whether dropping a term might improve the score."""
        rows = self.frame.rows
        cost = rows.cost(self.terms) - rows.costs[-1]
        return rows.score(self.rss + self.least_loss, cost, len(self.terms) - 1) < self.score

    @property
    def marginal(self) -> bool:
        """Whether some term is barely significant, as where the terms only imitate the law."""
        return self.weakest < 20

    @property
    def settled(self) -> bool:
        """Whether the terms are beyond doubt, and any that these rows can't show is negligible."""
        rows = self.frame.rows
        total = self.rss + float(self.along[1:] @ self.along[1:])
        overlooked = rows.costs[-1] * self.rss / rows.n_rows
        return self.exact or (not self.marginal and overlooked <= _UNSEEN * total)


def least_squares(
    frame: CentredRows, terms: list[Term], values: Floats, target: Floats
) -> MonomialFit:
    """Fit ``values``, the constant's and the terms', which are overwritten, to ``target``."""
    basis, factor = _orthonormalise(values)
    along = basis @ target
    residual = target - along @ basis
    left_over = basis @ residual
    return MonomialFit(frame, terms, basis, factor, along + left_over, residual - left_over @ basis)


def _lengths(vectors: Floats) -> Floats:
    lengths: Floats = np.sqrt(np.vecdot(vectors, vectors))
    return lengths


def _orthonormalise(values: Floats) -> tuple[Floats, Floats]:
    """QR of the rows: by Cholesky, once or twice, which is far faster; or else by Householder."""
    factor = np.eye(len(values))
    while values.size > _SMALL:
        step, failed = lapack.dpotrf(values @ values.T)
        conditioning = 0 if failed else lapack.dtrcon(step / np.linalg.norm(step, axis=0))[0]
        if not conditioning > 1e-7:
            break
        values = blas.dtrsm(1.0, step, values.T, side=1, overwrite_b=True).T
        factor = step @ factor
        if conditioning > 1e-3:
            return values, factor
    work = 64 * len(values)
    packed, reflectors = lapack.dgeqrf(values.T, lwork=work, overwrite_a=True)[:2]
    factor = blas.dtrmm(1.0, packed[: len(values)], factor)  # which reads only the upper triangle
    return lapack.dorgqr(packed, reflectors, lwork=work, overwrite_a=True)[0].T, factor
