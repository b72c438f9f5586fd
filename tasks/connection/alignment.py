"""The field-line map between planes, as a phase on toroidal modes, and the time a pattern lasts."""

import math

import numpy as np

from ..arrays import Array, array_namespace, to_host
from .fourier import fast_length, to_lags, transform

REBOUND = 3
"""An oscillation's memory first falls after a fifth of its period, and is back within three times that."""


def field_line_phase(shift: np.ndarray, nz: int, dz: float, whole_cells: bool = False) -> np.ndarray:
    """The factor exp(+inΔ) that brings a plane's `rfft` modes into the midplane's frame, as (..., k).

    `shift` is Δ in radians; its conjugate leads back. Rows that no field line joins (NaN) are left alone.
    A real field's Nyquist mode keeps only its real part, as in `irfft`, so its factor is cos(nΔ).
    """
    cells = np.nan_to_num(np.asarray(shift, np.float64)) / dz
    if whole_cells:
        cells = np.round(cells)
    phase = np.exp(2j * np.pi * cells[..., None] * np.arange(nz // 2 + 1) / nz)
    if nz % 2 == 0:
        phase[..., -1] = np.real(phase[..., -1])
    return phase


def align(planes: Array, shift: np.ndarray, dz: float, whole_cells: bool = False) -> Array:
    """f(z + Δ): real planes (..., x, z) in the midplane's frame. `shift` is Δ per row, in radians."""
    xp = array_namespace(planes)
    nz = planes.shape[-1]
    modes = xp.fft.rfft(planes, axis=-1)
    phase = xp.asarray(field_line_phase(shift, nz, dz, whole_cells), dtype=modes.dtype)
    return xp.fft.irfft(modes * phase, n=nz, axis=-1)


def unalign(planes: Array, shift: np.ndarray, dz: float, whole_cells: bool = False) -> Array:
    """f(z − Δ): planes in the midplane's frame, carried back to their own."""
    return align(planes, -np.asarray(shift), dz, whole_cells)


def mode_decorrelation_time(series: Array, frames: np.ndarray | None = None) -> float:
    """The lag, in frames, at which the memory of toroidal modes (time, series) of zero mean falls to 1/e.

    It is read from their envelope, so a pattern that only drifts has not decorrelated. `frames` gives each
    value's place in time, if there are holes. Values must be small enough to square.
    """
    xp = array_namespace(series)
    count = series.shape[0]
    places = np.arange(count) if frames is None else np.asarray(frames) - frames[0]
    span = int(places[-1]) + 1
    present = np.zeros(span)
    present[places] = 1
    if span > count:
        source = xp.asarray(np.cumsum(present).astype(np.int64) - 1)
        series = xp.take(series, source, axis=0) * xp.asarray(present[:, None], dtype=series.dtype)
    size = fast_length(2 * span)
    spectrum = transform(xp.matrix_transpose(series), size)
    envelope = to_host(xp.sum(xp.abs(to_lags(spectrum * xp.conj(spectrum))[:, :span]), axis=0))
    pairs = np.fft.irfft(np.abs(np.fft.rfft(present, size)) ** 2, size)[:span].round()
    lags = np.flatnonzero(pairs)
    return _lasting_fall(lags, envelope[lags] * (span - lags) / pairs[lags], span)


def _lasting_fall(lags: np.ndarray, memory: np.ndarray, never: float) -> float:
    """The lag at which `memory` falls to 1/e of its first value and stays there, interpolated; else `never`.

    A standing oscillation, such as any in n = 0, passes through zero without having forgotten anything.
    """
    if not memory[0] > 0:
        return 0.0
    level = memory[0] / math.e
    high = np.flatnonzero(memory > level)
    first_fall = lags[np.argmax(memory <= level)]
    last = high[np.argmax(np.diff(lags[high], append=np.inf) > REBOUND * first_fall)]
    if not first_fall or last == len(lags) - 1:
        return float(never)
    pair = [last + 1, last]
    return float(np.interp(level, memory[pair], lags[pair]))
