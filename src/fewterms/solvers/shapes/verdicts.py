"""What a fit shows about its table: how noisy that is, and whether a plainer formula may exist."""

from collections.abc import Sequence
from typing import cast

from fewterms.formula.factors.centred import Centred
from fewterms.formula.terms import Term
from fewterms.solvers.shapes.fit import ShapeFit
from fewterms.solvers.shapes.misfit import EVIDENT, misfits

# A share of the target's standard deviation. Under more noise, a wrong shape fits as well as the
# right one, and may explode just outside the data.
NOISY = 0.2


def is_noisy(fit: ShapeFit) -> bool:
    """Whether it leaves so much of the target that one shape can't be told from another."""
    return fit.loss > NOISY**2 * fit.with_terms([]).loss


def leaves_noise(fit: ShapeFit) -> bool:
    """Whether its residuals show no shape in any input."""
    rows = fit.aim.rows
    X, residual = rows.X[:, : rows.n_real].T, fit.residual[: rows.n_real]
    terms = cast("Sequence[Term]", fit.terms)
    return fit.exact or misfits(X, residual, terms, rows.settings.categorical).max() <= EVIDENT


def is_roundabout(law: ShapeFit) -> bool:
    """Whether some input stands in several shapes, which one of another kind might replace."""
    shaped = [factor.variable for factor in law.factors if not isinstance(factor, Centred)]
    variables = [factor.variable for factor in law.factors]
    return any(variables.count(variable) > 1 for variable in shaped)


def loss_without_products(fit: ShapeFit) -> float:
    """The loss when each term is cut into one for each of its inputs."""
    cut = [tuple(f for f in t if f.variable == own.variable) for t in fit.terms for own in t]
    return fit.with_terms(cut).loss
