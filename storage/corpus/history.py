"""What a corpus remembers of the segments that it was made from, since their dumps may be gone."""

import re
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from typing import Any

from ..bout.segment import NOT_A_RESTART, Segment
from ..bout.tiling import listed
from ..bout.timeline import microseconds

_BOOKKEEPING = re.compile(
    r"nout|restart|append|dump_on_restart|datadir|optionfile|settingsfile|wall_limit|n[xy]pe|grid|mesh:file"
    r"|solver:nout|run:.*|.*:revision"
)


@dataclass(frozen=True)
class Record:
    """One segment, as it was when last read."""

    path: str
    name: str
    signature: str
    start: float
    stop: float
    written: int
    run_id: str | None
    restart_from: str | None
    origins: dict[str, str]
    options: dict[str, str]

    @classmethod
    def of(cls, segment: Segment) -> Record:
        source = segment.source
        return cls(
            str(source.path),
            source.name,
            source.signature,
            float(segment.time[0]),
            float(segment.time[-1]),
            segment.written,
            segment.dumps.run_id,
            segment.restart_from,
            segment.about.origins,
            {key: value for key, value in source.options.values.items() if not _BOOKKEEPING.fullmatch(key)},
        )

    def is_read_like(self, earlier: Record) -> bool:
        shared = self.origins.keys() & earlier.origins.keys()
        return self.path == earlier.path and all(self.origins[key] == earlier.origins[key] for key in shared)

    def has_grown_from(self, earlier: Record) -> bool:
        return self.is_read_like(earlier) and self.start == earlier.start and self.written > earlier.written

    def continues(self, earlier: Record) -> bool:
        """Whether BOUT++'s ids say that this is the same run as `earlier`, or its restart."""
        return bool(earlier.run_id) and earlier.run_id in (self.run_id, self.restart_from)

    @property
    def started_afresh(self) -> bool:
        return self.restart_from == NOT_A_RESTART


@dataclass(frozen=True)
class Rejection:
    """A frame left out for values that are not finite."""

    time: float
    place: str
    fields: list[str]


@dataclass(frozen=True)
class History:
    records: list[Record] = field(default_factory=list)
    rejections: list[Rejection] = field(default_factory=list)

    @classmethod
    def load(cls, stored: dict[str, Any]) -> History:
        return cls(
            [Record(**record) for record in stored.get("records", ())],
            [Rejection(**rejection) for rejection in stored.get("rejections", ())],
        )

    def dump(self) -> dict[str, Any]:
        return asdict(self)

    def extended(self, records: list[Record]) -> list[Record]:
        """The old records and the new, in order. A grown one stays only as the witness of changed options."""

        def superseded(old: Record, new: Record) -> bool:
            within = new.start <= old.start and new.stop >= old.stop
            return within and (new.stop == old.stop or new.options == old.options)

        kept = [old for old in self.records if not any(superseded(old, new) for new in records)]
        return sorted([*kept, *records], key=lambda record: (record.start, record.stop))


def joins(records: list[Record]) -> list[tuple[Record, Record]]:
    return [(before, after) for before, after in pairwise(records) if after.stop > before.stop]


def join_notes(records: list[Record]) -> list[str]:
    notes = []
    for before, after in joins(records):
        place = f"At the join of {before.name} and {after.name} ({microseconds(before.stop)})"
        keys = (
            sorted(before.options.keys() | after.options.keys()) if before.options and after.options else []
        )
        values = {key: (before.options.get(key, "unset"), after.options.get(key, "unset")) for key in keys}
        changes = [
            f"{key}: {old} → {new}" for key, (old, new) in values.items() if old.split() != new.split()
        ]
        if changes:
            notes.append(f"{place}, settings change: {listed(changes)}.")
        if before.run_id and after.started_afresh and not after.continues(before):
            notes.append(
                f"{place}, the later segment is not a restart. Check that both are of one simulation."
            )
    return notes


def rejection_notes(rejections: list[Rejection]) -> list[str]:
    frames = [f"{' '.join(one.fields)} in {one.place} ({microseconds(one.time)})" for one in rejections]
    count = f"{len(frames)} frame{'s' * (len(frames) > 1)}"
    note = f"Dropped {count} with NaN, infinite or unwritten (fill) values: {listed(frames, 12)}."
    return [note] if frames else []
