"""``fewterms predict``."""

from importlib import import_module
from typing import Annotated

from typer import Option

from fewterms.cli.options import Data, Keep, ModelFile, Reading

# Modules of `predicting`, each with ``write_predictions(model, work, data, keep, out)``.
_WRITERS = {
    "polynomial": "formulas",
    "ridge": "formulas",
    "group_lasso": "formulas",
    "narx": "narx",
    "curves": "curves",
    "graph": "graphs",
    "kronecker": "graphs",
    "monitor": "monitors",
}


def predict(
    model: ModelFile,
    data: Data,
    reading: Reading,
    keep: Keep = None,
    out: Annotated[
        str | None,
        Option(
            metavar="FILE",
            help="A .csv or .parquet file, or a folder/. Default: CSV on standard output.",
        ),
    ] = None,
) -> None:
    """Apply a saved model to new rows."""
    from fewterms.cli.printing import tell
    from fewterms.cli.session import session
    from fewterms.errors import InputError
    from fewterms.models.files import load

    loaded = load(model)
    if loaded.kind not in _WRITERS:
        remedy = (
            "Use fewterms track." if loaded.kind == "tracker" else "Pass the model that it is of."
        )
        raise InputError(f"{model} holds a {loaded.kind.replace('_', ' ')}. {remedy}")
    with session(reading, [model, *data], out) as work:
        writer = import_module(f"fewterms.cli.predicting.{_WRITERS[loaded.kind]}")
        lines = writer.write_predictions(loaded, work, data, keep, out)
    for line in lines:
        tell(line)
