"""A corpus with one known filament, and the handling of a page in a browser."""

import csv
import io

import numpy as np
from corpus_support import simple_geometry
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.corpus.writer import write_corpus

FRAMES, WEDGE = 20, 2 * np.pi / 5


def filament(alpha, frame):
    """An n = 5 wave on the field lines that cross the midplane at `alpha`. It has no mean over `FRAMES`."""
    return np.cos(5 * alpha - 2 * np.pi * frame / FRAMES)


def filament_corpus(path, *, stored_aligned=False, sign=1, **options):
    """Planes lie 1.1 rad or more apart along the field, which is most of a wedge."""
    x, y = np.meshgrid(np.arange(8), np.arange(8), indexing="ij")
    zShift = sign * 1.1 * y * (1 + 0.04 * x)
    grid = simple_geometry(8, 8, 16, zShift=zShift, **({"shift": 0.0 * x} if stored_aligned else {}))
    angle = np.arange(grid.nz) * grid.dz + (zShift[..., None] if stored_aligned else 0)
    twist = zShift - zShift[:, [grid.y_midplane]]
    frame = np.arange(FRAMES).reshape(-1, 1, 1, 1)
    standing = np.sin(10 * angle)
    density = 1e19 * (
        9 + standing + frame / 10 + (1 + y[..., None]) / 4 * filament(angle - twist[..., None], frame)
    )
    fields = {"Ne": density, "phi": np.full(density.shape, 0.1)}
    return open_corpus(write_corpus(path, fields, grid, 1e-6 * np.arange(FRAMES), **options))


def read_csv(path):
    return list(csv.reader(io.StringIO(path.read_text("utf-8-sig"))))


def settle(card):
    """Bring a card into view, and wait until it has been drawn."""
    card.evaluate(
        """async (card) => {
          card.scrollIntoView();
          const frame = () => new Promise(requestAnimationFrame);
          await frame();
          do await frame(); while (card.ariaBusy !== "false");
        }"""
    )
    return card


def hover(plot, x, y):
    """The lines of the label that appears with the mouse at the data coordinates (x, y)."""
    plot.page.mouse.move(0, 0)
    plot.locator(".hovertext").wait_for(state="detached")
    pixel = "(plot, [x, y]) => [['xaxis', x], ['yaxis', y]].map(([name, at]) => {"
    pixel += "const axis = plot._fullLayout[name]; return axis._offset + axis.d2p(at); })"
    left, top = plot.evaluate(pixel, [float(x), float(y)])
    plot.hover(position={"x": left, "y": top})
    plot.locator(".hovertext").wait_for()
    return [line.replace("−", "-") for line in plot.locator(".hovertext tspan.line").all_text_contents()]
