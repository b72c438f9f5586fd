import pytest
from filament_tracer import flows
from filament_tracer.storage.bout import files
from filament_tracer.storage.corpus.reader import open_corpus


@pytest.fixture
def ingest(tmp_path, workers):
    """Ingests runs, or cases that it first writes to `run`, and opens the corpus."""

    def run(*runs, out="corpus.zarr", **options):
        paths = [one.write(tmp_path / "run") if hasattr(one, "frames") else one for one in runs]
        return open_corpus(flows.ingest(paths, tmp_path / out, cluster=workers, **options))

    return run


@pytest.fixture
def opened(monkeypatch):
    """The names of the dumps that were opened, in order."""
    names, original = [], files.DataFile.__init__

    def spy(self, path, copy=None):
        if path.name.startswith("BOUT.dmp"):
            names.append(path.name)
        original(self, path, copy)

    monkeypatch.setattr(files.DataFile, "__init__", spy)
    return names
