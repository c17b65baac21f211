"""How a formula does on other rows: its error, its bands' coverage, and the inputs that moved."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.blocks import Block
from fewterms.errors import InputError
from fewterms.models.formula import Formula

COVERAGE = 0.95
FAR_ABOVE = 1.5  # times the held-out error


@dataclass(frozen=True)
class Evaluation:
    """By target, the RMSE and the share of rows inside the `COVERAGE` band.

    ``moved`` names the inputs that are most to blame for the rows outside the fitted region.
    """

    n_rows: int
    rmse: Floats
    coverage: Floats
    outside_share: float
    moved: tuple[str, ...]
    degraded: bool

    def advice(self) -> str | None:
        """What to do about an error far above the held-out one."""
        if not self.degraded:
            return None
        cause = "The inputs are like those it was fitted on, so the plant itself has changed."
        if self.moved:
            cause = f"Inputs that moved: {', '.join(self.moved)}."
        return (
            f"The test error is far above the held-out error. {cause} "
            "To follow the plant from occasional reference values, use fewterms track."
        )


@dataclass(frozen=True)
class _Tally:
    n_rows: int
    squares: Floats
    covered: Floats
    outside: int
    blame: Floats

    def __add__(self, other: "_Tally") -> "_Tally":
        return _Tally(
            *(a + b for a, b in zip(vars(self).values(), vars(other).values(), strict=True))
        )


def evaluate(model: Formula, data: Any, client: Any = None) -> Evaluation:
    """Test the model on a source that holds its targets too."""
    selection = replace(model.selection, targets=model.targets)
    tally = model.open(data, client).reduce("Testing", selection, partial(_tally, model))
    if not tally.n_rows:
        raise InputError("No row of the test data has the target and every input. Pass other rows.")
    rmse, share = np.sqrt(tally.squares / tally.n_rows), tally.outside / tally.n_rows
    culprits = [i for i in np.argsort(-tally.blame)[:3] if tally.blame[i] > tally.blame.max() / 4]
    moved = tuple(model.names[model.used[i]] for i in culprits) if share > 0.03 else ()
    expected = np.fmax(
        model.assessment.get().held_out_rmse, [1e-9 * e.spread for e in model.equations]
    )
    degraded = bool((rmse > FAR_ABOVE * expected).any())
    return Evaluation(tally.n_rows, rmse, tally.covered / tally.n_rows, share, moved, degraded)


def _tally(model: Formula, block: Block) -> _Tally:
    block, assessment = block.usable(), model.assessment.get()
    errors = np.abs(block.Y - model.predict_block(block))
    outside = block.X[~model.valid_block(block)]
    covered = (errors <= assessment.half_widths(COVERAGE)).sum(axis=0)
    return _Tally(
        len(block),
        np.square(errors).sum(axis=0),
        covered,
        len(outside),
        assessment.region.blame(outside),
    )
