"""Make a formula plainer at no real cost: simpler factors, and round numbers."""

from collections.abc import Iterator
from itertools import product
from typing import TypeAlias

import numpy as np
from msgspec.structs import replace

from fewterms.formula.factors.absolute import Absolute
from fewterms.formula.factors.centred import Centred
from fewterms.formula.factors.hinge import Hinge
from fewterms.formula.factors.logarithm import Logarithm
from fewterms.formula.factors.power import Power
from fewterms.formula.factors.shape import Shape
from fewterms.formula.factors.step import Step
from fewterms.round_numbers import roundest
from fewterms.solvers.shapes.fit import Product, ShapeFit
from fewterms.solvers.shapes.jumps import jump_after
from fewterms.solvers.shapes.proposals import Library
from fewterms.solvers.shapes.rows import ShapeRows
from fewterms.solvers.shapes.settings import SHAPES
from fewterms.solvers.shapes.tuning import promised, pruned, tuned

Outline: TypeAlias = tuple[tuple[type, int, int], ...]

_FAR = 30.0  # standard deviations from zero at which a plain input keeps a centre
_NUMBER = 0.4  # the price of a free number, as a share of a term's
_FLAT = 0.75  # a factor that stays above this share of its largest value does little
_N_LOOKALIKES = 4
_UNCURED = 0.3  # the share of an exchange's harm that one step may leave, if it is to be tuned


def plainness(fit: ShapeFit, price: float) -> float:
    """The log of the loss, plus the price of all that there is to read. Lower is better."""
    shaped = [factor for factor in fit.factors if not isinstance(factor, Centred)]
    # A centre counts half, since it may well turn out to be 0.
    centred = {f for term in fit.terms for f in term if len(term) > 1 and isinstance(f, Centred)}
    numbers = sum(max(len(factor.free), 0.5) for factor in shaped) + len(centred) / 2
    numbers += sum(map(len, fit.terms)) / 4
    return float(np.log(max(fit.loss, fit.aim.floor))) + price * (
        len(fit.terms) + _NUMBER * numbers
    )


def simplified(fit: ShapeFit, library: Library, price: float) -> ShapeFit:
    """The fit after exchanging factors for others, or for none, for as long as that pays.

    A search can reach a plain law by a detour, such as a line and an ``abs`` for a hinge.
    """
    fit = _merged(_flipped(with_jumps(fit, price), price), library, price)
    tried: set[Outline] = set()
    for _ in range(3 * len(fit.terms)):
        if not (term := next((t for t in fit.terms[::-1] if _outline(t) not in tried), None)):
            break
        tried.add(_outline(term))
        others = [other for other in fit.terms if other != term]
        for variant in _variants(term, fit, library):
            rival = fit.with_terms([*others, variant])
            if promised(rival) > fit.loss + _UNCURED * rival.loss:
                continue
            rival = tuned(rival, 2)
            if rival.loss < 1.5 * max(fit.loss, fit.aim.floor):
                rival = pruned(tuned(rival, 3), price, len(rival.terms))
                fit = rival if plainness(rival, price) < plainness(fit, price) - 1e-9 else fit
    return fit


def _merged(fit: ShapeFit, library: Library, price: float) -> ShapeFit:
    """The fit with one term for any that differ only in their shapes of one input, if that pays."""
    n_real = fit.aim.rows.n_real
    for variable in sorted({factor.variable for factor in fit.factors}):
        rests = {term: tuple(f for f in term if f.variable != variable) for term in fit.terms}
        for rest in dict.fromkeys(rests.values()):
            group = [j for j, t in enumerate(fit.terms) if rests.get(t) == rest and t != rest]
            if len(group) < 2:
                continue
            own = [tuple(f for f in fit.terms[j] if f.variable == variable) for j in group]
            effect = fit.coefs[1:][group] @ (fit.products(own) / fit.aim.root)[:, :n_real]
            alike = library.lookalikes(variable, effect, centred=not rest)[: 2 * _N_LOOKALIKES]
            alike += _narrow_powers(fit.aim.rows, variable)
            others = [term for j, term in enumerate(fit.terms) if j not in group]
            rivals = [tuned(fit.with_terms([*others, (*rest, factor)]), 5) for factor in alike]
            fit = min([fit, *rivals], key=lambda each: plainness(each, price))
    return fit


def _narrow_powers(rows: ShapeRows, variable: int) -> list[Shape]:
    """Powers of an input whose range is too narrow for the library to hold any."""
    column = rows.columns[variable]
    if column.low <= 0 or column.spans_ratios or "power" not in rows.settings.shapes:
        return []
    return [Power(variable, a, low=column.positive_floor).limited(column) for a in (2.5, -1.0)]


def without_flat_factors(fit: ShapeFit, price: float) -> ShapeFit:
    """The fit less the factors that hardly vary, such as ``(x + 8000)``, and are hardly missed."""
    for factor, sampled in fit.factors.items():
        if max(sampled.least, -sampled.most) > _FLAT * sampled.scale:
            terms = [tuple(f for f in term if f != factor) or term for term in fit.terms]
            rival = fit.with_terms(terms)
            fit = rival if rival.loss < fit.loss * (1 + price) else fit
    return fit


def _flipped(fit: ShapeFit, price: float) -> ShapeFit:
    """The fit without any line that its input's hinges can make by facing other ways."""
    for line in [term for term in fit.terms if len(term) == 1 and isinstance(term[0], Centred)]:
        column = fit.aim.rows.columns[line[0].variable]
        lone = [t[0] for t in fit.terms if len(t) == 1 and t[0].variable == column.variable]
        bends = [factor for factor in lone if isinstance(factor, Hinge | Absolute)][:3]
        others = [
            term for term in fit.terms if term != line and not (len(term) == 1 and term[0] in bends)
        ]
        kinds = {SHAPES[name] for name in fit.aim.rows.settings.shapes}
        ways = (
            [
                f
                for f in (
                    Hinge(b.variable, b.knot),
                    Hinge(b.variable, b.knot, True),
                    Absolute(b.variable, b.knot),
                )
                if type(f) in kinds
            ]
            for b in bends
        )
        rivals = [fit.with_terms(others + [(f,) for f in way]) for way in product(*ways)]
        fit = min([fit, *rivals], key=lambda each: plainness(each, price))
    return fit


def with_jumps(fit: ShapeFit, price: float) -> ShapeFit:
    """The fit with a jump for each narrow step where that is better."""
    rows = fit.aim.rows
    for step in [factor for factor in fit.factors if isinstance(factor, Step)]:
        column = rows.columns[step.variable]
        narrow = abs(step.width) < 1.5 * step.narrowest(column)
        if narrow and step in fit.factors and "sign" in rows.settings.shapes:
            rival = pruned(_jumped(fit, step), price, len(fit.terms))
            fit = rival if plainness(rival, price) < plainness(fit, price) else fit
    return fit


def _jumped(fit: ShapeFit, step: Step) -> ShapeFit:
    """The fit with a sudden jump in place of a smooth step, between the two rows that suit best."""
    n_real, own = fit.aim.rows.n_real, [j for j, term in enumerate(fit.terms) if step in term]
    rests = [tuple(f for f in fit.terms[j] if f != step) for j in own]
    height = (fit.coefs[1:][own] @ fit.products(rests))[:n_real]
    x = fit.aim.rows.X[step.variable, :n_real]
    order = x.argsort()
    # With the step taken out, this is how much closer each row is to its top than to its bottom.
    left = fit.residual[:n_real] + height * fit.factors[step].values[:n_real]
    gains = (height * (2 * left - height))[order] * step.trend
    x = x[order]
    cuts = np.flatnonzero(x[1:] > x[:-1])
    jump = jump_after(step.variable, x, int(cuts[gains.cumsum()[cuts].argmin()]))
    terms = [tuple(jump if f == step else f for f in term) for term in fit.terms]
    return fit.with_terms(terms + [rest for rest in rests if rest])


def _outline(term: Product) -> Outline:
    """A term without its numbers: each factor's kind, input and trend."""
    return tuple((type(factor), factor.variable, factor.trend) for factor in term)


def _variants(term: Product, fit: ShapeFit, library: Library) -> Iterator[Product]:
    """The term with each factor left out or exchanged, and with those of one input merged."""
    n_real = fit.aim.rows.n_real
    groups = [[i] for i in range(len(term))]
    for variable in {factor.variable for factor in term}:
        same = [i for i, factor in enumerate(term) if factor.variable == variable]
        groups += [same] * (len(same) > 1)
    found: list[Product] = []
    for group in groups:
        rest = tuple(factor for i, factor in enumerate(term) if i not in group)
        own = np.prod([fit.factors[term[i]].values[:n_real] for i in group], axis=0)
        alike = library.lookalikes(term[group[0]].variable, own, centred=not rest)
        shared = [f for f in fit.factors if f.variable == term[group[0]].variable]
        found += [rest, *((*rest, factor) for factor in alike[:_N_LOOKALIKES] + shared)]
    return (
        variant
        for variant in dict.fromkeys(found)
        if (variant and set(variant) != set(term)) or len(variant) not in (0, len(term))
    )


def rounded(fit: ShapeFit, allowed: float) -> ShapeFit:
    """The fit with the roundest numbers that each add at most this share to its loss."""
    fit = fit.with_terms([_unshifted(term, fit) for term in fit.terms])
    for share in (allowed, allowed / 30, allowed / 1000):
        moved = _rounding(fit, share)
        rival = fit.with_terms([tuple(moved.get(f, f) for f in term) for term in fit.terms])
        if rival.loss <= max(fit.loss * (1 + allowed * (1 + len(moved) / 2)), fit.aim.floor):
            return rival
    return fit


def _rounding(fit: ShapeFit, allowed: float) -> dict[Shape, Shape]:
    """Each number is rounded in turn, and those still to come move to make up for it."""
    # An exact fit has only come near its numbers, to within what rounding errors hide.
    tangent, loss = fit.tangent, max(fit.loss, 4 * fit.aim.rows.n_real * fit.aim.floor)
    inverse = tangent.whitened(tangent.damped(allowed))
    covariance, shifts, moved = inverse.T @ inverse, np.zeros(len(inverse)), {}
    for factor, start in tangent.places.items():
        numbers = {}
        for at, (name, stride) in enumerate(
            zip(factor.free, fit.factors[factor].strides, strict=True), start
        ):
            variance, old = max(covariance[at, at], 1e-300), getattr(factor, name)
            best = old + shifts[at] * stride
            # Within one stride nothing changes its sign, unless it is a place.
            room = (
                min((allowed * loss * variance) ** 0.5, np.inf if factor.only_shifts else 0.4)
                * stride
            )
            best = min(max(best, old - stride), old + stride)
            numbers[name] = roundest(best - room, best + room)
            if not numbers[name] and not factor.may_be_zero(name):
                numbers[name] = roundest(old - abs(old) / 10, old + abs(old) / 10)
            across = covariance[at] / variance
            shifts += ((numbers[name] - old) / stride - shifts[at]) * across
            covariance = covariance - np.outer(covariance[at], across)
        moved[factor] = replace(factor, **numbers)
    return moved


def _unshifted(term: Product, fit: ShapeFit) -> Product:
    """The term without a shift that the constant can make, or an ``abs`` that a square undoes."""
    for bend in {factor for factor in term if isinstance(factor, Absolute)}:
        if term.count(bend) % 2 == 0 and not fit.aim.rows.settings.directions:
            term = tuple(Centred(bend.variable, bend.knot) if f == bend else f for f in term)
    factor, column = term[0], fit.aim.rows.columns[term[0].variable]
    if len(term) == 1 and isinstance(factor, Logarithm):
        return (replace(factor, unit=1.0),)
    if len(term) == 1 and isinstance(factor, Centred):
        far = abs(column.mean) > _FAR * column.spread
        center = roundest(column.mean - column.spread, column.mean + column.spread)
        return (Centred(factor.variable, center if far else 0.0),)
    return term
