"""Make the past of each input, and of the target, further inputs."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from fewterms.arrays import Bools
from fewterms.checks import check_whole
from fewterms.data.blocks import Block, Selection
from fewterms.data.history import MAX_LAG
from fewterms.errors import InputError
from fewterms.fitting.design import Design
from fewterms.summaries.table import Table

MAX_VARIABLES = 20_000

_STEP_ROWS = 4096  # the first rows, from which the usual time step is taken
_FEW_COPIES = 0.005  # share of the rows; so few hardly move a coefficient


def with_lags(design: Design, input_lags: int, output_lags: int, time: str | None = None) -> Design:
    """The design with each input at t to t - ``input_lags``, and the target at t - 1 and before."""
    check_whole("The number of input lags", input_lags, 0, MAX_LAG)
    check_whole("The number of output lags", output_lags, 0, MAX_LAG)
    table, selection = design.table, design.selection
    if not all(piece.partition.ordered for piece in table.pieces):
        raise InputError(
            "A query's rows come in no fixed order, so they have no past. "
            "Pass --order-by (in Python, ft.sql(..., order_by=...))."
        )
    time = None if time is None else table.spelled([time])[0]
    columns = [name for name in selection.inputs if name != time]
    n_variables = len(columns) * (input_lags + 1) + len(selection.targets) * output_lags
    if n_variables > MAX_VARIABLES:
        raise InputError(
            f"These lags make {n_variables:,} variables, and the limit is {MAX_VARIABLES:,}. "
            "Use fewer lags or inputs, or thin out the rows."
        )
    pairs = [(name, lag) for name in columns for lag in range(input_lags + 1)]
    pairs += [(name, lag) for name in selection.targets for lag in range(1, output_lags + 1)]
    if not pairs:
        raise InputError(f"{table.name} has no input besides its time. Add some, or output lags.")
    inputs, lags = zip(*pairs, strict=True)
    step = None if time is None else _usual_step(table, time, selection)
    lagged = replace(selection, inputs=inputs, lags=lags, time=time, step=step)
    set_aside = {name: reason for name, reason in design.set_aside.items() if name != time}
    return replace(design, selection=lagged, set_aside=set_aside)


def _usual_step(table: Table, time: str, selection: Selection) -> float:
    """The median time from one row to the next, at the start of the table."""
    from fewterms.data.times import to_seconds

    blocks = _first_blocks(table, Selection((), labels=(time,)))
    times = [to_seconds(block.labels[0], block.source, time) for block in blocks]
    steps = np.diff(np.concatenate([np.empty(0), *times]))
    if not (steps > 0).any():
        raise InputError(
            f"The times in {time!r} never advance, so the rows are out of order or it is no clock. "
            "Sort them by time, or name another column."
        )
    if selection.targets and (steps == 0).mean() > _FEW_COPIES:
        numbers = tuple(name for name in selection.numbers if name != time)
        _refuse_copies(table, numbers, steps == 0)
    return float(np.median(steps[steps > 0]))


def _refuse_copies(table: Table, columns: tuple[str, ...], repeats: Bools) -> None:
    """A coarse clock repeats its times, but with new values. A copied row shifts every lag."""
    values = np.vstack([block.X for block in _first_blocks(table, Selection(columns))])
    changes = np.asarray((np.abs(np.diff(values, axis=0)) > 0).any(axis=1))
    if not changes[repeats].any() and changes[~repeats].mean() > 0.5:
        raise InputError(
            f"{table.name} has duplicates: {repeats.sum():,} of the first {len(values):,} rows "
            "copy the row before, time and all, so lags would be miscounted. Drop them."
        )


def _first_blocks(table: Table, selection: Selection) -> Iterator[Block]:
    wanted = _STEP_ROWS
    for block in replace(table, conditions=()).blocks(selection):
        yield block.rows(slice(wanted))
        if (wanted := wanted - len(block)) <= 0:
            return
