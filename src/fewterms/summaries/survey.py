"""The first pass of every fit: moments by stretch, what is missing, and a sample of the rows."""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from math import isfinite
from operator import add
from typing import Any

import numpy as np

from fewterms.arrays import Bools, Ints
from fewterms.data.blocks import Block, stacked
from fewterms.errors import too_large_to_square
from fewterms.summaries.moments import Moments

_GOLDEN_TURN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio


@dataclass(frozen=True)
class Survey:
    """Moments of the complete rows. ``missing`` counts values by `Selection.numbers`."""

    folds: Mapping[int, Moments]
    n_seen: int
    n_incomplete: int
    missing: Ints
    samples: tuple[Block, ...]
    runs: tuple[Block, ...] = ()

    def __add__(self, other: "Survey") -> "Survey":
        folds = dict(self.folds)
        for fold, moments in other.folds.items():
            folds[fold] = folds[fold] + moments if fold in folds else moments
        return Survey(
            folds,
            self.n_seen + other.n_seen,
            self.n_incomplete + other.n_incomplete,
            self.missing + other.missing,
            self.samples + other.samples,
            self.runs + other.runs,
        )

    def narrowed(self, inputs: list[int], n_inputs: int) -> "Survey":
        """The survey with only these of its inputs."""
        kept = [*inputs, *range(n_inputs, len(self.total.origin))]
        folds = {fold: moments.columns(kept) for fold, moments in self.folds.items()}
        missing = np.concatenate([self.missing[inputs], self.missing[n_inputs:]])
        samples = tuple(block.narrowed(inputs) for block in self.samples)
        runs = tuple(block.narrowed(inputs) for block in self.runs)
        return Survey(folds, self.n_seen, self.n_incomplete, missing, samples, runs)

    @cached_property
    def total(self) -> Moments:
        """The moments of all stretches together."""
        return reduce(add, self.folds.values())

    @property
    def sample(self) -> Block:
        """The sampled rows."""
        return stacked(self.samples)


@dataclass(frozen=True)
class Surveyor:
    """Surveys a block. Stretches end at ``cuts``; the rows at ``positions`` are kept."""

    cuts: Ints | None = None
    positions: Ints | None = None
    with_inputs: bool = True  # false leaves inputs out of the moments, where they are too many
    runs: Ints | None = None  # the positions of a second sample, which few blocks have rows of

    def __call__(self, block: Block) -> Survey:
        # The first rows of a recording aren't missing anything.
        whole, block = block, block.with_past()
        n_seen, missing = len(block), np.zeros(len(block.selection.numbers), dtype=np.intp)
        with np.errstate(all="ignore"):
            folds = self._folds(block)
            if not (self.with_inputs and _finite(folds)):
                gaps = block.missing()
                missing, block = gaps.sum(axis=0), block.rows(np.flatnonzero(~gaps.any(axis=1)))
                folds = self._folds(block)
                if not _finite(folds):
                    raise too_large_to_square(block.source)
        # Scattered rows are quicker to pick now that the moments have brought them into the cache.
        samples = () if self.positions is None else (whole.at(self.positions),)
        runs = () if self.runs is None else _rows_at(whole, self.runs)
        return Survey(folds, n_seen, n_seen - len(block), missing, samples, runs)

    def _folds(self, block: Block) -> dict[int, Moments]:
        if not self.with_inputs:
            block = replace(block, X=block.X[:, :0])
        if self.cuts is None or not len(block):
            return {0: Moments.of(block)}
        first, last = (bisect_right(self.cuts, block.positions[end]) for end in (0, -1))
        if first == last:
            return {first: Moments.of(block)}
        edges = [0, *np.searchsorted(block.positions, self.cuts[first:last]).tolist(), len(block)]
        stretches = (slice(a, b) for a, b in pairwise(edges))
        return {fold: Moments.of(block.rows(rows)) for fold, rows in enumerate(stretches, first)}


def spread_positions(n_rows: int, count: int, seed: int) -> Ints:
    """One random row from each of ``count`` equal stretches, or every row if there are no more."""
    if count >= n_rows:
        return np.arange(n_rows)
    edges = (np.arange(count + 1) * (n_rows / count)).astype(np.intp)
    jitter = np.random.default_rng([seed, count]).random(count)
    return np.minimum(edges[:-1] + (jitter * np.diff(edges)).astype(np.intp), n_rows - 1)


def run_positions(n_rows: int, n_runs: int, length: int) -> Ints:
    """The rows of ``n_runs`` runs of consecutive rows, from the record's start to its end."""
    starts = np.arange(n_runs) * (n_rows - length) // (n_runs - 1)
    return np.unique(starts[:, None] + np.arange(length))


def lots(positions: Ints, seed: int = 0) -> Any:
    """A number for each row. The rows with the lowest are spread evenly, in step with no period."""
    return (positions.astype(np.uint64) + np.uint64(seed % 2**32 << 32)) * _GOLDEN_TURN


def in_share(positions: Ints, share: float, seed: int = 0) -> Bools:
    """Which positions belong to an evenly spread share of all rows."""
    return np.asarray(lots(positions, seed) <= np.uint64(min(int(share * 2**64), 2**64 - 1)))


def lowest(keys: Any, count: int) -> Ints:
    """The indices of the ``count`` lowest keys, from the lowest up. Of equal ones, the first."""
    low = np.arange(len(keys))
    if len(keys) > count:
        low = np.flatnonzero(keys <= np.partition(keys, count)[count])
    return low[np.argsort(keys[low], kind="stable")[:count]]


def _rows_at(block: Block, positions: Ints) -> tuple[Block, ...]:
    first = bisect_left(positions, block.positions[0]) if len(block) else len(positions)
    has_any = first < len(positions) and positions[first] <= block.positions[-1]
    return (block.at(positions),) if has_any else ()


def _finite(folds: Mapping[int, Moments]) -> bool:
    return all(isfinite(sum(moments.matrix.diagonal().tolist())) for moments in folds.values())
