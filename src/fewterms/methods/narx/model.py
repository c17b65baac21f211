"""A formula in present and past inputs, and in its own past output."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block, Selection, refuse_infinity
from fewterms.data.memory import as_numbers
from fewterms.data.table import Table
from fewterms.data.tasks import Runner
from fewterms.errors import ConvergenceWarning, InputError, warn
from fewterms.filters import Filter
from fewterms.formula.assessment import COVERAGE, COVERAGES
from fewterms.formula.terms import term_values
from fewterms.integrity import expect, expect_numbers
from fewterms.methods.narx.response import Response, step_response
from fewterms.methods.polynomial.model import PolynomialModel


@dataclass(frozen=True)
class HeldOutRuns:
    """The RMSE of free runs on held-out stretches, and their ``|error|`` at each of `COVERAGES`."""

    rmse: float
    quantiles: Floats
    n_rows: int


@dataclass(frozen=True, eq=False, repr=False)
class NarxModel(PolynomialModel):
    """An input that has the target's name is its past.

    ``free_run_rmse`` is on training rows. It and ``held_out_runs`` are None for a model without
    feedback, and for one whose run diverges. In an ``unstable`` plant any small error grows.
    ``medians`` are those of the columns in use, and ``time_unit`` is "s" if ``step`` is in seconds.
    """

    kind = "narx"

    free_run_rmse: float | None
    held_out_runs: HeldOutRuns | None = field(default=None, kw_only=True)
    unstable: bool = field(default=False, kw_only=True)
    medians: dict[str, float] = field(default_factory=dict, kw_only=True)
    time_unit: str | None = field(default=None, kw_only=True)

    def check_parts(self) -> None:
        super().check_parts()
        own = (
            lag for name, lag in zip(self.inputs, self.lags, strict=True) if name in self.targets
        )
        expect(all(own), "lags")
        if self.held_out_runs is not None:
            expect_numbers(self.held_out_runs.quantiles, (len(COVERAGES),), "bands")

    @property
    def depth(self) -> int:
        """How many rows back the equation reads."""
        return self.selection.depth

    @property
    def feeds_back(self) -> bool:
        """Whether the equation uses past values of the target."""
        return self.targets[0] in self.selection.inputs

    @property
    def sized_by_free_runs(self) -> bool:
        """Whether its table of sizes has the errors of free runs, and not those one step ahead."""
        return self.held_out_runs is not None and len(set(self.inputs)) > 1

    def open(self, data: Any, client: Any = None) -> Table:
        own = [name for name in dict.fromkeys(self.inputs) if name not in self.targets]
        table = Table.open(data, Runner(client), own, self)
        if self.depth:
            table.require_order("a lag")
        return table

    def measuring(self, column: str) -> Selection:
        """`selection`, with the target's past taken from this column."""
        inputs = (column if name in self.targets else name for name in self.selection.inputs)
        return replace(self.selection, inputs=tuple(inputs))

    def predict(self, data: Any, y: Any = None, *, client: Any = None) -> Floats:
        """One step ahead, from the measured past. NaN where a row lacks the past that it needs.

        ``y`` has the target's values, unless the data has its column or no output lag is used.
        """
        table = self.open(data, client)
        if y is not None and not isinstance(y, str):
            table = table.beside({self.targets[0]: _one_column(y, "y")})
        elif self.feeds_back and not table.named:
            raise InputError("The model uses past outputs. Pass y, or run it free with simulate.")
        elif isinstance(y, str):
            predicted = table.map(self.measuring(y), self.predict_block)
            return predicted[:, 0] if self.flat else predicted
        return super().predict(table)

    def simulate(self, data: Any, y_init: Any = ()) -> Floats:
        """Run free on its own output: one value a row, beginning with ``y_init``.

        Before the first row, the plant is taken to have been at rest. From where the run diverges,
        or an input is missing, the values are NaN, with a warning.
        """
        table, start = self.open(data).counted(), _one_column(y_init, "y_init")
        refuse_infinity(start[:, None], self.targets, "y_init")
        if not self.feeds_back <= len(start) <= table.n_rows:
            raise InputError(
                f"y_init has {len(start):,} values, and needs from {self.feeds_back:d} to "
                f"{table.n_rows:,}, the number of rows. Pass the first measured outputs."
            )
        output = np.append(start, np.full(table.n_rows - len(start), np.nan))
        table = table.beside({self.targets[0]: output.copy()})
        at_rest = replace(self.selection, at_rest=True)
        for block, values, diverged in self.free_run(table, at_rest, len(start)):
            output[block.positions] = values
            if diverged:
                return output
        if self.feeds_back and np.isnan(output[len(start) :]).any():
            row = len(start) + int(np.isnan(output[len(start) :]).argmax())
            warn(f"The free run stops at row {row:,}, at a missing value or a break in the record.")
        return output

    def response(self, input: str | int, at: Mapping[str, float] | None = None) -> Response:
        """The answer to a small step in one input, with its gain, time constant and dead time.

        The plant starts at rest, with each input at its value in ``at`` or else at its median.
        """
        free = replace(
            self, time=None, equations=(replace(self.equations[0], bounds=(None, None)),)
        )
        return step_response(self, free.simulate, self.medians, input, at)

    @cached_property
    def responses(self) -> list[Response]:
        """The `response` to each input that the equation uses."""
        used = dict.fromkeys(self.selection.inputs)
        return [self.response(name) for name in used if name not in self.targets]

    def response_table(self, written: Callable[..., str]) -> tuple[list[str], list[list[str]]]:
        """The header and rows of a table of the `responses`. An unstable plant has no rows.

        ``written`` turns a number into text, and may be told how many digits.
        """
        rows = [
            [
                each.input,
                written(each.at[each.input]),
                written(each.gain) if each.stable else "never settles",
                written(each.time_constant, 3),
                written(each.dead_time, 3),
            ]
            for each in ([] if self.unstable else self.responses)
        ]
        return ["Input", "From", "Gain", "Time constant", "Dead time"], rows

    @property
    def clock_unit(self) -> str:
        """What the times of a `response` are in, such as ``s`` or ``rows``."""
        return (self.time_unit or f"units of {self.time!r}") if self.step else "rows"

    def free_run_band(
        self, data: Any, y_init: Any = (), coverage: float = COVERAGE
    ) -> tuple[Floats, Floats]:
        """Bounds around `simulate` that held this share of the values in held-out free runs."""
        half_width, run = self.free_run_half_width(coverage), self.simulate(data, y_init)
        return run - half_width, run + half_width

    def free_run_half_width(self, coverage: float) -> float:
        """That of `free_run_band`, which is NaN if no held-out run stayed finite."""
        assessment = self.assessment.get()
        if self.feeds_back:
            runs = self.held_out_runs
            quantiles = np.full(len(COVERAGES), np.nan) if runs is None else runs.quantiles
            assessment = replace(assessment, quantiles=quantiles[None])
        return float(assessment.half_widths(coverage)[0])

    def free_run(
        self, table: Table, selection: Selection, first_row: int = 0
    ) -> Iterator[tuple[Block, Floats, bool]]:
        """Each block with its free run, and whether that has diverged by the block's end.

        The selection's inputs are those of `selection`. Where the run has no past of its own, as
        at ``first_row`` or after a gap, it starts from the measured one.
        """
        if not self.feeds_back:
            for block in table.blocks(selection):
                block = block.rows(block.positions >= first_row)
                yield block, self.predict_block(block)[:, 0], False
            return
        from fewterms.solvers.dynamics.recursions import DIVERGED, Loop

        equation, n_used = self.equations[0], len(self.used)
        loop = Loop([(), *equation.terms], self._own_lags())
        grouped = (loop.grouping * np.append(equation.intercept, equation.coefs)).T
        far = DIVERGED * equation.size
        low, high = equation.bounds
        limits = -far if low is None else low, far if high is None else high
        before, diverged = np.full(self.depth, np.nan), False
        for wide in table.blocks(self._with_past(selection, loop.lags.tolist())):
            wide = wide.rows(wide.positions >= first_row)
            block = wide.narrowed(range(n_used))
            refuse_infinity(wide.X, wide.selection.inputs, block.source)
            values = np.full(len(block), np.nan)
            if not diverged:
                assert block.history is not None
                with np.errstate(all="ignore"):
                    drives = term_values(loop.driven, block.X, self.used).T @ grouped
                values = loop.run(drives, wide.X[:, n_used:], block.history, limits, before)
                if diverged := bool((lost := np.abs(values) == far).any()):
                    values[lost.argmax() :] = np.nan
                    self._warn_of_divergence(int(block.positions[lost.argmax()]))
                before = np.append(before, values)[len(values) :]
            yield block, values, diverged

    def _own_lags(self) -> dict[int, list[int]]:
        """The variables of the target's past, each with the lags that it reads."""
        filters = self.filters or [Filter()] * len(self.inputs)
        own = (v for v in self.used if self.inputs[v] in self.targets)
        return {v: [self.lags[v], self.lags[v] + 1][: 1 + filters[v].differenced] for v in own}

    def _with_past(self, selection: Selection, lags: list[int]) -> Selection:
        """The selection with the plain target at these lags after its inputs."""
        return replace(
            selection,
            inputs=selection.inputs + self.targets * len(lags),
            lags=(*selection.lags, *lags),
            filters=selection.filters and selection.filters + (Filter(),) * len(lags),
        )

    def _warn_of_divergence(self, row: int) -> None:
        advice = "Keep the inputs in their training range, or fit with shapes and tuning on auto."
        if self.unstable:
            advice = "The plant is unstable, so predict it one step ahead or with its controller."
        warn(
            f"The free run diverged at row {row:,}, and is NaN after. {advice}", ConvergenceWarning
        )


def _one_column(values: Any, name: str) -> Floats:
    array = as_numbers(values, name)
    if array.ndim > 1 and array.shape[1:] != (1,):
        raise InputError(f"{name} must have one value a row, but its shape is {array.shape}.")
    return np.asarray(array, dtype=np.float64).ravel()
