"""Machine profiles: where a machine's files keep each signal, and every threshold of the rules."""

import difflib
import re
from functools import cache
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    NonNegativeInt,
    PositiveFloat,
    RootModel,
    field_validator,
    model_validator,
)

from ..errors import InputError
from ..files import Location
from ..settings import CommaList, Settings, load_yaml
from ..tables import clean
from . import thresholds
from .marfe_profile import MarfeProfile
from .quantities import ARBITRARY, QUANTITIES, parse_unit

MACHINES = Path(__file__).parent / "machines"
DEFAULT_THRESHOLDS = "diii-d"


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list) else [value]


class Source(Settings):
    """One place where a file may keep a signal."""

    path: Annotated[list[str], BeforeValidator(_as_list), Field(min_length=1)]
    """Arrays, HDF5 groups or table columns. Those that exist become the signal's channels, in this order."""

    unit: str | None = None
    """The stored unit, for files that do not state it."""

    scale: float = 1
    """A calibration factor, applied besides the unit; -1 for a detector that reads negative."""

    time: str | None = None
    """The array or column of times, where it is not the usual one."""

    rows: Annotated[CommaList[NonNegativeInt], Field(min_length=1)] | None = None
    """Which channels of each array to read, counted from 0. Default: all."""

    add_channels: bool = False
    """Sum the channels into one, as for several beams."""

    angles_deg: CommaList[float] | None = None
    """The toroidal angle of each channel."""

    max_rate_khz: PositiveFloat | None = None
    """Average faster records down to about this rate while reading."""

    @model_validator(mode="before")
    @classmethod
    def _from_bare_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value


class Profile(Settings):
    """A machine. `based_on: NAME` in its file starts from a shipped profile."""

    name: str
    time_unit: Literal["s", "ms", "us"] = "s"
    signals: dict[str, Annotated[list[Source], BeforeValidator(_as_list)]]
    """For each signal, the sources to try in order."""

    window: thresholds.Window
    selection: thresholds.Selection
    screening: thresholds.Screening
    elm: thresholds.Elm
    peak_rule: thresholds.PeakRule
    confinement: thresholds.Confinement
    sawtooth: thresholds.Sawtooth
    tearing: thresholds.Tearing
    ae: thresholds.Alfven
    rwm: thresholds.WallMode
    detachment: thresholds.Detachment
    marfe: MarfeProfile | None = None

    @property
    def paths(self) -> list[str]:
        return [path for sources in self.signals.values() for source in sources for path in source.path]

    @model_validator(mode="before")
    @classmethod
    def _inherit(cls, given: Any) -> Any:
        return _with_inherited(given) if isinstance(given, dict) else given

    @field_validator("name")
    @classmethod
    def _one_spelling(cls, name: str) -> str:
        if not re.fullmatch(r"\w[\w .+-]{0,59}", name := clean(name).lower()):
            raise ValueError("use up to 60 letters, digits, spaces and hyphens")
        return name

    @field_validator("signals", mode="before")
    @classmethod
    def _drop_unmapped(cls, signals: Any) -> Any:
        return {k: v for k, v in signals.items() if v is not None} if isinstance(signals, dict) else signals

    @model_validator(mode="after")
    def _known_signals_and_units(self) -> Self:
        for name in (*self.signals, *self.selection.required_signals):
            if name not in QUANTITIES:
                near = difflib.get_close_matches(name.lower(), QUANTITIES, n=1)
                hint = f"did you mean '{near[0]}'?" if near else f"known: {', '.join(QUANTITIES)}"
                raise ValueError(f"unknown signal '{name}' ({hint})")
        for name, sources in self.signals.items():
            wanted = QUANTITIES[name]
            for source in sources:
                if source.unit is None:
                    if wanted[0] not in (ARBITRARY, "1"):
                        raise ValueError(
                            f"signals.{name} needs a unit, as in {{path: ..., unit: {wanted[0]}}}"
                        )
                elif wanted != (ARBITRARY,) and (parse_unit(source.unit) or (0, ""))[1] not in wanted:
                    raise ValueError(
                        f"signals.{name}: '{source.unit}' is no multiple of {' or '.join(wanted)}"
                    )
        return self


def _with_inherited(given: dict[str, Any]) -> dict[str, Any]:
    given = dict(given)
    if base := given.pop("based_on", None):
        return _merged(_with_inherited(_shipped(str(base))), given)
    defaults = _shipped(DEFAULT_THRESHOLDS)
    return _merged({key: defaults[key] for key in defaults.keys() - {"name", "time_unit", "signals"}}, given)


def _merged(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Sections merge key by key; a signal's sources are replaced whole."""
    merged = base | changes
    for key, section in base.items():
        if isinstance(section, dict) and isinstance(changed := changes.get(key) or {}, dict):
            merged[key] = section | changed
    return merged


def shipped_names() -> list[str]:
    return sorted(path.stem for path in MACHINES.glob("*.yaml"))


def shipped_path(name: str) -> Path | None:
    """A shipped profile's file, whatever the case and punctuation of its name."""

    def letters(text: str) -> str:
        return "".join(filter(str.isalnum, text.lower()))

    return next((path for path in MACHINES.glob("*.yaml") if letters(path.stem) == letters(name)), None)


@cache
def _shipped(name: str) -> dict[str, Any]:
    if (path := shipped_path(name)) is None:
        raise ValueError(f"based_on must be one of {', '.join(shipped_names())}")
    return load_yaml(path, RootModel[dict[str, Any]]).root


def load_profile(machine: Location | Profile) -> Profile:
    """The profile of a shipped machine's name, or of a YAML file."""
    if isinstance(machine, Profile):
        return machine
    path = Path(machine).expanduser()
    if not (path := path if path.is_file() else shipped_path(str(machine))):
        raise InputError(
            f"'{machine}' is neither a profile file nor a shipped machine ({', '.join(shipped_names())}). "
            "Give --machine one of these names, or the path of your own YAML profile."
        )
    return load_yaml(path, Profile)


def profile_text(profile: Profile) -> str:
    """YAML that loads to the same profile, with nothing left to inherit."""
    import yaml

    record = profile.model_dump(mode="json")
    record["signals"] = profile.model_dump(mode="json", exclude_defaults=True)["signals"]
    return yaml.safe_dump(record, sort_keys=False, default_flow_style=None, allow_unicode=True, width=110)
