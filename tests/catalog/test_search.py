import numpy as np
import pytest
from catalog_support import ABSENT, BLIND, PRESENT, UNCERTAIN, labelling, new_catalog
from filament_tracer.flows import InputError, events
from filament_tracer.storage import catalog as storage
from filament_tracer.storage.labels import split_of


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    catalog = new_catalog(tmp_path_factory.mktemp("search"))
    regimes = [(PRESENT, 0, 100, "L"), (PRESENT, 100, 300, "H")]
    tearing = {
        1: [(PRESENT, 50, 150, "2/1")],
        2: [(PRESENT, 110, 290)],
        3: [(PRESENT, 110, 290)],
        4: [(UNCERTAIN, 100, 300)],
        5: [(PRESENT, 20, 60)],
    }
    rules = [labelling(shot, "tearing", *rows) for shot, rows in tearing.items()]
    rules += [labelling(shot, "confinement", *regimes) for shot in tearing]
    rules += [
        labelling(1, "elm", (ABSENT, 0, 70), (BLIND, 70, 300)),
        labelling(2, "elm", (PRESENT, 130, 200)),
    ]
    catalog.replace("rule", "rule", rules)
    catalog.replace("peak_rule", "rule", [labelling(5, "elm", (PRESENT, 0, 9))])
    catalog.replace("rule", "rule", [labelling(1, "tearing", (PRESENT, 400, 410), machine="diii-d")])
    catalog.save_reviews(
        [labelling(3, "tearing", (ABSENT, 0, 200), (PRESENT, 200, 210), (ABSENT, 210, 300))], "a"
    )
    catalog.replace_logbook("log", "mast", [(9, "=No NTMs in this H mode"), (8, "atmosphere leak, H-mode")])
    return catalog.folder


def found(folder, query, **options):
    hits = events.search(folder, query, **options).fillna({"t_start_ms": -1, "t_end_ms": -1})
    return list(hits[["shot", "evidence", "t_start_ms", "t_end_ms"]].itertuples(index=False, name=None))


def test_ranked_by_evidence_then_duration(folder):
    assert found(folder, "Tearing modes during H-mode") == [
        (2, "rule", 110, 290),
        (1, "rule", 100, 150),
        (3, "rule", 200, 210),  # the review overrules the rule, but H-mode is only the rule's
        (4, "uncertain", 100, 300),
        (9, "mention", -1, -1),
    ]
    assert found(folder, "NTM")[0] == (3, "reviewed", 200, 210)


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("tearing:2/1", [(1, 50, 150)]),
        ("tearing between 0.02 and 0.03 s", [(5, 20, 30)]),
        ("tearing after 400 ms", [(1, 400, 410)]),
        ("tearing before ELMs", [(2, 110, 290)]),
        ("tearing before L-H", [(1, 50, 150), (5, 20, 60)]),
        ("tearing before L-H within 39 ms", [(1, 50, 150)]),
        ("ELM after L-H transition within 30 ms", [(2, 130, 200)]),
        ("ELM after L-H within 29 ms", []),
        ("L-H during tearing", [(1, 100, 100)]),
        ("tearing without ELMs", [(1, 50, 70)]),
        ("tearing without H-mode", [(1, 50, 100), (5, 20, 60)]),
        ("elm", [(2, 130, 200)]),
        ("rwm", []),
    ],
)
def test_time_overlap_and_order(folder, query, expected):
    assert [(shot, *times) for shot, _, *times in found(folder, query, weakest="rule")] == expected


def test_narrowing(folder):
    assert found(folder, "elm", sources="peak_rule") == [(5, "rule", 0, 9)]
    assert found(folder, "tearing", machine="DIII-D") == [(1, "rule", 400, 410)]
    training = {shot for shot in (1, 2, 3, 4, 5, 9) if split_of("mast", shot) == "train"}
    assert {row[0] for row in found(folder, "tearing", machine="mast", split="train")} == training


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("teering", "Did you mean 'tearing'"),
        ("elm after 300", "with a unit"),
        ("elm within 5 ms", "follows an order"),
        ("elm between 5 and 2 ms", "No time is both"),
        ("elms and sawteeth", "Join phenomena with during"),
        ("elm during", "not a phenomenon"),
        ("elm " * 200, "limit"),
    ],
)
def test_bad_queries(folder, query, message):
    with pytest.raises(InputError, match=message):
        events.search(folder, query)


def test_equals_painting_every_millisecond(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_ROW_GROUP", 50)
    rng, catalog, names = np.random.default_rng(1), new_catalog(tmp_path), ("ae", "elm", "tearing")
    painted, rules, reviews = np.zeros((3, 30, 100), bool), [], []
    for event, shot in np.ndindex(3, 30):
        spans = np.sort(rng.choice(100, (4, 2), replace=False))
        for start, end in spans[:3]:
            painted[event, shot, start:end] = True
        painted[event, shot, slice(*spans[3])] = state = shot % 2
        rules.append(labelling(shot, names[event], *((PRESENT, *(span - 50)) for span in spans[:3])))
        reviews.append(labelling(shot, names[event], (state, *(spans[3] - 50))))
    catalog.replace("rule", "rule", rules)
    catalog.save_reviews(reviews, "a")
    hits = np.zeros((30, 100), int)
    for shot, _, start, end in found(tmp_path, "ae during elm with tearing"):
        hits[shot, int(start) + 50 : int(end) + 50] += 1
    assert hits.any() and (hits == painted.all(axis=0)).all()


def test_the_command_shows_a_mention_as_a_mention(folder, command):
    shown = command("events", "search", folder, "tearing", "during", "H-mode").stdout
    assert "110.0–290.0" in shown and "not an event" in shown
    assert "mast,9,mention,,,'=No NTMs" in command("events", "search", folder, "tearing", "--csv").stdout


def test_a_logbook_alone_can_be_searched(tmp_path):
    (tmp_path / "log.csv").write_text('Shot;Comment\n7;"big sawteeth; then\n2 ELMs"\n8;quiet\n')
    events.import_labels(tmp_path / "log.csv", tmp_path / "out", machine="mast", logbook=True)
    assert found(tmp_path / "out", "sawtooth before elm") == [(7, "mention", -1, -1)]
