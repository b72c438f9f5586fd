"""A catalog's rows as arrays, and the times at which each strength of evidence shows a phenomenon."""

from collections.abc import Callable, Sequence
from typing import Any, get_args

import numpy as np
import pyarrow as pa

from ....storage.labels import REGIMES, TIERS, State
from ....storage.tables import key
from ..lexicon import TRANSITIONS, Term
from ..settings import Evidence
from .time_sets import TimeSet, position

COLUMNS = ("event", "machine", "shot", "t_start_ms", "t_end_ms", "state", "layer", "method", "category_name")
EVIDENCE = get_args(Evidence)
REVIEWED, UNCERTAIN, MENTION = map(EVIDENCE.index, ("reviewed", "uncertain", "mention"))
_LEVELS: dict[str, int] = {layer: level for level, layer in enumerate(TIERS)}
_SHOT_NUMBERS = 2**56


def by_text(column: pa.ChunkedArray, code: Callable[[str], Any], dtype: type = bool) -> np.ndarray:
    """`code` of every cell of a text column, called once per distinct text in a chunk."""
    parts = [np.zeros(0, dtype)]
    for chunk in column.dictionary_encode().chunks:
        codes = np.array([code(text) for text in chunk.dictionary.to_pylist()], dtype)
        parts.append(codes.repeat(len(chunk)) if len(codes) == 1 else codes[chunk.indices.to_numpy()])
    return np.concatenate(parts)


class Shots:
    """Numbers the (machine, shot) pairs of some tables from 0, in order."""

    def __init__(self, tables: Sequence[pa.Table]) -> None:
        chunks = [chunk for table in tables for chunk in table["machine"].dictionary_encode().chunks]
        self.machines = sorted({name for chunk in chunks for name in chunk.dictionary.to_pylist()})
        self._codes = np.unique(np.concatenate([self._runs(table)[0] for table in tables]))

    def __len__(self) -> int:
        return len(self._codes)

    def _runs(self, table: pa.Table) -> tuple[np.ndarray, np.ndarray]:
        """A shot's rows lie together, so each run of them is looked up once."""
        machine, shot = by_text(table["machine"], self.machines.index, np.int8), table["shot"].to_numpy()
        opens = np.ones(len(shot), bool)
        opens[1:] = (machine[1:] != machine[:-1]) | (shot[1:] != shot[:-1])
        starts = np.flatnonzero(opens)
        return machine[starts].astype(np.int64) * _SHOT_NUMBERS + shot[starts], np.diff(
            starts, append=len(shot)
        )

    def index(self, table: pa.Table) -> np.ndarray:
        codes, lengths = self._runs(table)
        return np.searchsorted(self._codes, codes).repeat(lengths)

    def machine_and_number(self, index: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.divmod(self._codes[index], _SHOT_NUMBERS)


class EventLabels:
    """The `chosen` rows of one phenomenon. Where a person has assessed a time, no other source counts."""

    def __init__(self, table: pa.Table, chosen: np.ndarray, shots: Shots) -> None:
        self._shot, self._category = shots.index(table), table["category_name"]
        self._start, self._end, self._state = (
            table[n].to_numpy() for n in ("t_start_ms", "t_end_ms", "state")
        )
        layer = by_text(table["layer"], _LEVELS.__getitem__, np.int8)
        self._by_person, self._by_others = chosen & (layer == REVIEWED), chosen & (layer != REVIEWED)
        self._level = np.where(self._state == State.UNCERTAIN, np.int8(UNCERTAIN), layer)
        self.levels = [level for level in range(MENTION) if (chosen & (self._level == level)).any()]
        self._reviewed = self._union(self._by_person)

    def present(self, term: Term, level: int) -> TimeSet:
        rows = (self._state == State.PRESENT) | (self._state == State.UNCERTAIN)
        found = self._times(rows & self._named(term.category) if term.category else rows, level)
        if term.category in TRANSITIONS:
            old, new = (
                self.present(Term(term.event, regime), level) for regime in TRANSITIONS[term.category]
            )
            changes = new.start[np.isin(new.start, old.end)]
            found |= TimeSet.of(changes, changes)
        return found

    def absent(self, term: Term, level: int) -> TimeSet:
        """Where it was looked for and not found; time that nobody could assess is not that."""
        rows = self._state == State.ABSENT
        if term.event in REGIMES and term.category:
            rows |= (self._state == State.PRESENT) & ~self._named(term.category)
        return self._times(rows, level) - self.present(term, UNCERTAIN)

    def _named(self, category: str) -> np.ndarray:
        return by_text(self._category, lambda name: key(name) == key(category))

    def _times(self, rows: np.ndarray, level: int) -> TimeSet:
        rows = rows & (self._level <= level)
        return self._union(rows & self._by_person) | (self._union(rows & self._by_others) - self._reviewed)

    def _union(self, rows: np.ndarray) -> TimeSet:
        shot = self._shot[rows]
        return TimeSet.of(position(shot, self._start[rows]), position(shot, self._end[rows]))
