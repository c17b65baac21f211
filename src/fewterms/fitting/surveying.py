"""The survey that every fit starts with: it sets glitches and useless inputs aside."""

from dataclasses import replace

import numpy as np

from fewterms.arrays import EPSILON, Bools, Ints
from fewterms.data.record import Record
from fewterms.errors import InputError, warn
from fewterms.fitting.design import Design, require_inputs
from fewterms.fitting.glitches import screened
from fewterms.summaries.moments import Moments
from fewterms.summaries.survey import Survey, Surveyor

MAX_COLUMNS = 10_000  # of a Gram matrix, which then takes 800 MB
_MOST_PRODUCTS = 5 * MAX_COLUMNS**2  # over all folds
_LEAST_SQUARES = 1e-280  # a smaller sum of squares may have underflowed


def surveyed(design: Design, surveyor: Surveyor) -> tuple[Design, Survey]:
    """Survey the rows less their glitches, and set aside mostly empty or constant inputs."""
    if surveyor.with_inputs:
        _refuse_large(len(design.selection.numbers), surveyor.cuts)
    while True:
        design, survey = screened(design, surveyor)
        inputs = design.selection.inputs
        _refuse_underflow(survey.total, design)
        if not design.droppable:
            return design, survey
        missing = survey.missing[: len(inputs)]
        useless, reason = 2 * missing > survey.n_seen, "mostly empty"
        enough = 2 * survey.total.n_rows > max(survey.n_seen, 2)
        if not useless.any() and enough and surveyor.with_inputs and not design.keeps_constants:
            useless, reason = constant(survey.total)[: len(inputs)], "constant"
        if not useless.any():
            return design, survey
        dropped = {inputs[i]: reason for i in np.flatnonzero(useless)}
        kept = [i for i, name in enumerate(inputs) if name not in dropped]
        design = replace(
            design, selection=design.selection.narrowed(kept), set_aside=design.set_aside | dropped
        )
        require_inputs(kept, design.set_aside, design.table)
        if not missing[useless].any():  # the same rows are complete, so one pass is enough
            return design, survey.narrowed(kept, len(inputs))


def constant(moments: Moments) -> Bools:
    """Which columns vary by no more than rounding."""
    return moments.matrix.diagonal() <= moments.weight * np.square(2 * EPSILON * moments.mean)


def report(record: Record, unit: str = "row") -> Record:
    """Tell the user, once, of the rows and columns that were left out."""
    if notes := record.notes(unit):
        warn(" ".join(notes))
    return record


def _refuse_large(n_columns: int, cuts: Ints | None) -> None:
    if n_columns > MAX_COLUMNS:
        raise InputError(
            f"{n_columns:,} columns are more than the limit of {MAX_COLUMNS:,} for a fit that "
            "needs the products of all pairs of them. Use fewer."
        )
    n_folds = 1 if cuts is None else len(cuts) + 1
    if n_folds * n_columns**2 > _MOST_PRODUCTS:
        raise InputError(
            f"{n_folds:,} folds of {n_columns:,} columns take too much memory: the limit for so "
            f"many columns is {_MOST_PRODUCTS // n_columns**2:,} folds. Use fewer of either."
        )


def _refuse_underflow(moments: Moments, design: Design) -> None:
    """A column whose squares vanish would pass for a constant, and get no coefficient."""
    squares = moments.matrix.diagonal()
    for i in (squares < _LEAST_SQUARES).nonzero()[0]:
        if moments.offset[i]:
            name = (design.selection.inputs + design.selection.targets)[i - len(squares)]
            raise InputError(
                f"Column {name!r} of {design.table.name}, or the weights, hold numbers too small "
                "to square, below about 1e-140. Rescale them, or leave the column out."
            )
