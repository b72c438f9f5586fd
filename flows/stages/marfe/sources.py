"""Pairing each shot's signals with its recording."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from ....storage.camera import find_recordings, open_recording, times_file
from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.shots.profile import Profile
from ....storage.shots.shot import find_shots, number_in_name, open_shot
from ....tasks.marfe.observer import Cycle
from ....tasks.marfe.playback import play, shot_signals
from .stores import camera_of


@dataclass(frozen=True)
class Source:
    number: int
    signals: Path
    recording: Path
    profile: Profile

    def cycles(self) -> Iterator[Cycle]:
        camera = camera_of(self.profile)
        signals = shot_signals(open_shot(self.signals, self.profile), camera)
        return play(open_recording(self.recording), signals, camera)

    def stamps(self) -> list[tuple[str, int, int]]:
        """Changes whenever a file that is read does."""
        roots = filter(None, (self.signals, self.recording, times_file(self.recording)))
        files = sorted(file for root in roots for file in (root, *root.rglob("*")) if file.is_file())
        return [(str(file), (status := file.stat()).st_size, status.st_mtime_ns) for file in files]


def find_sources(shots: Location | Iterable[Location], profile: Profile, camera: Path | None) -> list[Source]:
    paths: dict[int, Path] = {}
    for path in find_shots([shots] if isinstance(shots, str | os.PathLike) else shots):
        number = number_in_name(path) or open_shot(path, profile).number
        if paths.setdefault(number, path) != path:
            raise InputError(f"{paths[number]} and {path} are both shot {number}. Give only one of them.")
    if not paths:
        raise InputError("No shots were given. Name their files, or a folder of them.")

    def folder_of(number: int) -> Path:
        return (camera or paths[number].parent / "camera").expanduser().resolve()

    recordings: dict[int, Path] = {}
    for folder, group in groupby(sorted(paths, key=folder_of), folder_of):
        numbers = list(group)
        recordings |= zip(numbers, find_recordings(folder, numbers), strict=True)
    return [Source(number, paths[number], recordings[number], profile) for number in sorted(paths)]
