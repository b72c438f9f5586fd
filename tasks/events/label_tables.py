"""Turns other people's label tables into labels, and stops at whatever could be read two ways."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ...storage.errors import InputError
from ...storage.labels import Label, State
from ...storage.tables import SECONDS, Table, key, read_tables, time_unit
from .label_words import crowd_flag, row_meaning, row_term
from .lexicon import parse_term
from .settings import ImportSettings

HEADINGS = {
    "start": ("start", "t_start", "start_time", "time_start", "begin", "onset", "t_min", "time_min", "from"),
    "end": ("end", "t_end", "end_time", "time_end", "stop", "t_stop", "finish", "t_max", "time_max", "to"),
    "duration": ("duration",),
    "time": ("time", "t"),
    "shot": ("shot", "shot_id", "shot_number", "shot_no", "shot_num", "pulse", "discharge"),
    "machine": ("machine", "tokamak"),
    "event": ("event", "phenomenon"),
    "state": ("state", "status", "present", "valid"),
    "category": ("category_name", "regime", "type", "elm_type", "category", "label", "class"),
    "confidence": ("confidence",),
    "iscrowd": ("iscrowd", "crowd"),
    "text": ("text", "entry", "comment", "comments", "note", "notes", "logbook", "summary"),
}
_ROW_NEEDS = ("start", "time", "shot")
_PROVENANCE = ("tier", "method", "dataset")
_MAX_TIME_MS = 1e8


@dataclass
class Imported:
    labels: dict[tuple[int, str], list[Label]] = field(default_factory=dict)
    """By shot and event."""
    notes: list[str] = field(default_factory=list)


def read_labels(path: Path, settings: ImportSettings, machine: str, known_shots: Collection[int]) -> Imported:
    tables = [_Columns(table, settings) for table in _tables(path, settings)]
    rows = settings.rows or ("spans" if any(table.has_spans for table in tables) else "instants")
    chosen = [t for t in tables if (t.has_spans if rows == "spans" else t.has_times and not t.has_spans)]
    if not chosen:
        raise InputError(
            f"{path} has no {'start and end columns' if rows == 'spans' else 'table of times'} among "
            f"{', '.join(tables[0].table.headings)}. Name them, as in --columns start=Begin,end=Finish."
        )
    imported = Imported()
    for table in tables:
        if table in chosen:
            table.check_machine(machine)
            for shot, label in _labels(table, rows, table.shots(path, known_shots), imported.notes):
                imported.labels.setdefault((shot, label.event), []).append(label)
        else:
            other = "spans" if table.has_spans else "instants"
            imported.notes.append(
                f"Left out the table at {table.table.where(0)} ({len(table.table)} rows of "
                f"{', '.join(table.table.headings)})."
                + f" --rows {other} imports that one."
                * table.has_times
            )
    for (shot, event), labels in imported.labels.items():
        _check_one_source(labels, f"{path}: the {event} rows of shot {shot}")
    if rows == "samples":
        imported.labels = {at: _runs(labels, path) for at, labels in imported.labels.items()}
    return imported


def _check_one_source(labels: list[Label], about: str) -> None:
    """A catalog's table may hold several labellers' verdicts on one time; merged, they would be nobody's."""
    for column in _PROVENANCE if "tier" in labels[0].attrs else ():
        if len(values := sorted({label.attrs.get(column, "") for label in labels})) > 1:
            raise InputError(
                f"{about} differ in their {column} ({', '.join(values)}). "
                f"Import one source at a time, as in --only {column}={values[-1]}."
            )


def read_logbook(path: Path, settings: ImportSettings, known_shots: Collection[int]) -> list[tuple[int, str]]:
    entries = []
    for table in _tables(path, settings):
        columns = _Columns(table, settings)
        if not columns.heading("text"):
            raise InputError(f"{table.origin} has no text column. Name it, as in --columns text=Remarks.")
        entries += zip(columns.shots(path, known_shots), columns.texts("text"), strict=True)
    return [entry for entry in entries if entry[1]]


def _renamed(settings: ImportSettings) -> dict[str, str]:
    pairs = [pair.partition("=") for pair in settings.columns]
    for role, sign, _ in pairs:
        if not sign or role.strip() not in HEADINGS:
            raise InputError(f"--columns takes ROLE=HEADING, not '{role}'. Roles: {', '.join(HEADINGS)}.")
    return {role.strip(): heading.strip() for role, _, heading in pairs}


def _tables(path: Path, settings: ImportSettings) -> list[Table]:
    roles = ("shot", "text") if settings.logbook else _ROW_NEEDS
    firsts = [HEADINGS[role][0] for role in roles]
    renamed = [heading for heading in _renamed(settings).values() if heading]
    known = dict.fromkeys([*renamed, *firsts, *(name for role in roles for name in HEADINGS[role])])
    return _chosen_rows(read_tables(path, known), settings.only, path)


def _chosen_rows(tables: list[Table], only: list[str], path: Path) -> list[Table]:
    """Several values of one column are alternatives; every column that is named must match."""
    wanted: dict[str, set[str]] = {}
    for name, sign, value in (pair.partition("=") for pair in only):
        if not sign:
            raise InputError(f"--only takes HEADING=VALUE, not '{name}'.")
        wanted.setdefault(key(name), set()).add(value.strip().casefold())
    for name, values in wanted.items():
        tables = [
            table.rows([text.casefold() in values for text in table.texts(heading)])
            for table in tables
            if (heading := table.find(name))
        ]
    if not any(map(len, tables)):
        raise InputError(f"{path} has no row with {' and '.join(only)}. Check --only.")
    return [table for table in tables if len(table)]


class _Columns:
    """A table's columns, by the role that each plays."""

    def __init__(self, table: Table, settings: ImportSettings) -> None:
        self.table, self.settings = table, settings
        self.renamed = _renamed(settings)
        self.has_times = bool(self.heading("start") or self.heading("time"))
        self.has_spans = self.has_times and bool(self.heading("end") or self.heading("duration"))

    def heading(self, role: str) -> str | None:
        if role in self.renamed:
            return self.table.find(self.renamed[role]) if self.renamed[role] else None
        taken = set(map(key, self.renamed.values()))
        return self.table.find(*(name for name in HEADINGS[role] if key(name) not in taken))

    def texts(self, role: str) -> list[str]:
        heading = self.heading(role)
        return self.table.texts(heading) if heading else [""] * len(self.table)

    def milliseconds(self, *roles: str) -> np.ndarray:
        heading = next(filter(None, map(self.heading, roles)))
        written, given = self.table.unit(heading), self.settings.time_unit
        unit = time_unit(written) if written else given
        about = f"{self.table.origin}: '{heading}'"
        if written and not unit:
            raise InputError(f"{about} is in '{written}', which is not s, ms or us. Convert that column.")
        if not unit:
            raise InputError(f"{about} has no unit. Say which with --time-unit s, ms or us.")
        if given and given != unit:
            raise InputError(f"{about} is in {unit}, but --time-unit says {given}. Correct one of them.")
        times = np.round(self.table.numbers(heading) * (SECONDS[unit] / SECONDS["ms"]), 6)
        self._require(np.abs(times) < _MAX_TIME_MS, heading, "a time since the start of the shot")
        return times

    def shots(self, path: Path, known: Collection[int]) -> list[int]:
        heading, given = self.heading("shot"), self.settings.shot
        if heading:
            numbers = self.table.numbers(heading)
            self._require(
                (numbers >= 0) & (numbers < 2**53) & (numbers == numbers.round()), heading, "a shot number"
            )
            if given is not None:
                self._require(numbers == given, heading, f"shot {given}, which --shot names")
            return numbers.astype(int).tolist()
        if given is None:
            # In labels_2024.csv the number is no shot, unless the catalog has that shot.
            plain = re.fullmatch(r"(?:shot|pulse)?[\s_#-]*(\d{1,15})", path.stem, re.IGNORECASE)
            named = {int(plain[1])} if plain else set(map(int, re.findall(r"\d{3,}", path.stem))) & set(known)
            if len(named) != 1:
                raise InputError(f"{path} has no shot column, and its name gives no shot. Add --shot NUMBER.")
            given = named.pop()
        return [given] * len(self.table)

    def check_machine(self, machine: str) -> None:
        if heading := self.heading("machine"):
            same = [key(text) in ("", key(machine)) for text in self.texts("machine")]
            self._require(np.array(same), heading, f"{machine}, the machine being imported")

    def check_renamed(self) -> None:
        for role, name in self.renamed.items():
            if name and not self.heading(role):
                raise InputError(f"{self.table.origin} has no column '{name}'. Check --columns.")

    def _require(self, good: np.ndarray, heading: str, what: str) -> None:
        if not good.all():
            row = int(np.argmin(good))
            text = self.table.texts(heading)[row]
            raise InputError(
                f"{self.table.where(row)}: '{text}' under '{heading}' is not {what}. Correct it."
            )


def _labels(columns: _Columns, rows: str, shots: list[int], notes: list[str]) -> Iterator[tuple[int, Label]]:
    columns.check_renamed()
    table, settings = columns.table, columns.settings
    wanted = parse_term(settings.event) if settings.event else None
    ends = starts = columns.milliseconds("start", "time")
    if rows == "spans":
        ends = (
            columns.milliseconds("end")
            if columns.heading("end")
            else starts + columns.milliseconds("duration")
        )
    sure = (
        table.numbers(heading) if (heading := columns.heading("confidence")) else np.full(len(table), np.nan)
    )
    events, states, kinds, crowds = map(columns.texts, ("event", "state", "category", "iscrowd"))
    used = {columns.heading(role) for role in HEADINGS if role != "text"}
    extras = {heading: table.texts(heading) for heading in table.headings if heading and heading not in used}
    numbered_kinds = "type" in key(columns.heading("category") or "")
    left_out = 0
    for row, shot in enumerate(shots):
        try:
            term = row_term(events[row], kinds[row], wanted)
            if columns.heading("state") and not states[row]:
                raise ValueError(f"its '{columns.heading('state')}' is empty")
            meaning = row_meaning(term, states[row], kinds[row], numbered_kinds) if term else None
            if term is None or meaning is None:
                left_out += 1
                continue
            state, category = meaning
            if rows == "instants" and state == State.ABSENT:
                if not settings.rows:
                    raise ValueError("it marks one time as absent: choose --rows instants or --rows samples")
                left_out += 1
                continue
            crowd = False if rows == "instants" else crowd_flag(crowds[row])
            confidence = None if np.isnan(sure[row]) else float(sure[row])
            attrs = {heading: cells[row] for heading, cells in extras.items() if cells[row]}
            start, end = float(starts[row]), float(ends[row])
            yield shot, Label(term.event, state, start, end, category, crowd, confidence, attrs)
        except ValueError as error:
            raise InputError(f"{table.where(row)}: {error}.") from None
    if left_out:
        notes.append(
            f"Left out {left_out} rows of {table.origin}: rejected, unassessed or of other phenomena."
        )


def _runs(samples: list[Label], path: Path) -> list[Label]:
    """Each sample holds for one step; equal neighbours join, and gaps stay unassessed."""
    samples = sorted(samples, key=lambda label: label.t_start_ms)
    steps = np.diff([label.t_start_ms for label in samples])
    if not len(steps) or steps.min() <= 0:
        raise InputError(f"{path} has a shot with one sample, or two at one time. Check --rows samples.")
    step, runs = float(np.median(steps)), []
    for sample in samples:
        end = round(sample.t_start_ms + step, 6)
        joins = bool(runs) and sample.t_start_ms - runs[-1].t_end_ms < step / 2
        if joins and (runs[-1].state, runs[-1].category) == (sample.state, sample.category):
            runs[-1] = replace(runs[-1], t_end_ms=end)
        else:
            runs.append(replace(sample, t_end_ms=end, attrs={}, confidence=None))
    return runs
