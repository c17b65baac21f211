"""How strongly the rows speak for each of some nested models, when the noise may drift.

Residuals of real plants are autocorrelated, and slow sensors fit slow noise by chance. So residuals
are split into octaves of time scale (Haar wavelets), each with a variance of its own, and two
models are compared by that likelihood. Explaining a few slow wiggles then counts as the few
observations that it is. Only the slowest octaves up to the best cut count, because noise on the
inputs makes a true term look harmful at the fastest ones. For white residuals this is the usual
likelihood ratio.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from scipy.linalg import lapack

from fewterms.arrays import Floats, Ints
from fewterms.held_out import N_STRETCHES

_OCTAVE_COST = 2.0  # twice the log-likelihood that an octave must gain to have its own variance


def evidence_between(residuals: Floats, basis: Floats, floor: float) -> Floats:
    """Twice the log-likelihood by which model j beats model i, at ``[i, j]``.

    Model k has the first k + 1 rows of the orthonormal ``basis``, and the residual in row k.
    ``floor`` is the sum of squares that rounding leaves.
    """
    size, n_rows = residuals.shape
    (counts, energies), (_, of_terms) = octaves(residuals), octaves(basis[:size])
    # Slow terms use up the few degrees of freedom that the slow octaves have.
    free = np.maximum(counts - of_terms.cumsum(axis=0), 1e-3)
    variances = energies / free + floor / n_rows
    ratios = variances / variances[:, -1:]
    colour = np.minimum(free * (ratios - 1 - np.log(ratios)), _OCTAVE_COST).sum(axis=1)
    logs = np.log(variances)
    gains: Floats = (free * (logs[:, None] - logs)).cumsum(axis=2).max(axis=2)
    gains += colour[:, None] - colour
    return gains


def unbeaten_size(evidence: Floats, costs: Floats) -> int:
    """The smallest size that no larger one beats by more than its further terms cost."""
    spent = np.append(0, costs.cumsum())
    return int(np.argmin(np.triu(evidence > spent - spent[:, None], 1).any(axis=1)))


def stretch_errors(basis: Floats, residuals: Floats) -> Floats:
    """Sums of squared errors, ``(sizes, stretches)``, when each is predicted from the others.

    They are corrections to the fits on all rows. The ``residuals`` are those of the largest sizes.
    """
    size, n_rows = basis.shape
    # The small ridge lets a term that varies in one stretch alone keep its coefficient.
    whole = np.eye(size) * (1 + 1e-9)
    parts = []
    for start, stop in pairwise(k * n_rows // N_STRETCHES for k in range(N_STRETCHES + 1)):
        left_out, residual = basis[:, start:stop], residuals[:, start:stop]
        inverse = lapack.dtrtri(lapack.dpotrf(whole - left_out @ left_out.T)[0])[0]
        parts.append((inverse, residual @ left_out.T, np.vecdot(residual, residual)))
    inverses, aligned, fitted = map(np.array, zip(*parts, strict=True))
    whitened = aligned @ inverses * np.tri(len(residuals), size, size - len(residuals))
    shifts = whitened @ inverses.mT  # of the coefficients, when the stretch is left out
    # The square of `residual + shifts @ left_out` multiplies out to this, since the Gram matrices
    # of the stretch and of the other rows add up to the identity.
    errors: Floats = fitted + np.vecdot(whitened, whitened) + np.vecdot(shifts, shifts)
    return errors.T


def octaves(residuals: Floats) -> tuple[Floats, Floats]:
    """The degrees of freedom in each octave, slowest first, and each residual's energy there."""
    blocks = _blocks(residuals.shape[1])
    sums = residuals.take(blocks.members[0], axis=1)
    for members, present in zip(blocks.members[1:], blocks.present[1:], strict=True):
        sums += residuals.take(members, axis=1) * present
    energies = [np.vecdot(residuals, residuals)]
    for shares in blocks.shares:
        while sums.shape[1] > len(shares):
            sums = sums[:, ::2] + sums[:, 1::2]
        energies.append(np.square(sums) @ shares)
    levels = np.array(energies[::-1])
    return blocks.counts, np.maximum(levels[1:] - levels[:-1], 1e-14 * levels[-1]).T


@dataclass(frozen=True)
class _Blocks:
    """Rows cut into 1, 4, 8, 16, ... blocks, each of which is a pair of the next level's."""

    counts: Floats  # the degrees of freedom of each octave, slowest first
    shares: list[Floats]  # one over the blocks' lengths, by level, the shortest blocks first
    members: Ints  # the first row of each shortest block, then the second, and so on
    present: Floats  # 0 where a block is too short to have that member


@lru_cache(maxsize=8)
def _blocks(n_rows: int) -> _Blocks:
    n_blocks = [1, *(2**level for level in range(2, n_rows.bit_length() - 1))]
    edges = [np.arange(count + 1) * n_rows // count for count in n_blocks[::-1]]
    members = edges[0][:-1] + np.arange(-(-n_rows // n_blocks[-1]))[:, None]
    return _Blocks(
        counts=np.diff([*n_blocks, float(n_rows)]),
        shares=[1 / np.diff(own) for own in edges],
        members=members.clip(max=n_rows - 1),
        present=(members < edges[0][1:]).astype(float),
    )
