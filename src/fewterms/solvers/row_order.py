"""Whether the order of a table's rows is the order of time.

In a time series, a slow sensor can match slow noise by chance, so sizes are chosen with caution and
on long stretches. A designed experiment or a sorted table only looks like one: its strongest effect
would pass for a drift, and a stretch of it is a whole level of an input.
"""

import numpy as np

from fewterms.arrays import Floats

_ONE_WAY = 0.7  # share of its steps that a sweep of four or more levels takes in one direction
_SAWTOOTH = 0.9  # that of sweeps over values that don't repeat, as when they were measured
_SORTED = 0.98  # that of a sorted target, which may start anew in a few groups or files


def in_time_order(X: Floats, y: Floats) -> bool:
    """False if the rows of X, ``(n_rows, n_inputs)``, were sorted, or laid out by a design.

    One input that wanders, as only a measured one does, shows that they weren't.
    """
    n_rows = len(y)
    if n_rows < 6:
        return True
    if _one_way(y) >= _SORTED and np.median([_roughness(x) for x in X.T]) > 2 / 3:
        return False
    laid_out = False
    for x in X.T:
        centred = x - x.mean()
        # An input that doesn't follow its last value says nothing either way.
        if centred[1:] @ centred[:-1] > min(3 / n_rows**0.5, 0.45) * (centred @ centred):
            if not _planned(x):
                return True
            laid_out = True
    return not laid_out


def _one_way(x: Floats) -> float:
    """The share of its changes that go in the commoner direction."""
    rises, falls = int((x[1:] > x[:-1]).sum()), int((x[1:] < x[:-1]).sum())
    return max(rises, falls) / max(rises + falls, 1)


def _roughness(x: Floats) -> float:
    """The size of one step over that of two: 1 for noise about a trend, 1/2 for a drift."""
    return float(np.var(x[1:] - x[:-1]) / (np.var(x[2:] - x[:-2]) or np.inf))


def _planned(x: Floats) -> bool:
    """Whether it is sorted, is swept over the same levels again and again, or changes on a beat."""
    changes = np.flatnonzero(x[1:] != x[:-1])
    one_way, repeats = _one_way(x), 2 * len(np.unique(x)) <= len(x)
    if one_way == 1 or not repeats:
        return one_way == 1 or (one_way >= _SAWTOOTH and len(changes) >= 20)
    lengths = np.diff(changes, prepend=-1)
    on_a_beat = lengths.mean() >= 2 and lengths.std() < 0.3 * lengths.mean()
    return bool(on_a_beat or (one_way >= _ONE_WAY and len(changes) >= 20))
