"""Alfvén eigenmodes: narrow lines in the Alfvén band that are neither pickup nor harmonics of slower modes."""

import numpy as np
from scipy import ndimage

from ....storage.labels import Label, State
from ....storage.shots.shot import Shot
from .spectra import Spectrogram, lines, refined, spectrogram
from .timeline import Timeline, not_observable, spans
from .traces import beam_power_mw, samples

_BACKGROUND_HZ = 90e3
_AVERAGED_COLUMNS = 7
"""Averaging columns narrows the noise, which would otherwise pass the threshold in most of them."""


def _without_harmonics(spectra: Spectrogram, power: np.ndarray, crests: np.ndarray, shot: Shot) -> np.ndarray:
    """The crests in the band, less multiples of any stronger crest below it."""
    limits = shot.profile.ae
    low, high = (1e3 * edge / spectra.frequency[1] for edge in limits.band_khz)
    column, bin_ = np.nonzero(crests)
    place, height = refined(power, column, bin_), power[column, bin_]
    in_band = (place >= low) & (place <= high)
    kept = in_band.copy()
    for offset in range(1, 2 * limits.max_harmonic):  # pairs each crest with those below it in its column
        upper, lower = slice(offset, None), slice(None, -offset)
        multiple = np.round(place[upper] / place[lower].clip(1))
        kept[upper] &= ~(
            (column[upper] == column[lower])
            & (place[lower] < low)
            & (height[lower] > height[upper])
            & (multiple <= limits.max_harmonic)
            & (np.abs(place[upper] - multiple * place[lower]) <= 0.5 + 0.02 * place[upper])
        )
    # Among harmonics that outshine it, a crest is as likely a sideband or a smeared chirp.
    harmonic = in_band & ~kept
    comb = np.zeros(len(power))
    np.maximum.at(comb, column[harmonic], height[harmonic])
    kept &= height > comb[column]
    alfvenic = np.zeros_like(crests)
    alfvenic[column[kept], bin_[kept]] = True
    return alfvenic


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
    power = ndimage.correlate1d(spectra.power, np.ones(_AVERAGED_COLUMNS), axis=0)
    width = round(_BACKGROUND_HZ / spectra.frequency[1])
    crests = _without_harmonics(
        spectra, power, lines(spectra, power, shot.window, width, limits.min_prominence_db), shot
    )
    duty = ndimage.uniform_filter1d(crests.any(axis=1).astype(float), samples(limits.bin_ms, spectra.hop))

    timeline = Timeline("ae", shot.window)
    active = duty >= limits.min_duty
    for span in spans(
        spectra.time, active, bridge=1e-3 * limits.bin_ms, shortest=1e-3 * limits.min_duration_ms
    ):
        found = spectra.frequency[np.nonzero(crests[slice(*np.searchsorted(spectra.time, span))])[1]]
        facts = {"frequency_khz": round(float(np.median(found)) / 1e3, 1)}
        if beam_power_mw(shot, *span) < limits.min_beam_power_mw:
            timeline.paint(span, State.UNCERTAIN, reason="no beams to drive it", **facts)
        else:
            timeline.paint(span, State.PRESENT, crowd=True, **facts)
    timeline.blind(spectra.time, spectra.working.any(axis=0), f"the {signal.name} signal is faulty")
    return timeline.labels()
