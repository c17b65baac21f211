"""What commands do around their own job: open the data, guard the outputs, deliver the result."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

from fewterms.cli.options import Fitting, Reading
from fewterms.cli.printing import show, tell
from fewterms.data.names import plain
from fewterms.data.overwriting import refuse_overwriting
from fewterms.data.partition import Kind
from fewterms.data.sources import Source, read
from fewterms.errors import InputError
from fewterms.models.files import save, to_json
from fewterms.summaries.table import Table
from fewterms.summaries.tasks import Progress, Runner
from fewterms.writing import replacing


@dataclass(frozen=True)
class Session:
    """A command's way to its data."""

    reading: Reading
    runner: Runner

    def source(self, data: Sequence[str]) -> Source:
        """The arguments as a source, with the reading options."""
        reading, items = self.reading, list[Any]()
        for item in data:
            if item.lower().startswith(("postgres", "sqlite:", "duckdb:")) and "://" in item:
                if reading.query is None:
                    raise InputError(
                        "A database URL needs --query, such as 'SELECT * FROM readings'."
                    )
                from fewterms.data.sql import sql

                items.append(
                    sql(item, reading.query, reading.partition_on, order_by=reading.order_by)
                )
            else:
                items.append(item)
        separator = "\t" if reading.separator in ("tab", "\\t") else reading.separator
        return read(
            items,
            where=reading.where or (),
            missing=reading.missing or (),
            separator=separator,
            decimal=reading.decimal,
            header_line=reading.header_line,
            sheet=reading.sheet,
        )

    def table(self, data: Sequence[str]) -> Table:
        """The arguments as an opened table."""
        if self.reading.query is not None and not all("://" in item for item in data):
            raise InputError("With --query, DATA is a database URL such as sqlite:///plant.db.")
        return Table.open(self.source(data), self.runner)


@contextmanager
def session(
    reading: Reading, reads: Iterable[str | None], writes: Iterable[str | None]
) -> Iterator[Session]:
    """Check the outputs before any work; then connect, and show progress on a terminal."""
    _guard([path for path in reads if path], [path for path in writes if path])
    with ExitStack() as stack:
        client = None
        if reading.scheduler is not None:
            from fewterms.summaries.cluster import connect

            client = stack.enter_context(connect(reading.scheduler))
        progress = stack.enter_context(_progress()) if sys.stderr.isatty() else None
        yield Session(reading, Runner(client, progress))


def fitting_session(
    data: Sequence[str], reading: Reading, fitting: Fitting
) -> AbstractContextManager[Session]:
    """`session`, for a command that fits."""
    return session(reading, [*data, *(fitting.test or ())], [fitting.out, fitting.report])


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
    return tuple(name for name, kind in table.pieces[0].partition.schema() if kind is Kind.DATE)[:1]


def deliver(model: Any, fitting: Fitting, summary: list[str], data: Any, test: Any = None) -> None:
    """Save the model, write its report on ``data``, and print its summary or its file."""
    if fitting.out:
        save(model, fitting.out)
    if fitting.report:
        from fewterms.output.report import report

        report(model, data, fitting.report, test=test)
    if fitting.json:
        sys.stdout.buffer.write(to_json(model))
        if fitting.test:
            show(summary, sys.stderr)
    else:
        show(summary)
    for what, path in (("model", fitting.out), ("report", fitting.report)):
        if path:
            sys.stdout.flush()
            tell(f"Wrote the {what} to {path}.")


def write_table(batches: Iterable[Sequence[tuple[str, Any]]], out: str | None) -> None:
    """Batches of named columns to a file, as Parquet if it is named so, or to standard output."""
    from fewterms.output.tables import write_csv, write_parquet

    batches = iter(batches)
    if (first := next(batches, None)) is None:
        raise InputError("The data has no rows, so there is nothing to write. Pass some.")
    batches = chain([first], batches)
    if out is None or out == "-":
        write_csv(batches, sys.stdout.buffer)
        return
    with replacing(out) as stream:
        (write_parquet if out.lower().endswith(".parquet") else write_csv)(batches, stream)


def _guard(reads: Sequence[str], writes: Sequence[str]) -> None:
    local = [Path(path).expanduser() for path in writes if "://" not in path and path != "-"]
    if len({path.resolve() for path in local}) < len(local):
        raise InputError(f"{local[0]} is named for two outputs. Give each its own file.")
    for path in local:
        if not path.resolve().parent.is_dir():
            raise InputError(
                f"Can't write {path}: there is no folder {path.parent}. Create it first."
            )
        refuse_overwriting(path, reads)


@contextmanager
def _progress() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bar

    with Bar(console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:
        task = bar.add_task("Starting", total=None)
        yield lambda stage, done, total: bar.update(
            task, description=stage, completed=done, total=total if total > 1 else None
        )
