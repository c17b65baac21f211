"""The formulas that compete for one target, and the rule that picks among them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.formula.equation import within
from fewterms.formula.factors.category import Category
from fewterms.formula.factors.centred import Centred
from fewterms.formula.terms import Term, centred_terms, term_values
from fewterms.solvers.evidence import evidence_between
from fewterms.solvers.monomials.search import Found
from fewterms.solvers.shapes.fit import Product
from fewterms.solvers.shapes.rows import Prior
from fewterms.solvers.shapes.search import search_shapes
from fewterms.solvers.shapes.settings import ShapeSettings
from fewterms.solvers.shapes.verdicts import NOISY

_MOST_HINTS = 24
# The evidence, in twice the log-likelihood, that each further number must bring. A law's numbers
# were picked from many. An approximation's are shrunk, and so do less than a number's harm.
_LAWS_NUMBER, _OTHER_NUMBER = 10.0, 3.0


@dataclass(frozen=True)
class Candidate:
    """Terms in the order of their worth, with the RMS errors of each size on ``n_rows`` rows.

    A law is trusted beyond the data, unless it `is_rough`. An approximation has a ``prior``, and
    gets bounds. ``coefs``, if a search gave them, start with the intercept.
    """

    terms: Sequence[Term]
    fitted: Floats
    held_out: Floats
    n_rows: int
    coefs: Floats | None = None
    prior: Prior | None = None

    @property
    def n_numbers(self) -> int:
        """The coefficients, and the numbers that were fitted inside the factors."""
        shapes = (f for f in set().union(*self.terms) if not isinstance(f, Centred))
        return len(self.terms) + sum(len(getattr(shape, "free", ())) for shape in shapes)

    @property
    def left(self) -> float:
        """The share of the target's variance that it leaves."""
        return float(self.fitted[len(self.terms)] / (self.fitted[0] or 1.0)) ** 2

    @property
    def is_rough(self) -> bool:
        """Whether it bends, and leaves too much of the target to be trusted beyond the data."""
        straight = all(len(t) == 1 and isinstance(t[0], Centred | Category) for t in self.terms)
        return self.left > NOISY**2 and not straight

    @property
    def has_cube(self) -> bool:
        """Whether a factor stands three times in a term, as when a polynomial imitates a bend."""
        return any(term.count(factor) > 2 for term in self.terms for factor in term)

    @property
    def is_polynomial(self) -> bool:
        """Whether it has no shape and no category."""
        return all(isinstance(factor, Centred) for term in self.terms for factor in term)

    def with_terms(self, terms: Sequence[Term]) -> "Candidate":
        """With other terms, which the table of errors by size says nothing more about."""
        fitted, held_out = (
            np.pad(errors, (0, max(len(terms) + 1 - len(errors), 0)), "edge")
            for errors in (self.fitted, self.held_out)
        )
        start = None
        if self.coefs is not None:
            known = dict(zip([(), *self.terms], self.coefs, strict=True))
            start = np.array([known.get(term, 0.0) for term in [(), *terms]])
        prior = self.prior
        if prior is not None:
            ridge = dict(zip(self.terms, prior.ridge, strict=True))
            prior = replace(prior, ridge=np.array([ridge.get(term, 0.0) for term in terms]))
        return Candidate(terms, fitted, held_out, self.n_rows, start, prior)


def polynomial(found: Found) -> Candidate:
    """What the search for monomials found."""
    terms = centred_terms(found.terms, found.centers)
    return Candidate(terms, found.ladder.fitted, found.ladder.held_out, found.n_rows)


def shaped(sample: Block, settings: ShapeSettings, found: Found) -> Candidate:
    """What the search for shapes finds in these rows, with the polynomial's best terms as hints."""
    # Only a product of different inputs can hide from a search that grows terms a factor at a time.
    # A power among the hints would lead it to imitate a shape as the polynomial did.
    chosen = found.ladder.terms[: found.ladder.chosen]
    best = [term for term in chosen if len(set(term)) == len(term) > 1][:_MOST_HINTS]
    hints = cast("Sequence[Product]", centred_terms(best, found.centers))
    X = np.ascontiguousarray(sample.X.T)
    result = search_shapes(X, sample.Y[:, 0], sample.weights, settings, hints)
    terms = cast("Sequence[Term]", result.terms)
    return Candidate(terms, result.fitted, result.held_out, len(sample), result.coefs, result.prior)


def beats(rival: Candidate, holder: Candidate, sample: Block, settings: ShapeSettings) -> bool:
    """Whether a rival explains the sample so much better, or so much more briefly, that it wins."""
    own, other = (residual(each, sample, settings) for each in (rival, holder))
    floor = 1e-22 * float(np.square(sample.Y).sum()) + 1e-300
    both = np.array([other, own])
    evidence = evidence_between(both, np.zeros_like(both), floor)
    gain = evidence[0, 1] if own @ own < other @ other else -evidence[1, 0]
    price = _LAWS_NUMBER if rival.prior is None else _OTHER_NUMBER
    return bool(gain > price * (rival.n_numbers - holder.n_numbers + 0.5))


def coefs_on(candidate: Candidate, sample: Block) -> Floats:
    """Its own coefficients or, if it has none, those of least squares on the sample."""
    if candidate.coefs is not None:
        return candidate.coefs
    root = _roots(sample)
    values = _values(candidate, sample) * root
    scales = np.abs(values).max(axis=1) + 1e-300
    scaled = np.linalg.lstsq(values.T / scales, sample.Y[:, 0] * root, rcond=1e-15)[0]
    coefs: Floats = scaled / scales
    return coefs


def predictions(candidate: Candidate, sample: Block) -> Floats:
    """Its sum in each row of the sample, before any bounds."""
    predicted: Floats = coefs_on(candidate, sample) @ _values(candidate, sample)
    return predicted


def residual(candidate: Candidate, sample: Block, settings: ShapeSettings) -> Floats:
    """Its weighted errors, within the bounds. Under a robust loss, spikes are cut short."""
    predicted = within(predictions(candidate, sample), settings.bounds)
    errors: Floats = (sample.Y[:, 0] - predicted) * _roots(sample)
    if settings.robust:
        gross = 2 * np.quantile(np.abs(errors), 0.85)
        errors = errors.clip(-gross, gross)
    return errors


def _values(candidate: Candidate, sample: Block) -> Floats:
    return term_values([(), *candidate.terms], sample.X, range(sample.X.shape[1]))


def _roots(sample: Block) -> Floats:
    weights = np.ones(len(sample)) if sample.weights is None else sample.weights
    roots: Floats = np.sqrt(weights / weights.mean())
    return roots
