"""The report on a tracker, run on rows that come after its history."""

from dataclasses import replace
from typing import Any

from fewterms.formula.equation import UNBOUNDED, Equation
from fewterms.formula.model import Formula
from fewterms.methods.tracker import plots
from fewterms.methods.tracker.model import TrackerModel
from fewterms.methods.tracker.plots import TrackingResult
from fewterms.reporting.comparisons import agreement, no_spike_lost
from fewterms.reporting.formula_plots import term_label
from fewterms.reporting.formulas import statement
from fewterms.reporting.page import Chart, Grid, Page, Section
from fewterms.reporting.wording import counted, figure, joined, left_out, percent

_MOST_TARGETS = 2


def page(model: TrackerModel, data: Any, test: Any, client: Any) -> Page:
    """What tracking gains on ``data``, and then on ``test``. Rows are read here, in order."""
    formula = model.formula
    shown = list(range(min(len(formula.targets), _MOST_TARGETS)))
    results, state = plots.results_on(model, data, shown)
    sections = [_tracking(model, result, "") for result in results]
    if test is not None:
        results, state = plots.results_on(model, test, shown, state)
        sections += [_tracking(model, result, " on the test data") for result in results]
    first, moved = results[0], model.equations(state)
    tracked, frozen = figure(first.tracked.rmse), figure(first.frozen.rmse)
    finding = (
        f"Tracking cuts the typical error in {first.tracked.target} from {frozen} to {tracked}."
    )
    if first.tracked.rmse > 0.95 * first.frozen.rmse:
        finding = (
            f"The frozen formula still holds: the typical error in {first.tracked.target} is "
            f"{frozen} without tracking, and {tracked} with it."
        )
    tiles = [
        (tracked, "typical error (RMSE), tracked"),
        (frozen, "typical error (RMSE), frozen"),
        (
            percent(_coverage(first)),
            f"of the references fall in the {model.coverage * 100:g}% band",
        ),
        (f"{first.tracked.n_rows:,}", "references"),
    ]
    grids = [_coefficients(formula.equations[k], moved[k], formula) for k in shown]
    text = (
        "The fitted terms stay, and each of their inputs gets a slope of its own. "
        "The equation above is the one after the last row."
    )
    if any(formula.equations[k].bounds != UNBOUNDED for k in shown):
        text += (
            " The tracker bounds the fitted formula before it adds these changes, so in rows on "
            "such a bound its prediction differs from that equation."
        )
    return Page(
        f"Tracked soft sensor for {joined(formula.targets)}",
        finding,
        tiles,
        [*sections, Section("How the coefficients moved", text, grids), left_out(formula.record)],
        [statement(moved[k], formula.names, formula.words) for k in shown],
    )


def _coverage(result: TrackingResult) -> float:
    return result.n_covered / result.tracked.n_rows


def _tracking(model: TrackerModel, result: TrackingResult, where: str) -> Section:
    tracked = result.tracked
    text = (
        "Each row is predicted from earlier references alone. At "
        f"{counted(tracked.n_rows, 'reference')} the typical error is {figure(tracked.rmse)}, "
        f"where the frozen formula has {figure(result.frozen.rmse)}, and the "
        f"{model.coverage * 100:g}% band covers {percent(_coverage(result))}."
    )
    caption = "Where the frozen formula's residual leaves zero, the plant has changed."
    chart = Chart(
        "Over time", caption + no_spike_lost(tracked.envelope.bins), plots.draw_tracking(result)
    )
    return Section(
        f"How well it follows {tracked.target}{where}", text, [chart, *agreement(tracked)]
    )


def _coefficients(fitted: Equation, moved: Equation, formula: Formula) -> Grid:
    names, words = formula.names, formula.words
    terms = ["Constant", *(term_label(fitted, i, names, words) for i in range(len(fitted.terms)))]
    before, after = ([figure(n, 5) for n in (e.intercept, *e.coefs)] for e in (fitted, moved))
    rows = zip(terms, before, after, strict=True)
    return replace(Grid(fitted.target, "", ["Term", "As fitted", "Now"], rows), wide=True)
