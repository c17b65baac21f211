"""Small, readable models of sensor data. Names load when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewterms.data.sources import read as read
    from fewterms.data.sql import sql as sql
    from fewterms.errors import (
        ConvergenceWarning as ConvergenceWarning,
        DataWarning as DataWarning,
        InputError as InputError,
    )
    from fewterms.estimators.curves import CurveRegressor as CurveRegressor
    from fewterms.estimators.graphs import (
        GraphicalLasso as GraphicalLasso,
        KroneckerGraphicalLasso as KroneckerGraphicalLasso,
    )
    from fewterms.estimators.group_lasso import (
        SparseGroupLasso as SparseGroupLasso,
        SparseGroupLassoCV as SparseGroupLassoCV,
    )
    from fewterms.estimators.monitor import Monitor as Monitor
    from fewterms.estimators.narx import NarxRegressor as NarxRegressor
    from fewterms.estimators.polynomial import PolynomialRegressor as PolynomialRegressor
    from fewterms.estimators.ridge import Ridge as Ridge, RidgeCV as RidgeCV
    from fewterms.estimators.tracker import Tracker as Tracker
    from fewterms.fitting.graph import graphical_lasso as graphical_lasso
    from fewterms.fitting.group_lasso import group_lasso_path as group_lasso_path
    from fewterms.models.files import load as load, save as save
    from fewterms.output.export import export as export
    from fewterms.output.report import report as report
    from fewterms.published import plars as plars, ridge as ridge
    from fewterms.simulated.engine import simulate_engine as simulate_engine
    from fewterms.simulated.regeneration import simulate_regeneration as simulate_regeneration

__version__ = "0.1.0"

_HOMES = {
    "published": ("plars", "ridge"),
    "errors": ("InputError", "DataWarning", "ConvergenceWarning"),
    "data.sources": ("read",),
    "data.sql": ("sql",),
    "models.files": ("save", "load"),
    "estimators.polynomial": ("PolynomialRegressor",),
    "estimators.ridge": ("Ridge", "RidgeCV"),
    "estimators.group_lasso": ("SparseGroupLasso", "SparseGroupLassoCV"),
    "estimators.curves": ("CurveRegressor",),
    "estimators.graphs": ("GraphicalLasso", "KroneckerGraphicalLasso"),
    "estimators.narx": ("NarxRegressor",),
    "estimators.monitor": ("Monitor",),
    "estimators.tracker": ("Tracker",),
    "fitting.group_lasso": ("group_lasso_path",),
    "fitting.graph": ("graphical_lasso",),
    "output.export": ("export",),
    "output.report": ("report",),
    "simulated.engine": ("simulate_engine",),
    "simulated.regeneration": ("simulate_regeneration",),
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'fewterms' has no attribute {name!r}")
    globals()[name] = value = getattr(import_module(f"fewterms.{_MODULES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
