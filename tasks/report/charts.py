"""What a result shows, apart from how it is drawn.

Each figure is described once, here. The same description becomes an interactive chart in the page, a PNG
and a PDF (or a movie), and a CSV of its numbers. All text is plain Unicode, never markup.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

from .kinds import source_label

if TYPE_CHECKING:
    from numpy.typing import ArrayLike


@dataclass(frozen=True)
class Line:
    """A curve, points or bars, with an optional band (`low`, `high`). NaN breaks a curve.

    `x` may hold names in place of numbers. The bars of one panel stand side by side.
    """

    x: ArrayLike
    y: ArrayLike
    label: str = ""
    low: ArrayLike | None = None
    high: ArrayLike | None = None
    style: Literal["solid", "dashed", "dotted", "points", "bars"] = "solid"
    colour: int | Literal["grey", "black"] | None = None
    """An index into the colour-blind-safe palette: 0 blue, 1 orange, 2 green, 3 vermilion, 4 purple, ...

    Default: the next free one, and the same for one label throughout a figure.
    """
    bold: bool = False


@dataclass(frozen=True)
class Image:
    """Colours on a grid: `values` is (y, x), or (frame, y, x) for a movie.

    `x` and `y` are cell centres, which may be unevenly spaced. For a curved mesh, such as the R-Z
    cross-section, both are the cells' corners instead, as (*values.shape, 4).
    """

    x: ArrayLike
    y: ArrayLike
    values: ArrayLike
    label: str
    """The colour bar's label, with units. Images of one figure with equal label and limits share a bar."""
    scale: Literal["diverging", "sequential", "grey", "pale"] = "diverging"
    """`grey` runs from black to white, as a camera sees; `pale` is a backdrop for lines."""
    limits: tuple[float, float] | None = None


@dataclass(frozen=True)
class Span:
    """Shaded stretches of the horizontal axis, each as (start, end)."""

    intervals: Sequence[tuple[float, float]]
    label: str = ""
    colour: int | Literal["grey"] = "grey"


@dataclass(frozen=True)
class Rule:
    """A straight line across the whole panel, at `x` or at `y`. It leaves the axes' ranges alone."""

    x: float | None = None
    y: float | None = None
    label: str = ""
    style: Literal["solid", "dashed", "dotted"] = "dotted"
    colour: int | Literal["grey", "black"] = "grey"


@dataclass(frozen=True)
class Panel:
    layers: Sequence[Line | Image | Span | Rule]
    x_label: str
    y_label: str
    title: str = ""
    x_range: tuple[float, float] | None = None
    y_range: tuple[float, float] | None = None
    log_y: bool = False
    equal_aspect: bool = False
    follows_frames: bool = False
    """In a movie: this panel's lines have one point per frame, and the current one is marked."""
    log_x: bool = False


@dataclass(frozen=True)
class Figure:
    name: str
    """A file stem, such as `distance_lag`."""
    title: str
    how_to_read: str
    rows: Sequence[Sequence[Panel]]
    variant: dict[str, str] = field(default_factory=dict)
    """Figures of one name are alternatives behind pickers, such as {"field": "Te"}. The first is shown."""
    frame_labels: Sequence[str] = ()
    """One per frame, where the figure is a movie."""


@dataclass(frozen=True)
class Table:
    name: str
    title: str
    how_to_read: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Any]]
    """Text, numbers, or None for a value that does not exist."""
    variant: dict[str, str] = field(default_factory=dict)
    shade: tuple[float, float] | None = None
    """Tints the floats in the page by value, on the diverging scale between these limits."""

    def marked(self, synthetic: bool) -> Table:
        """For showing away from the report, whose heading says where the data came from."""
        return replace(self, title=source_label(self.title, synthetic))


@dataclass(frozen=True)
class Summary:
    """The headline of one result store. Building it draws nothing."""

    numbers: dict[str, Any]
    """Goes into summary.json."""
    findings: Sequence[str]
    """A few plain sentences, computed from the numbers, with their uncertainty."""
    warnings: Sequence[str]
    table: Table
    """Short enough for a terminal."""


def cell_text(value: Any) -> str:
    """A table's cell as it is shown: floats to three significant digits, or to whole numbers from 1000."""
    if value is None or value != value:
        return "–"
    if isinstance(value, Integral) or not isinstance(value, Real):
        return str(value)
    number = float(value)
    return f"{number:.0f}" if 999.5 <= abs(number) < 1e6 else f"{number:.3g}"
