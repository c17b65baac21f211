"""What the formula is asked to predict on the imagined rows, and how firmly.

The anchor is an average of the linear fit and of the search's formulas so far, in which those that
best predict held-out stretches count most. Its weight is the current error over its own, as for
two measurements of one thing. So it steadies a rough fit, and lets go of one that becomes exact.
"""

from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from fewterms.arrays import TINY, Floats
from fewterms.held_out import stretch_ends
from fewterms.solvers.shapes.fit import Aim, ShapeFit
from fewterms.solvers.shapes.rows import ShapeRows
from fewterms.solvers.shapes.target import Target

_FIRMNESS = 0.035  # the weight of all imagined rows over that of the real ones
_FOR_CROWDING = 0.4  # times the numbers over the rows, which adds to that weight
_PEAK_ROWS = 0.7  # a term's largest possible value costs as if this many rows had asked for 0
_LINEAR_RIDGE = 0.003  # on standardised inputs, so that near-copies can't cancel


class Anchor:
    """It starts as a ridge fit of the ``plain`` factors' values, which are on all rows."""

    def __init__(self, rows: ShapeRows, plain: Floats) -> None:
        self._rows, self.target, n_real = rows, Target(rows), rows.n_real
        plain = plain - plain[:, :n_real].mean(axis=1, keepdims=True)
        plain /= plain[:, :n_real].std(axis=1, keepdims=True) + 1e-100
        plain = np.vstack([plain, np.ones(plain.shape[1])])
        if self.target.adapts:
            self.target.adapt(plain[:, :n_real])
        real, target = plain[:, :n_real] * self.target.root, self.target.values * self.target.root
        ridge = _LINEAR_RIDGE * n_real * np.eye(len(real))
        inverse = np.linalg.inv(np.linalg.cholesky(real @ real.T + ridge))
        basis = inverse @ real
        along = basis @ target
        self._predictions = [along @ inverse @ plain[:, n_real:]]
        self._crowding = 0.0
        self._errors = [_stretch_error(basis, target - along @ basis)]

    @property
    def error(self) -> float:
        """Its own mean squared error on held-out stretches."""
        return float(self._shares() @ self._errors)

    def learn(self, fit: ShapeFit) -> None:
        """Add a formula to the average."""
        n_real = self._rows.n_real
        self._crowding = len(fit.tangent.gram) / n_real
        self._predictions.append(fit.fitted[n_real:] / fit.aim.root[-1])
        self._errors.append(_stretch_error(fit.tangent.basis[:, :n_real], fit.residual[:n_real]))

    def aim(self, error: float, firmness: float = 1.0, dtype: type = np.float32) -> Aim:
        """The objective for a formula with this mean squared error."""
        rows, target = self._rows, self.target
        # Many numbers on few rows fit noise, the more so where noise is most of what is left.
        crowding = self._crowding * min(error / self._errors[0], 1.0) ** 0.25
        weight = firmness * (_FIRMNESS + _FOR_CROWDING * crowding) * min(error / self.error, 1.0)
        weight += 1e-24  # the formula's values on imagined rows are read back by dividing by it
        imagined = np.full(rows.n_imagined, (weight * rows.n_real / rows.n_imagined) ** 0.5)
        root: Floats = np.append(target.root, imagined).astype(dtype)
        return Aim(rows, root, self.aimed_at() * root, firmness * _PEAK_ROWS * error)

    def aimed_at(self) -> Floats:
        """The target on the real rows and the anchor on the imagined ones, without weights."""
        return np.append(self.target.values, self._shares() @ self._predictions)

    def _shares(self) -> Floats:
        shares: Floats = (min(self._errors) / np.array(self._errors)) ** 2
        shares /= shares.sum()
        return shares


def _stretch_error(basis: Floats, residual: Floats) -> float:
    """The mean squared error on each stretch when fitted to the others, for a damped basis."""
    total, whole = TINY, np.eye(len(basis)) * (1 + 1e-5)
    for start, stop in pairwise([0, *stretch_ends(len(residual)), len(residual)]):
        part, own = basis[:, start:stop], residual[start:stop].astype(basis.dtype)
        others, right = whole - part @ part.T, part @ own
        _, shifts, failed = lapack.dposv(others, right)
        # Rounding can tip the matrix where a term varies in one stretch alone.
        shifts = np.linalg.solve(others, right) if failed else shifts
        missed = own + shifts.astype(basis.dtype) @ part
        total += float(missed @ missed)
    return total / len(residual) + 1e-30
