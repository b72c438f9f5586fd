"""Small shots for tests of the readers and rules."""

import h5py
import numpy as np
from filament_tracer.storage.labels import State
from filament_tracer.storage.shots.profile import Profile
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.rules.registry import Rules


def clock(rate, start=-0.05, end=1.05):
    return np.arange(round(start * rate), round(end * rate)) / rate


def plasma(time):
    """1 from 0 to 1 s, with 10 ms ramps."""
    return np.interp(time, (0, 0.01, 0.99, 1), (0, 1, 1, 0))


def noise(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape)


def write_groups(path, **groups):
    with h5py.File(path, "w") as file:
        for name, (time, values) in groups.items():
            file[f"{name}/xdata"], file[f"{name}/ydata"] = time, np.atleast_2d(values)
    return path


def shot_of(folder, profile=None, **groups):
    """A 1 MA shot in DIII-D's layout with these groups, read by the synthetic profile with some changes."""
    time = clock(1e3)
    path = folder / f"{1000 + len(list(folder.iterdir()))}_processed.h5"
    write_groups(path, **{"ip": (time, 1e6 * plasma(time))} | groups)
    return open_shot(path, Profile.model_validate({"based_on": "synthetic"} | (profile or {})))


def labels_of(shot, event):
    return Rules(shot).label(event).labels


def stretches(labels, state=State.PRESENT, category=None):
    """Start and end, in ms, of the labels that are not single events."""
    return [
        (row.t_start_ms, row.t_end_ms)
        for row in labels
        if row.state == state and row.iscrowd is not False and category in (None, row.category)
    ]


def singles(labels, category=None):
    return [row.t_start_ms for row in labels if row.iscrowd is False and category in (None, row.category)]


def states_at(labels, times):
    """The state at each time in ms, with L-mode as absent; -1 where nothing is said."""
    times = np.asarray(times)
    states = np.full(times.shape, -1)
    for row in labels:
        states[(times >= row.t_start_ms) & (times < row.t_end_ms)] = 0 if row.category == "L" else row.state
    return states
