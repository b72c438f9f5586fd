"""The published ELM peak rule, unscreened and ungated, as the baseline that ours is scored beside."""

import numpy as np
from scipy import ndimage

from ....storage.labels import Label, State
from ....storage.shots.shot import Shot
from ....storage.shots.signals import evenly_spaced
from .timeline import Timeline, groups, not_observable
from .traces import filled, samples


def label_peaks(shot: Shot) -> list[Label]:
    from scipy.signal import find_peaks

    dalpha = shot.raw("dalpha")
    time, views = evenly_spaced(dalpha) if dalpha else (np.empty(0), [])
    view = next((row for row in views if np.isfinite(row).any() and np.nanmax(row) > np.nanmin(row)), None)
    if view is None:
        return not_observable("elm", shot.window, "needs D-alpha")
    limits, step = shot.profile.peak_rule, time[1] - time[0]
    light = filled(view).astype(np.float64)
    light = ndimage.uniform_filter1d((light - light.min()) / np.ptp(light), samples(limits.smooth_ms, step))
    peaks, _ = find_peaks(
        light,
        prominence=limits.prominence,
        distance=samples(limits.min_spacing_ms, step),
        width=(None, samples(limits.max_width_ms, step)),
    )
    peaks, pad = time[peaks], 1e-3 * limits.pad_ms
    timeline = Timeline("elm", shot.window)
    for group in groups(peaks, 1e-3 * limits.max_gap_ms):
        if len(group) >= limits.min_peaks:
            timeline.paint((peaks[group[0]] - pad, peaks[group[-1]] + pad), State.PRESENT, crowd=True)
            for peak in peaks[group]:
                timeline.mark((peak, peak), State.PRESENT)
    timeline.blind(time, np.isfinite(view), "D-alpha is missing")
    return timeline.labels()
