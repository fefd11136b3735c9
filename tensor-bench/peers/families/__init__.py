"""A module for each family of workloads, with each library's best ways to run them.

Whatever a user would do once, such as building an index, tracing a graph or converting ids to the
type that the library wants, is done before the timed call. A table is never sharded. A table of
`uint8` holds int8 rows: the codes, then an `f32` scale and an `f32` bias.
"""

import importlib
import pkgutil


def load() -> None:
    """Imports every family, which fills `job.OFFERS`."""
    for module in pkgutil.iter_modules(__path__):
        importlib.import_module(f"{__name__}.{module.name}")
