"""The protocol: a readable file that fixes every choice before any result exists, and its hash."""

import codecs
import hashlib
from dataclasses import dataclass
from pathlib import Path

import yaml

from ....storage.errors import InputError
from ....storage.files import write_atomically
from ....storage.settings import Settings, load_yaml
from ..ledger import own_entries
from .decision import describe_rules
from .pinned import PinnedRun
from .settings import PilotSettings

PROTOCOL = "protocol.yaml"
HASH = "protocol.sha256"
VERDICT = "verdict.md"
STORE = "pilot.zarr"
HEADER = (
    "# A pre-registered pilot. `pilot run` refuses this file once it is edited: register again instead.\n"
)


class Protocol(Settings):
    rules: dict[str, str]
    settings: PilotSettings
    runs: list[PinnedRun]


@dataclass(frozen=True)
class Registration:
    out: Path
    protocol: Protocol
    hash: str

    @property
    def work(self) -> Path:
        """Holds its clock and its networks and, once it is superseded, its protocol and verdict."""
        return _work_folder(self.out, self.hash)

    def ledger_text(self, event: str) -> str:
        settings = self.protocol.settings
        return (
            f"pilot {self.hash[:12]} {event}: {', '.join(settings.models)}; "
            f"seeds {', '.join(map(str, settings.seed_list))}; budget {settings.budget}"
        )

    @property
    def is_in_ledger(self) -> bool:
        return any(entry.what == self.ledger_text("registered") for entry in own_entries(self.out))


def _work_folder(out: Path, protocol_hash: str) -> Path:
    return out / "pilot" / protocol_hash[:12]


def _hash(content: bytes) -> str:
    """Saving the file on Windows is not an edit."""
    return hashlib.sha256(content.removeprefix(codecs.BOM_UTF8).replace(b"\r\n", b"\n")).hexdigest()


def write_protocol(out: Path, settings: PilotSettings, runs: list[PinnedRun]) -> Registration:
    """Write the protocol. Another that was there moves, with its verdict, into its own work folder."""
    resolved = settings.model_copy(update={"alignment": "cell" if settings.whole_cells else "exact"})
    protocol = Protocol(rules=describe_rules(resolved), settings=resolved, runs=runs)
    text = HEADER + yaml.safe_dump(protocol.model_dump(mode="json"), sort_keys=False, allow_unicode=True)
    registration = Registration(out, protocol, _hash(text.encode()))
    if (out / PROTOCOL).exists() and (earlier := _hash((out / PROTOCOL).read_bytes())) != registration.hash:
        _set_aside(out, _work_folder(out, earlier))
    write_atomically(out / HASH, f"{registration.hash}  {PROTOCOL}\n")
    write_atomically(out / PROTOCOL, text)
    return registration


def _set_aside(out: Path, work: Path) -> None:
    shelf = work / f"superseded-{len(list(work.glob('superseded-*'))) + 1}"
    shelf.mkdir(parents=True)
    for name in (STORE, VERDICT, HASH, PROTOCOL):
        if (out / name).exists():
            (out / name).rename(shelf / name)


def read_protocol(out: Path) -> Registration:
    path = out / PROTOCOL
    if not path.is_file():
        raise InputError(
            f"{out} holds no {PROTOCOL}. Run `filament-tracer pilot register CORPUS --out {out}`."
        )
    found = _hash(path.read_bytes())
    if (out / HASH).is_file() and found.encode() in (out / HASH).read_bytes():
        registration = Registration(out, load_yaml(path, Protocol), found)
        if registration.is_in_ledger:
            return registration
    raise InputError(
        f"{path} is not the protocol that was registered: it, its hash or the .ledger beside it has changed. "
        "Restore it, or register again; the verdict lists earlier registrations."
    )
