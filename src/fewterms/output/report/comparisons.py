"""The evidence on any series of predictions: two plots, and the rows that they miss most."""

import numpy as np

from fewterms.output.plots import series
from fewterms.output.report.page import Chart, Grid
from fewterms.output.report.wording import figure
from fewterms.summaries.comparison import Comparison
from fewterms.summaries.envelope import Bins

_N_LISTED = 8


def compared(comparison: Comparison, half_width: float = np.nan) -> list[Chart | Grid]:
    """Measured against predicted, the largest errors, and the residuals over time."""
    return [
        Chart(
            "Measured against predicted",
            "Perfect predictions would lie on the line.",
            series.parity(comparison),
        ),
        _largest_errors(comparison),
        Chart(
            "Residuals over time",
            "A drift or a step in the residual is a change that the model doesn't know of."
            + no_spike_lost(comparison.envelope.bins),
            series.timeline(comparison, half_width),
        ),
    ]


def no_spike_lost(bins: Bins) -> str:
    """A sentence to add to a caption, where one point of a plot stands for several rows."""
    text = f" Every {bins.width:,} rows are drawn from lowest to highest, so no spike is hidden."
    return text if bins.width > 1 else ""


def _largest_errors(comparison: Comparison) -> Grid:
    worst, stamps = comparison.worst, comparison.worst_stamps
    errors = np.abs(worst.measured - worst.predicted)[:_N_LISTED]
    # Enough digits for the two values to differ, however far from zero they are.
    ratio = np.abs(worst.measured).max() / (errors.min() or np.inf)
    digits = int(np.clip(np.log10(max(ratio, 1)) + 3, 4, 10))
    rows = [
        [stamps.get(row, f"Row {row + 1:,}"), figure(measured, digits), figure(predicted, digits)]
        for row, measured, predicted in zip(
            worst.positions[:_N_LISTED].tolist(), worst.measured, worst.predicted, strict=False
        )
    ]
    header = ["When" if stamps else "Where", "Measured", "Predicted"]
    return Grid.of("The largest errors", "The rows to look up first.", header, rows)
