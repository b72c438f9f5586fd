"""From a corpus to what models see: the split, the channels, and their standardisation and alignment."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from ...storage.errors import InputError, RecordTooShortError
from ..connection.alignment import field_line_phase
from .planes import Planes, to_modes, to_values

if TYPE_CHECKING:
    from ...storage.corpus.geometry import Geometry
    from ...storage.corpus.reader import Corpus

INPUT_FIELDS = ("Ne", "Te", "phi")
TARGET_FIELDS = ("Ne", "Te", "q")
TRAINING_PERCENT = 65
GAP = 30
MIN_HELD_OUT = 10
MIN_TRAINING = 20
READ_FRAMES = 512


class NothingToPredictError(InputError):
    """The corpus has no plate, or no field to predict or to predict from; `run` skips the stage."""


@dataclass(frozen=True)
class Split:
    """Slices of the existing frames."""

    training: slice
    held_out: slice


def split_frames(count: int, gap: int = GAP) -> Split:
    """The first 65 % of the frames train, `gap` are dropped, and the rest are held out."""
    training = count * TRAINING_PERCENT // 100
    held_out = count - training - gap
    if training < MIN_TRAINING or held_out < MIN_HELD_OUT:
        raise RecordTooShortError(
            f"{count} frames are too few to predict from: with a gap of {gap}, {training} would train and "
            f"{max(held_out, 0)} be held out, where {MIN_TRAINING} and {MIN_HELD_OUT} are needed. "
            "Use a longer record or a smaller --gap."
        )
    return Split(slice(0, training), slice(training + gap, count))


@dataclass(frozen=True)
class Channel:
    """One field on one plane."""

    name: str
    field: str
    y: int


def input_channels(corpus: "Corpus", fields: Sequence[str] = INPUT_FIELDS) -> tuple[Channel, ...]:
    """Those of `fields` that the corpus has, at the midplane."""
    present = [field for field in fields if field in corpus.fields and field != "q"]
    if not present:
        raise NothingToPredictError(
            f"{corpus.path} has none of {', '.join(fields)} at the midplane to predict from. "
            "Ingest one of them, or name others with --inputs."
        )
    return tuple(Channel(field, field, corpus.geometry.y_midplane) for field in present)


def target_channels(corpus: "Corpus", fields: Sequence[str] = TARGET_FIELDS) -> tuple[Channel, ...]:
    """Those of `fields` that the corpus has, on each plate."""
    plates = corpus.geometry.plates
    if not plates:
        raise NothingToPredictError(f"{corpus.path} has no plate joined to the midplane, so none to predict.")
    present = [field for field in fields if field in corpus.fields]
    if not present:
        raise NothingToPredictError(
            f"{corpus.path} has none of {', '.join(fields)} to predict on the plates. "
            "Ingest one of them, or name others with --targets."
        )
    return tuple(Channel(f"{plate}_{field}", field, y) for plate, y in plates.items() for field in present)


def plane_phase(geometry: "Geometry", y: int, whole_cells: bool) -> np.ndarray:
    """The factors (k, x) that align a plane's SOL rows.

    A Nyquist mode can only move by whole cells without loss, so it does. Alignment can then be undone, and
    every score is the same as on the plate itself.
    """
    shift, nz = geometry.shift[geometry.sol, y], geometry.nz
    phase = field_line_phase(shift, nz, geometry.dz, whole_cells)
    if nz % 2 == 0:
        phase[:, -1] = field_line_phase(shift, nz, geometry.dz, whole_cells=True)[:, -1]
    return phase.T.astype(np.complex64)


@dataclass(frozen=True)
class Scaling:
    """The map between a corpus's values and standardised, aligned planes. It comes from training frames."""

    channels: tuple[Channel, ...]
    mean: np.ndarray
    """(channel, x, z), in SI units, on each channel's own plane."""
    scale: np.ndarray
    """(channel,): the rms fluctuation, in SI units; 0 where the channel is constant."""
    phase: np.ndarray
    """(k, channel, x)."""

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(channel.name for channel in self.channels)

    def fluctuations(self, planes: Planes) -> np.ndarray:
        """(frame, channel, x, z), in SI units, each channel carried back to its own plane."""
        factor = self.phase.conj() * self.scale[:, None].astype(np.float32)
        return to_values(planes.modes * factor, planes.nz)


def fit_scaling(
    corpus: "Corpus", channels: Sequence[Channel], training: slice, whole_cells: bool = False
) -> Scaling:
    """Each cell's mean and each channel's scale, reading only the `training` frames."""
    geometry = corpus.geometry
    means, scales = [], []
    for channel in channels:
        values = corpus.read(channel.field, channel.y, training, geometry.sol)
        mean = values.mean(axis=0, dtype=np.float64)
        squares = sum(np.square(frame - mean).sum() for frame in values)
        means.append(mean)
        scales.append(np.sqrt(squares / values.size))
    phases = [plane_phase(geometry, channel.y, whole_cells) for channel in channels]
    return Scaling(tuple(channels), np.stack(means), np.array(scales), np.stack(phases, axis=1))


def read_planes(corpus: "Corpus", scaling: Scaling, frames: slice, out: np.ndarray | None = None) -> Planes:
    """The standardised, aligned planes of a slice of the corpus's frames, written into `out` if given."""
    geometry = corpus.geometry
    first, stop, _ = frames.indices(len(corpus.frames))
    modes = np.empty((stop - first, *scaling.phase.shape), np.complex64) if out is None else out
    for index, channel in enumerate(scaling.channels):
        rough = scaling.mean[index].astype(np.float32)
        rest = (scaling.mean[index] - rough).astype(np.float32)
        for start in range(first, stop, READ_FRAMES):
            end = min(start + READ_FRAMES, stop)
            values = corpus.read(channel.field, channel.y, slice(start, end), geometry.sol) - rough
            values -= rest  # two steps keep a small fluctuation on a large mean exact in float32
            values /= np.float32(scaling.scale[index] or 1)
            modes[start - first : end - first, :, index] = to_modes(values) * scaling.phase[:, index]
    return Planes(modes, np.asarray(corpus.frames[frames]), scaling.names, geometry.nz)


def paired_frames(frames: np.ndarray, lags: Sequence[int]) -> np.ndarray:
    """The frames of one block from which every lag leads to another frame of that block."""
    return frames[np.all([np.isin(frames + lag, frames) for lag in lags], axis=0)]
