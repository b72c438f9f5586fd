"""What `label` keeps beside the catalog: profiles, faulty channels, and which shots are current."""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ..files import write_atomically
from ..store import PACKAGE_VERSION, digest, fingerprint
from ..tables import write_csv
from .profile import Profile, load_profile, profile_text, shipped_names

CHANNELS_FILE = "channels.csv"


def keep_profile(folder: Path, profile: Profile) -> str:
    """What reopens `profile` later: a shipped name, or a copy that no edit of the user's file can change."""
    if profile.name in shipped_names() and profile == load_profile(profile.name):
        return profile.name
    text = profile_text(profile)
    path = folder / "profiles" / f"{profile.name}-{digest(text.encode())[:8]}.yaml"
    path.parent.mkdir(exist_ok=True)
    write_atomically(path, text)
    return str(path)


def stamp(path: Path, settings: Any) -> str:
    """Changes when the shot's files, the settings or the package do."""
    files = sorted(path.rglob("*")) if path.is_dir() else [path]
    states = [
        (str(file), (state := file.stat()).st_size, state.st_mtime_ns) for file in files if file.is_file()
    ]
    return fingerprint([states, settings, PACKAGE_VERSION])


class Ledger:
    def __init__(self, folder: Path, machine: str) -> None:
        self._folder, self._path = folder, folder / ".labelled.json"
        try:
            self._machines = json.loads(self._path.read_bytes())
        except FileNotFoundError, ValueError:
            self._machines = {}  # every shot is then labelled again
        self._shots = self._machines.setdefault(machine, {})

    def is_current(self, shot: int, stamp: str) -> bool:
        return self._shots.get(str(shot), {}).get("stamp") == stamp

    def faults(self, shot: int) -> dict[str, str]:
        return self._shots.get(str(shot), {}).get("faults", {})

    def forget(self, shots: Iterable[int]) -> None:
        """Done before labels change, so that a kill cannot leave new labels under an old stamp."""
        self.record((shot, "", self.faults(shot)) for shot in shots)

    def record(self, entries: Iterable[tuple[int, str, dict[str, str]]]) -> None:
        self._shots |= {str(shot): {"stamp": stamp, "faults": faults} for shot, stamp, faults in entries}
        rows = [
            (machine, int(shot), channel, fault)
            for machine, shots in self._machines.items()
            for shot, entry in shots.items()
            for channel, fault in entry["faults"].items()
        ]
        write_csv(self._folder / CHANNELS_FILE, ("machine", "shot", "channel", "fault"), sorted(rows))
        write_atomically(self._path, json.dumps(self._machines))
