"""All the rules of one shot. What several of them need is found once."""

from collections.abc import Callable
from functools import cached_property

from ....storage.labels import Label, Labelling
from ....storage.shots.shot import Shot
from .alfven import label_alfven
from .confinement import Regimes, find_regimes, label_confinement
from .detachment import label_detachment
from .elms import Elms, find_elms, label_elms
from .peak_rule import label_peaks
from .rotating_lines import Rotation, find_rotation
from .sawteeth import Crashes, find_crashes, label_sawteeth
from .tearing import Mode, find_modes, label_tearing
from .traces import DENSITIES
from .wall_modes import label_wall_modes

SIGNALS = {
    "elm": ("dalpha", *DENSITIES),
    "confinement": ("dalpha", *DENSITIES, "beam_power"),
    "tearing": ("mirnov", "n1_rms", "n2_rms", "radial_field"),
    "sawtooth": ("ece", "sxr"),
    "detachment": ("emission_height", "strike_height", "x_point_height", "probe_current"),
    "rwm": ("radial_field", "beta_n", "internal_inductance"),
    "ae": ("interferometer", "mirnov", "beam_power"),
}
"""The signals that decide each phenomenon, the main one first."""


class Rules:
    def __init__(self, shot: Shot) -> None:
        self.shot = shot

    @cached_property
    def regimes(self) -> Regimes | None:
        return find_regimes(self.shot)

    @cached_property
    def crashes(self) -> Crashes | None:
        return find_crashes(self.shot)

    @cached_property
    def elms(self) -> Elms | None:
        return find_elms(self.shot, self.regimes, self.crashes)

    @cached_property
    def rotation(self) -> Rotation | None:
        return find_rotation(self.shot)

    @cached_property
    def modes(self) -> list[Mode]:
        return find_modes(self.shot, self.rotation)

    def label(self, event: str) -> Labelling:
        shot = self.shot
        rules: dict[str, Callable[[], list[Label]]] = {
            "elm": lambda: label_elms(shot, self.elms),
            "confinement": lambda: label_confinement(
                shot, self.regimes, self.elms.trains if self.elms else []
            ),
            "tearing": lambda: label_tearing(shot, self.rotation, self.modes),
            "sawtooth": lambda: label_sawteeth(shot, self.crashes),
            "detachment": lambda: label_detachment(shot, self.regimes),
            "rwm": lambda: label_wall_modes(shot, self.modes),
            "ae": lambda: label_alfven(shot),
        }
        labels = rules[event]()
        read = [name for name in SIGNALS[event] if shot.has_read(name)]
        return Labelling(shot.machine, shot.number, event, labels, read, shot.path.name)

    def peak_baseline(self) -> Labelling:
        shot = self.shot
        return Labelling(shot.machine, shot.number, "elm", label_peaks(shot), ["dalpha"], shot.path.name)
