"""Imports run one way, and start-up stays light."""

import ast
import subprocess
import sys
from importlib.util import resolve_name
from pathlib import Path

import pytest
from filament_tracer.flows.cli import COMMANDS

ROOT = Path(__file__).parent.parent
MAY_IMPORT = {
    "flows": {"flows", "tasks", "storage", "cluster_configs"},
    "tasks": {"tasks", "storage"},
    "storage": {"storage"},
    "cluster_configs": {"cluster_configs"},
}
ONLY_IN = {
    "prefect": "flows/orchestration/",
    "dask": "flows/",
    "distributed": "flows/",
    "dask_jobqueue": "flows/clusters/",
    "zarr": "storage/",
    "matplotlib": "tasks/report/",
}


def imports(layer):
    """Each source file of a layer, with the absolute name of each module that it imports."""
    for path in sorted((ROOT / layer).rglob("*.py")):
        relative = path.relative_to(ROOT)
        package = ".".join(("filament_tracer", *relative.parent.parts))
        for node in ast.walk(ast.parse(path.read_text())):
            if isinstance(node, ast.Import):
                yield from ((relative.as_posix(), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                module = resolve_name("." * node.level + (node.module or ""), package)
                yield from ((relative.as_posix(), f"{module}.{alias.name}") for alias in node.names)


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_run_one_way(layer):
    found = [(path, module.split(".")) for path, module in imports(layer)]
    assert found
    backward = [
        item for item in found if item[1][0] == "filament_tracer" and item[1][1] not in MAY_IMPORT[layer]
    ]
    misplaced = [(path, parts[0]) for path, parts in found if not path.startswith(ONLY_IN.get(parts[0], ""))]
    assert (backward, misplaced) == ([], [])


def loaded_by(modules):
    code = f"import sys, {', '.join(modules)}; print(*sys.modules)"
    return set(
        subprocess.run(
            [sys.executable, "-c", code], capture_output=True, text=True, check=True
        ).stdout.split()
    )


def test_commands_load_nothing_heavy_before_they_run():
    modules = {f"filament_tracer.flows.commands.{target.split(':')[0]}" for target, _ in COMMANDS.values()}
    assert not loaded_by(modules) & {"numpy", "prefect", "distributed", "xarray", "torch"}


def test_single_stages_do_not_load_prefect():
    stages = [f"filament_tracer.flows.stages.{name}" for name in ("ingest", "correlate", "predict", "report")]
    assert not loaded_by(stages) & {"prefect", "torch"}
