import numpy as np
import pytest
from filament_tracer.flows import InputError
from filament_tracer.tasks.marfe.image import Status
from filament_tracer.tasks.marfe.observer import AREAS, GREENWALD, STATUS, Cycle, Observer, observe
from filament_tracer.tasks.marfe.synthetic import synthetic_shot
from marfe_support import camera, frame, signals


def statuses(cycles, **changes):
    return [Status(code) for code in observe(cycles, camera(**changes))[:, STATUS]]


def test_greenwald_fraction_is_one_at_the_limit_for_either_sign_of_current():
    limit = signals(0, current=-1e6, minor_radius=0.5, density=1.27324e20)
    assert Observer(camera()).step(0, frame(), limit)[GREENWALD] == pytest.approx(1, 1e-5)
    assert Observer(camera(minor_radius_m=1)).step(0, frame(), limit)[GREENWALD] == pytest.approx(4, 1e-5)


def test_one_dropped_or_repeated_frame_is_not_observable_and_keeps_the_last_areas():
    band = frame(slice(8, 18))
    frames = [band, None, frame(), again := frame(), again, again, None, frame()]
    cycles = [Cycle(ms / 1e3, image, signals(ms / 1e3)) for ms, image in enumerate(frames)]
    seen, dropped, repeated = Status.OBSERVED, Status.DROPPED_FRAME, Status.REPEATED_FRAME
    assert statuses(cycles) == [seen, dropped, seen, seen, repeated, repeated, dropped, seen]
    assert observe(cycles, camera())[1, AREAS].tolist() == [0.5, 0, 0]


@pytest.mark.parametrize("between", [lambda image: None, lambda image: image])
def test_a_slower_camera_is_held_until_its_next_frame_is_due(between):
    first = frame()
    frames = [first, between(first), between(first), frame()]
    cycles = [Cycle(ms / 1e3, image, signals(ms / 1e3)) for ms, image in enumerate(frames)]
    assert [status == Status.OBSERVED for status in statuses(cycles, frame_rate_hz=500)] == [
        True,
        True,
        False,
        True,
    ]


@pytest.mark.parametrize(
    ("value", "first_stale"), [(None, 22), (np.nan, 22), (0.0, 22), (-5.0, 22), (700.0, 41)]
)
def test_a_missing_failed_or_stuck_signal_goes_stale(value, first_stale):
    times = np.arange(50) / 1e3
    cycles = [Cycle(t, frame(), signals(t, **({"temperature": value} if t >= 0.01 else {}))) for t in times]
    assert statuses(cycles) == [Status.OBSERVED] * first_stale + [Status.STALE_SIGNAL] * (50 - first_stale)


def test_an_old_sample_does_not_become_fresh_by_being_passed_again():
    cycles = [Cycle(ms / 1e3, frame(), signals(0)) for ms in range(15)]
    assert statuses(cycles)[12:] == [Status.OBSERVED, Status.STALE_SIGNAL, Status.STALE_SIGNAL]


def test_no_current_means_no_plasma():
    assert statuses([Cycle(0, frame(), signals(0, current=0.0))]) == [Status.NO_PLASMA]


@pytest.mark.parametrize(
    ("given", "message"),
    [({"density": 3e19}, "time measured"), ({"ne": (0, 1)}, "any of"), (signals(5), "dated after")],
)
def test_misgiven_signals_are_refused(given, message):
    with pytest.raises(InputError, match=message):
        Observer(camera()).step(0, frame(), given)


def test_planted_flashes_and_dropped_frames_are_exactly_the_unobservable_frames():
    for index in range(4):
        shot = synthetic_shot(7, index)
        status = observe(shot.cycles(), camera())[:, STATUS]
        judged = ~np.isin(status, [Status.STALE_SIGNAL, Status.NO_PLASMA]) & (shot.time > 0.002)
        assert shot.dropped.any() or shot.flash.any()
        np.testing.assert_array_equal(
            (status != Status.OBSERVED)[judged], (shot.flash | shot.dropped)[judged]
        )
