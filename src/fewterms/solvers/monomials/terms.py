"""Monomials as sorted tuples of variable indices: ``(0, 0, 3)`` is x0^2 x3, and ``()`` is 1."""

from collections.abc import Iterable, Sequence
from math import comb
from typing import TypeAlias

import numpy as np

from fewterms.arrays import Floats, Ints

Term: TypeAlias = tuple[int, ...]


def count_candidates(n_variables: int, degree: int) -> int:
    """The number of monomials of at most this degree, the constant included."""
    return comb(n_variables + degree, degree)


def in_order(terms: Iterable[Term]) -> list[Term]:
    """The distinct terms, by degree and then by variable."""
    return sorted(sorted(set(terms)), key=len)


def variables_of(terms: Iterable[Term]) -> list[int]:
    """The variables that occur in any of the terms, ascending."""
    return sorted({variable for term in terms for variable in term})


def parents_of(terms: Iterable[Term]) -> set[Term]:
    """Every term that is left when one factor is taken from one of these."""
    return {term[:i] + term[i + 1 :] for term in terms for i in range(len(term))}


def lowered(terms: Iterable[Term], variable: int) -> set[Term]:
    """The terms, and all that multiplying out a shift of ``variable`` adds to them."""
    found = set(terms)
    for term in list(found):
        if variable in term:
            first = term.index(variable)
            powers = range(1, term.count(variable) + 1)
            found.update(term[:first] + term[first + power :] for power in powers)
    return found


def renumbered(terms: Iterable[Term], variables: Sequence[int]) -> list[Term]:
    """The terms, with each variable replaced by its position in ``variables``."""
    position = {variable: i for i, variable in enumerate(variables)}
    return [tuple(position[variable] for variable in term) for term in terms]


def to_powers(terms: Sequence[Term], n_variables: int) -> Ints:
    """The exponents, ``(n_terms, n_variables)``."""
    powers = np.zeros((len(terms), n_variables), dtype=np.intp)
    for row, term in zip(powers, terms, strict=True):
        np.add.at(row, list(term), 1)
    return powers


def evaluate(terms: Sequence[Term], variables: Floats, out: Floats | None = None) -> Floats:
    """The terms' values, ``(n_terms, n_rows)``, from the variables', ``(n_variables, n_rows)``."""
    values = np.empty((len(terms), variables.shape[1])) if out is None else out
    factors = list(variables)
    for row, term in zip(values, terms, strict=True):
        if len(term) < 2:
            row[:] = factors[term[0]] if term else 1.0
            continue
        np.multiply(factors[term[0]], factors[term[1]], row)
        for variable in term[2:]:
            np.multiply(row, factors[variable], row)
    return values
