import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from deployment import TARGETS, rmse, sampled, scores, turbine
from exported import run_c
from sklearn.base import clone

import fewterms as ft
from fewterms.methods.polynomial.model import monomial_of
from fewterms.solvers.kalman.directions import Directions

SAVED = Path(__file__).parents[2] / "saved" / "v1"
NOISE = 0.1


def plant(n_rows, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(2, 1, (n_rows, 4))
    return X, 5 + X[:, 0] * X[:, 1] - 2 * X[:, 2] + NOISE * rng.normal(size=n_rows)


def bounds(tracked):
    return np.column_stack([tracked.prediction, tracked.lower, tracked.upper])


@pytest.fixture(scope="module")
def tracker():
    history = plant(3000, 0)
    return ft.Tracker(ft.PolynomialRegressor(2).fit(*history)).fit(*history)


@pytest.mark.parametrize("name", TARGETS)
@pytest.mark.parametrize("max_terms", [None, 15])
def test_the_gas_turbine_after_deployment(public_data, name, max_terms):
    column, target = TARGETS[name]
    (X, y), later = turbine(column, public_data)
    model = ft.PolynomialRegressor(max_terms=max_terms).fit(X, y)
    full, sparse = (ft.Tracker(model).fit(X, references) for references in (y, sampled(y)))
    for tracker in (full, sparse):
        error, coverage = scores(tracker, *later)
        assert error <= target
        assert 0.92 <= coverage <= 0.98
        assert np.mean([scores(tracker, *later, hour)[0] for hour in range(24)]) <= target


def test_a_sensor_that_drifts_is_made_up_for_by_the_other_factors_slope(tracker):
    X, y = plant(20_000, 14)
    X[:, 0] += np.linspace(0, 1, len(y))  # x0*x1 now needs a term in x1, which the law lacks
    assert rmse((y - tracker.track(X, sampled(y)).prediction)[2000:]) < 1.6 * NOISE
    assert (1,) not in map(monomial_of, tracker.model.model_.equations[0].terms)


def test_a_product_that_is_linear_adds_no_direction(rng):
    switch, other = rng.integers(2, size=500) + 3.0, rng.normal(size=500)
    terms = np.column_stack([switch, other, switch**2, switch * other])
    along = Directions.of(terms, np.arange(4) < 2).features(terms)[:, 2:]
    np.testing.assert_allclose(along.T @ along / 500, np.eye(3), atol=1e-9)


@pytest.mark.parametrize("change", ["none", "ramp", "slope", "step", "flip"])
def test_it_follows_changes_that_the_history_never_showed(tracker, change):
    X, y = plant(20_000, 1)
    time = np.linspace(0, 1, len(y))
    changes = {"ramp": 3 * time, "slope": time * X[:, 2], "step": 50, "flip": 4 * X[:, 2]}
    y += changes.get(change, 0)
    coverage = scores(tracker, X, y)[1]
    settled = rmse((y - tracker.track(X, sampled(y)).prediction)[2000:])
    assert settled < (1.1 if change == "none" else 1.6) * NOISE
    assert 0.92 < coverage < 0.98


def test_it_learns_the_noise_and_the_drift(rng):
    X, y = plant(4000, 2)
    model = ft.PolynomialRegressor(2).fit(X, y)
    walk = np.cumsum(0.02 * rng.normal(size=len(y)))
    dynamics = ft.Tracker(model).fit(X, y + walk).model_.filters[0].dynamics
    assert dynamics.drift[1] == pytest.approx(0.02**2, rel=0.4)
    passing = dynamics.drift[0] / (1 - dynamics.decay**2)
    assert dynamics.noise + passing == pytest.approx(NOISE**2, rel=0.3)


def test_a_row_knows_only_earlier_references(tracker):
    X, y = plant(200, 3)
    before, after = (
        bounds(tracker.track(X, y + shift * (np.arange(200) >= 100))) for shift in (0, 0.1)
    )
    assert np.array_equal(before[:101], after[:101])
    assert (before[101] != after[101]).all()


@pytest.mark.parametrize("spike", [1.0, -30.0, 1e9, 1e300])
def test_one_bad_reference_does_not_throw_it(tracker, spike):
    X, y = plant(1000, 4)
    references = sampled(y)
    clean = tracker.track(X, references)
    references[480] += spike
    spoiled = tracker.track(X, references)
    assert abs(spoiled.prediction - clean.prediction).max() < NOISE
    assert ((spoiled.upper - spoiled.lower) / (clean.upper - clean.lower)).max() < 1.4


def test_bad_references_in_the_history_do_not_either(tracker):
    X, y = plant(3000, 0)
    y[::50], y[1234] = 9999, 1e300
    assert scores(clone(tracker).fit(X, y), *plant(3000, 5))[0] < 1.15 * NOISE


def test_rows_that_miss_an_input_leave_no_trace(tracker):
    X, y = plant(300, 6)
    gaps = np.arange(300) % 7 == 0
    X[gaps, 0] = X[:, 3] = np.nan  # the model doesn't use the last
    tracked = bounds(tracker.track(X, y))
    assert np.isnan(tracked[gaps]).all()
    assert np.isfinite(tracked[~gaps]).all()
    assert np.array_equal(tracked[~gaps], bounds(tracker.track(X[~gaps], y[~gaps])))


def test_saved_and_resumed_equals_uninterrupted(tracker, tmp_path):
    X, y = plant(500, 7)
    y = sampled(y + 3 * (np.arange(500) > 95), 5)
    ft.save(tracker, tmp_path / "tracker.json")
    loaded, state, parts = ft.load(tmp_path / "tracker.json"), None, []
    for rows in np.split(np.arange(500), [1, 103, 107, 333]):
        parts.append(loaded.track(X[rows], y[rows], state))
        ft.save(parts[-1].state, tmp_path / "state.json")
        state = ft.load(tmp_path / "state.json")
    whole = pickle.loads(pickle.dumps(tracker)).track(X, y)
    assert np.array_equal(np.concatenate(list(map(bounds, parts))), bounds(whole))
    assert (state.n_rows, state.n_references) == (500, 100)


def test_a_million_updates_with_stuck_inputs(tracker):
    X, y = plant(1_000_000, 8)
    stuck = slice(100_000, 900_000)
    X[stuck], y[stuck] = 1.0, 4.0
    X[100_000:500_000:2] += 1e-12  # barely alive at first, so that the filter does learn
    tracked = tracker.track(X, y)
    covariance = tracked.state.beliefs[0].covariance
    assert np.array_equal(covariance, covariance.T)
    assert np.linalg.eigvalsh(covariance).min() > 0
    assert rmse((y - tracked.prediction)[901_000:]) < 1.1 * NOISE
    assert np.mean(((tracked.lower < y) & (y < tracked.upper))[901_000:]) == pytest.approx(
        0.95, abs=0.01
    )


def test_units_and_partitions_change_nothing(tracker):
    (X, y), (X_new, y_new) = plant(3000, 0), plant(500, 9)
    expected = bounds(tracker.track(X_new, y_new))
    split = clone(tracker).fit([X[:700], X[700:]], y)
    assert np.array_equal(bounds(split.track(pd.DataFrame(X_new), y_new)), expected)
    scaled = ft.Tracker(ft.PolynomialRegressor(2).fit(1e3 * X, 1e-8 * y)).fit(1e3 * X, 1e-8 * y)
    np.testing.assert_allclose(
        1e8 * bounds(scaled.track(1e3 * X_new, 1e-8 * y_new)), expected, atol=2e-3
    )


@pytest.mark.parametrize("law", [lambda X: X[:, 0] - X[:, 1], lambda X: np.zeros(len(X))])
def test_an_exact_law_can_drift_too(law, tmp_path):
    X = plant(300, 10)[0]
    tracker = ft.Tracker(ft.PolynomialRegressor(2).fit(X, law(X))).fit(X, law(X))
    np.testing.assert_allclose(
        tracker.track(X, law(X) + 1).prediction[50:], law(X)[50:] + 1, atol=1e-3
    )
    np.testing.assert_allclose(in_c(tracker, X, law(X), tmp_path)[:, 0], law(X), atol=1e-9)


def test_several_targets_are_tracked_apart(tmp_path):
    X, y = plant(400, 11)
    table = dict(zip("abcd", X.T, strict=True)) | {"p": y, "q": sampled(y - X[:, 0], 3)}
    model = ft.Ridge().fit(X, np.column_stack([y, y - X[:, 0]]))
    Y = np.column_stack([table["p"], table["q"]])
    both = ft.Tracker(model).fit(X, Y)
    alone = ft.Tracker(ft.Ridge().fit(table | {"q": y - X[:, 0]}, "q", inputs=list("abcd"))).fit(
        table
    )
    np.testing.assert_allclose(both.track(X, Y).upper[:, 1], alone.track(table).upper, atol=1e-3)
    np.testing.assert_allclose(
        in_c(both, X, Y[:, 1], tmp_path, target="y1")[:, 2], both.track(X, Y).upper[:, 1]
    )
    with pytest.raises(ft.InputError, match="one at a time"):
        ft.export(both, "c")


def in_c(tracker, X, y, folder, **options):
    body = (
        "static m_tracker_state s; if (!row) m_tracker_init(&s);"
        f"m_tracker_result r = m_tracker_step(&s, x, x[{X.shape[1]}]);"
        "out[0] = r.prediction; out[1] = r.lower; out[2] = r.upper; out[3] = r.dead;"
    )
    source = ft.export(tracker, "c", prefix="m", **options)
    return run_c(folder, source, body, np.column_stack([X, y]), 4, ["-lm"])


def test_the_c_equals_python_through_spikes_steps_and_gaps(tracker, tmp_path):
    X, y = plant(50_000, 12)
    y = sampled(y + np.linspace(0, 3, len(y)) * X[:, 2] + 9 * (np.arange(len(y)) > 20_000), 4)
    X[::97, 1], y[::1000] = np.nan, 500
    state = tracker.track(X[:999], y[:999]).state
    expected = bounds(tracker.track(X, y, state))
    found = in_c(tracker, X, y, tmp_path, state=state, checks=True)
    np.testing.assert_allclose(found[:, :3], expected, atol=1e-9, rtol=0)


@pytest.mark.parametrize("every", [1, 24])
@pytest.mark.parametrize("reading", [-9999.0, -5.0, 0.0, "stuck"])
def test_a_dead_input_teaches_nothing_in_python_or_c(tracker, tmp_path, reading, every):
    X, y = plant(1500, 15)
    outage = slice(480, 720)
    X[outage, 0] = X[479, 0] if reading == "stuck" else reading
    tracked = tracker.track(X, sampled(y, every))
    assert rmse((y - tracked.prediction)[720:760]) < 1.3 * NOISE
    assert not tracked.valid[481:720].any()  # 0 is within the range, so it takes a repeat to tell
    assert not np.delete(tracked.dead, outage).any()
    found = in_c(tracker, X, sampled(y, every), tmp_path)
    np.testing.assert_allclose(found, np.c_[bounds(tracked), tracked.dead], atol=1e-8)


def test_a_dead_input_in_the_history_hides_no_later_one(tracker):
    (X, y), (X_new, y_new) = plant(3000, 0), plant(300, 17)
    X[1000:1100, 0], X_new[100:200, 0] = -20, -20
    tracked = clone(tracker).fit(X, y).track(X_new, y_new)
    assert tracked.dead[100:200].all()
    assert rmse((y_new - tracked.prediction)[200:]) < 1.2 * NOISE


def test_a_plant_that_has_moved_far_is_still_followed(tracker):
    X, y = plant(6000, 16)
    X[1000:, 2] += 15
    y[1000:] += 3 - 2 * 15
    tracked = tracker.track(X, sampled(y))
    assert tracked.dead.mean() < 0.002
    assert not tracked.valid[1000:].any()
    assert rmse((y - tracked.prediction)[2000:]) < 1.3 * NOISE


def test_a_set_point_may_rest_at_a_new_level(rng):
    X = np.column_stack([rng.normal(size=3000), np.repeat(rng.integers(3, size=100), 30)])
    X[1000:, 1] = 6
    y = X.sum(axis=1) + NOISE * rng.normal(size=3000)
    tracker = ft.Tracker(ft.Ridge().fit(X[:1000], y[:1000])).fit(X[:1000], y[:1000])
    tracked = tracker.track(X[1000:], sampled(y[1000:] + 2))
    assert not tracked.dead.any()
    assert rmse((y[1000:] + 2 - tracked.prediction)[500:]) < 1.3 * NOISE


def test_refusals(tracker):
    X, y = plant(100, 13)
    other = clone(tracker).fit(X, y).track(X).state
    lagged = ft.NarxRegressor(degree=1, input_lags=1, output_lags=1).fit(X, np.cumsum(X[:, 0]))
    for call, message in [
        (lambda: ft.Tracker(ft.Ridge()).fit(X, y), "not a fitted model"),
        (lambda: ft.Tracker(lagged).fit(X, y), "lagged model can't"),
        (lambda: ft.Tracker(tracker.model, 95).fit(X, y), "coverage"),
        (lambda: clone(tracker).fit(X), "no references"),
        (lambda: clone(tracker).fit(X, sampled(y)), "5 rows .* at least 10"),
        (lambda: tracker.track(X, y[1:]), "99 values for 100 rows"),
        (lambda: tracker.track(X, X), "shape"),
        (lambda: tracker.track(X, y + np.inf), "infinity"),
        (lambda: tracker.track(X, y, other), "another tracker"),
        (lambda: tracker.track(X, y, "state.json"), "not a tracker's state"),
        (lambda: ft.export(tracker, "sql"), "only to C"),
    ]:
        with pytest.raises(ft.InputError, match=message):
            call()


def test_released_files_give_known_values():
    tracker, state = (ft.load(SAVED / f"{kind}.json") for kind in ("tracker", "tracker_state"))
    rows = {"air": [1.0, 2.0], "fuel": [3.0, 1.0], "nox": [9.5, np.nan]}
    known = [[8.933387, 8.70579, 9.160984], [7.983536, 7.706303, 8.26077]]
    np.testing.assert_allclose(bounds(tracker.track(rows, state=state)), known, rtol=1e-6)


def test_the_user_s_bounds_hold_a_tracker_and_a_fit_s_own_do_not(rng, tmp_path):
    X = rng.uniform(-2, 2, (1500, 2))
    y = np.maximum(0, 2 * X[:, 0] + X[:, 1] + NOISE * rng.normal(size=1500))
    drifted = np.where(y > 0, y + np.linspace(0, 3, 1500), 0)
    tracker = ft.Tracker(ft.FormulaRegressor(bounds=(0, 7)).fit(X, y)).fit(X, y)
    held = bounds(tracker.track(X, drifted))
    assert (held.min(), held.max()) == (0, 7)
    np.testing.assert_allclose(in_c(tracker, X, drifted, tmp_path)[:, :3], held, atol=1e-9)
    floored = ft.FormulaRegressor().fit(X, y)
    assert floored.model_.equations[0].bounds[0] == 0
    free = ft.Tracker(floored).fit(X, y)
    assert [each.model_.equations()[0].bounds for each in (tracker, free)] == [(0, 7), (None, None)]
    low = ft.Tracker(floored).fit(X, y - 5).model_
    rows, names = X[:20], vars(np) | {"max": np.maximum, "min": np.minimum}
    text = str(low).removeprefix("y = ").replace("^", "**")
    printed = eval(text, names | {"x0": rows[:, 0], "x1": rows[:, 1]})
    np.testing.assert_allclose(printed, low.track(rows).prediction, atol=3 * NOISE)
    lowered = free.track(X, y - 5).prediction
    assert np.abs(lowered - (y - 5))[500:].mean() < 2 * NOISE
