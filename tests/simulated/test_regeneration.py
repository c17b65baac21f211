import numpy as np

import fewterms as ft


def test_cycles_are_seeded_uneven_and_have_gaps():
    table = ft.simulate_regeneration(10, seed=3)
    np.testing.assert_equal(table, ft.simulate_regeneration(10, seed=3))
    steps = np.diff(table["time"])[np.diff(table["run"]) == 0]
    assert 0 < steps.min() < steps.max() / 2
    assert len(set(np.bincount(table["run"])[1:])) > 1
    assert 0 < np.isnan(table["air_mg"]).mean() < 0.05
