"""Fit a formula to any source.

The search for monomials goes first, and a polynomial that leaves no shape unexplained settles the
matter, unless a physical law is shorter. Otherwise a law and then shapes are searched on a sample,
and the winner's coefficients come from all rows.
"""

from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache, cached_property, partial
from time import perf_counter

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.errors import InputError
from fewterms.fitting.baseline import baseline_error, baseline_terms
from fewterms.fitting.coefficients import Fitted, fit_terms
from fewterms.fitting.design import Design
from fewterms.fitting.restraint import Restraint
from fewterms.fitting.shorter import shorter_formulas
from fewterms.formula.equation import Equation, within
from fewterms.formula.terms import centred_terms, factor_values, inputs_of, products
from fewterms.methods.formula import candidates
from fewterms.methods.formula.candidates import Candidate
from fewterms.methods.formula.knowledge import bounds_for, defined_throughout, obeys, with_required
from fewterms.methods.formula.law import Contender, FittedLaw, outdone, settings_beside
from fewterms.methods.formula.model import FormulaModel, InnerNumber
from fewterms.methods.formula.settings import FormulaSettings, positions
from fewterms.methods.polynomial.fit import (
    CALIBRATION_ROWS,
    find_terms,
    finished,
    for_target,
    polynomial_model,
    sampler_for,
    survey_inputs,
    unscreened,
)
from fewterms.solvers.monomials.frame import MonomialFit
from fewterms.solvers.monomials.search import Found
from fewterms.solvers.monomials.size import BEYOND_LUCK, CLEARLY
from fewterms.solvers.shapes.misfit import EVIDENT, misfits
from fewterms.solvers.shapes.monotone import BARRED, needed_sign
from fewterms.summaries.survey import Survey
from fewterms.threads import serial_blas

_SEARCH_ROWS = 5000
_MOST_ROWS = 2**15  # for a second search, when the first one's sample missed something rare
_MOST_BENDING = 32  # inputs that may have shapes; the others have plain factors
_SUSPECT = 2.0  # standard deviations of misfit that are worth a look at more rows
_IMPORTANCE_ROWS = 512


def fit_formula(design: Design, settings: FormulaSettings) -> FormulaModel:
    """A formula for each target."""
    started = perf_counter()
    settings.count_candidates(len(design.selection.inputs))
    with serial_blas():
        design, survey = survey_inputs(design)
        targets = range(len(design.selection.targets))
        steps = (_TargetFit(design, survey, settings, k) for k in targets)
        results = ((each.result(), each.linear, each.inner_numbers) for each in steps)
        fits, linear, inner = zip(*results, strict=True)
        model = polynomial_model(design, survey, settings, fits, started, linear)
        importances = np.mean([_importances(fitted.equation, rows) for _, fitted, rows in fits], 0)
        evidence = tuple(
            replace(own, shorter=shorter_formulas(fitted))
            for own, (_, fitted, _) in zip(model.evidence, fits, strict=True)
        )
    parts = {field.name: getattr(model, field.name) for field in fields(model)}
    return replace(
        FormulaModel(**parts, importances=importances, inner_numbers=inner), evidence=evidence
    )


class _TargetFit:
    """The steps for target k, and the samples that they share."""

    def __init__(self, design: Design, survey: Survey, settings: FormulaSettings, k: int) -> None:
        self.whole, self.survey, self.settings, self.k = design, survey, settings, k
        self.design = for_target(design, k)
        self.sampler = sampler_for(self.design, survey, settings)
        self.shapes = replace(settings.for_shapes(design), in_time=self.sampler.in_time)
        self.required = positions(settings.require, design)
        self.has_shapes = bool(settings.shapes or self.shapes.categorical)
        self.inner_numbers: tuple[InnerNumber, ...] = ()
        self.misfit = False  # whether the polynomial plainly misses some shape

    @cached_property
    def sample(self) -> Block:
        """The rows on which the candidates are compared."""
        return unscreened(self.sampler)

    def result(self) -> tuple[Found, Fitted, Block]:
        """The winner's table of sizes, its fit to all rows, and a sample to calibrate on."""
        hopeless = self._hopeless if self.has_shapes else None
        found = find_terms(self.sampler, self.settings, hopeless=hopeless)
        scores = self._misfits(found)
        rival = cache(partial(self._rival, found, scores))
        law = None if scores is None else self._law(found, scores, rival)
        won = self._fitted_law(law) if law is not None and law.decisive else None
        if won is None:
            found, winner, fitted = self._without_law(found, rival())
            own = fitted.equation
            if law is not None and not law.decisive:
                values = own.term_values(self.sample.X, range(self.sample.X.shape[1]))
                predicted = own.bounded(own.intercept + own.coefs @ values)
                won = (
                    self._fitted_law(law) if law.beats(own.terms, predicted, self.sample) else None
                )
        if won is not None:
            winner, fitted, self.inner_numbers = won.candidate, won.fitted, won.inner_numbers
        ladder = replace(found.ladder, fitted=winner.fitted, held_out=winner.held_out)
        return replace(found, ladder=ladder, n_rows=winner.n_rows), fitted, unscreened(self.sampler)

    def _without_law(
        self, found: Found, winner: Candidate | None
    ) -> tuple[Found, Candidate, Fitted]:
        """The better of the polynomial and a formula of shapes that beat it on the sample."""
        if winner is not None and found.abandoned and winner.is_polynomial:
            found = find_terms(self.sampler, self.settings)
            holder = candidates.polynomial(found)
            winner = winner if candidates.beats(winner, holder, self.sample, self.shapes) else None
        fitted = None if winner is None else self._fitted(winner)
        if winner is not None and fitted is not None and self._missed_something(winner, fitted):
            fitted = self._fitted(winner := self._shaped(found, _MOST_ROWS))
        if winner is None or fitted is None or self._worse_than_linear(fitted, CLEARLY):
            found = find_terms(self.sampler, self.settings) if found.abandoned else found
            winner, fitted = self._polynomial(found)
        for v in set(self.required).difference(fitted.equation.variables()):
            raise InputError(
                f"{self.design.selection.inputs[v]!r} is required, but it has no effect in the "
                "direction allowed. Take it out of require, or of increasing and decreasing."
            )
        return found, winner, fitted

    def _hopeless(self, fit: MonomialFit) -> bool:
        """Whether more rows would be wasted on monomials, which plainly miss some shape."""
        rows = fit.frame.rows
        if rows.degree > 3:  # such a law may take many rows to find, and misfits until it is
            return False
        terms = centred_terms(fit.terms, fit.frame.centers)
        # On the search's own rows, no monomial that could explain a misfit is left. On others one
        # may be, so they only confirm it.
        own = misfits(rows.X.T, fit.residual, terms, ()).max()
        if not _SUSPECT < own <= EVIDENT:
            return bool(own > EVIDENT)
        holder = Candidate(terms, np.empty(0), np.empty(0), rows.n_rows)
        errors = candidates.residual(holder, self.sample, self.shapes)
        return bool(misfits(self.sample.X, errors, terms, ()).max() > EVIDENT)

    def _misfits(self, found: Found) -> Floats | None:
        """The evidence that the polynomial misses a shape of each input; None if it must stand."""
        if not self.has_shapes:
            return None
        holder = candidates.polynomial(found)
        errors = candidates.residual(self._robustly(holder), self.sample, self.shapes)
        if errors @ errors <= 1e-22 * np.square(self.sample.Y).sum():
            return None
        return misfits(self.sample.X, errors, holder.terms, self.shapes.categorical)

    def _law(
        self, found: Found, scores: Floats, rival: Callable[[], Candidate | None]
    ) -> Contender | None:
        """A law that beats the polynomial, and has the required inputs. No law has a category."""
        if "power" not in self.shapes.shapes or any(
            scores[list(self.shapes.categorical)] > EVIDENT
        ):
            return None
        holder = self._robustly(candidates.polynomial(found))
        fits = scores.max() <= EVIDENT and not found.abandoned
        search = settings_beside(holder.terms, holder.left if fits else None, self.settings.seed)
        if not fits:
            search = replace(search, outdone=partial(outdone, holder, rival))
        if progress := self.design.table.runner.progress:
            progress("Searching for a law", 0, 1)
        law = Contender.searched(self.sampler, self.design.ranges, self.shapes, search)
        if law is None or not set(self.required) <= set(law.inputs):
            return None
        predicted = within(candidates.predictions(holder, self.sample), self.shapes.bounds)
        return law if law.beats(holder.terms, predicted, self.sample) else None

    def _fitted_law(self, law: Contender) -> FittedLaw | None:
        """Its fit to all rows, unless it goes against a direction or loses to the linear fit."""
        won = law.fitted(self.design, self.sample, self.sampler.in_time)
        if won is None or self._worse_than_linear(won.fitted, CLEARLY):
            return None
        directions, ranges = self.shapes.directions, self.design.ranges
        return won if obeys(won.fitted.equation, directions, self.sample, ranges) else None

    def _rival(self, found: Found, scores: Floats | None) -> Candidate | None:
        """A formula of shapes that beats the polynomial, if there is one."""
        if scores is None:
            return None
        holder, self.misfit = candidates.polynomial(found), bool(scores.max() > EVIDENT)
        if not self.misfit and not found.doubtful:
            return None
        scores = scores + EVIDENT * np.isin(range(len(scores)), inputs_of(holder.terms))
        bending = frozenset(np.argsort(-scores)[:_MOST_BENDING].tolist())
        self.shapes = replace(self.shapes, bending=bending)
        rival = self._shaped(found, _SEARCH_ROWS)
        if not self.misfit and rival.prior is not None and not found.abandoned:
            return None  # nothing speaks against the polynomial, so only a law may take its place
        wins = candidates.beats(rival, self._robustly(holder), self.sample, self.shapes)
        return rival if wins else None

    def _robustly(self, candidate: Candidate) -> Candidate:
        """With coefficients that spikes haven't swayed, if the loss asks for that."""
        if self.sampler.keep is None:
            return candidate
        screened = self.sampler.block(CALIBRATION_ROWS)
        return replace(candidate, coefs=candidates.coefs_on(candidate, screened))

    def _shaped(self, found: Found, n_rows: int) -> Candidate:
        """Search, and again for as long as it finds inputs whose gaps were filled."""
        sampler, keep = self.sampler, self.sampler.keep
        while True:
            if progress := self.design.table.runner.progress:
                progress("Searching for shapes", 0, 1)
            sampler.keep = None
            rows, sampler.keep = sampler.in_order(n_rows), keep
            shaped = candidates.shaped(rows, self.shapes, found)
            if not (filled := set(inputs_of(shaped.terms)) & sampler.filled - set(sampler.needed)):
                return defined_throughout(shaped, rows, self.design.ranges)
            sampler.needed = [*sampler.needed, *filled]
            vars(self).pop("sample", None)

    def _polynomial(self, found: Found) -> tuple[Candidate, Fitted]:
        """The polynomial's fit, unless it goes against a direction or loses to the linear fit."""
        found, fitted, _ = finished(self.design, self.sampler, found, self.settings)
        winner, directions = candidates.polynomial(found), self.shapes.directions
        # The search for monomials has made this comparison itself, but without the categories.
        if self.shapes.categorical and self._worse_than_linear(fitted, BEYOND_LUCK):
            winner = winner.with_terms(baseline_terms(self.design.selection))
            fitted = self._fitted(winner)
        elif winner.is_rough and (self.misfit or winner.has_cube):
            coefs = candidates.coefs_on(self._robustly(winner), self.sample)
            fitted = self._fitted(winner := replace(winner, coefs=coefs))  # which bounds it
        elif self.required or self.shapes.bounds != (None, None):
            fitted = self._fitted(winner := self._robustly(winner))
        if not obeys(fitted.equation, directions, self.sample, self.design.ranges):
            fitted = self._fitted(winner := self._shaped(found, _SEARCH_ROWS))
        return winner.with_terms(fitted.equation.terms), fitted

    def _fitted(self, candidate: Candidate) -> Fitted:
        """Its fit to all rows, within all that the user asked for."""
        sample, robust, total = self.sample, self.shapes.robust, self.survey.total
        candidate = with_required(candidate, self.required, sample, self.settings.max_terms)
        signs = np.array([needed_sign(term, self.shapes.directions) for term in candidate.terms])
        spread = float(sample.Y.std())
        if total.n_rows >= len(sample):
            at = self.k - len(self.whole.selection.targets)
            spread = float(total.matrix[at, at] / total.weight) ** 0.5
        restraint = Restraint(
            start=candidates.coefs_on(candidate, sample),
            # Terms that only obey as a sum are checked afterwards.
            signs=signs * (BARRED not in signs),
            prior=candidate.prior,
            bounds=bounds_for(candidate, sample, self.shapes.bounds),
            spread=spread,
        )
        in_time = self.sampler.in_time
        return fit_terms(self.design, candidate.terms, sample, robust, None, restraint, in_time)

    def _missed_something(self, candidate: Candidate, fitted: Fitted) -> bool:
        """Whether all rows show far more error than the search's sample did."""
        equation, expected = fitted.equation, candidate.fitted[len(candidate.terms)]
        more_rows = candidate.n_rows < min(_MOST_ROWS, fitted.survey.total.n_rows)
        missed = equation.rmse > 1.3 * expected + 1e-9 * equation.spread
        return bool(missed and more_rows and not self.shapes.robust)

    def _worse_than_linear(self, fitted: Fitted, ratio: float) -> bool:
        """Whether a fit that nothing restricts loses so clearly to the linear one."""
        if self.settings.max_terms is not None or self.shapes.directions or self.shapes.robust:
            return False
        return self.linear is not None and fitted.held_out_errors()[0][0] > ratio * self.linear

    @cached_property
    def linear(self) -> float | None:
        """The linear fit's error on held-out stretches."""
        return baseline_error(self.whole, self.survey, self.k, self.sampler.in_time)


def _importances(equation: Equation, sample: Block) -> Floats:
    """Each input's share in how far the predictions move, squared, when it alone is shuffled."""
    X, present = sample.X[:: -(-len(sample) // _IMPORTANCE_ROWS)], range(sample.X.shape[1])
    order = np.random.default_rng(0).permutation(len(X))
    own, moves = factor_values(equation.terms, X, present), np.zeros(len(present))
    values = products(equation.terms, own, len(X))
    for v in equation.variables():
        moved = dict(enumerate(X.T)) | {v: X[order, v]}
        reading: Sequence[int] = [j for j, t in enumerate(equation.terms) if v in inputs_of([t])]
        other = own | {f: f.values_at(moved) for f in own if v in f.inputs()}
        change = products([equation.terms[j] for j in reading], other, len(X)) - values[reading]
        moves[v] = np.nansum(np.square(equation.coefs[reading] @ change / (equation.spread or 1.0)))
    return moves / (moves.sum() or 1.0)
