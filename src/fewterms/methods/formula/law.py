"""A physical law as one of the formulas that compete for a target, and when it wins."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property, partial
from math import inf, log

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.fitting.coefficients import Fitted, fit_terms
from fewterms.fitting.design import Design
from fewterms.fitting.huber import knee_for
from fewterms.fitting.restraint import Restraint
from fewterms.fitting.sampling import Sampler
from fewterms.formula.equation import UNBOUNDED, Bounds, within
from fewterms.formula.factors.centred import Centred
from fewterms.formula.law_terms import listed_terms
from fewterms.formula.terms import Term, inputs_of, term_values
from fewterms.methods.formula.candidates import Candidate
from fewterms.methods.formula.knowledge import bounds_for
from fewterms.methods.formula.model import InnerNumber
from fewterms.solvers.evidence import evidence_between, stretch_errors
from fewterms.solvers.laws.estimate import N_STRETCHES, EstimatedLaw, LawLoss, NormalSums, estimated
from fewterms.solvers.laws.law import OUTPUT, PhysicalLaw, fixed_power_length
from fewterms.solvers.laws.noise import price_of_length
from fewterms.solvers.laws.rows import ROUNDING
from fewterms.solvers.laws.search import SAMPLE_ROWS, SHORT, FoundLaw, LawSettings, find_law
from fewterms.solvers.laws.wording import Wording
from fewterms.solvers.shapes.settings import SHAPES, ShapeSettings

# A law that isn't short is believed only if it leaves independent noise. Otherwise it is one more
# approximation, and one that nothing holds back outside the data.
_LONGEST = 18.0
_INDEPENDENT = 2.0  # rows that count as one, at most
# A number that a search picked from many lowers the squared error by about this many variances
# even if it means nothing. A shorter law is forgiven that much for each number that it saves, and
# half as much if it plainly misses something.
_LUCK = 5.0
_CLEARLY_SHORTER = 0.75  # units of length
_TELLING_ROWS = 1000  # on fewer, a smooth curve can pass for a kink
_FEW_INPUTS, _MANY_SHAPES, _MANY_TERMS = 3, 12, 16
_MOSTLY = 0.05  # the share of the variance that such a product may leave beyond the noise
_NEARLY_EXACT, _HEAVY_NOISE = 1e-5, 0.15**2  # shares of the variance that a formula leaves
# Times a rival's squared error. Of 170 laws on drifting inputs, hardly any that the search went on
# to find was so far behind at first, or after two rounds of changes. Most real tables are.
_FIRST_BEHIND, _BEHIND = 2.0, 4.0
_KINDS = {"sum": "power", "abs": "abs", "exp": "exp", "log": "log"}


@dataclass(frozen=True)
class FittedLaw:
    """A law's fit to all rows, its errors by size, and the numbers inside its factors."""

    candidate: Candidate
    fitted: Fitted
    inner_numbers: tuple[InnerNumber, ...]


@dataclass(frozen=True)
class Contender:
    """A law that was found on a sample, before its fit to all rows."""

    found: FoundLaw
    settings: ShapeSettings

    @classmethod
    def searched(
        cls,
        sampler: Sampler,
        ranges: Mapping[str, tuple[float, float]],
        settings: ShapeSettings,
        search: LawSettings,
    ) -> "Contender | None":
        """The best law, if it is believable and allowed."""
        sampler = copy(sampler)  # the inputs that a law needs are nothing to the other searches
        while True:
            rows = sampler.in_order(SAMPLE_ROWS if search.effort else SAMPLE_ROWS // 8)
            X, names = rows.X.copy(), rows.selection.inputs
            X[:, list(settings.categorical)] = 0  # a constant column is never searched
            limits = np.array([ranges.get(name, (inf, -inf)) for name in names]).T
            found = find_law(X, rows.Y[:, 0], search, rows.weights, limits)
            law = None if found is None else cls(found, settings)
            # An input whose gaps were filled must be searched again, on the rows that have it.
            filled = set(law.inputs if law else ()) & sampler.filled - set(sampler.needed)
            if not filled:
                return law if law and law._believable() and law._allowed() else None
            sampler.needed = [*sampler.needed, *filled]

    @cached_property
    def law(self) -> PhysicalLaw:
        return self.found.fit.law.narrowed()

    @cached_property
    def inputs(self) -> list[int]:
        """The positions in the design of those that it reads."""
        return [self.found.inputs[i] for i in self.found.fit.law.inputs]

    @property
    def decisive(self) -> bool:
        """Whether no formula of hinges and steps could be as good, so that none need be sought."""
        if self._is_polynomial:
            return False  # the search for monomials has the last word on those
        fit = self.found.fit
        plain = fit.rows.n_rows >= _TELLING_ROWS and self.law.length <= SHORT
        return fit.rss <= fit.rows.floor or (
            plain and self._leaves_noise and not self.settings.categorical
        )

    def beats(self, terms: Sequence[Term], predicted: Floats, sample: Block) -> bool:
        """Whether it explains as much as a formula of these terms in fewer numbers, or far more."""
        own, y = self._predicted(sample), sample.Y[:, 0]
        # What an incomplete law misses isn't noise, so it has no claim to weights that suit it.
        weights = 1 / (np.square(own / self.found.offset) * self._leaves_noise + 1)
        weights *= 1.0 if sample.weights is None else sample.weights
        errors = (y - np.array([predicted, own])) * np.sqrt(weights)
        errors = errors[:, np.isfinite(errors).all(axis=0)]  # a filled gap may be off its domain
        if self.settings.robust:
            gross = 2 * np.quantile(np.abs(errors), 0.85, axis=1).min()
            errors = errors.clip(-gross, gross)
        floor = ROUNDING * float(y @ y) * float(np.nanmean(weights)) + 1e-300
        (rss, own_rss), longer = np.vecdot(errors, errors) + floor, self._longer_than(terms)
        if longer < -_CLEARLY_SHORTER:
            against = evidence_between(errors, np.zeros_like(errors), floor)[1, 0]
            luck = _LUCK if self.found.complete else _LUCK / 2
            return bool(own_rss < rss or against < -luck * longer)
        # Two more units of length stand for the choice of a law's form.
        return log(rss / own_rss) > price_of_length(len(y)) * self.found.drift * (longer + 2)

    def fitted(self, design: Design, sample: Block, in_time: bool) -> FittedLaw | None:
        """Its fit to every row that has its inputs, or None if some are outside its domain."""
        fit = self.found.fit
        reading = replace(design, selection=design.selection.narrowed(self.inputs))
        reading = reading.held(len(self.inputs) + 2)
        centers = fit.centers[[*fit.law.inputs, *range(fit.law.n_inputs, len(fit.centers))]]
        errors = (fit.rows.y - fit.predicted) / np.hypot(fit.predicted / self.found.offset, 1)
        loss = LawLoss(
            centers, self.found.offset, knee_for(errors) if self.settings.robust else inf
        )
        stretch_rows = -(-design.table.n_rows // N_STRETCHES)

        def sums_of(law: PhysicalLaw) -> NormalSums:
            return reading.reduce("Fitting a law", partial(_sums, loss, law, stretch_rows))

        if (estimate := estimated(self.law, centers, sums_of)) is None:
            return None
        wording = Wording(estimate.law, self.inputs)
        coefs = {(): 0.0} | wording.sum_of()
        terms, given = list(coefs)[1:], np.array(list(coefs.values()))
        usable = sample.rows(np.isfinite(given @ _values(terms, sample)))
        candidate, bounds = _candidate(terms, given, usable), self.settings.bounds
        # Under a robust loss the sample's error is mostly spikes, which say nothing of the law.
        if candidate.is_rough and not self.settings.robust:
            bounds = bounds_for(candidate, usable, bounds)
        restraint = _restraint(given, bounds, sample)
        fitted = fit_terms(design, terms, usable, self.settings.robust, given, restraint, in_time)
        known = {
            wording.term(estimate.law.powers[t]): estimate.coef_errors[t]
            for t in estimate.law.terms_of(OUTPUT)
        }
        standard_errors = np.array([known.get(term, np.nan) for term in coefs])
        equation = replace(fitted.equation, standard_errors=standard_errors, is_law=True)
        return FittedLaw(
            candidate,
            replace(fitted, equation=equation),
            _inner_numbers(estimate, wording),
        )

    @property
    def _leaves_noise(self) -> bool:
        fit = self.found.fit
        return fit.rss <= fit.rows.floor or (
            self.found.complete and self.found.drift < _INDEPENDENT
        )

    @property
    def _is_polynomial(self) -> bool:
        """Whether the search for monomials could have found it."""
        law, powers = self.law, self.law.powers
        whole = (powers >= 0).all() and not (powers % 1).any() and set(law.functions) <= {"sum"}
        return bool(whole) and _degree(law, OUTPUT) <= self.settings.degree

    def _longer_than(self, terms: Sequence[Term]) -> float:
        """By how many units of length. A polynomial gains nothing by brackets or by no constant."""
        law = self.law
        if not self._is_polynomial:
            return law.length - _length_of(terms)
        n_terms = np.count_nonzero(
            law.reads.any(axis=1) & ~law.reads[:, law.n_inputs :].any(axis=1)
        )
        return float(max(int(n_terms), law.n_parts - 1) - len(terms))

    def _believable(self) -> bool:
        return bool(self.inputs) and self.law.length <= (_LONGEST if self._leaves_noise else SHORT)

    def _allowed(self) -> bool:
        """Whether it has only the kinds of factor, and the size, that the user asked for."""
        law, settings = self.law, self.settings
        kinds = {"power", *(_KINDS.get(function, function) for function in law.functions)}
        terms = [term for term in Wording(law, self.inputs).sum_of() if term]
        return (
            (settings.shapes == tuple(SHAPES) or kinds <= set(settings.shapes))
            and (settings.max_terms is None or len(listed_terms(terms)) <= settings.max_terms)
            and bool(law.reads[:, law.n_inputs :].sum(axis=1).max() <= settings.degree)
        )

    def _predicted(self, sample: Block) -> Floats:
        coefs = {(): 0.0} | Wording(self.law, self.inputs).sum_of()
        sums = np.array(list(coefs.values())) @ _values(list(coefs)[1:], sample)
        return within(sums, self.settings.bounds)


def settings_beside(polynomial: Sequence[Term], left: float | None, seed: int) -> LawSettings:
    """How hard to search beside a polynomial. If it fits, ``left`` is its share of the variance.

    In a few inputs, or with many terms for each, a polynomial can imitate a law to within the
    noise. Otherwise it can only do so over narrow ranges, where one product of powers comes close.
    A short polynomial can only lose to a shorter law, which takes few steps to find.
    """
    hinted = inputs_of(polynomial)
    if left is None:
        return LawSettings(hinted, seed=seed)
    effort = min(len(polynomial) / _MANY_TERMS, 1.0) ** 2
    settings = LawSettings(hinted, to_match=left, effort=effort, seed=seed)
    if len(hinted) <= _FEW_INPUTS or len(polynomial) > 2 * len(hinted):
        return settings
    effort *= len(hinted) <= max(2 * _FEW_INPUTS, len(polynomial) - 1)
    return replace(settings, most_left=_MOSTLY + 1.5 * left, effort=effort)


def outdone(
    polynomial: Candidate, rival: Callable[[], Candidate | None], left: float, first: bool
) -> bool:
    """Whether other formulas leave no hope for a law that leaves this share of the variance.

    The ``first`` law is one product of powers. Under heavy noise a few shapes imitate any short
    law, unless it is steep, and then that product comes close. So a noisy table that takes many
    shapes of many inputs has no other law. The ``rival`` is searched for only if it is needed.
    """
    if left < _NEARLY_EXACT or (
        first and min(left / _FIRST_BEHIND, polynomial.left) < _HEAVY_NOISE
    ):
        return False
    other = rival() or polynomial
    size = len(other.terms)
    if first:
        rich = size > _MANY_SHAPES and len(inputs_of(other.terms)) > _FEW_INPUTS
        return rich and _HEAVY_NOISE < other.left < left / _FIRST_BEHIND
    # Its own rows flatter it and held-out stretches are hard on it, so both count.
    return bool(left * other.fitted[size] > _BEHIND * other.left * other.held_out[size])


def _degree(law: PhysicalLaw, owner: int) -> float:
    """That of one of a polynomial law's sums."""
    own = law.terms_of(owner)
    read = law.reads[own, law.n_inputs :].any(axis=0)
    degrees = [_degree(law, node) if used else 0.0 for node, used in enumerate(read.flat)]
    return float((law.powers[own] @ np.append(np.ones(law.n_inputs), degrees)).max())


def _length_of(terms: Sequence[Term]) -> float:
    """What a formula of these terms and a constant takes to write down, as a law's is counted."""
    factors = set().union(*terms)
    centers = sum(isinstance(factor, Centred) and factor.center != 0 for factor in factors)
    inner = sum(len(getattr(factor, "free", ())) for factor in factors)
    return 1 + len(terms) + centers + inner + fixed_power_length(1) * len(factors)


def _values(terms: Sequence[Term], sample: Block) -> Floats:
    with np.errstate(all="ignore"):
        return term_values([(), *terms], sample.X, range(sample.X.shape[1]))


def _sums(loss: LawLoss, law: PhysicalLaw, stretch_rows: int, block: Block) -> NormalSums:
    block = block.usable()
    return loss.sums(law, block.X, block.Y[:, 0], block.weights, block.positions // stretch_rows)


def _restraint(given: Floats, bounds: Bounds, sample: Block) -> Restraint | None:
    if bounds == UNBOUNDED:
        return None
    signs, spread = np.zeros(len(given) - 1), float(sample.Y.std())
    return Restraint(start=given, signs=signs, prior=None, bounds=bounds, spread=spread)


def _candidate(terms: Sequence[Term], coefs: Floats, sample: Block) -> Candidate:
    """With the errors on the sample of a constant and its first terms, for each number of them."""
    roots = np.ones(len(sample)) if sample.weights is None else np.sqrt(sample.weights)
    basis, y = np.linalg.qr((_values(terms, sample) * roots).T)[0].T, sample.Y[:, 0] * roots
    residuals = y - np.cumsum((basis @ y)[:, None] * basis, axis=0)
    squares = np.array(
        [np.vecdot(residuals, residuals), stretch_errors(basis, residuals).sum(axis=1)]
    )
    fitted, held_out = np.sqrt(squares / (roots @ roots))
    return Candidate(terms, fitted, held_out, len(sample), coefs)


def _inner_numbers(estimate: EstimatedLaw, wording: Wording) -> tuple[InnerNumber, ...]:
    """The exponents that were fitted, and the fitted coefficients within factors."""
    law, numbers = estimate.law, []
    for term, signal in np.argwhere(np.isfinite(estimate.power_errors)).tolist():
        value, error = float(law.powers[term, signal]), float(estimate.power_errors[term, signal])
        numbers.append(InnerNumber(wording.factor(signal, value), "exponent", value, error))
    for term in np.flatnonzero(np.isfinite(estimate.coef_errors) & (law.owners != OUTPUT)).tolist():
        factor = wording.factor(law.n_inputs + int(law.owners[term]), 1.0)
        value, error = float(law.coefs[term]), float(estimate.coef_errors[term])
        numbers.append(InnerNumber(factor, "coefficient", value, error))
    return tuple(numbers)
