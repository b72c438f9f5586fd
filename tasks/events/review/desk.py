"""What the review page asks of a catalog."""

import json
from functools import lru_cache
from threading import Lock
from typing import Annotated, Any

from pydantic import Field

from ....storage.catalog import Catalog, revision
from ....storage.errors import InputError
from ....storage.labels import (
    COUNTED,
    EVENTS,
    PEAK_RULE,
    REGIMES,
    REVIEWED,
    TIERS,
    Label,
    Labelling,
    State,
    split_of,
)
from ....storage.settings import Settings
from ....storage.shots.shot import open_shot
from ..bins import Row, is_single
from ..lexicon import TRANSITIONS
from .panels import panels

Milliseconds = Annotated[float, Field(gt=-1e8, lt=1e8)]


class Place(Settings):
    machine: str
    shot: Annotated[int, Field(ge=0, lt=2**63)]
    event: Annotated[str, Field(pattern=f"^({'|'.join(EVENTS)})$")]


class View(Place):
    start: Milliseconds
    end: Milliseconds


class Interval(Settings):
    start: Milliseconds
    end: Milliseconds
    state: State
    category: str = ""
    iscrowd: bool | None = None
    single: bool = False
    """Drawn as a tick, not as a stretch."""
    remark: str = ""
    """The source's reasons and measurements, to show. They are not saved with a review."""
    attrs: dict[str, Any] = Field(default_factory=dict)


class Review(Place):
    revision: str
    """The saved review that the page showed when this one was made."""
    intervals: list[Interval]


class Desk:
    def __init__(self, catalog: Catalog, reviewer: str) -> None:
        self.catalog, self.reviewer = catalog, reviewer
        self._open_shot = lru_cache(maxsize=2)(open_shot)
        self._reading = Lock()

    def shots(self) -> dict[str, Any]:
        records, columns = self.catalog.shots(), ["machine", "shot", "event", "layer"]
        shots: dict[tuple[str, int], list[str]] = {key: [] for key, r in records.items() if not r.excluded}
        labelled = set()
        for row in self.catalog.read(columns).group_by(columns).aggregate([]).to_pylist():
            reviewed = shots.setdefault((row["machine"], row["shot"]), [])
            reviewed += [row["event"]] if row["layer"] == "review" else []
            labelled.add(row["event"])
        return {
            "reviewer": self.reviewer,
            "events": sorted(EVENTS, key=lambda event: event not in labelled),
            "regimes": REGIMES,
            "counted": COUNTED,
            "transitions": list(TRANSITIONS),
            "shots": [
                {"machine": key[0], "shot": key[1], "reviewed": shots[key], "split": split_of(*key)}
                | {"synthetic": key in records and records[key].synthetic}
                for key in sorted(shots)
            ],
        }

    def labels(self, place: Place) -> dict[str, Any]:
        """Each source's intervals, strongest first."""
        rows = self.catalog.read(machine=place.machine, shot=place.shot, event=place.event).to_pylist()
        sources: dict[str, list[dict[str, Any]]] = {}
        for row in sorted(
            rows, key=lambda row: (list(TIERS).index(row["layer"]), row["method"] == PEAK_RULE)
        ):
            sources.setdefault(row["method"], []).append(_interval(row).model_dump())
        reviewed = [row for row in rows if row["method"] == REVIEWED]
        record = self.catalog.shots().get((place.machine, place.shot))
        if record and record.t_start_ms is not None and record.t_end_ms != record.t_start_ms:
            window = [record.t_start_ms, record.t_end_ms]
        else:
            times = [row[edge] for row in rows for edge in ("t_start_ms", "t_end_ms")] or [0, 1000]
            window = [min(times), max(*times, min(times) + 1)]
        return {
            "sources": [{"name": name, "intervals": intervals} for name, intervals in sources.items()],
            "revision": revision(reviewed),
            "reviewed_by": reviewed[0]["reviewer"] if reviewed else None,
            "window": window,
        }

    def panels(self, view: View) -> dict[str, Any]:
        record = self.catalog.shots().get((view.machine, view.shot))
        if record is None:
            raise InputError(
                f"The signals of shot {view.shot} are not known. Run `events label` on its file."
            )
        with self._reading:
            return panels(self._open_shot(record.path, record.profile), view.event, view.start, view.end)

    def save(self, review: Review) -> dict[str, Any]:
        labelling = Labelling(
            review.machine, review.shot, review.event, [_label(review.event, i) for i in review.intervals]
        )
        seen = {(review.machine, review.shot, review.event): review.revision}
        self.catalog.save_reviews([labelling], self.reviewer, seen)
        return self.labels(review)


def _interval(row: Row) -> Interval:
    attrs = json.loads(row["attrs"])
    return Interval(
        start=row["t_start_ms"],
        end=row["t_end_ms"],
        state=row["state"],
        category="" if row["category_name"] == State(row["state"]).words else row["category_name"],
        iscrowd=row["iscrowd"],
        single=is_single(row) or row["t_start_ms"] == row["t_end_ms"],
        remark=", ".join(f"{name}: {value}" for name, value in attrs.items() if value is not None),
        # A rule's measurements are not a person's findings, so a draft carries only its origin.
        attrs=attrs if row["method"] == REVIEWED else {"draft": row["method"]},
    )


def _label(event: str, interval: Interval) -> Label:
    start, end, category = interval.start, interval.end, interval.category.strip()
    try:
        if event in REGIMES and interval.state == State.PRESENT:
            allowed = list(TRANSITIONS if interval.single else REGIMES[event])
            if category not in allowed:
                raise ValueError(f"its kind must be one of {', '.join(allowed)}")
        return Label(event, interval.state, start, end, category, interval.iscrowd, attrs=interval.attrs)
    except ValueError as error:
        raise InputError(f"The label at {start:g} ms cannot be saved: {error}.") from None
