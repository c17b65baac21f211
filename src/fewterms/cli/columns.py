"""From options that list columns, such as ``--inputs A,B``, to the columns of a table."""

from collections.abc import Sequence

from fewterms.cli.options import FittingOptions
from fewterms.data.names import plain
from fewterms.data.partition import Kind
from fewterms.data.table import Table
from fewterms.fitting.design import Design, design_of, fit_purpose, glitch_policy


def column_list(options: Sequence[str] | str | None, present: Sequence[str]) -> list[str]:
    """Names from options such as ``A,B``. A name of the table that has a comma stays whole."""
    known, names = {plain(name) for name in present}, []
    for option in [options] if isinstance(options, str) else options or ():
        parts = option.split(",")
        while parts:
            whole = (n for n in range(len(parts), 1, -1) if plain(",".join(parts[:n])) in known)
            n_parts = next(whole, 1)
            names.append(",".join(parts[:n_parts]).strip())
            parts = parts[n_parts:]
    return [name for name in names if name]


def kept_columns(table: Table, keep: Sequence[str] | None) -> tuple[str, ...]:
    """The columns to copy to a table that is written: those asked for, or the first of dates."""
    if keep is not None:
        return tuple(table.spelled(column_list(keep, table.names())))
    if table.lineup is not None:  # its rows are known by their time alone
        return tuple(table.names()[:1])
    return tuple(name for name, kind in table.pieces[0].partition.schema() if kind is Kind.DATE)[:1]


def design_from(
    table: Table,
    inputs: Sequence[str] | None,
    fitting: FittingOptions,
    target: str | None = None,
    weights: str | None = None,
    categories: bool = False,
    calendar: bool = False,
    needs_inputs: bool = True,
    as_categories: Sequence[str] | None = None,
) -> Design:
    """The columns to fit on."""
    if target is not None and "," in target:  # which may be one tag's name, or several
        table = table.lined_up(fit_purpose([target, *column_list(target, ())]))
    elif target is not None and (inputs or fitting.exclude):
        table = table.lined_up(fit_purpose([target]))
    present = table.names()
    targets = column_list(target, present)
    y = targets if len(targets) > 1 else next(iter(targets), target)
    chosen = None if inputs is None else column_list(inputs, present)
    exclude = column_list(fitting.exclude, present)
    policy = glitch_policy(fitting.keep_glitches)
    return design_of(
        table,
        y,
        chosen,
        weights,
        exclude,
        policy,
        categories=categories,
        calendar=calendar,
        needs_inputs=needs_inputs,
        as_categories=column_list(as_categories, present),
    )
