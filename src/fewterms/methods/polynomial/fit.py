"""Fit a sparse polynomial to any source: survey, search on a sample, coefficients from all rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from time import perf_counter
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block, Selection
from fewterms.fitting.baseline import LINEAR_INPUTS, baseline_folds, held_out_error
from fewterms.fitting.coefficients import Fitted, fit_terms
from fewterms.fitting.design import Design
from fewterms.fitting.huber import Screen
from fewterms.fitting.region import region_of
from fewterms.fitting.sampling import Sampler
from fewterms.fitting.surveying import report, surveyed
from fewterms.formula.assessment import Assessment, Deferred
from fewterms.formula.model import fields_from
from fewterms.formula.terms import centred_terms
from fewterms.held_out import stretch_ends
from fewterms.methods.polynomial.model import Evidence, PolynomialModel, Sizes
from fewterms.solvers.monomials.frame import CentredRows, MonomialFit
from fewterms.solvers.monomials.search import FIRST_ROWS, SCAN_BUDGET, Found, search
from fewterms.solvers.monomials.settings import PolynomialSettings
from fewterms.solvers.monomials.terms import Term, in_order, variables_of
from fewterms.solvers.monomials.windows import most_aligned
from fewterms.summaries.survey import Survey, Surveyor
from fewterms.threads import serial_blas

CALIBRATION_ROWS = 2**12
_N_MODES, _N_MODELS = 10, 20  # of the published rounds, when not given


def fit_polynomial(design: Design, settings: PolynomialSettings) -> PolynomialModel:
    """A polynomial for each target."""
    started = perf_counter()
    settings.count_candidates(len(design.selection.inputs))
    with serial_blas():
        design, survey = survey_inputs(design)
        fits = [
            _fit_target(design, survey, settings, k) for k in range(len(design.selection.targets))
        ]
        return polynomial_model(design, survey, settings, fits, started)


def survey_inputs(design: Design) -> tuple[Design, Survey]:
    """The first pass, which sets useless inputs aside and fits the linear model to compare with."""
    design = design.prepared()
    few = len(design.selection.inputs) <= LINEAR_INPUTS
    design, survey = surveyed(design, Surveyor(stretch_ends(design.table.n_rows), None, few))
    outputs_missing = survey.missing[len(design.selection.inputs) :].max()
    # Incomplete rows may yet be complete in the few inputs that the model comes to use.
    design.record(survey, allow_none=survey.n_seen > outputs_missing and survey.n_incomplete > 0)
    return design, survey


def sampler_for(design: Design, survey: Survey, settings: PolynomialSettings) -> Sampler:
    """A sampler of complete rows or, where those are the minority, of rows with gaps filled."""
    sparse = 2 * survey.n_incomplete > survey.n_seen
    with_target = survey.n_seen - int(survey.missing[len(design.selection.inputs) :].min())
    n_usable = with_target if sparse else survey.total.n_rows
    sampler = Sampler(design, settings, max(n_usable, 1) / design.table.n_rows)
    if survey.n_incomplete and (sparse or survey.total.n_rows < 4 * FIRST_ROWS):
        sampler.needed = []
    return sampler


def find_terms(
    sampler: Sampler,
    settings: PolynomialSettings,
    first_rows: int = FIRST_ROWS,
    hopeless: Callable[[MonomialFit], bool] | None = None,
) -> Found:
    """The terms of the sampler's target, under the settings' loss. `search` has the last two."""
    if settings.loss == "squared":
        return _searched(sampler, settings, first_rows, hopeless)
    found, screen = _screened(sampler, settings, first_rows, lenient=False)
    if screen.crowded:
        rival, lenient = _screened(sampler, settings, first_rows, lenient=True)
        if lenient.beats(screen, unscreened(sampler)):
            return rival
        sampler.keep = screen
    return found


def final_fit(
    design: Design,
    sampler: Sampler,
    found: Found,
    settings: PolynomialSettings,
    coefs: Floats | None = None,
) -> tuple[Found, Fitted, Block]:
    """Coefficients from all rows, unless they are given, and a sample to calibrate on."""
    sample = unscreened(sampler)
    terms, robust = centred_terms(found.terms, found.centers), settings.loss == "huber"
    return found, fit_terms(design, terms, sample, robust, coefs, in_time=sampler.in_time), sample


def polynomial_model(
    design: Design,
    survey: Survey,
    settings: PolynomialSettings,
    fits: Sequence[tuple[Found, Fitted, Block]],
    started: float,
    linear: Sequence[float | None] = (),
) -> PolynomialModel:
    """Put the targets' fits together, with the ``linear`` fits' errors if they are known."""
    selection, n_inputs = design.selection, len(design.selection.inputs)
    equations = tuple(fitted.equation for _, fitted, _ in fits)
    used = sorted({variable for equation in equations for variable in equation.variables()})
    worst = min((fitted.survey for _, fitted, _ in fits), key=lambda last: last.total.n_rows)
    at_fault = {*(selection.inputs[i] for i in used), *selection.numbers[n_inputs:]}
    record = design.record(survey, allow_none=True)
    record = replace(
        record,
        n_rows=worst.total.n_rows,
        n_left_out=worst.n_incomplete,
        missing={name: count for name, count in record.missing.items() if name in at_fault},
        ranges={name: ends for name, ends in record.ranges.items() if name in at_fault},
    )
    report(record)
    rmses: Sequence[Any] = linear or [
        partial(held_out_error, baseline_folds(design, survey, k, fitted.in_time))
        for k, (_, fitted, _) in enumerate(fits)
    ]
    evidence = tuple(
        Evidence(
            fitted.shares,
            fitted.percentiles,
            fitted.worst_share,
            rmse,
            Sizes(found.ladder.fitted, found.ladder.held_out, found.n_rows),
            fitted.swings,
        )
        for (found, fitted, _), rmse in zip(fits, rmses, strict=True)
    )
    errors = [fitted.held_out_errors for _, fitted, _ in fits]
    deferred = Deferred(partial(_assess, errors, fits[0][2].X[:, used], used, selection))
    return PolynomialModel(
        **fields_from(selection),
        equations=equations,
        flat=design.flat,
        record=record,
        assessment=deferred,
        evidence=evidence,
        settings=settings,
        n_candidates=settings.count_candidates(n_inputs),
        seconds=perf_counter() - started,
    )


def for_target(design: Design, k: int) -> Design:
    """The design of target k alone."""
    selection = design.selection
    return replace(design, selection=replace(selection, targets=selection.targets[k : k + 1]))


def _fit_target(
    design: Design, survey: Survey, settings: PolynomialSettings, k: int
) -> tuple[Found, Fitted, Block]:
    design = for_target(design, k)
    sampler = sampler_for(design, survey, settings)
    return finished(design, sampler, find_terms(sampler, settings), settings)


def finished(
    design: Design, sampler: Sampler, found: Found, settings: PolynomialSettings
) -> tuple[Found, Fitted, Block]:
    """`final_fit`, after a second search if all rows show that one is needed."""
    found, fitted, sample = final_fit(design, sampler, found, settings)
    # Far more error on all rows than on the sample: the sample missed something rare.
    equation, expected = fitted.equation, found.ladder.fitted[len(found.terms)]
    missed = equation.rmse > 1.3 * expected + 1e-9 * equation.spread
    most = min(sampler.most, SCAN_BUDGET // settings.count_candidates(sampler.n_inputs))
    if (
        missed
        and settings.loss == "squared"
        and found.n_rows < min(most, fitted.survey.total.n_rows)
    ):
        return final_fit(design, sampler, find_terms(sampler, settings, most), settings)
    return found, fitted, sample


def _pooled(sampler: Sampler, settings: PolynomialSettings) -> list[Term]:
    """The terms that the published rounds find, if they are to run."""
    if not settings.uses_windows:
        return []
    n_modes = settings.n_modes or _N_MODES
    windows = sampler.windows(
        settings.window or max(200, 20 * n_modes), settings.n_models or _N_MODELS
    )
    frames = (CentredRows(rows, np.zeros(rows.n_variables)) for rows in windows)
    return in_order(term for frame in frames for term in most_aligned(frame, n_modes))


def _searched(
    sampler: Sampler,
    settings: PolynomialSettings,
    first_rows: int,
    hopeless: Callable[[MonomialFit], bool] | None = None,
) -> Found:
    """Search, and again for as long as it finds inputs whose gaps were filled."""
    while True:
        found = search(sampler.draw, settings, _pooled(sampler, settings), first_rows, hopeless)
        filled = set(variables_of(found.terms)) & sampler.filled - set(sampler.needed)
        if not filled:
            return found
        sampler.needed = [*sampler.needed, *filled]


def _screened(
    sampler: Sampler, settings: PolynomialSettings, first_rows: int, lenient: bool
) -> tuple[Found, Screen]:
    """Search without the rows that the last terms found miss grossly, until the terms repeat."""
    terms, centers, seen = list[Term](), np.zeros(sampler.n_inputs), list[set[Term]]()
    while True:
        sampler.keep = screen = Screen.fitted(
            unscreened(sampler), centred_terms(terms, centers), lenient
        )
        found = _searched(sampler, settings, first_rows)
        terms, centers = found.terms, found.centers
        if set(terms) in seen or len(seen) == 5:
            return found, screen
        seen.append(set(terms))


def unscreened(sampler: Sampler) -> Block:
    keep, sampler.keep = sampler.keep, None
    sample, sampler.keep = sampler.block(CALIBRATION_ROWS), keep
    return sample


def _assess(
    errors: Sequence[Callable[[], tuple[Floats, Floats]]],
    X: Floats,
    used: list[int],
    selection: Selection,
) -> Assessment:
    rmses, quantiles = map(np.concatenate, zip(*(of_target() for of_target in errors), strict=True))
    return Assessment(rmses, quantiles, region_of(X, used, selection))
