"""The blocks of work that a report is cut into. Each writes its own files and returns its part of the page."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from .cards import Card, make_card
from .charts import Figure, Table
from .torus.view import TorusView, make_view
from .torus.volume import read_volume

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus


@dataclass(frozen=True, eq=False)
class CardJob:
    """The variants of one figure or table."""

    section: str
    variants: Sequence[Figure | Table]
    source: str
    folder: Path | None
    """Where its files go, if it has any."""
    export: bool

    @property
    def stems(self) -> list[str]:
        name = self.variants[0].name.removeprefix(f"{self.section}_")
        return file_names(
            " ".join([self.section, name, *map(str, v.variant.values())]) for v in self.variants
        )

    def __call__(self) -> Card:
        if self.folder is not None:
            self._write(self.folder)
        return make_card(self.variants)

    def _write(self, folder: Path) -> None:
        from .static import draw

        folder.mkdir(parents=True, exist_ok=True)
        for item, stem in list(zip(self.variants, self.stems, strict=True))[: None if self.export else 1]:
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
