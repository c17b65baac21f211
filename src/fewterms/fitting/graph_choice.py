"""Choose a graph's penalty, and whether to refit, by the likelihood of held-out rows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from fewterms.arrays import Floats
from fewterms.fitting.folds import stretch_splits
from fewterms.solvers.graphical_lasso import selection
from fewterms.solvers.graphical_lasso.certificate import GraphFit
from fewterms.solvers.graphical_lasso.problem import Problem
from fewterms.solvers.graphical_lasso.selection import ROUGH_SWEEPS, ROUGH_TOL
from fewterms.solvers.graphical_lasso.solve import correlations, refit
from fewterms.summaries.moments import Moments
from fewterms.threads import thread_map

N_STRETCHES = 5
# In deviance. The likelihood alone takes hundreds of false edges for a slight gain.
_EDGE_PRICE = 0.5
_PATIENCE = 2  # penalties in a row that are worse than the best


@dataclass(frozen=True)
class _Trial:
    """A setting's mean number of edges, and its loss on each stretch."""

    alpha: float
    refits: bool
    n_edges: float
    losses: Floats


def choose_penalty(
    S: Floats, total: Moments, folds: Mapping[int, Moments], centred: bool, refits: bool | None
) -> tuple[float, bool]:
    """The sparsest setting within a standard error of the best. ``refits=None`` tries both."""
    alphas = selection.penalties(S, total.n_rows)
    kinds = (False, True) if refits is None else (refits,)
    paths = [
        _losses(train, test, total, centred, alphas, kinds)
        for _, train, test in stretch_splits(folds)
    ]
    if not paths:  # the complete rows all lie in one stretch
        return selection.choose(S, total.n_rows, bool(refits)).alpha, bool(refits)
    trials: list[_Trial] = []
    least, misses = np.inf, 0
    for alpha in alphas:
        counts, losses = np.array(list(thread_map(next, paths))).transpose(2, 1, 0)
        losses += _EDGE_PRICE * counts / total.n_rows
        trials += map(_Trial, [alpha] * len(kinds), kinds, counts.mean(axis=1), losses)
        loss = losses.mean(axis=1).min()
        # Above the noise, a worse loss only means that the next edges are weaker.
        noisy = alpha * np.sqrt(total.n_rows) < 3 or loss > least + 0.01 * len(S)
        least, misses = (loss, 0) if loss < least else (least, misses + noisy)
        if misses == _PATIENCE:
            break
    best = min(trials, key=lambda trial: trial.losses.mean())
    close = [trial for trial in trials if trial is best or _as_good(trial.losses, best.losses)]
    chosen = min(close, key=lambda trial: (round(trial.n_edges), trial.losses.mean()))
    return chosen.alpha, chosen.refits


def _as_good(losses: Floats, best: Floats) -> bool:
    if not np.isfinite(losses).all():
        return False
    worse = losses - best
    return bool(worse.mean() <= worse.std(ddof=1) / np.sqrt(len(worse)))


def _losses(
    train: Moments,
    test: Moments,
    total: Moments,
    centred: bool,
    alphas: list[float],
    kinds: tuple[bool, ...],
) -> Iterator[list[tuple[int, float]]]:
    """For each penalty and each kind of fit: the number of edges, and the held-out loss.

    Means and scales come from all rows, so that a sensor which is still in some stretches and
    moves in another doesn't decide the graph.
    """
    variances = total.products(centred).diagonal() / total.weight
    floor = np.diag(1e-12 * variances * train.weight)
    S = correlations(train.products(centred) + floor)[0]
    shift = test.mean - total.mean * centred
    held_out = test.matrix / test.weight + np.outer(shift, shift)
    judge = Problem.penalised(held_out / np.outer(variances**0.5, variances**0.5), 0.0)

    def judged(fit: GraphFit, refits: bool) -> tuple[int, float]:
        graph = (selection.candidates if refits else selection.edges_of)(fit.precision)
        if refits:
            if not selection.testable(graph, train.n_rows):
                return 0, np.inf
            graph = selection.pruned(S, train.n_rows, graph, strict=True)[0]
            fit = refit(S, graph, ROUGH_TOL, fit, ROUGH_SWEEPS)
        return int(graph.sum()) // 2, judge.objective(fit.precision)

    for fit in selection.path(S, alphas):
        yield [judged(fit, refits) for refits in kinds]
