import csv
import shutil

import pytest
from filament_tracer.flows import InputError, events
from filament_tracer.flows.stages.events import labelling
from filament_tracer.storage.catalog import Catalog
from filament_tracer.storage.labels import Label, Labelling, State, split_of
from filament_tracer.storage.shots.profile import load_profile
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.synthetic.shots import write_shot
from shots_support import clock, plasma, write_groups


@pytest.fixture
def shots(tmp_path):
    for number in (1, 2, 3):
        write_shot(tmp_path / "shots", number, ["elm"])
    return tmp_path / "shots"


@pytest.fixture
def label(tmp_path, shots, workers):
    def run(machine="synthetic", **options):
        return events.label(shots, tmp_path / "out", machine=machine, cluster=workers, **options)

    return run


def profile_with(tmp_path, text):
    (path := tmp_path / "mine.yaml").write_text(f"based_on: synthetic\n{text}\n")
    return path


def test_labels_shots_and_their_split_reach_the_catalog(tmp_path, label):
    rows = label()
    assert set(rows.shot) == {1, 2, 3} and rows.event.nunique() == 7
    assert (rows.split == [split_of("synthetic", shot) for shot in rows.shot]).all()
    assert set(rows.tier) == {"derived"} and set(rows[rows.event == "elm"].signals) == {"dalpha,line_density"}
    catalog = Catalog(tmp_path / "out")
    assert set(catalog.read(method="peak_rule")["event"].to_pylist()) == {"elm"}
    record = catalog.shots()["synthetic", 2]
    assert record.synthetic and open_shot(record.path, record.profile).number == 2


def test_one_bad_shot_does_not_lose_the_others(shots, label):
    (shots / "4_processed.h5").write_bytes(b"cut short")
    shutil.copy(shots / "1_processed.h5", shots / "unnumbered.h5")
    rows = label()
    assert set(rows.shot) == {1, 2, 3}
    assert list(rows.attrs["failed"]) == [str(shots / "4_processed.h5"), str(shots / "unnumbered.h5")]


def test_a_rerun_labels_only_what_changed(tmp_path, shots, label, monkeypatch):
    first, sent, run = label(), [], labelling._run
    monkeypatch.setattr(
        labelling, "_run", lambda job, paths, *rest: sent.append(paths) or run(job, paths, *rest)
    )
    assert label().equals(first) and not sent
    write_shot(shots, 2, ["elm"])
    assert label().equals(first) and sent == [[shots / "2_processed.h5"]]
    (tmp_path / "out/events.parquet").unlink()
    assert label().equals(first) and len(sent[1]) == 3


def test_a_new_profile_replaces_rule_labels_and_spares_reviews(tmp_path, label):
    before = label()
    catalog = Catalog(tmp_path / "out")
    catalog.save_reviews([Labelling("synthetic", 1, "elm", [Label("elm", State.PRESENT, 5, 9)])], "someone")
    after = label(profile_with(tmp_path, "elm: {faint_rise: 1e6}"), events="elm")
    assert State.PRESENT in set(before[before.event == "elm"].state) and set(after.state) == {State.ABSENT}
    assert catalog.read(method="reviewed")["t_end_ms"].to_pylist() == [9]
    assert len(catalog.read(method="rule", event="sawtooth")) == (before.event == "sawtooth").sum()
    (tmp_path / "mine.yaml").unlink()
    assert load_profile(catalog.shots()["synthetic", 1].profile).elm.faint_rise == 1e6
    assert label().equals(before)


def test_an_excluded_shot_keeps_its_reason_and_loses_its_labels(tmp_path, label):
    label()
    rows = label(profile_with(tmp_path, "selection: {required_signals: [mirnov]}"))
    assert rows.empty and rows.attrs["excluded"][1] == "it has no working mirnov"
    assert not len(Catalog(tmp_path / "out").read())


def test_faulty_channels_are_listed(tmp_path, shots, label):
    time = clock(1e4)
    write_groups(shots / "9_processed.h5", ip=(time, 1e6 * plasma(time)), filterscopes=(time, 0 * time))
    label()
    with (tmp_path / "out/channels.csv").open(encoding="utf-8-sig") as file:
        assert list(csv.reader(file))[1:] == [["synthetic", "9", "filterscopes 0", "stuck"]]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"machine": "jet"}, "shipped machine"),
        ({"events": "elms"}, "events"),
        ({"machine": "mast-u"}, "mast"),
    ],
)
def test_mistakes_make_no_output(tmp_path, label, options, message):
    with pytest.raises(InputError, match=message):
        label(**options)
    assert not (tmp_path / "out").exists()


def test_the_wrong_machine_is_one_clear_error(tmp_path, workers):
    path = write_groups(tmp_path / "5.h5", filterscopes=(clock(1e3), clock(1e3)))
    with pytest.raises(InputError, match="none of the signals of the mast profile"):
        events.label(path, tmp_path / "out", machine="mast", cluster=workers)


@pytest.mark.system
def test_a_newcomer_goes_from_examples_to_scores(tmp_path, command):
    def run(*words):
        done = command("events", *words, cwd=tmp_path)
        assert done.returncode == 0, done.stderr
        return done.stdout

    run("example", "--out", "example", "--shots", 24, "--events", "elm")
    assert "24 synthetic shots" in run(
        "label", "example/shots", "--machine", "synthetic", "--events", "elm", "--out", "out"
    )
    run("import", "example/planted.csv", "--out", "out")
    assert "peak_rule" in run("score", "out", "--reference", "planted")
    run("profile", "mast", "--out", "mine.yaml")
    assert load_profile(tmp_path / "mine.yaml") == load_profile("mast")
    (tmp_path / "example/shots/99.h5").touch()
    failed = command(
        "events",
        "label",
        "example/shots",
        "--machine",
        "synthetic",
        "--events",
        "elm",
        "--out",
        "out",
        cwd=tmp_path,
    )
    assert failed.returncode == 1 and "99.h5" in failed.stderr and "Traceback" not in failed.stderr
