"""Make the past of each input, and of the target, further inputs."""

from dataclasses import replace

import numpy as np

from fewterms.checks import check_whole
from fewterms.data.blocks import Selection
from fewterms.data.history import MAX_LAG
from fewterms.errors import InputError
from fewterms.fitting.design import Design
from fewterms.summaries.table import Table

MAX_VARIABLES = 20_000

_STEP_ROWS = 4096  # the first rows, from which the usual time step is taken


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
    step = None if time is None else usual_step(table, time)
    lagged = replace(selection, inputs=inputs, lags=lags, time=time, step=step)
    set_aside = {name: reason for name, reason in design.set_aside.items() if name != time}
    return replace(design, selection=lagged, set_aside=set_aside)


def usual_step(table: Table, time: str) -> float:
    """The median time from one row to the next, at the start of the table."""
    from fewterms.data.times import to_seconds

    parts = [np.empty(0)]
    for block in replace(table, conditions=()).blocks(Selection((), labels=(time,))):
        parts.append(to_seconds(block.labels[0], block.source, time))
        if sum(map(len, parts)) >= _STEP_ROWS:
            break
    steps = np.diff(np.concatenate(parts)[:_STEP_ROWS])
    if not (steps > 0).any():
        raise InputError(
            f"The times in {time!r} never advance, so the rows are out of order or it is no clock. "
            "Sort them by time, or name another column."
        )
    return float(np.median(steps[steps > 0]))
