import numpy as np
import pytest
from graph_problems import sparse_precision

from fewterms.solvers.graphical_lasso import dense


@pytest.mark.parametrize("size", [48, 50])
def test_panels_give_what_lapack_gives(rng, monkeypatch, size):
    monkeypatch.setattr(dense, "_WHOLE", 20)
    monkeypatch.setattr(dense, "_PANEL", 16)
    matrix = sparse_precision(size, rng)
    np.testing.assert_allclose(dense.inverse(matrix), np.linalg.inv(matrix), atol=1e-12)
    assert dense.log_determinant(matrix) == pytest.approx(np.linalg.slogdet(matrix)[1])
    assert dense.inverse(matrix - 0.31 * np.eye(size)) is None
