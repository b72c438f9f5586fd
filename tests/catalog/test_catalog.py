import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from catalog_support import ABSENT, PRESENT, intervals, labelling, new_catalog
from filament_tracer.storage.catalog import Catalog, ReviewConflictError, revision
from filament_tracer.storage.errors import DamagedStoreError, InputError
from filament_tracer.storage.labels import split_of

KEY = ("mast", 1, "elm")


@pytest.fixture
def catalog(tmp_path):
    catalog = new_catalog(tmp_path, [1, 2])
    rules = [labelling(shot, event, (PRESENT, 0, 10)) for shot in (1, 2) for event in ("elm", "ae")]
    catalog.replace("rule", "rule", rules)
    catalog.save_reviews([labelling(1, "elm", (PRESENT, 2, 8), (ABSENT, 8, 20))], "a")
    return catalog


def current(catalog):
    return {KEY: revision(catalog.read(method="reviewed", shot=1).to_pylist())}


def test_opens_in_pandas_with_the_papers_columns(catalog):
    catalog.replace("db", "import", [labelling(1, "confinement", (PRESENT, 0, 5, "H"))])
    rows = pd.read_parquet(catalog.path)
    paper = (
        "shot event category category_name t_start_ms t_end_ms confidence iscrowd attrs tier layer dataset"
    )
    assert list(rows)[:16] == f"{paper} method version reviewer split".split()
    assert dict(zip(rows.method, rows.tier, strict=True)) == {
        "rule": "derived",
        "reviewed": "reviewed",
        "db": "original",
    }
    assert rows[rows.method == "db"][["state", "category", "category_name"]].values.tolist() == [[1, 1, "H"]]


def test_a_rerun_replaces_only_its_own_labels(catalog):
    assert catalog.replace("rule", "rule", [labelling(1, "elm", (ABSENT, 0, 30))]) == 1
    assert intervals(catalog, "shot", "t_end_ms", method="rule", event="elm") == [(1, 30), (2, 10)]
    assert catalog.replace("rule", "rule", [labelling(1, "elm")], whole=True) == 2
    assert intervals(catalog, "event", method="rule") == [("ae",), ("ae",)]
    assert intervals(catalog, method="reviewed") == [(1, 2, 8), (0, 8, 20)]


@pytest.mark.parametrize("source", [("reviewed", "import"), ("mine", "review"), ("rule", "import")])
def test_no_source_can_pose_as_another(catalog, source):
    before = catalog.path.read_bytes()
    with pytest.raises(InputError, match="Choose another"):
        catalog.replace(*source, [labelling(1, "elm")])
    assert catalog.path.read_bytes() == before


def test_a_review_is_replaced_only_by_someone_who_saw_it(catalog):
    seen = current(catalog)
    catalog.save_reviews([labelling(1, "elm", (PRESENT, 3, 9))], "b", seen)
    for stale in (seen, None):
        with pytest.raises(ReviewConflictError, match="b has saved"):
            catalog.save_reviews([labelling(1, "elm", (PRESENT, 4, 5))], "c", stale)
    assert intervals(catalog, method="reviewed") == [(1, 3, 9)]
    assert '"t_start_ms": 2.0' in (catalog.folder / "reviews" / "000001.json").read_text()


@pytest.mark.parametrize("accident", ["deleted", "older copy", "saved by pandas"])
def test_reviews_come_back(catalog, accident):
    older = catalog.path.read_bytes()
    catalog.save_reviews([labelling(1, "elm", (PRESENT, 3, 9))], "b", current(catalog))
    if accident == "deleted":
        catalog.path.unlink()
    elif accident == "older copy":
        catalog.path.write_bytes(older)
    else:
        pd.read_parquet(catalog.path).query("method == 'rule'").to_parquet(catalog.path)
    assert intervals(catalog, method="reviewed") == [(1, 3, 9)]
    catalog.replace("rule", "rule", [labelling(2, "elm")])
    assert pd.read_parquet(catalog.path).query("method == 'reviewed'").t_end_ms.tolist() == [9]


def test_a_withdrawn_review_stays_withdrawn(catalog):
    catalog.save_reviews([labelling(1, "elm")], "a", current(catalog))
    catalog.path.unlink()
    assert intervals(catalog) == []


def test_a_damaged_catalog_is_not_overwritten(catalog):
    catalog.path.write_bytes(cut := catalog.path.read_bytes()[:-100])
    with pytest.raises(DamagedStoreError, match="reviews come back"):
        catalog.replace("rule", "rule", [labelling(1, "elm")])
    assert catalog.path.read_bytes() == cut


def test_concurrent_writers_lose_nothing(tmp_path):
    def write(shot):
        catalog, labels = Catalog(tmp_path), [labelling(shot, "elm", (PRESENT, 0, 1))]
        catalog.save_reviews(labels, "a") if shot % 2 else catalog.replace("rule", "rule", labels)
        return shot in catalog.read(["shot"])["shot"].to_pylist()

    with ThreadPoolExecutor(6) as pool:
        assert all(pool.map(write, range(18)))
    assert sorted(pd.read_parquet(tmp_path / "events.parquet").shot) == list(range(18))


WRITER = """
import sys
from catalog_support import *
catalog = Catalog(sys.argv[1])
for shot in range(int(sys.argv[2]), 10**6):
    catalog.save_reviews([labelling(shot, "elm", (PRESENT, 0, 1))], "a")
    print(shot, flush=True)
    catalog.replace("rule", "rule", [labelling(shot, "elm", (ABSENT, 0, 1))], whole=True)
"""


@pytest.mark.system
def test_killed_writers_lose_no_acknowledged_review(tmp_path):
    saved, tests = set(), Path(__file__).parents[1]
    for attempt, delay in enumerate(np.random.default_rng(0).uniform(0, 0.2, 3)):
        lines = [[sys.executable, "-c", WRITER, tmp_path, str(10**4 * (2 * attempt + k))] for k in (0, 1)]
        writers = [subprocess.Popen(line, stdout=subprocess.PIPE, cwd=tests) for line in lines]
        for writer in writers:
            saved.add(int(writer.stdout.readline()))
            time.sleep(delay)
            writer.kill()
            saved |= set(map(int, writer.communicate()[0].split()))
        assert saved <= set(Catalog(tmp_path).read(["shot"], method="reviewed")["shot"].to_pylist())


def test_the_split_is_frozen():
    assert "".join(split_of("mast", shot)[1] for shot in range(30400, 30420)) == "rrrrrrrrrrrrarrrrrrr"
    counts = Counter(split_of("diii-d", shot) for shot in range(5000))
    assert [counts[name] for name in ("train", "val", "test")] == pytest.approx([4000, 500, 500], abs=70)
