from functools import reduce
from operator import add

import numpy as np
import pytest

from fewterms.summaries.envelope import N_BINS, Bins, Envelope


@pytest.mark.parametrize("n_rows", [1, 7, N_BINS, N_BINS + 1, 12_345])
def test_merged_parts_give_each_bins_extremes_and_mean(rng, n_rows):
    values, bins = rng.normal(size=(n_rows, 2)), Bins(n_rows)
    cuts = np.split(np.arange(n_rows), np.sort(rng.integers(0, n_rows, 5)))
    envelope = reduce(add, (Envelope.of(bins, rows, values[rows]) for rows in cuts))
    stretches = np.split(values, bins.edges[1:-1])
    assert len(stretches) == len(bins) <= N_BINS
    np.testing.assert_array_equal(envelope.low, [part.min(axis=0) for part in stretches])
    np.testing.assert_array_equal(envelope.high, [part.max(axis=0) for part in stretches])
    np.testing.assert_allclose(envelope.mean, [part.mean(axis=0) for part in stretches])


def test_missing_values_are_skipped_and_an_empty_bin_is_a_gap():
    values = np.array([[np.nan], [3.0], [np.nan], [np.nan]])
    envelope = Envelope.of(Bins(2 * N_BINS), np.arange(4), values)
    for statistic in (envelope.low, envelope.high, envelope.mean):
        np.testing.assert_array_equal(statistic[:3, 0], [3, np.nan, np.nan])
