"""One function for each `events` command, imported on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "label": ".labelling",
    "import_labels": ".importing",
    "review": ".reviewing",
    "review_server": ".reviewing",
    "train": ".training",
    "apply": ".training",
    "score": ".scoring",
    "search": ".searching",
    "example": ".examples",
    "profile": ".examples",
}

__all__ = [*_HOMES]  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
