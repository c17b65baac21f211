"""Limits for every channel, such that a given share of new healthy rows passes one of them.

They come from held-out residuals. A quantile of those would not do: a slow average has only a few
independent values in a record, and a plant drifts on after the record ends. So a limit has two
parts, which add as squares.

Scatter. The channel's RMS times Student's quantile for its share of the false alarms, with as
many degrees of freedom as its spectrum shows.

Drift. A multiple of the RMS of the residual's means over a few long stretches. The search favours
terms whose drifts happen to cancel, so no relation is trusted to drift less than the plant's
median one. A relation that leans on its sensor's own past hides a wandering level, and gets more.

Then the limits are scaled to the held-out rows, which allows for tails that aren't Gaussian. The
slow channels may only widen, and single rows get the false alarms that are left. Last, the terms
were chosen on those rows too, so each widens the limits, the more the fewer rows are independent.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri, stdtrit

from fewterms.arrays import Floats
from fewterms.solvers.alarms.channels import N_CHANNELS, NOISE_CHANNEL, SPANS
from fewterms.solvers.alarms.watch import averaged

N_STRETCHES = 5

# Multiples of the stretches' RMS. Five stretches give Student's t five degrees of freedom, whose
# 99.8% interval is about +-6.
_OWN_DRIFT = 5.0
_PLANT_DRIFT = 7.0
_WANDERING = 3.0  # how much more for a level that differs between stretches and not within them
_MAGNITUDE_SKEW = 1.0  # of a Gaussian's magnitude; an average keeps sqrt(8 / (9 span)) of it
_OPTIMISM = 4.0  # about the log of the number of candidates that a term was the best of
_SPENT = 0.7  # share of the false alarms spent on the held-out rows; new rows bring the rest


@dataclass(frozen=True)
class HeldOut:
    """A relation's residuals, NaN where it has none, and its slopes in its own sensor's past.

    Residuals below ``rounding`` mean nothing.
    """

    residuals: Floats
    feedback: Floats
    n_terms: int
    rounding: float

    @property
    def known(self) -> Floats:
        """The residuals that there are."""
        return self.residuals[~np.isnan(self.residuals)]

    @property
    def exact(self) -> bool:
        """Whether the relation holds to rounding, as that of a constant or a computed column."""
        return bool(np.abs(self.known).max() <= self.rounding)


def limits_for(relations: list[HeldOut], rate: float) -> tuple[Floats, Floats]:
    """The limits, ``(n_sensors, N_CHANNELS)``, and each residual's mean magnitude."""
    noisy = {j: relation for j, relation in enumerate(relations) if not relation.exact}
    typical = np.array([np.abs(relation.known).mean() for relation in relations])
    limits = np.zeros((len(relations), N_CHANNELS))
    if noisy:
        plant = float(np.median([_drift(r.known) / _chance(r.known) for r in noisy.values()]))
        fast, slow = np.zeros((2, len(relations[0].residuals)))
        for j, relation in noisy.items():
            limits[j], scores = _calibrated(relation, plant, rate, len(noisy))
            rows = ~np.isnan(relation.residuals)
            fast[rows] = np.maximum(fast[rows], scores[0])
            slow[rows] = np.maximum(slow[rows], scores[1:].max(axis=0))
        widening = max(_passed_by(slow, _SPENT * rate / 2), 1.0)
        limits[:, 1:] *= widening
        single = _passed_by(np.where(slow > widening, np.inf, fast), _SPENT * rate)
        limits[:, 0] *= single if _SPENT * rate * len(fast) >= 1 else max(single, 1.0)
        for j, relation in noisy.items():
            limits[j] *= 1 + _OPTIMISM * relation.n_terms / _freedom(relation.known)
    return np.maximum(limits, [[relation.rounding] for relation in relations]), typical


def patience_for(values: Floats) -> float:
    """How often a sensor may repeat a value before it is stuck; 0 if it rests when healthy."""
    values = values[~np.isnan(values)]
    changes = np.flatnonzero(np.diff(values, prepend=np.nan, append=np.nan) != 0)
    longest = int(np.diff(changes).max())
    return 0.0 if 10 * longest > len(values) else 3.0 * longest + 2


def _calibrated(
    relation: HeldOut, plant: float, rate: float, n_relations: int
) -> tuple[Floats, Floats]:
    """A relation's limits, and its scores, ``(N_CHANNELS, n_rows)``."""
    residuals = relation.known
    typical = np.abs(residuals).mean()
    excess = np.abs(residuals) - typical
    drift = max(_OWN_DRIFT * _drift(residuals), _PLANT_DRIFT * max(plant, 0.7) * _chance(residuals))
    drift *= 1 + _WANDERING * _wandering(residuals, relation.feedback)
    noise_drift = max(
        _OWN_DRIFT * max(_drift(excess), _chance(excess)),
        np.hypot(typical, np.sqrt(2 / np.pi) * drift) - typical,  # what that drift would add
    )
    limits, scores = np.empty(N_CHANNELS), np.empty((N_CHANNELS, len(residuals)))
    for channel, span in enumerate(SPANS):
        noise = channel == NOISE_CHANNEL
        averages = averaged(excess if noise else residuals, span)
        tail = rate / (N_CHANNELS * n_relations * (1 if noise else 2))
        quantile = -stdtrit(_freedom(averages), tail)
        if noise:  # Cornish and Fisher's first correction
            quantile += _MAGNITUDE_SKEW * np.sqrt(8 / 9 / span) * (ndtri(tail) ** 2 - 1) / 6
        scatter = quantile * np.sqrt(np.mean(averages**2))
        sizes = averages if noise else np.abs(averages)
        limits[channel] = max(np.hypot(scatter, noise_drift if noise else drift), relation.rounding)
        if rate * len(sizes) >= 16:  # one spiky sensor must not widen the limits of all
            limits[channel] = max(limits[channel], _passed_by(sizes, rate / 8))
        scores[channel] = sizes / limits[channel]
    return limits, scores


def _drift(values: Floats) -> float:
    """The RMS of the stretches' means."""
    means = [stretch.mean() for stretch in np.array_split(values, N_STRETCHES)]
    return float(np.sqrt(np.mean(np.square(means))))


def _chance(values: Floats) -> float:
    """What `_drift` would be if the values were in a random order."""
    return float(np.sqrt(np.mean(values**2) * N_STRETCHES / len(values)))


def _wandering(residuals: Floats, feedback: Floats) -> float:
    """The share of the variance that lies between stretches, once the feedback is undone."""
    response = np.fft.rfft(np.append(1.0, -feedback), len(residuals))
    spectrum = np.fft.rfft(residuals) / np.where(np.abs(response) > 1e-9, response, 1e-9)
    spectrum[0] = 0
    level = np.fft.irfft(spectrum, len(residuals))
    return float((_drift(level) / (level.std() or 1.0)) ** 2)


def _freedom(values: Floats) -> float:
    """Satterthwaite's degrees of freedom of the mean square, from the periodogram."""
    power = np.abs(np.fft.fft(values / (np.abs(values).max() or 1.0))) ** 2
    return max(float(2 * power.sum() ** 2 / (power @ power or 1.0)) - 2, 2.0)


def _passed_by(values: Floats, share: float) -> float:
    """The level that a new value passes with this chance; the largest, if they are too few."""
    rank = len(values) - max(int(share * (len(values) + 1)), 1)
    return float(np.partition(values, rank)[rank]) * (1 + 1e-9)
