"""A real one-node Slurm on loopback, with two dummy GPUs. It needs root, munge and slurm-wlm."""

import os
import socket
import stat
import subprocess
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

CONFIGURATION = """\
ClusterName=test
SlurmctldHost={host}(127.0.0.1)
SlurmctldPort={ports[0]}
SlurmdPort={ports[1]}
SlurmUser=root
AuthInfo=socket={home}/munge.sock
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
StateSaveLocation={home}/state
SlurmdSpoolDir={home}/spool
SlurmctldPidFile={home}/slurmctld.pid
SlurmdPidFile={home}/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
MailProg=/bin/true
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
SchedulerParameters=batch_sched_delay=0,sched_interval=1
DefMemPerCPU=500
SlurmdParameters=config_overrides
EnforcePartLimits=ALL
KillWait=5
GresTypes=gpu
NodeName={host} NodeAddr=127.0.0.1 CPUs=8 RealMemory=32000 Gres=gpu:2
PartitionName=cpu Nodes={host} Default=YES State=UP
PartitionName=gpu Nodes={host} MaxTime=30 State=UP
"""


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.2)
    return value


def slurm_says(*line):
    return subprocess.run(line, capture_output=True, text=True).stdout.split()


def queued(*options):
    """The jobs that are waiting or running."""
    return slurm_says("squeue", "--noheader", "--format=%i", "--states=PD,R", *options)


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@contextmanager
def running_slurm(monkeypatch):
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="slurm-")))
        host = socket.gethostname().split(".")[0]
        ports = _free_port(), _free_port()
        (home / "slurm.conf").write_text(CONFIGURATION.format(host=host, home=home, ports=ports))
        (home / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")
        (home / "gres.conf").write_text(f"Name=gpu File={home}/gpu[0-1]\n")
        for index in range(2):
            os.mknod(home / f"gpu{index}", stat.S_IFCHR | 0o666, os.makedev(1, 3))
        for folder in ("state", "spool"):
            (home / folder).mkdir()
        (home / "munge.key").write_bytes(os.urandom(128))
        (home / "munge.key").chmod(0o600)
        monkeypatch.setenv("SLURM_CONF", str(home / "slurm.conf"))

        def start(*line):
            log = stack.enter_context((home / f"{line[0]}.log").open("w"))
            process = stack.enter_context(subprocess.Popen(line, stdout=log, stderr=log))
            stack.callback(process.terminate)

        files = {
            "socket": "munge.sock",
            "key-file": "munge.key",
            "pid-file": "munge.pid",
            "seed-file": "seed",
        }
        start("munged", "--foreground", "--force", *(f"--{key}={home / name}" for key, name in files.items()))
        wait_until((home / "munge.sock").exists)
        start("slurmctld", "-D")
        start("slurmd", "-D")
        wait_until(lambda: "idle" in slurm_says("sinfo", "--noheader", "--format=%t"), 90)
        stack.callback(wait_until, lambda: not slurm_says("squeue", "--noheader"), 60)
        stack.callback(slurm_says, "scancel", "--user=root")
        yield home
