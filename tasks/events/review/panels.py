"""The traces and spectrograms by which each phenomenon is judged, cut down to what a screen can show."""

import base64
from dataclasses import replace
from typing import Any

import numpy as np

from ....storage.shots.shot import Shot
from ....storage.shots.signals import Signal, blocks
from ..learning.features import brightness
from ..rules.spectra import spectrogram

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
_SHOWN_UNITS = {
    "A": (1e-6, "MA"),
    "W": (1e-6, "MW"),
    "T": (1e4, "G"),
    "m^-3": (1e-19, "10¹⁹ m⁻³"),
    "m^-2": (1e-19, "10¹⁹ m⁻²"),
    "1": (1, ""),
}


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
            image = _image(signal, start_ms, end_ms, float(top_khz))
            shown.append({"name": f"{name} spectrogram", "unit": "kHz", "image": image})
        else:
            factor, unit = _SHOWN_UNITS.get(signal.unit, (1, signal.unit))
            lines = [_line(signal, row, start_ms, end_ms, factor) for row in _telling_channels(signal)]
            shown.append({"name": name, "unit": unit, "lines": lines})
    notes = [f"Missing or not observable: {', '.join(dict.fromkeys(missing))}."] if missing else []
    notes += [f"Screened: {', '.join(f'{c} ({fault})' for c, fault in faults.items())}."] if faults else []
    return {"panels": shown, "notes": notes}


def _telling_channels(signal: Signal) -> list[int]:
    """The channel that works longest or, across a profile, the brightest and two dimmer ones."""
    working = np.isfinite(signal.values).sum(axis=1)
    if signal.name not in ("ece", "sxr"):
        return [int(working.argmax())]
    level = brightness(signal)
    brightest = int((level * working).argmax())
    peers = np.flatnonzero((working > 0) & (np.array(signal.arrays) == signal.arrays[brightest]))
    nearest = [int(peers[np.abs(level[peers] - share * level[brightest]).argmin()]) for share in (0.7, 0.35)]
    return list(dict.fromkeys([brightest, *nearest]))


def _line(signal: Signal, channel: int, start_ms: float, end_ms: float, factor: float) -> dict[str, Any]:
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
        "y": _packed(factor * values[kept], "f4"),
    }


def _image(signal: Signal, start_ms: float, end_ms: float, top_khz: float) -> dict[str, Any]:
    """Log power, with the windows of one screen column averaged."""
    window_ms = max(160 / top_khz, 64e3 * signal.step)
    margin = np.array([-3, 3]) * window_ms
    view = slice(*np.searchsorted(signal.time, (np.array([start_ms, end_ms]) + margin) / 1e3))
    part = replace(signal, time=signal.time[view], values=signal.values[:, view])
    hops = int(np.clip(COLUMNS * window_ms / max(end_ms - start_ms, window_ms), 2, 8))
    if len(part.time) < 2 or (spectra := spectrogram(part, window_ms, 1e3 * top_khz, hops)) is None:
        return {"z": []}
    size = max(1, len(spectra.time) // COLUMNS)
    power = blocks(spectra.power.T, size).mean(axis=-1)
    level = np.log10(np.where(power > 0, power, np.nan))
    low, high = np.nanpercentile(level, (20, 99.9)) if power.any() else (0, 1)
    return {
        "x": _packed(1e3 * blocks(spectra.time, size).mean(axis=-1), "f8"),
        "y": _packed(spectra.frequency / 1e3, "f4"),
        "z": _packed(level, "f4"),
        "zmin": float(low),
        "zmax": float(high),
    }


def _packed(values: np.ndarray, dtype: str) -> dict[str, str]:
    """Plotly's own form for a typed array, which carries NaN where JSON cannot."""
    content = base64.b64encode(np.ascontiguousarray(values, f"<{dtype}").tobytes()).decode()
    return {"dtype": dtype, "bdata": content, "shape": ",".join(map(str, values.shape))}
