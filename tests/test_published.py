import laws
import numpy as np
import pytest

import fewterms as ft

PAGE = {
    "y": [225.720746, -76.195841, 63.089878, 139.44561, -65.548346,
          2.037451, 22.403987, -0.678415, 37.884102, 37.308288],
    "x0": [2.240893, -0.854096, 0.400157, 1.454274, -0.977278,
           -0.205158, 0.121675, -0.151357, 0.333674, 0.410599],
    "x1": [0.978738, 0.313068, 1.764052, 0.144044, 1.867558,
           1.494079, 0.761038, 0.950088, 0.443863, -0.103219],
}  # fmt: skip


@pytest.fixture
def example(rng):
    X = rng.uniform(size=(5000, 9))
    return X, X[:, 0] ** 2 - 30 * X[:, 1] * X[:, 3] ** 3 + 4 * X[:, 5] ** 5 - 1


def test_the_published_example_gives_its_four_terms(example):
    solution = ft.plars(*example, deg=7, colNames=list("abcdefghi"))
    assert str(solution) == "y = -1 + 1*a^2 - 30*b*d^3 + 4*f^5"
    assert (solution["card"], solution["nfeat"], solution["cols"][1]) == (4, 11_440, "b")


def test_the_keys_mean_what_they_say(example, rng):
    X, y = example[0], example[1] + 0.1 * rng.normal(size=5000)
    solution = ft.plars(X, y, deg=5)
    parts = solution["coefs"] * (X[:, None] ** solution["powers"]).prod(axis=2)
    np.testing.assert_allclose(solution.predict(X), parts.sum(axis=1))
    errors = np.percentile(np.abs(y - parts.sum(axis=1)), [50, 80, 90, 95, 98, 99, 100])
    np.testing.assert_allclose(solution["dfe_train"], errors / np.median(np.abs(y)))
    assert solution["error"] == solution["dfe_train"][3]
    sizes = np.abs(parts).mean(axis=0)
    np.testing.assert_allclose(
        solution["df_contrib"], np.sign(solution["coefs"]) * sizes / sizes.sum()
    )
    assert not solution["centers"].any()
    assert len(dict(solution)) == 10


@pytest.mark.parametrize("refine", [False, True])
def test_the_rounds_cap_the_terms(example, refine):
    solution = ft.plars(*example, 100, 5, 1, 2, refine=refine)
    assert 1 <= len(laws.terms_of(solution["powers"])) <= 2


def test_the_published_rounds_alone_find_a_law(rng):
    X = rng.normal(size=(5000, 12))
    terms, y, _ = laws.planted_law(rng, X, 3, 4)
    assert laws.terms_of(ft.plars(X, y, 200, 3, 6, 5, 0.02, refine=False)["powers"]) == terms


def test_a_window_is_of_consecutive_rows(rng):
    X = rng.normal(size=(40_000, 2))
    X[:, 1] = np.repeat(rng.normal(size=8), 5000)  # constant within nearly every window
    y = X[:, 0] + 3 * X[:, 1]
    assert laws.terms_of(ft.plars(X, y, 20, 1, 2, 3, refine=False)["powers"]) == [(0,)]
    assert laws.terms_of(ft.plars(X, y, 20, 1, 2, 3)["powers"]) == [(0,), (1,)]


@pytest.mark.parametrize("refine", [False, True])
@pytest.mark.parametrize(("eps", "n_terms"), [(0.5, 1), (0.05, 2), (0.005, 3)])
def test_eps_keeps_the_fewest_terms_within_it(rng, refine, eps, n_terms):
    X = rng.normal(size=(3000, 4))
    solution = ft.plars(X, 5 + X @ [1, 0.1, 0.01, 0], deg=2, eps=eps, refine=refine)
    assert laws.terms_of(solution["powers"]) == [(0,), (1,), (2,)][:n_terms]


@pytest.mark.parametrize("solver", ["svd", "cholesky"])
def test_ridge_on_the_published_table(solver):
    halves = [
        {name: column[rows] for name, column in PAGE.items()} for rows in (slice(4), slice(4, 10))
    ]
    model = ft.ridge(halves, "y", ["x0", "x1"], 0.01, solver=solver)
    np.testing.assert_allclose(
        [*model["coefficients"], model["intercept"]], [94.3410, 14.2523, 0.1063], atol=1e-4
    )
    assert (model["modelName"], model["xColNames"]) == ("ridge", ["x0", "x1"])


def test_ridge_with_one_input_weights_and_no_intercept():
    x, y, w = np.array(PAGE["x0"]), np.array(PAGE["y"]), np.arange(10.0)
    model = ft.ridge(PAGE | {"w": w}, "y", "x0", 2.0, False, True, swColName="w")
    assert model["coefficients"] == pytest.approx([w @ (x * y) / (w @ x**2 + 2)])
    assert model["intercept"] == 0


def test_too_few_passes_are_reported():
    x = np.linspace(1, 2, 50)
    table = {f"x{k}": x**k for k in range(1, 8)} | {"y": np.sin(x)}
    with pytest.warns(ft.ConvergenceWarning, match="maxIter"):
        ft.ridge(table, "y", list(table)[:-1], 0.0, maxIter=1)
