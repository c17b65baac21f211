"""The formula that a tracker starts from."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from fewterms.arrays import Floats
from fewterms.data.table import Table
from fewterms.data.tasks import Runner
from fewterms.formula.equation import UNBOUNDED, Bounds, Equation, expression_within
from fewterms.formula.expression import total
from fewterms.formula.factors.centred import Centred
from fewterms.formula.model import Formula
from fewterms.formula.printers.text import TextPrinter


@dataclass(frozen=True, eq=False, repr=False)
class TrackedFormula(Formula):
    """A formula of whichever kind, with the terms whose coefficients are to be tracked.

    Those are the terms it uses, and each of their inputs alone, at first with a coefficient of 0.
    Without these, a sensor that drifts could be made up for only by bending the products.

    ``limits`` are the bounds that the user asked for, which hold the tracked prediction. Those that
    a fit chose hold only the frozen one, since a plant may drift past them.
    """

    kind = "frozen"

    limits: Bounds = UNBOUNDED

    @classmethod
    def of(cls, model: Formula) -> "TrackedFormula":
        """The model, less the evidence for it."""
        parts = {field.name: getattr(model, field.name) for field in fields(Formula)}
        equations = (_with_slopes(_without_zeros(e), model) for e in model.equations)
        limits = getattr(getattr(model, "settings", None), "bounds", UNBOUNDED)
        return replace(cls(**parts), equations=tuple(equations), limits=limits)

    @property
    def feeds_back(self) -> bool:
        """Whether it reads its own past, which occasional references can't supply."""
        return not set(self.targets).isdisjoint(self.selection.inputs)

    def open(self, data: Any, client: Any = None) -> Table:
        own = [name for name in dict.fromkeys(self.inputs) if name not in self.targets]
        return Table.open(data, Runner(client), own, self)

    def columns_of(self, k: int) -> list[int]:
        """The columns of a block that target k depends on."""
        return [self.used.index(variable) for variable in self.equations[k].variables()]

    def terms_and_prediction(self, k: int, X: Floats) -> tuple[Floats, Floats]:
        """Target k's terms, ``(n_rows, n_terms)``, and their sum. No row affects another's bits."""
        equation = self.equations[k]
        with np.errstate(all="ignore"):
            terms, prediction = equation.term_values(X, self.used), np.zeros(len(X))
            for coef, values in zip(equation.coefs, terms, strict=True):
                prediction += coef * values
        return terms.T, equation.bounded(prediction + equation.intercept)

    def text_of(self, k: int, moved: Equation) -> str:
        """Target k's tracked equation. A bounded formula stands apart from its correction."""
        frozen = self.equations[k]
        if frozen.bounds == UNBOUNDED:
            return moved.text(self.names, self.words)
        change = replace(
            frozen, coefs=moved.coefs - frozen.coefs, intercept=moved.intercept - frozen.intercept
        )
        whole = total([frozen.expression(rounded=True), *change.summands(rounded=True)])
        printer = TextPrinter(self.names.__getitem__, self.words)
        return f"{frozen.target} = {printer.write(expression_within(whole, self.limits))}"


def _without_zeros(equation: Equation) -> Equation:
    kept = np.flatnonzero(equation.coefs)
    return replace(
        equation,
        terms=tuple(equation.terms[i] for i in kept),
        coefs=equation.coefs[kept],
        standard_errors=equation.standard_errors[[0, *(kept + 1)]],
        magnitudes=equation.magnitudes[kept],
    )


def _with_slopes(equation: Equation, model: Formula) -> Equation:
    own = {f.variable: f for term in equation.terms for f in term if isinstance(f, Centred)}
    made = {*model.levels, *model.selection.timed}  # these are no sensors, and don't drift
    slopes = [own.get(v, Centred(v)) for v in equation.variables() if model.inputs[v] not in made]
    added = [factor for factor in slopes if (factor,) not in equation.terms]
    if not added:
        return equation
    region = model.assessment.get().region
    at = [list(region.variables).index(factor.variable) for factor in added]
    sizes = np.hypot(region.center[at] - [factor.center for factor in added], region.scale[at])
    return replace(
        equation,
        terms=(*equation.terms, *((factor,) for factor in added)),
        coefs=np.append(equation.coefs, np.zeros(len(added))),
        standard_errors=np.append(equation.standard_errors, np.full(len(added), np.nan)),
        magnitudes=np.append(equation.magnitudes, sizes),
    )
