"""The manual's commands run as shown, and its links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import yaml
from filament_tracer.flows.cli import app
from filament_tracer.storage.synthetic import write_run
from flows_support import TINY

ROOT = Path(__file__).parent.parent
PAGES = {path.stem: path for path in (ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md")))}
GROUPS = {"clusters": pytest.mark.slurm, "pilot": pytest.mark.training, "marfe": pytest.mark.training}
SHORT = replace(TINY, frames=12)


def blocks(page, *languages):
    found = re.findall(r"^```(\w+)\n(.*?)^```$", PAGES[page].read_text("utf-8"), re.M | re.S)
    return [(language, text) for language, text in found if language in languages]


def commands(page, *languages):
    lines = "".join(text for _, text in blocks(page, *languages)).replace("\\\n", " ").splitlines()
    lines = [line.removeprefix("./uvw run ") for line in lines]
    return [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("filament-tracer ")]


def test_every_command_shown_is_understood():
    shown = [words for page in PAGES for words in commands(page, "sh", "text")]
    assert len(shown) > 40
    for words in shown:
        app.parse_args(words, print_error=False, exit_on_error=False)


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_to_a_file_and_a_heading(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[page].read_text("utf-8")):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in headings]


@pytest.fixture(scope="module")
def desk(tmp_path_factory, command):
    """A folder with what the pages take for granted: RUN, its results, and the shots of a campaign."""
    folder = tmp_path_factory.mktemp("desk")
    write_run(folder / "RUN", replace(TINY, fields=("Ne", "Te", "phi")))
    command("run", "RUN", "--out", "results", cwd=folder, check=True)
    write_run(folder / "shots/1", SHORT)
    ((_, campaign),) = blocks("prefect", "yaml")
    (folder / "shots.yaml").write_text(campaign)
    for seed, shot in enumerate(yaml.safe_load(campaign)["shots"]):
        for index, run in enumerate(shot["runs"]):
            segment = replace(SHORT, fields=("Ne", "Te", "phi"), first_frame=12 * index, seed=seed)
            write_run(folder / run, segment)
    return folder


@pytest.mark.parametrize(
    "page",
    [
        pytest.param(page, marks=GROUPS.get(page, pytest.mark.system))
        for page in PAGES
        if blocks(page, "sh", "python")
    ],
)
def test_a_page_runs_as_shown(page, desk, command, request):
    if page == "clusters":
        request.getfixturevalue("slurm")
    for words in commands(page, "sh"):
        if words[0] != "serve":  # it never ends; tests/flows/test_serve.py runs it
            finished = command(*words, cwd=desk, env=os.environ | {"HOME": str(desk)})
            assert finished.returncode == 0, (words, finished.stderr)
    if script := "\n".join(text for _, text in blocks(page, "python")):
        subprocess.run([sys.executable, "-c", script], cwd=desk, check=True)
