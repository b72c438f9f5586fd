"""`marfe preview`: a camera's regions and image steps, on frames alone."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import BaseModel

from ....storage.camera import Recording, open_recording
from ....storage.errors import InputError
from ....storage.files import Location, results_folder
from ....storage.settings import load_yaml
from ....storage.shots.marfe_profile import REGIONS, MarfeProfile
from ....storage.shots.profile import load_profile
from ....storage.tables import write_csv
from ....tasks.marfe.figures import image_steps, plain_frames
from ....tasks.marfe.image import FrameAnalyser, Status, region_weights
from ....tasks.marfe.settings import PreviewSettings
from .pictures import save_figure
from .stores import camera_of

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 6


class CameraOnly(BaseModel):
    """A profile of which only the camera need be written yet."""

    marfe: MarfeProfile


def preview(
    frames: Location, out: Location, *, machine: Location | None = None, **options: Any
) -> "pd.DataFrame":
    """Draw `out`/marfe-preview.png, and return a row for each frame; `shown` marks those drawn.

    Without `machine` the frames are only drawn, on pixel axes.
    """
    import pandas as pd

    settings, recording, camera = PreviewSettings.parse(**options), open_recording(Path(frames)), None
    if machine is not None:
        path = Path(machine).expanduser()
        camera = load_yaml(path, CameraOnly).marfe if path.is_file() else camera_of(load_profile(machine))
    if settings.show and max(settings.show) >= len(recording):
        raise InputError(f"{recording.path} has {len(recording)} frames. Give --show numbers below that.")
    table = pd.DataFrame(_measure(recording, camera) if camera else {"frame": recording.names})
    shown = sorted(set(settings.show or _choose(table)))
    pictures = {
        at: frame for at, frame in zip(shown, recording.read(shown), strict=True) if frame is not None
    }
    if not pictures:
        raise InputError(f"The chosen frames of {recording.path} cannot be decoded. Export them again.")
    folder = results_folder(out)
    if camera:
        titled = [(f"{recording.names[at]}: {table['verdict'][at]}", frame) for at, frame in pictures.items()]
        figure = image_steps(titled, camera)
        write_csv(folder / "marfe-preview.csv", list(table), table.itertuples(index=False))
    else:
        figure = plain_frames([(recording.names[at], frame) for at, frame in pictures.items()])
        table["frame_size"] = pd.Series({at: str(list(frame.shape[1::-1])) for at, frame in pictures.items()})
    save_figure(figure, folder / "marfe-preview.png", bool(camera and camera.synthetic))
    return table.assign(shown=table.index.isin(list(pictures)))


def _measure(recording: Recording, camera: MarfeProfile) -> list[dict[str, Any]]:
    analyser, weights, rows = FrameAnalyser(camera), region_weights(camera), []
    for name, frame in zip(recording.names, recording.read(range(len(recording))), strict=True):
        try:
            features = None if frame is None else analyser.measure(frame)
        except InputError as error:
            raise InputError(f"{recording.path}, {name}: {error}") from None
        status = features.status if features else Status.DROPPED_FRAME
        row = {"frame": name, "verdict": status.text} | dict.fromkeys((*REGIONS, "total", "row"), np.nan)
        if features and status == Status.OBSERVED:
            total = features.areas @ weights
            row |= dict(zip(REGIONS, features.areas, strict=True)) | {"total": total, "row": features.row}
            row["verdict"] = "bright" if total > camera.min_area else "not bright"
        rows.append(row | {"outside": features.outside if features else np.nan})
    return rows


def _choose(table: "pd.DataFrame") -> list[int]:
    chosen = []
    if "verdict" in table and len(table) > SHOWN:
        chosen = [int(table["total"].fillna(-1).argmax()), *np.flatnonzero(table["verdict"] == "flash")[:1]]
    return [*chosen, *np.linspace(0, len(table) - 1, SHOWN - len(chosen)).round().astype(int)]
