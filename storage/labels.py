"""The words of the event catalog: states, phenomena, and one labelled interval. Light enough for `--help`."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Literal

EVENTS = ("elm", "confinement", "tearing", "sawtooth", "detachment", "rwm", "ae", "marfe")
REGIMES = {"confinement": ("H", "L", "QH", "WPQH")}
"""Phenomena that are always in one of several regimes. Their present rows name it as the category.

The order gives the `category` codes, which are Tokamak-SI's.
"""
COUNTED = ("elm", "sawtooth")
"""Phenomena that come as trains of brief events, which may be listed one by one inside a stretch."""

Layer = Literal["review", "import", "model", "rule"]
TIERS: dict[Layer, str] = {"review": "reviewed", "import": "original", "model": "derived", "rule": "derived"}
"""Each kind of source and its tier, strongest evidence first."""

REVIEWED, RULE, MODEL = "reviewed", "rule", "model"
"""The source names that `review`, `label` and `train` write under."""
PEAK_RULE = "peak_rule"
"""The paper's ELM peak finder, which `label` keeps as a baseline for `score`."""


class State(IntEnum):
    ABSENT = 0
    PRESENT = 1
    UNCERTAIN = 2
    NOT_OBSERVABLE = 3

    @property
    def words(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class Label:
    """What holds over [t_start_ms, t_end_ms); an instant has equal ends. Unassessed time gets no label."""

    event: str
    state: State
    t_start_ms: float
    t_end_ms: float
    category: str = ""
    """A regime or a kind: "H", "L-H", "Type I", "rotating mode"."""
    iscrowd: bool | None = None
    """True for a stretch of uncounted events, False for one event, None otherwise."""
    confidence: float | None = None
    """How sure the source is of `state`, from 0 to 1."""
    attrs: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.event not in EVENTS:
            raise ValueError(f"'{self.event}' is not one of {', '.join(EVENTS)}")
        if not (math.isfinite(self.t_start_ms) and math.isfinite(self.t_end_ms)):
            raise ValueError("a time is missing or not finite")
        if self.t_end_ms < self.t_start_ms:
            raise ValueError(f"it ends at {self.t_end_ms:g} ms, before its start at {self.t_start_ms:g} ms")
        if self.confidence is not None and not 0 <= self.confidence <= 1:
            raise ValueError(f"its confidence of {self.confidence:g} is not between 0 and 1")


@dataclass(frozen=True)
class Labelling:
    """All that one source says of one phenomenon in one shot. With no labels, it withdraws earlier ones."""

    machine: str
    shot: int
    event: str
    labels: Sequence[Label]
    signals: Sequence[str] = ()
    """The profile's names of the signals that a rule or model read; `score` flags circularity with them."""
    dataset: str = ""
    """The name of the file that the labels, or their signals, came from."""


@dataclass(frozen=True)
class ShotRecord:
    """Where a shot's signals are, so that `review` and `train` can open them again."""

    machine: str
    shot: int
    path: str
    profile: str
    """A shipped profile's name, or the absolute path of a YAML file."""
    t_start_ms: float | None = None
    t_end_ms: float | None = None
    """The window in which there is a plasma."""
    excluded: str = ""
    """The selection rule that the shot fails, if any."""
    synthetic: bool = False


def split_of(machine: str, shot: int) -> str:
    """80 % train, 10 % validation, 10 % test, from the shot's name alone: no label or rerun can move it."""
    tenth = int.from_bytes(hashlib.sha256(f"{machine.casefold()}/{shot}".encode()).digest()[:8]) % 10
    return {8: "val", 9: "test"}.get(tenth, "train")
