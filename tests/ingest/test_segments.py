"""Restart segments are joined on time."""

import pytest
from filament_tracer import flows
from filament_tracer.flows import InputError
from ingest_support import RANKS, SQUASHED, assert_holds, encoded, mentions


@pytest.fixture
def segments(tmp_path):
    return lambda *cases: [case.write(tmp_path / name) for name, case in zip("abc", cases, strict=False)]


@pytest.mark.parametrize(
    ("second", "joined", "said"),
    [
        ((2, 3, 4), range(5), "Dropped 1 repeated frame"),
        ((4, 5, 6), (0, 1, 2, 4, 5, 6), "Frames are missing (1 after"),
        ((0, 1, 2, 3), range(4), "Dropped 3 repeated frames"),
        ((5,), (0, 1, 2, 5), "Frames are missing (2 after"),
    ],
)
def test_repeats_are_dropped_and_gaps_are_holes(ingest, segments, second, joined, said):
    later, earlier = segments(SQUASHED.but(frames=second), RANKS.but(frames=range(3), ranks=(1, 2)))
    corpus = ingest(later, earlier, chunk_frames=2)
    assert_holds(corpus, RANKS.but(frames=joined))
    assert list(corpus.frames) == list(joined) and mentions(corpus, said)
    assert corpus.cadence == pytest.approx(RANKS.time[1], rel=1e-12, abs=0)
    assert not mentions(corpus, "At the join")
    assert flows.inspect([earlier, later])["frames"] == len(joined)


def test_one_differing_cell_in_an_overlap_is_refused_naming_both(ingest, segments):
    def values(name, t, x, y, z):
        return encoded(name, t, x, y, z) + 0.01 * ((x == 1) & (y == 6) & (z == 0))

    runs = segments(SQUASHED.but(frames=range(3)), SQUASHED.but(frames=range(2, 5), values=values))
    with pytest.raises(InputError, match=r"a/BOUT.dmp.nc and .*b/BOUT.dmp.nc both hold the frame at 1.04"):
        ingest(*runs)


def test_a_restart_may_solve_phi_anew_and_may_mend_a_half_written_frame(ingest, segments):
    def killed(name, t, *cell):
        return encoded(name, t, *cell) + (t == 2) * 1e300 * (name == "Ne")

    def restarted(name, t, *cell):
        return encoded(name, t, *cell) + (t == 2) * 0.01 * (name == "phi")

    case = SQUASHED.but(fields=("Ne", "phi"))
    runs = segments(case.but(frames=range(3), values=killed), case.but(frames=range(2, 6), values=restarted))
    assert_holds(ingest(*runs), case)


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (SQUASHED.but(frames=(6, 8, 10)), "has a frame every .*, but .* every"),
        (SQUASHED.but(frames=(6.5, 7.5)), "fall between"),
        (SQUASHED.but(frames=(6, 7), nz=8), "differ in nz"),
        (SQUASHED.but(frames=(6, 7), change_grid=lambda p: p | {"zShift": 1.02 * p["zShift"]}), "in zShift"),
        (SQUASHED.but(frames=(6, 7), options="[i]\nAA = 1\n"), "differ in ion mass"),
    ],
)
def test_segments_that_do_not_belong_together_are_refused_naming_both(ingest, segments, second, message):
    with pytest.raises(InputError, match=message) as refusal:
        ingest(*segments(SQUASHED, second))
    assert "a/BOUT.dmp.nc" in str(refusal.value) and "b/BOUT.dmp.nc" in str(refusal.value)


def test_changed_settings_and_a_step_in_the_mean_are_reported(ingest, segments):
    def raised(name, *cell):
        return encoded(name, *cell) + 5 * (name == "Te")

    first = SQUASHED.but(options="[Pe]\nsource = 1\n[solver]\nnout = 6\n")
    second = SQUASHED.but(
        options="[Pe]\nsource = 2\n[solver]\nnout = 9\n", frames=range(6, 12), values=raised
    )
    corpus = ingest(*segments(first, second))
    assert mentions(corpus, "join of a and b", "settings change: pe:source: 1 → 2.")
    assert mentions(corpus, "join of a and b", "steps: Te from") and not mentions(corpus, "Ne from")


def test_a_segment_borrows_the_grid_and_options_and_only_shared_fields_stay(ingest, segments):
    first, second = segments(SQUASHED.but(frames=range(3)), SQUASHED.but(frames=range(3, 6), fields=("Ne",)))
    (second / "grid.nc").unlink(), (second / "BOUT.inp").unlink()
    corpus = ingest(first, second)
    assert corpus.fields == ("Ne",) and mentions(corpus, "Te: left out")
    assert_holds(corpus, SQUASHED, ["Ne"])


def test_time_that_steps_back_within_a_file_keeps_the_later_frames(ingest):
    corpus = ingest(SQUASHED.but(frames=(0, 1, 2, 2, 3, 4, 3, 4, 5)))
    assert_holds(corpus, SQUASHED)
    assert mentions(corpus, "3 superseded frames")


@pytest.mark.parametrize("frames", [(0, 1, 2, 3, 5, 7, 9), (0, 1.5, 3, 5, 7, 9), (0, 0.3, 3, 5, 7, 9)])
def test_a_change_of_cadence_within_a_file_needs_a_window(ingest, frames):
    with pytest.raises(InputError, match=r"cadence of .* changes .*--time-window"):
        ingest(SQUASHED.but(frames=frames))
    corpus = ingest(SQUASHED.but(frames=frames), time_window="1.5:")
    assert_holds(corpus, SQUASHED.but(frames=(3, 5, 7, 9)))
    assert list(corpus.frames) == [0, 1, 2, 3]
