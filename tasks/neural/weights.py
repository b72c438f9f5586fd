"""Tensors on disk, as safetensors: written whole or not at all, and read without running any code."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import Tensor

from ...storage.errors import InputError
from ...storage.files import write_atomically


def save_tensors(path: Path, tensors: Mapping[str, Tensor], details: Any = None) -> None:
    """Save tensors, such as a `state_dict()`, with `details`: anything that JSON can hold."""
    from safetensors.torch import save

    copies = {name: tensor.detach().cpu().contiguous().clone() for name, tensor in tensors.items()}
    write_atomically(path, save(copies, {"details": json.dumps(details)}))


def load_tensors(path: Path) -> tuple[dict[str, Tensor], Any]:
    """The tensors, on the CPU, and the details that `save_tensors` wrote."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "pt") as file:
            tensors = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118
            return tensors, json.loads((file.metadata() or {})["details"])
    except (SafetensorError, FileNotFoundError, KeyError, ValueError) as error:
        raise InputError(
            f"{path} is not a readable weights file ({error}). Restore it, or delete it and train again."
        ) from None
