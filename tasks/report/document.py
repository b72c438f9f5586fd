"""Puts report.html together from the runs' results and their cards."""

import platform
from dataclasses import dataclass, field, replace
from importlib.metadata import version
from itertools import accumulate
from typing import Any

from .cards import Card, fit
from .page import blobs_of, render
from .results import Results
from .torus.view import TorusView

_LIBRARIES = ("filament-tracer", "numpy", "scipy", "xarray", "zarr", "dask", "matplotlib", "plotly")
_TORUS_SHARE = 0.3


@dataclass
class Part:
    """What the page shows of one run or, without `results`, of all runs together."""

    label: str
    results: Results | None = None
    cards: list[tuple[str, Card]] = field(default_factory=list)
    """Each with the kind of store that it is from."""
    torus: TorusView | None = None

    def add(self, kind: str, piece: Card | TorusView) -> None:
        if isinstance(piece, TorusView):
            self.torus = piece
        else:
            self.cards.append((kind, piece))

    def of(self, kind: str) -> list[Card]:
        return [card for origin, card in self.cards if origin == kind]


def report_html(parts: list[Part], megabytes: float) -> str:
    """The page, with as many variants of figures as fit in `megabytes`."""
    limit = megabytes * 1e6
    toruses = [part.torus for part in parts if part.torus]
    sizes = accumulate(torus.size for torus in toruses)
    kept = [torus for torus, size in zip(toruses, sizes, strict=True) if size <= _TORUS_SHARE * limit]
    parts = [replace(part, torus=part.torus if part.torus in kept else None) for part in parts]
    torus_blobs = {name: text for torus in kept for name, text in torus.blobs.items()}

    cards = [card for part in parts for _, card in part.cards]
    bare = _render(_with_cards(parts, [card.only([]) for card in cards]), torus_blobs)
    comparisons = sum(len(part.cards) for part in parts if not part.results)
    cards = fit(cards, limit - len(bare.encode()), favoured=comparisons)
    return _render(_with_cards(parts, cards), blobs_of(cards) | torus_blobs)


def _with_cards(parts: list[Part], cards: list[Card]) -> list[Part]:
    in_turn = iter(cards)
    return [replace(part, cards=[(kind, next(in_turn)) for kind, _ in part.cards]) for part in parts]


def _render(parts: list[Part], blobs: dict[str, str]) -> str:
    runs = [part for part in parts if part.results]
    content: dict[str, Any] = {
        "title": runs[0].label if len(runs) == 1 else f"{len(runs)} runs compared",
        "runs": runs,
        "together": next((part for part in parts if not part.results), Part("")),
        "versions": {name: version(name) for name in _LIBRARIES} | {"Python": platform.python_version()},
    }
    return render("report.html.j2", blobs, **content)
