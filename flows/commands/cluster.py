from pathlib import Path

from cyclopts import App

from ...storage.errors import InputError

app = App(name="cluster", help="Copy and check cluster configurations.")


@app.command
def copy(name: str, path: Path, /) -> None:
    """Copy a shipped configuration, to edit.

    Args:
        name: local, local-gpu, allocation, slurm-cpu, slurm-gpu or perlmutter.
        path: The new YAML file.
    """
    from ...cluster_configs.model import SHIPPED

    if name not in SHIPPED:
        raise InputError(f"There is no cluster '{name}'. Choose one of: {', '.join(SHIPPED)}.")
    if path.exists() or not path.parent.is_dir():
        raise InputError(f"{path} exists already, or its folder does not. Choose another name.")
    path.write_bytes(SHIPPED[name].read_bytes())
    print(f"Wrote {path}. Edit it, then run: filament-tracer cluster check {path}")


@app.command
def check(cluster: str, /) -> None:
    """Validate a configuration, print its job scripts, and ask Slurm whether it would accept them.

    Args:
        cluster: A shipped configuration's name, or a YAML file.
    """
    from ..clusters.connection import connect, load_config

    config = load_config(cluster)
    if config.kind != "slurm":
        with connect(cluster, gpu=True) as workers:
            print(f"{cluster} is valid: {workers.count} worker(s), computing on {workers.device}.")
        return
    from ..clusters.slurm import job_script, submit

    for label, pool in (("CPU", config.cpu), ("GPU", config.gpu)):
        if pool:
            script = job_script(config, pool)
            print(f"# The {label} pool: {pool.jobs} job(s) of this script\n{script}\n", flush=True)
            print(f"# Slurm accepts it. {submit(script, test_only=True)}\n")
