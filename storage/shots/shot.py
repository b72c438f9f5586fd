"""One measured discharge, read through a machine profile."""

import re
from collections.abc import Iterable
from functools import cached_property
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import Location
from .formats import ShotFile, is_shot_file, is_zarr, open_file, reading
from .profile import Profile, load_profile
from .quantities import QUANTITIES
from .runs import runs
from .screening import screen
from .signals import Signal, read_signal

WINDOW_SIGNALS = ("plasma_current", "line_density", "line_integrated_density")


class Shot:
    """Signals are read on first use, and kept."""

    def __init__(self, path: Path, file: ShotFile, profile: Profile) -> None:
        self.path, self.profile, self._file = path, profile, file
        self.machine = profile.name
        self.synthetic = bool(file.attributes.get("synthetic", False))
        self._screened: dict[str, Signal | None] = {}

    @cached_property
    def number(self) -> int:
        """From the file's name or, failing that, its `shot` attribute."""
        if (number := number_in_name(self.path)) is not None:
            return number
        for key in ("shot", "shot_id"):
            if str(self._file.attributes.get(key)).isdecimal():
                return int(self._file.attributes[key])
        raise InputError(
            f"{self.path} has no clear shot number. Name it after its shot, as in 30421{self.path.suffix}."
        )

    def raw(self, name: str) -> Signal | None:
        """A signal in SI on its recorded times, unscreened; None if the file or the profile lacks it."""
        if name not in QUANTITIES:
            raise KeyError(name)
        with reading(self.path):
            try:
                return read_signal(self._file, name, self.profile)
            except InputError as error:
                raise self._named(error) from None

    def signal(self, name: str) -> Signal | None:
        """A screened signal, evenly sampled, with NaN where it is not observable."""
        if name not in self._screened:
            raw = self.raw(name)
            finds_window = name in WINDOW_SIGNALS and not self.first(
                *WINDOW_SIGNALS[: WINDOW_SIGNALS.index(name)]
            )
            window = None if raw is None or finds_window else self._plasma
            try:
                self._screened[name] = raw and screen(raw, self.profile.screening, window)
            except InputError as error:
                raise self._named(error) from None
        return self._screened[name]

    def first(self, *names: str, min_rate_khz: float = 0) -> Signal | None:
        """The first of these signals that is observable at some time, and sampled fast enough."""
        working = (signal for signal in map(self.signal, names) if signal and signal.observable.any())
        return next((signal for signal in working if 1e3 * min_rate_khz * signal.step < 1.01), None)

    def has_read(self, name: str) -> bool:
        return self._screened.get(name) is not None

    @property
    def faults(self) -> dict[str, str]:
        """What screening has found, by channel, in the signals read so far."""
        return {
            c: fault for signal in self._screened.values() if signal for c, fault in signal.faults.items()
        }

    @cached_property
    def window(self) -> tuple[float, float]:
        """Start and end of the plasma in seconds, equal if there was none.

        Without a current or a density to tell by, it is the whole record.
        """
        if self._plasma:
            return self._plasma
        if signal := next(filter(None, map(self.signal, self.profile.signals)), None):
            return float(signal.time[0]), float(signal.time[-1])
        raise InputError(
            f"{self.path} holds none of the signals of the {self.machine} profile, such as "
            f"{', '.join(self.profile.paths[:3])}. Check --machine, or map the file's names in a profile."
        )

    @cached_property
    def _plasma(self) -> tuple[float, float] | None:
        if (signal := self.first(*WINDOW_SIGNALS)) is None:
            return None
        limits = self.profile.window
        # A gap in the record is no evidence that the plasma ended.
        known = np.flatnonzero(np.isfinite(signal.trace))
        time = signal.time[known[0] : known[-1] + 1]
        size = np.interp(time, signal.time[known], np.abs(signal.trace[known]))
        lowest = 1e3 * limits.min_current_ka
        if signal.name != "plasma_current":
            lowest = limits.density_fraction * np.percentile(size, 99)
        stretches = runs(size >= lowest, bridge=1e-3 * limits.bridge_ms / signal.step)
        if not len(stretches):
            return 0.0, 0.0
        start, stop = stretches[np.diff(stretches).argmax()]
        return float(time[start]), float(time[stop - 1])

    def _named(self, error: InputError) -> InputError:
        return error if str(self.path) in str(error) else InputError(f"{self.path}: {error}")


def open_shot(path: Location, profile: Profile | Location) -> Shot:
    path = Path(path).expanduser().absolute()
    profile = load_profile(profile)
    return Shot(path, open_file(path, profile.paths), profile)


def number_in_name(path: Path) -> int | None:
    """The one number in a file's name that could be a shot's; dates and versions are passed over."""
    numbers = re.findall(r"[0-9]+", re.sub(r"\d{4}-\d\d-\d\d", "", path.stem))
    likely = [number for number in numbers if 4 <= len(number) <= 7] or numbers
    return int(likely[0]) if len(likely) == 1 and len(likely[0]) <= 18 else None


def find_shots(paths: Iterable[Location]) -> list[Path]:
    """The given shot files, and those directly inside the given folders, each once."""
    found = []
    for given in paths:
        path = Path(given).expanduser().absolute()
        if "://" in str(given):
            raise InputError(f"{given} is not a local path. Download the shot first.")
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if not path.is_dir() or is_zarr(path):
            found.append(path)
        elif inside := sorted(p for p in path.iterdir() if is_shot_file(p) and p.name[0] not in ".~"):
            found.extend(inside)
        else:
            raise InputError(f"{path} holds no Zarr, HDF5, Parquet or CSV shots. Check the path.")
    return list({path.resolve(): path for path in found}.values())
