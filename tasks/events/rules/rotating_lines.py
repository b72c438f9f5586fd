"""Steady lines in the Mirnov spectrogram, followed in time, with their toroidal mode number."""

from dataclasses import dataclass

import numpy as np

from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal
from ....storage.shots.thresholds import Tearing
from .spectra import Spectrogram, lines, refined, spectrogram
from .timeline import Span

_BACKGROUND_HZ = 12e3
_MOST_LINES = 8
"""Only the strongest crests of a column are followed, which bounds the cost."""
_FEWEST_PROBES = 3


@dataclass(frozen=True)
class Line:
    time: np.ndarray
    frequency: np.ndarray
    gauss: np.ndarray | None
    """RMS field, if the probes are calibrated."""
    n: int | None
    """Without its sign; None if the probes cannot tell."""

    @property
    def span(self) -> Span:
        return float(self.time[0]), float(self.time[-1])


@dataclass(frozen=True)
class Rotation:
    lines: list[Line]
    time: np.ndarray
    observable: np.ndarray


def find_rotation(shot: Shot) -> Rotation | None:
    """None without a Mirnov probe that is fast enough."""
    limits = shot.profile.tearing
    low, high = (1e3 * edge for edge in limits.band_khz)
    mirnov = shot.first("mirnov")
    spectra = mirnov and spectrogram(mirnov, limits.window_ms, high + _BACKGROUND_HZ / 2, hops=4)
    if mirnov is None or spectra is None or spectra.frequency[-1] < 0.8 * min(high, 1e3 * limits.n1_max_khz):
        return None
    power, resolution = spectra.power, spectra.frequency[1]
    crests = lines(spectra, power, shot.window, round(_BACKGROUND_HZ / resolution), limits.min_prominence_db)
    crests &= (spectra.frequency >= low) & (spectra.frequency <= high)
    column, bin_ = np.nonzero(crests)
    order = np.lexsort((-power[column, bin_], column))
    order = order[np.arange(len(order)) - np.searchsorted(column, column) < _MOST_LINES]
    column, bin_ = column[order], bin_[order]
    frequency = resolution * refined(power, column, bin_)

    found = []
    for track in _follow(spectra.time[column], frequency, resolution, limits):
        if _is_steady(spectra.time[column[track]], frequency[track], spectra, limits):
            found.append(
                _describe(mirnov, spectra, power, column[track], bin_[track], frequency[track], limits)
            )
    fundamentals = [
        line for line in found if not any(_is_harmonic(line, other, resolution) for other in found)
    ]
    return Rotation(fundamentals, spectra.time, spectra.observable)


def _follow(time: np.ndarray, frequency: np.ndarray, resolution: float, limits: Tearing) -> list[list[int]]:
    """Join each crest, strongest first, to the nearest line that was seen a moment ago."""
    times, frequencies = time.tolist(), frequency.tolist()
    tracks: list[list[int]] = []
    active: list[list[int]] = []
    for index, (now, here) in enumerate(zip(times, frequencies, strict=True)):
        active = [track for track in active if now - times[track[-1]] <= 1e-3 * limits.bridge_ms]
        reach = 2 * resolution + here * limits.max_drift_per_ms * limits.window_ms / 2
        near = [t for t in active if times[t[-1]] < now and abs(frequencies[t[-1]] - here) <= reach]
        if near:
            max(near, key=len).append(index)
        else:
            tracks.append([index])
            active.append(tracks[-1])
    return [track for track in tracks if times[track[-1]] - times[track[0]] >= 1e-3 * limits.min_duration_ms]


def _is_steady(time: np.ndarray, frequency: np.ndarray, spectra: Spectrogram, limits: Tearing) -> bool:
    """Seen most of the time, and not chirping as fishbones do."""
    drift = np.abs(np.diff(frequency)) / (1e3 * np.diff(time))
    # Near locking any slowing is a large share of the frequency, so a line may also move by its own width.
    allowed = limits.max_drift_per_ms * frequency[1:] + 2 * spectra.frequency[1] / limits.window_ms
    return bool(len(time) * spectra.hop >= 0.75 * np.ptp(time) and np.median(drift / allowed) <= 1)


def _describe(
    mirnov: Signal,
    spectra: Spectrogram,
    power: np.ndarray,
    column: np.ndarray,
    bin_: np.ndarray,
    frequency: np.ndarray,
    limits: Tearing,
) -> Line:
    gauss = None
    if mirnov.unit in ("T", "T/s"):
        # A Hann window spreads a line's power over 1.5 bins.
        lobe = sum(power[column, (bin_ + k).clip(0, power.shape[1] - 1)] for k in range(-3, 4)) / 1.5
        gauss = 1e4 * np.sqrt(lobe / 2) / (2 * np.pi * frequency if mirnov.unit == "T/s" else 1)
    n = None
    probes = spectra.working[:, column].mean(axis=1) > 0.9
    if mirnov.angles is not None and probes.sum() >= _FEWEST_PROBES:
        n = toroidal_number(
            spectra.values[:, column, bin_][probes], mirnov.angles[spectra.rows[probes]], limits
        )
    return Line(spectra.time[column], frequency, gauss, n)


def toroidal_number(amplitudes: np.ndarray, angles: np.ndarray, limits: Tearing) -> int | None:
    """|n| whose phases fit (probe, time) amplitudes. Where the array aliases several, the lowest is taken."""
    numbers = np.arange(-limits.max_n, limits.max_n + 1)
    phasors = np.exp(1j * np.angle(amplitudes))
    fit = np.median(np.abs(np.exp(-1j * np.outer(numbers, angles)) @ phasors), axis=1) / len(angles)
    best = np.unique(np.abs(numbers[fit >= max(fit.max() - 0.01, limits.min_phase_fit)]))
    return int(best[0]) if len(best) and (best <= 2).sum() <= 1 else None


def _is_harmonic(line: Line, fundamental: Line, resolution: float) -> bool:
    base = np.interp(line.time, fundamental.time, fundamental.frequency, left=np.inf, right=np.inf)
    multiple = np.round(line.frequency / base)
    overlap = multiple >= 2
    mismatch = np.abs(line.frequency[overlap] - (multiple * np.where(overlap, base, 0))[overlap])
    return int((mismatch <= resolution + 0.01 * line.frequency[overlap]).sum()) > 0.6 * len(line.time)
