"""Where the panels of a static figure go, in inches from its top left.

Matplotlib's layout engines draw a figure several times to measure it. Estimating the size of the text
instead makes the figures several times quicker.
"""

import textwrap
from dataclasses import dataclass
from itertools import zip_longest

from .scene import Axis, ColourBar, Plot

LETTER = 0.066
"""The mean width of a letter of the 8.5 point text."""
LINE = 0.15
BAR_GAP, BAR_WIDTH = 0.08, 0.1
BAR_ROOM = 0.82
_PANEL_SIZES = {1: (5.6, 2.9), 2: (3.1, 2.2), 3: (2.4, 1.9), 4: (1.9, 1.7), 5: (1.6, 1.6)}
_SMALLEST_PANEL = (1.3, 1.6)


@dataclass(frozen=True)
class Place:
    plot: Plot
    left: float
    top: float
    width: float
    height: float
    y_room: float
    """The room for the vertical axis's ticks and label; 0 where the left neighbour's serve."""
    x_room: float
    """The room for the horizontal axis's ticks; 0 where those of the row below serve."""
    slanted: bool
    """Whether the names along x are too long to lie flat."""
    bars: list[ColourBar]


def wrap(text: str, inches: float) -> str:
    letters = max(8, int(inches / LETTER))
    return "\n".join(textwrap.fill(line, letters, break_long_words=False) for line in text.splitlines())


def text_height(text: str, inches: float) -> float:
    return LINE * len(wrap(text, inches).splitlines())


def arrange(rows: list[list[Plot]]) -> tuple[list[Place], float, float]:
    """The place of each panel, and the width and height of them all."""
    columns = max(map(len, rows), default=1)
    usual = _PANEL_SIZES.get(columns, _SMALLEST_PANEL)
    if columns == 1 and len(rows) > 2:
        usual = (usual[0], 1.3)
    # Rows of equal length line up, so each column leaves the room that its neediest panel asks for.
    before, after = {}, {}
    for index, row in enumerate(rows):
        for column, (_, high) in enumerate(_sizes(row, usual, len(rows))):
            slot = (len(row), column)
            before[slot] = max(before.get(slot, 0.22), _y_room(row, column, high))
            after[slot] = max(after.get(slot, 0), BAR_ROOM * len(_bars(rows, index, column)))
    places, width, top = [], 0.0, 0.0
    for index, (row, below) in enumerate(zip_longest(rows, rows[1:], fillvalue=[])):
        stacked = _axes_of(row) == _axes_of(below)
        sizes = _sizes(row, usual, len(rows))
        if len(row) < columns and not any(plot.grids for plot in row) and index:
            room = width - sum(before[len(row), column] for column in range(len(row))) - 0.1
            sizes = [(max(usual[0], min(room / len(row), 9)), usual[1])] * len(row)
        top += 0.1 + max(text_height(p.title, size[0] + 0.15) for p, size in zip(row, sizes, strict=True))
        left, bottom = 0.06, top
        for column, (plot, (wide, high)) in enumerate(zip(row, sizes, strict=True)):
            left += before[len(row), column]
            x_room, slanted = (0.0, False) if stacked else _x_room(plot.x, wide)
            y_room = _y_room(row, column, high)
            places.append(
                Place(plot, left, top, wide, high, y_room, x_room, slanted, _bars(rows, index, column))
            )
            left += wide + after[len(row), column]
            bottom = max(bottom, top + high + (x_room and x_room + text_height(plot.x.label, wide + 0.15)))
        width, top = max(width, left + 0.18), bottom + 0.04
    return places, width, top + 0.06


def _axes_of(row: list[Plot]) -> list[tuple[Axis, bool]]:
    return [(plot.x, plot.equal_aspect) for plot in row]


def _sizes(row: list[Plot], usual: tuple[float, float], rows: int) -> list[tuple[float, float]]:
    """Panels that are free to stretch are as tall as the tallest beside them."""
    sizes = [_size(plot, usual, rows) for plot in row]
    tallest = max(high for _, high in sizes)
    return [size if plot.equal_aspect else (size[0], tallest) for plot, size in zip(row, sizes, strict=True)]


def _size(plot: Plot, usual: tuple[float, float], rows: int) -> tuple[float, float]:
    if not plot.equal_aspect:
        return usual
    shape = abs((plot.x.range[1] - plot.x.range[0]) / (plot.y.range[1] - plot.y.range[0]))
    height = min(3.8 if rows == 1 else 3.0, usual[0] * 1.2 / shape)
    return height * shape, height


def _y_room(row: list[Plot], column: int, height: float) -> float:
    plot = row[column]
    if column and (row[column - 1].y, row[column - 1].equal_aspect) == (plot.y, plot.equal_aspect):
        return 0.0
    ticks = LETTER * max(map(len, plot.y.names)) + 0.12 if plot.y.names else 0.46
    return ticks + text_height(plot.y.label, height + 0.3) + 0.18


def _x_room(axis: Axis, width: float) -> tuple[float, bool]:
    longest_word = max((len(word) for name in axis.names for word in name.split()), default=0)
    share = width / max(1, len(axis.names))
    if longest_word * LETTER * 0.9 > share:
        return 0.2 + 0.6 * LETTER * max(map(len, axis.names)), True
    return 0.1 + max((text_height(name, share) for name in axis.names), default=LINE), False


def _bars(rows: list[list[Plot]], index: int, column: int) -> list[ColourBar]:
    """A colour bar stands beside the last panel of a row that uses it, unless the row above has the same."""

    def used(plots: list[Plot]) -> dict[ColourBar, None]:
        return dict.fromkeys(grid.bar for plot in plots for grid in plot.grids)

    row = rows[index]
    if index and used(rows[index - 1]) == used(row):
        return []
    return [bar for bar in used([row[column]]) if bar not in used(row[column + 1 :])]
