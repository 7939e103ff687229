"""Handlers, one module to a library. None of them imports its library until that is in use."""

from functools import cache
from importlib import import_module
from pkgutil import iter_modules

# Most notebooks never call these, so their modules are imported at the first call.
_RARE = ("optuna", "polars", "statsmodels", "torch")


def load_common() -> None:
    for module in iter_modules(__path__):
        if not module.name.startswith(_RARE):
            import_module(f"{__name__}.{module.name}")


@cache
def load(library: str) -> None:
    if library in _RARE:
        import_module(f"{__name__}.{library}")
