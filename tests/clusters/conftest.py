import pytest
import yaml
from slurm_support import running_slurm


@pytest.fixture(scope="session")
def slurm():
    with pytest.MonkeyPatch.context() as patch, running_slurm(patch) as home:
        yield home


@pytest.fixture
def cluster_file(tmp_path):
    """Writes a Slurm configuration whose folder has a name that a careless job script would break on."""

    def write(cpu=(), **sections):
        config = {"kind": "slurm", "interface": "lo", "folder": str(tmp_path / "job logs; 100%")}
        config |= {"cpu": {"jobs": 2, "cores": 1, "walltime": "00:20:00", **dict(cpu)}, **sections}
        (tmp_path / "cluster.yaml").write_text(yaml.safe_dump(config))
        return tmp_path / "cluster.yaml"

    return write
