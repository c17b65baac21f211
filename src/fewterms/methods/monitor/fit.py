"""Fit a monitor to healthy recordings: a relation for each sensor, then the limits."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from fewterms.arrays import Ints
from fewterms.checks import check_number, check_whole
from fewterms.data.blocks import Block
from fewterms.data.glitches import Glitch
from fewterms.data.names import listed
from fewterms.errors import InputError, warn
from fewterms.fitting.design import Design
from fewterms.fitting.lags import with_lags
from fewterms.fitting.surveying import report, surveyed
from fewterms.formula.equation import Equation
from fewterms.methods.monitor.model import MAX_LAGS, MonitorModel
from fewterms.methods.monitor.search import MIN_ROWS, SensorSearch
from fewterms.solvers.alarms.glitches import glitches_in
from fewterms.solvers.alarms.limits import limits_for, patience_for
from fewterms.solvers.alarms.residuals import HeldOut
from fewterms.solvers.monomials.settings import PolynomialSettings, QuickSettings
from fewterms.summaries.survey import Surveyor, run_positions
from fewterms.threads import serial_blas

MAX_VARIABLES = 3000  # sensors times (lags + 1)

_CUBIC, _QUADRATIC = 40, 300  # the most variables for which these degrees are the default
_MOST_ROWS = 2**17
_MOST_VALUES = 2**24
_N_SAMPLED = 20  # stretches of a record that is longer than that
_MOST_REFITS = 2  # the largest glitches may hide smaller ones


@dataclass(frozen=True)
class MonitorSettings:
    """How to fit. `fewterms.Monitor` describes the fields."""

    false_alarm_rate: float = 0.01
    degree: int | None = None
    lags: int = 2
    max_terms: int = 12
    seed: int = 0

    def __post_init__(self) -> None:
        check_number("The false alarm rate", self.false_alarm_rate, 0, 0.5, ends=False)
        check_whole("The number of lags", self.lags, 0, MAX_LAGS)
        self.search(1)

    def search(self, n_variables: int) -> PolynomialSettings:
        """The settings of each relation's search, which must be within the limits."""
        if n_variables > MAX_VARIABLES:
            raise InputError(
                f"The sensors and their lags make {n_variables:,} variables, and the limit is "
                f"{MAX_VARIABLES:,}. Use fewer lags, or a monitor for each part of the plant."
            )
        usual = 1 + (n_variables <= _QUADRATIC) + (n_variables <= _CUBIC)
        degree = usual if self.degree is None else self.degree
        settings = QuickSettings(degree, self.max_terms, seed=self.seed)
        settings.count_candidates(n_variables)
        return settings


def fit_monitor(design: Design, settings: MonitorSettings, time: str | None = None) -> MonitorModel:
    """A monitor of the design's inputs. ``time`` names a column that shows gaps and joins."""
    lags = int(settings.lags)
    clocked = with_lags(design, 0, time)
    settings.search(len(clocked.selection.inputs) * (lags + 1))
    clocked, survey = surveyed(replace(clocked.prepared(), keeps_constants=True), Surveyor())
    sensors, selection = clocked.selection.inputs, with_lags(clocked, lags).selection
    search = settings.search(len(selection.inputs))
    rows = clocked.table.take(selection, _positions(clocked.table.n_rows, len(selection.inputs)))
    rows, rate = _with_past(rows, lags), float(settings.false_alarm_rate)
    with serial_blas():
        relations, held_out, glitches = _relations(rows, lags, search, design.on_glitches == "keep")
    _require_rows(sensors, [len(relation.known) for relation in held_out], "with a relation")
    if len(rows) * rate < 1:
        warn(
            f"{len(rows):,} healthy rows are too few to confirm a false alarm rate of {rate:g}, so "
            f"the limits assume Gaussian noise. Pass {1 / rate:,.0f} rows at the least."
        )
    limits, typical = limits_for(list(held_out), rate)
    record = replace(clocked.record(survey, allow_none=True), n_rows=len(rows))
    glitches += clocked.findings.glitches
    record = record.with_glitches(sorted(glitches, key=lambda glitch: glitch.first))
    return MonitorModel(
        sensors,
        design.table.named,
        lags,
        selection.time,
        selection.step,
        relations,
        limits,
        typical,
        np.array([patience_for(values) for values in rows.X.T[:: lags + 1]]),
        rate,
        settings.seed,
        report(record),
        time_found=selection.time_found,
        time_format=selection.time_format,
    )


def _positions(n_rows: int, n_variables: int) -> Ints:
    """All rows, or stretches of consecutive rows spread over a record too long to hold."""
    most = min(_MOST_ROWS, _MOST_VALUES // n_variables)
    if n_rows <= most:
        return np.arange(n_rows)
    return run_positions(n_rows, _N_SAMPLED, most // _N_SAMPLED)


def _with_past(rows: Block, lags: int) -> Block:
    """A copy of the rows that have all their lags, which must be enough for every sensor."""
    assert rows.history is not None
    rows = rows.rows(rows.history >= lags)
    if len(rows) < MIN_ROWS:
        raise InputError(
            f"A monitor needs at least {MIN_ROWS} healthy rows that follow {lags} others without a "
            f"break, and there are n_samples={len(rows)}. Pass more rows, or use fewer lags."
        )
    counts = (~np.isnan(rows.X[:, :: lags + 1])).sum(axis=0).tolist()
    _require_rows(rows.selection.inputs[:: lags + 1], counts, "with a value")
    return replace(rows, X=np.array(rows.X, order="F"))


def _require_rows(sensors: tuple[str, ...], counts: list[int], which: str) -> None:
    if few := [name for name, count in zip(sensors, counts, strict=True) if count < MIN_ROWS]:
        raise InputError(
            f"There are fewer than {MIN_ROWS} healthy rows {which} for {listed(few)}. "
            "Pass more rows, or leave out the sensors that miss most values."
        )


def _relations(
    rows: Block, lags: int, settings: PolynomialSettings, keep_glitches: bool
) -> tuple[tuple[Equation, ...], tuple[HeldOut, ...], list[Glitch]]:
    """Every sensor's relation, and the glitches that only a relation shows.

    Those would blind it, so they become NaN in ``rows`` and the search is repeated.
    """
    glitches: list[Glitch] = []
    for refits_left in range(0 if keep_glitches else _MOST_REFITS, -1, -1):
        search, fits = SensorSearch(rows.X.T, settings), []
        for target in range(0, rows.X.shape[1], lags + 1):
            relation = search.relation(target)
            equation = relation.equation(rows.selection.inputs[target])
            fits.append((equation, relation.held_out(equation, lags)))
        equations, held_out = zip(*fits, strict=True)
        if not refits_left or not (found := _blank_glitches(rows, lags, held_out)):
            break
        glitches += found
    return equations, held_out, glitches


def _blank_glitches(rows: Block, lags: int, held_out: Sequence[HeldOut]) -> list[Glitch]:
    """Make NaN of the values that are grossly off their relation, and list them."""
    glitches = []
    for sensor, relation in enumerate(held_out):
        target = sensor * (lags + 1)
        name, values = rows.selection.inputs[target], rows.X[:, target]
        found = glitches_in(values, relation.residuals)
        for value, position in zip(values[found], rows.positions[found].tolist(), strict=True):
            glitches.append(Glitch(name, float(value), position, position, count=1))
        for lag in range(lags + 1):
            rows.X[found[found + lag < len(rows)] + lag, target + lag] = np.nan
    return glitches
