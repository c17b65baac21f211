"""``fewterms simulate``."""

from typing import Annotated

from typer import Option

from fewterms.cli.options import TableOut


def simulate(
    out: TableOut = None,
    rows: Annotated[
        int, Option(metavar="N", help="Rows of the engine log, one a second.")
    ] = 20_000,
    cycles: Annotated[
        int | None, Option(metavar="N", help="Write this many regeneration cycles instead.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another seed gives another log.")] = 0,
) -> None:
    """Write a simulated engine's log, to try the others on."""
    from fewterms.cli.printing import tell
    from fewterms.cli.results import write_table
    from fewterms.simulated.engine import NOX_LAW, simulate_engine

    if cycles is None:
        write_table([list(simulate_engine(rows, seed).items())], out)
        tell(f"This data is simulated, from the law {NOX_LAW}")
    else:
        from fewterms.simulated.regeneration import simulate_regeneration

        write_table([list(simulate_regeneration(cycles, seed).items())], out)
        tell("This data is simulated.")
