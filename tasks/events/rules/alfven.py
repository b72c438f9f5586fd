"""Alfvén eigenmodes: narrow lines in their band that are neither pickup nor harmonics of slower modes."""

import numpy as np
from scipy import ndimage

from ....storage.labels import Label, State
from ....storage.shots.shot import Shot
from .spectra import Spectrogram, lines, refined, spectrogram
from .timeline import Span, Timeline, not_observable, spans
from .traces import beam_power_mw, samples, shifted

_BACKGROUND_HZ = 90e3
_AVERAGED_COLUMNS = 7
"""Averaging columns narrows the noise, which would otherwise pass the threshold in most of them."""
_FLANK_BINS, _FLANK_RATIO = 3, 4
"""A narrow line has fallen to a quarter of its power three bins to either side."""


def _harmonics(power: np.ndarray, crests: np.ndarray, low: int, highest: int) -> np.ndarray:
    """The crests from bin `low` up that are multiples of a stronger line below it."""
    crests = crests.copy()
    # A chirp is too smeared to be a crest, but its harmonics still come from it.
    crests[np.arange(len(power)), 2 + power[:, 2 : max(low, 3)].argmax(axis=1)] = True
    column, bin_ = np.nonzero(crests)
    place, height = refined(power, column, bin_), power[column, bin_]
    found = np.zeros(len(column), bool)
    for offset in range(1, 2 * highest):  # pairs each crest with those below it in its column
        upper, lower = slice(offset, None), slice(None, -offset)
        multiple = np.round(place[upper] / place[lower].clip(1))
        found[upper] |= (
            (column[upper] == column[lower])
            & (bin_[lower] < low)
            & (height[lower] > height[upper])
            & (multiple <= highest)
            & (np.abs(place[upper] - multiple * place[lower]) <= 0.5 + 0.02 * place[upper])
        )
    crests[column, bin_] = found & (bin_ >= low)
    return crests


def _activity(shot: Shot, spectra: Spectrogram) -> tuple[np.ndarray, np.ndarray]:
    """(time, frequency): every crest in the band, and those that nothing else explains."""
    limits = shot.profile.ae
    low, high = np.searchsorted(spectra.frequency, 1e3 * np.array(limits.band_khz)).tolist()
    power = ndimage.correlate1d(spectra.power, np.ones(_AVERAGED_COLUMNS), axis=0)
    width = round(_BACKGROUND_HZ / spectra.frequency[1])
    crests = lines(spectra, power, shot.window, width, limits.min_prominence_db)
    harmonic = _harmonics(power, crests, low, limits.max_harmonic)
    crests[:, :low] = crests[:, high:] = False
    narrow = power > _FLANK_RATIO * np.maximum(shifted(power, -_FLANK_BINS), shifted(power, _FLANK_BINS))
    # Among harmonics that outshine it, a crest is as likely a sideband.
    return crests, crests & narrow & (power > (power * harmonic).max(axis=1, keepdims=True))


def _sustained(shot: Shot, spectra: Spectrogram, crests: np.ndarray) -> list[tuple[Span, float]]:
    """Stretches that hold a crest for enough of the time, with their median frequency in kHz."""
    limits = shot.profile.ae
    duty = ndimage.uniform_filter1d(crests.any(axis=1).astype(float), samples(limits.bin_ms, spectra.hop))
    active = duty >= limits.min_duty
    found = []
    for span in spans(
        spectra.time, active, bridge=1e-3 * limits.bin_ms, shortest=1e-3 * limits.min_duration_ms
    ):
        bins = np.nonzero(crests[slice(*np.searchsorted(spectra.time, span))])[1]
        found.append((span, round(float(np.median(spectra.frequency[bins])) / 1e3, 1)))
    return found


def label_alfven(shot: Shot) -> list[Label]:
    limits = shot.profile.ae
    low, high = (1e3 * edge for edge in limits.band_khz)
    signals = filter(None, map(shot.first, ("interferometer", "mirnov")))
    signal = next((signal for signal in signals if 0.5 / signal.step >= (low + high) / 2), None)
    if (
        signal is None
        or (spectra := spectrogram(signal, limits.window_ms, high + _BACKGROUND_HZ / 2)) is None
    ):
        return not_observable(
            "ae", shot.window, "needs an interferometer or Mirnov probe that spans the band"
        )
    crests, unexplained = _activity(shot, spectra)
    timeline = Timeline("ae", shot.window)
    for span, khz in _sustained(shot, spectra, crests):
        timeline.paint(span, State.UNCERTAIN, reason="broad, or among harmonics", frequency_khz=khz)
    for span, khz in _sustained(shot, spectra, unexplained):
        if beam_power_mw(shot, *span) < limits.min_beam_power_mw:
            timeline.paint(span, State.UNCERTAIN, reason="no beams to drive it", frequency_khz=khz)
        else:
            timeline.paint(span, State.PRESENT, crowd=True, frequency_khz=khz)
    timeline.blind(spectra.time, spectra.observable, f"the {signal.name} signal is faulty")
    return timeline.labels()
