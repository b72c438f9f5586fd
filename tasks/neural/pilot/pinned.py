"""The stretch of a corpus that a protocol pins, and the planes that its jobs read from it."""

import os
from pathlib import Path

import numpy as np

from ....storage.corpus.reader import Corpus, open_corpus
from ....storage.errors import InputError
from ....storage.reservation import refuse_to_fit_if_reserved
from ....storage.settings import Settings
from ....storage.store import digest, fingerprint
from ...bootstrap import time_blocks
from ...prediction.data import (
    Channel,
    fit_scaling,
    input_channels,
    read_planes,
    split_frames,
    target_channels,
)
from ...prediction.planes import Planes
from ...prediction.scores import decorrelation
from .settings import PilotSettings

HALVES = ("early", "late")


class PinnedRun(Settings):
    """One run, as the protocol records it. Times are in seconds, and ranges include both ends."""

    name: str
    path: str
    path_from_here: str
    synthetic: bool
    time_range: tuple[float, float]
    held_out_time_range: tuple[float, float]
    training_frames: int
    dropped_frames: int
    held_out_frames: int
    inputs: list[str]
    targets: list[str]
    decorrelation_frames: float
    blocks_per_half: tuple[int, int]
    data_fingerprint: str
    corpus_fingerprint: str


def halves(frames: int) -> tuple[slice, slice]:
    return slice(0, frames // 2), slice(frames // 2, frames)


class PilotData:
    """The registered split of a corpus's frames. Nothing is read until it is asked for."""

    def __init__(self, corpus: Corpus, settings: PilotSettings) -> None:
        refuse_to_fit_if_reserved(corpus.path)
        self.corpus, self.settings = corpus, settings
        self.split = split_frames(len(corpus.time), settings.gap)
        self.inputs = input_channels(corpus, _fields(corpus, settings.inputs))
        self.targets = target_channels(corpus, _fields(corpus, settings.targets))

    def planes(self, channels: tuple[Channel, ...], frames: slice) -> Planes:
        scaling = fit_scaling(self.corpus, channels, self.split.training, self.settings.whole_cells)
        return read_planes(self.corpus, scaling, frames)

    def training(self) -> tuple[Planes, Planes]:
        return self.planes(self.inputs, self.split.training), self.planes(self.targets, self.split.training)

    def held_out(self) -> tuple[Planes, Planes]:
        return self.planes(self.inputs, self.split.held_out), self.planes(self.targets, self.split.held_out)

    def fingerprint(self) -> str:
        """Of every value that the pilot can use, however the corpus has been chunked or has grown."""
        corpus, geometry = self.corpus, self.corpus.geometry
        arrays = corpus.time, geometry.shift, geometry.distance, geometry.R, geometry.Bp
        marks = [
            f"{geometry.sol.start} {geometry.zperiod:g}",
            *(digest(np.nan_to_num(a).tobytes()) for a in arrays),
        ]
        for channel in (*self.inputs, *self.targets):
            marks += [
                channel.name,
                digest(corpus.read(channel.field, channel.y, rows=geometry.sol).tobytes()),
            ]
        return fingerprint(marks)


def _fields(corpus: Corpus, typed: list[str]) -> list[str]:
    """In the corpus's spelling, each once."""
    spellings = {field.lower(): field for field in corpus.fields}
    return list(dict.fromkeys(spellings.get(field.lower(), field) for field in typed))


def pin(corpus: Corpus, name: str, settings: PilotSettings, out: Path) -> PinnedRun:
    data = PilotData(corpus.select(settings.frames, settings.time_range), settings)
    for option, channels in (("inputs", data.inputs), ("targets", data.targets)):
        missing = set(_fields(corpus, getattr(settings, option))) - {channel.field for channel in channels}
        if missing and option in settings.model_fields_set:
            raise InputError(
                f"{corpus.path} has no {min(missing)} to use in --{option}. Ingest it, or drop it."
            )
    time, held_out = data.corpus.time, data.corpus.time[data.split.held_out]
    memory = round(max(map(decorrelation, data.training())), 2)
    early, late = (
        len(time_blocks(len(held_out[h]), memory, settings.blocks)) - 1 for h in halves(len(held_out))
    )
    return PinnedRun(
        name=name,
        path=str(corpus.path),
        path_from_here=os.path.relpath(corpus.path, out),
        synthetic=corpus.synthetic,
        time_range=(time[0], time[-1]),
        held_out_time_range=(held_out[0], held_out[-1]),
        training_frames=data.split.training.stop,
        dropped_frames=settings.gap,
        held_out_frames=len(held_out),
        inputs=[channel.name for channel in data.inputs],
        targets=[channel.name for channel in data.targets],
        decorrelation_frames=memory,
        blocks_per_half=(early, late),
        data_fingerprint=data.fingerprint(),
        corpus_fingerprint=corpus.fingerprint,
    )


def reopen(run: PinnedRun, settings: PilotSettings, out: Path) -> tuple[PinnedRun, PilotData]:
    """The pinned frames, which must be as registered, and the run as found, to spare the next check.

    Frames are read, into a hash and nothing else, only if the corpus has been written since.
    """
    nearby = out / run.path_from_here
    corpus = open_corpus(nearby if nearby.exists() else run.path)
    margin = np.array([-0.25, 0.25]) * corpus.cadence
    start, stop = np.searchsorted(corpus.time, run.time_range + margin)
    if stop - start == run.training_frames + run.dropped_frames + run.held_out_frames:
        fields = {"inputs": run.inputs, "targets": [name.split("_", 1)[1] for name in run.targets]}
        data = PilotData(corpus.select(f"{start}:{stop}"), settings.model_copy(update=fields))
        if corpus.fingerprint == run.corpus_fingerprint or data.fingerprint() == run.data_fingerprint:
            return run.model_copy(update={"corpus_fingerprint": corpus.fingerprint}), data
    first, last = (f"{seconds * 1e6:.6g}" for seconds in run.time_range)
    raise InputError(
        f"The data of {corpus.path} from {first} to {last} µs have changed since the pilot was registered. "
        "Restore them, or register again; the verdict lists earlier registrations."
    )
