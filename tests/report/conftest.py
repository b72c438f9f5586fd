import shutil

import pytest
from filament_tracer import flows
from filament_tracer.storage.synthetic import SyntheticRun, write_run
from filament_tracer.tasks.report import static


@pytest.fixture(scope="session")
def analysed(tmp_path_factory, workers):
    """The corpus, connection and prediction of a small synthetic run. Tests copy it before they write."""
    root = tmp_path_factory.mktemp("analysed")
    run = write_run(root / "shot", SyntheticRun(nx=8, ny=8, nz=9, frames=200, fields=("Ne", "Te")))
    folder = root / "results"
    flows.ingest(run, folder / "corpus.zarr", cluster=workers)
    flows.correlate(folder / "corpus.zarr", folder, cluster=workers)
    flows.predict(
        folder / "corpus.zarr",
        folder,
        models=["tracer", "mode_ridge"],
        lags=[0, 1],
        camera=True,
        cluster=workers,
    )
    return folder


@pytest.fixture
def results(analysed, tmp_path):
    return shutil.copytree(analysed, tmp_path / "results")


@pytest.fixture(scope="module")
def blank_figures():
    """Spares the drawing of static figures, for workers in this process: each file holds its title."""

    def draw(figure, *paths, **options):
        for path in paths:
            path.write_text(figure.title, "utf-8")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(static, "draw", draw)
        yield


@pytest.fixture
def visit(browser):
    """Opens a file. The test fails if the page logs an error or asks for anything but itself."""
    pages, faults = [], []

    def open_page(path, anchor="", width=1300, height=900, script=""):
        page = browser.new_page(viewport={"width": width, "height": height})
        pages.append(page)
        own = (path.as_uri(), "data:", "blob:")
        page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        page.on("console", lambda message: message.type != "error" or faults.append(message.text))
        page.on("pageerror", lambda error: faults.append(error.stack or str(error)))
        page.set_default_timeout(120_000)
        page.add_init_script(script)
        page.goto(path.as_uri() + anchor)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert not faults
