"""The report: the time to build it, its size, and the time until its first tab shows."""

import shutil
import statistics
import time
from dataclasses import replace

from filament_tracer import flows
from filament_tracer.storage.store import open_store

from .data import SMALL, study_corpus, written
from .harness import Result, run_command, timed

CHROMIUM_FLAGS = [
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
FIRST_CARD_DRAWN = "document.querySelector('[role=tabpanel]:not([hidden]) .card')?.ariaBusy === 'false'"
ODD = replace(SMALL, nx=30, ny=24, nz=47, frames=250, fields=("Ne", "Te"), zperiod=3)
OPENINGS = 3


def measure(work, quick):
    yield from _report(study_corpus(work, quick), work / ("small-results" if quick else "study-results"))
    if not quick:
        corpus = flows.ingest(written(work / "report-odd", ODD), work / "report-odd.zarr")
        for result in _report(corpus, work / "report-odd-results"):
            job = f"{result.job} ({ODD.frames} frames of {ODD.nx} × {ODD.ny} × {ODD.nz}, two fields)"
            yield replace(result, job=job, target="", met=None)


def _report(corpus, folder):
    flows.correlate(corpus, folder)
    flows.predict(corpus, folder)
    out = folder.with_name("report")
    shutil.rmtree(out, ignore_errors=True)

    floor, _ = timed(
        lambda: [open_store(folder / f"{kind}.zarr").load() for kind in ("connection", "prediction")]
    )
    seconds = run_command("report", folder, "--out", out).wall
    job = f"report: the page, and {len(list(out.glob('figures/*.png')))} figures as PNG and PDF"
    yield Result(job, seconds, floor=floor, target="under 30 s", met=seconds < 30)
    yield Result("report: a rerun with nothing changed", run_command("report", folder, "--out", out).wall)

    page = out / "report.html"
    megabytes = page.stat().st_size / 1e6
    whole = "did not fit" not in page.read_text("utf-8")
    job = f"report.html, with {'every' if whole else 'not every'} variant of every figure"
    yield Result(job, megabytes, "MB", target="under 25 MB", met=megabytes < 25)
    if chromium := shutil.which("chromium"):
        seconds = statistics.median(_first_tab(chromium, page) for _ in range(OPENINGS))
        yield Result(
            "report.html: until its first figure is drawn", seconds, target="under 2 s", met=seconds < 2
        )


def _first_tab(chromium, page):
    from playwright.sync_api import sync_playwright

    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium, args=CHROMIUM_FLAGS)
        tab = browser.new_page(viewport={"width": 1440, "height": 1200})
        tab.wait_for_timeout(2000)  # Chromium's own start-up goes on after the launch
        start = time.perf_counter()
        tab.goto(page.as_uri(), wait_until="commit")
        tab.wait_for_function(FIRST_CARD_DRAWN)
        return time.perf_counter() - start
