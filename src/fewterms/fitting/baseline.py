"""The linear fit in all inputs, which a formula's error is printed beside."""

from functools import partial

import numpy as np

from fewterms.data.blocks import Selection
from fewterms.fitting.assessment import held_out_errors
from fewterms.fitting.design import Design
from fewterms.fitting.expansion import Expansion
from fewterms.fitting.least_squares import LeastSquares
from fewterms.fitting.sampling import scattered
from fewterms.formula.factors.category import Category
from fewterms.formula.factors.centred import Centred
from fewterms.formula.terms import Term
from fewterms.held_out import stretch_ends
from fewterms.summaries.moments import Moments
from fewterms.summaries.survey import Survey, Surveyor

LINEAR_INPUTS = 1000  # up to here, it is worked out


def baseline_terms(selection: Selection) -> list[Term]:
    """Each number alone, and each level of a category but its first."""
    terms: list[Term] = []
    for v, name in enumerate(selection.inputs):
        if levels := selection.levels.get(name):
            terms += [(Category(v, (code,)),) for code in range(1, len(levels))]
        else:
            terms.append((Centred(v),))
    return terms


def baseline_error(design: Design, survey: Survey, k: int, in_time: bool) -> float | None:
    """Its held-out RMSE for target k, or None if the rows are too few or the inputs too many."""
    return held_out_error(baseline_folds(design, survey, k, in_time))


def baseline_folds(design: Design, survey: Survey, k: int, in_time: bool) -> dict[int, Moments]:
    """By stretch, the moments of its terms and target k; none if `baseline_error` is unknown.

    The survey has all that it takes, unless there are categories or the rows are to be shuffled.
    """
    selection, n_rows = design.selection, design.table.n_rows
    terms, folds = baseline_terms(selection), survey.folds
    if len(terms) > LINEAR_INPUTS or survey.total.n_rows <= 2 * len(terms):
        return {}
    if selection.levels:
        scales = {term[0]: 1.0 for term in terms}
        design = design.then(Expansion(terms, range(len(selection.inputs)), scales))
    if not in_time:
        design = design.then(partial(scattered, n_rows))
    if selection.levels or not in_time:
        folds = design.reduce("Comparing", Surveyor(stretch_ends(n_rows))).folds
    return {fold: own.columns([*range(len(terms)), len(terms) + k]) for fold, own in folds.items()}


def held_out_error(folds: dict[int, Moments]) -> float | None:
    """The linear fit's held-out RMSE, from `baseline_folds`."""
    if not folds:
        return None
    n_terms = len(next(iter(folds.values())).origin) - 1
    error = float(held_out_errors(folds, LeastSquares(np.zeros(n_terms)))[0][0])
    return None if np.isnan(error) else error
