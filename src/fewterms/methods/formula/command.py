"""``fewterms fit``."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from fewterms.cli.options import Data, FittingOptions, Inputs, ReadingOptions, Seed, Target, Weights
from fewterms.errors import InputError

if TYPE_CHECKING:
    from fewterms.methods.polynomial.model import PolynomialModel


def fit(
    data: Data,
    target: Target,
    reading: ReadingOptions,
    fitting: FittingOptions,
    inputs: Inputs = None,
    degree: Annotated[int, Option(metavar="N", help="The most factors in a term.")] = 3,
    max_terms: Annotated[
        int | None, Option(metavar="N", help="Keep at most this many terms.")
    ] = None,
    shapes: Annotated[
        str,
        Option(
            metavar="auto|none|A,B",
            help="Of hinge, step, peak, abs, sign, power, log, exp; none gives a polynomial.",
        ),
    ] = "auto",
    increasing: Annotated[
        list[str] | None, Option(metavar="A,B", help="The prediction may only rise with these.")
    ] = None,
    decreasing: Annotated[
        list[str] | None, Option(metavar="A,B", help="The prediction may only fall with these.")
    ] = None,
    bounds: Annotated[
        str | None, Option(metavar="LOW,HIGH", help="Limit the prediction. Either may be empty.")
    ] = None,
    require: Annotated[
        list[str] | None, Option(metavar="A,B", help="Inputs that must appear in the formula.")
    ] = None,
    categories: Annotated[
        list[str] | None,
        Option(metavar="A,B", help="Columns of numbers that are codes, such as a recipe's."),
    ] = None,
    calendar: Annotated[
        bool, Option("--calendar", help="Add the clock's hour and weekday as inputs.")
    ] = False,
    loss: Annotated[
        str, Option(metavar="squared|huber", help="huber withstands spikes in the target.")
    ] = "squared",
    center: Annotated[bool, Option(help="Allow factors such as (T - 550).")] = True,
    lags: Annotated[
        str | None,
        Option(metavar="auto|N|A-B", help="Find a lagged model, or use the inputs at t to t-N."),
    ] = None,
    output_lags: Annotated[
        str | None,
        Option(metavar="auto|N|A-B", help="Use the target at t-1 to t-N; 0 for a soft sensor."),
    ] = None,
    tune_free_run: Annotated[
        bool | None, Option(help="Always, or never, tune a lagged model on its free run.")
    ] = None,
    weights: Weights = None,
    seed: Seed = 0,
) -> None:
    """Find a short formula for a column."""
    from fewterms.cli.columns import column_list, design_from
    from fewterms.cli.results import deliver
    from fewterms.cli.session import fitting_session
    from fewterms.cli.summary import summary, tested
    from fewterms.fitting.calendar_hint import calendar_hints
    from fewterms.kinds import part_of
    from fewterms.methods.formula.fit import fit_formula
    from fewterms.methods.formula.settings import FormulaSettings
    from fewterms.methods.narx.hint import lag_hints
    from fewterms.methods.polynomial.fit import fit_polynomial

    lagged = lags is not None or output_lags is not None
    constrained = bool(increasing or decreasing or bounds or require or categories or calendar)
    if tune_free_run is not None and not lagged:
        raise InputError("--tune-free-run is for a model of its own past. Add --output-lags.")
    if lagged and constrained:
        raise InputError(
            "--increasing, --decreasing, --bounds, --require, --categories and --calendar are for "
            "a formula without lags. Leave them out, or the lags."
        )
    with fitting_session(data, reading, fitting) as work:
        table = work.training(data, fitting, target)
        settings = FormulaSettings.of(
            shapes=column_list(shapes.lower(), ()),
            increasing=column_list(increasing, table.names()),
            decreasing=column_list(decreasing, table.names()),
            bounds=_pair(bounds),
            require=column_list(require, table.names()),
            degree=degree,
            max_terms=max_terms,
            center="auto" if center else False,
            loss=loss.lower(),
            seed=seed,
        )
        if lagged:
            from fewterms.methods.narx.fit import fit_narx
            from fewterms.methods.narx.fitting_command import scope_from, summary_of

            scope = scope_from(
                settings, lags, output_lags, column_list(shapes.lower(), ()), tune_free_run
            )
            design = design_from(table, inputs, fitting, target, weights, needs_inputs=False)
            model: PolynomialModel = (found := fit_narx(design, settings.for_polynomial(), scope))
            lines = summary_of(work, found, fitting)
        else:
            formula = constrained or bool(settings.shapes)
            design = design_from(
                table, inputs, fitting, target, weights, formula, calendar, as_categories=categories
            )
            design = design.prepared()  # so that the hints find the rows that the fit has loaded
            if formula:
                model = fit_formula(design, settings)
            else:
                model = fit_polynomial(design, settings.for_polynomial())
            accounts = part_of(model.kind, "summary").accounts(model)
            lines = summary(model, accounts, tested(work, model, fitting))
            for hint in calendar_hints(
                model, design.table, design.clock if formula else None
            ).values():
                lines += ["", hint]
            lines += lag_hints(model, design.table)
    deliver(model, fitting, lines, *work.sources(data, fitting))


def _pair(bounds: str | None) -> list[float | None] | None:
    """The two numbers of ``--bounds``."""
    if bounds is None:
        return None
    try:
        low, high = (float(end) if end.strip() else None for end in bounds.split(","))
    except ValueError:
        raise InputError(
            f"--bounds takes LOW,HIGH, such as 0,100, where either may be empty; got {bounds!r}."
        ) from None
    return [low, high]
