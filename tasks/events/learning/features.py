"""What each learned labeller reads. Every feature has a fixed shape, whichever channels a shot has."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal
from ..bins import Grid
from ..rules.spectra import spectrogram
from ..rules.traces import DENSITIES

BIN_MS = 10


@dataclass(frozen=True)
class Features:
    grid: Grid
    values: np.ndarray
    """float32 (feature, step) or (feature, frequency, step), with whole steps to a bin; NaN where unknown."""
    observable: np.ndarray
    """For each bin, whether the deciding signal works throughout it."""
    signals: tuple[str, ...]
    """Those that were read, the deciding one first."""


class _Reader:
    """Samples a shot's signals evenly within its bins, and remembers which it read."""

    def __init__(self, shot: Shot, grid: Grid) -> None:
        self.shot, self.grid = shot, grid
        self.names: list[str] = []

    def first(self, *names: str) -> Signal | None:
        signal = self.shot.first(*names)
        self.names += [signal.name] if signal else []
        return signal

    def edges(self, per_bin: int) -> np.ndarray:
        return np.linspace(self.grid.edges[0], self.grid.edges[-1], self.grid.count * per_bin + 1) / 1e3

    def sampled(self, signal: Signal, values: np.ndarray, per_bin: int) -> np.ndarray:
        """The mean over each step, or for a slower signal the value at its middle."""
        edges = self.edges(per_bin)
        if signal.step > 0.9 * (edges[1] - edges[0]):
            return np.interp((edges[1:] + edges[:-1]) / 2, signal.time, values, left=np.nan, right=np.nan)
        step = np.searchsorted(edges, signal.time)
        totals, counts = (np.bincount(step, weights, len(edges) + 1)[1:-1] for weights in (values, None))
        return totals / np.where(counts, counts, np.nan)

    def trace(self, per_bin: int, *names: str) -> np.ndarray:
        signal = self.first(*names)
        return (
            self.sampled(signal, signal.trace, per_bin)
            if signal
            else np.full(self.grid.count * per_bin, np.nan)
        )


def _level(values: np.ndarray, percentile: float) -> float:
    known = np.abs(values[np.isfinite(values)])
    return float(np.percentile(known, percentile)) or 1.0 if len(known) else 1.0


def _relative(values: np.ndarray, percentile: float = 50) -> np.ndarray:
    """In units of the shot's own level, since gains differ between shots."""
    return values / _level(values, percentile)


def _change(values: np.ndarray, steps: int) -> np.ndarray:
    """The value `steps` later, less that `steps` earlier."""
    padded = np.pad(values, steps, mode="edge")
    return padded[2 * steps :] - padded[: -2 * steps]


def _baseline(values: np.ndarray, steps: int) -> np.ndarray:
    return ndimage.median_filter(
        np.where(np.isnan(values), _level(values, 50), values), steps, mode="nearest"
    )


def _elm(read: _Reader) -> np.ndarray:
    """Ten D-alpha samples to a 1 ms step, over their local baseline, and the density."""
    dalpha = _relative(read.trace(100, "dalpha")).reshape(-1, 10).T
    baseline = _baseline(dalpha.min(axis=0), 31)
    density = _relative(read.trace(10, *DENSITIES))
    bursts = np.arcsinh(3 * (dalpha - baseline) / np.maximum(baseline, 0.1))
    return np.vstack([bursts, np.arcsinh(3 * baseline), np.arcsinh(100 * _change(density, 1))])


def _confinement(read: _Reader) -> np.ndarray:
    dalpha = _relative(read.trace(100, "dalpha"), 75).reshape(-1, 10)
    floor = np.arcsinh(5 * _baseline(dalpha.min(axis=1), 11))
    density = _relative(read.trace(10, *DENSITIES), 75)
    peaks = np.arcsinh(5 * dalpha.max(axis=1)) - floor
    beams = np.arcsinh(read.trace(10, "beam_power") / 1e6)
    return np.vstack([floor, peaks, _change(floor, 5), density, _change(density, 10), beams])


def brightness(signal: Signal) -> np.ndarray:
    """How far each channel ranges over the record. Unlike its level, that ignores an amplifier's offset."""
    known = (values[np.isfinite(values)] for values in signal.values)
    return np.array([np.ptp(np.percentile(values, (1, 95))) if len(values) else 0.0 for values in known])


def _sawtooth(read: _Reader) -> np.ndarray:
    """The sharpest falls and rises among the channels, and the brightest channel's own steps."""
    signal = read.first("ece", "sxr")
    if signal is None:
        return np.full((6, 10 * read.grid.count), np.nan)
    channels = np.array([read.sampled(signal, values, 10) for values in signal.values])
    levels = brightness(signal)
    steps = (
        np.array([_change(values, 1) for values in channels])
        / np.maximum(levels, 0.3 * levels.max() or 1)[:, None]
    )
    ranked = np.sort(np.nan_to_num(steps), axis=0).take([0, 1, -2, -1], axis=0, mode="wrap")
    ranked[:, np.isnan(steps).all(axis=0)] = np.nan
    core = levels.argmax()
    return np.vstack([np.arcsinh(30 * ranked), np.arcsinh(30 * steps[core]), _relative(channels[core], 90)])


def _detachment(read: _Reader) -> np.ndarray:
    emission, strike, x_point = (
        read.trace(1, f"{name}_height") for name in ("emission", "strike", "x_point")
    )
    leg = x_point - strike
    front = np.clip((emission - strike) / np.where(leg == 0, np.nan, leg), -1, 3)
    return np.vstack([front, np.abs(leg), _relative(read.trace(1, "probe_current"), 75)])


def _rwm(read: _Reader) -> np.ndarray:
    """Each quantity with its changes over 20 and 60 ms; the forest sees one bin at a time."""
    field = np.abs(read.trace(1, "radial_field", "n1_rms"))
    beta, inductance = read.trace(1, "beta_n"), read.trace(1, "internal_inductance")
    levels = [
        field,
        beta,
        beta / np.where(inductance > 0, inductance, np.nan),
        read.trace(1, "n1_rms"),
        read.trace(1, "n2_rms"),
    ]
    return np.vstack([*levels, *(_change(level, steps) for level in levels for steps in (1, 3))])


def _spectrum(read: _Reader, names: tuple[str, ...], bands_hz: np.ndarray, window_ms: float) -> np.ndarray:
    """For each band: its peak log power, the contrast of that, its share with n = 1 or 2, and its place."""
    features = np.full((4, len(bands_hz) - 1, read.grid.count), np.nan)
    features[3] = np.linspace(-1, 1, features.shape[1])[:, None]
    signal = read.first(*names)
    spectra = signal and spectrogram(signal, window_ms, 1.01 * bands_hz[-1])
    if not signal or not spectra or spectra.frequency[-1] < bands_hz[1]:
        return features
    starts = np.searchsorted(spectra.frequency, bands_hz[bands_hz <= spectra.frequency[-1]])
    bins = np.searchsorted(spectra.time, read.edges(1))
    working = spectra.working.sum(axis=0)

    def banded(power: np.ndarray) -> np.ndarray:
        padded = np.pad(np.where(working[:, None], power, np.nan), ((0, 1), (0, 0)))
        mean = np.add.reduceat(padded, bins)[:-1] / np.where(np.diff(bins), np.diff(bins), np.nan)[:, None]
        return np.maximum.reduceat(mean, starts, axis=1)[:, :-1].T + np.finfo(np.float32).tiny

    power = banded(spectra.power)
    level, reached = np.log10(power), len(power)
    features[0, :reached], features[1, :reached] = level, level - np.median(level, axis=0)
    if signal.angles is not None and len(spectra.rows) > 2:
        phases = np.exp(1j * np.outer((-2, -1, 1, 2), signal.angles[spectra.rows])).astype(np.complex64)
        strongest = np.abs(np.tensordot(phases, spectra.values, 1)).max(axis=0)
        features[2, :reached] = banded((strongest / working.clip(1)[:, None]) ** 2) / power
    return features


_EXTRACTORS: dict[str, Callable[[_Reader], np.ndarray]] = {
    "elm": _elm,
    "confinement": _confinement,
    "sawtooth": _sawtooth,
    "detachment": _detachment,
    "rwm": _rwm,
    "tearing": lambda read: _spectrum(read, ("mirnov",), np.geomspace(1e3, 60e3, 49), 4),
    "ae": lambda read: _spectrum(read, ("interferometer", "mirnov"), np.linspace(20e3, 248e3, 97), 1),
}
LEARNED = tuple(_EXTRACTORS)


def extract(shot: Shot, event: str) -> Features | None:
    """A shot's features over its plasma, or None if that lasts under one bin. The first feature decides."""
    grid = Grid.inside(1e3 * shot.window[0], 1e3 * shot.window[1], BIN_MS)
    if not grid.count:
        return None
    read = _Reader(shot, grid)
    values = _EXTRACTORS[event](read).astype(np.float32)
    rate = getattr(getattr(shot.profile, event), "min_rate_khz", 0)
    fast_enough = bool(shot.first(*read.names[:1], min_rate_khz=rate))
    return Features(grid, values, known_bins(values, grid)[0] & fast_enough, tuple(dict.fromkeys(read.names)))


def known_bins(values: np.ndarray, grid: Grid) -> np.ndarray:
    """(feature, bin): whether it is known throughout. A spectrum's lowest band stands for the rest."""
    traces = values if values.ndim == 2 else values[:, 0]
    return np.isfinite(traces).reshape(len(traces), grid.count, -1).min(axis=2)
