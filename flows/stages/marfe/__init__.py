"""One function for each `marfe` command, and `stream`."""

from .example_shots import example
from .labelling import label
from .previewing import preview
from .replaying import replay, stream
from .scoring import score
from .training import train

__all__ = ["example", "label", "preview", "replay", "score", "stream", "train"]
