import numpy as np
import pytest
from hypothesis import given, strategies as st

from fewterms import products


@given(st.integers(0, 5000), st.integers(1, 80), st.sampled_from("CF"), st.booleans())
def test_the_gram_matrix_is_the_plain_product(n_rows, n_columns, order, tiled):
    rng = np.random.default_rng(n_rows)
    rows = np.asarray(rng.integers(-9, 9, (n_rows, n_columns)), dtype=float, order=order)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(products, "blas_architecture", lambda: "SkylakeX" if tiled else "Haswell")
        np.testing.assert_array_equal(products.gram(rows), rows.T @ rows)
