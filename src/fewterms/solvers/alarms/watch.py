"""Give each row a score, and each alarm a suspect, from that row and earlier ones alone.

Score. The largest ``|average| / limit`` over all relations and channels; above 1 is an alarm.
Averages are held just above their limits, so that an alarm ends soon after its fault does.

Suspect. A fault in one sensor moves the residual of every relation that uses it, in proportion to
that relation's slope. With z the averages and g a sensor's slopes, both over the limits, the
suspect has the largest ``(g . z)^2 / (g . g)``: correcting it alone would remove most of z. This is
the reconstruction-based contribution of Alcala and Qin, on averages that aren't held.

Variable ``sensor * width + lag`` is that sensor, ``lag`` rows earlier.
"""

from typing import NamedTuple

import numpy as np

from fewterms.arrays import Bools, Floats, Ints
from fewterms.solvers.alarms.channels import (
    MIDDLE_CHANNEL,
    MISSING,
    N_CHANNELS,
    NOISE,
    NOISE_CHANNEL,
    SHIFT,
    SPANS,
    SPIKE,
    STUCK,
)
from fewterms.solvers.compiled import kernel

_HOLD = 1.2  # limits; the most that an average remembers
_CLIP = 2.0  # limits of a single row; the most that one row adds, so that a spike isn't a shift
_UNUSABLE = 2.0  # the score of a missing or stuck sensor, which a clear fault elsewhere outranks
_ONE_SIDED = 0.6  # a residual whose average is this share of its magnitude has shifted
_MOST = 1e6  # the highest score


class Relations(NamedTuple):
    """Relation j has the terms from ``first_term[j]``, and term i the factors from
    ``first_factor[i]``. A factor is a variable less a centre."""

    first_term: Ints
    first_factor: Ints
    variables: Ints
    centers: Floats
    coefs: Floats
    intercepts: Floats


@kernel
def watch(
    X: Floats,
    restarts: Bools,
    relations: Relations,
    limits: Floats,
    typical: Floats,
    patience: Floats,
    held: Floats,
    free: Floats,
    repeats: Floats,
    previous: Floats,
    scores: Floats,
    findings: Ints,
) -> None:
    """Fill ``scores``, and for alarms ``findings``: the suspect, the relation and the cause.

    ``limits``, and the averages ``held`` and ``free``, are ``(n_sensors, N_CHANNELS)``. ``repeats``
    counts the rows for which a sensor has kept its ``previous`` value. All four are carried on.
    """
    n_sensors = len(limits)
    width = X.shape[1] // n_sensors
    row, live = np.empty(X.shape[1]), np.empty(n_sensors, np.bool_)
    work = np.zeros((n_sensors, width + 2))
    for t in range(len(X)):
        if restarts[t]:
            for j in range(n_sensors):
                previous[j] = np.nan
                for channel in range(N_CHANNELS):
                    held[j, channel] = free[j, channel] = 0.0
        for variable in range(len(row)):
            row[variable] = X[t, variable]
        unusable, cause = _screen(row, patience, repeats, previous)
        score, broken = 0.0, 0
        for j in range(n_sensors):
            residual = row[j * width] - _predicted(row, relations, j)
            live[j] = residual == residual
            if live[j]:
                own = _update(residual, j, limits, typical[j], held, free)
                if own > score:
                    score, broken = own, j
        suspect = unusable
        if unusable >= 0 and score <= _UNUSABLE:
            score, broken = _UNUSABLE, unusable
        elif score > 1:
            suspect, broken, cause = _blame(row, live, relations, limits, typical, free, work)
        scores[t] = min(score, _MOST)
        if score > 1:
            findings[t, 0], findings[t, 1], findings[t, 2] = suspect, broken, cause


@kernel
def _screen(row: Floats, patience: Floats, repeats: Floats, previous: Floats) -> tuple[int, int]:
    """The sensor that has been missing or stuck for the fewest rows, or -1. Blanks stuck ones."""
    width = len(row) // len(patience)
    found, cause, newest = -1, 0, np.inf
    for k in range(len(patience)):
        value = row[k * width]
        missing = value != value
        same = value == previous[k] or (missing and previous[k] != previous[k])
        repeats[k], previous[k] = repeats[k] + 1 if same else 0.0, value
        if missing or 0 < patience[k] < repeats[k]:
            for lag in range(width):
                row[k * width + lag] = np.nan
            if repeats[k] < newest:
                found, cause, newest = k, MISSING if missing else STUCK, repeats[k]
    return found, cause


@kernel
def _predicted(row: Floats, relations: Relations, j: int) -> float:
    total: float = relations.intercepts[j]
    for term in range(relations.first_term[j], relations.first_term[j + 1]):
        product = relations.coefs[term]
        for factor in range(relations.first_factor[term], relations.first_factor[term + 1]):
            product *= row[relations.variables[factor]] - relations.centers[factor]
        total += product
    return total


@kernel
def _update(
    residual: float, j: int, limits: Floats, typical: float, held: Floats, free: Floats
) -> float:
    """Add a residual to relation j's averages, and return its score."""
    most = _MOST * limits[j, 0]
    free[j, 0] = residual = min(max(residual, -most), most)
    score: float = abs(residual) / limits[j, 0]
    clipped = residual if score <= _CLIP else residual * _CLIP / score
    for channel in range(1, N_CHANNELS):
        limit, noise = limits[j, channel], channel == NOISE_CHANNEL
        average = held[j, channel]
        average += ((abs(clipped) - typical if noise else clipped) - average) / SPANS[channel]
        size = (average if noise else abs(average)) / limit
        held[j, channel] = average if size <= _HOLD else average * _HOLD / size
        if size > 1:
            whole = abs(residual) - typical if noise else residual
            average = free[j, channel] + (whole - free[j, channel]) / SPANS[channel]
        free[j, channel] = average
        score = max(score, size)
    return score


@kernel
def _blame(
    row: Floats,
    live: Bools,
    relations: Relations,
    limits: Floats,
    typical: Floats,
    free: Floats,
    work: Floats,
) -> tuple[int, int, int]:
    """The sensor that explains most of any channel, the relation furthest out in it, and why."""
    n_sensors = len(limits)
    width = len(row) // n_sensors
    best, suspect, broken, cause = -1.0, 0, 0, 0
    for channel in range(N_CHANNELS):
        largest, worst = -1.0, 0
        for j in range(n_sensors):
            work[j, width] = work[j, width + 1] = 0.0
            size = free[j, channel] if channel == NOISE_CHANNEL else abs(free[j, channel])
            if live[j] and size / limits[j, channel] > largest:
                largest, worst = size / limits[j, channel], j
        if largest <= 1 and channel:
            continue
        for j in range(n_sensors):
            if live[j]:
                seen = free[j, channel]
                if channel == NOISE_CHANNEL:  # independent noises add as squares
                    seen = np.sqrt(max(seen, 0.0) * (max(seen, 0.0) + 2 * typical[j]))
                _project(row, relations, j, channel, seen, limits[j, channel], work)
        for k in range(n_sensors):
            explained = work[k, width] * work[k, width] / work[k, width + 1]
            if explained > best * (1 + 1e-9):
                best, suspect, broken = explained, k, worst
                cause = NOISE if channel == NOISE_CHANNEL else SHIFT if channel else SPIKE
    magnitude = free[broken, NOISE_CHANNEL] + typical[broken]
    if cause == NOISE and abs(free[broken, MIDDLE_CHANNEL]) > _ONE_SIDED * magnitude:
        cause = SHIFT
    return suspect, broken, cause


@kernel
def _project(
    row: Floats, relations: Relations, j: int, channel: int, seen: float, limit: float, work: Floats
) -> None:
    """Add relation j's part of ``g . z`` and ``g . g`` to the last two columns of ``work``.

    Its other columns hold the residual's slopes by sensor and lag, and are left at zero.
    """
    width = work.shape[1] - 2
    first, last = relations.first_term[j], relations.first_term[j + 1]
    work[j, 0] = 1.0
    for term in range(first, last):
        factors = range(relations.first_factor[term], relations.first_factor[term + 1])
        for factor in factors:
            slope = relations.coefs[term]
            for other in factors:
                if other != factor:
                    slope *= row[relations.variables[other]] - relations.centers[other]
            variable = relations.variables[factor]
            work[variable // width, variable % width] -= slope
    end = relations.first_factor[last]
    for factor in range(relations.first_factor[first], end + 1):
        k = relations.variables[factor] // width if factor < end else j
        now, total, squares = work[k, 0], 0.0, 0.0
        for lag in range(width):
            total, squares = total + work[k, lag], squares + work[k, lag] * work[k, lag]
            work[k, lag] = 0.0
        # A spike is in this row alone, a shift is at every lag, and noise is independent at each.
        slope = (
            np.sqrt(squares) if channel == NOISE_CHANNEL else total if channel else now
        ) / limit
        work[k, width] += slope * seen / limit
        work[k, width + 1] += slope * slope


@kernel
def averaged(values: Floats, span: float) -> Floats:
    """The exponential average after each value, as a channel that isn't held has it."""
    averages, average = np.empty(len(values)), 0.0
    for t in range(len(values)):
        average += (values[t] - average) / span
        averages[t] = average
    return averages
