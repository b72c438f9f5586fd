"""The blocks of work that a report is cut into. Each writes its files and returns its part of the page."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from .cards import Card, by_name, make_card
from .charts import Figure, Table
from .kinds import KINDS, section
from .torus.view import TorusView, make_view
from .torus.volume import read_volume

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus
    from .results import Results


@dataclass(frozen=True, eq=False)
class CardJob:
    """The variants of one figure or table."""

    kind: str
    variants: Sequence[Figure | Table]
    source: str
    folder: Path | None
    """Where its files go, if it has any."""
    export: bool

    def __call__(self) -> Card:
        card = make_card(self.variants)
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            named = list(zip(self.variants, file_stems(self.kind, card), strict=True))
            for item, stem in named if self.export else named[:1]:
                self._write(item, self.folder, stem)
        return card

    def _write(self, item: Figure | Table, folder: Path, stem: str) -> None:
        from .static import draw

        if isinstance(item, Figure):
            suffixes = ["png", "pdf", *(["gif"] if self.export and len(item.frame_labels) > 1 else [])]
            paths = [folder / f"{stem}.{suffix}" for suffix in suffixes]
            draw(item, *paths, source=self.source, truetype=self.export)
        if self.export:
            from .spreadsheets import write_numbers

            write_numbers(item, folder / "csv", stem)


@dataclass(frozen=True, eq=False)
class TorusJob:
    corpus: "Corpus"
    source: str
    folder: Path | None

    def __call__(self) -> TorusView:
        from .torus.still import draw_still

        volume = read_volume(self.corpus)
        files = []
        if self.folder is not None:
            self.folder.mkdir(parents=True, exist_ok=True)
            files = [self.folder / "torus.png", self.folder / "torus.pdf"]
        return make_view(volume, draw_still(volume, *files, source=self.source))


Job = CardJob | TorusJob


def run_jobs(
    label: str, run: "Results", folder: Path | None, export: bool
) -> dict[str, Callable[[], list[Job]]]:
    """What lists the jobs of the torus, and of each kind of result."""

    def torus() -> list[Job]:
        return [TorusJob(run.corpus, label, folder)] if run.corpus and not run.no_torus else []

    def cards(kind: str) -> list[Job]:
        # A copy caches what it reads apart, so that memory does not grow with each run drawn.
        items = section(kind).describe(run.stores[kind].copy())
        return [CardJob(kind, variants, label, folder, export) for variants in by_name(items)]

    return {"torus": torus} | {kind: partial(cards, kind) for kind in run.stores}


def comparison_jobs(
    runs: "dict[str, Results]", folder: Path, export: bool
) -> dict[str, Callable[[], list[Job]]]:
    """Likewise, for each kind of result that at least two runs have."""

    def cards(kind: str) -> list[Job]:
        stores = {label: run.stores[kind] for label, run in runs.items() if kind in run.stores}
        items = section(kind).compare(stores) if len(stores) > 1 else []
        return [CardJob(kind, variants, "", folder, export) for variants in by_name(items)]

    return {kind: partial(cards, kind) for kind in KINDS}


def file_stems(kind: str, card: Card) -> list[str]:
    name = card.name.removeprefix(f"{kind}_")
    return file_names(" ".join([kind, name, *view.variant.values()]) for view in card.views)


def file_names(texts: Iterable[str]) -> list[str]:
    """A safe name for each text; no two are alike, even where the file system ignores case."""
    names: dict[str, str] = {}
    for text in texts:
        name = base = re.sub(r"[^A-Za-z0-9]+", "_", text.replace("≠", " not ").replace("φ", "phi")).strip(
            "_"
        )[:120]
        copies = 1
        while not name or name.lower() in names:
            copies += 1
            name = f"{base}_{copies}"
        names[name.lower()] = name
    return list(names.values())
