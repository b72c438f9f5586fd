"""Writes a page that needs nothing but a browser: its styles, scripts and data are all inside it."""

import base64
import shlex
from collections.abc import Iterable
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ...storage.files import write_atomically
from .cards import Card, by_name, make_card
from .cells import cells
from .charts import Figure, Table
from .colours import MISSING, SCALES, scale_colours

ASSETS = Path(__file__).with_name("assets")


def write_page(path: Path, title: str, items: Iterable[Figure | Table]) -> None:
    """A plain page of figures and tables."""
    cards = [make_card(variants) for variants in by_name(items)]
    write_atomically(Path(path), render("page.html.j2", blobs_of(cards), title=title, cards=cards))


def blobs_of(cards: Iterable[Card]) -> dict[str, str]:
    return {name: text for card in cards for view in card.views for name, text in view.blobs.items()}


def render(template: str, blobs: dict[str, str], **content: Any) -> str:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(ASSETS),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cells=cells, data_url=data_url, quoted=_quoted, setting=_setting)
    modules = {
        path.stem: data_url(path.read_bytes(), "text/javascript") for path in sorted(ASSETS.glob("*.js"))
    }
    return environment.get_template(template).render(
        blobs=blobs,
        modules=modules,
        colours={"missing": MISSING, "scales": {scale: scale_colours(scale) for scale in SCALES}},
        plotly=files("plotly").joinpath("package_data/plotly.min.js").read_text("utf-8"),
        **content,
    )


def data_url(content: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def _quoted(path: Path) -> str:
    return shlex.quote(str(path))


def _setting(value: Any) -> str:
    return (
        ", ".join(map(str, value)) if isinstance(value, list) else "default" if value is None else str(value)
    )
