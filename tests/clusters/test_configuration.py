import shlex

import pytest
from filament_tracer.cluster_configs.model import SHIPPED
from filament_tracer.flows import InputError
from filament_tracer.flows.clusters import processes
from filament_tracer.flows.clusters.connection import load_config
from filament_tracer.flows.clusters.slurm import job_script

CLEAN = "kind: slurm\naccount: 0123\ncpu:\n  cores: 4\n  memory: 8G\n  walltime: 1:30:00\n"


def load(tmp_path, content):
    path = tmp_path / "mine.yaml"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return load_config(path)


def test_shipped_configurations_are_valid():
    kinds = {name: (load_config(name).kind, bool(load_config(name).gpu)) for name in SHIPPED}
    assert kinds == {
        "local": ("local", False),
        "local-gpu": ("local", True),
        "allocation": ("allocation", False),
        "slurm-cpu": ("slurm", False),
        "slurm-gpu": ("slurm", True),
        "perlmutter": ("slurm", True),
    }


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
        CLEAN.encode("utf-16"),
        CLEAN.replace("slurm", "Slurm").replace("8G", "8 gb").replace("1:30:00", "90"),
        "---\n# mine\n" + CLEAN.replace("0123", '"0123"').replace("1:30:00", "0-01:30:00") + "\n\n",
    ],
)
def test_files_as_people_save_them_mean_the_same(tmp_path, content):
    config = load(tmp_path, content)
    assert (config.account, config.cpu.cores, config.cpu.memory, config.cpu.walltime) == (
        "0123",
        4,
        "8G",
        5400,
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace("walltime", "waltime"), "unknown key 'cpu.waltime' .did you mean 'walltime'"),
        (CLEAN.replace("1:30:00", "1:30"), "HH:MM:SS"),
        (CLEAN.replace("8G", "8000"), "with a unit"),
        (CLEAN + "account: other\n", "'account' is given twice"),
        (CLEAN.replace("  ", "\t"), "indented by spaces"),
        (CLEAN.replace("0123", '"a\\nrm x"'), "one word"),
        (CLEAN.replace("slurm", "local"), "applies only to 'kind: slurm'"),
        ("- slurm\n", "key: value"),
        ("#" * 1_000_001, "1 MB limit"),
    ],
    ids=range(9),
)
def test_mistakes_are_named_with_the_file(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"mine\.yaml.*{message}"):
        load(tmp_path, content)


def test_the_job_script_keeps_paths_as_text_and_retires_workers_early(tmp_path):
    folder = tmp_path / "a b; touch x"
    config = load(tmp_path, CLEAN + f"folder: {folder}\n")
    *header, last = job_script(config, config.cpu, credentials=folder).splitlines()
    assert {"#SBATCH -A 0123", "#SBATCH -t 01:30:00", "#SBATCH --mem=8G"} <= set(header)
    options = dict(word.split("=", 1) for word in shlex.split(last) if word.startswith("--") and "=" in word)
    assert options["--credentials"] == str(folder)
    assert 4000 < 1.05 * float(options["--lifetime"]) < 5400 - 60


def test_a_login_node_keeps_to_a_few_workers(monkeypatch):
    monkeypatch.setattr(processes, "usable_cores", lambda: 128)
    monkeypatch.setattr(processes.shutil, "which", lambda name: f"/usr/bin/{name}")
    monkeypatch.delenv("SLURM_JOB_ID", raising=False)
    assert processes.local_cores(load_config(None)) == 4
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    assert processes.local_cores(load_config(None)) == 128


def test_copy_never_overwrites(command, tmp_path):
    assert command("cluster", "copy", "perlmutter", tmp_path / "mine.yaml").returncode == 0
    assert command("cluster", "copy", "local", tmp_path / "mine.yaml").returncode == 1
    assert load_config(tmp_path / "mine.yaml").gpu.constraint == "gpu"
