"""`serve`, with a real Prefect server and its UI."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import httpx
import psutil
import pytest
from filament_tracer.storage.synthetic import write_run
from flows_support import TINY, started
from slurm_support import queued, wait_until

SHORT = replace(TINY, frames=12)


@dataclass
class Served:
    url: str
    password: Path
    pid: int

    def ask(self, method, path, body=None):
        login = tuple(self.password.read_text().strip().split(":"))
        answer = httpx.request(method, f"{self.url}/api/{path}", json=body, auth=login, timeout=120)
        return answer.raise_for_status().json()

    def deployment(self, flow):
        return self.ask("GET", f"deployments/name/{flow}/filament-tracer")["id"]

    def ended(self, flow):
        states = {"type": {"any_": ["COMPLETED", "FAILED", "CRASHED"]}}
        body = {"flows": {"name": {"any_": [flow]}}, "flow_runs": {"state": states}}
        return self.ask("POST", "flow_runs/filter", body)


@contextmanager
def serving(folder, *options):
    log = folder / "serve.log"
    with started("serve", "--port=0", "--home", folder / "home", *options, log=log) as process:
        wait_until(lambda: "Waiting for runs" in log.read_text() or process.poll() is not None)
        url = re.search(r"Prefect UI: (\S+)", log.read_text())
        assert url, log.read_text()
        yield Served(url[1], folder / "home/password", process.pid)


@contextmanager
def signed_in(browser, served, address):
    page, elsewhere = browser.new_page(viewport={"width": 1300, "height": 1200}), []
    page.set_default_timeout(240_000)
    own = (served.url, f"blob:{served.url}", "data:")
    page.on("request", lambda sent: sent.url.startswith(own) or elsewhere.append(sent.url))
    page.goto(f"{served.url}/v2/{address}")
    page.get_by_placeholder("admin:pass").fill(served.password.read_text().strip())
    page.keyboard.press("Enter")
    yield page
    page.close()
    assert not elsewhere


@pytest.mark.system
def test_the_watch_fires_on_its_schedule_behind_a_password_on_loopback(tmp_path):
    write_run(tmp_path / "shots/4711", SHORT)
    watching = ("--watch", tmp_path / "shots", "--out", tmp_path / "out", "--cron", "* * * * *")
    with serving(tmp_path, *watching) as served:
        assert httpx.post(f"{served.url}/api/flow_runs/filter", timeout=120).status_code == 401
        assert served.password.stat().st_mode & 0o077 == 0
        wait_until(lambda: (tmp_path / "out/4711/corpus.zarr").exists())
        family = psutil.Process(served.pid).children(recursive=True)
        sockets = [each for each in psutil.net_connections() if each.pid in {child.pid for child in family}]
        assert {each.laddr.ip for each in sockets} == {"127.0.0.1"}
        wait_until(lambda: served.ended("watch"))
        assert {(run["state_type"], run["auto_scheduled"]) for run in served.ended("watch")} == {
            ("COMPLETED", True)
        }
        assert [run["name"] for run in served.ended("analysis")] == ["4711"]
    assert (tmp_path / "out/4711/report.html").exists()
    wait_until(lambda: not any(child.is_running() and child.status() != "zombie" for child in family))


@pytest.mark.system
def test_runs_submitted_at_the_same_moment_are_each_created_once(tmp_path):
    names = [f"shot-{number:02}" for number in range(40)]
    later = {"type": "SCHEDULED", "state_details": {"scheduled_time": "2999-01-01T00:00:00Z"}}
    request = {"parameters": {"runs": ["shot"], "out": "out"}, "state": later}
    with serving(tmp_path) as served, ThreadPoolExecutor(8) as browsers:
        address = f"deployments/{served.deployment('analysis')}/create_flow_run"
        answers = browsers.map(lambda name: served.ask("POST", address, request | {"name": name}), names)
        assert [run["name"] for run in answers] == names
        assert sorted(run["name"] for run in served.ask("POST", "flow_runs/filter", {})) == names


@pytest.mark.browser
def test_a_run_started_from_the_form_shows_its_findings_and_figures(tmp_path, browser):
    run = write_run(tmp_path / "my_shot_*7*", SHORT)
    with (
        serving(tmp_path) as served,
        signed_in(browser, served, f"deployments/deployment/{served.deployment('analysis')}/run") as page,
    ):
        page.get_by_text("The largest lag either way, in frames.").wait_for()
        page.get_by_role("button", name="Add item").first.click()
        boxes = page.get_by_role("tabpanel", name="Form").get_by_role("textbox")
        boxes.first.fill(str(run))
        page.get_by_role("textbox", name="out", exact=True).fill(f"{tmp_path / 'out'}\n")
        page.get_by_role("button", name="Submit").click()
        wait_until(lambda: served.ended("analysis"))
        (ended,) = served.ended("analysis")
        assert (ended["name"], ended["state_type"]) == (run.name, "COMPLETED"), ended["state"]

        page.goto(f"{served.url}/v2/runs/flow-run/{ended['id']}")
        page.get_by_role("tab", name="Artifacts").click()
        page.get_by_text("Findings").first.wait_for()
        shown = served.ask("POST", "artifacts/filter", {"flow_runs": {"id": {"any_": [ended["id"]]}}})
        assert {artifact["type"] for artifact in shown} == {"progress", "table", "image", "markdown"}

        def open_artifact(kind):
            found = next(artifact for artifact in shown if artifact["type"] == kind)
            page.goto(f"{served.url}/v2/artifacts/artifact/{found['id']}")

        open_artifact("markdown")
        page.get_by_text(f"Results: {tmp_path / 'out/report.html'}").first.wait_for()
        page.get_by_role("heading", name=run.name).wait_for()
        open_artifact("image")
        page.wait_for_function("document.querySelector('img[src^=\"data:image/png\"]')?.naturalWidth > 300")


@pytest.mark.slurm
@pytest.mark.usefixtures("slurm")
def test_a_cancel_in_the_ui_cancels_the_slurm_jobs(tmp_path, cluster_file, browser):
    waiting = cluster_file({"directives": ["--begin=now+600"]})
    parameters = {"runs": [str(write_run(tmp_path / "shot", SHORT))], "out": str(tmp_path / "out")}
    with serving(tmp_path, "--cluster", waiting) as served:
        address = f"deployments/{served.deployment('analysis')}/create_flow_run"
        run = served.ask("POST", address, {"parameters": parameters})
        wait_until(lambda: len(queued()) == 2)
        with signed_in(browser, served, f"runs/flow-run/{run['id']}") as page:
            page.get_by_text("Running").first.wait_for()
            page.get_by_role("button", name="Open menu").first.click()
            page.get_by_role("menuitem", name="Cancel").click()
            page.get_by_role("button", name="Cancel Flow Run").click()
            wait_until(lambda: not queued())
            wait_until(lambda: served.ask("GET", f"flow_runs/{run['id']}")["state_type"] == "CANCELLED")
