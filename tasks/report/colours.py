"""The colours of every figure, all safe for colour-blind readers."""

from functools import cache

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#882255", "#999933", "#332288")
"""Okabe and Ito's colours without their yellow, then three of Paul Tol's."""
NAMED = {"grey": "#858b94", "black": "#1b1f24"}
SCALES = {"diverging": "RdBu_r", "sequential": "viridis", "grey": "gray"}
MISSING = "#d9dbde"
"""Where an image has no value."""


def colour_of(choice: int | str) -> str:
    return NAMED[choice] if isinstance(choice, str) else PALETTE[choice % len(PALETTE)]


@cache
def scale_colours(scale: str, count: int = 256) -> list[str]:
    """Evenly spaced colours of a scale, from low to high."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    colours = colormaps[SCALES[scale]]
    return [to_hex(colours(step / (count - 1))) for step in range(count)]
