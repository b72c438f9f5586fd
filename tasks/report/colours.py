"""The colours of every figure, all safe for colour-blind readers."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from matplotlib.colors import Colormap

PALETTE = ("#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#882255", "#999933", "#332288")
"""Okabe and Ito's colours without their yellow, then three of Paul Tol's."""
NAMED = {"grey": "#858b94", "black": "#1b1f24"}
SCALES = {"diverging": "RdBu_r", "sequential": "viridis", "grey": "gray", "pale": ("#e9edf2", "#66758a")}
"""Matplotlib's name for each colour scale, or its ends."""
MISSING = "#d9dbde"
"""Where an image has no value."""


def colour_of(choice: int | str) -> str:
    return NAMED[choice] if isinstance(choice, str) else PALETTE[choice % len(PALETTE)]


@cache
def colour_map(scale: str) -> "Colormap":
    from matplotlib import colormaps
    from matplotlib.colors import LinearSegmentedColormap

    choice = SCALES[scale]
    colours = (
        colormaps[choice] if isinstance(choice, str) else LinearSegmentedColormap.from_list(scale, choice)
    )
    return colours.with_extremes(bad=MISSING)


@cache
def scale_colours(scale: str) -> list[str]:
    """Evenly spaced colours of a scale, from low to high."""
    steps = colour_map(scale)([step / 255 for step in range(256)], bytes=True)
    return [f"#{red:02x}{green:02x}{blue:02x}" for red, green, blue, _ in steps]
