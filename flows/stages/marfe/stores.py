"""The MARFE stores of a results folder. Those of labels and of models each carry their own calibration."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

from ....storage.errors import InputError
from ....storage.files import Location
from ....storage.shots.marfe_profile import MarfeProfile
from ....storage.shots.profile import Profile, load_profile
from ....storage.store import Manifest, read_manifest, store_exists
from ....tasks.marfe.inputs import Cleaner
from ....tasks.marfe.refinement import Refinement

LABELS, MODEL, SCORES = "marfe-labels", "marfe-model", "marfe-scores"
PROFILE_FILE, FIT_FILE, STEP_FILE = "profile.yaml", "fit.json", "forecast.onnx"
_COMMANDS = {LABELS: "label", MODEL: "train"}


def store_path(folder: Location, kind: str) -> Path:
    return Path(folder).expanduser().resolve() / f"{kind}.zarr"


def camera_of(profile: Profile) -> MarfeProfile:
    if profile.marfe is None:
        raise InputError(
            f"The {profile.name} profile has no `marfe:` section. Add one with this camera's regions; "
            "`marfe example` writes a profile to copy, and `marfe preview` draws it on your frames."
        )
    return profile.marfe


def cleaner_of(camera: MarfeProfile, fit: dict[str, Any]) -> Cleaner:
    return Cleaner(camera, fit["refinement"] and Refinement.from_json(fit["refinement"]))


@dataclass(frozen=True)
class Fitted:
    """A store of labels or of models, with what was fitted to make it."""

    manifest: Manifest

    @classmethod
    def open(cls, folder: Location, kind: str) -> Self:
        if not store_exists(path := store_path(folder, kind)):
            raise InputError(f"{path.parent} holds no {path.name}. Run `marfe {_COMMANDS[kind]}` first.")
        return cls(read_manifest(path, kind))

    @cached_property
    def fit(self) -> dict[str, Any]:
        """`refinement` and the shots `seen` in fitting; for a model, also its thresholds and baseline."""
        return json.loads(self.manifest.read(FIT_FILE))

    @cached_property
    def profile(self) -> Profile:
        self.manifest.read(PROFILE_FILE)  # checks its digest
        return load_profile(self.manifest.root / PROFILE_FILE)

    @cached_property
    def cleaner(self) -> Cleaner:
        return cleaner_of(camera_of(self.profile), self.fit)

    def require_refinement(self) -> None:
        if self.fit["refinement"] is None:
            raise InputError(
                f"The labels in {self.manifest.root.parent} are not refined: {self.fit['unfitted']}. "
                "Label more shots together, some with a MARFE."
            )

    def require_camera(self, profile: Profile) -> None:
        """Areas and thresholds mean nothing on another machine, or with other regions."""
        ours, theirs = ({"name": p.name} | camera_of(p).model_dump() for p in (self.profile, profile))
        if differing := [key for key in ours if ours[key] != theirs[key] and key != "first_frame_ms"]:
            raise InputError(
                f"{self.manifest.root} was fitted with another {differing[0]} in its profile. "
                f"Use that profile, {self.manifest.root / PROFILE_FILE}, or label and train again."
            )
