"""A formula as SQL that SQLite, DuckDB and PostgreSQL all run as it is."""

from collections.abc import Iterable

from fewterms.errors import InputError, warn
from fewterms.models.assessment import Region
from fewterms.models.equation import Equation
from fewterms.output.export.description import Arithmetic, Description, whitening_rows

MAX_CHECKED_INPUTS = 100  # the flag's length grows with their square
_RUN = 32  # summands to a bracket: databases limit an expression's depth, some to 1,000


def write(formula: Description) -> str:
    """One expression; or, for several targets or with checks, a list of named ones."""
    window = _window(formula)

    def variable(i: int) -> str:
        value, lag = _double(_quoted(formula.inputs[i].column)), formula.inputs[i].lag
        return f"LAG({value}, {lag}) OVER ({window})" if lag else value

    arithmetic, checks = Arithmetic(variable, _number), formula.checks
    sums = {equation.target: _prediction(arithmetic, equation) for equation in formula.equations}
    if checks is None and len(sums) == 1:
        return sums.popitem()[1]
    columns = sums
    if checks is not None:
        columns = {}
        for (target, text), half_width in zip(sums.items(), checks.half_widths, strict=True):
            start = f"{target} " if len(sums) > 1 else ""
            columns[start + "prediction"] = text
            columns[start + "lower"] = f"{text} - {_number(half_width)}"
            columns[start + "upper"] = f"{text} + {_number(half_width)}"
        columns["valid"] = _valid(arithmetic, checks.region)
    return ",\n".join(f"{text} AS {_quoted(name)}" for name, text in columns.items())


def _window(formula: Description) -> str:
    if formula.depth and formula.order_by is None:
        warn(
            "The lags follow the order in which the database happens to read the rows. "
            "To fix it, name the time column with order_by (--order-by)."
        )
    return "" if formula.order_by is None else f"ORDER BY {_quoted(formula.order_by)}"


def _prediction(arithmetic: Arithmetic, equation: Equation) -> str:
    return _sum([("+", _double(_number(equation.intercept))), *arithmetic.summands(equation)])


def _valid(arithmetic: Arithmetic, region: Region) -> str:
    if len(region.variables) > MAX_CHECKED_INPUTS:
        raise InputError(
            f"The validity flag in SQL takes up to {MAX_CHECKED_INPUTS} inputs, and the model uses "
            f"{len(region.variables):,}. Export it without checks, or to C or Python."
        )
    standard = [
        f"({arithmetic.shifted(variable, center)} / {_number(scale)})"
        for variable, center, scale in zip(
            region.variables, region.center.tolist(), region.scale.tolist(), strict=True
        )
    ]
    white = [
        _sum(
            (sign, f"{size} * {value}")
            for (sign, size), value in zip(map(arithmetic.signed, row), standard, strict=False)
        )
        for row in whitening_rows(region)
    ]
    # Not every SQLite has POWER.
    distance = _sum(("+", f"{value} * {value}") for value in white or standard or ["0"])
    return f"CASE WHEN {distance} <= {_number(region.limit)} THEN 1 ELSE 0 END"


def _sum(summands: Iterable[tuple[str, str]]) -> str:
    """In brackets, nested so that the depth grows only with the logarithm of the length."""
    parts = list(summands)
    if len(parts) > _RUN:
        return _sum(("+", _sum(parts[i : i + _RUN])) for i in range(0, len(parts), _RUN))
    return "(" + "\n ".join(f"{sign} {text}" for sign, text in parts).removeprefix("+ ") + ")"


def _number(value: float) -> str:
    """With an exponent: without one, DuckDB reads a decimal, which rounds otherwise."""
    text = repr(float(value))
    return text if "e" in text else text.removesuffix(".0") + "e0"


def _double(text: str) -> str:
    """Integers would overflow, and single-precision columns would round their products."""
    return f"CAST({text} AS DOUBLE PRECISION)"


def _quoted(name: str) -> str:
    if not name or "\0" in name:
        raise InputError(f"SQL can't name the column {name!r}. Rename it, and fit again.")
    return '"' + name.replace('"', '""') + '"'
