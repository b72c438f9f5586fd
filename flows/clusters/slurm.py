"""Workers in Slurm jobs: submitted when there is work, replaced as they end, and always cancelled."""

import getpass
import os
import shlex
import signal
import subprocess
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from distributed import Client

from ...cluster_configs.model import ClusterConfig, GpuPool, Pool
from ...storage.errors import InputError
from ..console import note, warn
from . import scheduler
from .processes import WORKER_MODULE, log_tail, scheduler_host, shared_folder, worker_environment
from .workers import Workers

# Importing dask-jobqueue makes Ctrl-C exit with status 0, as if the work had finished.
_on_ctrl_c = signal.getsignal(signal.SIGINT)
from dask_jobqueue.slurm import SLURMJob  # noqa: E402

signal.signal(signal.SIGINT, _on_ctrl_c)

MAX_SILENT_JOBS = 2
LONGEST_POLL = 30.0  # seconds; squeue is a shared service


def workers_per_job(pool: Pool) -> int:
    return 1 if isinstance(pool, GpuPool) else pool.workers or pool.cores


def job_script(
    config: ClusterConfig,
    pool: Pool,
    name: str = "filament-tracer",
    address: str = "tls://SCHEDULER:PORT",
    credentials: Path = Path("CREDENTIALS"),
) -> str:
    gpu = isinstance(pool, GpuPool)
    log = str(shared_folder(config) / name).replace("%", "%%")
    options = {"qos": pool.qos, "constraint": pool.constraint, "mem": pool.memory, "output": f"{log}-%j.log"}
    directives = [f"--{key}={shlex.quote(value)}" for key, value in options.items() if value]
    # Workers leave this early, give or take a twentieth, so that Slurm never has to kill them.
    lifetime = 0.9 * pool.walltime - 20
    arguments = [f"--credentials={credentials}", f"--lifetime={lifetime:.0f}", *(["--gpu"] if gpu else [])]
    arguments += [f"--interface={config.interface}"] if config.interface else []
    exports = [f"export {key}={shlex.quote(value)}" for key, value in worker_environment().items()]
    return SLURMJob(
        address,
        name='"$SLURM_JOB_ID"',
        job_name=name,
        queue=pool.partition,
        account=pool.account or config.account,
        walltime=f"{pool.walltime // 3600:02}:{pool.walltime // 60 % 60:02}:{pool.walltime % 60:02}",
        job_cpu=pool.cores,
        cores=workers_per_job(pool),
        processes=1,
        memory="1GB",  # required here, but some sites refuse --mem, so only the pool's own is written
        job_directives_skip=["--mem"],
        job_extra_directives=[*directives, *([pool.request] if gpu else []), *pool.directives],
        job_script_prologue=[*config.setup, *exports],
        python=f"exec {shlex.quote(sys.executable)}",
        worker_command=WORKER_MODULE,
        worker_extra_args=[shlex.quote(argument) for argument in arguments],
    ).job_script()


def _slurm(*line: str, script: str = "") -> subprocess.CompletedProcess[str]:
    # What an enclosing job, such as scrontab's, asked for must not pass to the jobs submitted from it.
    environment = {
        key: value for key, value in os.environ.items() if key[:6] != "SLURM_" or key[:10] == "SLURM_CONF"
    }
    try:
        return subprocess.run(
            line, input=script, capture_output=True, text=True, env=environment, start_new_session=True
        )
    except FileNotFoundError:
        raise InputError(
            f"{line[0]} is not on this machine. Run on a Slurm login node, or use --cluster local."
        ) from None


def submit(script: str, test_only: bool = False) -> str:
    """The new job's number or, for a test, Slurm's estimate of when it would start."""
    answer = _slurm("sbatch", "--test-only" if test_only else "--parsable", script=script)
    words = " ".join(answer.stderr.split())
    if answer.returncode:
        raise InputError(f"Slurm rejected the job: {words}. Correct the cluster's file.")
    return words if test_only else answer.stdout.strip().split(";")[0]


class _Jobs:
    def __init__(self, config: ClusterConfig, pool: Pool, client: Client, credentials: Path) -> None:
        self.pool, self.client, self.folder = pool, client, credentials.parent
        self.name = f"filament-tracer-{uuid.uuid4().hex[:8]}"
        self.script = job_script(config, pool, self.name, client.scheduler.address, credentials)  # pyright: ignore[reportOptionalMemberAccess, reportArgumentType]
        self.submitted: set[str] = set()
        self.connected: set[str] = set()
        self.silent = 0
        self.next_poll, self.pause = 0.0, 1.0

    def maintain(self) -> None:
        """Keep the pool's jobs in the queue. Slurm is asked only while some job has no worker."""
        workers = list(self.client.cluster.scheduler.workers.values())  # pyright: ignore[reportOptionalMemberAccess]
        present = {str(worker.name).split("-")[0] for worker in workers}
        self.connected |= present
        if len(present) >= self.pool.jobs:
            self.next_poll, self.pause = 0.0, 1.0
        elif time.monotonic() >= self.next_poll:
            self._replace_ended()
            self.pause = min(1.5 * self.pause, LONGEST_POLL)
            self.next_poll = time.monotonic() + self.pause

    def _replace_ended(self) -> None:
        if not self.submitted:
            note(
                f"Submitting {self.pool.jobs} Slurm job(s) named {self.name}; their logs go to {self.folder}."
            )
        else:
            queue = _slurm("squeue", "--noheader", "--format=%i", *self._mine())
            if queue.returncode:
                return  # a busy controller; ask again later
            for job in self.submitted - set(queue.stdout.split()):
                self.submitted.remove(job)
                self.silent = 0 if job in self.connected else self.silent + 1
                if self.silent > MAX_SILENT_JOBS * self.pool.jobs:
                    log = self.folder / f"{self.name}-{job}.log"
                    raise InputError(
                        "Slurm jobs end without their workers reaching this machine. Check setup and "
                        f"interface in the cluster's file. {log} ends: {log_tail(log)}"
                    )
        while len(self.submitted) < self.pool.jobs:
            self.submitted.add(submit(self.script))
            self.pause = 1.0

    def _mine(self) -> list[str]:
        return [f"--name={self.name}", f"--user={getpass.getuser()}"]

    def cancel(self) -> None:
        # By name, which also reaches a job whose submission was interrupted.
        if (answer := _slurm("scancel", *self._mine())).returncode:
            warn(f"scancel failed ({answer.stderr.strip()}). Run: scancel --name={self.name}")


@contextmanager
def slurm_pool(config: ClusterConfig, gpu: bool) -> Iterator[Workers]:
    pool = config.gpu if gpu and config.gpu else config.cpu
    with scheduler.listening(scheduler_host(config), shared_folder(config)) as (client, credentials):
        jobs = _Jobs(config, pool, client, credentials)
        device = pool.device if isinstance(pool, GpuPool) else "cpu"
        try:
            yield Workers(client, pool.jobs * workers_per_job(pool), device, gpu, jobs.maintain)
        finally:
            jobs.cancel()
