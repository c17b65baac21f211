"""``fewterms fit``."""

from typing import Annotated

from typer import Option

from fewterms.cli.options import Data, Fitting, Inputs, Reading, Target, Weights


def fit(
    data: Data,
    target: Target,
    reading: Reading,
    fitting: Fitting,
    inputs: Inputs = None,
    degree: Annotated[int, Option(metavar="N", help="The highest degree of a term.")] = 3,
    max_terms: Annotated[
        int | None, Option(metavar="N", help="Keep at most this many terms.")
    ] = None,
    loss: Annotated[
        str, Option(metavar="squared|huber", help="huber withstands spikes in the target.")
    ] = "squared",
    center: Annotated[bool, Option(help="Allow factors such as (T - 550).")] = True,
    weights: Weights = None,
    seed: Annotated[int, Option(metavar="N", help="Decides which rows the search draws.")] = 0,
) -> None:
    """Find a short polynomial formula for a column."""
    from fewterms.cli.formulas import design_from, summary, tested
    from fewterms.cli.session import deliver, fitting_session
    from fewterms.fitting.polynomial import fit_polynomial
    from fewterms.solvers.monomials.settings import PolynomialSettings

    settings = PolynomialSettings(
        degree, max_terms, center="auto" if center else False, loss=loss.lower(), seed=seed
    )
    with fitting_session(data, reading, fitting) as work:
        model = fit_polynomial(design_from(work, data, target, inputs, weights, fitting), settings)
        lines = summary(model, tested(work, model, fitting))
    deliver(model, fitting, lines, work.source(data), fitting.test and work.source(fitting.test))
