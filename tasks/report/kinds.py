"""The kinds of result store that a report shows."""

from importlib import import_module
from typing import Any

KINDS = ("connection", "prediction", "pilot")


def section(kind: str) -> Any:
    """The module with `summarise`, `describe` and `compare` for one kind of store."""
    return import_module(f"{__package__}.sections.{kind}")


def source_label(name: str, synthetic: bool) -> str:
    return f"{name} (synthetic)" if synthetic and "synthetic" not in name.lower() else name
