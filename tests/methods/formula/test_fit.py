import itertools

import numpy as np
import pandas as pd
import pytest
from laws import drift, planted_law, sensors

import fewterms as ft
from fewterms.solvers.row_order import in_time_order

NO_WAVES = ["hinge", "step", "peak", "abs", "power", "log", "exp"]


def table(rng, law, noise=0.02, n_rows=800):
    frame = pd.DataFrame(rng.uniform(0.5, 10, (n_rows, 4)), columns=list("abcd"))
    clean = law(frame)
    return frame.assign(y=clean + noise * np.std(clean) * rng.normal(size=n_rows))


def rough(t):
    """A plant that no short formula of `NO_WAVES` describes."""
    return np.sin(t.a) * np.sqrt(t.b) + t.a * np.cos(t.c / 2) / 3 + t.a


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


SHAPED = {
    "max(0, a - 6.5)": lambda t: 2 * np.maximum(0, t.a - 6.5) + t.b,
    "max(0, 4 - a)": lambda t: np.minimum(t.a, 4) * t.b,
    "tanh((a - 4)/0.8)": lambda t: 3 * np.tanh((t.a - 4) / 0.8) + 0.3 * t.c,
    "abs(b - 5)": lambda t: np.abs(t.b - 5) + t.a,
    "sign(a - 6.2)": lambda t: 2.0 * (t.a > 6.2) + 0.2 * t.b,
}


@pytest.mark.parametrize("noise", [0, 0.01])
@pytest.mark.parametrize("factor", SHAPED)
def test_a_planted_shape_is_found_with_round_numbers_and_holds_beyond_the_data(rng, factor, noise):
    law = SHAPED[factor]
    model = ft.FormulaRegressor().fit(table(rng, law, noise, 1500), "y")
    assert len(model.terms_) == 2
    assert factor in model.equation_
    beyond = table(rng, law) * 1.5
    assert rms(model.predict(beyond) - law(beyond)) < 0.01 * law(beyond).std()


@pytest.mark.parametrize("seed", range(4))
def test_a_power_beside_a_hinge_and_a_category_is_one_plain_term(seed):
    rng = np.random.default_rng(seed)
    frame = table(rng, lambda t: 6 * np.maximum(0, t.a - 4) + 0.02 * (t.b + 5) ** 3, 0.01, 3000)
    frame = frame.assign(b=frame.b + 5, mode=rng.choice(["boost", "usual"], 3000))
    frame["y"] += 9 * (frame["mode"] == "boost")
    terms = ft.FormulaRegressor().fit(frame, "y").terms_
    assert len(terms) == 3
    assert {"b^3", "max(0, a - 4)"} < set(terms)


@pytest.mark.parametrize("seed", range(2))
def test_a_saturation_at_both_ends_is_hinges_and_no_imitation(seed):
    rng = np.random.default_rng(seed)
    X = rng.uniform(-3, 3, (3000, 2))
    y = np.clip(2 * X[:, 0], -3, 3) + X[:, 1] + 0.05 * rng.normal(size=3000)
    model = ft.FormulaRegressor().fit(X, y)
    assert len(model.terms_) <= 4
    assert model.predict([[20, 0], [-20, 0]]) == pytest.approx([3, -3], abs=0.2)


def test_a_root_is_defined_on_a_row_that_the_search_never_saw(rng):
    x = rng.uniform(1, 100, 40_000)
    x[12_345] = -0.5
    model = ft.FormulaRegressor().fit(x[:, None], np.abs(x) ** 0.7)
    assert np.isfinite(model.predict(x[:, None])).all()


@pytest.mark.parametrize("kind", ["gauss", "uniform", "plant"])
def test_a_planted_polynomial_comes_out_as_the_polynomial_search_has_it(rng, kind):
    X = sensors(rng, kind, 5000, 8)
    y = planted_law(rng, X, 3, n_terms=5)[1]
    assert ft.FormulaRegressor().fit(X, y).equation_ == ft.PolynomialRegressor().fit(X, y).equation_


@pytest.mark.parametrize("seed", [4, 18])
def test_a_polynomial_of_deviations_is_not_given_up_for_shapes(seed):
    rng = np.random.default_rng([9, seed])
    X = sensors(rng, "plant", 24_000, 8)[::4]
    _, y, clean = planted_law(rng, X - X.mean(axis=0), 3, n_terms=5)
    model = ft.FormulaRegressor().fit(X[:5000], y[:5000])
    assert np.std(model.predict(X[5000:]) - y[5000:]) < 1.1 * np.std(y - clean)


@pytest.mark.parametrize("seed", range(3))
def test_noise_gives_the_constant_whether_white_or_drifting(seed):
    rng = np.random.default_rng(seed)
    X = drift(rng, (3000, 4), 0.98)
    for y in (rng.normal(size=3000), drift(rng, (3000,), 0.98), np.ones(3000)):
        assert ft.FormulaRegressor().fit(X, y).terms_ == []


def test_a_rough_plant_is_approximated_and_nothing_explodes_outside(rng):
    frame, new = table(rng, rough), table(rng, rough)
    model = ft.FormulaRegressor(shapes=NO_WAVES).fit(frame, "y")
    assert rms(model.predict(new) - rough(new)) < 0.06 * frame.y.std()
    assert rms(model.predict(frame) - frame.y) == pytest.approx(model.model_.equations[0].rmse)
    far = model.predict(rng.normal(size=(500, 4)) * 1e4)
    assert np.ptp(far) < 2 * np.ptp(frame.y)
    assert model.feature_importances_.argsort()[[0, -1]].tolist() == [3, 0]
    low, high = model.model_.band(new)
    assert 0.9 < np.mean((low <= new.y) & (new.y <= high)) < 0.99


def test_what_is_printed_saved_and_exported_is_what_predicts(rng, tmp_path):
    frame = table(rng, rough, n_rows=400)
    model = ft.FormulaRegressor(max_terms=8, shapes=NO_WAVES).fit(frame, "y")
    new = frame * 1.3 - 2
    predicted = model.predict(new)
    words = {name: getattr(np, name) for name in ("tanh", "exp", "log", "sqrt", "abs", "sign")}
    words |= {"max": np.maximum, "min": np.minimum, **new}
    printed = eval(model.equation_.removeprefix("y = ").replace("^", "**"), words)
    np.testing.assert_allclose(printed, predicted, atol=1e-3)
    ft.save(model, tmp_path / "model.json")
    np.testing.assert_array_equal(ft.load(tmp_path / "model.json").predict(new), predicted)
    assert len(model.terms_) <= 8


def test_a_pile_of_rows_at_zero_is_a_floor(rng):
    frame = table(rng, lambda t: np.clip(t.a - 3, 0, 5) ** 2.5 * (1 + np.sin(t.b) / 5), 0)
    frame["y"] *= rng.uniform(0.9, 1.1, len(frame))
    assert ft.FormulaRegressor().fit(frame, "y").predict(table(rng, rough) - 1).min() == 0


def test_categories_are_grouped_and_an_unseen_one_is_not_valid(rng):
    frame = table(rng, lambda t: t.a).assign(mode=rng.choice(["idle", "run", "off", "wash"], 800))
    frame["y"] += frame["mode"].isin(["idle", "wash"]) * 2 * frame.b
    model = ft.FormulaRegressor().fit(frame, "y")
    assert model.model_.equations[0].rmse < 0.07
    assert len(model.terms_) == 2
    assert '(mode in ("idle", "wash"))' in model.equation_
    unseen = frame[:5].assign(mode="new")
    assert np.isfinite(model.predict(unseen)).all()
    assert not model.model_.valid(unseen).any()


@pytest.mark.parametrize("shapes", ["auto", "none"])
def test_directions_hold_all_over_the_fitted_range(rng, shapes):
    frame = table(rng, lambda t: rough(t) - np.minimum(t.d, 4) * t.b / 5, 0.1, 500)
    model = ft.FormulaRegressor(shapes=shapes, increasing="a", decreasing=["d"]).fit(frame, "y")
    assert model.score(frame, "y") > 0.6
    points = table(rng, rough, n_rows=200)
    for name, sign in (("a", 1), ("d", -1)):
        curves = [model.predict(points.assign(**{name: x})) for x in np.linspace(0.5, 10, 30)]
        assert (sign * np.diff(curves, axis=0) >= -1e-9).all()


def test_a_polynomial_that_already_rises_is_kept(rng):
    frame = table(rng, lambda t: 3 * t.a - 0.1 * t.a**2 + t.b)
    assert ft.FormulaRegressor(increasing=["a"]).fit(frame, "y").terms_ == ["a", "b", "a^2"]


def test_bounds_take_the_place_of_the_shapes_that_would_imitate_them(rng):
    frame = table(rng, lambda t: np.clip(2 * t.a - t.b, 0, 10))
    model = ft.FormulaRegressor(bounds=(0, 10)).fit(frame, "y")
    assert sorted(model.terms_) == ["a", "b"]
    assert (model.predict(frame).min(), model.predict(frame).max()) == (0, 10)
    assert model.model_.equations[0].r_squared == pytest.approx(model.score(frame, "y"))


@pytest.mark.parametrize("law", [lambda t: t.a * t.b + t.c, SHAPED["abs(b - 5)"]])
def test_a_required_input_appears_within_the_limit_on_terms(rng, law):
    model = ft.FormulaRegressor(require=["d"], max_terms=2).fit(table(rng, law), "y")
    assert len(model.terms_) == 2
    assert "d" in model.terms_


def test_spikes_and_rows_of_little_weight_are_withstood(rng):
    law = SHAPED["max(0, a - 6.5)"]
    frame, spiked = table(rng, law), rng.random(800) < 0.04
    frame["y"] += spiked * rng.normal(size=800) * 300
    robust = ft.FormulaRegressor(loss="huber").fit(frame, "y")
    weighted = ft.FormulaRegressor().fit(frame, "y", np.where(spiked, 1e-9, 1))
    for model in (robust, weighted):
        assert rms(model.predict(frame) - law(frame)) < 0.02


def test_several_targets_from_files_with_gaps_and_many_idle_inputs(rng, tmp_path):
    frame = table(rng, SHAPED["abs(b - 5)"], n_rows=1200)
    frame["z"] = frame.a * frame.c
    frame = frame.join(pd.DataFrame(rng.normal(size=(1200, 40))).add_prefix("idle"))
    frame.loc[::7, "b"] = np.nan
    for i in range(2):
        frame[600 * i : 600 * (i + 1)].to_parquet(tmp_path / f"{i}.parquet")
    with pytest.warns(ft.DataWarning):
        model = ft.FormulaRegressor().fit(str(tmp_path), ["y", "z"])
    assert sorted(model.terms_) == ["a", "a*c", "abs(b - 5)"]


@pytest.mark.parametrize("estimator", [ft.FormulaRegressor, ft.PolynomialRegressor])
class TestChoiceOfSize:
    @pytest.mark.parametrize("repeats", [1, 2, 5])
    def test_a_factorial_in_standard_order_shows_its_effects(self, rng, estimator, repeats):
        X = np.repeat(list(itertools.product([-1.0, 1.0], repeat=3)), repeats, axis=0)
        model = estimator().fit(X, 50 + X @ [10, 6, 4] + 0.5 * rng.normal(size=len(X)))
        np.testing.assert_allclose(model.predict(np.eye(3)), [60, 56, 54], atol=0.8)
        assert model.model_.assessment.get().held_out_rmse[0] < 1.5

    @pytest.mark.parametrize("by", ["x0", "y"])
    def test_a_sorted_table_gives_what_the_unsorted_one_does(self, rng, estimator, by):
        frame = pd.DataFrame(rng.normal(size=(300, 3))).add_prefix("x")
        frame["y"] = frame.x0 + rng.normal(size=300)
        model = estimator().fit(frame.sort_values(by, ignore_index=True), "y")
        assert model.equation_ == estimator().fit(frame, "y").equation_
        assert model.model_.assessment.get().held_out_rmse[0] == pytest.approx(1, abs=0.15)

    @pytest.mark.parametrize(("n_rows", "n_inputs"), [(12, 2), (25, 4), (50, 10)])
    def test_few_rows_are_no_worse_than_the_linear_fit(self, rng, estimator, n_rows, n_inputs):
        X = rng.normal(size=(n_rows, n_inputs))
        model = estimator().fit(X, X.sum(axis=1) + 0.2 * n_inputs**0.5 * rng.normal(size=n_rows))
        linear = model.model_.evidence[0].linear_held_out_rmse
        assert model.model_.assessment.get().held_out_rmse[0] < 1.2 * linear


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"shapes": ["spline"]}, "must be one of 'hinge'"),
        ({"increasing": ["e"]}, "'e' is not an input"),
        ({"increasing": "a", "decreasing": "a"}, "both increasing and decreasing"),
        ({"increasing": ["mode"]}, "is a category"),
        ({"bounds": (2, 1)}, "must be under"),
        ({"bounds": 3}, "must be a pair"),
        ({"require": ["a", "b"], "max_terms": 1}, "Allow more terms"),
        ({"require": "a", "decreasing": "a"}, "no effect in the direction allowed"),
    ],
)
def test_settings_that_cannot_hold_are_refused(rng, settings, message):
    frame = table(rng, lambda t: t.a, n_rows=100).assign(mode=["run", "wash"] * 50)
    with pytest.raises(ft.InputError, match=message):
        ft.FormulaRegressor(**settings).fit(frame, "y")


def test_the_command_takes_the_same_settings(rng, cli):
    table(rng, SHAPED["max(0, a - 6.5)"]).to_csv("plant.csv", index=False)
    options = "--increasing a,b --bounds 0, --require c --shapes hinge,log --out m.json"
    outcome = cli("fit", "plant.csv", "--target", "y", *options.split())
    assert "max(0, a - 6.5)" in outcome.out
    model = ft.load("m.json")
    assert (model.equations[0].bounds, model.used) == ((0, None), [0, 1, 2])
    cli("fit", "plant.csv", "--target", "y", "--shapes", "none", "--out", "m.json")
    assert ft.load("m.json").kind == "polynomial"
    assert "LOW,HIGH" in cli("fit", "plant.csv", "--target", "y", "--bounds", "3").err


@pytest.mark.parametrize("seed", range(4))
def test_a_noisy_bend_does_not_explode_beyond_the_data(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.uniform(2, 30, 100))
    y = -100 * np.exp(-(((x - 20) / 4) ** 2)) + 20 * rng.normal(size=100)
    beyond = ft.FormulaRegressor().fit(x[:, None], y).predict([[0.01], [60], [600]])
    assert np.abs(beyond - y.mean()).max() < 1.3 * np.ptp(y)


def test_a_noisy_cubic_is_bounded(rng):
    x = rng.uniform(-2, 2, (200, 1))
    y = x[:, 0] ** 3 + rng.normal(size=200)
    assert ft.FormulaRegressor().fit(x, y).predict([[50]]) < y.max() + np.ptp(y) / 3


def test_a_noisy_line_with_a_category_goes_on_beyond_the_data(rng):
    frame = table(rng, lambda t: t.a, noise=0.5).assign(mode=rng.choice(["on", "wash"], 800))
    frame["y"] += 3 * (frame["mode"] == "wash")
    far = frame[:1].assign(a=100.0, mode="on")
    assert ft.FormulaRegressor().fit(frame, "y").predict(far) == pytest.approx([100], rel=0.1)


def test_a_jump_is_one_term_among_those_of_a_rough_plant(rng):
    frame = table(rng, lambda t: rough(t) + 2.0 * (t.d > 6.2), n_rows=2000)
    model = ft.FormulaRegressor(shapes=[*NO_WAVES, "sign"]).fit(frame, "y")
    assert [term for term in model.terms_ if "d -" in term] == ["sign(d - 6.2)"]


@pytest.mark.parametrize(("offset", "unit"), [(500, 1), (1e7, 1), (0, 1e-9), (0, 1e12)])
def test_a_knot_is_found_in_any_units(rng, offset, unit):
    frame = table(rng, SHAPED["max(0, a - 6.5)"], noise=1e-4)
    frame["a"] = offset + unit * frame.a
    model = ft.FormulaRegressor(shapes=NO_WAVES).fit(frame, "y")
    assert len(model.terms_) == 2
    assert rms(model.predict(frame) - frame.y) < 1.1e-4 * frame.y.std()


def test_sweeps_whose_values_never_repeat_are_not_taken_for_a_drift(rng):
    speed = np.sort(rng.uniform(1, 6, (6, 50))).ravel()
    size = np.repeat([6.0, 5, 4, 3, 2, 1], 50)
    y = np.sqrt(size) + np.abs(speed - 3) / size + 0.01 * rng.normal(size=300)
    X = np.column_stack([size, speed])
    assert not in_time_order(X, y)
    assert ft.PolynomialRegressor().fit(X, y).score(X, y) > 0.9


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_settings_that_differ_by_rounding_alone_leave_the_search_intact(rng):
    frame = table(rng, SHAPED["max(0, a - 6.5)"])
    frame["c"] = rng.choice([0.1, 0.2, 0.3, 0.1 + 0.2], len(frame))
    assert "max(0, a - 6.5)" in ft.FormulaRegressor().fit(frame, "y").terms_
