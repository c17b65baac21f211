"""The coefficients of some terms, and how the fit would change with the numbers inside them.

The objective is ``|target - root * formula|^2 + ridge * |coefs|^2`` over the real and the imagined
rows. Each factor is scaled to at most 1, so a coefficient is the most that its term can add within
the inputs' ranges. The ridge thus costs an ordinary term next to nothing, and rules out one that is
small on the rows but huge between them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from math import prod
from typing import Any, TypeAlias

import numpy as np
from scipy.linalg import lapack

from fewterms.arrays import TINY, Floats
from fewterms.formula.factors.shape import Shape
from fewterms.solvers.shapes.monotone import BARRED, needed_sign, signed_solution
from fewterms.solvers.shapes.rows import Sampled, ShapeRows

Product: TypeAlias = tuple[Shape, ...]

DAMPING = 0.1  # the share of the loss that moving a free number by one stride costs
_MOST_LEVERAGE = 0.85  # or the luck of one isolated row would decide when the search stops


@dataclass(frozen=True)
class Aim:
    """The objective. ``root`` is the square root of the rows' weights, in the working precision."""

    rows: ShapeRows
    root: Any
    target: Floats
    ridge: float

    @cached_property
    def floor(self) -> float:
        """The loss that rounding errors can leave."""
        resolution = 1e-5 if self.root.dtype == np.float32 else 1e-10
        return resolution**2 * float(self.target @ self.target) + TINY


class ShapeFit:
    """The constant and ``terms``, fitted to an aim. Factors that are ``known`` are reused."""

    def __init__(self, aim: Aim, terms: Sequence[Product], known: Mapping[Shape, Sampled]) -> None:
        directions = aim.rows.settings.directions
        if directions:
            terms = [term for term in terms if needed_sign(term, directions) != BARRED]
        self.aim, self.terms = aim, list(dict.fromkeys(terms))
        self.factors = {
            factor: known.get(factor) or Sampled(factor, aim.rows, aim.root.dtype.type)
            for factor in dict.fromkeys(factor for term in terms for factor in term)
        }
        self.values = self.products([(), *self.terms])
        values = self.values.astype(np.float64, copy=False)
        self.gram = values @ values.T
        self.gram.flat[len(values) + 1 :: len(values) + 1] += aim.ridge
        self.whitening = whitening(self.gram, 1e-13)
        products = values @ aim.target
        self.coefs: Floats = self.whitening @ products @ self.whitening
        if directions:
            signs = np.array([needed_sign(term, directions) for term in [(), *self.terms]])
            if (signs * self.coefs < 0).any():
                self.coefs = signed_solution(self.gram, products, signs)
        self.fitted: Floats = self.coefs @ values
        self.residual = aim.target - self.fitted
        penalty = aim.ridge * float(self.coefs[1:] @ self.coefs[1:])
        self.loss = float(self.residual @ self.residual) + penalty + TINY

    @property
    def exact(self) -> bool:
        """Whether only rounding errors are left."""
        return self.loss <= self.aim.floor

    def with_terms(self, terms: Sequence[Product]) -> "ShapeFit":
        """The fit of other terms to the same aim."""
        return ShapeFit(self.aim, terms, self.factors)

    def products(self, terms: Sequence[Product]) -> Any:
        """Weighted products of its scaled factors, ``(n_terms, n_rows)``."""
        root = self.aim.root
        values = np.empty((len(terms), len(root)), root.dtype)
        for row, term in zip(values, terms, strict=True):
            np.multiply(root, self.factors[term[0]].values if term else 1, row)
            for factor in term[1:]:
                row *= self.factors[factor].values
        return values

    def scale(self, term: Product) -> float:
        """What the term was divided by."""
        return prod(self.factors[factor].scale for factor in term)

    @cached_property
    def tangent(self) -> "Tangent":
        """The fit as a linear model in all its numbers."""
        return Tangent(self)


class Tangent:
    """The derivatives of a fit in its coefficients, and then in the free numbers of its factors.

    ``places`` says where each factor's numbers start, and ``owned`` which of all the numbers belong
    to each term alone. A factor that stands in several terms has one set of numbers.
    """

    def __init__(self, fit: ShapeFit) -> None:
        self._loss, self._residual, self._n_real = fit.loss, fit.residual, fit.aim.rows.n_real
        self.n_coefs = at = len(fit.values)
        uses: dict[Shape, list[int]] = {}
        rests: list[tuple[int, Product]] = []
        for j, term in enumerate(fit.terms, 1):
            for i, factor in enumerate(term):
                if factor.free and (len(term) > 1 or not factor.only_shifts):
                    uses.setdefault(factor, []).append(len(rests))
                    rests.append((j, term[:i] + term[i + 1 :]))
        others = fit.products([rest for _, rest in rests])
        others *= fit.coefs[[j for j, _ in rests], None].astype(others.dtype)
        n_numbers = at + sum(len(factor.free) for factor in uses)
        self.jacobian = np.empty((n_numbers, len(fit.residual)), others.dtype)
        self.jacobian[:at] = fit.values
        self.places: dict[Shape, int] = {}
        self.owned = [[j] for j in range(at)]
        for factor, (first, *more) in uses.items():
            self.places[factor], rest = at, others[first]
            for use in more:
                rest += others[use]
            for gradient in fit.factors[factor].gradients:
                np.multiply(rest, gradient, self.jacobian[at])
                self.owned[rests[first][0]] += [] if more else [at]
                at += 1
        self.gram = (self.jacobian @ self.jacobian.T).astype(np.float64)
        self.gram[: self.n_coefs, : self.n_coefs] = fit.gram

    def damped(self, damping: float) -> Floats:
        """The Gram matrix, when a move of one stride costs this share of the loss."""
        gram, size = self.gram.copy(), len(self.gram)
        gram.flat[self.n_coefs * (size + 1) :: size + 1] += damping * self._loss
        return gram

    def whitened(self, gram: Floats) -> Floats:
        """`whitening`, allowing for the precision in which the matrix was summed."""
        return whitening(gram, 30 * float(np.finfo(self.jacobian.dtype).eps))

    @cached_property
    def inverse(self) -> Floats:
        """`whitened` under the usual damping."""
        return self.whitened(self.damped(DAMPING))

    @cached_property
    def slopes(self) -> Floats:
        """How fast half the loss falls in each number. The coefficients are at their best."""
        inner = self.jacobian[self.n_coefs :]
        return np.append(np.zeros(self.n_coefs), inner @ self._residual.astype(inner.dtype))

    @cached_property
    def basis(self) -> Any:
        """Orthonormal rows, but for the damping, that span the moves which the fit can make."""
        return self.inverse.astype(self.jacobian.dtype) @ self.jacobian

    @cached_property
    def leverages(self) -> Any:
        """How far the fit follows each real row. An imagined one is never left out, and has 0."""
        leverages = np.minimum(np.einsum("ij,ij->j", self.basis, self.basis), _MOST_LEVERAGE)
        leverages[self._n_real :] = 0
        return leverages

    @cached_property
    def left_out(self) -> float:
        """The mean squared error of the real rows, each predicted from all others."""
        errors = (self._residual / (1 - self.leverages))[: self._n_real]
        return float(errors @ errors) / self._n_real + TINY


def whitening(gram: Floats, jitter: float) -> Floats:
    """The inverse of the Cholesky factor, after adding a share of the diagonal to itself."""
    while True:
        raised = np.array(gram.T, order="F")
        raised.flat[:: len(gram) + 1] = gram.diagonal() * (1 + jitter) + 1e-100
        factor, failed = lapack.dpotrf(raised, lower=True, overwrite_a=True)
        if not failed or jitter > 1:
            inverse: Floats = lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]
            return inverse
        jitter *= 30
