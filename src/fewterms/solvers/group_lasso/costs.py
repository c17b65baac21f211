"""What each kind of step costs, roughly, in the multiplications that a large product would do."""

from typing import NamedTuple

import numpy as np

from fewterms.arrays import Floats
from fewterms.solvers.group_lasso.forms import Form

_CALL = 1e5  # the Python around a compiled step
_BLOCK = 3e3  # the update of a group, its products aside
_MOST_NEWTON = 3000  # columns, so that Ctrl-C needn't wait long for a step


class Costs(NamedTuple):
    """Infinite for a step that isn't to be taken."""

    sweep: float
    radial: float
    newton: float


def costs_at(form: Form, B: Floats, sizes: Floats) -> Costs:
    """The costs at a flat B whose groups have these sizes."""
    K, ratio, n_groups = form.n_outputs, form.layout.l1_ratio, int(np.count_nonzero(sizes))
    n_columns = n_groups * len(form.matrix) / len(sizes)
    # With few outputs a product is bound by memory, and takes as long as one with four.
    sweep = n_columns * form.width * max(K, 4) * (2 - form.is_gram) + _BLOCK * n_groups + _CALL
    radial = sweep + form.overlap_cost(n_groups) + n_groups**3 / 3
    newton = n_columns**2 * (30 if form.is_gram else form.width / 2) + 10 * _CALL
    if ratio:
        n_live = np.count_nonzero(B != 0) / K  # which is faster than counting floats
        newton += K * (n_live**2 * (n_live / 3 + 100) + 3 * _CALL)
    else:
        newton += n_columns**2 * (n_columns + 200) + 20 * _CALL
    return Costs(
        sweep,
        np.inf if ratio == 1 and K > 1 else radial,  # the outputs then have no length in common
        newton if n_columns <= _MOST_NEWTON else np.inf,
    )
