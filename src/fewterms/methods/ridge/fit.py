"""Fit a ridge regression to any source in one pass, choosing alpha in the same pass if asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import cast

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.data.blocks import Block, stacked
from fewterms.data.names import listed
from fewterms.data.record import Record
from fewterms.errors import warn
from fewterms.fitting.assessment import calibration_positions
from fewterms.fitting.design import Design
from fewterms.fitting.folds import all_rows, moment_splits, n_stretches, splits, stretch_splits
from fewterms.fitting.least_squares import Solution, solve, solve_factor
from fewterms.fitting.linear import ColumnSizes, assess_linear
from fewterms.fitting.region import region_of
from fewterms.fitting.sampling import with_enough_rows
from fewterms.fitting.surveying import report, surveyed
from fewterms.formula.assessment import Assessment, Deferred
from fewterms.formula.equation import Equation
from fewterms.formula.model import fields_from
from fewterms.formula.terms import linear_terms
from fewterms.held_out import N_STRETCHES, stretch_ends
from fewterms.methods.ridge.choice import AlphaChoice, RidgeSettings, choose_alpha
from fewterms.methods.ridge.model import RidgeModel
from fewterms.methods.ridge.standard_errors import ResidualSamples, StandardErrors, planned_runs
from fewterms.solvers.ridge import is_wide, solve_dual
from fewterms.summaries.moments import Moments, TriangularFactor
from fewterms.summaries.survey import Surveyor


@dataclass(frozen=True)
class EarlierRows:
    """All that `continue_ridge` needs of the rows so far. ``sample`` is spread over them."""

    summary: Moments | TriangularFactor
    record: Record
    sample: Sequence[Block]
    n_positions: int


def fit_ridge(design: Design, settings: RidgeSettings) -> tuple[RidgeModel, EarlierRows | None]:
    """The model, and what it takes to go on with more rows, unless it was solved in the dual."""
    design = design.prepared()
    n_rows, n_columns = design.table.n_rows, len(design.selection.numbers)
    if is_wide(n_rows, n_columns):
        return _fit_dual(design, settings), None
    positions = calibration_positions(n_rows, n_columns)
    runs, length = planned_runs(n_rows, len(positions))
    # A sample of every row can be cut into stretches later, if anyone asks for the bands.
    later = settings.alpha is not None and len(positions) == n_rows
    count = (settings.alpha is None and n_stretches(settings.cv)) or N_STRETCHES
    cuts = None if later else stretch_ends(n_rows, count)
    surveyor = Surveyor(cuts, positions, runs=runs)
    if not settings.fit_intercept:  # a constant column is then the user's own intercept
        design = replace(design, keeps_constants=True)
    design, survey = surveyed(design, surveyor)
    record, columns = report(design.record(survey)), ColumnSizes.of(survey.total)
    survey = with_enough_rows(design, survey, len(positions))
    squares = columns.squares[: len(design.selection.inputs)]

    def folds() -> list[tuple[Moments, Moments]]:
        if settings.needs_folds:
            return splits(design, survey, settings.cv)
        return [(train, test) for _, train, test in stretch_splits(survey.folds)]

    choice = choose_alpha(settings, squares, folds)
    problem = settings.problem(choice.alpha, squares)
    solution = solve(design, survey.total, problem)
    sample, moments = survey.sample, None if later else survey.folds

    def assess(used: list[int]) -> Assessment:
        return assess_linear([sample], moments, stretch_ends(n_rows, count), problem, used)

    samples = ResidualSamples(sample, survey.runs, length)
    errors = StandardErrors(solution, survey.total, columns, problem, record.n_rows, samples)
    model = _model(design, record, columns, solution, errors.of_target, choice, assess)
    return model, EarlierRows(survey.total, record, [sample], n_rows)


def continue_ridge(
    earlier: EarlierRows | None, design: Design, settings: RidgeSettings
) -> tuple[RidgeModel, EarlierRows]:
    """The model of these rows and all seen before. Those can't be reread, so factors are merged."""
    design = replace(design, droppable=False).prepared()
    n_new, n_columns = design.table.n_rows, len(design.selection.numbers)
    n_positions = n_new + (earlier.n_positions if earlier else 0)
    kept = calibration_positions(n_positions, n_columns)
    runs, length = planned_runs(n_positions, len(kept), n_new)
    _, survey = surveyed(design, Surveyor(None, calibration_positions(n_new, n_columns), runs=runs))
    factor, sample = design.reduce("Factoring", TriangularFactor.of), survey.sample
    record = design.record(survey, allow_none=earlier is not None)
    report(record)
    if earlier is not None:
        factor = earlier.summary.factor() + factor
        record = earlier.record + record
        later = replace(sample, positions=sample.positions + earlier.n_positions)
        sample = _thinned([*earlier.sample, later], kept)
    columns = ColumnSizes.of(factor.moments())
    choice = choose_alpha(settings, columns.squares, list)
    problem = settings.problem(choice.alpha, columns.squares[: len(design.selection.inputs)])
    assess = partial(assess_linear, [sample], None, stretch_ends(n_positions), problem)
    solution, samples = solve_factor(factor, problem), ResidualSamples(sample, survey.runs, length)
    errors = StandardErrors(solution, factor, columns, problem, record.n_rows, samples)
    model = _model(design, record, columns, solution, errors.of_target, choice, assess)
    return model, EarlierRows(factor, record, [sample], n_positions)


def _thinned(samples: Sequence[Block], positions: Ints) -> Block:
    """The sampled rows nearest to these positions, so that old and new rows weigh alike."""
    # Some calls may have had weights, and others none.
    sample = stacked(
        [replace(s, weights=np.ones(len(s))) if s.weights is None else s for s in samples]
    )
    nearest = np.searchsorted(sample.positions, positions).clip(max=len(sample) - 1)
    return sample.rows(np.unique(nearest)) if len(sample) else sample


def _fit_dual(design: Design, settings: RidgeSettings) -> RidgeModel:
    design, survey = surveyed(design, Surveyor(with_inputs=False))
    record, rows = report(design.record(survey)), all_rows(design)
    weights = np.ones(len(rows)) if rows.weights is None else rows.weights
    n_inputs, values = rows.X.shape[1], np.hstack([rows.X, rows.Y])
    mean = values[0] + weights @ (values - values[0]) / weights.sum()
    columns = ColumnSizes(float(weights.sum()), mean, weights @ np.square(values - mean))
    values -= mean * settings.fit_intercept
    penalties = settings.problem(1.0, columns.squares[:n_inputs]).penalties
    scale = np.sqrt(np.where(penalties > 0, penalties, 1.0))
    X, Y, root = values[:, :n_inputs] / scale, values[:, n_inputs:], np.sqrt(weights)[:, None]
    plain = replace(settings, normalize=False)

    def rotated() -> Block:
        """Ridge doesn't change when its inputs are rotated, and these fit in as many as rows."""
        return replace(rows, X=np.transpose(np.linalg.qr(X.T, mode="r")))

    def assess(used: list[int]) -> Assessment:
        cuts = stretch_ends(design.table.n_rows)
        few = assess_linear([rotated()], None, cuts, plain.problem(choice.alpha, weights), [])
        return replace(few, region=region_of(rows.X[:, used], used))

    sizes, n_rows = np.square(X * root).sum(axis=1), design.table.n_rows
    choice = choose_alpha(plain, sizes, lambda: moment_splits(rotated(), settings.cv, n_rows))
    coefs = solve_dual(X * root, Y * root, choice.alpha)
    squares = weights @ np.square(Y - X @ coefs)
    coefs /= scale[:, None]
    intercepts = (mean[n_inputs:] - mean[:n_inputs] @ coefs) * settings.fit_intercept
    solution = Solution(coefs, intercepts, squares, None)
    unknown = np.full((Y.shape[1], n_inputs + 1), np.nan)
    return _model(design, record, columns, solution, unknown.__getitem__, choice, assess)


def _model(
    design: Design,
    record: Record,
    columns: ColumnSizes,
    solution: Solution,
    errors_of_target: Callable[[int], Floats],
    choice: AlphaChoice,
    assess: Callable[[list[int]], Assessment],
) -> RidgeModel:
    inputs, coefs = design.selection.inputs, solution.coefs
    n_inputs, spreads = len(inputs), columns.spreads
    magnitudes = columns.magnitudes[:n_inputs]
    equations = tuple(
        Equation(
            target=target,
            terms=linear_terms(n_inputs),
            coefs=coefs[:, k].copy(),
            intercept=float(solution.intercepts[k]),
            standard_errors=cast(Floats, partial(errors_of_target, k)),
            magnitudes=magnitudes,
            spread=float(spreads[n_inputs + k]),
            rmse=float(solution.squares[k] / columns.weight) ** 0.5,
        )
        for k, target in enumerate(design.selection.targets)
    )
    collinear = tuple(inputs[i] for i in solution.inverse.collinear) if solution.inverse else ()
    if collinear:
        warn(
            f"The inputs {listed(collinear)} are exactly collinear, so the data can't tell their "
            "coefficients apart. These are the ones of least norm; to choose, leave one out."
        )
    return RidgeModel(
        **fields_from(design.selection),
        equations=equations,
        flat=design.flat,
        record=record,
        assessment=Deferred(lambda: assess(np.flatnonzero(coefs.any(axis=1)).tolist())),
        alpha=choice.alpha,
        alphas=choice.alphas,
        cv_rmse=choice.rmse,
        collinear=collinear,
    )
