"""Camera recordings: a folder of images, a video or a NumPy array, each with its frame times."""

import re
import zipfile
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np

from .errors import InputError
from .shots.marfe_profile import MarfeProfile
from .shots.shot import number_in_name
from .tables import SECONDS, Table, read_table, time_unit

IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm")
VIDEOS = (".mp4", ".avi", ".mkv", ".mov", ".webm")
ARRAYS = (".npy", ".npz")
TIME_NAMES = ("time", "t", "frame_time", "timestamp")
_NUMBERED = re.compile(r"^(.*?)(\d+)(\D*)$")

Frames = Callable[[Iterable[int]], Iterator[np.ndarray | None]]


@dataclass(frozen=True)
class Recording:
    path: Path
    names: list[str]
    """One for each frame: its file's name, or its position."""
    read: Frames
    """Yields the frames at rising positions, as grey or RGB; None for one that cannot be decoded."""
    numbers: np.ndarray
    """Each frame's place in the camera's sequence, from 0. A skipped number is a dropped frame."""
    own_times: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.names)

    def times(self, camera: MarfeProfile) -> np.ndarray:
        """Seconds. A video's own frame rate is never used: it is the rate of playback."""
        times, origin = self.own_times, str(self.path)
        if times is None and (table := times_file(self.path)):
            times, origin = seconds_column(read_table(table, TIME_NAMES)), str(table)
        if times is None:
            if camera.first_frame_ms is None:
                raise InputError(
                    f"{self.path} has no frame times. Save a column time_ms as {_stem(self.path)}.times.csv "
                    "beside it, or set first_frame_ms in the profile's marfe section."
                )
            times = camera.first_frame_ms / 1e3 + self.numbers / camera.frame_rate_hz
        if times.shape != (len(self),):
            raise InputError(
                f"{origin} has {times.size} times for {len(self)} frames. Give one time a frame."
            )
        steps = np.diff(times)
        if not (np.isfinite(times).all() and (steps > 0).all()):
            raise InputError(
                f"{origin}: frame times must all be given, and rise from each frame to the next."
            )
        if steps.size and not 0.5 < (usual := float(np.median(steps))) * camera.frame_rate_hz < 2:
            raise InputError(
                f"{origin}: frames come at {1 / usual:.4g} Hz, but the profile says frame_rate_hz: "
                f"{camera.frame_rate_hz:g}. Check that rate, the unit of the times and the files' numbers."
            )
        return times


def seconds_column(table: Table) -> np.ndarray:
    """A table's time column, whose heading must state its unit."""
    heading = table.find(*TIME_NAMES)
    unit = heading and time_unit(table.unit(heading))
    if not heading or not unit:
        raise InputError(f"{table.origin} needs a time column with its unit. Name it time_ms or time_s.")
    return table.numbers(heading) * SECONDS[unit]


def _stem(path: Path) -> str:
    return path.name if path.is_dir() else path.stem


def times_file(path: Path) -> Path | None:
    candidates = (path.with_name(f"{_stem(path)}.times.csv"), path / "times.csv")
    return next((candidate for candidate in candidates if candidate.is_file()), None)


def find_recordings(folder: Path, shots: list[int]) -> list[Path]:
    """Each shot's recording in `folder`, by the number in its name. For one shot, `folder` may be it."""
    if not folder.exists():
        raise InputError(f"{folder} does not exist. Give --camera the folder that holds the recordings.")
    named: dict[int, list[Path]] = {}
    for entry in sorted(folder.iterdir()) if folder.is_dir() else ():
        recorded = not entry.name.startswith(".") and (
            entry.suffix.lower() in VIDEOS + ARRAYS or entry.is_dir()
        )
        if recorded and (number := number_in_name(entry)) is not None:
            named.setdefault(number, []).append(entry)
    if len(shots) == 1 and shots[0] not in named and (folder.is_file() or _images(folder)):
        if len(str(other := number_in_name(folder) or 0)) >= len(str(shots[0])) > 3 and other != shots[0]:
            raise InputError(
                f"{folder} is named for shot {other}, not {shots[0]}. Check --camera, or rename it."
            )
        return [folder]
    for shot in shots:
        if len(found := named.get(shot, [])) != 1:
            problem = f"both {found[0].name} and {found[1].name}" if found else "no recording"
            raise InputError(
                f"{folder} has {problem} for shot {shot}. Keep one there, named like {shot}.mp4, {shot}.npz "
                f"or a folder {shot} of images."
            )
    return [named[shot][0] for shot in shots]


def open_recording(path: Path) -> Recording:
    path = path.expanduser().absolute()
    suffix = path.suffix.lower()
    if path.is_dir():
        return _image_files(path, _images(path))
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if suffix in IMAGES:
        return _image_files(path, [path])
    if suffix in VIDEOS:
        return _video(path)
    if suffix in ARRAYS:
        return _array(path)
    raise InputError(f"{path} is not a recording. Give a folder of images, or {', '.join(VIDEOS + ARRAYS)}.")


def _images(folder: Path) -> list[Path]:
    return [
        file for file in folder.iterdir() if file.suffix.lower() in IMAGES and not file.name.startswith(".")
    ]


def _rgb(image: np.ndarray | None) -> np.ndarray | None:
    return image if image is None or image.ndim == 2 else cv2.cvtColor(image, cv2.COLOR_BGR2RGB)


def _image_files(path: Path, files: list[Path]) -> Recording:
    if not files:
        raise InputError(f"{path} holds no images ({', '.join(IMAGES)}). Check the path.")
    numbered: dict[int, Path] = {}
    patterns = set()
    for file in sorted(files):
        before, digits, after = (_NUMBERED.findall(file.stem) or [(file.stem, "0", "")])[0]
        patterns.add((before.lower(), after.lower()))
        if len(patterns) > 1 or numbered.setdefault(int(digits), file) != file:
            raise InputError(
                f"{file} is out of sequence with {min(files).name}. Let the names differ only in their last "
                "number, as in frame_0001.png, and move other images out of the folder."
            )
    numbers = sorted(numbered)

    def read(positions: Iterable[int]) -> Iterator[np.ndarray | None]:
        for position in positions:
            content = np.fromfile(numbered[numbers[position]], np.uint8)
            yield (
                _rgb(cv2.imdecode(content, cv2.IMREAD_ANYDEPTH | cv2.IMREAD_ANYCOLOR))
                if content.size
                else None
            )

    return Recording(
        path, [numbered[n].name for n in numbers], read, np.array([n - numbers[0] for n in numbers])
    )


def _sequence(path: Path, count: int, read: Frames, times: np.ndarray | None = None) -> Recording:
    return Recording(path, [f"frame {index}" for index in range(count)], read, np.arange(count), times)


def _video(path: Path) -> Recording:
    def capture() -> cv2.VideoCapture:
        return cv2.VideoCapture(str(path), cv2.CAP_FFMPEG)

    def read(positions: Iterable[int]) -> Iterator[np.ndarray | None]:
        video, reached = capture(), -1
        try:
            for position in positions:
                # Seeking is inexact in compressed video, so every frame on the way is decoded.
                whole = all(video.grab() for _ in range(position - reached))
                reached = position
                yield _rgb(video.retrieve()[1]) if whole else None
        finally:
            video.release()

    count = int(capture().get(cv2.CAP_PROP_FRAME_COUNT))
    if count < 1:
        raise InputError(f"{path} cannot be decoded as a video. Export it again, or as a folder of images.")
    return _sequence(path, count, read)


def _array(path: Path) -> Recording:
    times = None
    try:
        frames = np.load(path, mmap_mode="r")
        if not isinstance(frames, np.ndarray):
            with frames as archive:
                for unit, seconds in SECONDS.items():
                    if f"time_{unit}" in archive:
                        times = archive[f"time_{unit}"].astype(np.float64) * seconds
                if times is None and any(name.lower().startswith("time") for name in archive):
                    raise InputError(
                        f"{path} does not give the unit of its times. Name them time_s or time_ms."
                    )
                frames = archive["frames"]
    except ValueError, KeyError, EOFError, zipfile.BadZipFile:
        raise InputError(
            f"{path} is not a NumPy array of frames. Save it with numpy.savez(file, frames=..., time_s=...)."
        ) from None
    if frames.ndim not in (3, 4) or not frames.size or frames.dtype.kind not in "uif":
        raise InputError(
            f"{path} holds {frames.dtype} of shape {frames.shape}. Give numbers as (frame, height, width), "
            "with RGB on an optional last axis."
        )
    return _sequence(path, len(frames), lambda positions: (frames[at] for at in positions), times)
