"""What one results folder holds, checked and ready to be reported."""

import json
import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from ...storage.corpus.reader import Corpus, open_corpus
from ...storage.errors import InputError
from ...storage.files import Location
from ...storage.store import Manifest, damaged, open_store, read_manifest, store_exists
from .charts import Summary
from .kinds import KINDS, section, source_label
from .torus.volume import why_no_torus

SKIPPED = "skipped.json"


@dataclass(frozen=True)
class Results:
    folder: Path
    manifests: dict[str, Manifest]
    stores: dict[str, xr.Dataset]
    skipped: dict[str, str]
    """Why `run` left out a stage."""

    @property
    def _attributes(self) -> dict[str, Any]:
        return next(iter(self.stores.values())).attrs

    @property
    def name(self) -> str:
        return self._attributes["run_name"]

    @property
    def synthetic(self) -> bool:
        return any(store.attrs["synthetic"] for store in self.stores.values())

    @cached_property
    def summaries(self) -> dict[str, Summary]:
        return {kind: section(kind).summarise(store) for kind, store in self.stores.items()}

    @cached_property
    def corpus_path(self) -> Path:
        return (next(iter(self.manifests.values())).root / self._attributes["corpus_path"]).resolve()

    @cached_property
    def corpus(self) -> Corpus | None:
        """The frames that were analysed, unless their corpus has since been moved or rewritten."""
        if not store_exists(self.corpus_path):
            return None
        corpus = open_corpus(self.corpus_path)
        if corpus.fingerprint != self._attributes.get("corpus_fingerprint", corpus.fingerprint):
            return None
        settings = self._attributes["settings"]
        return corpus.select(settings.get("frames"), settings.get("time_range"))

    @property
    def no_torus(self) -> str | None:
        """Why the torus cannot be drawn."""
        if self.corpus is None:
            return (
                f"The torus is drawn from the corpus, and {self.corpus_path} has since been moved or changed."
            )
        return why_no_torus(self.corpus)

    @property
    def warnings(self) -> list[str]:
        warnings = [warning for summary in self.summaries.values() for warning in summary.warnings]
        first, *others = self.stores
        mine = self._attributes.get("corpus_fingerprint")
        mixed = [
            f"The {kind} results are from another corpus (run {self.stores[kind].attrs['run_name']}, or an "
            f"earlier state of it) than the {first} results. Compute both from one corpus to compare them."
            for kind in others
            if self.stores[kind].attrs.get("corpus_fingerprint", mine) != mine
        ]
        return list(dict.fromkeys([*mixed, *warnings]))

    @property
    def provenance(self) -> dict[str, dict[str, Any]]:
        return {
            kind: asdict(manifest.provenance) | {"fingerprint": manifest.fingerprint}
            for kind, manifest in self.manifests.items()
        }

    def record(self) -> dict[str, Any]:
        """This run's part of summary.json."""
        return _for_json(
            {
                "run": self.name,
                "synthetic": self.synthetic,
                "findings": [finding for summary in self.summaries.values() for finding in summary.findings],
                "warnings": self.warnings,
                "skipped": self.skipped,
                **{kind: summary.numbers for kind, summary in self.summaries.items()},
                "provenance": self.provenance,
            }
        )


def open_results(path: Location) -> Results:
    folder = Path(path).expanduser().resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is not a folder. Give the --out folder of run, correlate or predict.")
    paths = {kind: folder / f"{kind}.zarr" for kind in KINDS if store_exists(folder / f"{kind}.zarr")}
    if not paths:
        raise InputError(
            f"{folder} holds no connection.zarr, prediction.zarr or pilot.zarr. "
            "Give the --out folder of run, correlate or predict."
        )
    manifests = {kind: read_manifest(path, kind) for kind, path in paths.items()}
    stores = {kind: open_store(path, kind) for kind, path in paths.items()}
    skipped = {kind: reason for kind, reason in _skipped(folder / SKIPPED).items() if kind not in stores}
    return Results(folder, manifests, stores, skipped)


def by_label(runs: Sequence[Results]) -> dict[str, Results]:
    """Each run under its name, with its folder or whole path where another run has that name."""
    choices = [(run.name, f"{run.name} in {run.folder.name}", f"{run.name} in {run.folder}") for run in runs]
    labelled = {}
    for run, mine in zip(runs, choices, strict=True):
        label = next(label for label in mine if sum(label in theirs for theirs in choices) == 1)
        labelled[source_label(label, run.synthetic)] = run
    return labelled


def _skipped(path: Path) -> dict[str, str]:
    try:
        return dict(json.loads(path.read_bytes())) if path.exists() else {}
    except ValueError, TypeError:
        raise damaged(path, "it is not a JSON object") from None


def _for_json(value: Any) -> Any:
    """Plain Python values, with null for a number that does not exist, as JSON has no NaN."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_for_json(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
