"""A relation's held-out residuals, and how far they may stray on healthy rows still to come.

Drift is measured by the residual's means over a few long stretches. The search favours terms whose
drifts happen to cancel, so every relation is allowed at least the plant's median drift. A level
that wanders, like a random walk, strays ever further after the record ends, and is allowed more.

Extrapolation error arises when a relation only approximates the plant, and slow sensors go on to
values that the record never had. Held-out stretches don't show it, as the others surround them.
So the relation is fitted to each stretch alone, and then predicts the whole record.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.fft import next_fast_len

from fewterms.arrays import Floats
from fewterms.held_out import N_STRETCHES, stretch_ends
from fewterms.solvers.alarms.channels import SPANS
from fewterms.solvers.alarms.watch import averaged

# The allowances are multiples of an RMS over five stretches. Student's t with five degrees of
# freedom passes 5 in 0.4% of cases. Extrapolation errors have longer tails, and 7 makes that 0.1%.
_MARGIN, _EXTRAPOLATION_MARGIN = 5.0, 7.0
# Cut into this many stretches, a random walk has a share of its variance between them. It is under
# the first figure in one record in a hundred, and the second is its median. Five stretches show a
# walk beneath noise, and twenty show one that happened to stay near its start.
_WALK_SHARES = {5: (0.17, 0.74), 20: (0.71, 0.93)}
_LEAST_STRETCH = 4  # rows; between shorter stretches, even white noise has much of its variance
# With steps of 1, a walk of n rows shows a drift of 0.46 sqrt(n). After sixteen times as many rows
# it is about 4 sqrt(n) from the record's mean, which is nine times as far.
_WANDERING = 9.0
_LEAST_SHARE = 1e-11  # of a direction's variance; less than this may be rounding


@dataclass(frozen=True)
class HeldOut:
    """A relation's residuals, NaN where it has none, and its slopes in its own sensor's past.

    ``extrapolation`` is the allowance for that error in each channel. Residuals below
    ``rounding`` may be nothing but rounding.
    """

    residuals: Floats
    feedback: Floats
    extrapolation: Floats
    n_terms: int
    rounding: float

    @cached_property
    def known(self) -> Floats:
        """The residuals that there are."""
        return self.residuals[~np.isnan(self.residuals)]

    @property
    def exact(self) -> bool:
        """Whether the relation holds to rounding, as that of a constant or a computed column."""
        return bool(np.abs(self.known).max() <= self.rounding)


class Stretches:
    """Refits to some stretches of the rows, from an orthonormal ``(n_terms + 1, n_rows)`` basis.

    Each is a correction to the fit on all rows. A direction in which the stretches that are fitted
    don't vary keeps its coefficient.
    """

    def __init__(self, basis: Floats) -> None:
        self.basis, self._ends = basis, stretch_ends(basis.shape[1])
        self._parts = np.split(basis, self._ends, axis=1)
        # In each of its directions a stretch has a share of the variance. The others have the rest.
        self._shares, self._directions = np.linalg.eigh([part @ part.T for part in self._parts])

    def held_out(self, residuals: Floats) -> Floats:
        """The residuals of the fit to all rows, had each stretch been predicted from the others."""
        shifts = zip(self._shifts(residuals, 1 - self._shares), self._parts, strict=True)
        return np.asarray(residuals + np.concatenate([shift @ part for shift, part in shifts]))

    def changes(self, residuals: Floats) -> Floats:
        """By stretch, how much the prediction of each row changes with a fit to it alone."""
        unexplained = residuals - self.basis @ residuals @ self.basis
        return self._shifts(unexplained, self._shares) @ self.basis

    def _shifts(self, residuals: Floats, shares: Floats) -> Floats:
        pieces = zip(self._parts, np.split(residuals, self._ends), self._directions, strict=True)
        along = np.array([part @ piece @ directions for part, piece, directions in pieces])
        along /= np.where(shares > _LEAST_SHARE, shares, np.inf)
        return np.asarray(np.vecdot(self._directions, along[:, None]))


def extrapolation_allowance(stretches: Stretches, residuals: Floats, curved: bool) -> Floats:
    """By channel, the allowance for a relation with these held-out residuals.

    A linear relation whose residuals are independent is taken to be the law, and needs none.
    """
    doubt = 1.0 if curved else max(1 - degrees_of_freedom(residuals) / len(residuals), 0.0) ** 4
    if doubt < 0.01 or len(stretches.basis) == 1:
        return np.zeros(len(SPANS))
    sizes = [[rms(averaged(each, span)) for span in SPANS] for each in stretches.changes(residuals)]
    return np.asarray(_EXTRAPOLATION_MARGIN * doubt * np.median(sizes, axis=0))


def plant_drift(relations: list[HeldOut]) -> float:
    """The least drift to allow any of these relations, as a multiple of its drift by chance."""
    median = float(np.median([_drift(r.known) / _drift_by_chance(r.known) for r in relations]))
    return median * (1 + float(np.sqrt(np.pi / 2 / len(relations))))  # a median's standard error


def level_allowance(relation: HeldOut, plant: float) -> Floats:
    """By channel, how far the residual's level may stray."""
    residuals = relation.known
    drift = _MARGIN * max(_drift(residuals), plant * _drift_by_chance(residuals))
    drift *= _wandering(_without_feedback(residuals, relation.feedback))
    return np.asarray(np.hypot(drift, relation.extrapolation))


def noise_allowance(residuals: Floats, level: float) -> float:
    """How far their mean magnitude may grow, by itself or because the level strays this far."""
    typical = np.abs(residuals).mean()
    excess = np.abs(residuals) - typical
    shifted = float(np.hypot(typical, np.sqrt(2 / np.pi) * level) - typical)
    return max(_MARGIN * max(_drift(excess), _drift_by_chance(excess)), shifted)


def degrees_of_freedom(values: Floats) -> float:
    """Satterthwaite's degrees of freedom of the mean square, from the periodogram."""
    size = next_fast_len(len(values), real=True)  # some lengths take ten times as long as others
    spectrum = np.fft.rfft(values / (np.abs(values).max() or 1.0), size)
    power = spectrum.real**2 + spectrum.imag**2
    mirrored = power[1 : (size + 1) // 2]  # the negative frequencies
    total, squares = power.sum() + mirrored.sum(), power @ power + mirrored @ mirrored
    return max(float(2 * total**2 / (squares or 1.0)) * len(values) / size - 2, 2.0)


def rms(values: Floats) -> float:
    """The root of the mean square."""
    return float(np.sqrt(values @ values / len(values)))


def _drift(values: Floats, n_stretches: int = N_STRETCHES) -> float:
    """The RMS of the stretches' means."""
    edges = np.concatenate([[0], stretch_ends(len(values), n_stretches), [len(values)]])
    return rms(np.add.reduceat(values, edges[:-1]) / (edges[1:] - edges[:-1]))


def _drift_by_chance(values: Floats) -> float:
    """What `_drift` would be if the values were in a random order."""
    return rms(values) * float(np.sqrt(N_STRETCHES / len(values)))


def _wandering(level: Floats) -> float:
    """From 1 for a level that can't be a random walk, up to `_WANDERING` for a typical one."""
    level = (level - level.mean()) / (float(level.std()) or 1.0)
    return max(
        float(np.interp(_drift(level, count) ** 2, shares, (1.0, _WANDERING)))
        for count, shares in _WALK_SHARES.items()
        if count == N_STRETCHES or len(level) >= _LEAST_STRETCH * count
    )


def _without_feedback(residuals: Floats, feedback: Floats) -> Floats:
    """The residuals, had the relation not followed its sensor's own past."""
    if not feedback.any():
        return residuals
    size = next_fast_len(len(residuals), real=True)
    response = np.fft.rfft(np.append(1.0, -feedback), size)
    spectrum = np.fft.rfft(residuals, size) / np.where(np.abs(response) > 1e-9, response, 1e-9)
    spectrum[0] = 0
    return np.fft.irfft(spectrum, size)[: len(residuals)]
