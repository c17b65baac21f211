"""What the engineer knows, and what the data's own edges show: directions, inputs and bounds."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
from msgspec import structs

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.errors import InputError
from fewterms.formula.equation import Bounds, Equation
from fewterms.formula.factors import AnyFactor
from fewterms.formula.factors.category import Category
from fewterms.formula.factors.centred import Centred
from fewterms.formula.factors.column import Column
from fewterms.formula.factors.shape import Held
from fewterms.formula.terms import Term, inputs_of, term_slopes
from fewterms.methods.formula.candidates import Candidate, predictions
from fewterms.round_numbers import roundest

_N_CHECKED = 2**13  # points inside the inputs' ranges, and as many on their faces and corners
_MARGIN = 0.25  # of the target's range, by which an approximation may pass either end
_PILE, _EDGE = 0.03, 1e-3  # a share of the rows, within a share of the range of one end
_LEAST_PILE = 20  # rows; fewer may be the repeats of an experiment


def obeys(
    equation: Equation,
    directions: Mapping[int, int],
    sample: Block,
    ranges: Mapping[str, tuple[float, float]],
) -> bool:
    """Whether its slopes have these signs, on the sample and all over the inputs' ranges."""
    if not (watched := set(directions).intersection(used := equation.variables())):
        return True
    X, names = sample.X[:, used], [sample.selection.inputs[v] for v in used]
    known = np.array([ranges.get(name, (np.inf, -np.inf)) for name in names])
    low, high = np.minimum(X.min(axis=0), known[:, 0]), np.maximum(X.max(axis=0), known[:, 1])
    rng = np.random.default_rng(0)
    inside = rng.uniform(low, high, (2 * _N_CHECKED, len(used)))
    ends = np.where(rng.random(inside.shape) < 0.5, low, high)
    at_end = rng.random(inside.shape) < np.linspace(-1, 1.1, len(inside))[:, None]
    points = np.vstack([X, np.where(at_end, ends, inside)])
    terms = [term for term, coef in zip(equation.terms, equation.coefs, strict=True) if coef]
    for v in watched:
        slopes = equation.coefs[equation.coefs != 0] @ term_slopes(terms, points, used, v)
        if not (directions[v] * slopes >= -1e-12 * np.abs(slopes).max()).all():
            return False
    return True


def with_required(
    candidate: Candidate, required: Sequence[int], sample: Block, limit: int | None
) -> Candidate:
    """With a plain term for each of these inputs that it lacks, if need be in place of others."""
    if limit is not None and len(required) > limit:
        raise InputError(
            f"require names {len(required)}, but max_terms is {limit}. Allow more terms."
        )
    if set(required) <= set(inputs_of(candidate.terms)):
        return candidate
    errors, kept = sample.Y[:, 0] - predictions(candidate, sample), list(candidate.terms)
    while True:
        terms = kept + [_plain(v, sample, errors) for v in required if v not in inputs_of(kept)]
        if limit is None or len(terms) <= limit:
            return candidate.with_terms(terms)
        kept.pop()


def _plain(variable: int, sample: Block, errors: Floats) -> Term:
    """The input itself or, for a category, the levels at which the errors are highest."""
    if variable not in sample.selection.categorical:
        return (Centred(variable),)
    x = sample.X[:, variable]
    means = {int(code): errors[x == code].mean() for code in np.unique(x[x >= 0])}
    middle = (min(means.values()) + max(means.values())) / 2
    above = tuple(code for code, mean in means.items() if mean > middle)
    return (Category(variable, above or tuple(means)[:1]),)


def defined_throughout(
    candidate: Candidate, sample: Block, ranges: Mapping[str, tuple[float, float]]
) -> Candidate:
    """With a floor for each root or logarithm that a row outside the sample would make NaN."""
    held: dict[AnyFactor, AnyFactor] = {}
    for factor in set().union(*candidate.terms):
        if isinstance(factor, Held) and (
            ends := ranges.get(sample.selection.inputs[factor.variable])
        ):
            with np.errstate(all="ignore"):
                if not np.isfinite(factor.values(np.array(ends))).all():
                    floor = Column.of(factor.variable, sample.X[:, factor.variable]).positive_floor
                    held[factor] = structs.replace(factor, low=floor)
    return replace(candidate, terms=[tuple(held.get(f, f) for f in t) for t in candidate.terms])


def bounds_for(candidate: Candidate, sample: Block, given: Bounds) -> Bounds:
    """The user's bounds and, at an end without one, what a searched formula must stay within."""
    if candidate.coefs is None or not candidate.terms:
        return given
    y, predicted = sample.Y[:, 0], predictions(candidate, sample)
    is_law = candidate.prior is None and not candidate.is_rough
    low = _lower_bound(y, predicted, is_law) if given[0] is None else given[0]
    below = _lower_bound(-y, -predicted, is_law)
    high = 0.0 - below if given[1] is None and below is not None else given[1]
    return given if low is not None and high is not None and low >= high else (low, high)


def _lower_bound(y: Floats, predicted: Floats, is_law: bool) -> float | None:
    """Where the rows pile up; or a margin below them, but not across a zero that none crosses.

    A law only needs the first, and only if it passes it.
    """
    least, span = float(y.min()), float(np.ptp(y))
    if np.mean(at_edge := y <= least + _EDGE * span) >= _PILE and at_edge.sum() >= _LEAST_PILE:
        pile = float(np.median(y[at_edge]))
        return None if is_law and predicted.min() > pile - _EDGE * span else pile
    bound = roundest(least - 1.2 * _MARGIN * span, least - 0.8 * _MARGIN * span)
    return None if is_law else max(bound, 0.0) if least >= 0 else bound
