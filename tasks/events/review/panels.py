"""The traces and spectrograms by which each phenomenon is judged, cut down to what a screen can show."""

import base64
from typing import Any

import numpy as np

from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal, blocks
from ..spectrogram import spectrogram

COLUMNS = 900
_DENSITY = "line_density|line_integrated_density|core_density"
VIEWS = {
    "elm": ("dalpha", _DENSITY, "beam_power", "plasma_current"),
    "confinement": ("dalpha", _DENSITY, "beam_power", "plasma_current"),
    "tearing": ("mirnov:60", "mirnov", "n1_rms", "n2_rms", "radial_field", "plasma_current"),
    "sawtooth": ("ece|sxr", "core_temperature", "dalpha", "plasma_current"),
    "detachment": ("emission_height", "x_point_height", "strike_height", "probe_current", _DENSITY),
    "rwm": ("radial_field", "n1_rms", "beta_n", "mirnov:60", "plasma_current"),
    "ae": ("interferometer|mirnov:250", "beam_power", "plasma_current"),
    "marfe": (_DENSITY, "core_temperature", "radiated_power", "plasma_current"),
}
"""Signals by phenomenon: `a|b` is the first that works, and `:60` its spectrogram up to 60 kHz."""


def panels(shot: Shot, event: str, start_ms: float, end_ms: float) -> dict[str, Any]:
    shown, missing, faults = [], [], {}
    for view in VIEWS[event]:
        names, _, top_khz = view.partition(":")
        if (signal := shot.first(*names.split("|"))) is None:
            missing.append(names.split("|")[0])
            continue
        faults |= signal.faults
        name = signal.name.replace("_", " ")
        if top_khz:
            shown.append({"title": [name, "kHz"], "image": _image(signal, start_ms, end_ms, float(top_khz))})
        else:
            lines = [_line(signal, channel, start_ms, end_ms) for channel in _telling_channels(signal)]
            shown.append({"title": [*name.rsplit(" ", 1), signal.unit], "lines": lines})
    notes = [f"Missing or not observable: {', '.join(dict.fromkeys(missing))}."] if missing else []
    notes += [f"Screened: {', '.join(f'{c} ({fault})' for c, fault in faults.items())}."] if faults else []
    return {"panels": shown, "notes": notes}


def _telling_channels(signal: Signal) -> list[int]:
    """The channel that works longest or, across a profile, the brightest and two dimmer ones."""
    working = np.isfinite(signal.values).sum(axis=1)
    if signal.name not in ("ece", "sxr"):
        return [int(working.argmax())]
    level = np.nansum(signal.values, axis=1) / np.maximum(working, 1)
    brightest = int((level * working).argmax())
    peers = np.flatnonzero((working > 0) & (np.array(signal.arrays) == signal.arrays[brightest]))
    nearest = [int(peers[np.abs(level[peers] - share * level[brightest]).argmin()]) for share in (0.7, 0.35)]
    return list(dict.fromkeys([brightest, *nearest]))


def _line(signal: Signal, channel: int, start_ms: float, end_ms: float) -> dict[str, Any]:
    """Each screen column keeps its lowest and highest sample, so that no spike is lost."""
    first, stop = np.searchsorted(signal.time, (start_ms / 1e3, end_ms / 1e3))
    kept = np.arange(max(first - 1, 0), min(stop + 1, len(signal.time)))
    values = signal.values[channel]
    if (size := len(kept) // COLUMNS) > 2:
        columns = blocks(np.pad(kept, (0, -len(kept) % size), mode="edge"), size)
        lowest, highest = (np.nan_to_num(sign * values[columns], nan=np.inf).argmin(1) for sign in (1, -1))
        kept = np.unique([columns[:, 0] + lowest, columns[:, 0] + highest])
    return {
        "name": signal.channels[channel],
        "x": _packed(1e3 * signal.time[kept], "f8"),
        "y": _packed(values[kept], "f4"),
    }


def _image(signal: Signal, start_ms: float, end_ms: float, top_khz: float) -> dict[str, Any]:
    start_ms, end_ms = np.clip((start_ms, end_ms), 1e3 * signal.time[0], 1e3 * signal.time[-1])
    edges = np.linspace(start_ms, max(end_ms, start_ms + 0.01), COLUMNS + 1)
    frequencies, power = spectrogram(signal, edges / 1e3, window_s=0.16 / top_khz)
    shown = frequencies <= 1e3 * top_khz
    with np.errstate(divide="ignore"):
        level = np.log10(power[0, shown])
    known = level[np.isfinite(level)]
    low, high = np.percentile(known, (20, 99.9)) if len(known) else (0, 1)
    return {
        "x": _packed(edges, "f8"),
        "y": _packed(frequencies[shown] / 1e3, "f4"),
        "z": _packed(np.maximum(level, low), "f4"),
        "zmin": float(low),
        "zmax": float(high),
    }


def _packed(values: np.ndarray, dtype: str) -> dict[str, str]:
    """Plotly's own form for a typed array, which carries NaN where JSON cannot."""
    content = base64.b64encode(np.ascontiguousarray(values, f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "bdata": content, "shape": ",".join(map(str, values.shape))}
