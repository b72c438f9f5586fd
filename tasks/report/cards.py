"""A figure or table with all its variants, in the form that the page shows."""

from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, fields, is_dataclass, replace
from typing import Any

import numpy as np

from .charts import Figure, Table
from .packing import Blobs, listed
from .scene import Grid, compose, edges

STILL_LEVELS, MOVIE_LEVELS, MESH_LEVELS = 1000, 100, 5000
"""How many steps, at least, an image keeps between its colour limits, and a mesh across its width."""
_VIEW_MARKUP, _TAG_MARKUP = 1000, 80


@dataclass(frozen=True, eq=False)
class View:
    """One variant: a table, or the name of the blob that holds a figure's scene."""

    variant: dict[str, str]
    title: str
    how_to_read: str
    table: Table | None
    scene: str
    rows: int
    blobs: dict[str, str]

    def size(self, carried: Container[str] = ()) -> int:
        """A generous estimate of its bytes in a page that has the `carried` blobs already."""
        rows = [self.table.columns, *self.table.rows] if self.table else []
        texts = [
            self.title,
            self.how_to_read,
            *self.variant.values(),
            *(cell for row in rows for cell in row),
        ]
        blobs = [text for name, text in self.blobs.items() if name not in carried]
        return _VIEW_MARKUP + sum(len(str(text).encode()) + _TAG_MARKUP for text in (*texts, *blobs))


@dataclass(frozen=True)
class Card:
    name: str
    title: str
    views: list[View]
    left_out: int = 0
    """How many variants were dropped to keep the page small."""

    def only(self, views: Container[View]) -> Card:
        kept = [view for view in self.views if view in views]
        return replace(self, views=kept, left_out=len(self.views) - len(kept))

    @property
    def pickers(self) -> dict[str, list[str]]:
        choices: dict[str, dict[str, None]] = {}
        for view in self.views:
            for key, value in view.variant.items():
                choices.setdefault(key, {})[value] = None
        return {key: list(values) for key, values in choices.items()}


def by_name(items: Iterable[Figure | Table]) -> list[list[Figure | Table]]:
    """The variants of each name, in the order of first appearance."""
    groups: dict[str, list[Figure | Table]] = {}
    for item in items:
        groups.setdefault(item.name, []).append(item)
    return list(groups.values())


def make_card(variants: Sequence[Figure | Table]) -> Card:
    return Card(variants[0].name, variants[0].title, [_view(item) for item in variants])


def fit(cards: Sequence[Card], limit: float, favoured: int = 0) -> list[Card]:
    """Keep the views that fit in `limit` bytes, small ones first.

    The first `favoured` cards come before all others, and first variants before later ones.
    """
    ranked = [
        ((index >= favoured, place > 0, view.size()), view)
        for index, card in enumerate(cards)
        for place, view in enumerate(card.views)
    ]
    carried: set[str] = set()
    kept = set()
    for _, view in sorted(ranked, key=lambda pair: pair[0]):
        if (size := view.size(carried)) <= limit:
            limit -= size
            carried.update(view.blobs)
            kept.add(view)
    return [card.only(kept) for card in cards]


def _view(item: Figure | Table) -> View:
    variant = {str(key): str(value) for key, value in item.variant.items()}
    if isinstance(item, Table):
        return View(variant, item.title, item.how_to_read, item, "", 0, {})
    blobs, scene = Blobs(), compose(item)
    name = blobs.add_json(_plain(scene, blobs))
    return View(variant, item.title, item.how_to_read, None, name, len(scene.rows), blobs.texts)


def _plain(value: Any, blobs: Blobs) -> Any:
    if isinstance(value, Grid):
        return _grid(value, blobs)
    if is_dataclass(value):
        return {field.name: _plain(getattr(value, field.name), blobs) for field in fields(value)}
    if isinstance(value, list | tuple):
        return [_plain(item, blobs) for item in value]
    if isinstance(value, np.generic):
        return value.item()
    return listed(value, 9) if isinstance(value, np.ndarray) else value


def _grid(grid: Grid, blobs: Blobs) -> dict[str, Any]:
    low, high = grid.bar.limits
    levels = MOVIE_LEVELS if len(grid.values) > 1 else STILL_LEVELS
    packed = {
        "bar": _plain(grid.bar, blobs),
        "values": blobs.add_array(grid.values, abs(high - low) / levels),
    }
    if grid.curved:
        corners = np.stack([grid.x, grid.y])
        return packed | {
            "corners": blobs.add_array(corners, (np.nanmax(grid.x) - np.nanmin(grid.x)) / MESH_LEVELS)
        }
    axes = {"x": grid.x, "y": grid.y, "x_edges": edges(grid.x), "y_edges": edges(grid.y)}
    return packed | {name: listed(values, 9) for name, values in axes.items()}
