"""Spectrograms on given time bins, as the review page shows them and the learned labellers read them."""

import numpy as np
from scipy import fft

from ...storage.shots.signals import Signal

_BLOCK_VALUES = 2**22


def spectrogram(
    signal: Signal, edges: np.ndarray, window_s: float, mode_numbers: tuple[int, ...] = ()
) -> tuple[np.ndarray, np.ndarray]:
    """Frequencies (Hz), and the power density (part, frequency, bin) between evenly spaced `edges` (s).

    Part 0 is the mean over working channels, and NaN where there are none. Each further part is the power
    that rotates with one toroidal mode number, which needs the signal's angles.
    """
    length = min(fft.next_fast_len(max(16, round(window_s / signal.step)), real=True), len(signal.time))
    width = edges[1] - edges[0]
    per_bin = int(np.ceil(1.5 * width / (length * signal.step)))  # overlapping, so that no burst is missed
    centres = edges[:-1, None] + width * (np.arange(per_bin) + 0.5) / per_bin
    starts = np.rint((centres - signal.time[0]) / signal.step - length / 2).astype(int)
    recorded = (centres >= signal.time[0]) & (centres <= signal.time[-1])
    windows = np.lib.stride_tricks.sliding_window_view(signal.values, length, axis=1)
    taper = np.hanning(length).astype(np.float32)
    # Scaled first, since the square of a density overflows float32.
    scale = np.float32(np.fmax.reduce(np.abs(signal.values), axis=None, initial=0) or 1)
    power = np.empty((1 + len(mode_numbers), length // 2 + 1, len(centres)))
    count = max(1, _BLOCK_VALUES // (len(windows) * per_bin * length))
    for block in (slice(first, first + count) for first in range(0, len(centres), count)):
        cuts = windows[:, starts[block].clip(0, windows.shape[1] - 1)] / scale
        level = cuts.mean(-1, keepdims=True)
        working = np.isfinite(level[..., 0]) & recorded[block]
        cuts = (cuts - level) * taper
        cuts[~working] = 0
        spectra = np.asarray(fft.rfft(cuts))
        parts = [(np.abs(spectra) ** 2).sum(0)]
        for n in mode_numbers:
            phases = np.exp(1j * n * np.asarray(signal.angles)).astype(np.complex64)
            parts.append(
                np.abs(np.tensordot(phases, spectra, 1)) ** 2 / np.maximum(working.sum(0), 1)[..., None]
            )
        used = working.sum((0, 2))
        power[..., block] = np.stack(parts).sum(2).transpose(0, 2, 1) / np.where(used, used, np.nan)
    return fft.rfftfreq(length, signal.step), power * (2 * signal.step * float(scale) ** 2 / np.sum(taper**2))
