"""How the page shows the cells of a table."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

from .charts import Table, cell_text
from .colours import scale_colours

_LONGEST_UNBROKEN = 24


@dataclass(frozen=True)
class Cell:
    text: str
    style: str
    """A class of the style sheet."""
    tint: str


def cells(table: Table) -> list[tuple[Cell, ...]]:
    """By row. The first is the heading."""
    columns = [[row[index] for row in table.rows] for index in range(len(table.columns))]
    shown = (
        _column(str(name), values, table.shade) for name, values in zip(table.columns, columns, strict=True)
    )
    return list(zip(*shown, strict=True))


def _is_float(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, Integral) and math.isfinite(value)


def _column(name: str, values: Sequence[Any], shade: tuple[float, float] | None) -> list[Cell]:
    """Floats of moderate size get one number of decimals, so that their points line up."""
    largest = max((abs(value) for value in values if _is_float(value)), default=0)
    whole = all(value % 1 == 0 for value in values if _is_float(value))
    decimals = (3 if largest < 10 else 2) if 0.1 <= largest < 100 and not whole else None
    if shade and largest < 1000:  # tinted columns are read across as well
        decimals = 3
    style = "number" if not any(isinstance(value, str) for value in values) else "word"
    column = [Cell(name, "number" if style == "number" else "", "")]
    for value in values:
        text = f"{value:z.{decimals}f}" if decimals and _is_float(value) else cell_text(value)
        tint = _tint(value, *shade) if shade and _is_float(value) else ""
        column.append(Cell(text, style if len(text) <= _LONGEST_UNBROKEN else "prose", tint))
    return column


def _tint(value: float, low: float, high: float) -> str:
    """A pale colour of the diverging scale, on which dark text stays legible."""
    return scale_colours("diverging")[round(55 + 145 * min(1, max(0, (value - low) / (high - low))))]
