import numpy as np
import pytest
from filament_tracer.flows import InputError
from filament_tracer.tasks.marfe.inputs import Cleaner, alarm_threshold, alarms
from filament_tracer.tasks.marfe.observer import STATUS, TIME
from filament_tracer.tasks.marfe.references import Reference, presence, read_truth
from filament_tracer.tasks.marfe.scores import Scorer
from marfe_support import camera
from sklearn.metrics import average_precision_score, roc_auc_score

RAW = Cleaner(camera(), None)
MS = np.arange(200)
STEP = np.where(MS >= 100, 0.1, 0.0)


def shot():
    table = np.zeros((len(MS), STATUS + 1))
    table[:, TIME] = MS / 1e3
    return table


def test_worsening_covers_the_horizon_before_a_rise():
    target = RAW.worsening(STEP, 40, 0.02)
    # The trailing median of five passes the step at 102.
    assert np.flatnonzero(target == 1).tolist() == list(range(62, 102))
    assert np.flatnonzero(np.isnan(target)).tolist() == list(range(180, 200))


def test_a_blip_is_no_worsening_and_a_blind_horizon_is_no_answer():
    area = np.where((MS == 50) | (MS == 51), 0.3, 0.0)
    area[120:150] = np.nan
    target = RAW.worsening(area, 40, 0.02)
    assert np.nanmax(target) == 0
    assert np.flatnonzero(np.isnan(target[:180])).tolist() == list(range(100, 150))


def test_an_alarm_takes_three_forecasts_over_the_threshold():
    assert np.flatnonzero(alarms(np.array([1, 1, 0.5, 1, 1, 1, 1, 0]), 0.5)).tolist() == [5, 6]
    assert alarm_threshold(np.arange(200.0), 0.01) == 197


def test_scores_of_planted_alarms():
    noise = np.random.default_rng(0).random((6, 200)) / 2
    forecast = dict(enumerate(noise))
    forecast[0][70:110] += 0.5  # confirmed at 72: 30 ms before the onset at 102
    forecast[1][104:110] += 0.5  # too late
    forecast[2][:10] += 0.5  # too early
    forecast[3][[10, 11, 12, 50, 51, 52, 90]] += 0.5  # two alarms in a quiet shot
    areas = {number: STEP * (number < 3) for number in range(6)}
    scores = {"forecast": forecast, "constant": dict.fromkeys(forecast, np.zeros(200))}
    scorer = Scorer(
        {number: shot() for number in areas}, scores, dict.fromkeys(scores, 0.5), RAW, 40, 0.02, 0
    )
    result = scorer.dataset({"true": Reference(areas, independent=True)}).sel(reference="true", bound="value")
    ours = result["score"].sel(model="forecast").to_series()
    truth = np.array([(MS >= 62) & (MS < 102) & (number < 3) for number in areas])[:, :180].ravel()
    assert ours["auroc"] == pytest.approx(roc_auc_score(truth, noise[:, :180].ravel()))
    assert ours["auprc"] == pytest.approx(average_precision_score(truth, noise[:, :180].ravel()))
    assert ours[["warning_ms", "onsets_warned", "false_alarms"]].tolist() == pytest.approx([10, 1 / 3, 2 / 3])
    assert result["lead"].sel(model="constant", metric="auroc").item() == pytest.approx(ours["auroc"] - 0.5)
    assert result["label_error"].sel(labels="first").item() == 0.25


def test_truth_is_held_until_its_next_value_is_due(tmp_path):
    (path := tmp_path / "truth.csv").write_text(
        "Shot;Time (s);Area (%)\n7;0,004;20\n7;0,002;0\n7;0,006;30\n8;0;0\n"
    )
    truth = read_truth(path, {7: shot(), 9: shot()})
    assert list(truth) == [7]
    np.testing.assert_allclose(truth[7][:9], [np.nan, np.nan, 0, 0, 0.2, 0.2, 0.3, 0.3, np.nan])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("shot,time,area\n7,1,0\n7,2,0\n", "time_ms or time_s"),
        ("shot,time_ms,area\n7,1,0\n7,2,35\n", "line 3"),
        ("shot,time_ms,area\n7,1,0\n7,1,0.5\n", "second area"),
        ("shot,time_ms,area\n8,1,0\n8,2,0\n", "none of the scored shots"),
        ("shot,time_ms,area\n7,1,\n7,2,\n", "none of the scored shots"),
    ],
)
def test_doubtful_truth_is_refused(tmp_path, text, message):
    (path := tmp_path / "truth.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        read_truth(path, {7: shot()})


def test_catalog_intervals_are_half_open_and_unassessed_time_is_unknown():
    rows = [
        {"state": state, "t_start_ms": a, "t_end_ms": b} for state, a, b in ((1, 2, 4), (0, 1, 6), (2, 5, 6))
    ]
    np.testing.assert_array_equal(presence(rows, MS[:7] / 1e3), [np.nan, 0, 1, 1, 0, np.nan, np.nan])
