"""A formula as Python functions. Names appear only as string literals.

A polynomial imports nothing, and any other formula only the standard library.
"""

from fewterms.data.glitches import CODES, OVERLOAD
from fewterms.data.levels import UNSEEN, gaps_of, key, spellings
from fewterms.data.wall_clock import WEEKDAYS
from fewterms.formula.printers import steps
from fewterms.formula.printers.description import Description, Input
from fewterms.formula.printers.program import formula_program, rendered
from fewterms.formula.printers.routines import Lines, names_in, parsed, table


def write(formula: Description) -> str:
    """``predict``; with checks, ``valid`` and ``band``; and with lags, ``run``."""
    reading, places = steps.input_readings(formula)
    used, program = [formula.inputs[i] for i in formula.used], formula_program(formula)
    predict, columns = reading + steps.predictions(formula, places), {x.column: x for x in used}
    lines = rendered(
        "fewterms.formula.printers",
        "module.py.jinja",
        formula=formula,
        program=program,
        p=formula.options.prefix,
        library=sorted(names_in(parsed(predict)) & set(steps.LIBRARY)),
        levels={
            x.column: {
                key(s): k for k, word in enumerate(x.levels) for s in spellings(word, x.levels)
            }
            for x in used
            if x.levels
        },
        codes=table("codes", CODES) if "is_code" in names_in(parsed(program.step)) else [],
        overload=OVERLOAD,
        gaps=sorted(gaps_of(())),
        unseen=UNSEEN,
        calendar=formula.model.calendar if any(x.calendar for x in used) else None,
        weekdays=WEEKDAYS,
        inputs=[_taken(f"x{i}", formula.inputs[i], formula.inputs[i].name) for i in formula.used],
        signals=[
            _taken(signal.variable, columns[signal.column], signal.column)
            for signal in program.signals
            if formula.lagged and signal.read
        ],
        predict=predict,
        valid=_valid(formula, reading, places),
        bands=formula.checks and steps.bands(formula),
    )
    return "\n".join(lines) + "\n"


def _valid(formula: Description, reading: Lines, places: dict[str, str]) -> Lines:
    return reading + steps.validity(formula, places) if formula.checks else []


def _taken(variable: str, x: Input, name: str) -> str:
    """The line that takes a value from a row."""
    if x.levels:
        return f"{variable} = _code(row[{name!a}], levels[{x.column!a}], by_name)"
    return f"{variable} = float(row[{name!a}])"
