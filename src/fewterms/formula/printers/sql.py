"""A formula as SQL that SQLite, DuckDB and PostgreSQL all run as it is.

It equals the model's prediction, or is NULL. A database may raise an error outside a function's
domain, and PostgreSQL does where a number overflows or underflows. So the formula is the last
branch of a ``CASE``, whose earlier ones test the cells, then their values, and then the domain.
"""

from collections.abc import Iterable, Sequence
from typing import ClassVar

import numpy as np

from fewterms.data.glitches import OVERLOAD
from fewterms.errors import InputError, warn
from fewterms.formula.assessment import Region
from fewterms.formula.domain import DomainTest, stages, variables_of
from fewterms.formula.expression import Expression, total
from fewterms.formula.printers import sql_columns as columns
from fewterms.formula.printers.base import Binding, Printer
from fewterms.formula.printers.description import (
    CODE_SIZES,
    NEGATIVE_CODES,
    Description,
    Fences,
    edges,
    standardised,
    whitening_rows,
)
from fewterms.formula.printers.sql_clock import SqlClock
from fewterms.formula.printers.sql_columns import double, quoted

MAX_CHECKED_INPUTS = 100  # the flag's length grows with their square
_RUN = 32  # summands to a bracket: databases limit an expression's depth, some to 1,000
# The decades that a term's factors may span between them. The rest of a double's 308 are left for
# its coefficients, and for the 16 that a difference can lose.
_DECADES = 200
_EXP_DEGREE = 4  # an exponential may span so many times the decades of an input
_FADED = -230  # exp of anything less is under 1e-100, and is taken as 0


class SqlPrinter(Printer):
    """Writes a formula's inputs, and the tests under which a row gives them as `predict` does."""

    functions: ClassVar = {
        **{name: name.upper() + "({})" for name in ("sqrt", "abs", "sign", "tanh", "sin", "cos")},
        "log": "LN({})",
        "power": "POWER({}, {})",
        "exp": f"CASE WHEN {{0}} < {_FADED} THEN 0 ELSE EXP({{0}}) END",
        # SQLite has no GREATEST, and the others no MAX of two values.
        "max": "CASE WHEN {0} > {1} THEN {0} ELSE {1} END",
    }

    def __init__(self, formula: Description) -> None:
        super().__init__(self._input)
        self._formula, self._inputs, model = formula, formula.inputs, formula.model
        time, order_by, calendar = model.time, formula.options.order_by, model.calendar
        if (
            time == "index" and order_by
        ):  # pandas' index had no name, and the table gave it this one
            time = order_by
        self._clock = SqlClock(quoted(time), model.time_format) if time else None
        self._calendar = calendar and SqlClock(quoted(calendar.clock), calendar.format)
        order = order_by and quoted(order_by)
        if self._clock and order_by in (None, time):
            order = self._clock.order
        self._window = f"ORDER BY {order}" if order else ""
        if formula.depth and not order:
            warn(
                "The lags follow the order in which the database happens to read the rows. "
                "To fix it, name the time column with order_by (--order-by)."
            )

    def number(self, value: float) -> str:
        """With an exponent: without one, DuckDB reads a decimal, which rounds otherwise."""
        text = super().number(value)
        return text if "e" in text else text.removesuffix(".0") + "e0"

    def sum(self, first: Expression, *rest: Expression) -> tuple[str, Binding]:
        parts = [self.write(first), *map(" ".join, map(self.signed, rest))]
        return _bracketed(parts, "+ ", "0 "), Binding.ATOM

    def min(self, operand: Expression, most: Expression) -> tuple[str, Binding]:
        """A value between two limits is written three times, and not the four of two cases."""
        below, high = "", self.write(most)
        if operand.primitive == "max" and not variables_of([operand.operands[1], most]):
            operand, least = operand.operands
            low = self.number(min(least.values({}), most.values({})))
            below = f"WHEN {self.write(operand)} < {low} THEN {low} "
        value = self.write(operand)
        return f"CASE {below}WHEN {value} < {high} THEN {value} ELSE {high} END", Binding.ATOM

    def is_level(self, i: int, levels: Iterable[str]) -> str:
        """A condition on a category."""
        x = self._inputs[i]
        return self._earlier(columns.is_level(self._word(i), levels, x.levels), x.lag)

    def among(self, x: Expression, *codes: Expression) -> tuple[str, Binding]:
        if x.primitive == "variable" and (levels := self._inputs[int(x.value)].levels):
            test = self.is_level(int(x.value), (levels[int(code.value)] for code in codes))
        else:
            test = f"{self.write(x)} IN ({', '.join(map(self.write, codes))})"
        return f"CASE WHEN {test} THEN 1 ELSE 0 END", Binding.ATOM

    def tests(
        self, variables: Sequence[int], sums: list[Expression], least: int = 1
    ) -> list[list[str]]:
        """Stage by stage, the conditions for working out these sums of these inputs.

        ``least`` is the degree to allow for, whatever the sums' own.
        """
        inputs, model = [self._inputs[i] for i in variables], self._formula.model
        cells = [
            columns.holds_number(quoted(self._inputs[i].column))
            for i in variables
            if self._is_cast(i)
        ]
        depth = max((x.depth for x in inputs), default=0)
        if depth and self._clock and model.step:
            cells += self._clock.unbroken(model.step, depth, self._window, model.time_found)
        decades = int(_DECADES / max(least, *map(_degree, sums)))
        values = [test for i in variables for test in self._usable(i, decades)]
        domain = [
            [self._holds(each, decades) for each in stage] for stage in stages(sums, overflows=True)
        ]
        return [cells, list(dict.fromkeys(values)), *domain]

    def _input(self, i: int) -> str:
        x = self._inputs[i]
        value = columns.code_of(self._word(i), x.levels) if x.levels else self._reading(i)
        later, earlier = (self._earlier(value, lag) for lag in (x.lag, x.depth))
        return f"({later} - {earlier})" if x.differenced else later

    def _is_cast(self, i: int) -> bool:
        """Whether the input is a bare cast of its column, which only a number may reach."""
        x = self._inputs[i]
        return not (x.depth or x.levels or x.calendar or i in self._formula.switches)

    def _reading(self, i: int) -> str:
        """The number in an input's column, in the present row."""
        column = quoted(self._inputs[i].column)
        if self._is_cast(i):
            return double(column)
        if self._calendar and self._inputs[i].calendar:
            return self._calendar.hour
        if i in self._formula.switches:
            return columns.on_or_off(column)
        return f"CASE WHEN {columns.holds_number(column)} THEN {double(column)} END"

    def _word(self, i: int) -> str:
        """The word in a category's column, in the present row."""
        if self._calendar and self._inputs[i].calendar:
            return self._calendar.weekday
        return columns.word(quoted(self._inputs[i].column))

    def _earlier(self, value: str, lag: int) -> str:
        return f"LAG({value}, {lag}) OVER ({self._window})" if lag else value

    def _usable(self, i: int, decades: int) -> list[str]:
        """That the cells behind an input are neither missing, nor codes, nor of an absurd size."""
        x, value = self._inputs[i], self._reading(i)
        if x.calendar:
            test = f"{self._word(i) if x.levels else value} IS NOT NULL"
        elif x.levels:
            test = columns.holds_category(self._word(i), x.levels)
        else:
            test = f"({value} = 0 OR ABS({value}) BETWEEN 1e-{decades} AND 1e{decades})"
            test += f" AND {self._is_no_code(value, x.fences)}" if x.fences else ""
        return [self._earlier(test, lag) for lag in (x.lag, x.depth)]

    def _is_no_code(self, value: str, fences: Fences) -> str:
        low, high = map(self.number, fences)
        sizes, negative = (
            ",".join(map(self.number, each)) for each in (CODE_SIZES, NEGATIVE_CODES)
        )
        return (
            f"({value} BETWEEN {low} AND {high} OR ABS({value}) < {OVERLOAD} "
            f"AND {value} NOT IN ({negative})\n  AND ABS({value}) NOT IN ({sizes}))"
        )

    def _holds(self, condition: DomainTest, decades: int) -> str:
        operand = self.write(condition.operand)
        if condition.relation != "moderate":
            return f"{operand} {condition.relation} 0"
        most = min(int(2.3 * _EXP_DEGREE * decades), 700)
        return f"{operand} < {most}" + f" AND {operand} NOT BETWEEN {_FADED} AND {-most}" * (
            most < -_FADED
        )


def write(formula: Description) -> str:
    """One expression; or, for several targets or with checks, a list of named ones."""
    if filtered := [formula.inputs[i].name for i in formula.used if formula.inputs[i].tau]:
        raise InputError(
            f"SQL has no way to write the filter in {filtered[0]!r}, which depends on every "
            "earlier row. Export to C, Structured Text, Python or a workbook instead."
        )
    printer, checks, named = SqlPrinter(formula), formula.checks, {}
    for k, (equation, summands) in enumerate(zip(formula.equations, formula.sums, strict=True)):
        tests = printer.tests(variables_of(summands), summands)
        text = _provided(tests, double(printer.write(formula.held(k))), "NULL")
        if checks is None:
            named[equation.target] = text
            continue
        start = f"{equation.target} " if len(formula.equations) > 1 else ""
        named[start + "prediction"] = text
        named[start + "lower"] = f"{text} - {printer.number(checks.half_widths[k])}"
        named[start + "upper"] = f"{text} + {printer.number(checks.half_widths[k])}"
    if checks is not None:
        named["valid"] = _valid(printer, formula, checks.region)
    if len(named) == 1:
        return named.popitem()[1]
    return ",\n".join(f"{text} AS {quoted(name)}" for name, text in named.items())


def _valid(printer: SqlPrinter, formula: Description, region: Region) -> str:
    if len(region.variables) > MAX_CHECKED_INPUTS:
        raise InputError(
            f"The validity flag in SQL takes up to {MAX_CHECKED_INPUTS} inputs, and the model uses "
            f"{len(region.variables):,}. Export it without checks, or to C or Python."
        )
    # A category takes no part in the distance. It is inside its edges if it is a known level.
    levels = {i: formula.inputs[i].levels for i in region.variables}
    standard = standardised(region)
    rows = whitening_rows(region) or np.eye(len(standard)).tolist()
    white = [
        total(
            z if weight == 1 else weight * z
            for weight, z in zip(row, standard, strict=False)
            if weight
        )
        for i, row in zip(region.variables, rows, strict=True)
        if not levels[i]
    ]
    distance = printer.write(total(value**2 for value in white))
    inside = [
        printer.is_level(i, levels[i])
        if levels[i]
        else f"{printer.variable(i)} BETWEEN {printer.number(low)} AND {printer.number(high)}"
        for i, low, high in edges(region)
    ]
    summands = [part for own in formula.sums for part in own]
    tests = printer.tests(region.variables, summands, least=2)
    return _provided([*tests, inside, [f"{distance} <= {printer.number(region.limit)}"]], "1", "0")


def _degree(expression: Expression) -> float:
    """The most decades that it can move by, when the inputs move by one."""
    degrees = list(map(_degree, expression.operands))
    match expression.primitive:
        case "variable":
            return 1
        case "product" | "quotient":
            return sum(degrees)
        case "power" | "whole_power":
            return degrees[0] * max(abs(float(expression.operands[1].values({}))), 1)
        case "exp":
            return max(degrees[0], _EXP_DEGREE)
    return max(degrees, default=0)


def _provided(stages: list[list[str]], value: str, otherwise: str) -> str:
    """The value if all the conditions hold. Each stage is tested only if the earlier ones do."""
    joined = [
        _bracketed([first, *(f"AND {text}" for text in rest)], "AND ", "TRUE ")
        for first, *rest in filter(None, stages)
    ]
    cases = "".join(f"WHEN {stage} IS NOT TRUE THEN {otherwise}\n" for stage in joined)
    return f"CASE {cases}ELSE {value} END" if joined else value


def _bracketed(parts: list[str], joint: str, start: str) -> str:
    """Parts that carry their own operators, nested so that the depth grows with the logarithm.

    Inner brackets are linked by ``joint``, and open with ``start``, which changes nothing.
    """
    if len(parts) <= _RUN:
        return "(" + "\n ".join(parts) + ")"
    first, *rest = (parts[i : i + _RUN] for i in range(0, len(parts), _RUN))
    later = (joint + _bracketed([start + run[0], *run[1:]], joint, start) for run in rest)
    return _bracketed([_bracketed(first, joint, start), *later], joint, start)
