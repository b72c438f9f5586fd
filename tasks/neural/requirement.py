"""torch is an optional extra. Whatever needs it asks here first, before creating any output."""

from importlib.util import find_spec

from ...storage.errors import InputError


class TrainingError(InputError):
    """The loss stopped being finite, or memory or time ran out. It can be caught without importing torch."""


def require_torch(purpose: str) -> None:
    """Raise one clear error unless the extra is installed. `purpose` reads as in "The pilot"."""
    if not all(find_spec(name) for name in ("torch", "safetensors")):
        raise InputError(
            f"{purpose} needs PyTorch, an optional extra. In the checkout, run "
            "`./uvw sync --extra torch` or `pip install '.[torch]'`."
        )
