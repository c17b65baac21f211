"""The report's plots, each as a function that returns a matplotlib ``Figure``.

They take a model or a fitted estimator, and leave pyplot's state alone. See docs/report.md.
"""

from fewterms.output.plots.curves import (
    coefficient_surfaces,
    contributions,
    predicted_curves,
    regularisation_path,
    sensor_ranking,
    sensor_runs,
)
from fewterms.output.plots.formulas import (
    error_against_penalty,
    error_against_size,
    free_run,
    measured_against_predicted,
    residuals_over_time,
    term_shares,
)
from fewterms.output.plots.graphs import link_matrix, network, unusual_rows
from fewterms.output.plots.monitors import alarm_timeline
from fewterms.output.plots.trackers import tracking

__all__ = [
    "alarm_timeline",
    "coefficient_surfaces",
    "contributions",
    "error_against_penalty",
    "error_against_size",
    "free_run",
    "link_matrix",
    "measured_against_predicted",
    "network",
    "predicted_curves",
    "regularisation_path",
    "residuals_over_time",
    "sensor_ranking",
    "sensor_runs",
    "term_shares",
    "tracking",
    "unusual_rows",
]
