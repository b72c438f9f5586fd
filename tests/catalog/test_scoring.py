import numpy as np
import pandas as pd
import pytest
from catalog_support import ABSENT, BLIND, PRESENT, UNCERTAIN, labelling, new_catalog, single
from filament_tracer.flows import InputError, events
from filament_tracer.tasks.events.scoring import ShotBootstrap, auprc, auroc, match_events, recall_at
from filament_tracer.tasks.events.summaries import score_tables
from sklearn import metrics


@pytest.mark.parametrize(("decimals", "tolerance"), [(1, 1e-12), (9, 2e-3)], ids=["ties", "merged levels"])
def test_values_and_replicates_equal_scikit_learn(decimals, tolerance):
    rng = np.random.default_rng(0)
    truths = [rng.random(size) < rng.uniform(0.05, 0.4) for size in rng.integers(300, 900, 8)]
    scores = [(truth + rng.normal(size=len(truth))).round(decimals) for truth in truths]
    bootstrap = ShotBootstrap(8, draws=3)
    estimates = bootstrap.of_ranking([auroc, auprc, recall_at(0.05)], truths, scores)

    def expected(copies):
        shots = np.repeat(np.arange(8), copies)
        pair = [np.concatenate([parts[shot] for shot in shots]) for parts in (truths, scores)]
        false, true, _ = metrics.roc_curve(*pair, drop_intermediate=False)
        return [
            metrics.roc_auc_score(*pair),
            metrics.average_precision_score(*pair),
            true[false <= 0.05].max(),
        ]

    assert [estimate.value for estimate in estimates] == pytest.approx(expected(1), abs=1e-12)
    for draw, copies in enumerate(bootstrap.weights.astype(int)):
        assert [e.replicates[draw] for e in estimates] == pytest.approx(expected(copies), abs=tolerance)


def test_events_pair_one_to_one_nearest_first():
    assert match_events(np.array([10.0, 20]), np.array([8.5, 10.5, 23]), 2).tolist() == [False, True, False]


def scored(tmp_path, truth, called, event="elm", shots=1, **options):
    catalog = new_catalog(tmp_path, range(shots))
    catalog.save_reviews([labelling(shot, event, *truth) for shot in range(shots)], "a")
    catalog.replace("rule", "rule", [labelling(shot, event, *called) for shot in range(shots)])
    return events.score(tmp_path, **options)


def row(table, source="rule", uncertain="left out"):
    return table[(table.source == source) & (table.uncertain == uncertain)].iloc[0]


def test_bins_worked_by_hand(tmp_path):
    # bin       0 1 2 3 4 5 6 7 8 9
    # reference a a P P P U N a a -
    # rule      a P P P U P P a a P
    truth = [(ABSENT, 0, 25), (PRESENT, 25, 50), (UNCERTAIN, 50, 60), (BLIND, 60, 70), (ABSENT, 70, 90)]
    called = [(ABSENT, 0, 19), (PRESENT, 19, 40), (UNCERTAIN, 40, 50), (PRESENT, 50, 70), (ABSENT, 70, 90)]
    table = scored(tmp_path, truth, [*called, (PRESENT, 90, 140)])
    counts = ["tp", "fp", "fn", "tn"]
    assert row(table)[counts].tolist() == [2, 1, 1, 3]
    assert row(table, uncertain="as absent")[counts].tolist() == [2, 2, 1, 3]
    assert row(table)[["f1", "coverage", "auroc"]].tolist() == pytest.approx([4 / 6, 6 / 7, 10 / 12])
    assert row(table, "always present").f1 == pytest.approx(6 / 10)
    assert row(table).f1_minus_always == pytest.approx(4 / 6 - 6 / 10)
    assert row(table).event_f1 == 1  # the onsets at 50 and 90 ms are where the reference cannot say
    assert np.isnan(row(table).f1_low) and not row(table).circular
    assert len(list(score_tables(table))) == 2
    assert pd.read_csv(tmp_path / "event_scores.csv").f1.tolist() == pytest.approx(table.f1.tolist())


def test_single_events_and_uncounted_crowds(tmp_path):
    truth = [
        (ABSENT, 0, 100),
        (PRESENT, 10, 30, "", True),
        single(12),
        single(20),
        single(28),
        (PRESENT, 60, 80, "", True),
    ]
    # Two hits, a miss, strays inside a counted crowd and in absent time, and one excused at 70 ms.
    table = scored(tmp_path, truth, [single(time) for time in (12.5, 21, 24, 45, 70)])
    assert (row(table).event_kind, row(table).event_f1) == ("single events", pytest.approx(4 / 7))


def test_one_long_mode_is_matched_by_its_onset_and_window_edges_are_not_onsets(tmp_path):
    truth = [(ABSENT, 0, 100), (PRESENT, 0, 20), (PRESENT, 50, 80)]
    assert row(scored(tmp_path, truth, [(PRESENT, 58, 80, "", False)], "rwm")).event_f1 == 1


def test_each_regime_is_scored_against_the_rest(tmp_path):
    truth = [(PRESENT, 0, 50, "L"), (PRESENT, 50, 100, "H")]
    called = [(PRESENT, 0, 70, "L"), (PRESENT, 70, 70, "L-H", False), (PRESENT, 70, 100, "H")]
    table = scored(tmp_path, truth, called, "confinement")
    assert [row(table[table.regime == name]).f1 for name in "LH"] == pytest.approx([10 / 12, 6 / 8])


def test_unmarked_time_is_not_absent_unless_asked(tmp_path):
    table = scored(tmp_path, [(PRESENT, 20, 40)], [(PRESENT, 30, 70)])
    assert (
        row(table).recall == 0.5 and np.isnan(row(table).f1) and "only recall" in table.attrs["warnings"][0]
    )
    assert row(events.score(tmp_path, unmarked="absent")).f1 == pytest.approx(2 / 6)


def test_differences_are_paired(tmp_path):
    catalog, ends = new_catalog(tmp_path, range(12)), np.tile([10, 30, 50], 4)
    catalog.save_reviews([labelling(s, "ae", (PRESENT, 0, 60), (ABSENT, 60, 100)) for s in range(12)], "a")
    catalog.replace("rule", "rule", [labelling(s, "ae", (PRESENT, 0, end)) for s, end in enumerate(ends)])
    catalog.replace(
        "model", "model", [labelling(s, "ae", (PRESENT, 0, end + 10)) for s, end in enumerate(ends)]
    )
    table = events.score(tmp_path)
    assert row(table, "model").f1_low < row(table).f1_high and row(table, "model").f1_minus_rule_low > 0.1


def test_intervals_stay_within_what_a_score_can_be(tmp_path):
    catalog = new_catalog(tmp_path, range(5))
    catalog.save_reviews([labelling(s, "ae", (PRESENT, 0, 60), (ABSENT, 60, 100)) for s in range(5)], "a")
    catalog.replace("rule", "rule", [labelling(s, "ae", (PRESENT, 0, 60 if s else 10)) for s in range(5)])
    found = row(events.score(tmp_path))
    assert found.recall_low < found.recall < found.recall_high == found.f1_high == found.auprc_high == 1


def test_circular_scores_are_flagged_and_no_tier_stands_in(tmp_path):
    catalog, rows = new_catalog(tmp_path, [1, 2]), [(PRESENT, 0, 50), (ABSENT, 50, 100)]
    catalog.replace("rule", "rule", [labelling(s, "elm", *rows, signals=["dalpha"]) for s in (1, 2)])
    catalog.replace("model", "model", [labelling(1, "elm", *rows, signals=["dalpha", "sxr"])])
    catalog.replace("other", "model", [labelling(1, "elm", *rows, signals=["sxr"])])
    with pytest.raises(InputError, match="no such labels from 'reviewed'"):
        events.score(tmp_path)
    table = events.score(tmp_path, reference="rule")
    assert [row(table, name).circular for name in ("model", "other")] == [True, False]
    assert set(table.shots) == {1} and "1 shots of the reference are left out" in table.attrs["warnings"][0]


@pytest.mark.parametrize(
    ("tier", "signals", "circular"),
    [
        ("original", [], False),
        ("derived", [], True),
        ("original", ["dalpha"], True),
        ("derived", ["sxr"], False),
    ],
)
def test_an_imported_reference_may_be_circular_too(tmp_path, tier, signals, circular):
    catalog = new_catalog(tmp_path / "out", [1])
    catalog.replace("rule", "rule", [labelling(1, "elm", (PRESENT, 0, 40), signals=["dalpha"])])
    (tmp_path / "theirs.csv").write_text(f"shot,start_ms,end_ms,tier\n1,0,50,{tier}")
    events.import_labels(tmp_path / "theirs.csv", catalog.folder, event="elm", derived_from=signals)
    assert row(events.score(catalog.folder, reference="theirs", unmarked="absent")).circular == circular


@pytest.mark.parametrize(("attrs", "circular"), [({"draft": "rule"}, True), ({}, False)])
def test_a_review_that_changed_nothing_is_circular(tmp_path, attrs, circular):
    truth = [(PRESENT, 0, 50, "", None, None, {"draft": "rule"}), (ABSENT, 50, 100, "", None, None, attrs)]
    assert row(scored(tmp_path, truth, [(PRESENT, 0, 50)])).circular == circular
