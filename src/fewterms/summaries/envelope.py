"""Series of any length as a few hundred bins, each with its extremes, so that no spike is lost."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from fewterms.arrays import Floats, Ints
from fewterms.data.blocks import Block

N_BINS = 500


@dataclass(frozen=True)
class Bins:
    """Equal stretches of a table's ``n_rows`` rows. Up to `N_BINS` rows each have their own."""

    n_rows: int
    unit: str = "row"  # what a row stands for

    @property
    def width(self) -> int:
        """Rows in a bin; the last may have fewer."""
        return max(-(-self.n_rows // N_BINS), 1)

    @property
    def edges(self) -> Ints:
        """The position of each bin's first row, and then the number of rows."""
        return np.append(np.arange(0, self.n_rows, self.width), self.n_rows)

    @property
    def middles(self) -> Floats:
        """The middle row of each bin, counting rows from 1."""
        return (self.edges[:-1] + self.edges[1:] + 1) / 2

    def __len__(self) -> int:
        return -(-self.n_rows // self.width)

    def split(self, positions: Ints) -> tuple[Ints, Ints]:
        """The bins that these ascending positions fall in, and where each begins among them."""
        which = positions // self.width
        starts = np.flatnonzero(np.diff(which, prepend=-1))
        return which[starts], starts

    def stamps(self, block: Block) -> dict[int, str]:
        """By position, the block's first label on the rows that open a bin."""
        return stamps_at(block, np.flatnonzero(block.positions % self.width == 0))


@dataclass(frozen=True)
class Envelope:
    """The lowest and highest value, ``(n_bins, n_series)``, or NaN; their sum, and their number.

    ``stamps`` holds the time of some rows, by position, as the table spells it.
    """

    bins: Bins
    low: Floats
    high: Floats
    sums: Floats
    counts: Floats
    stamps: Mapping[int, str]

    @classmethod
    def of(
        cls, bins: Bins, positions: Ints, values: Floats, stamps: Mapping[int, str] | None = None
    ) -> "Envelope":
        """Of ``values``, which has a row for each of the ascending positions."""
        low, high = np.full((2, len(bins), values.shape[1]), np.nan)
        sums, counts = np.zeros((2, *low.shape))
        if len(positions):
            (which, starts), known = bins.split(positions), ~np.isnan(values)
            low[which] = np.fmin.reduceat(values, starts)
            high[which] = np.fmax.reduceat(values, starts)
            sums[which] = np.add.reduceat(np.where(known, values, 0.0), starts)
            counts[which] = np.add.reduceat(known, starts, dtype=np.intp)
        return cls(bins, low, high, sums, counts, stamps or {})

    @classmethod
    def of_runs(cls, values: Floats, labels: Sequence[object]) -> "Envelope":
        """Of one value a run, stamped with the runs' labels."""
        bins = Bins(len(values), "run")
        stamps = {run: str(labels[run]) for run in bins.edges[:-1].tolist()}
        return cls.of(bins, np.arange(len(values)), values[:, None], stamps)

    def __add__(self, other: "Envelope") -> "Envelope":
        return Envelope(
            self.bins,
            np.fmin(self.low, other.low),
            np.fmax(self.high, other.high),
            self.sums + other.sums,
            self.counts + other.counts,
            {**self.stamps, **other.stamps},
        )

    @property
    def mean(self) -> Floats:
        """Of each bin and series; NaN where there is no value."""
        return self.sums / np.where(self.counts > 0, self.counts, np.nan)


def stamps_at(block: Block, rows: Ints) -> dict[int, str]:
    """By position, the block's first label on these of its rows, where they have one."""
    if not block.labels or not len(rows):
        return {}
    labels = zip(block.positions[rows].tolist(), block.labels[0].take(rows), strict=True)
    return {position: str(label).strip() for position, label in labels if label.is_valid}
