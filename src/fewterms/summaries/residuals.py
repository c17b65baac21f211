"""What a fitted equation leaves over: for shares, percentiles and robust standard errors."""

from dataclasses import dataclass

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.data.blocks import Block
from fewterms.summaries.survey import in_share
from fewterms.threads import scratch


@dataclass(frozen=True)
class Residuals:
    """Sums over rows, with weights w, residuals r and the terms' values T."""

    magnitudes: Floats  # sum of w |T|
    squares: float  # sum of w r^2
    largest: float  # of |r|
    stretches: tuple[tuple[Ints, Floats], ...]  # which, and their sums of w r [1, T - mean]
    errors: tuple[Floats, ...]  # |r| on one row in a stride
    targets: tuple[Floats, ...]  # |y| on the same rows

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(
            self.magnitudes + other.magnitudes,
            self.squares + other.squares,
            max(self.largest, other.largest),
            self.stretches + other.stretches,
            self.errors + other.errors,
            self.targets + other.targets,
        )

    def scores(self) -> Floats:
        """The sums by stretch, ``(n_stretches, 1 + n_terms)``."""
        which, sums = (np.concatenate(part) for part in zip(*self.stretches, strict=True))
        scores: Floats = np.add.reduceat(sums, np.flatnonzero(np.diff(which, prepend=-1)))
        return scores


@dataclass(frozen=True)
class ResidualsOf:
    """Summarises a block whose inputs are the terms. ``mean`` is theirs, over all rows."""

    coefs: Floats
    intercept: float
    mean: Floats
    stretch_rows: int
    stride: int

    def __call__(self, block: Block) -> Residuals:
        block = block.usable()
        if not len(block):
            return Residuals(np.zeros(len(self.coefs)), 0.0, 0.0, (), (), ())
        terms, target = block.X.T, block.Y[:, 0]
        residuals = target - self.intercept - self.coefs @ terms
        weights = np.ones(len(block)) if block.weights is None else block.weights
        work = scratch((len(terms) + 1) * len(block)).reshape(-1, len(block))
        magnitudes = np.dot(np.abs(terms, out=work[1:]), weights)
        weighted = np.multiply(weights, residuals, out=work[0])
        np.multiply(terms, weighted, out=work[1:])
        first, last = block.positions[[0, -1]] // self.stretch_rows
        edges = np.arange(first, last + 1) * self.stretch_rows
        starts = np.unique(block.positions.searchsorted(edges))
        sums = np.add.reduceat(work, starts, axis=1).T
        sums[:, 1:] -= sums[:, :1] * self.mean
        errors = np.abs(residuals)
        kept = slice(None) if self.stride == 1 else in_share(block.positions, 1 / self.stride)
        return Residuals(
            magnitudes,
            float(weighted @ residuals),
            float(errors.max()),
            ((block.positions[starts] // self.stretch_rows, sums),),
            (errors[kept],),
            (np.abs(target[kept]),),
        )
