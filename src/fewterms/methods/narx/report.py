"""The report on a lagged model."""

from dataclasses import replace
from math import isfinite
from typing import Any

from fewterms.formula.assessment import COVERAGE
from fewterms.methods.narx.model import NarxModel
from fewterms.methods.narx.plots import run_free, step_responses
from fewterms.methods.polynomial.report import particulars
from fewterms.reporting.comparisons import no_spike_lost
from fewterms.reporting.formulas import formula_page
from fewterms.reporting.page import Chart, Grid, Page, Section
from fewterms.reporting.series import timeline
from fewterms.reporting.wording import counted, figure, percent
from fewterms.summaries.comparison import Comparison


def page(model: NarxModel, data: Any, test: Any, client: Any) -> Page:
    """The report on any formula, after the free run and the answers to a step."""
    own, n_terms = particulars(model), len(model.equations[0].terms)
    own = replace(own, name="Lagged", noun="dynamic formula", origins={})
    if model.sized_by_free_runs:
        caption = f"The errors are those of free runs, which chose {counted(n_terms, 'term')}."
        own = replace(own, charts={0: replace(own.charts[0], caption=caption)})
    shared = formula_page(model, own, data, test, client)
    sections = [*_responses(model), *_filters(model)]
    if not model.feeds_back:
        return replace(shared, sections=[*sections, *shared.sections])
    one_step = [
        replace(each, title=f"{each.title}, one step ahead")
        for each in shared.sections[: 1 + (test is not None)]
    ]
    sections += [*one_step, *shared.sections[len(one_step) :]]
    run, diverged = run_free(model, data if test is None else test)
    diverged = diverged or not run.n_rows
    tiles = _tiles(model, None if test is None else run, diverged)
    tiles += [(value, f"{label}, one step ahead") for value, label in shared.tiles[:1]]
    return replace(
        shared,
        finding=_finding(model, None if test is None else run, diverged),
        tiles=tiles,
        sections=[_free_run(model, run, diverged, test is not None), *sections],
    )


def _finding(model: NarxModel, tested: Comparison | None, diverged: bool) -> str:
    target, spread, runs = model.targets[0], model.equations[0].spread, model.held_out_runs
    if model.unstable:
        return (
            f"The plant is unstable or chaotic, so the formula predicts {target} only one step "
            "ahead. No free run can follow it."
        )
    rmse = model.free_run_rmse if runs is None else runs.rmse
    if diverged or rmse is None:
        return f"Running free, the formula diverges. It predicts {target} only one step ahead."
    where = "the rows fitted" if runs is None else counted(runs.n_rows, "held-out row")
    if rmse >= spread:
        claim = f"does no better than the mean of {target} on {where}"
    else:
        explained = percent(1 - (rmse / spread) ** 2)
        claim = f"explains {explained} of the variation in {target} on {where}"
    if tested is not None:
        rows = counted(tested.n_rows, "test row")
        claim += f". On {rows} its typical error is {figure(tested.rmse)}"
    return f"Running free, the formula {claim}."


def _tiles(model: NarxModel, tested: Comparison | None, diverged: bool) -> list[tuple[str, str]]:
    tiles, running = [], "typical error (RMSE) running free"
    if (runs := model.held_out_runs) is not None:
        tiles.append((figure(runs.rmse), f"{running}, on {counted(runs.n_rows, 'held-out row')}"))
    if tested is not None and not diverged:
        tiles.append((figure(tested.rmse), f"{running}, on {counted(tested.n_rows, 'test row')}"))
    if isfinite(half_width := model.free_run_half_width(COVERAGE)):
        tiles.append((f"±{figure(half_width)}", f"band that holds {COVERAGE:.0%} of a free run"))
    return tiles


def _free_run(model: NarxModel, run: Comparison, diverged: bool, on_test: bool) -> Section:
    text = (
        "The model is fed its own output, as in a simulation, on the "
        f"{'test data' if on_test else 'rows fitted'}. "
    )
    if diverged:
        text += f"It diverges after {counted(run.n_rows, 'row')}, so don't simulate with it."
    else:
        text += f"Over {counted(run.n_rows, 'row')} the typical error is {figure(run.rmse)}."
    caption = "Errors can build up here." + no_spike_lost(run.envelope.bins)
    drawn = timeline(run, model.free_run_half_width(COVERAGE))
    return Section("Running free", text, [Chart("The free run", caption, drawn)])


def _responses(model: NarxModel) -> list[Section]:
    header, rows = model.response_table(figure)
    if not rows:
        return []
    grid = Grid("Gain and delay", f"Times are in {model.clock_unit}.", header, rows)
    caption = "Blue is the model. Dashed is the first-order plant with the figures in the table."
    chart = Chart(
        "Step responses", caption, step_responses(model), step_responses(model, columns=2)
    )
    text = (
        f"The plant is at rest with each input at its median, and then one input steps. The gain "
        f"is the lasting change in {model.targets[0]} for each unit of that step."
    )
    return [Section("After a step", text, [chart, grid])]


def _filters(model: NarxModel) -> list[Section]:
    """The equation counts rows, which a reader with a clock wants to see as times."""
    step, read = model.step, [(i, model.filters[i].tau) for i in model.used if model.filters]
    rows = [
        [model.names[i], figure(tau * step), figure(model.lags[i] * step)]
        for i, tau in read
        if tau and step
    ]
    if not rows:
        return []
    text = f"The equation counts in rows, and a row is {figure(step)} {model.clock_unit}."
    header = ["Filter", "Time constant", "Lag"]
    return [Section("Filters", text, [Grid(f"In {model.clock_unit}", "", header, rows)])]
