"""Shots that are never used for model selection. The mark is a file beside the shot's corpus."""

from pathlib import Path

from .errors import InputError
from .files import write_atomically

MARK = "RESERVED.txt"


def reserve(folder: Path) -> None:
    text = "This shot is never used for model selection: no model is fitted on it, and no pilot registered.\n"
    write_atomically(folder / MARK, text)


def is_reserved(corpus: Path) -> bool:
    return (corpus.parent / MARK).exists()


def refuse_to_fit_if_reserved(corpus: Path) -> None:
    if is_reserved(corpus):
        raise InputError(
            f"{corpus} is reserved, so no model may be fitted on it. Apply a model fitted on another shot, "
            f"or delete {corpus.parent / MARK} to give up the reservation."
        )
