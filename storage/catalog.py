"""The event catalog of a results folder: `events.parquet`, with `shots.parquet` and `logbook.parquet`.

Every change takes one lock, rereads the file and replaces it whole. A review is first added to `reviews/`,
where nothing is ever changed or removed, and is replayed from there if `events.parquet` lacks it.
"""

import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import asdict
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute
import pyarrow.parquet as pq

from .errors import DamagedStoreError, InputError
from .files import Location, atomic, exclusive, write_atomically
from .labels import REGIMES, REVIEWED, TIERS, Label, Labelling, Layer, ShotRecord, State, split_of
from .store import PACKAGE_VERSION, fingerprint

pc: Any = pyarrow.compute  # its functions are made at import, so type checkers cannot see them

LOCK_WAIT_S = 300
_TEXT, _TIME = pa.string(), pa.float64()
SCHEMA = pa.schema(
    {"shot": pa.int64(), "event": _TEXT, "category": pa.int8(), "category_name": _TEXT}
    | {"t_start_ms": _TIME, "t_end_ms": _TIME, "confidence": pa.float64(), "iscrowd": pa.bool_()}
    | dict.fromkeys(("attrs", "tier", "layer", "dataset", "method", "version", "reviewer", "split"), _TEXT)
    | {"machine": _TEXT, "state": pa.int8(), "signals": _TEXT}
)
_SHOTS = pa.schema(
    {"machine": _TEXT, "shot": pa.int64(), "path": _TEXT, "profile": _TEXT, "t_start_ms": _TIME}
    | {"t_end_ms": _TIME, "excluded": _TEXT, "synthetic": pa.bool_(), "split": _TEXT}
)
_LOGBOOK = pa.schema({"machine": _TEXT, "shot": pa.int64(), "source": _TEXT, "text": _TEXT})
_LAST_REVIEW = b"last_review"
_ROW_GROUP = 2**15
_VERIFIED: dict[str, Any] = {"page_checksum_verification": True}

Key = tuple[str, int, str]
"""Machine, shot and event."""


class ReviewConflictError(InputError):
    """Saving would replace a review that the reviewer has not seen."""


class Catalog:
    """A source is named by the `method` column, and `layer` says what kind of source it is."""

    def __init__(self, folder: Location) -> None:
        self.folder = Path(folder).expanduser().resolve()
        self.path = self.folder / "events.parquet"
        self._reviews = self.folder / "reviews"
        self._shots = self.folder / "shots.parquet"
        self._logbook = self.folder / "logbook.parquet"

    @classmethod
    def open(cls, path: Location) -> Catalog:
        """An existing catalog, given as its folder or its `events.parquet`."""
        catalog = cls(Path(path).parent if Path(path).name == "events.parquet" else path)
        if not any(
            part.exists() for part in (catalog.path, catalog._reviews, catalog._shots, catalog._logbook)
        ):
            raise InputError(
                f"{path} holds no event catalog. Make one with `events label` or `events import`."
            )
        return catalog

    def read(self, columns: Sequence[str] = SCHEMA.names, **wanted: Any) -> pa.Table:
        """The rows whose columns have the wanted values, as in `read(event="elm", shot=[1, 2])`."""
        condition = pc.scalar(True)
        for name, value in wanted.items():
            listed = isinstance(value, list | tuple | set)
            values = pa.array(list(value) if listed else [value], SCHEMA.field(name).type)
            condition &= pc.field(name).isin(values) if listed else pc.field(name) == values[0]
        if self._unapplied_reviews() or not self.path.exists():
            return self._whole()[0].filter(condition).select(list(columns))
        with _opened(self.path, SCHEMA) as file:
            return pq.read_table(file, columns=list(columns), filters=condition, schema=SCHEMA, **_VERIFIED)

    def around(self, event: str, columns: Sequence[str]) -> pa.Table:
        """The quickest read of one event: text comes as dictionaries, among some rows of other events."""
        if self._unapplied_reviews() or not self.path.exists():
            return self.read(columns, event=event)
        with _opened(self.path, SCHEMA) as file:
            parquet = pq.ParquetFile(file, read_dictionary=columns, **_VERIFIED)
            column, groups = parquet.schema.names.index("event"), range(parquet.num_row_groups)
            limits = [parquet.metadata.row_group(group).column(column).statistics for group in groups]
            chosen = [g for g in groups if not limits[g] or limits[g].min <= event <= limits[g].max]
            return parquet.read_row_groups(chosen, columns)

    def sources(self, **wanted: Any) -> dict[str, Layer]:
        """The name and kind of each source that has such rows, strongest kind first."""
        table = self.read(["method", "layer"], **wanted).group_by(["method", "layer"]).aggregate([])
        pairs = sorted(zip(*table.to_pydict().values(), strict=True))
        return dict(sorted(pairs, key=lambda pair: list(TIERS).index(pair[1])))

    def replace(self, method: str, layer: Layer, labellings: Iterable[Labelling], whole: bool = False) -> int:
        """Put `labellings` in place of this source's labels of the same shots and events, in one step.

        With `whole`, its labels of those events go in all shots of the machine. Returns how many rows went.
        """
        if method == REVIEWED or layer == "review":
            raise InputError(f"'{REVIEWED}' is the name of the labels that people save. Choose another.")
        labellings = list(labellings)
        rows = pa.Table.from_pylist(list(catalog_rows(labellings, method, layer)), SCHEMA)
        with self._lock():
            table, last_review = self._whole()
            layers = set(pc.unique(table["layer"].filter(pc.equal(table["method"], method))).to_pylist())
            if layers - {layer}:
                raise InputError(
                    f"{self.path} has {layers.pop()} labels named '{method}'. Choose another name."
                )
            kept = _without(table, method, map(_key, labellings), whole)
            self._write(pa.concat_tables([kept, rows]), last_review)
        return len(table) - len(kept)

    def save_reviews(
        self, labellings: Sequence[Labelling], reviewer: str, seen: Mapping[Key, str] | None = None
    ) -> None:
        """Save a person's labels. A review is replaced only by someone who has `seen` its `revision`."""
        saved = datetime.now(UTC).isoformat(timespec="seconds")
        rows = [row | {"reviewer": reviewer} for row in catalog_rows(labellings, REVIEWED, "review")]
        keys = [_key(labelling) for labelling in labellings]
        added = pa.Table.from_pylist(rows, SCHEMA)
        with self._lock():
            table, last_review = self._whole()
            reviewed = table.filter(pc.equal(table["method"], REVIEWED))
            for (machine, shot, event), earlier in grouped(reviewed.filter(_among(reviewed, keys))).items():
                if (seen or {}).get((machine, shot, event)) != revision(earlier):
                    raise ReviewConflictError(
                        f"{earlier[0]['reviewer']} has saved a review of {event} in {machine} shot {shot}, "
                        "which this would replace. Nothing was saved; open that review to change it."
                    )
            self._reviews.mkdir(exist_ok=True)
            entry = json.dumps(
                {"saved": saved, "reviewer": reviewer, "replaces": keys, "rows": rows}, indent=1
            )
            write_atomically(self._reviews / f"{last_review + 1:06d}.json", entry)
            self._write(pa.concat_tables([_without(table, REVIEWED, keys), added]), last_review + 1)

    def shots(self) -> dict[tuple[str, int], ShotRecord]:
        rows = _read(self._shots, _SHOTS).drop_columns("split").to_pylist()
        return {(row["machine"], row["shot"]): ShotRecord(**row) for row in rows}

    def register(self, records: Iterable[ShotRecord]) -> None:
        """Add shots, or update where they are."""
        with self._lock():
            shots = self.shots() | {(record.machine, record.shot): record for record in records}
            rows = [asdict(shots[key]) | {"split": split_of(*key)} for key in sorted(shots)]
            _write(self._shots, pa.Table.from_pylist(rows, _SHOTS))

    def logbook(self) -> pa.Table:
        return _read(self._logbook, _LOGBOOK)

    def replace_logbook(
        self, source: str, machine: str, entries: Iterable[tuple[int, str]], whole: bool = True
    ) -> None:
        """Keep (shot, text) entries apart from the labels: words are not events."""
        rows = [{"machine": machine, "shot": shot, "source": source, "text": text} for shot, text in entries]
        with self._lock():
            stale = (pc.field("source") == source) & (pc.field("machine") == machine)
            if not whole:
                stale &= pc.field("shot").isin(pa.array([row["shot"] for row in rows], pa.int64()))
            kept = self.logbook().filter(~stale)
            _write(self._logbook, pa.concat_tables([kept, pa.Table.from_pylist(rows, _LOGBOOK)]))

    def _lock(self) -> AbstractContextManager[None]:
        return exclusive(self.path, LOCK_WAIT_S)

    def _last_applied(self) -> int:
        if not self.path.exists():
            return 0
        with _opened(self.path, SCHEMA) as file:
            return int((pq.read_schema(file).metadata or {}).get(_LAST_REVIEW, 0))

    def _unapplied_reviews(self) -> list[int]:
        numbers = [int(path.stem) for path in self._reviews.glob("*.json") if path.stem.isdecimal()]
        last = self._last_applied() if numbers else 0
        return sorted(number for number in numbers if number > last)

    def _whole(self) -> tuple[pa.Table, int]:
        """Every row, and the number of the last review among them."""
        numbers = self._unapplied_reviews()
        table = _read(self.path, SCHEMA)
        latest: dict[Key, list[dict[str, Any]]] = {}
        for number in numbers:
            with _reading(path := self._reviews / f"{number:06d}.json"):
                entry = json.loads(path.read_bytes())
                latest |= {tuple(key): [] for key in entry["replaces"]}
                for row in entry["rows"]:
                    latest[row["machine"], row["shot"], row["event"]].append(row)
        if latest:
            replayed = pa.Table.from_pylist([row for rows in latest.values() for row in rows], SCHEMA)
            table = pa.concat_tables([_without(table, REVIEWED, latest), replayed])
        return table, max(numbers, default=self._last_applied())

    def _write(self, table: pa.Table, last_review: int) -> None:
        # Sorted by event, so that a search skips the row groups of all other events.
        order = ("event", "machine", "shot", "method", "t_start_ms", "t_end_ms", "state")
        table = table.sort_by([(name, "ascending") for name in order])
        _write(self.path, table.replace_schema_metadata({_LAST_REVIEW: str(last_review)}))


def grouped(table: pa.Table) -> dict[Key, list[dict[str, Any]]]:
    """A table's rows by machine, shot and event."""
    groups: dict[Key, list[dict[str, Any]]] = {}
    for row in table.to_pylist():
        groups.setdefault((row["machine"], row["shot"], row["event"]), []).append(row)
    return groups


def revision(rows: Iterable[dict[str, Any]]) -> str:
    """Names one version of a review."""
    return fingerprint(sorted(map(fingerprint, rows)))


def _key(labelling: Labelling) -> Key:
    return labelling.machine, int(labelling.shot), labelling.event


def catalog_rows(labellings: Iterable[Labelling], method: str, layer: Layer) -> Iterator[dict[str, Any]]:
    for labelling in labellings:
        machine, shot, event = _key(labelling)
        shared = {"machine": machine, "shot": shot, "event": event, "split": split_of(machine, shot)}
        shared |= {"tier": TIERS[layer], "layer": layer, "method": method, "version": PACKAGE_VERSION}
        shared |= {"dataset": labelling.dataset, "signals": ",".join(sorted(labelling.signals))}
        for label in labelling.labels:
            if label.event != event:
                raise ValueError(f"a label of {label.event} among those of {event}")
            yield shared | _columns(label)


def _columns(label: Label) -> dict[str, Any]:
    regimes = REGIMES.get(label.event)
    regime = regimes.index(label.category) + 1 if regimes and label.category in regimes else 0
    return {
        "state": int(label.state),
        "category": regime if regimes else int(label.state),
        "category_name": label.category or State(label.state).words,
        "t_start_ms": float(label.t_start_ms),
        "t_end_ms": float(label.t_end_ms),
        "confidence": None if label.confidence is None else float(label.confidence),
        "iscrowd": None if label.iscrowd is None else bool(label.iscrowd),
        "attrs": json.dumps(label.attrs, default=lambda value: value.tolist()) if label.attrs else "{}",
    }


def _among(table: pa.Table, keys: Iterable[Key], any_shot: bool = False) -> np.ndarray:
    shots: dict[tuple[str, str], list[int]] = {}
    for machine, shot, event in keys:
        shots.setdefault((machine, event), []).append(shot)
    found = np.zeros(len(table), bool)
    for (machine, event), numbers in shots.items():
        match = pc.and_(pc.equal(table["machine"], machine), pc.equal(table["event"], event)).to_numpy()
        found |= match if any_shot else match & np.isin(table["shot"].to_numpy(), numbers)
    return found


def _without(table: pa.Table, method: str, keys: Iterable[Key], any_shot: bool = False) -> pa.Table:
    return table.filter(~(pc.equal(table["method"], method).to_numpy() & _among(table, keys, any_shot)))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError, KeyError, TypeError) as error:
        if getattr(error, "errno", None):
            raise
        remedy = {
            "events.parquet": "move it away and label and import again: reviews come back by themselves",
            "shots.parquet": "move it and events.parquet away, and label and import again",
        }.get(path.name, "move it away, and lose what it held")
        reason = str(error).partition("\n")[0]
        raise DamagedStoreError(f"{path} is damaged ({reason}). Restore it, or {remedy}.") from None


@contextmanager
def _opened(path: Path, schema: pa.Schema) -> Iterator[Any]:
    """One open file, so that a replacement in mid-read cannot mix two versions."""
    with _reading(path), pa.OSFile(os.fsencode(path)) as file:
        if missing := sorted(set(schema.names) - set(pq.read_schema(file).names)):
            raise InputError(
                f"{path} has no '{missing[0]}' column. Bring other tables in with `events import`."
            )
        yield file


def _read(path: Path, schema: pa.Schema) -> pa.Table:
    if not path.exists():
        return schema.empty_table()
    with _opened(path, schema) as file:
        return pq.ParquetFile(file, **_VERIFIED).read(schema.names).cast(schema)


def _write(path: Path, table: pa.Table) -> None:
    with atomic(path) as temporary, temporary.open("wb") as file:
        pq.write_table(table, file, row_group_size=_ROW_GROUP, write_page_checksum=True)
