"""Find the few gross values in a healthy record, which would otherwise blind a relation."""

import numpy as np

from fewterms.arrays import Floats, Ints

_SHARE = 0.01  # of the rows, the most that can be glitches
_GROSS = 8.0  # times the size that the other residuals keep within


def glitches_in(values: Floats, residuals: Floats) -> Ints:
    """A sensor's rows whose residuals are far beyond the others, if they carry most of the error.

    A step to a level at which the sensor often is, as that of a switch, is no glitch. A jump to a
    rare level is one for as long as the sensor stays there.
    """
    sizes = np.nan_to_num(np.abs(residuals))
    gross = sizes > _GROSS * np.quantile(sizes, 1 - _SHARE, method="lower")
    if np.sum(sizes[gross] ** 2) <= np.sum(sizes[~gross] ** 2):
        return np.empty(0, np.intp)
    rows, found = np.flatnonzero(gross), np.zeros(len(values), bool)
    ordered, reach = np.sort(values), sizes[rows] / 2
    low, high = np.searchsorted(ordered, [values[rows] - reach, values[rows] + reach])
    for row, near, count in zip(rows, reach, high - low, strict=True):
        end = row + 1
        rare = count <= _SHARE * len(values)
        while rare and end < len(values) and abs(values[end] - values[row]) < near:
            end += 1
        stays = end < len(values) and abs(values[end] - values[row]) < near
        found[row:end] |= not stays
    return np.flatnonzero(found)
