"""What a lagged model adds to the summary of ``fewterms fit``."""

from dataclasses import replace
from math import isnan

from fewterms.cli.printing import number, table
from fewterms.cli.summary import Account
from fewterms.formula.assessment import COVERAGE
from fewterms.methods.narx.evaluation import RunEvaluation
from fewterms.methods.narx.model import NarxModel
from fewterms.methods.polynomial import summary as polynomial
from fewterms.methods.polynomial.advice import cautions


def accounts(model: NarxModel, test: RunEvaluation | None = None) -> list[Account]:
    """That of its one target. With feedback, the free run comes first."""
    n_terms = len(model.equations[0].terms)
    origin = f"{n_terms} term{'s' * (n_terms != 1)}"
    error = "Free-run RMSE" if model.sized_by_free_runs else "RMSE"
    error = "One-step RMSE" if model.feeds_back and not model.sized_by_free_runs else error
    sizes = polynomial.size_table(model.evidence[0], n_terms, error)
    closing = [*cautions(model, 0), *_responses(model), "", *sizes]
    account = replace(polynomial.accounts(model)[0], origin=origin, closing=closing)
    if not model.feeds_back:
        return [account]
    lines = [*_on_training_rows(model), *([] if test is None else [_on_test_rows(model, test)])]
    heading = "One step ahead, from the measured past:"
    return [replace(account, leading=["", "Running free, on its own output:", *lines, "", heading])]


def _responses(model: NarxModel) -> list[str]:
    header, rows = model.response_table(number)
    if not rows:
        return []
    title = f"After a small step in one input, with times in {model.clock_unit}:"
    return ["", title, *table(header, rows)]


def _on_training_rows(model: NarxModel) -> list[str]:
    if model.unstable:
        return [
            "The plant is unstable or chaotic: any small error grows, so a free run can't follow "
            "it. The equation was chosen one step ahead. Use it so, or with its controller."
        ]
    if (runs := model.held_out_runs) is None:
        return ["It diverges, so use it only one step ahead."]
    spread = model.equations[0].spread
    return [
        f"RMSE {number(runs.rmse)} on {runs.n_rows:,} rows in held-out stretches, where the "
        f"target's standard deviation is {number(spread)}.",
        f"{COVERAGE:.0%} of those errors are within {number(model.free_run_half_width(COVERAGE))}.",
    ]


def _on_test_rows(model: NarxModel, test: RunEvaluation) -> str:
    if test.diverged:
        return f"It diverges after {test.n_rows:,} test rows."
    covers = f", of which the run's {COVERAGE:.0%} band covers {test.coverage:.1%}"
    has_band = not isnan(model.free_run_half_width(COVERAGE))
    return f"RMSE {number(test.rmse)} on {test.n_rows:,} test rows{covers * has_band}."
