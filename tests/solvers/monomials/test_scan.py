from itertools import combinations_with_replacement

import numpy as np
import pytest

from fewterms.solvers.monomials import scan
from fewterms.solvers.monomials.terms import count_candidates, evaluate


def all_terms(n_variables, degree):
    sizes = range(degree + 1)
    return [t for size in sizes for t in combinations_with_replacement(range(n_variables), size)]


@pytest.mark.parametrize("degree", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("tiled", [False, True])
def test_every_monomial_is_found_when_it_is_the_vector(rng, monkeypatch, degree, tiled):
    if tiled:
        monkeypatch.setattr(scan, "_SLAB_VALUES", 1)
        monkeypatch.setattr(scan, "_TILE_VALUES", 1)
        monkeypatch.setattr(scan, "_WORTH_THREADS", 1)
    variables, root = rng.normal(size=(5, 200)), rng.uniform(0.5, 2, 200)
    scanner = scan.Scanner(variables.astype(np.float32), root, degree)
    terms = all_terms(5, degree)
    assert len(terms) == count_candidates(5, degree)
    for term, values in zip(terms, evaluate(terms, variables) * root, strict=True):
        found = scanner.best(values, 10)
        assert found[0] == term
        assert len(set(found)) == len(found)


def test_probes_show_a_term_that_the_model_nearly_spans(rng):
    variables = rng.uniform(size=(4, 500))
    wanted = (0, 0, 0, 0, 1, 1)
    model = [(), (0, 0, 0, 1, 1), (0, 0, 1, 1), (0, 0, 0, 0, 0, 1), (0, 0, 0, 1, 1, 1)]
    basis = np.linalg.qr(evaluate(model, variables).T)[0]
    vectors = np.vstack([evaluate([wanted], variables), rng.normal(size=(11, 500))])
    vectors -= vectors @ basis @ basis.T
    scanner = scan.Scanner(variables.astype(np.float32), np.ones(500), 6)
    assert scanner.best(vectors[0], 1, vectors[1:]) == [wanted]
    assert scanner.best(vectors[0], 1) != [wanted]
