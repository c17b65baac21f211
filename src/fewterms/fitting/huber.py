"""The Huber loss: squared for small errors and absolute for large ones, by reweighting."""

from dataclasses import dataclass, replace

import numpy as np

from fewterms.arrays import Bools, Floats
from fewterms.data.blocks import Block
from fewterms.fitting.least_squares import Problem
from fewterms.summaries.moments import Moments

_KNEE = 1.345  # standard deviations; 95% as efficient as least squares on Gaussian noise
_GROSS = 5.0  # standard deviations beyond which the search doesn't look at a row
_MAD_TO_STD = 1.4826


@dataclass(frozen=True)
class Reweighting:
    """Weighs down the rows that these coefficients miss, in a block whose inputs are terms."""

    coefs: Floats
    intercept: float
    scale: float

    @classmethod
    def fitted(cls, terms: Block) -> "Reweighting":
        """The Huber fit to a sample, with the scale from its median absolute error."""
        n_terms, target = terms.X.shape[1], terms.Y[:, 0]
        fit = cls(np.zeros(n_terms), float(np.median(target)), 0.0)
        for _ in range(100):
            errors = fit._errors(terms)
            scale = max(_MAD_TO_STD * float(np.median(errors)), 1e-9 * float(errors.mean()))
            fit = replace(fit, scale=scale + 1e-300)
            coefs, intercepts = Problem(np.zeros(n_terms)).solve_roughly(Moments.of(fit(terms)))
            fit = replace(fit, coefs=coefs[:, 0], intercept=float(intercepts[0]))
            if np.median(np.abs(fit._errors(terms) - errors)) <= 1e-3 * scale:
                break
        return fit

    def __call__(self, terms: Block) -> Block:
        knee = _KNEE * self.scale
        weights = knee / np.fmax(self._errors(terms), knee)
        return replace(terms, weights=weights if terms.weights is None else weights * terms.weights)

    def ordinary(self, terms: Block) -> Bools:
        """Which rows have no gross error."""
        return self._errors(terms) <= _GROSS * self.scale

    def _errors(self, terms: Block) -> Floats:
        return np.abs(terms.Y[:, 0] - self.intercept - terms.X @ self.coefs)
