"""The public Python interface: one function for each command, imported on first use."""

from importlib import import_module
from typing import Any

_HOMES = {
    "demo": ".orchestration.launch",
    "run": ".orchestration.launch",
    "campaign": ".orchestration.launch",
    "watch": ".orchestration.launch",
    "serve": ".orchestration.server",
    "inspect": ".stages.ingest",
    "ingest": ".stages.ingest",
    "correlate": ".stages.correlate",
    "predict": ".stages.predict",
    "report": ".stages.report",
    "connect": ".clusters.connection",
    "InputError": "..storage.errors",
    "Model": "..tasks.prediction.models.base",
    "EXAMPLE": ".orchestration.launch",
}
_GROUPS = {"pilot": ".stages.pilot", "events": ".stages.events", "marfe": ".stages.marfe"}

__all__ = [*_HOMES, *_GROUPS]  # pyright: ignore[reportUnsupportedDunderAll]


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(_HOMES[name], __name__), name)
    if name in _GROUPS:
        return import_module(_GROUPS[name], __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
