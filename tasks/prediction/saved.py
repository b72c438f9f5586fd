"""Fitted models as files of plain arrays, and their use on another shot."""

import json
import math
import zipfile
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Self

import numpy as np

from ...storage.errors import InputError
from ...storage.files import Location, atomic
from .data import Scaling
from .models.base import Model, SharedFitModel, Training, predict_planes
from .models.registry import named_model
from .planes import Planes

if TYPE_CHECKING:
    from ...storage.corpus.reader import Corpus

FORMAT_VERSION = 1
MODELS_FOLDER = "models"
CADENCE_TOLERANCE = 0.02
_HEADER = "filament_tracer_model"


@dataclass(frozen=True)
class Origin:
    """What a fit is valid for."""

    model: str
    lag: int
    run_name: str
    training_times: list[float]
    """The first and the last, in seconds."""
    rows: int
    nz: int
    zperiod: float
    cadence: float
    whole_cells: bool
    inputs: dict[str, float]
    """Each channel's scale, in SI units; likewise `targets`."""
    targets: dict[str, float]
    q_is_proxy: bool


def scales_of(scaling: Scaling) -> dict[str, float]:
    return dict(zip(scaling.names, scaling.scale.tolist(), strict=True))


def save_model(path: Path, model: SharedFitModel, origin: Origin, input_range: np.ndarray) -> None:
    """`input_range` is from `controls.training_range`."""
    header = np.array(json.dumps(asdict(origin) | {"format_version": FORMAT_VERSION}))
    arrays = {f"state.{name}": array for name, array in model.state.items()}
    with atomic(path) as temporary:
        np.savez(temporary, allow_pickle=False, input_range=input_range, **arrays, **{_HEADER: header})


@dataclass(frozen=True)
class SavedModel:
    path: Path
    model: SharedFitModel
    origin: Origin
    input_range: np.ndarray

    def check(self, corpus: "Corpus") -> None:
        """Refuse a corpus on which the fit would be meaningless."""
        origin, geometry = self.origin, corpus.geometry
        rows = len(range(geometry.nx)[geometry.sol])
        if (rows, geometry.nz) != (origin.rows, origin.nz) or not math.isclose(
            geometry.zperiod, origin.zperiod, rel_tol=1e-4
        ):
            raise InputError(
                f"{self.path} was fitted on {origin.rows} SOL rows × {origin.nz} toroidal cells in "
                f"1/{origin.zperiod:g} of the torus, but {corpus.path} has {rows} × {geometry.nz} in "
                f"1/{geometry.zperiod:g}. Fit a model on this grid."
            )
        if foreign := {name.partition("_")[0] for name in origin.targets} - set(geometry.plates):
            raise InputError(
                f"{self.path} predicts the {min(foreign)} plate, which {corpus.path} does not have. "
                "Fit a model on this topology."
            )
        if missing := [field for field in origin.inputs if field not in corpus.fields]:
            raise InputError(
                f"{self.path} predicts from {missing[0]}, which {corpus.path} lacks. Ingest that field."
            )
        counts_frames = origin.lag or self.model.history > 1
        if counts_frames and not math.isclose(corpus.cadence, origin.cadence, rel_tol=CADENCE_TOLERANCE):
            raise InputError(
                f"{self.path} counts frames {origin.cadence * 1e6:.4g} µs apart, but those of "
                f"{corpus.path} are {corpus.cadence * 1e6:.4g} µs apart. "
                "Use a lag-0 fit of tracer_one_frame or mode_ridge."
            )

    def as_fitted(self, inputs: Planes, scaling: Scaling) -> Planes:
        """Another shot's inputs on the scales of the fit, so that the transfer keeps its size in SI units."""
        own = scales_of(scaling)
        factors = [own[name] / scale if scale else 0 for name, scale in self.origin.inputs.items()]
        chosen = inputs.channels(tuple(self.origin.inputs))
        return replace(chosen, modes=chosen.modes * np.array(factors, np.float32)[:, None])


def model_paths(given: Sequence[Path]) -> list[Path]:
    """Files as they are; for a results folder, the models in it."""
    paths = []
    for path in (path.expanduser().resolve() for path in given):
        folder = path / MODELS_FOLDER if (path / MODELS_FOLDER).is_dir() else path
        found = sorted(folder.glob("[!.]*.npz")) if folder.is_dir() else [path]
        if not found:
            raise InputError(f"{path} holds no saved model. Run `predict` into it first, or check the path.")
        paths += found
    return list(dict.fromkeys(paths))


def load_model(path: Location) -> SavedModel:
    """Read a file that `predict` saved. It holds only arrays and text, so reading it runs no code."""
    path = Path(path).expanduser().resolve()
    if not path.is_file():
        raise InputError(f"{path} is not a file. Give one of the .npz files in a results folder's models/.")
    try:
        with path.open("rb") as handle, np.lib.npyio.NpzFile(handle, allow_pickle=False) as file:
            header = json.loads(file[_HEADER].item())
            if header.pop("format_version") > FORMAT_VERSION:
                raise InputError(f"{path} was saved by a newer Filament Tracer. Upgrade to read it.")
            origin, input_range = Origin(**header), file["input_range"]
            state = {name.removeprefix("state."): file[name] for name in file if name.startswith("state.")}
    except zipfile.BadZipFile, ValueError, KeyError, TypeError, EOFError:
        raise InputError(
            f"{path} is damaged, or is not a model that `predict` saved. Check the path."
        ) from None
    model = named_model(origin.model)
    assert isinstance(model, SharedFitModel)
    return SavedModel(path, model.with_state(state), origin, input_range)


@dataclass
class AppliedModel(Model):
    """A saved fit among this shot's models. It takes only the shot's own means and field-line map."""

    saved: SavedModel
    inputs: Scaling
    targets: Scaling
    name: str = ""

    def fit(self, training: Training) -> None:
        """It was fitted on another shot."""

    def fit_lags(self, trainings: object) -> list[Self]:
        return [self]

    def predict(self, inputs: Planes) -> np.ndarray:
        fitted = self.saved.as_fitted(inputs, self.inputs)
        return self._on_own_scales(
            predict_planes(self.saved.model, fitted, tuple(self.saved.origin.targets)).modes
        )

    def residuals(self) -> np.ndarray | None:
        modes = self.saved.model.residuals()
        return None if modes is None else self._on_own_scales(modes)

    def _on_own_scales(self, modes: np.ndarray) -> np.ndarray:
        """This shot's targets; NaN for those that the fit does not know."""
        known, own = self.saved.origin.targets, scales_of(self.targets)
        index = [list(known).index(name) if name in known else 0 for name in own]
        factors = [known.get(name, np.nan) / (scale or np.nan) for name, scale in own.items()]
        return modes.take(index, axis=2) * np.array(factors, np.float32)[:, None]
