"""One camera frame to the bright areas of its three regions: grey, mask, threshold, opening."""

from collections import deque
from dataclasses import dataclass
from enum import IntEnum
from statistics import median_low

import cv2
import numpy as np

from ...storage.errors import InputError
from ...storage.shots.marfe_profile import REGIONS, SIZE_TOLERANCE, MarfeProfile

_LIGHT_SAMPLES = 4000


class Status(IntEnum):
    """Whether a moment can be judged and, if not, why."""

    OBSERVED = 0
    DROPPED_FRAME = 1
    REPEATED_FRAME = 2
    FLASH = 3
    DARK_FRAME = 4
    STALE_SIGNAL = 5
    NO_PLASMA = 6
    WARMING_UP = 7

    @property
    def text(self) -> str:
        return self.name.lower().replace("_", " ")


@dataclass(frozen=True)
class FrameFeatures:
    status: Status
    areas: np.ndarray
    """The bright fraction of the upper, middle and lower region."""
    row: float
    """The bright pixels' mean row in the frame, or NaN."""
    outside: float
    """Mean light outside the regions, as a fraction of full scale."""
    bright: np.ndarray
    """Within `FrameAnalyser.box`: the regions' pixels over the threshold."""
    opened: np.ndarray


def region_map(camera: MarfeProfile) -> np.ndarray:
    """Per pixel: 0 outside, then 1, 2, 3 for upper, middle, lower. An overlap goes to the later region."""
    zones = np.zeros(camera.frame_size[::-1], np.uint8)
    drawn = [(getattr(camera.regions, name), number) for number, name in enumerate(REGIONS, 1)]
    for polygon, number in (*drawn, *((polygon, 0) for polygon in camera.exclude)):
        cv2.fillPoly(zones, [np.round(polygon).astype(np.int32)], (number,))
    for number, name in enumerate(REGIONS, 1):
        if not (zones == number).any():
            raise InputError(
                f"The profile's {name} region has no pixels: another region or `exclude` covers it. "
                "Redraw it."
            )
    return zones


def region_weights(camera: MarfeProfile) -> np.ndarray:
    """Each region's share of the pixels, so that `areas @ weights` is the total bright fraction."""
    pixels = np.bincount(region_map(camera).ravel())[1:]
    return pixels / pixels.sum()


def _supported(frame: np.ndarray) -> np.ndarray:
    frame = np.asarray(frame)
    return frame if frame.dtype in (np.uint8, np.uint16, np.float32) else frame.astype(np.float32)


def grey(frame: np.ndarray) -> np.ndarray:
    """Luma of an RGB or RGBA frame, or a grey frame itself, in a type that OpenCV takes."""
    frame = _supported(frame)
    if frame.ndim == 2:
        return np.ascontiguousarray(frame)
    return (
        np.ascontiguousarray(frame[..., 0])
        if frame.shape[2] == 1
        else cv2.cvtColor(frame, cv2.COLOR_RGB2GRAY)
    )


class FrameAnalyser:
    """Measures one camera's frames in order. It remembers earlier frames only to tell flashes and repeats."""

    def __init__(self, camera: MarfeProfile) -> None:
        self.camera = camera
        zones = region_map(camera)
        left, top, width, height = cv2.boundingRect(zones)
        self.box = (slice(top, top + height), slice(left, left + width))
        inside = zones[self.box]
        self._mask = (inside > 0).astype(np.uint8)
        self._regions = [(inside == number).astype(np.uint8) for number in (1, 2, 3)]
        self._pixels = np.array([region.sum() for region in self._regions], float)
        self._rows = np.arange(top, top + height, dtype=float)
        self._element = np.ones((camera.opening, camera.opening), np.uint8)
        stride = max(1, round((zones.size / _LIGHT_SAMPLES) ** 0.5))
        self._sparse_size = [-(-length // stride) for length in camera.frame_size]
        self._outside = (self._thinned(zones) == 0).astype(np.uint8)
        if not self._outside.any():
            raise InputError(
                "The profile's regions fill the frame. Leave some of it out, to tell flashes by."
            )
        self._recent: deque[float] = deque(maxlen=camera.flash_memory)
        self._previous = b""

    def _thinned(self, image: np.ndarray) -> np.ndarray:
        return cv2.resize(image, self._sparse_size, interpolation=cv2.INTER_NEAREST)

    def full_scale(self, frame: np.ndarray) -> float:
        if self.camera.full_scale is None and frame.dtype != np.uint8:
            raise InputError(
                "The frames are not 8-bit, so the value of a saturated pixel is unknown. "
                "Set full_scale in the profile's marfe section, such as 4095 for a 12-bit camera."
            )
        if frame.dtype == np.uint8 and (self.camera.full_scale or 0) > 255:
            raise InputError(
                f"The frames are 8-bit, as decoded video is, but full_scale is {self.camera.full_scale:g}. "
                "Remove it from the profile, or give the frames at their full depth."
            )
        return self.camera.full_scale or 255

    def fitted(self, frame: np.ndarray) -> np.ndarray:
        """The frame at the profile's size, cut or extended at its right and bottom edges."""
        width, height = self.camera.frame_size
        if frame.ndim not in (2, 3) or frame.shape[2:] not in ((), (1,), (3,), (4,)):
            raise InputError(f"A frame has shape {frame.shape}. Give (height, width), or RGB on a last axis.")
        missing = (height - frame.shape[0], width - frame.shape[1])
        if missing == (0, 0):
            return frame
        if max(map(abs, missing)) > SIZE_TOLERANCE:
            raise InputError(
                f"A frame is {frame.shape[1]} wide and {frame.shape[0]} high, but the profile's regions are "
                f"for frame_size [{width}, {height}]. Draw regions for this camera with `marfe preview`."
            )
        padding = [(0, max(count, 0)) for count in missing] + [(0, 0)] * (frame.ndim - 2)
        return np.pad(frame[:height, :width], padding, mode="edge")

    def measure(self, frame: np.ndarray) -> FrameFeatures:
        frame = self.fitted(_supported(frame))
        scale = self.full_scale(frame)
        inside = grey(frame[self.box])
        sparse = grey(self._thinned(frame))
        over = cv2.compare(inside, np.array([self.camera.threshold * scale]), cv2.CMP_GE)
        bright = cv2.bitwise_and(self._mask, over)
        opened = cv2.morphologyEx(
            bright, cv2.MORPH_OPEN, self._element, borderType=cv2.BORDER_CONSTANT, borderValue=(0,)
        )
        counts = [cv2.countNonZero(cv2.bitwise_and(opened, region)) for region in self._regions]
        row = np.nan
        if any(counts):
            row = cv2.reduce(opened, 1, cv2.REDUCE_SUM, dtype=cv2.CV_32S)[:, 0] @ self._rows / sum(counts)
        outside = cv2.mean(sparse, self._outside)[0] / scale
        status = self._judge(inside, sparse, outside, scale)
        return FrameFeatures(status, counts / self._pixels, float(row), outside, bright, opened)

    def _judge(self, inside: np.ndarray, sparse: np.ndarray, outside: float, scale: float) -> Status:
        light = cv2.mean(sparse)[0] / scale
        if inside.dtype.kind == "f" and not np.isfinite(light + inside.sum()):
            return Status.DROPPED_FRAME
        if light < self.camera.dark:
            return Status.DARK_FRAME
        content = sparse.tobytes() + inside.tobytes()
        repeated, self._previous = content == self._previous, content
        if repeated:
            return Status.REPEATED_FRAME
        usual = max(median_low(self._recent), self.camera.dark) if self._recent else np.inf
        # Flashes enter the median too, so that a lasting change of light becomes the usual level.
        self._recent.append(outside)
        flash = outside > min(self.camera.glare, self.camera.flash_ratio * usual)
        return Status.FLASH if flash else Status.OBSERVED
