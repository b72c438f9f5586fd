from pathlib import Path

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")

NOTEBOOKS = sorted((Path(__file__).parents[2] / "notebooks").glob("*.ipynb"))


@pytest.mark.system
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_a_notebook_runs_and_shows_its_plots(path, tmp_path):
    notebook = nbformat.read(path, as_version=4)
    nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}}).execute()
    plots = [cell for cell in notebook.cells if cell.cell_type == "code" and ".plot(" in cell.source]
    assert plots and all("image/png" in cell.outputs[-1]["data"] for cell in plots)


def test_notebooks_use_only_the_public_interface():
    lines = [
        line
        for path in NOTEBOOKS
        for cell in nbformat.read(path, 4).cells
        for line in cell.source.splitlines()
    ]
    assert [line for line in lines if "filament_tracer" in line] == ["from filament_tracer import flows"] * 3
