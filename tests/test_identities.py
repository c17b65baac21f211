"""Identities that hold for any data, tried on seeded random shapes, units and settings."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from exported import run_c
from hypothesis import given, settings, strategies as st
from scipy.stats import multivariate_normal
from sklearn.base import clone
from sklearn.linear_model import Lasso, MultiTaskLasso

import fewterms as ft

seeds = st.integers(0, 2**32 - 1)
shapes = st.sampled_from([(60, 1), (90, 4), (200, 12), (25, 210)])
few = settings(max_examples=10)
REGRESSORS = [
    ft.Ridge(),
    ft.Ridge(0.1, normalize=True, fit_intercept=False),
    ft.RidgeCV(),
    ft.SparseGroupLasso({"a": 0, "c": 0}, 0.05, l1_ratio=0.3, tol=1e-10),
    ft.SparseGroupLassoCV(alphas=6, tol=1e-10),
    ft.PolynomialRegressor(2),
]


def plant(rng, n_rows=300):
    """Four sensors with their own offsets and units, and a quadratic target."""
    Z = rng.normal(size=(n_rows, 4)) + rng.normal(size=(n_rows, 1))
    y = Z @ rng.normal(size=4) + Z[:, 0] * Z[:, 1] + 0.1 * rng.normal(size=n_rows)
    X = (Z + rng.uniform(-20, 20, 4)) * 10 ** rng.uniform(-1, 2, 4)
    return pd.DataFrame(X, columns=list("abcd")).assign(y=y)


def linear(rng, shape, n_targets):
    X = rng.normal(size=shape) + rng.normal(size=shape[1])
    B = rng.normal(size=(shape[1], n_targets)) * (np.arange(shape[1]) < 3)[:, None]
    return X, X @ B + 0.3 * rng.normal(size=(len(X), n_targets))


def partitioned(frame, cuts, rng):
    """In parts, the later ones with their columns in other orders."""
    ends = [0, *sorted(cuts), len(frame)]
    parts = [frame[ends[i] : ends[i + 1]] for i in range(len(ends) - 1)]
    return parts[:1] + [part[rng.permutation(frame.columns)] for part in parts[1:]]


@pytest.mark.filterwarnings("ignore::fewterms.DataWarning")
@pytest.mark.parametrize("estimator", REGRESSORS, ids=repr)
@few
@given(seed=seeds, cuts=st.sets(st.integers(1, 299), min_size=1, max_size=5))
def test_partitioned_equals_pooled(estimator, seed, cuts):
    rng = np.random.default_rng(seed)
    frame = plant(rng).assign(w=rng.uniform(0.5, 2, 300))
    frame.loc[rng.choice(300, 5), "b"] = np.nan
    pooled, parts = (
        clone(estimator).fit(source, "y", sample_weight="w").model_
        for source in (frame, partitioned(frame, cuts, rng))
    )
    assert parts.record == pooled.record
    assert parts.equations[0].terms == pooled.equations[0].terms
    np.testing.assert_allclose(parts.predict(frame), pooled.predict(frame), atol=1e-5)


@few
@given(seed=seeds, cuts=st.sets(st.integers(1, 299), min_size=1, max_size=5))
def test_a_partitioned_graph_equals_the_pooled_one(seed, cuts):
    rng = np.random.default_rng(seed)
    frame = plant(rng)
    pooled, parts = (ft.GraphicalLasso().fit(s) for s in (frame, partitioned(frame, cuts, rng)))
    np.testing.assert_allclose(parts.precision_, pooled.precision_, rtol=1e-5)


@pytest.mark.parametrize(
    "estimator",
    [ft.Ridge(), ft.Ridge(normalize=True), ft.SparseGroupLasso(alpha=0.2, l1_ratio=0.5, tol=1e-12)],
    ids=repr,
)
@few
@given(seed=seeds, shape=shapes, n_targets=st.integers(1, 3), intercept=st.booleans())
def test_a_weight_equals_repeated_rows(estimator, seed, shape, n_targets, intercept):
    rng = np.random.default_rng(seed)
    X, Y = linear(rng, shape, n_targets)
    counts, estimator = rng.integers(0, 4, len(X)), clone(estimator)
    estimator.set_params(fit_intercept=intercept)
    weighted = estimator.fit(X, Y, sample_weight=counts).predict(X)
    repeated = estimator.fit(X.repeat(counts, 0), Y.repeat(counts, 0)).predict(X)
    np.testing.assert_allclose(weighted, repeated, atol=1e-4)


@given(seed=seeds, shape=shapes, l1_ratio=st.sampled_from([0, 0.4, 1]), alpha=st.floats(0.05, 1))
def test_singleton_groups_equal_the_lasso(seed, shape, l1_ratio, alpha):
    X, Y = linear(np.random.default_rng(seed), shape, 1)
    ours = ft.SparseGroupLasso(alpha=alpha, l1_ratio=l1_ratio, tol=1e-12).fit(X, Y[:, 0])
    lasso = Lasso(alpha, tol=1e-12, max_iter=100_000).fit(X, Y[:, 0])
    np.testing.assert_allclose(ours.coef_, lasso.coef_, atol=1e-4)
    assert ours.intercept_ == pytest.approx(lasso.intercept_, abs=1e-3)


@few
@given(seed=seeds, shape=shapes, n_targets=st.integers(2, 4), alpha=st.floats(0.05, 1))
def test_singleton_groups_equal_the_multi_task_lasso(seed, shape, n_targets, alpha):
    X, Y = linear(np.random.default_rng(seed), shape, n_targets)
    ours = ft.SparseGroupLasso(alpha=alpha, tol=1e-12).fit(X, Y)
    lasso = MultiTaskLasso(alpha * n_targets**0.5, tol=1e-12, max_iter=100_000).fit(X, Y)
    np.testing.assert_allclose(ours.coef_, lasso.coef_, atol=1e-4)


@given(seed=seeds, shape=shapes, n_targets=st.integers(2, 3), l1_ratio=st.sampled_from([0, 0.5]))
def test_several_targets_equal_the_dense_kronecker_design(seed, shape, n_targets, l1_ratio):
    rng = np.random.default_rng(seed)
    X, Y = linear(rng, shape, n_targets)
    groups, alphas = rng.integers(0, 1 + shape[1] // 2, shape[1]), np.array([0.5, 0.1])
    options = {"l1_ratio": l1_ratio, "fit_intercept": False, "tol": 1e-12}
    path = ft.group_lasso_path(X, Y, groups, alphas, **options)
    design, groups = np.kron(X, np.eye(n_targets)), groups.repeat(n_targets)
    dense = ft.group_lasso_path(design, Y.ravel(), groups, alphas / n_targets, **options)
    np.testing.assert_allclose(path.coefs.reshape(2, -1), dense.coefs, atol=1e-4)


@few
@given(seeds, st.integers(2, 5), st.integers(2, 5), st.sampled_from([None, 0, 0.2]))
def test_a_kronecker_graph_scores_as_the_dense_gaussian(seed, p, f, alpha):
    rng = np.random.default_rng(seed)
    Z = rng.normal(size=(40, p, f)).cumsum(axis=1).cumsum(axis=2) * rng.uniform(0.1, 10, (p, 1))
    fitted = ft.KroneckerGraphicalLasso(alpha).fit(Z)
    covariance = np.linalg.inv(np.kron(fitted.row_precision_, fitted.col_precision_))
    dense = multivariate_normal(Z.mean(axis=0).ravel(), covariance)
    assert fitted.score(Z) == pytest.approx(dense.logpdf(Z.reshape(40, -1)).mean())


@pytest.mark.parametrize("estimator", REGRESSORS[::3] + REGRESSORS[-1:], ids=repr)
@settings(max_examples=6)
@given(seed=seeds)
def test_exported_equals_predicted(estimator, seed, tmp_path_factory):
    frame = plant(np.random.default_rng(seed))
    model = clone(estimator).fit(frame, "y").model_
    rows, namespace = frame[list(model.inputs)].to_numpy(), {}
    exec(ft.export(model, "python"), namespace)
    with closing(sqlite3.connect(":memory:")) as database:
        frame.to_sql("t", database)
        sql = database.execute(f"SELECT {ft.export(model, 'sql')} FROM t").fetchall()
    c = run_c(tmp_path_factory.mktemp("c"), ft.export(model, "c"), "*out = predict(x);", rows, 1)
    for found in (list(map(namespace["predict"], rows.tolist())), sql, c):
        np.testing.assert_allclose(np.ravel(found), model.predict(frame), atol=1e-9)
