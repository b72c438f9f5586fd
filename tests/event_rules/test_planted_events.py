"""Every rule against synthetic shots, on seeds that were not used while writing it."""

import numpy as np
import pytest
from filament_tracer.storage.labels import State
from filament_tracer.storage.shots.shot import open_shot
from filament_tracer.tasks.events.rules.registry import Rules
from filament_tracer.tasks.events.settings import PHENOMENA
from filament_tracer.tasks.events.synthetic.shots import write_shot
from shots_support import singles, states_at

TIMES = np.arange(15.5, 1940)


@pytest.fixture(scope="module")
def labelled(tmp_path_factory):
    """For each shot: what was planted, and the rules' labels by phenomenon."""
    results = []
    for number in range(500, 512):
        planted = write_shot(tmp_path_factory.getbasetemp(), number)
        shot = open_shot(planted.path, "synthetic")
        rules = Rules(shot)
        results.append((planted, {event: rules.label(event).labels for event in PHENOMENA}))
        assert shot.synthetic and not shot.faults
        planted.path.unlink()
    return results


@pytest.mark.parametrize("event", PHENOMENA)
def test_planted_events_are_recovered(labelled, event):
    truth = (
        np.array([states_at(planted.truth(event).labels, TIMES) for planted, _ in labelled]) == State.PRESENT
    )
    found = np.array([states_at(labels[event], TIMES) for _, labels in labelled]) == State.PRESENT
    assert 3 <= truth.any(axis=1).sum() < len(labelled)
    assert 2 * (truth & found).sum() / (truth.sum() + found.sum()) > 0.9
    assert not found[~truth.any(axis=1)].any()


@pytest.mark.parametrize(
    ("lookalike", "event"),
    [
        ("gas puff", "elm"),
        ("dust", "elm"),
        ("gas valve closing", "confinement"),
        ("collapses without inversion", "sawtooth"),
        ("fishbones", "tearing"),
        ("n = 3 line", "tearing"),
        ("pickup", "tearing"),
        ("pickup", "ae"),
        ("error field at low beta", "rwm"),
        ("slow error field", "rwm"),
        ("bright X-point over an attached plate", "detachment"),
    ],
)
def test_lookalikes_are_never_present(labelled, lookalike, event):
    checked = 0
    for planted, labels in labelled:
        if span := planted.plan.lookalikes.get(lookalike):
            during = TIMES[(1e3 * span[0] <= TIMES) & (1e3 * span[1] > TIMES)]
            truth = states_at(planted.truth(event).labels, during + np.array([[-20], [0], [20]]))
            clear = during[(truth == State.ABSENT).all(axis=0)]
            assert State.PRESENT not in states_at(labels[event], clear)
            checked += len(clear)
    assert checked > 100


@pytest.mark.parametrize(("event", "recall"), [("elm", 0.98), ("sawtooth", 0.85), ("confinement", 1)])
def test_single_events_are_timed_within_a_millisecond(labelled, event, recall):
    hits = planted_count = found_count = 0
    for planted, labels in labelled:
        truth, found = np.array(singles(planted.truth(event).labels)), np.array(singles(labels[event]))
        hits += (np.abs(truth[:, None] - found) <= 1).any(axis=1).sum()
        planted_count, found_count = planted_count + len(truth), found_count + len(found)
    assert hits >= recall * planted_count > 0 and hits >= 0.98 * found_count


def test_tearing_modes_get_their_n_field_and_locking(labelled):
    modes = [
        (planted.plan.tearing, labels["tearing"]) for planted, labels in labelled if planted.plan.tearing
    ]
    assert {mode.n for mode, _ in modes} == {1, 2} and any(mode.locks for mode, _ in modes)
    for mode, labels in modes:
        present = {row.category: row.attrs for row in labels if row.state == State.PRESENT}
        assert present["tearing mode"]["n"] == mode.n
        assert present["tearing mode"]["peak_gauss"] == pytest.approx(mode.gauss, rel=0.1)
        assert ("locked mode" in present) == mode.locks


def test_labels_cover_the_plasma_without_overlap(labelled):
    for _, labels in labelled:
        for rows in labels.values():
            assert (states_at(rows, TIMES) >= 0).all()
            edges = np.ravel([(row.t_start_ms, row.t_end_ms) for row in rows if row.iscrowd is not False])
            assert (np.diff(edges) >= 0).all()
