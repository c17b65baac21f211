"""Small, readable models of sensor data. Names load when they are first used."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fewterms.published import plars as plars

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
