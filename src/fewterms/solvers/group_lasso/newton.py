"""Newton's method on the coefficients that aren't zero, for when sweeps are slow.

There the objective is smooth. With ``mu_g = l2_g / |B_g|`` and ``u_g = sqrt(mu_g) B_g / |B_g|``,
its Hessian is ``gram + diag(mu)`` for each output, less ``u_g u_g.T`` for each group. So Woodbury's
formula needs one inverse of the size of the Gram matrix, or with l1 one for each output.
"""

from dataclasses import dataclass

import numpy as np

from fewterms.arrays import TINY, Bools, Floats, Ints

_DAMPING = 1e-12  # of the diagonal
_MOST_STEPS = 8


@dataclass(frozen=True)
class Restricted:
    """The problem on some groups. ``owners`` is each row's group, and ``l2`` is by group."""

    gram: Floats
    starts: Ints
    owners: Ints
    l1: float
    l2: Floats

    def by_group(self, values: Floats) -> Floats:
        """The sum of each group's entries."""
        return np.add.reduceat(values.sum(axis=1), self.starts)

    def penalty(self, B: Floats) -> float:
        """Both penalties, with alpha."""
        return float(self.l1 * abs(B).sum() + self.l2 @ np.sqrt(self.by_group(B * B)))


def newton(problem: Restricted, B: Floats, gradient: Floats) -> tuple[Floats, int]:
    """Step until no more coefficients drop out. Returns a point no worse, and the steps taken."""
    for count in range(1, _MOST_STEPS + 1):
        try:
            better = _search(problem, B, gradient, _direction(problem, B, gradient))
        except np.linalg.LinAlgError:
            break
        if np.count_nonzero(better) == np.count_nonzero(B):
            return better, count
        B, gradient = better, gradient - problem.gram @ (better - B)
    return B, count


def _direction(problem: Restricted, B: Floats, gradient: Floats) -> Floats:
    norms = np.sqrt(problem.by_group(B * B))[problem.owners, None]
    live = B != 0 if problem.l1 else norms > 0
    norms[norms == 0] = 1.0
    mu = problem.l2[problem.owners, None] / norms
    inverses, u = _inverses(problem.gram, mu[:, 0], live), np.sqrt(mu) * B / norms

    def solve(V: Floats) -> Floats:
        return (inverses @ V.T[:, :, None])[:, :, 0].T

    plain = solve(gradient - mu * B - problem.l1 * np.sign(B))
    if len(inverses) == 1:
        coupling = inverses[0] * (u @ u.T)
    else:
        coupling = np.einsum("kij,ik,jk->ij", inverses, u, u)
    for axis in (0, 1):
        coupling = np.add.reduceat(coupling, problem.starts, axis=axis)
    capacitance = (1 + _DAMPING) * np.eye(len(coupling)) - coupling
    lengths = np.linalg.solve(capacitance, problem.by_group(u * plain))
    return plain + solve(u * lengths[problem.owners, None])


def _inverses(gram: Floats, mu: Floats, live: Bools) -> Floats:
    """For each column of ``live``, the inverse of ``gram + diag(mu)`` on it, and zero elsewhere."""
    scales = live.T / np.sqrt(gram.diagonal() + mu + TINY)
    outer = scales[:, :, None] * scales[:, None, :]
    scaled, diagonal = gram * outer, np.arange(len(gram))
    scaled[:, diagonal, diagonal] = 1 + _DAMPING
    inverses: Floats = np.linalg.inv(scaled) * outer
    return inverses


def _search(problem: Restricted, B: Floats, gradient: Floats, direction: Floats) -> Floats:
    """The best of some ever shorter steps, in which whatever passes through zero stays there."""
    inward = -problem.by_group(B * direction) / (problem.by_group(B * B) + TINY)
    speeds = inward[problem.owners, None]  # a step of 1 / speed reaches zero
    if problem.l1:
        speeds = np.maximum(speeds, -direction / np.where(B == 0, np.inf, B))
    first = 1 / max(float(speeds.max()), 1.0)
    best, lowest = B, problem.penalty(B)
    for length in [*(0.5**i for i in range(12) if 0.5**i > first), first, first / 3, first / 10]:
        if length < first and best is not B:
            break
        trial = np.where(length * speeds >= 1 - 1e-12, 0.0, B + length * direction)
        step = trial - B
        value = problem.penalty(trial) + float(np.vdot(step, problem.gram @ step / 2 - gradient))
        if value < lowest:
            best, lowest = trial, value
    return best
