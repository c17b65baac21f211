"""A formula whose coefficients follow the plant, and the state that it carries between calls."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import isfinite
from typing import Any, ClassVar

import numpy as np

from fewterms.arrays import Bools, Floats
from fewterms.data.blocks import Block, Selection, refuse_infinity
from fewterms.data.memory import as_targets
from fewterms.data.names import plain
from fewterms.data.table import Table
from fewterms.errors import InputError
from fewterms.formula.equation import Equation, within
from fewterms.formula.model import Formula
from fewterms.formula.terms import inputs_of
from fewterms.integrity import expect, expect_numbers
from fewterms.methods.tracker.formula import TrackedFormula
from fewterms.methods.tracker.row_order import Bookmark, OrderedRows, with_clock
from fewterms.notebook import html_of
from fewterms.solvers.kalman.parts import (
    MOST_PACE,
    N_LEVELS,
    Belief,
    InputHabits,
    InputRepeats,
    KalmanFilter,
)


@dataclass(frozen=True, eq=False)
class TrackerState:
    """Where tracking stands, by target. ``tracker`` is the fingerprint of the one it belongs to."""

    kind: ClassVar[str] = "tracker_state"

    tracker: str
    beliefs: tuple[Belief, ...]
    n_rows: int = 0
    n_references: int = 0
    inputs: InputRepeats | None = None
    bookmark: Bookmark = field(default_factory=Bookmark)

    def check_parts(self) -> None:
        """Raise a ValueError unless the parts fit together."""
        for belief in self.beliefs:
            _check_belief(belief)
        if self.inputs is not None:
            expect_numbers(self.inputs.repeats, (self.inputs.repeats.size,), "repeats")
            expect_numbers(self.inputs.previous, self.inputs.repeats.shape, "inputs", gaps=True)

    def __str__(self) -> str:
        return f"Tracker state after {self.n_rows:,} rows and {self.n_references:,} references"

    def __repr__(self) -> str:
        return f"<{self}>"


@dataclass(frozen=True, eq=False)
class Tracked:
    """Each row's prediction and band, from earlier references alone, and the state after them.

    ``dead`` marks the rows in which an input of the formula is missing or dead, so that their
    references weren't learned from. ``valid`` marks the others whose inputs are like those fitted.
    """

    prediction: Floats
    lower: Floats
    upper: Floats
    state: TrackerState
    valid: Bools
    dead: Bools


@dataclass(frozen=True, eq=False, repr=False)
class TrackerModel:
    """A filter for each of the formula's targets, and its belief at the end of the history."""

    kind: ClassVar[str] = "tracker"

    formula: TrackedFormula
    filters: tuple[KalmanFilter, ...]
    beliefs: tuple[Belief, ...]
    coverage: float
    n_references: int
    habits: InputHabits | None = None
    bookmark: Bookmark = field(default_factory=Bookmark)

    def check_parts(self) -> None:
        """Raise a ValueError unless the parts fit together."""
        self.formula.check_parts()
        expect(0 < self.coverage < 1 and not self.formula.feeds_back, "settings")
        parts = zip(self.formula.equations, self.filters, self.beliefs, strict=True)
        for equation, filter, belief in parts:
            _check_belief(belief)
            dynamics, size, n_terms = filter.dynamics, len(belief.mean), len(equation.terms)
            expect(inputs_of(equation.terms) == equation.variables(), "terms")
            expect_numbers(filter.term_means, (n_terms,), "term means")
            expect_numbers(filter.basis, ((size - N_LEVELS) * n_terms,), "directions")
            expect_numbers(dynamics.drift, (size,), "drifts")
            positive = dynamics.noise > 0 and bool((dynamics.drift >= 0).all())
            expect(positive and 0 <= dynamics.decay < 1, "dynamics")
        for numbers in vars(self.habits).values() if self.habits else ():
            expect_numbers(numbers, (len(self.formula.used),), "habits of the inputs")

    @property
    def inputs(self) -> tuple[str, ...]:
        """The formula's inputs."""
        return self.formula.inputs

    @property
    def targets(self) -> tuple[str, ...]:
        """The formula's targets."""
        return self.formula.targets

    @property
    def selection(self) -> Selection:
        """What tracking reads: the inputs in use, and the references."""
        return replace(self.formula.selection, targets=self.targets)

    @cached_property
    def fingerprint(self) -> str:
        """Tells apart trackers whose states mean different things."""
        digest = hashlib.sha256()
        for equation, filter in zip(self.formula.equations, self.filters, strict=True):
            for numbers in (equation.intercept, equation.coefs, filter.term_means, filter.basis):
                digest.update(np.asarray(numbers, dtype="<f8").tobytes())
        return digest.hexdigest()[:16]

    def resumed(self, state: TrackerState | None) -> TrackerState:
        """The state, if it is this tracker's; for None, the one at the end of the history."""
        if state is None:
            return TrackerState(self.fingerprint, self.beliefs, bookmark=self.bookmark)
        if not isinstance(state, TrackerState):
            raise InputError(
                f"A {type(state).__name__} is not a tracker's state. Pass the state of an earlier "
                "result, or one that was saved from it."
            )
        sizes = [[len(belief.mean) for belief in whose.beliefs] for whose in (self, state)]
        other_inputs = state.inputs and len(state.inputs.repeats) != len(self.formula.used)
        if state.tracker != self.fingerprint or sizes[0] != sizes[1] or other_inputs:
            raise InputError(
                "The state belongs to another tracker. Use the same model and history as when it "
                "was made, or start again without it."
            )
        return state

    def track(
        self, X: Any, y: Any = None, state: TrackerState | None = None, *, client: Any = None
    ) -> Tracked:
        """Predict each row in turn, and then learn from its reference, unless that is NaN.

        ``y`` holds values or names columns. By default, it is the source's column of the target's
        name; where there is none, no row has a reference.
        """
        state = self.resumed(state)
        parts, flags = [np.empty((3, 0, len(self.filters)))], [np.empty((2, 0), bool)]
        table, selection = with_references(self.formula, self.formula.open(X, client), y)
        for _, tracked in self.follow(table, selection, state):
            parts.append(np.array([tracked.prediction, tracked.lower, tracked.upper]))
            flags.append(np.array([tracked.valid, tracked.dead]))
            state = tracked.state
        joined = np.concatenate(parts, axis=1)
        prediction, lower, upper = joined[..., 0] if self.formula.flat else joined
        valid, dead = np.concatenate(flags, axis=1)
        return Tracked(prediction, lower, upper, state, valid=valid, dead=dead)

    def follow(
        self, table: Table, selection: Selection, state: TrackerState
    ) -> Iterator[tuple[Block, Tracked]]:
        """Each block in order, and `track`'s result for it, with a column for each target."""
        resumes = bool(state.n_rows) or state.bookmark.strict
        selection = with_clock(table, selection, state.bookmark)
        rows = OrderedRows(table, selection, state.bookmark, resumes)
        for block, sensors, elapsed in rows:
            if not selection.targets:
                block = replace(block, Y=np.full((len(block), len(self.filters)), np.nan))
            tracked = self._tracked(block, sensors, elapsed, replace(state, bookmark=rows.bookmark))
            state = tracked.state
            yield block, tracked
        rows.warn_of_old_rows()

    def _tracked(
        self, block: Block, sensors: Floats, elapsed: Floats, state: TrackerState
    ) -> Tracked:
        from fewterms.solvers.kalman.dead_inputs import find_dead
        from fewterms.solvers.kalman.filter import run

        refuse_infinity(block.X, block.selection.inputs, block.source)
        refuse_infinity(block.Y, block.selection.targets, block.source)
        dead, inputs = np.zeros(block.X.shape, bool), state.inputs
        if self.habits is not None:
            inputs = inputs or InputRepeats.none(len(self.formula.used))
            dead, inputs = find_dead(self.habits, inputs, sensors)
        prediction, half_width, references = np.empty((3, *block.Y.shape))
        beliefs = list(state.beliefs)
        for k, filter in enumerate(self.filters):
            terms, frozen = self.formula.terms_and_prediction(k, block.X)
            spoiled = dead[:, self.formula.columns_of(k)].any(axis=1)
            references[:, k] = np.where(spoiled, np.nan, block.Y[:, k])
            prediction[:, k], half_width[:, k], beliefs[k] = run(
                filter, beliefs[k], terms, frozen, references[:, k], elapsed, self.coverage
            )
        state = replace(
            state,
            beliefs=tuple(beliefs),
            n_rows=state.n_rows + int((~np.isnan(prediction)).any(axis=1).sum()),
            n_references=state.n_references + int((~np.isnan(references + prediction)).sum()),
            inputs=inputs,
        )
        dead_rows = np.asarray((dead | np.isnan(block.X)).any(axis=1))
        return Tracked(
            prediction=within(prediction, self.formula.limits),
            lower=within(prediction - half_width, self.formula.limits),
            upper=within(prediction + half_width, self.formula.limits),
            state=state,
            valid=self.formula.valid_block(block) & ~dead_rows,
            dead=dead_rows,
        )

    def equations(self, state: TrackerState | None = None) -> tuple[Equation, ...]:
        """The equations with the coefficients of this state, less the passing disturbance.

        Their bounds are the user's. A fit's own don't hold a tracked prediction.
        """
        moved, bounds = [], self.formula.limits
        parts = zip(self.formula.equations, self.filters, self.resumed(state).beliefs, strict=True)
        for equation, filter, belief in parts:
            along = belief.mean[N_LEVELS:]
            change = along @ filter.basis.reshape(len(along), len(equation.terms))
            intercept = float(equation.intercept + belief.mean[1] - change @ filter.term_means)
            coefs = equation.coefs + change
            moved.append(replace(equation, coefs=coefs, intercept=intercept, bounds=bounds))
        return tuple(moved)

    def __str__(self) -> str:
        return "\n".join(self.formula.text_of(k, moved) for k, moved in enumerate(self.equations()))

    def __repr__(self) -> str:
        return f"<tracker: {self}>"

    def _repr_html_(self) -> str:
        about = f"Tracker after {self.n_references:,} references, with {self.coverage:.0%} bands"
        return html_of(about, str(self).splitlines())


def with_references(formula: Formula, table: Table, y: Any) -> tuple[Table, Selection]:
    """The table with ``y`` in it, and the selection of the formula's inputs and references."""
    if y is None:
        present = set(map(plain, table.names()))
        y = formula.targets if any(plain(name) in present for name in formula.targets) else ()
    names = [y] if isinstance(y, str) else y
    if not (isinstance(names, list | tuple) and all(isinstance(name, str) for name in names)):
        names = [f"y ({target})" for target in formula.targets]
        table = table.beside(as_targets(y, names))
    elif len(names) not in (0, len(formula.targets)):
        raise InputError(
            f"y has {len(names)} names, and the model has {len(formula.targets)} target(s). "
            "Name a column for each."
        )
    table = table.realigned(references=tuple(names) or formula.targets)
    return table, replace(formula.selection, targets=tuple(names))


def _check_belief(belief: Belief) -> None:
    size = max(len(belief.mean), N_LEVELS)
    expect_numbers(belief.mean, (size,), "means")
    expect_numbers(belief.trend, (size,), "trends")
    expect_numbers(belief.covariance, (size, size), "covariances")
    positive = belief.scale > 0 and belief.width > 0 and belief.least >= 0
    expect(positive and isfinite(belief.streak) and 0 <= belief.pace <= MOST_PACE, "adaptations")
