"""Physical laws, as a user meets them."""

import numpy as np
import pandas as pd
import pytest
from law_problems import ENGINEERING, OSCILLATORS, engineering_problem, oscillator_problem
from laws import drift

import fewterms as ft


def saturation(rng, n_rows=1500, noise=0.02):
    """A rate in real units beside an idle sensor, with proportional noise."""
    frame = pd.DataFrame(
        {
            "E": rng.uniform(1e-9, 1e-8, n_rows),
            "s": 4e10 * np.exp(rng.uniform(-3, 3, n_rows)),
            "idle": rng.normal(size=n_rows),
        }
    )
    return frame.assign(y=rate(frame) * rng.normal(1, noise, n_rows))


def rate(frame):
    return 3.217 * frame.E * frame.s / (4.13e10 + frame.s)


def is_law(model):
    return model.model_.equations[0].is_law


@pytest.fixture(scope="module")
def frame():
    return saturation(np.random.default_rng(0))


@pytest.fixture(scope="module")
def model(frame):
    return ft.FormulaRegressor().fit(frame, "y")


@pytest.mark.parametrize(
    "name", ["Dittus-Boelter", "valve", "Arrhenius", "radiation", "mixing", "charging"]
)
def test_a_textbook_law_is_found_beside_idle_and_correlated_sensors(name):
    problem = engineering_problem(*ENGINEERING[name], noise=0.01, n_rows=600)
    model = ft.FormulaRegressor().fit(problem.X, problem.y)
    assert problem.error(model.predict(problem.X_test)) < 1
    assert {problem.names[i] for i in model.model_.used} == set(ENGINEERING[name][1])


@pytest.mark.parametrize("name", ["magnets", "glider", "pendulum"])
def test_an_oscillator_is_found_on_short_trajectories(name):
    problem = oscillator_problem(OSCILLATORS[name], 1, noise=0)
    model = ft.FormulaRegressor().fit(problem.X, problem.y)
    assert problem.error(model.predict(problem.X_test)) < 1


def test_it_prints_as_it_predicts_and_holds_far_from_the_data(frame, model):
    assert model.terms_ == ["E*s", "s"]
    far = frame * [50, 1e-3, 1, 1]
    printed = eval(model.equation_.removeprefix("y = "), dict(far))
    np.testing.assert_allclose(model.predict(far), printed, rtol=1e-12)
    np.testing.assert_allclose(printed, rate(far), rtol=0.01)


def test_inner_numbers_have_errors_and_are_saved(frame, model, tmp_path):
    ((half,),) = model.model_.inner_numbers
    assert 0 < abs(half.value - 4.13e10) + 1 < 4 * half.standard_error < 0.01 * half.value
    ft.save(model, tmp_path / "law.json")
    loaded = ft.load(tmp_path / "law.json")
    assert (str(loaded), loaded.inner_numbers) == (model.equation_, ((half,),))
    np.testing.assert_array_equal(loaded.predict(frame), model.predict(frame))


def test_a_pole_is_nan_and_not_valid_and_the_band_holds(rng, frame, model):
    pole = frame[:1].assign(s=-model.model_.inner_numbers[0][0].value)
    assert np.isnan(model.predict(pole)).all()
    assert not model.model_.valid(pole).any()
    new = saturation(rng)
    low, high = model.model_.band(new)
    assert 0.92 < np.mean((low <= new.y) & (new.y <= high)) < 0.98


def test_rows_beyond_the_sample_sharpen_the_numbers_in_any_source(rng, tmp_path):
    large = saturation(rng, 80_000)
    for part, rows in enumerate(np.array_split(np.arange(len(large)), 3)):
        large.iloc[rows].to_parquet(tmp_path / f"{part}.parquet")
    whole, parts = (ft.FormulaRegressor().fit(source, "y") for source in (large, tmp_path))
    assert whole.equation_ == parts.equation_
    # That of the best estimate: 2% noise, and a logarithm whose slope in log K varies by 0.33.
    best = 0.02 / np.sqrt(len(large)) / np.std(4.13e10 / (4.13e10 + large.s)) * 4.13e10
    assert whole.model_.inner_numbers[0][0].standard_error == pytest.approx(best, rel=0.2)


def test_weights_spikes_and_gaps_leave_the_law(rng, frame):
    bad = rng.random(len(frame)) < 0.03
    spiky = frame.assign(y=frame.y + bad * frame.y.max())
    gappy = frame.mask(rng.random(frame.shape) < 0.05)
    for model in (
        ft.FormulaRegressor().fit(spiky, "y", sample_weight=np.where(bad, 1e-9, 1.0)),
        ft.FormulaRegressor(loss="huber").fit(spiky, "y"),
        ft.FormulaRegressor().fit(gappy, "y"),
    ):
        assert model.terms_ == ["E*s", "s"]
        assert model.model_.equations[0].bounds == (None, None)
        np.testing.assert_allclose(model.predict(frame), rate(frame), rtol=0.01)


def test_drifting_noise_adds_no_term(rng):
    X = np.exp(0.4 * drift(rng, (3000, 4), 0.98))
    y = 2 * X[:, 0] / np.sqrt(X[:, 1]) + 0.05 * drift(rng, (3000,), 0.95)
    assert ft.FormulaRegressor().fit(X, y).terms_ == ["x0/sqrt(x1)"]


@pytest.mark.parametrize(
    "settings",
    [{"shapes": "none"}, {"shapes": ["hinge"]}, {"require": "idle"}, {"decreasing": "s"}],
)
def test_a_law_that_the_settings_rule_out_is_passed_over(frame, settings):
    assert not is_law(ft.FormulaRegressor(max_terms=4, **settings).fit(frame[:200], "y"))


def test_bounds_and_directions_that_it_meets_keep_the_law(frame):
    model = ft.FormulaRegressor(increasing="s", bounds=(0, 1e-7)).fit(frame, "y")
    assert is_law(model)
    assert model.predict(frame * 100).max() == 1e-7


def test_a_tracker_follows_a_change_of_gain(rng, frame, model):
    later = saturation(rng, 400)
    later["y"] *= 1.2
    tracker = ft.Tracker(model).fit(frame)
    predicted = tracker.track(later).prediction.ravel()
    assert np.median((predicted / rate(later))[200:]) == pytest.approx(1.2, abs=0.05)


def test_a_steep_exponential_is_not_written_as_a_cosh():
    """On these rows the search reaches 1/cosh(7200/T) first, which fits just as well."""
    rng = np.random.default_rng(5)
    rng.uniform(size=1200), rng.normal(size=400)
    ranges = {"T": (300, 420), "c": (0.1, 2), "idle": (0, 5)}
    data = {name: rng.uniform(*ends, 2000) for name, ends in ranges.items()}
    rate = 4e9 * np.exp(-7200 / data["T"]) * data["c"] ** 1.5 * (1 + 0.02 * rng.normal(size=2000))
    assert ft.FormulaRegressor().fit(data, rate).terms_ == ["c^1.5*exp(-7200/T)"]


@pytest.mark.parametrize("name", ["valve", "wall", "von Mises"])
def test_a_law_is_found_in_a_log_whose_inputs_wander(rng, name):
    formula, ranges = ENGINEERING[name]
    shares = 0.5 + np.tanh(drift(rng, (1500, len(ranges)), 0.95)).T / 2
    inputs = {
        x: low + (high - low) * s
        for (x, (low, high)), s in zip(ranges.items(), shares, strict=True)
    }
    clean = eval(formula, {"sqrt": np.sqrt}, inputs)
    frame = pd.DataFrame(inputs).assign(y=clean + 0.01 * clean.std() * rng.normal(size=1500))
    model = ft.FormulaRegressor().fit(frame, "y")
    assert is_law(model)
    assert np.std(model.predict(frame) - clean) < 0.002 * clean.std()
