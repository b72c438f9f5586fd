"""Spectrograms, and the narrow lines in them."""

from dataclasses import dataclass
from typing import cast

import numpy as np
from scipy import fft, ndimage

from ....storage.shots.quantities import ARBITRARY
from ....storage.shots.signals import Signal, blocks
from .timeline import Span
from .traces import samples

_FEWEST_SAMPLES = 32
_BLOCK_VALUES = 2**20


@dataclass(frozen=True)
class Spectrogram:
    time: np.ndarray
    frequency: np.ndarray
    values: np.ndarray
    """(channel, time, frequency) complex amplitudes: a sine of amplitude 1 reads 1. 0 where not working."""
    working: np.ndarray
    """(channel, time)."""
    rows: np.ndarray
    """The signal's channels that these are."""

    @property
    def hop(self) -> float:
        return float(self.time[1] - self.time[0])

    @property
    def observable(self) -> np.ndarray:
        return np.asarray(self.working.any(axis=0))

    @property
    def power(self) -> np.ndarray:
        """(time, frequency), averaged over the working channels."""
        total = sum(channel.real**2 + channel.imag**2 for channel in self.values)
        return total / self.working.sum(axis=0, dtype=np.float32).clip(1)[:, None]


def spectrogram(signal: Signal, window_ms: float, top_hz: float, hops: int = 2) -> Spectrogram | None:
    """Hann windows, `hops` to a window's length, up to `top_hz`. None if the record is too slow or short."""
    size = cast(int, fft.next_fast_len(samples(window_ms, signal.step), real=True))
    rows = np.flatnonzero(np.isfinite(signal.values).any(axis=1))
    if size < _FEWEST_SAMPLES or len(signal.time) < 4 * size or not len(rows):
        return None
    frequency = fft.rfftfreq(size, signal.step)
    frequency = frequency[frequency <= top_hz]
    taper = np.hanning(size + 1)[:-1].astype(np.float32) * np.float32(4 / size)
    time = signal.time[: len(signal.time) - size + 1 : size // hops] + signal.step * size / 2
    values = np.empty((len(rows), len(time), len(frequency)), np.complex64)
    # One scale for all channels keeps the squares of densities inside float32.
    scale = np.float32(1 / np.nanmax(np.abs(signal.values[rows, ::7])) if signal.unit == ARBITRARY else 1)
    for channel, row in zip(values, rows, strict=True):
        frames = np.lib.stride_tricks.sliding_window_view(signal.values[row], size)[:: size // hops]
        for start in range(0, len(frames), count := max(1, _BLOCK_VALUES // size)):
            part = frames[start : start + count]
            part = (part - part.mean(axis=1, keepdims=True)) * (scale * taper)
            channel[start : start + count] = np.asarray(fft.rfft(part))[:, : len(frequency)]
    working = np.isfinite(values[..., 1])
    values[~working] = 0
    return Spectrogram(time, frequency, values, working, rows)


def prominence(power: np.ndarray, width: int) -> np.ndarray:
    """Power over the median of about `width` frequencies around it. A broadband burst gives 1."""
    size = max(1, min(width // 3, power.shape[1] // 3)) | 1
    medians = np.sort(blocks(power, size), axis=-1)[..., size // 2]
    medians = ndimage.median_filter(medians, (1, 3), mode="nearest")
    place = ((np.arange(power.shape[1]) - size // 2) / size).clip(0, medians.shape[1] - 1)
    low, share = place.astype(int), (place % 1).astype(np.float32)
    floor = medians[:, low] * (1 - share) + medians[:, np.ceil(place).astype(int)] * share
    return np.divide(power, floor, out=np.zeros_like(power), where=floor > 0)


def lines(spectra: Spectrogram, power: np.ndarray, window: Span, width: int, decibels: float) -> np.ndarray:
    """(time, frequency): the crests of narrow lines in the plasma, less those that show without it."""
    threshold = 10 ** (decibels / 10)
    crests = (prominence(power, width) > threshold) & (power == ndimage.maximum_filter1d(power, 5, axis=1))
    margin = 4 * spectra.hop
    vacuum = ((spectra.time < window[0] - margin) | (spectra.time > window[1] + margin)) & power.any(axis=1)
    if vacuum.sum() >= 3:
        pickup = np.median(power[vacuum], axis=0)
        crests &= power > threshold * ndimage.maximum_filter1d(pickup, 3)
    crests[(spectra.time < window[0]) | (spectra.time > window[1])] = False
    return crests


def refined(power: np.ndarray, column: np.ndarray, bin_: np.ndarray) -> np.ndarray:
    """The position of each crest in bins, from a parabola through the logarithms of three."""
    left, centre, right = (
        np.log(power[column, (bin_ + k).clip(0, power.shape[1] - 1)] + 1e-30) for k in (-1, 0, 1)
    )
    return bin_ + ((right - left) / (2 * (2 * centre - left - right) + 1e-9)).clip(-0.5, 0.5)
