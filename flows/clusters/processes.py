"""Worker processes that this command starts itself: on this machine, or by `srun` across its allocation."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from distributed.utils import get_ip_interface

from ...cluster_configs.model import ClusterConfig
from ...storage.errors import InputError
from ..console import note
from . import scheduler
from .workers import Workers, count_gpus, usable_cores

WORKER_MODULE = f"{__package__}.worker"
LOGIN_NODE_WORKERS = 4
MAX_RESTARTS = 3


def local_cores(config: ClusterConfig) -> int:
    if config.cpu.workers:
        return config.cpu.workers
    if shutil.which("sbatch") and "SLURM_JOB_ID" not in os.environ and usable_cores() > LOGIN_NODE_WORKERS:
        note(f"This looks like a Slurm login node, so {LOGIN_NODE_WORKERS} workers run. See --cluster.")
        return LOGIN_NODE_WORKERS
    return usable_cores()


def scheduler_host(config: ClusterConfig) -> str:
    interface = config.scheduler_interface or config.interface
    try:
        return get_ip_interface(interface) if interface else socket.gethostname()
    except ValueError as error:
        raise InputError(f"{error}. Set scheduler_interface in the cluster's file.") from None


def shared_folder(config: ClusterConfig) -> Path:
    folder = Path(os.path.expandvars(config.folder)).expanduser().resolve()
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def worker_environment() -> dict[str, str]:
    """With this process's import path, workers find a model that a user keeps beside their script."""
    folders = [
        Path(entry).resolve() for entry in sys.path if not entry.startswith((sys.prefix, sys.base_prefix))
    ]
    return scheduler.ONE_THREAD | {
        "PYTHONPATH": os.pathsep.join(str(path) for path in folders if path.is_dir())
    }


def log_tail(log: Path) -> str:
    lines = log.read_text(errors="replace").strip().splitlines() if log.exists() else []
    return " | ".join(line.strip() for line in lines[-3:]) or "(nothing)"


@contextmanager
def local_pool(config: ClusterConfig, gpu: bool) -> Iterator[Workers]:
    launchers, count, device = [[]], local_cores(config), "cpu"
    options = ["--gpu"] if gpu else [f"--nthreads={count}"]
    if gpu and config.gpu:
        device = config.gpu.device
        found = count_gpus() if device == "cuda" else config.gpu.workers or 1
        count = config.gpu.workers or max(found, 1)
        if found < count:
            raise InputError(
                f"The cluster asks for {count} GPU(s), and this machine has {found}. "
                "Leave out --cluster to use its CPUs."
            )
        names = os.environ.get("CUDA_VISIBLE_DEVICES", "").split(",")
        names = names if len(names) >= count and names[0] else range(count)
        launchers = [["env", f"CUDA_VISIBLE_DEVICES={name}"] for name in names[:count]]
    with scheduler.listening() as (client, credentials):
        worker = [sys.executable, "-m", WORKER_MODULE, client.scheduler.address, *options]  # pyright: ignore[reportOptionalMemberAccess]
        with _Processes([[*launcher, *worker] for launcher in launchers], credentials) as processes:
            yield Workers(client, count, device, gpu, processes.maintain)


def allocated_gpus() -> int:
    return int(os.environ.get("SLURM_GPUS_ON_NODE") or 0) * int(os.environ.get("SLURM_JOB_NUM_NODES", 1))


@contextmanager
def allocation_pool(config: ClusterConfig, gpu: bool) -> Iterator[Workers]:
    if "SLURM_JOB_CPUS_PER_NODE" not in os.environ:
        raise InputError(
            "This is not inside a Slurm job. Use salloc or sbatch first, or --cluster slurm-cpu."
        )
    groups = re.findall(r"(\d+)(?:\(x(\d+)\))?", os.environ["SLURM_JOB_CPUS_PER_NODE"])
    cores = sum(int(cores) * int(nodes or 1) for cores, nodes in groups)
    if gpu and not allocated_gpus():
        raise InputError("The cluster asks for GPUs, and this Slurm job has none. Remove its gpu section.")
    pool = config.gpu if gpu else config.cpu
    count = (pool and pool.workers) or (allocated_gpus() if gpu else cores)
    # --ntasks-per-node of the allocation would otherwise be inherited, and contradict this step.
    line = ["env", "-u", "SLURM_NTASKS_PER_NODE", "srun", "--overlap", "--export=ALL", f"--ntasks={count}"]
    line += [f"--cpus-per-task={max(cores // count, 1)}", *(["--gpus-per-task=1"] if gpu else [])]
    with scheduler.listening(scheduler_host(config), shared_folder(config)) as (client, credentials):
        line += [sys.executable, "-m", WORKER_MODULE, client.scheduler.address]  # pyright: ignore[reportOptionalMemberAccess]
        line += [
            *(["--gpu"] if gpu else []),
            *([f"--interface={config.interface}"] if config.interface else []),
        ]
        device = (config.gpu.device if config.gpu else "cuda") if gpu else "cpu"
        with _Processes([line], credentials) as processes:
            yield Workers(client, count, device, gpu, processes.maintain)


class _Processes:
    """Keeps worker commands running until the `with` block ends."""

    def __init__(self, lines: Sequence[Sequence[str]], credentials: Path) -> None:
        self.log = credentials / "workers.log"
        self.lines = [[*line, f"--credentials={credentials}"] for line in lines]
        self.running = [self._start(line) for line in self.lines]
        self.restarts = 0

    def _start(self, line: list[str]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            # Its own session keeps Ctrl-C from the workers, and lets one signal stop them all.
            return subprocess.Popen(
                line, env=os.environ | worker_environment(), start_new_session=True, **streams
            )  # pyright: ignore

    def maintain(self) -> None:
        for index, process in enumerate(self.running):
            if process.poll() is not None:
                self.restarts += 1
                if self.restarts > MAX_RESTARTS * len(self.lines):
                    raise InputError(f"Workers keep stopping. They said: {log_tail(self.log)}")
                self.running[index] = self._start(self.lines[index])

    def __enter__(self) -> _Processes:
        return self

    def __exit__(self, *_: object) -> None:
        for process in self.running:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGTERM)
        for process in self.running:
            process.wait()
