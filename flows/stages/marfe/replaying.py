"""`marfe replay`: a recorded shot through the stream, one cycle at a time."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.shots.profile import load_profile
from ....storage.tables import write_csv
from ....tasks.marfe.baselines import FORECAST
from ....tasks.marfe.figures import replay_figure
from ....tasks.marfe.settings import CameraSettings
from ...console import note
from .pictures import save_figure
from .sources import find_sources
from .stores import MODEL, STEP_FILE, Fitted

if TYPE_CHECKING:
    import pandas as pd

    from ....tasks.marfe.stream import Stream


def stream(results: Location) -> "Stream":
    """The trained forecaster of `results`, ready for the first cycle of a shot."""
    model = Fitted.open(results, MODEL)
    if not find_spec("onnxruntime"):
        raise InputError("Streaming needs onnxruntime. Install it, or the torch extra, which includes it.")
    from ....tasks.marfe.stream import Stream

    return Stream(model.cleaner, model.manifest.read(STEP_FILE), model.fit["thresholds"][FORECAST])


def replay(
    results: Location, shot: Location, *, machine: Location | None = None, **options: Any
) -> "pd.DataFrame":
    """Return a row for each cycle, and write `results`/marfe-replay-SHOT.csv and .png."""
    import pandas as pd

    settings, model = CameraSettings.parse(**options), Fitted.open(results, MODEL)
    profile = load_profile(machine) if machine else model.profile
    model.require_camera(profile)
    source, *others = find_sources(shot, profile, settings.camera)
    if others:
        raise InputError(f"{shot} holds {1 + len(others)} shots. Name the one to replay.")
    live, camera = stream(results), model.cleaner.camera
    readings = pd.DataFrame([vars(live.step(*cycle)) for cycle in source.cycles()])
    readings.insert(0, "time_ms", (1e3 * readings.pop("time")).round(6))
    title = f"Shot {source.number}"
    if source.number in model.fit["seen"]:
        note(f"{title} was used in fitting this model, so its forecast is no test.")
        title += ", used in fitting"
    path = model.manifest.root.parent / f"marfe-replay-{source.number}.csv"
    write_csv(path, list(readings), readings.itertuples(index=False))
    save_figure(
        replay_figure(readings, live.threshold, camera.cycle_ms, title),
        path.with_suffix(".png"),
        camera.synthetic,
    )
    return readings
