"""`filament-tracer predict`."""

from pathlib import Path
from typing import Annotated

from ...tasks.prediction.settings import PredictSettings
from .options import FLAT, Cluster, Out


def predict(
    corpus: Path,
    /,
    *,
    out: Out,
    cluster: Cluster = None,
    settings: Annotated[PredictSettings, FLAT] = PredictSettings(),
) -> None:
    """Predict the plates from the midplane, and score the models on held-out frames.

    Parameters
    ----------
    corpus
        The corpus that `ingest` wrote.
    """
    from ...tasks.report.sections.prediction import summarise
    from ..console import show_summary
    from ..stages.predict import predict

    show_summary(summarise(predict(corpus, out, cluster=cluster, **settings.given())))
