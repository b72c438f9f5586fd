"""Which shots are worth labelling, judged before any label is made."""

import numpy as np

from ....storage.shots.shot import Shot


def exclusion(shot: Shot) -> str:
    """The first selection rule that the shot fails, in words; empty if it passes all."""
    limits = shot.profile.selection
    start, end = shot.window
    if current := shot.first("plasma_current"):
        amperes = np.abs(np.nan_to_num(current.trace))
        peak = amperes.max() / 1e3
        if peak < max(limits.min_peak_current_ka, shot.profile.window.min_current_ka):
            hint = "; check its unit" if 0 < peak < 5 else ""
            return f"the current peaks at {peak:.4g} kA, too low for a plasma{hint}"
        # Not the maximum, which may be a disruption's spike.
        plateau = np.percentile(amperes[(current.time >= start) & (current.time <= end)], 95)
        flat_top = 1e3 * current.step * np.sum(amperes >= limits.flat_top_fraction * plateau)
        if flat_top < limits.min_flat_top_ms:
            return f"the flat top lasts {flat_top:.4g} ms, under {limits.min_flat_top_ms:g}"
    elif limits.min_flat_top_ms:
        return "it has no plasma current to find a flat top in"
    if (duration := 1e3 * (end - start)) < max(limits.min_duration_ms, 1):
        hint = "; check the unit of its times" if duration < 10 else ""
        return f"the plasma lasts {duration:.4g} ms, under {max(limits.min_duration_ms, 1):g}{hint}"
    if limits.min_beam_power_mw:
        beams = shot.first("beam_power")
        if beams is None or np.nanmax(beams.trace) < 1e6 * limits.min_beam_power_mw:
            return f"its beams do not reach {limits.min_beam_power_mw:g} MW"
    missing = [name for name in limits.required_signals if shot.first(name) is None]
    return f"it has no working {', '.join(missing)}" if missing else ""
