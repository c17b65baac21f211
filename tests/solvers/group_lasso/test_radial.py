import numpy as np
from scipy.optimize import nnls

from fewterms.solvers.group_lasso.radial import rescale


def test_lengths_that_would_turn_negative_are_held_at_zero_and_the_rest_are_best(rng):
    fits = rng.normal(size=(40, 8))
    target = fits @ [2, -1, 0.5, -3, 1, 1, -0.5, 4]
    B, edges = np.ones(8), np.arange(9)
    rescale(B, edges, edges[:-1], fits.T @ fits, fits.T @ (target - fits @ B), np.zeros(8))
    np.testing.assert_allclose(B, nnls(fits, target)[0], atol=1e-8)
    assert (B == 0).sum() >= 2
