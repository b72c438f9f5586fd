import pandas as pd
import pytest
from catalog_support import intervals, new_catalog
from filament_tracer.flows import InputError, events
from filament_tracer.storage.catalog import Catalog

ROW = ("shot", "event", "state", "t_start_ms", "t_end_ms", "category_name")


@pytest.fixture
def load(tmp_path):
    def run(text, name="labels.csv", **options):
        (tmp_path / name).write_text(text, encoding="utf-8")
        events.import_labels(tmp_path / name, tmp_path / "out", **{"machine": "MAST"} | options)
        return intervals(Catalog(tmp_path / "out"), *ROW)

    return run


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("shot,t_start_ms,t_end_ms,elm_type\n7,330,367,Type I", {}),
        ("Pulse;Start (s);End (s);Type\n7;0,33;0,367;Type I", {}),
        ("shot,start,duration,type\n7.0,330000,37000,Type I", {"time_unit": "us"}),
        ("A,B,type\n330,367,Type I", {"columns": "start=A,end=B", "shot": 7, "time_unit": "ms"}),
        (
            "Time,Height,Valid\n.34,2,1\n\nStart,End,Type\n.33,.367,Type I",
            {"name": "7.csv", "time_unit": "s"},
        ),
        ("shot,event,start_s,end_s,type\n7,ELMs,.33,.367,Type I\n7,NTM,1,2,", {}),
    ],
)
def test_spellings_of_one_span(load, text, options):
    assert load(text, event="ELM", **options) == [(7, "elm", 1, 330, 367, "Type I")]


@pytest.mark.parametrize(
    ("event", "column", "value", "expected"),
    [
        ("elm", "state", "Not observable", (3, "not observable")),
        ("elm", "state", "2", (2, "uncertain")),
        ("elm", "label", "0", (0, "absent")),
        ("elm", "label", "1.0", (1, "present")),
        ("elm", "label", "ELM", (1, "present")),
        ("elm", "label", "ELM-free", (0, "ELM-free")),
        ("elm", "type", "no ELMs", (0, "no ELMs")),
        ("elm", "type", "NONE", (0, "absent")),
        ("elm", "type", "3", (1, "3")),
        ("elm", "type", "Type I?", (2, "Type I?")),
        ("elm", "type", "possible Type III", (2, "possible Type III")),
        ("elm", "state", "present?", (2, "uncertain")),
        ("elm", "category_name", "uncertain (below the floor)", (2, "uncertain")),
        ("elm", "category_name", "absent (checked)", (0, "absent")),
        ("tearing", "event", "Locked mode", (1, "locked mode")),
        ("confinement", "category_name", "high (H)", (1, "H")),
        ("detachment", "state", "attached", (0, "absent")),
        ("detachment", "label", "Detached", (1, "present")),
        ("confinement", "regime", "h", (1, "H")),
        ("confinement", "state", "L-mode", (1, "L")),
    ],
)
def test_words_for_states(load, event, column, value, expected):
    ((*_, state, _, _, category),) = load(f"shot,start_ms,end_ms,{column}\n7,1,2,{value}", event=event)
    assert (state, category) == expected


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("shot,start,end\n7,330,367", {}, "no unit. Say which with --time-unit"),
        ("shot,start_ms,end\n7,330,367", {}, "'end' has no unit"),
        ("shot,start_s,end_s\n7,1,2", {"time_unit": "ms"}, "is in s, but --time-unit says ms"),
        ("shot,start (frame),end (frame)\n7,1,2", {"time_unit": "ms"}, "'frame'"),
        ("shot,start_ms,end_ms\n7,1,2\n7,5,3", {}, "line 3: it ends at 3 ms"),
        ("shot,start_ms,end_ms\n7,1,2\n,3,4", {}, "line 3: '' under 'shot'"),
        ("shot,start_ms,end_ms\n7,1,2\n7,3,", {}, "line 3: '' under 'end_ms'"),
        ("shot,start_ms,end_ms,state\n7,1,2,", {}, "'state' is empty"),
        ("shot,start_ms,end_ms,state\n7,1,2,presnet", {}, "'presnet'"),
        ("shot,start_ms,end_ms,category\n7,1,2,3", {}, "could be a state or a kind"),
        ("shot,start_ms,end_ms,confidence\n7,1,2,90", {}, "between 0 and 1"),
        ("shot,start_ms,end_ms,machine\n7,1,2,JET", {}, "'JET'"),
        ("shot,start_ms,end_ms\n7,1,2", {"event": None}, "--event"),
        ("shot,start_ms,end_ms\n7,1,2", {"event": "confinement"}, "not a regime"),
        ("shot,start_ms,end_ms\n7,1,2", {"columns": "state=Verdict"}, "no column 'Verdict'"),
        ("shot,start_ms,end_ms\n7,1,2", {"name": "Reviewed.csv"}, "--source"),
        ("shot,start_ms,end_ms\n7,1,2", {"only": "shot=8"}, "no row with shot=8"),
        ("shot,start_ms,end_ms\n7,1,2", {"derived_from": "light"}, "'light' is not a signal"),
        ("shot,start_ms,end_ms,type,valid\n7,1,2,ELM-free,1", {}, "contradicts"),
        ("start_ms,end_ms\n1,2", {"name": "labels_2024.csv"}, "--shot"),
        ("shot,time_ms,label\n7,1,0\n7,2,1", {}, "--rows instants or --rows samples"),
    ],
)
def test_nothing_is_guessed_and_nothing_is_written(load, tmp_path, text, options, message):
    with pytest.raises(InputError, match=message):
        load(text, **{"event": "elm"} | options)
    assert not (tmp_path / "out").exists()


def test_label_traces_become_spans_and_gaps_stay_unassessed(load):
    text = "shot,time_ms,label\n" + "".join(
        f"7,{t},{v}\n" for t, v in {0: 0, 2: 1, 4: 1, 6: 0, 20: 0}.items()
    )
    assert [row[2:5] for row in load(text, event="ae", rows="samples")] == [
        (0, 0, 2),
        (1, 2, 6),
        (0, 6, 8),
        (0, 20, 22),
    ]


def test_a_source_is_replaced_as_a_unit_unless_added_to(load):
    def shots(shot, **options):
        return [row[0] for row in load(f"shot,start_ms,end_ms\n{shot},1,2", event="elm", **options)]

    assert [shots(1), shots(2), shots(3, add=True), shots(4, source="other")] == [[1], [2], [2, 3], [2, 3, 4]]


def test_an_import_never_replaces_a_review(load):
    load("shot,start_ms,end_ms\n7,1,2", event="elm", reviewer="a")
    with pytest.raises(InputError, match="a has saved"):
        load("shot,start_ms,end_ms\n8,1,2\n7,3,4", event="elm", reviewer="b")
    assert [row[3] for row in load("shot,start_ms,end_ms\n7,5,6", event="elm")] == [5, 1]


def test_a_wrong_unit_is_noticed_against_the_plasma(load, tmp_path, capsys):
    new_catalog(tmp_path / "out", [7], (0, 600))
    load("shot,start,end\n7,.33,.367", event="elm", time_unit="ms")
    assert "Check the time unit" in capsys.readouterr().err


def test_a_catalog_can_be_imported_into_another(load, tmp_path):
    rows = load("shot,event,start_ms,end_ms,state,type\n7,elm,1,2,2,\n7,H-mode,1,5,1,\n8,tearing,1,2,1,2/1")
    events.import_labels(tmp_path / "out" / "events.parquet", tmp_path / "copy", machine="mast")
    assert len(rows) == 3 and intervals(Catalog(tmp_path / "copy"), *ROW) == rows


def test_a_table_in_tokamak_si_columns(load, capsys):
    text = """shot,event,category,category_name,t_start_ms,t_end_ms,tier,method
7,confinement,0,absent,0,10,original,lab
7,confinement,2,low,10,20,original,lab
7,confinement,1,high,20,30,original,lab
7,resistive_wall_mode,1,present,0,10,derived,a
7,resistive_wall_mode,4,unassessed,10,20,derived,a
7,resistive_wall_mode,3,not_observable,20,30,derived,a
7,resistive_wall_mode,0,absent,0,30,derived,b
"""
    with pytest.raises(InputError, match=r"rwm rows of shot 7 differ in their method \(a, b\)"):
        load(text)
    assert [row[1:] for row in load(text, only="method=lab,Method=A")] == [
        ("confinement", 1, 10, 20, "L"),
        ("confinement", 1, 20, 30, "H"),
        ("rwm", 1, 0, 10, "present"),
        ("rwm", 3, 20, 30, "not observable"),
    ]
    assert "1 confinement present 'H', 1 rwm present, 1 rwm not observable" in capsys.readouterr().err


def test_the_real_two_table_files(real_data, tmp_path):
    folder, options = real_data / "mast" / "labels", {"machine": "mast", "event": "elm", "time_unit": "s"}
    events.import_labels([folder / "30421.csv", folder / "30430.csv"], tmp_path, **options)
    expected = list(pd.read_csv(folder / "elm_spans.csv").itertuples(index=False, name=None))
    assert intervals(Catalog(tmp_path), "shot", "t_start_ms", "t_end_ms", "category_name") == expected
    events.import_labels(folder / "30421.csv", tmp_path, rows="instants", **options)
    peaks = pd.read_csv(folder / "30421.csv", nrows=55).query("Valid == 1").Time
    found = intervals(Catalog(tmp_path), "t_start_ms", method="30421", state=1, iscrowd=False)
    assert [time for (time,) in found] == pytest.approx(list(1e3 * peaks))
