from fractions import Fraction
from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given, strategies as st

from fewterms.data.blocks import Block, Selection
from fewterms.data.tasks import merge_tree
from fewterms.summaries.exact import Gradient
from fewterms.summaries.moments import Moments, TriangularFactor
from fewterms.threads import scratch


def block_of(seed, n_rows=40):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n_rows, 3)) * [1e-6, 1, 1e3] + [0, 1.7e9, 0]
    weights = rng.integers(4, size=n_rows).astype(float)
    selection = Selection(("a", "b"), ("y",), "w")
    return Block(np.arange(n_rows), values[:, :2], values[:, 2:], weights, selection, "The table")


@pytest.mark.parametrize("n_inputs", [20, 21])
@pytest.mark.parametrize("layout", [np.ascontiguousarray, np.asfortranarray, np.fliplr])
@pytest.mark.parametrize("weighted", [False, True])
def test_padding_leaves_the_moments_as_they_are(rng, n_inputs, layout, weighted):
    X, Y = layout(rng.normal(5, 1, (2501, n_inputs))), rng.normal(size=(2501, 1))
    weights = rng.uniform(1, 2, len(X)) if weighted else None
    scratch(10**5)[:] = np.nan
    moments = Moments.of(Block(np.arange(len(X)), X, Y, weights, Selection(()), "The table"))
    expected = np.cov(np.hstack([X, Y]).T, aweights=weights, bias=True)
    np.testing.assert_allclose(moments.matrix / moments.weight, expected, atol=1e-13)


def exactly(values):
    return np.vectorize(Fraction)(values)


@given(
    st.integers(0, 99),
    st.lists(st.integers(0, 40), max_size=4),
    st.sampled_from([Moments, TriangularFactor]),
)
def test_merged_parts_have_the_exact_moments_of_the_whole(seed, cuts, kind):
    block = block_of(seed)
    parts = np.split(np.arange(40), sorted(cuts))
    merged = reduce(add, (kind.of(block.rows(rows)) for rows in parts))
    matrix = (merged.moments() if kind is TriangularFactor else merged).matrix
    values, weights = exactly(np.hstack([block.X, block.Y])), exactly(block.weights)
    centred = values - weights @ values / weights.sum()
    expected = (centred.T * weights @ centred).astype(float)
    scale = np.sqrt(expected.diagonal())
    np.testing.assert_allclose((matrix - expected) / scale / scale[:, None], 0, atol=1e-14)


@given(st.integers(0, 99))
def test_the_gradient_survives_cancellation(seed):
    block = block_of(seed)
    design, root = np.column_stack([np.ones(40), block.X]), np.sqrt(block.weights)[:, None]
    scale = np.abs(design).max(axis=0)
    coefs = np.linalg.lstsq(design / scale * root, block.Y * root)[0] / scale[:, None]
    residuals = exactly(block.Y) - exactly(design) @ exactly(coefs)
    expected = (exactly(design).T * exactly(block.weights) @ residuals).astype(float)
    size = np.abs(design).T @ np.abs(design) @ np.abs(coefs)
    found = Gradient.of(coefs, block).products[0]
    assert (np.abs(found - expected) <= 1e-25 * size + 1e-15 * np.abs(expected)).all()


def test_the_merge_tree_is_balanced_and_keeps_order():
    assert merge_tree("abcdef", lambda a, b: f"({a}{b})") == "(((ab)(cd))(ef))"


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("offset", [0, 1e6])
@pytest.mark.parametrize(("n_inputs", "n_targets"), [(7, 1), (16, 1), (16, 2), (300, 1), (300, 3)])
def test_large_blocks_have_the_moments_of_their_rows(order, offset, n_inputs, n_targets):
    rng = np.random.default_rng(0)
    X = np.asarray(rng.normal(offset, 1, (5003, n_inputs)), order=order)
    Y = rng.normal(5, 1, (5003, n_targets))
    moments = Moments.of(Block(np.arange(5003), X, Y, None, Selection(()), "The table"))
    np.testing.assert_allclose(moments.mean, np.hstack([X, Y]).mean(axis=0), 1e-13, 1e-13)
    np.testing.assert_allclose(moments.matrix / 5002, np.cov(np.hstack([X, Y]).T), atol=1e-12)
