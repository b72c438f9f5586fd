"""Options of the `events` commands. The rules' thresholds are not options: they are in the profile."""

from pathlib import Path
from typing import Annotated, Literal, get_args

from pydantic import Field

from ...storage.labels import REVIEWED
from ...storage.settings import CommaList, Settings

Name = Annotated[str, Field(min_length=1, max_length=100, pattern=r"^\S(.*\S)?$")]
Share = Annotated[float, Field(ge=0, le=1)]
Evidence = Literal["reviewed", "imported", "model", "rule", "uncertain", "mention"]
Split = Literal["train", "val", "test"]
Phenomenon = Literal["elm", "confinement", "tearing", "sawtooth", "detachment", "rwm", "ae"]
PHENOMENA: tuple[Phenomenon, ...] = get_args(Phenomenon)


class LabelSettings(Settings):
    events: Annotated[CommaList[Phenomenon], Field(min_length=1)] | None = None
    """Only these phenomena, as in elm,sawtooth. Default: all seven."""

    @property
    def phenomena(self) -> list[str]:
        return [event for event in PHENOMENA if event in (self.events or PHENOMENA)]


class ExampleSettings(LabelSettings):
    shots: Annotated[int, Field(ge=1, le=10_000)] = 8
    """How many shots to write. Each takes 21 MB with all seven phenomena."""

    first: Annotated[int, Field(ge=0, lt=10**15)] = 1
    """The first shot's number. A shot's number is its seed."""


class ImportSettings(Settings):
    machine: str | None = None
    """The machine's profile: a name or a YAML file. Default: the catalog's only machine."""

    source: Name | None = None
    """The name to keep these labels under. Default: the file's name, or the folder's for several files."""

    event: str | None = None
    """The phenomenon, if the table does not name it. Rows that name another are left out."""

    time_unit: Literal["s", "ms", "us"] | None = None
    """The unit of times whose heading gives none. It is never guessed."""

    shot: Annotated[int, Field(ge=0, lt=2**53)] | None = None
    """The shot, if neither a column nor the file's name gives it."""

    rows: Literal["spans", "instants", "samples"] | None = None
    """What a row is: a start and an end, one event's time, or one step of a label trace. Default: spans."""

    columns: CommaList[str] = Field(default_factory=list)
    """Headings that are not recognised, as in start=Begin,state=Verdict. `state=` ignores that column."""

    only: CommaList[str] = Field(default_factory=list)
    """Import only the rows with these values, as in tier=reviewed or event=ELM,event=NTM."""

    derived_from: CommaList[str] = Field(default_factory=list)
    """The signals from which a program made these labels, such as dalpha, so that circular scores show."""

    add: bool = False
    """Keep this source's labels of other shots, in place of replacing the source as a whole."""

    reviewer: Name | None = None
    """Save the labels as reviewed by this person. A review that is already there is never replaced."""

    logbook: bool = False
    """The files are logbook entries (shot, text), which `search` shows as mentions."""


class ReviewSettings(Settings):
    reviewer: Name | None = None
    """The name saved with each review. Default: your login name."""

    port: Annotated[int, Field(ge=0, le=65535)] = 0
    """The port on 127.0.0.1. Default: any free one."""

    browser: bool = True
    """Open the page in a browser, if there is a display."""


class GradingSettings(Settings):
    bin_ms: Annotated[float, Field(ge=1, le=1000)] = 10
    """The width of the scored time bins."""

    unmarked: Literal["unassessed", "absent"] = "unassessed"
    """How to read time that the reference leaves unmarked. Choose absent only if its list is complete."""

    single_tolerance_ms: Annotated[float, Field(gt=0, le=1000)] = 2
    """How far apart two times of one ELM or crash may be."""

    onset_tolerance_ms: Annotated[float, Field(gt=0, le=1000)] = 20
    """How far apart two onsets of one stretch may be."""

    seed: Annotated[int, Field(ge=0)] = 0
    """Seed of every random draw."""


class ScoreSettings(GradingSettings):
    reference: Name = REVIEWED
    """The source that is taken as the truth."""

    event: CommaList[str] = Field(default_factory=list)
    """The phenomena to score. Default: all that the reference labels."""

    sources: CommaList[str] = Field(default_factory=list)
    """The sources to score. Default: every rule and model."""

    split: Split | None = None
    """Score only the shots of this split."""


class LabellerChoice(Settings):
    event: str
    """The phenomenon, such as elm."""

    machine: str | None = None
    """The machine whose shots are used. Default: the catalog's only machine."""


class ApplySettings(LabellerChoice):
    trained_in: Path | None = None
    """The results folder in which the model was trained. Default: this one."""


class TrainSettings(GradingSettings, LabellerChoice):
    labels: Name = REVIEWED
    """The source to learn from, such as rule or an imported table's name."""

    folds: Annotated[int, Field(ge=2, le=20)] = 5
    """How many groups the training shots are cut into; each is labelled by a model of the others."""

    steps: Annotated[int, Field(ge=1, le=1_000_000)] = 400
    """Optimiser steps for each fold's network."""

    min_precision: Share = 0.8
    """Release gate: the least precision on reviewed shots."""

    min_recall: Share = 0.8
    """Release gate: the least recall on reviewed shots."""

    rule_margin: Share = 0.05
    """Release gate: how far below the rule's F1 the paired 95 % interval may reach."""


class SearchSettings(Settings):
    weakest: Evidence = "mention"
    """The weakest evidence to include."""

    sources: CommaList[str] = Field(default_factory=list)
    """Search only these sources. Default: all but the peak_rule baseline."""

    machine: str | None = None
    """Search only this machine's shots."""

    split: Split | None = None
    """Search only the shots of this split."""
