"""Standard errors of a ridge fit that allow for autocorrelation, from its one pass.

An estimate's error is a sum over the rows of the residual times the row's *lever* on it. If the two
have autocorrelations r and s, the classical variance grows by the factor ``sum(r[k] * s[k])`` over
all lags k (Bartlett). The coefficients aren't known during the pass, so the autocorrelations come
from two samples. One has a row from each of many equal stretches, and shows what stretches share.
The other has whole stretches, and shows what rows share within one.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from fewterms.arrays import TINY, Floats, Ints
from fewterms.data.blocks import Block, stacked
from fewterms.fitting.least_squares import LeastSquares, Solution
from fewterms.fitting.linear import ColumnSizes
from fewterms.solvers.autocorrelation import autocovariances, persists, variance_of_sum
from fewterms.summaries.moments import Moments, TriangularFactor

_FEWEST_RUNS = 2
_RUN_SHARE = 4  # the runs have about a quarter as many rows as the spread sample


@dataclass(frozen=True)
class ResidualSamples:
    """Usable rows ``spread`` over the record, and ``runs`` from multiples of ``length`` on."""

    spread: Block
    runs: Sequence[Block]
    length: int

    def usable(self) -> "ResidualSamples":
        """The same samples, made of rows that may have had gaps or no weight."""
        return ResidualSamples(
            self.spread.usable(), [run.usable() for run in self.runs], self.length
        )


def planned_runs(n_rows: int, n_spread: int, n_new: int | None = None) -> tuple[Ints | None, int]:
    """The rows and the length of runs that span the gaps between ``n_spread`` rows, if any.

    If only ``n_new`` of the rows are still to be read, the runs are among those.
    """
    if n_spread >= n_rows:
        return None, 1
    length = min(-(-n_rows // n_spread), n_spread // _FEWEST_RUNS)
    n_places = max((n_new or n_rows) // length, 1)
    count = min(max(n_spread // (_RUN_SHARE * length), _FEWEST_RUNS), n_places)
    starts = (2 * np.arange(count) + 1) * n_places // (2 * count) * length
    return (starts[:, None] + np.arange(length)).ravel(), length


@dataclass(frozen=True)
class StandardErrors:
    """Those of a solution, worked out when first asked for: they take as long as a small fit."""

    solution: Solution
    summary: Moments | TriangularFactor
    columns: ColumnSizes
    problem: LeastSquares
    n_rows: int
    samples: ResidualSamples

    def of_target(self, k: int) -> Floats:
        """The intercept's and the inputs', for errors whose variance is inverse to the weights."""
        return np.asarray(self._by_target[k])

    def _factor(self) -> Floats:
        rows = self.summary.factor().rows(self.problem.intercept)
        return rows[:, : len(self.solution.coefs)]

    @cached_property
    def _by_target(self) -> Floats:
        solution, columns, problem, n_rows = self.solution, self.columns, self.problem, self.n_rows
        samples = self.samples.usable()
        mean = columns.mean[: len(solution.coefs)] * problem.intercept
        assert solution.inverse is not None
        unit, n_parameters = solution.inverse.variances(problem.penalties, mean, self._factor)
        unit[0] += problem.intercept / columns.weight
        spare = n_rows - n_parameters - problem.intercept
        variances = (solution.squares / (spare if spare > 1e-6 else np.nan))[:, None] * unit

        fit = _Fit(solution, columns, problem.intercept)
        spread = samples.spread
        within: Floats | float = 1.0
        if samples.runs and len(spread) < n_rows:
            within = fit.inflation(stacked(samples.runs), samples.length)
        return np.sqrt(
            variances * (within + n_rows / max(len(spread), 1) * (fit.inflation(spread) - 1))
        )


@dataclass(frozen=True)
class _Fit:
    """A solution, with the sizes of the columns that gave it."""

    solution: Solution
    columns: ColumnSizes
    intercept: bool

    def inflation(self, rows: Block, length: int | None = None) -> Floats | float:
        """Bartlett's factor by target and estimate, which is 1 if all residuals look independent.

        With a ``length``, only the rows of one run are compared.
        """
        residuals = rows.Y - np.dot(rows.X, self.solution.coefs)
        residuals -= self.solution.intercepts
        if rows.weights is not None:
            residuals *= np.sqrt(rows.weights)[:, None]
        targets = [k for k in range(residuals.shape[1]) if persists(residuals[:, k])]
        if not targets:
            return 1.0
        levers = self._levers(rows)
        # Across long gaps, the chance autocorrelation of a white lever would count many times.
        slow = [j for j, lever in enumerate(levers) if length or persists(lever)]
        series = np.vstack([np.ones(len(rows)), residuals.T[targets], levers[slow]])
        series /= np.sqrt(np.vecdot(series, series) / len(rows))[:, None] + TINY
        grid = _by_run(series.astype(np.float32), rows.positions, length)  # which halves the time
        covariances = autocovariances(grid).sum(axis=1, dtype=np.float64)
        n_pairs = covariances[0].round()
        correlations = covariances[1:] / (covariances[1:, :1] + TINY)
        # Each correlation is tapered by the share of pairs at its lag, which must count only once.
        untapered = correlations[: len(targets)] * (n_pairs[0] / n_pairs.clip(min=1))
        inflation = np.ones((residuals.shape[1], len(levers)))
        for k, of_residual in zip(targets, untapered, strict=True):
            inflation[k, slow] = variance_of_sum(of_residual * correlations[len(targets) :])
        return inflation.clip(min=1)

    def _levers(self, rows: Block) -> Floats:
        """How far each row's weighted residual moves the intercept and each coefficient."""
        assert self.solution.inverse is not None
        root = self.solution.inverse.root
        mean = self.columns.mean[: len(root)] * self.intercept
        levers: Floats = (np.vstack([-mean @ root, root]) @ root.T) @ (rows.X - mean).T
        levers[0] += 1 / self.columns.weight
        return levers if rows.weights is None else levers * np.sqrt(rows.weights)


def _by_run(series: Any, positions: Ints, length: int | None) -> Any:
    """``(series, runs, length)``, with zeros for missing rows. No length means one run."""
    if length is None:
        return series[:, None]
    starts, run = np.unique(positions // length, return_inverse=True)
    grid = np.zeros((len(series), len(starts), length), series.dtype)
    grid[:, run, positions % length] = series
    return grid
