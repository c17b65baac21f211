"""Simulated sensors with planted laws, as the benchmarks and the tests use them."""

import numpy as np
from scipy.signal import lfilter

KINDS = ("gauss", "uniform", "plant")


def drift(rng, shape, memory=0.995):
    """Stationary AR(1) columns of unit variance."""
    shocks = rng.normal(size=shape) * np.sqrt(1 - memory**2)
    shocks[0] = rng.normal(size=shape[1:])
    return lfilter([1.0], [1.0, -memory], shocks, axis=0)


def sensors(rng, kind, n_rows, n_sensors, offset=None):
    """Inputs of a kind. `plant` is slow, correlated, off zero, and in units from 0.01 to 1000."""
    if kind == "gauss":
        return rng.normal(size=(n_rows, n_sensors))
    if kind == "uniform":
        return rng.uniform(size=(n_rows, n_sensors))
    standard = 0.8 * drift(rng, (n_rows, n_sensors)) + 0.6 * drift(rng, (n_rows, 1))
    offsets = rng.uniform(0, 5, n_sensors) if offset is None else offset
    return np.ascontiguousarray((standard + offsets) * 10 ** rng.uniform(-2, 3, n_sensors))


def random_terms(rng, n_sensors, degree, n_terms):
    """Distinct monomials of mixed degree, as sorted tuples of columns."""
    terms = set()
    while len(terms) < n_terms:
        terms.add(tuple(sorted(rng.integers(n_sensors, size=rng.integers(1, degree + 1)).tolist())))
    return sorted(terms)


def planted_law(rng, X, degree, n_terms=8, noise=0.01):
    """Terms, each at a standard deviation of 0.5 to 2, and their sum with and without noise."""
    terms = random_terms(rng, X.shape[1], degree, n_terms)
    clean = np.zeros(len(X))
    for term in terms:
        values = X[:, term].prod(axis=1)
        clean += rng.choice([-1, 1]) * rng.uniform(0.5, 2) * values / values.std()
    return terms, clean + noise * clean.std() * rng.normal(size=len(X)), clean


def unit_law(rng, X, degree, n_terms):
    """The law of the plars benchmark: coefficients of +-1, and no noise."""
    terms = random_terms(rng, X.shape[1], degree, n_terms)
    return terms, sum(rng.choice([-1, 1]) * X[:, term].prod(axis=1) for term in terms)


def terms_of(powers):
    """The non-constant rows of a matrix of exponents, as `random_terms` writes them."""
    return sorted(
        tuple(np.repeat(np.arange(len(row)), row).tolist()) for row in powers if row.any()
    )
