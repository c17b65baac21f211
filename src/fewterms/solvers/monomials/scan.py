"""Rank every monomial by its alignment with a vector, without forming the monomials.

With a variable of ones in front, a monomial of degree at most d is a sorted list of d variables:
a left half times a right half, where the left's last variable is no later than the right's first.
Its inner product with v is then an entry of ``(Left * v) @ Right.T``, and its squared norm an
entry of the same product of squares. Both halves are built tile by tile, so memory is bounded.

What counts is a monomial's norm after projecting out a model. Downdating it would take a scan per
term of the model, and cancel most digits. Instead, a few random *probes* orthogonal to the model
can be scanned too: the mean square of a monomial's products with them estimates that norm, with
no cancellation, so single precision is enough. The ranking only proposes terms; what they are
worth is worked out exactly in `proposals`.
"""

from dataclasses import dataclass
from functools import lru_cache, partial
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from fewterms.arrays import Floats, Ints
from fewterms.solvers.monomials.terms import Term, count_candidates
from fewterms.threads import thread_map

Singles: TypeAlias = NDArray[np.float32]
Half: TypeAlias = NDArray[np.int32]

_SLAB_VALUES = 2**24  # of left halves, held at a time
_TILE_VALUES = 2**20  # of right halves, per thread
_KEPT_NORMS = 2**23  # up to this many candidates, norms serve every scan of the same rows
_WORTH_THREADS = 2**26  # candidates times rows


@dataclass(frozen=True)
class _Slab:
    """Some left halves: their variables, their values times each vector, and their squares."""

    start: int
    halves: Half
    weighted: Singles  # (halves, vectors, rows)
    squared: Singles


class Scanner:
    """Scans the monomials of ``variables``, ``(n_variables, n_rows)``, on rows times ``root``."""

    def __init__(self, variables: Singles, root: Floats, degree: int) -> None:
        n_variables, n_rows = variables.shape
        self._values = np.concatenate([np.ones((1, n_rows), dtype=np.float32), variables])
        self._root = root.astype(np.float32)
        left = _halves(n_variables, degree // 2)
        self._left = left[np.argsort(left[:, -1], kind="stable")]
        self._right = _halves(n_variables, degree - degree // 2)
        self._n_candidates = count_candidates(n_variables, degree)
        self._norms: dict[tuple[int, int], Singles] = {}
        # Narrow tiles waste less on pairs that are out of order; wide ones multiply faster.
        self._tile = max(16, min(max(128, len(self._right) // 16), _TILE_VALUES // n_rows))

    def best(self, vector: Floats, count: int, probes: Floats | None = None) -> list[Term]:
        """About ``count`` monomials that are most aligned with ``vector``, the best first."""
        vectors = vector[None] if probes is None else np.vstack([vector, probes])
        units = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)
        threaded = self._n_candidates * units.size > _WORTH_THREADS
        size = max(16, _SLAB_VALUES // units.size)
        found: list[tuple[Singles, Half]] = []
        for start in range(0, len(self._left), size):
            halves = self._left[start : start + size]
            values = self._product(halves) * self._root
            weighted = values[:, None] * units
            slab = _Slab(start, halves, weighted, np.square(values, out=values))
            first = np.searchsorted(self._right[:, 0], halves[0, -1])
            tiles = range(int(first), len(self._right), self._tile)
            scan_tile = partial(self._scan_tile, slab, count)
            found.extend((thread_map if threaded else map)(scan_tile, tiles))
        gains, terms = (np.concatenate(part) for part in zip(*found, strict=True))
        return [tuple(v - 1 for v in term if v) for term in terms[top(gains, count)].tolist()]

    def _scan_tile(self, slab: _Slab, count: int, start: int) -> tuple[Singles, Half]:
        """The best partner in the slab for each right half of a tile, and the best of those."""
        right = self._right[start : start + self._tile]
        n_left = int(np.searchsorted(slab.halves[:, -1], right[-1, 0], side="right"))
        values = self._product(right)
        products = values @ slab.weighted[:n_left].reshape(-1, values.shape[1]).T
        squares = np.square(products, out=products).reshape(len(right), n_left, -1)
        probed = squares.shape[2] > 1
        norms = None if probed else self._norms.get((slab.start, start))
        if norms is None:
            if probed:
                norms = np.einsum("ijk->ij", squares[:, :, 1:])
            else:
                norms = np.square(values, out=values) @ slab.squared[:n_left].T
            norms[(norms < 1e-30) | (slab.halves[:n_left, -1] > right[:, :1])] = np.inf
            if not probed and self._n_candidates <= _KEPT_NORMS:
                self._norms[slab.start, start] = norms
        gains = squares[:, :, 0] / norms
        partners = gains.argmax(axis=1)
        best = gains[np.arange(len(right)), partners]
        kept = top(best, count)
        kept = kept[best[kept] > 0]
        return best[kept], np.hstack([slab.halves[partners[kept]], right[kept]])

    def _product(self, halves: Half) -> Singles:
        values: Singles = self._values[halves[:, 0]]
        for factor in halves.T[1:]:
            values *= self._values[factor]
        return values


def top(scores: NDArray[np.floating], count: int) -> Ints:
    """Positions of the ``count`` highest scores, the highest first."""
    if len(scores) <= count:
        return np.argsort(-scores, kind="stable")
    kept = np.argpartition(-scores, count)[:count]
    return kept[np.lexsort((kept, -scores[kept]))]


@lru_cache(maxsize=2)
def _halves(n_variables: int, degree: int) -> Half:
    """All sorted lists of ``degree`` indices from 0 (ones) to ``n_variables``, in lexical order."""
    if degree == 0:
        return np.zeros((1, 1), dtype=np.int32)
    indices = np.arange(n_variables + 1, dtype=np.int32)
    halves = indices[:, None]
    for _ in range(degree - 1):
        starts = np.searchsorted(halves[:, 0], indices)
        tails = np.concatenate([halves[start:] for start in starts])
        halves = np.column_stack([np.repeat(indices, len(halves) - starts), tails])
    return halves
