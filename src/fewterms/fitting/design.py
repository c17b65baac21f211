"""Which columns of which table a fit uses, and passes over them."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from operator import add
from typing import Any, Literal

import numpy as np

from fewterms.arrays import Floats
from fewterms.checks import check_choice
from fewterms.data.blocks import Block, Selection
from fewterms.data.clock_columns import Role
from fewterms.data.joins.settings import Purpose
from fewterms.data.memory import as_numbers
from fewterms.data.names import column_names, listed, locate
from fewterms.data.partition import Kind
from fewterms.data.passes import Summary
from fewterms.data.record import Record
from fewterms.data.table import Table
from fewterms.data.tasks import merge_tree
from fewterms.errors import InputError, warn
from fewterms.fitting.categories import calendar_of, text_columns, with_levels
from fewterms.summaries.copies import without_copies
from fewterms.summaries.glitches.rule import Findings
from fewterms.summaries.survey import Survey
from fewterms.threads import thread_map

_HELD_VALUES = 2**23  # 64 MB

# Whether the survey reads glitches as missing; only warns of them, for a method that promises the
# minimum of an objective over the rows as they are; or doesn't look for them.
GlitchPolicy = Literal["blank", "warn", "keep"]


@dataclass(frozen=True)
class Design:
    """A table and a selection from it, whose blocks pass through the ``transforms`` in turn.

    ``droppable`` says that the inputs weren't named, so that useless ones may be set aside:
    mostly empty ones and, unless ``keeps_constants``, constant ones. ``clock`` names the table's
    clock, by which `prepared` tells the rows that it holds twice.

    The survey leaves its ``findings`` of glitches here, and the ``ranges`` of the other values.
    """

    table: Table
    selection: Selection
    flat: bool = True
    droppable: bool = False
    set_aside: dict[str, str] = field(default_factory=dict)
    keeps_constants: bool = False
    transforms: tuple[Callable[[Block], Block], ...] = ()
    blocks: Sequence[Block] = ()  # if they are held
    clock: str | None = None
    counted_once: bool = False
    on_glitches: GlitchPolicy = "blank"
    findings: Findings = Findings()  # noqa: RUF009
    ranges: dict[str, tuple[float, float]] = field(default_factory=dict)

    def prepared(self) -> "Design":
        """Ready for passes that need positions, and with each row of overlapping exports once."""
        if self.clock is not None and not self.counted_once:
            return self._without_copies(self.clock)
        table = self.table.prepared(self.selection)
        return self if table is self.table else replace(self, table=table)

    def _without_copies(self, name: str) -> "Design":
        clock = self.table.clock(self.selection) or self.table.clocks.open(name, ask=False)
        labels = () if self.selection.time else clock.columns
        table = self.table.loaded(replace(self.selection, labels=labels))
        table, n_copies = without_copies(table, self.selection, clock)
        if n_copies:
            rows = "1 row repeats" if n_copies == 1 else f"{n_copies:,} rows repeat"
            warn(f"{rows} the time and values of an earlier row. Each row is counted once.")
        return replace(self, table=table, counted_once=True)

    def then(self, transform: Callable[[Block], Block]) -> "Design":
        """With one more transform."""
        return replace(self, transforms=(*self.transforms, transform))

    def held(self, n_columns: int) -> "Design":
        """With its transformed blocks, of this width, kept for later passes if they are small."""
        if self.table.runner.client is not None or self.table.n_rows * n_columns > _HELD_VALUES:
            return self
        return replace(self, transforms=(), blocks=self.reduce("Reading", Block.alone))

    def reduce(self, stage: str, summarise: Callable[[Block], Summary]) -> Summary:
        """One pass over the rows."""
        if self.transforms:
            summarise = partial(_chained, self.transforms, summarise)
        if self.blocks:
            threaded = len(self.table.pieces) > 1
            return merge_tree((thread_map if threaded else map)(summarise, self.blocks), add)
        return self.table.reduce(stage, self.selection, summarise)

    def record(self, survey: Survey, allow_none: bool = False) -> Record:
        """What the survey says of the rows; an error if none is usable."""
        counts = zip(self.selection.numbers, survey.missing.tolist(), strict=True)
        missing = {name: count for name, count in counts if count}
        record = Record(survey.total.n_rows, survey.n_incomplete, missing, self.set_aside)
        if self.ranges or self.findings:
            totals = tuple(sorted({cells.first for cells in self.findings.totals}))
            gaps = Counter(missing) - Counter(cells.column for cells in self.findings.totals)
            record = replace(record, missing=dict(gaps), totals=totals, ranges=self.ranges)
            record = record.with_glitches(self.findings.glitches)
        if (lineup := self.table.lineup) is not None:
            record = replace(record, alignment=lineup.remembered())
        if record.n_rows or allow_none:
            return record
        if not survey.n_seen:
            raise InputError(
                f"No row of {self.table.name} is left by the conditions and lags. Loosen them."
            )
        if survey.n_seen > survey.n_incomplete:
            raise InputError("All weights are zero. Give at least one row a weight above zero.")
        raise InputError(
            f"No row is usable: {record.notes()[0]} Leave out the columns that miss most."
        )


def glitch_policy(keep_glitches: bool) -> GlitchPolicy:
    """The policy for the user's ``keep_glitches``."""
    check_choice("keep_glitches", keep_glitches, (False, True))
    return "keep" if keep_glitches else "blank"


def design_of(
    table: Table,
    y: Any = None,
    inputs: str | Sequence[str] | None = None,
    weights: Any = None,
    exclude: Sequence[str] = (),
    on_glitches: GlitchPolicy = "blank",
    categories: bool = False,
    calendar: bool = False,
    needs_inputs: bool = True,
    as_categories: Sequence[str] = (),
) -> Design:
    """Work out the columns. ``y`` and ``weights`` are each names in the table, or values.

    With ``categories``, columns of text are inputs too, and the numbers ``as_categories`` are read
    as text. ``calendar`` adds the hour and the weekday. A model of the target's own past doesn't
    need inputs.
    """
    check_choice("calendar", calendar, (False, True))
    if table.named and (y is None or column_names(y)):  # values of y fix the rows as they are
        table = table.lined_up(fit_purpose(column_names(y), inputs, exclude))
        table = table.in_period() if weights is None or isinstance(weights, str) else table
    present, beside = table.names(), {}
    targets: list[str] = []
    if named := column_names(y):
        targets, flat = table.spelled(named), isinstance(y, str)
    elif y is not None:
        values = _columns(y, "y")
        flat = values.ndim == 1
        values = values.reshape(len(values), 1) if flat else values
        for name, column in zip(_target_names(y, values.shape[1], flat), values.T, strict=True):
            targets.append(_unused(name, [*present, *targets]))
            beside[targets[-1]] = column
    else:
        flat = True
    weight = None
    if isinstance(weights, str):
        weight = table.spelled([weights])[0]
    elif weights is not None:
        weight = _unused("sample_weight", [*present, *targets])
        beside[weight] = _weights(weights, table := table.counted())
    taken = [*targets, *([] if weight is None else [weight])]
    as_categories = table.spelled(as_categories) if as_categories else ()
    text = text_columns(table, as_categories) if categories and table.named else []
    chosen, set_aside = _choose_inputs(table, inputs, taken, exclude, text)
    needs_inputs = needs_inputs and not calendar
    if needs_inputs:
        require_inputs(chosen, set_aside, table)
    clock = None
    if table.named:
        chosen, set_aside, clock = _without_clocks(
            table, chosen, set_aside, [*taken, *exclude], inputs is None, needs_inputs
        )
    for target in set(targets).intersection(chosen):
        raise InputError(f"{target!r} is both the target and an input. Take it out of the inputs.")
    for name in as_categories:
        if name not in chosen or name not in text:
            raise InputError(
                f"{name!r} can't be a category, since it isn't an input of numbers or text. "
                "Name it in --inputs, or take it out of --categories."
            )
    selection = Selection(tuple(chosen), tuple(targets), weight)
    if calendar:
        # The clock may have been excluded as an input, or be one.
        timed = calendar_of(table, clock or table.find_clock(taken), taken)
        selection = replace(selection, inputs=(*chosen, timed.hour, timed.weekday), calendar=timed)
    table = table.beside(beside) if beside else table
    if (text := [name for name in text if name in chosen]) or calendar:
        selection, reasons = with_levels(table, selection, text, inputs is None, as_categories)
        require_inputs(selection.inputs, set_aside := set_aside | reasons, table)
    return Design(
        table,
        selection,
        flat,
        inputs is None and table.named,
        set_aside,
        clock=clock,
        on_glitches=on_glitches,
    )


def fit_purpose(
    targets: Sequence[str], inputs: str | Sequence[str] | None = None, exclude: Sequence[str] = ()
) -> Purpose:
    """What a fit asks of tags: a row for each value of the target or, without one, even rows."""
    chosen = None if inputs is None else tuple(map(str, column_names(inputs) or inputs))
    rows: Literal["references", "even"] = "references" if targets else "even"
    return Purpose(tuple(targets), chosen, tuple(exclude), rows, fits=True)


def _without_clocks(
    table: Table,
    chosen: list[str],
    set_aside: dict[str, str],
    taken: list[str],
    droppable: bool,
    needs_inputs: bool,
) -> tuple[list[str], dict[str, str], str | None]:
    """The inputs less times and row numbers, unless nothing else is left; and the clock."""
    spelled = [
        table.clocks.spelled(name)
        for name in taken
        if name in table.names() or table.clocks.has(name)
    ]
    roles = table.clocks.roles(spelled if droppable else [*spelled, *chosen])
    clock = table.clocks.best(roles)
    reasons = {name: role.value for name, role in roles.items()}
    reasons |= {} if clock is None else {clock: reasons.get(clock, Role.EPOCH.value)}
    sensors = [name for name in chosen if name not in reasons]
    if droppable and (sensors or not needs_inputs):
        set_aside = set_aside | {name: reasons[name] for name in chosen if name in reasons}
        chosen = sensors
    return chosen, set_aside, None if clock in (*chosen, *spelled) else clock


def _choose_inputs(
    table: Table,
    inputs: str | Sequence[str] | None,
    taken: Sequence[str],
    exclude: Sequence[str],
    text: Sequence[str],
) -> tuple[list[str], dict[str, str]]:
    set_aside = {}
    if inputs is not None:
        chosen = table.spelled(
            [inputs] if isinstance(inputs, str) else [str(name) for name in inputs]
        )
        if len(set(chosen)) < len(chosen):
            twice = next(name for name in chosen if chosen.count(name) > 1)
            raise InputError(f"The input {twice!r} is listed twice. List it once.")
        left_out = table.spelled(exclude) if exclude else []
    elif not table.named:
        chosen, left_out = table.names(), list(set(taken).intersection(table.names()))
    else:
        schema = table.schema()
        if all(kind is Kind.EMPTY for _, kind in schema):
            raise InputError(f"{table.name} has a header but no rows. Pass data with some.")
        known = list(dict.fromkeys(name for name, _ in schema))
        left_out = [*taken, *(known[i] for i in locate(exclude, known, table.name))]
        chosen = [name for name, kind in schema if kind is Kind.NUMBER or name in text]
        set_aside = {
            n: kind.value
            for n, kind in schema
            if kind is not Kind.NUMBER and n not in (*text, *left_out)
        }
    if left_out:
        chosen = [name for name in chosen if name not in left_out]
    return chosen, set_aside


def require_inputs(inputs: Sequence[object], set_aside: dict[str, str], table: Table) -> None:
    """Raise the error for a table whose inputs were all set aside, if they were."""
    if not inputs:
        reasons = (
            " ".join(Record(0, set_aside=set_aside).notes())
            or f"Its columns: {listed(table.names())}."
        )
        raise InputError(
            f"{table.name} has no input left to fit on. {reasons} Pass varying numbers."
        )


def _columns(values: Any, name: str) -> Floats:
    array: Floats = as_numbers(values, name)
    if array.ndim not in (1, 2) or 0 in array.shape[1:]:
        raise InputError(f"{name} must have one or two dimensions, but its shape is {array.shape}.")
    return array


def _weights(weights: Any, table: Table) -> Floats:
    array: Floats = as_numbers(weights, "sample_weight")
    if array.ndim > 1:
        raise InputError(
            f"sample_weight must have one value a row, but its shape is {array.shape}."
        )
    return array if array.ndim else np.broadcast_to(array, table.n_rows)


def _target_names(y: Any, count: int, flat: bool) -> list[str]:
    names = [getattr(y, "name", None)] if flat else list(getattr(y, "columns", ()))
    if names and all(isinstance(name, str) and name for name in names):
        return list(map(str, names))
    return ["y"] if flat else [f"y{i}" for i in range(count)]


def _unused(name: str, taken: Iterable[str]) -> str:
    known = set(taken)
    while name in known:
        name += "_"
    return name


def _chained(
    transforms: Sequence[Callable[[Block], Block]], last: Callable[[Block], Summary], block: Block
) -> Summary:
    for transform in transforms:
        block = transform(block)
    return last(block)
