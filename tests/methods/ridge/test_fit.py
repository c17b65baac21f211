import pickle
import re
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given, strategies as st
from nist import SETS, certified, correct_digits
from scipy.signal import lfilter
from sklearn import linear_model
from sklearn.model_selection import GridSearchCV, KFold, ShuffleSplit

import fewterms as ft
from fewterms.data.table import Table
from fewterms.data.tasks import Runner
from fewterms.fitting.design import design_of
from fewterms.methods.ridge.choice import RidgeSettings
from fewterms.methods.ridge.fit import fit_ridge


def problem(rng, n_rows=300, n_columns=5):
    X = rng.normal(3, 2, (n_rows, n_columns))
    return X, X @ rng.normal(size=n_columns) + rng.normal(size=n_rows)


def exact_ridge(X, y, alpha):
    """In rational arithmetic, by elimination on the normal equations."""
    design = np.vectorize(Fraction)(np.column_stack([np.ones(len(X)), X, y]))
    system = design[:, :-1].T @ design
    for i in range(1, len(system)):
        system[i, i] += Fraction(alpha)
    for i in range(len(system)):
        pivot = system[i] / system[i, i]
        system -= np.outer(system[:, i], pivot)
        system[i] = pivot
    return system[:, -1].astype(float)


@pytest.mark.parametrize("shape", [(300, 5), (8, 20), (40, 300)])
@pytest.mark.parametrize("intercept", [True, False])
def test_it_agrees_with_scikit_learn(rng, shape, intercept):
    X, y = problem(rng, *shape)
    Y, weights = np.column_stack([y, y**2]), rng.uniform(0, 2, len(y))
    ours = ft.Ridge(2.5, fit_intercept=intercept).fit(X, Y, weights)
    theirs = linear_model.Ridge(2.5, fit_intercept=intercept, solver="svd").fit(X, Y, weights)
    np.testing.assert_allclose(ours.coef_, theirs.coef_, rtol=1e-8)
    np.testing.assert_allclose(ours.predict(X), theirs.predict(X), rtol=1e-8)


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("n_parts", [1, 3])
def test_certified_values(public_data, name, n_parts):
    X, y, coefs, errors, intercept = certified(public_data, name)
    model = ft.Ridge(0, fit_intercept=intercept).fit(np.array_split(X, n_parts), y)
    assert correct_digits(model, coefs) >= (7 if name == "Filip" else 12)
    np.testing.assert_allclose(model.standard_errors_, errors[intercept:], rtol=1e-6, atol=1e-9)


@given(st.integers(0, 999), st.sampled_from([0.0, 1.0, 1e6]))
def test_any_units_in_any_order(seed, alpha):
    rng = np.random.default_rng(seed)
    standard = rng.normal(size=(40, 4)) + 30 * rng.normal(size=(40, 1)) + [0, 5, 1e6, 0]
    X = standard * rng.permutation([1e-2, 1, 1e4, 1e9])
    y = standard @ [1, -2, 3, 4] + rng.normal(size=40)
    model = ft.Ridge(alpha).fit(X, y)
    np.testing.assert_allclose([model.intercept_, *model.coef_], exact_ridge(X, y, alpha), 1e-11)


def test_a_timestamp_column(rng):
    seconds = np.arange(200_000) / 100
    y = 0.5 * seconds + rng.normal(size=len(seconds))
    slope = ft.Ridge(0).fit(1.7e9 + seconds[:, None], y).coef_[0]
    assert slope == pytest.approx(np.polyfit(seconds, y, 1)[0], rel=1e-9)


@pytest.mark.parametrize("normalize", [False, True])
@pytest.mark.parametrize("shape", [(60, 4), (30, 250)])
def test_a_weight_of_two_is_a_repeated_row(rng, normalize, shape):
    X, y = problem(rng, *shape)
    counts = rng.integers(3, size=len(y))
    weighted = ft.Ridge(0.3, normalize=normalize).fit(X, y, counts)
    repeated = ft.Ridge(0.3, normalize=normalize).fit(X.repeat(counts, axis=0), y.repeat(counts))
    np.testing.assert_allclose(weighted.predict(X), repeated.predict(X), rtol=1e-9)


def test_normalize_is_a_fit_on_unit_columns(rng):
    X, y = problem(rng)
    lengths = np.linalg.norm(X - X.mean(axis=0), axis=0)
    expected = linear_model.Ridge(0.5).fit(X / lengths, y).coef_ / lengths
    np.testing.assert_allclose(ft.Ridge(0.5, normalize=True).fit(X, y).coef_, expected)


def test_collinear_columns_get_the_least_norm_and_are_named(rng):
    X, y = problem(rng, n_columns=3)
    X = np.column_stack([X, 2 * X[:, 0] + X[:, 1], np.full(len(X), 0.1)])
    with pytest.warns(ft.DataWarning, match=re.escape("'x0', 'x1', 'x3' are exactly collinear")):
        model = ft.Ridge(0).fit(X, y)
    expected = np.linalg.pinv(X[:, :4] - X[:, :4].mean(axis=0), rtol=1e-10) @ y
    np.testing.assert_allclose(model.coef_, [*expected, 0], rtol=1e-9)


@pytest.mark.parametrize("units", [0, 4])
def test_more_columns_than_rows_interpolates_with_the_least_norm(rng, units):
    X, y = problem(rng, 20, 300)
    X *= 10.0 ** rng.uniform(-units, units, 300)
    expected = np.linalg.pinv(X - X.mean(axis=0), rtol=1e-13) @ y
    np.testing.assert_allclose(ft.Ridge(0).fit(X, y).coef_, expected, rtol=1e-6)


@pytest.mark.parametrize(
    "cv", [4, KFold(3), list(ShuffleSplit(3, random_state=0).split(np.ones(60)))]
)
@pytest.mark.parametrize("n_columns", [25, 250])
def test_cross_validation_is_that_of_refitting(rng, cv, n_columns):
    X, y = problem(rng, 60, n_columns)
    alphas = np.geomspace(0.01, 1e4, 7)
    grid = GridSearchCV(
        linear_model.Ridge(), {"alpha": alphas}, cv=cv, scoring="neg_mean_squared_error"
    )
    model = ft.RidgeCV(alphas, cv=cv).fit(X, y)
    np.testing.assert_allclose(model.cv_rmse_**2, -grid.fit(X, y).cv_results_["mean_test_score"])
    np.testing.assert_allclose(model.coef_, grid.best_estimator_.coef_, rtol=1e-7)


@pytest.mark.parametrize("first", ["fit", "partial_fit"])
def test_partial_fit_is_one_fit_of_all_rows(rng, first):
    X, y = problem(rng)
    X[:, 0] += 1e8
    model = getattr(ft.Ridge(), first)(X[:50], y[:50])
    for rows in np.split(np.arange(50, 300), [1, 100]):
        model.partial_fit(X[rows], y[rows])
    whole = ft.Ridge().fit(X, y)
    np.testing.assert_allclose(model.coef_, whole.coef_, rtol=1e-10)
    np.testing.assert_allclose(model.model_.band(X)[1], whole.model_.band(X)[1], rtol=1e-5)


def test_missing_rows_are_left_out_counted_and_predicted_as_nan(rng):
    X, y = problem(rng)
    X[3, 1] = y[8] = np.nan
    with pytest.warns(ft.DataWarning, match=r"2 rows were left out .* 'x1' \(1\), 'y' \(1\)"):
        model = ft.Ridge().fit(X, y)
    expected = ft.Ridge().fit(np.delete(X, [3, 8], axis=0), np.delete(y, [3, 8]))
    np.testing.assert_allclose(model.coef_, expected.coef_)
    assert np.flatnonzero(np.isnan(model.predict(X))).tolist() == [3]
    assert model.score(X, y) == pytest.approx(model.r_squared_)


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_the_callers_array_is_neither_changed_nor_copied(rng, dtype):
    X = rng.normal(size=(1_000_000, 12)).astype(dtype)
    y = X[:, 0].copy()
    X.flags.writeable = y.flags.writeable = False
    tracemalloc.start()
    ft.Ridge().fit(X, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 2


@pytest.mark.parametrize(
    ("alpha", "weights", "spoil", "message"),
    [
        (-1, None, 0, "alpha must be a finite number of at least 0"),
        (1, [-1] + [1] * 299, 0, "negative weights"),
        (1, [0] * 300, 0, "All weights are zero"),
        (1, None, np.inf, "infinity in column 'x0'"),
        (1, None, np.nan, "No row is usable"),
        (1, [1, 2], 0, "2 values for 300 rows"),
    ],
)
def test_bad_input(rng, alpha, weights, spoil, message):
    X, y = problem(rng)
    X[:, 0] += spoil
    with pytest.raises(ft.InputError, match=message):
        ft.Ridge(alpha).fit(X, y, weights)


@pytest.mark.parametrize(("unit", "weight"), [(1e-170, 1.0), (1.0, 1e-300)])
def test_numbers_whose_squares_vanish_are_refused(unit, weight):
    X = np.random.default_rng(0).normal(size=(50, 2))
    with pytest.raises(ValueError, match="too small to square"):
        ft.Ridge(alpha=0).fit(X * unit, X.sum(axis=1), np.full(50, weight))


def test_partial_fit_takes_targets_by_name_and_weights_in_some_calls(rng):
    table = {name: rng.normal(size=50) for name in "abyz"} | {"w": np.ones(50)}
    model = ft.Ridge().partial_fit(table, ["y", "z"], "w", inputs=["a"])
    model.partial_fit(table, ["z", "y"])
    whole = ft.Ridge().fit([table, table], ["y", "z"], inputs=["a"])
    np.testing.assert_allclose(model.coef_, whole.coef_)
    assert model.score(table, ["y", "z"], 2.0) == pytest.approx(whole.score(table, ["y", "z"]))
    with pytest.raises(ft.InputError, match="must be 'a', as before"):
        model.partial_fit(table, ["y", "z"], inputs=["b"])


@pytest.mark.parametrize("cv", [[1, 2], [([0, 1], [99])], object()])
def test_folds_that_are_none_are_refused(rng, cv):
    with pytest.raises(ft.InputError, match="no pairs of training and test rows"):
        ft.RidgeCV(cv=cv).fit(rng.normal(size=(20, 2)), rng.normal(size=20))


def test_a_long_table_is_refined_when_collinearity_and_the_intercept_both_cost_digits():
    X = np.tile(np.arange(21.0), 4096)[:, None] ** np.arange(1, 6)
    model = ft.Ridge(0).fit(X, 1 + X.sum(axis=1))
    np.testing.assert_allclose([model.intercept_, *model.coef_], 1, rtol=1e-12)


@pytest.mark.parametrize("make", [ft.Ridge, lambda: ft.SparseGroupLasso(alpha=1e-4)])
def test_bands_are_calibrated_on_all_of_a_few_lab_samples(rng, make):
    X, y = rng.normal(size=(500_000, 2)), np.full(500_000, np.nan)
    y[::720] = X[::720, 0] + rng.normal(size=695)
    with pytest.warns(ft.DataWarning):
        sparse = make().fit(X, y).model_
    dense = make().fit(X[::720], y[::720]).model_
    np.testing.assert_allclose(sparse.band(X[:3]), dense.band(X[:3]), atol=0.02)
    np.testing.assert_array_equal(sparse.valid(X[:5000]), dense.valid(X[:5000]))


def passes_of(X, y, alpha=0.0, weights=None):
    stages = []
    runner = Runner(progress=lambda stage, done, total: stages.append(stage))
    fit_ridge(design_of(Table.open(X, runner), y, None, weights), RidgeSettings(alpha))
    return set(stages)


@pytest.mark.parametrize("name", ["Norris", "Pontius", "Longley", "Wampler2", "Wampler5"])
def test_a_long_table_keeps_the_digits_of_a_short_one(public_data, name):
    X, y, coefs, _, _ = certified(public_data, name)
    assert correct_digits(ft.Ridge(0).fit(np.tile(X, (4096, 1)), np.tile(y, 4096)), coefs) >= 13


@pytest.mark.parametrize(("offset", "noise"), [(0, 0), (50, 0), (0, 1), (1e4, 1)])
def test_an_intercept_of_zero_costs_no_second_pass(rng, offset, noise):
    X = rng.normal(offset, 1, (20_000, 5))
    assert passes_of(X, X @ rng.normal(size=5) + noise * rng.normal(size=len(X))) == {"Reading"}


def test_an_intercept_that_only_the_penalty_causes_costs_no_second_pass(rng):
    X = rng.normal(3, 1, (20_000, 5))
    y = X @ np.arange(5.0)
    assert passes_of(X, y, alpha=1.0) == {"Reading"}
    expected = linear_model.Ridge().fit(X, y).intercept_
    assert ft.Ridge().fit(X, y).intercept_ == pytest.approx(expected, abs=1e-12)


def correlated(rng, n_rows):
    """Five sensors that differ by a thousandth of what they share."""
    return rng.normal(size=(n_rows, 1)) + rng.normal(3, 1e-3, (n_rows, 5))


@pytest.mark.parametrize("weight", [1e-12, 1, 1e12])
def test_a_large_noisy_table_is_read_once_and_its_rounding_is_far_below_its_noise(rng, weight):
    X = correlated(rng, 1000)
    y = X @ np.arange(1.0, 6) + rng.normal(size=len(X))
    small, X, y = ft.Ridge(0).fit(X, y), np.tile(X, (200, 1)), np.tile(y, 200)
    assert passes_of(X, y, weights=np.full(len(X), weight)) == {"Reading"}
    errors = small.standard_errors_ / np.sqrt(200)
    assert (np.abs(ft.Ridge(0).fit(X, y).coef_ - small.coef_) < 1e-6 * errors).all()


@pytest.mark.parametrize("noise", [0, 1e-6])
def test_a_large_table_is_refined_if_any_target_is_nearly_exact(rng, noise):
    X = correlated(rng, 200_000)
    Y = (X @ np.arange(1.0, 6))[:, None] + rng.normal(size=(len(X), 2)) * [1, noise]
    assert passes_of(X, Y) == {"Reading", "Refining"}


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
def test_standard_errors_of_collinear_columns_under_a_small_penalty(rng, intercept, method):
    X = rng.integers(100, 400, (3000, 3)).astype(float)
    X[:, 2], alpha = X[:, 0] + 2 * X[:, 1], 0.1
    y = X[:, 0] + rng.normal(size=len(X))
    model = getattr(ft.Ridge(alpha, fit_intercept=intercept), method)(X, y)
    _, lengths, directions = np.linalg.svd(X - intercept * X.mean(axis=0), full_matrices=False)
    expected = np.linalg.norm(directions.T * lengths / (lengths**2 + alpha), axis=1)
    np.testing.assert_allclose(model.standard_errors_, expected, rtol=0.05)


def test_standard_errors_are_the_same_whenever_they_are_first_read(rng, tmp_path):
    X = rng.normal(size=(20_000, 3))
    y = X[:, 0] + drifting(rng, len(X), 0.9)
    at_once = ft.Ridge().fit(X, y).standard_errors_
    later, saved, pickled = (ft.Ridge().fit(X, y) for _ in range(3))
    X[:] = y[:] = 0
    ft.save(saved, tmp_path / "model.json")
    content = pickle.dumps(pickled)
    assert len(content) < 20_000  # so it holds no sample of rows
    for model in (later.model_, ft.load(tmp_path / "model.json"), pickle.loads(content).model_):
        np.testing.assert_array_equal(model["standardErrors"], at_once)


def drifting(rng, n_rows, persistence):
    """A series of variance 1, with this correlation between neighbours."""
    steps = rng.normal(size=n_rows + 1000) * np.sqrt(1 - persistence**2)
    return lfilter([1], [1, -persistence], steps)[1000:]


@pytest.mark.parametrize("persistence", [0, 0.99])
def test_an_unrelated_input_looks_significant_about_one_time_in_twenty(rng, persistence):
    def is_significant():
        x, y = (drifting(rng, 5000, persistence) for _ in "xy")
        model = ft.Ridge().fit(x[:, None], y)
        return abs(model.coef_[0]) > 1.96 * model.standard_errors_[0]

    assert 2 <= sum(is_significant() for _ in range(150)) <= 15


@pytest.mark.parametrize("persistence", [0.8, 0.995])
@pytest.mark.parametrize("method", ["fit", "partial_fit"])
@pytest.mark.filterwarnings("ignore::fewterms.errors.DataWarning")
def test_standard_errors_of_a_long_record_with_gaps(rng, persistence, method):
    n_rows, kept = 200_000, 0.7
    X = np.column_stack([drifting(rng, n_rows, persistence), rng.normal(size=n_rows)])
    Y = np.column_stack([drifting(rng, n_rows, persistence), rng.normal(size=n_rows)])
    Y[rng.random(n_rows) > kept] = np.nan
    expected = np.ones((2, 2))  # only a slow input of a slow residual is less certain
    expected[0, 0] += kept * 2 * persistence**2 / (1 - persistence**2)
    errors = getattr(ft.Ridge(), method)(X, Y).standard_errors_
    np.testing.assert_allclose(errors, np.sqrt(expected / (kept * n_rows)), rtol=0.25)
