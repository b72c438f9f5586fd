"""The protocol, the ledger and the rules, none of which needs torch."""

import codecs
import hashlib
import shutil

import numpy as np
import pytest
import yaml
from filament_tracer.flows import InputError, pilot
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.storage.reservation import reserve
from filament_tracer.tasks.neural import requirement
from filament_tracer.tasks.neural.ledger import frame_marks, record_scoring, uses_of
from filament_tracer.tasks.neural.pilot.budget import AbandonedError, Allowance, Clock
from filament_tracer.tasks.neural.pilot.decision import (
    difference_bands,
    has_converged,
    late_improvement,
    outcome,
)
from filament_tracer.tasks.neural.pilot.settings import PilotSettings
from neural_support import planted_corpus


@pytest.fixture
def corpus(tmp_path, monkeypatch):
    monkeypatch.setenv("FILAMENT_TRACER_LEDGER", str(tmp_path / "ledger"))
    monkeypatch.setattr(requirement, "find_spec", lambda name: True)
    return planted_corpus(tmp_path / "shot.zarr")


@pytest.fixture
def out(tmp_path, corpus):
    return pilot.register(corpus, tmp_path / "out").parent


def rewrite(corpus, **options):
    shutil.rmtree(corpus)
    planted_corpus(corpus, **options)


def test_the_protocol_holds_the_studys_defaults_and_its_hash(out):
    content = (out / "protocol.yaml").read_bytes()
    assert (out / "protocol.sha256").read_text() == f"{hashlib.sha256(content).hexdigest()}  protocol.yaml\n"
    protocol = yaml.safe_load(content)
    settings, (run,) = protocol["settings"], protocol["runs"]
    assert [settings[key] for key in ("budget", "epochs", "blocks", "draws")] == ["4h", 400, 20, 300]
    assert (run["inputs"], run["targets"]) == (["Ne", "Te"], ["inner_Ne", "inner_Te", "outer_Ne", "outer_Te"])
    assert (run["training_frames"], run["dropped_frames"], run["held_out_frames"]) == (130, 30, 40)
    assert run["held_out_time_range"] == pytest.approx([1e-3 + 160 * 2e-6, 1e-3 + 199 * 2e-6])


@pytest.mark.parametrize("rehash", [False, True])
def test_an_edited_protocol_is_refused_even_with_a_new_hash(out, rehash):
    edited = (out / "protocol.yaml").read_bytes().replace(b"draws: 300", b"draws: 301")
    (out / "protocol.yaml").write_bytes(edited)
    if rehash:
        (out / "protocol.sha256").write_text(hashlib.sha256(edited).hexdigest())
    with pytest.raises(InputError, match="not the protocol that was registered"):
        pilot.run(out)


def test_saving_the_protocol_on_windows_is_no_edit(out):
    before, path = pilot.check(out), out / "protocol.yaml"
    path.write_bytes(codecs.BOM_UTF8 + path.read_bytes().replace(b"\n", b"\r\n"))
    assert pilot.check(out) == before


@pytest.mark.parametrize(("frame", "y"), [(3, 2), (190, 0)])
def test_changed_data_are_refused(corpus, out, frame, y):
    rewrite(corpus, edit=lambda fields: fields["Te"][frame, -1, y].fill(1))
    with pytest.raises(InputError, match="from 1000 to 1398 µs have changed"):
        pilot.run(out)


def test_a_run_may_grow_and_move_but_not_shrink(corpus, out, tmp_path):
    rewrite(corpus, frames=260)
    (moved := tmp_path / "moved").mkdir()
    out, corpus = (path.rename(moved / path.name) for path in (out, corpus))
    assert pilot.check(out)[1][0].held_out_frames == 40
    rewrite(corpus, frames=199)
    with pytest.raises(InputError, match="have changed"):
        pilot.check(out)


def test_registering_anew_keeps_the_earlier_protocol_and_shows_in_the_ledger(corpus, out):
    first = (out / "protocol.yaml").read_bytes()
    pilot.register(corpus, out)
    pilot.register(corpus, out, seed=1)
    assert [path.read_bytes() for path in out.glob("pilot/*/superseded-1/protocol.yaml")] == [first]
    uses = uses_of(frame_marks(open_corpus(corpus), (1.39e-3, 1.4e-3)), [])
    assert ["seeds 0" in use.what for use in uses] == [True, False]


def test_the_ledger_knows_frames_by_content(corpus, tmp_path):
    late = (1.3e-3, 1.398e-3)
    record_scoring(open_corpus(corpus), tmp_path / "atlas", late, "atlas")
    grown = open_corpus(planted_corpus(tmp_path / "renamed.zarr", frames=300))
    other = open_corpus(planted_corpus(tmp_path / "other.zarr", seed=1))
    assert [use.what for use in uses_of(frame_marks(grown, (1.398e-3, 1.5e-3)), [])] == ["atlas"]
    assert not uses_of(frame_marks(grown, (1.4e-3, 1.5e-3)), [])
    assert not uses_of(frame_marks(other, late), [])


def test_a_reserved_shot_is_refused(corpus, out):
    reserve(corpus.parent)
    for attempt in (lambda: pilot.register(corpus, out), lambda: pilot.run(out)):
        with pytest.raises(InputError, match="is reserved"):
            attempt()


def test_without_torch_there_is_one_clear_error(out, monkeypatch):
    monkeypatch.setattr(requirement, "find_spec", lambda name: None)
    with pytest.raises(InputError, match=r"The pilot needs PyTorch.*\[torch\]"):
        pilot.run(out)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"budget": "90"}, "not a clear duration"),
        ({"budget": "10:00"}, "not a clear duration"),
        ({"budget": "2s"}, "between 10 s and 30 days"),
        ({"models": "gaot"}, "no challenger 'gaot'"),
        ({"inputs": "Ne,phi"}, "has no phi"),
        ({"frames": ":60"}, "too few"),
    ],
)
def test_bad_options_are_refused_before_any_output(corpus, tmp_path, options, message):
    with pytest.raises(InputError, match=message):
        pilot.register(corpus, tmp_path / "refused", **options)
    assert not (tmp_path / "refused").exists()


@pytest.mark.parametrize(
    "budget", ["1.5h", "1h30m", "90 min", "1 Hour 30 Minutes", "01:30:00", "0-1:30:00", 5400]
)
def test_budgets_as_people_type_them(budget):
    assert PilotSettings.parse(budget=budget).seconds == 5400


@pytest.mark.parametrize(
    ("edges", "blocks", "converged", "expected"),
    [
        ([0.01, 0.02], (5, 5), False, "wins"),
        ([0.01, -0.02], (5, 5), True, "does not win"),
        ([1e-8, 1e-8], (5, 5), True, "does not win"),
        ([0.01, -0.02], (5, 5), False, "inconclusive"),
        ([0.01, 0.02], (5, 4), True, "inconclusive"),
        ([np.nan, 0.02], (5, 5), True, "inconclusive"),
    ],
)
def test_the_decision_rule(edges, blocks, converged, expected):
    assert outcome(np.array(edges), blocks, converged)[0] == expected


def test_the_convergence_test():
    gain = late_improvement(np.array([0, 0.4, 0.7, 0.9, 1]), np.array([1, 0.5, 0.6, 0.45, 0.7]))
    assert gain == pytest.approx(0.1)
    cases = [(300, 1, 0.009), (299, 1, 0.009), (300, 0.5, 0.009), (300, 1, gain)]
    assert [has_converged(*case, PilotSettings()) for case in cases] == [True, False, False, False]


def test_bands_of_equally_good_models_cover_zero_at_their_levels():
    rng, settings = np.random.default_rng(0), PilotSettings(draws=1000)

    def band():
        y = rng.normal(size=(100, 4, 10))
        p = y + rng.normal(size=(3, *y.shape))
        moments = np.stack(np.broadcast_arrays(y * y, p * p, y * p, y, p, 1), axis=-1).sum(axis=-2)
        return difference_bands(moments[1:], moments[0], 0.6, settings)

    bands = np.stack([band() for _ in range(200)])
    covered = (bands[:, :, 0] < 0) & (bands[:, :, 1] > 0)
    assert covered[:, 0].mean() == pytest.approx(0.68, abs=0.05)
    assert covered[:, 1].all(axis=-1).mean() == pytest.approx(0.95, abs=0.04)


def test_a_job_leaves_waiting_jobs_their_share_and_stops_without_its_driver(tmp_path):
    Clock(spent=300, attempt=2, running=True, reserved=100, rounds_waiting=2).write(tmp_path)
    assert Allowance(tmp_path, 1000, 2).seconds_left(0) == 200
    assert Allowance(tmp_path, 1000, 2).seconds_left(0.5) == 120
    with pytest.raises(AbandonedError):
        Allowance(tmp_path, 1000, 1).seconds_left(0)
