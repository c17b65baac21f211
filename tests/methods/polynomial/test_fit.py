import laws
import numpy as np
import pytest

import fewterms as ft
from fewterms.methods.polynomial.model import monomial_of
from fewterms.solvers.monomials.terms import evaluate


def fit(X, y, degree=3, **settings):
    return ft.PolynomialRegressor(degree, **settings).fit(X, y)


def found(model):
    return laws.terms_of(model.powers_)


def rmse(a, b):
    return np.sqrt(np.mean(np.square(a - b)))


@pytest.mark.parametrize("kind", laws.KINDS)
@pytest.mark.parametrize(("n_sensors", "degree"), [(20, 3), (50, 4)])
def test_a_planted_law_is_recovered(rng, kind, n_sensors, degree):
    X = laws.sensors(rng, kind, 20_000, n_sensors)
    terms, y, _ = laws.planted_law(rng, X, degree)
    model = fit(X, y, degree)
    assert found(model) == terms
    assert not model.centers_.any()
    values = evaluate([(), *map(monomial_of, model.model_.equations[0].terms)], X.T).T
    scale = values.std(axis=0) + (np.arange(9) == 0)
    np.testing.assert_allclose(
        model.coef_, (np.linalg.lstsq(values / scale, y)[0] / scale)[1:], 1e-8
    )


@pytest.mark.parametrize(("n_sensors", "degree", "low"), [(5, 10, 0), (5, 10, -1), (20, 5, 0)])
def test_a_long_exact_law_is_recovered(rng, n_sensors, degree, low):
    X = rng.uniform(low, 1, (5000, n_sensors))
    terms, y = laws.unit_law(rng, X, degree, 25)
    solution = ft.plars(X, y, deg=degree)
    assert laws.terms_of(solution["powers"]) == terms
    np.testing.assert_allclose(np.abs(solution["coefs"]), 1, rtol=1e-9)


@pytest.mark.parametrize("noise", ["white", "heavy", "drift", "walk"])
def test_noise_gives_the_constant(rng, noise):
    y = {
        "white": rng.normal(size=3000),
        "heavy": rng.standard_t(2, 3000),
        "drift": laws.drift(rng, (3000,)),
        "walk": rng.normal(size=3000).cumsum(),
    }[noise]
    model = fit(laws.sensors(rng, "plant", 3000, 10), y)
    assert found(model) == []
    assert model.intercept_ == pytest.approx(y.mean())


def test_a_law_under_drifting_noise(rng):
    X = laws.sensors(rng, "plant", 20_000, 10)
    terms, _, clean = laws.planted_law(rng, X, 3, 4)
    assert found(fit(X, clean + 0.02 * laws.drift(rng, (20_000,)))) == terms


def test_sorted_rows_and_a_short_record(rng):
    x = np.linspace(0, 1, 30)
    assert found(fit(x[:, None], 1 + 4 * x**2 + 0.05 * rng.normal(size=30))) == [(0, 0)]


def test_a_sensor_that_hardly_moves_doesnt_ride_along():
    log = ft.simulate_engine()
    del log["time"]
    assert found(fit(log, "nox_ppm")) == [(0, 1), (1, 1, 4), (1, 3)]


@pytest.mark.parametrize("seed", range(3))
def test_of_two_redundant_sensors_the_one_in_the_law_is_found(seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(2, 1, (10_000, 24))
    X[:, 12:] = X[:, :12] + 0.02 * rng.normal(size=(10_000, 12))
    terms, y, _ = laws.planted_law(rng, X, 3)
    assert found(fit(X, y)) == terms


@pytest.mark.parametrize("factor", [1e-6, 3.7, 1e9])
def test_rescaling_a_column_changes_only_its_coefficients(rng, factor):
    X = laws.sensors(rng, "plant", 5000, 8)
    terms, y, _ = laws.planted_law(rng, X, 3, 5)
    scales = np.where(np.arange(8) == terms[0][0], factor, 1.0)
    plain, scaled = fit(X, y), fit(X * scales, y)
    assert found(scaled) == found(plain)
    np.testing.assert_allclose(
        scaled.coef_ * (scales**scaled.powers_).prod(axis=1), plain.coef_, 1e-8
    )


@pytest.mark.parametrize("offset", [100, 10_000])
@pytest.mark.parametrize("center", ["auto", False])
def test_far_sensors_predict_at_the_noise(rng, offset, center):
    X = laws.sensors(rng, "plant", 12_000, 6, offset)
    _, y, clean = laws.planted_law(rng, X - X.mean(axis=0), 3, 4)
    model = fit(X[:8000], y[:8000], center=center)
    assert rmse(model.predict(X[8000:]), y[8000:]) < 1.1 * rmse(clean, y)
    assert center or not model.centers_.any()


def test_a_centre_is_round_and_only_where_it_pays(rng):
    X = rng.normal([548, 5], [7, 1], (5000, 2))
    model = fit(X, X[:, 1] * (X[:, 0] - 550) ** 2 + rng.normal(size=5000))
    assert found(model) == [(0, 0, 1)]
    assert model.centers_.tolist() == [550, 0]


@pytest.mark.parametrize("terms", [[(0, 1), (2, 3), (4, 5), (6, 7)], [(0, 1, 2), (3, 4, 5)]])
def test_products_of_deviations_are_found_in_few_rows(rng, terms):
    """No raw monomial has any part in them alone."""
    X = rng.normal(4, 1, (1100, 8))
    y = evaluate(terms, X.T - 4).sum(axis=0) + 0.02 * rng.normal(size=1100)
    assert rmse(fit(X[:100], y[:100]).predict(X[100:]), y[100:]) < 0.03


def test_constant_duplicated_and_switched_columns(rng):
    x, valve = rng.normal(size=3000), rng.integers(2, size=3000)
    X = np.column_stack([np.full(3000, 7.0), x, 3 * x, valve, np.zeros(3000)])
    model = fit(X, 2 * valve + x**2 * valve + 0.01 * rng.normal(size=3000), 4)
    assert found(model) == [(1, 1, 3), (3,)]


def test_a_rare_event_is_found_though_the_first_sample_misses_it(rng):
    X = np.column_stack([rng.normal(size=100_000), np.zeros(100_000)])
    X[70_000:70_008, 1] = 1
    assert found(fit(X, X[:, 0] + 5 * X[:, 1] + 0.01 * rng.normal(size=100_000))) == [(0,), (1,)]


@pytest.mark.parametrize("share", [0.002, 0.05])
def test_only_the_columns_in_use_cost_rows(rng, share):
    X = rng.normal(size=(6000, 100))
    y = X[:, 3] * X[:, 7] + X[:, 50] + 0.01 * rng.normal(size=6000)
    X[rng.random(X.shape) < share] = np.nan
    with pytest.warns(ft.DataWarning, match="left out"):
        model = fit(X, y, 2)
    complete = ~np.isnan(X[:, [3, 7, 50]]).any(axis=1)
    assert found(model) == [(3, 7), (50,)]
    assert model.model_.record.n_rows == complete.sum()
    assert set(model.model_.record.missing) == {"x3", "x7", "x50"}
    np.testing.assert_array_equal(np.isfinite(model.predict(X)), complete)
    assert model.score(X, y) > 0.999


def test_weights(rng):
    X = rng.normal(size=(4000, 4))
    weights = rng.uniform(1, 3, 4000) * (np.arange(4000) % 4 > 0)
    y = np.where(weights, X[:, 0] * X[:, 1], 50 * X[:, 2]) + 0.1 * rng.normal(size=4000)
    plain, scaled = (ft.PolynomialRegressor().fit(X, y, weights * factor) for factor in (1, 1e6))
    assert found(plain) == found(scaled) == [(0, 1)]
    np.testing.assert_allclose(scaled.standard_errors_, plain.standard_errors_)
    slope = np.polyfit(X[:, 0] * X[:, 1], y, 1, w=np.sqrt(weights))[0]
    assert plain.coef_[0] == pytest.approx(slope, rel=1e-10)


@pytest.mark.parametrize("memory", [0.0, 0.95])
def test_standard_errors_match_the_scatter_of_repeats(rng, memory):
    X = laws.drift(rng, (5000, 1), 0.95)
    fits = [fit(X, X[:, 0] + 0.1 * laws.drift(rng, (5000,), memory), 1) for _ in range(40)]
    claimed = np.mean([model.standard_errors_ for model in fits])
    assert claimed == pytest.approx(np.std([model.coef_ for model in fits]), rel=0.3)


@pytest.mark.parametrize("kind", laws.KINDS)
def test_huber_withstands_spikes(rng, kind):
    X = laws.sensors(rng, kind, 20_000, 12)
    terms, y, clean = laws.planted_law(rng, X, 3)
    spiked = y + (rng.random(len(y)) < 0.02) * rng.uniform(5, 50, len(y)) * y.std()
    model = fit(X, spiked, loss="huber")
    assert found(model) == terms
    assert rmse(model.predict(X), clean) < 0.1 * rmse(y, clean)


@pytest.mark.parametrize("spike", [1e4, 3.4e38])
def test_huber_ignores_the_size_of_spikes_and_gaps_in_one_file(rng, spike):
    X = rng.normal(size=(4000, 3))
    y = 3.21 + 2.345 * X[:, 0] * X[:, 1] + 0.01 * rng.normal(size=4000)
    y[::50], X[7, 0] = spike, np.nan
    with pytest.warns(ft.DataWarning):
        model = fit([X[:2000], X[2000:]], y, loss="huber")
    np.testing.assert_allclose([model.intercept_, *model.coef_], [3.21, 2.345], atol=1e-3)
    assert "2.34" in model.equation_


@pytest.mark.parametrize("running", [0.1, 0.3])
def test_huber_finds_the_law_of_a_plant_that_mostly_stands_still(rng, running):
    X, on = rng.normal(2, 1, (10_000, 3)), rng.random(10_000) < running
    y = on * (3 + 2 * X[:, 0] * X[:, 1] + 0.05 * rng.normal(size=10_000))
    y[::50] = 500
    model = fit(np.column_stack([X, on]), y, loss="huber")
    assert found(model) == [(0, 1, 3), (3,)]
    np.testing.assert_allclose(model.coef_, [3, 2], atol=0.02)


def test_rare_lab_samples_are_drawn_without_the_rows_between(rng, monkeypatch):
    monkeypatch.setattr("fewterms.fitting.sampling._MOST_ROWS", 1000)
    monkeypatch.setattr("fewterms.data.table.Table.take", None)
    X, y = rng.normal(size=(100_000, 3)), np.full(100_000, np.nan)
    y[5::48] = X[5::48, 0] * X[5::48, 1] + 0.1 * rng.normal(size=2084)
    with pytest.warns(ft.DataWarning):
        whole, split = fit(X, y), fit([X[:777], X[777:]], y)
    assert found(whole) == [(0, 1)]
    sizes = [model.model_.evidence[0].sizes for model in (whole, split)]
    assert 900 < sizes[0].n_rows < 1100
    np.testing.assert_allclose(sizes[0].fitted, sizes[1].fitted)


def test_percentiles_of_a_long_record_with_a_target_on_odd_rows(rng, monkeypatch):
    monkeypatch.setattr("fewterms.fitting.coefficients._EXACT_PERCENTILES", 5000)
    X = rng.normal(size=(20_000, 1))
    y = 100 + X[:, 0] + rng.normal(size=20_000)
    y[::2] = np.nan
    with pytest.warns(ft.DataWarning):
        assert ft.plars(X, y)["error"] == pytest.approx(0.0196, rel=0.05)


def test_several_targets_each_get_their_terms(rng):
    X = rng.normal(size=(500, 3))
    Y = np.column_stack([2 * X[:, 0] ** 2, 1 + X[:, 1] * X[:, 2]])
    model = fit(X, Y)
    np.testing.assert_allclose(model.coef_, [[2, 0], [0, 1]], atol=1e-12)
    np.testing.assert_allclose(model.predict(X), Y, atol=1e-12)


@pytest.mark.parametrize("center", ["auto", False])
def test_the_printed_equation_predicts_as_the_model_does(rng, center):
    X = rng.normal([1000, -50], 1, (3000, 2))
    y = (X[:, 0] - 1000.3) ** 2 * (X[:, 1] + 50) + 0.01 * rng.normal(size=3000)
    model = fit(X, y, center=center)
    printed = eval(
        model.equation_.partition("=")[2].replace("^", "**"), {"x0": X[:, 0], "x1": X[:, 1]}
    )
    assert rmse(printed, model.predict(X)) < 1e-4


def test_the_gas_turbine(public_data):
    rows = np.loadtxt(public_data / "tables/gas_turbine.csv", delimiter=",", skiprows=1)
    train, test = np.split(np.random.default_rng(0).permutation(rows), [22_000])
    model = fit(train[:, :9], train[:, 10], max_terms=15)
    assert len(model.coef_) == 15
    assert rmse(model.predict(test[:, :9]), test[:, 10]) < 6.0


@pytest.mark.parametrize(
    ("shape", "settings", "message"),
    [
        ((2, 2), {}, "at least 3 usable rows"),
        ((9, 2), {"degree": 0}, "degree must be a whole number from 1 to 15"),
        ((9, 2), {"degree": 2.5}, "degree must be a whole number"),
        ((9, 300), {"degree": 5}, "candidate terms, and the limit"),
        ((9, 2), {"loss": "l1"}, "loss must be one of"),
    ],
)
def test_bad_settings(rng, shape, settings, message):
    with pytest.raises(ft.InputError, match=message):
        fit(rng.normal(size=shape), rng.normal(size=shape[0]), **settings)


def test_infinity_in_any_column_is_an_error(rng):
    X = rng.normal(size=(50_000, 3))
    X[40_001, 2] = np.inf
    with pytest.raises(ft.InputError, match="infinity in column 'x2'"):
        fit(X, X[:, 0])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(4))
def test_inputs_far_from_zero_raise_no_numerical_warning(seed):
    standard = np.random.default_rng(seed).normal(size=(400, 4))
    X = standard[:, :3] * [1, 0.01, 5] + [1.7e9, 4.6e7, 0]
    model = ft.PolynomialRegressor().fit(X, standard @ [2, -3, 5, 1])
    np.testing.assert_allclose(model.coef_, [2, -300, 1], rtol=0.1)
