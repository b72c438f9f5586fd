"""The stages of one shot in order, and several shots side by side."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from typing import Any

from ...storage.corpus.settings import IngestSettings
from ...storage.errors import RecordTooShortError
from ...storage.files import exclusive, results_folder, write_atomically
from ...storage.reservation import is_reserved, reserve
from ...storage.store import remove_store
from ...tasks.connection.settings import CorrelateSettings
from ...tasks.prediction.settings import PredictSettings
from ...tasks.report.settings import ReportSettings
from ..clusters.connection import Pools
from ..console import note, shot_prefix, warn
from ..settings import FlowSettings
from .steps import step

SHOTS_AT_ONCE = 4
SKIPPED = "skipped.json"
FITTING = ("models", "camera", "save")


def analyse(
    runs: Sequence[str], out: str, settings: FlowSettings, pools: Pools, reserved: bool, fitted_on: str | None
) -> Path:
    from ..stages.correlate import correlate
    from ..stages.ingest import ingest
    from ..stages.report import report

    folder = results_folder(out)
    corpus = folder / "corpus.zarr"
    with exclusive(folder / "results"):
        if reserved:
            reserve(folder)
        studys_flux = {"heat_flux": "proxy"} if settings.preset == "study" else {}
        step("ingest", ingest, runs, corpus, cluster=pools, **studys_flux | settings.of(IngestSettings))
        step("correlate", correlate, corpus, folder, cluster=pools, **settings.of(CorrelateSettings))
        if reason := step("predict", _predict, corpus, settings.of(PredictSettings), pools, fitted_on):
            note(f"Prediction was skipped. {reason}")
            remove_store(folder / "prediction.zarr", "prediction")
            write_atomically(folder / SKIPPED, json.dumps({"prediction": reason}))
        else:
            (folder / SKIPPED).unlink(missing_ok=True)
        return step("report", report, folder, cluster=pools, **settings.of(ReportSettings))


def _predict(corpus: Path, options: dict[str, Any], pools: Pools, fitted_on: str | None) -> str | None:
    """Returns why prediction was skipped, if it was."""
    from ...tasks.prediction.data import NothingToPredictError
    from ...tasks.prediction.saved import MODELS_FOLDER
    from ..stages.predict import predict

    if is_reserved(corpus):
        donor = fitted_on and any(Path(fitted_on, MODELS_FOLDER).glob("[!.]*"))
        if not (fitted := options.get("apply") or (donor and [fitted_on])):
            return "The shot is reserved, and no model fitted on another shot was given with --apply."
        options = {name: value for name, value in options.items() if name not in FITTING} | {"apply": fitted}
    try:
        predict(corpus, corpus.parent, cluster=pools, **options)
    except (RecordTooShortError, NothingToPredictError) as error:
        return str(error)
    return None


def side_by_side(
    flow: Callable[..., Any], arguments: Mapping[str, Sequence[Any]], options: Mapping[str, Any], pools: Pools
) -> dict[str, Exception]:
    """Run `flow` for each named shot. One that fails does not stop the others; its error is returned."""

    def attempt(name: str) -> Exception | None:
        shot_prefix.set(f"{name}: ")
        try:
            flow(*arguments[name], **options)
        except Exception as error:
            warn(f"failed. {error}")
            return error
        return None

    with ThreadPoolExecutor(SHOTS_AT_ONCE) as threads:
        try:
            futures = {name: threads.submit(copy_context().run, attempt, name) for name in arguments}
            return {name: error for name, future in futures.items() if (error := future.result())}
        except BaseException:
            # Ctrl-C or a cancel reaches this thread alone. Closing the pools ends the others.
            threads.shutdown(wait=False, cancel_futures=True)
            pools.close()
            raise
