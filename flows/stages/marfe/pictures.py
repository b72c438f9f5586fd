"""Saving the pictures that the MARFE stages draw."""

from pathlib import Path

from ....storage.files import atomic
from ....tasks.report.charts import Figure
from ...console import note


def save_figure(figure: Figure, path: Path, synthetic: bool) -> None:
    from ....tasks.report.static import draw

    with atomic(path) as temporary:
        draw(figure, temporary, source="synthetic data" if synthetic else "")
    note(f"Drew {path}")
