from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from filament_tracer.storage.errors import InputError
from filament_tracer.storage.shots import signals
from filament_tracer.storage.shots.profile import Profile
from filament_tracer.storage.shots.shot import find_shots, number_in_name, open_shot
from shots_support import clock, noise, plasma, shot_of, write_groups

pytestmark = pytest.mark.filterwarnings("ignore::zarr.errors.ZarrUserWarning", "ignore::FutureWarning")


def write_zarr(path, version, **groups):
    for name, group in groups.items():
        group.to_zarr(path, group=name, mode="a", zarr_format=version, consolidated=False)
    return path


@pytest.mark.parametrize("version", [2, 3])
def test_todays_fair_mast_names(tmp_path, version):
    slow, fast = clock(1e3, end=0.1), clock(1e5, end=0.1)
    chords = np.array(sorted(f"XSX_HCAMU#{n}" for n in range(1, 13)), object)  # 1, 10, 11, 12, 2, ...
    level = np.array([int(name.split("#")[1]) for name in chords])[:, None]
    probes = noise(3, len(fast))
    path = write_zarr(
        tmp_path / "30000.zarr",
        version,
        summary=xr.Dataset({"ip": ("time", 6e5 * plasma(slow), {"units": "A"})}, {"time": slow}),
        spectrometer_visible=xr.Dataset(
            {
                "filter_spectrometer_dalpha_voltage": (
                    ("time", "dalpha_channel"),
                    [[1, 2, 3]] + 0 * slow[:, None],
                )
            },
            {
                "time": slow,
                "dalpha_channel": np.array(["XIM_DA/HM10/R", "XIM_DA/HM10/T", "XIM_DA/HU10/T"], object),
            },
        ),
        magnetics=xr.Dataset(
            {"b_field_pol_probe_omv_voltage": (("channel", "time_mirnov"), probes)},
            {"time": slow, "time_mirnov": fast},
        ),
        soft_x_rays=xr.Dataset(
            {"horizontal_cam_upper": (("chord", "time"), level + fast)}, {"time": fast, "chord": chords}
        ),
    )
    shot = open_shot(path, "mast")
    assert shot.number == 30000
    assert shot.raw("plasma_current").trace.max() == 6e5
    assert shot.raw("dalpha").values[:, 0].tolist() == [2, 3, 1]
    np.testing.assert_allclose(shot.raw("mirnov").values, probes, rtol=1e-6)
    np.testing.assert_array_equal(shot.raw("mirnov").time, fast)
    sxr = shot.raw("sxr")
    assert sxr.step == pytest.approx(5e-5)
    np.testing.assert_allclose(sxr.values, np.arange(1, 13)[:, None] + sxr.time, rtol=1e-6)
    assert shot.raw("core_temperature") is None


@pytest.mark.parametrize(("stated", "amperes"), [({}, 6e5), ({"units": "kA"}, 6e5), ({"units": "A"}, 600)])
def test_a_unit_in_the_file_wins_over_the_profiles(tmp_path, stated, amperes):
    time = clock(1e3)
    summary = xr.Dataset({"plasma_current": ("time", 600 * plasma(time), stated)}, {"time": time})
    shot = open_shot(write_zarr(tmp_path / "30000.zarr", 2, summary=summary), "mast")
    assert shot.raw("plasma_current").trace.max() == amperes


def test_the_diii_d_layout(tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "_BLOCK_VALUES", 1000)
    time = clock(5e4, end=0.1)
    rows = np.arange(29.0)[:, None] + time
    path = write_groups(
        tmp_path / "190000_processed.h5",
        mirnov=(time, rows),
        ece=(time, rows[:4]),
        pinj=(time, np.full((8, len(time)), 1e6)),
        co2=([0.0], np.zeros((4, 1))),
    )
    shot = open_shot(path, "diii-d")
    np.testing.assert_allclose(shot.raw("mirnov").values, rows[[15, 16, 18, 20, 21, 22]], rtol=1e-6)
    assert np.degrees(shot.raw("mirnov").angles[0]) == pytest.approx(317.4)
    ece = shot.raw("ece")
    np.testing.assert_allclose(ece.values, 1e3 * (np.arange(4)[:, None] + ece.time), atol=1e-3)
    assert (shot.raw("beam_power").values == 8e6).all()
    assert shot.raw("interferometer") is None


def test_milliseconds_are_refused_until_the_profile_says_so(tmp_path):
    time = clock(1e3)
    path = write_groups(tmp_path / "190000_processed.h5", ip=(1e3 * time, 1e6 * plasma(time)))
    with pytest.raises(InputError, match=r"190000_processed.h5.*time_unit: ms"):
        _ = open_shot(path, "diii-d").window
    in_ms = Profile.model_validate({"based_on": "diii-d", "time_unit": "ms"})
    assert open_shot(path, in_ms).window == pytest.approx((0.001, 0.999))


@pytest.mark.parametrize(
    "text",
    [
        "time,ip\n0.0,0\n0.5,600500\n1.0,0\n",
        "Shot 30000\n\nTime (ms);IP (kA)\r\n0;0\r\n500;600,5\r\n\r\n1000;0\r\n",
        "t\tIp\ns\tMA\n1\t0\n0.5\t0.6005\n0\t0\n0\t0\n",
        "time,ip,dalpha\n0,0,1\n0.25,,2\n0.5,600500,1\n0.75,,3\n1,0,1\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    (path := tmp_path / "30000.csv").write_text(text)
    current = open_shot(path, "mast").raw("plasma_current")
    assert current.time.tolist() == [0, 0.5, 1]
    assert current.trace.tolist() == pytest.approx([0, 600500, 0])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("time,ip\n0,1\n1,2\n0,3\n1,4\n", "one shot in a file"),
        ("time,ip\n0,1\n,2\n1,3\n", "line 3 has a value but no time"),
        ("time,ip (furlong)\n0,1\n1,2\n", "no known multiple of A"),
        ("time (min),ip\n0,1\n1,2\n", "s, ms or us"),
        ("when,ip\n0,1\n1,2\n", "no 'time' column"),
        ("time,other\n0,1\n1,2\n", "none of the signals"),
        ("time,ip\n" + "".join(f"{k}e-6,1\n" for k in range(9)) + "10,1\n", "stray time"),
    ],
)
def test_tables_that_could_be_misread_are_refused(tmp_path, text, message):
    (path := tmp_path / "30000.csv").write_text(text)
    with pytest.raises(InputError, match=f"30000.csv.*{message}"):
        _ = open_shot(path, "mast").window


def test_rows_missing_from_a_table_are_a_gap_and_not_a_line(tmp_path):
    time = clock(1e4)
    table = pd.DataFrame(
        {"ip": 6e5 * plasma(time), "dalpha": plasma(time) + 0.01 * noise(len(time))},
        pd.Index(time, name="time"),
    )
    table[(time < 0.4) | (time > 0.5)].to_parquet(tmp_path / "30000.parquet")
    shot = open_shot(tmp_path / "30000.parquet", "mast")
    dalpha = shot.signal("dalpha")
    np.testing.assert_array_equal(dalpha.observable, (time < 0.4) | (time > 0.5))
    np.testing.assert_allclose(dalpha.trace[dalpha.observable], table.dalpha[dalpha.observable], atol=1e-5)
    assert shot.window == pytest.approx((0, 1), abs=2e-3)


def test_the_window_is_the_longest_stretch_of_current_of_either_sign(tmp_path):
    time = clock(1e3)
    on = ((time > 0) & (time < 0.1)) | ((time > 0.2) & (time < 0.9) & (abs(time - 0.5) > 0.003))
    assert shot_of(tmp_path, ip=(time, -1e6 * on)).window == pytest.approx((0.201, 0.899))


def test_without_a_current_the_density_gives_the_window(tmp_path):
    time = clock(1e3)
    path = write_groups(tmp_path / "1.h5", density=(time, 3e19 * plasma(time) + 1e16 * noise(len(time))))
    assert open_shot(path, "diii-d").window == pytest.approx((0, 1), abs=3e-3)


def test_oversized_signals_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(signals, "MAX_VALUES", 1000)
    with pytest.raises(InputError, match="max_rate_khz"):
        shot_of(tmp_path).signal("plasma_current")


@pytest.mark.parametrize("name", ["1.h5", "1.parquet", "1.zarr/.zgroup", "1.pdf"])
def test_damaged_files_are_named(tmp_path, name):
    (path := tmp_path / name).parent.mkdir(exist_ok=True)
    path.write_bytes(b"not what it claims")
    with pytest.raises(InputError, match=Path(name).parts[0]):
        open_shot(tmp_path / Path(name).parts[0], "mast")


@pytest.mark.parametrize(
    ("name", "number"),
    [
        ("30421.zarr", 30421),
        ("7_processed.h5", 7),
        ("2024-05-01 shot 30421 v2.csv", 30421),
        ("30421-30430.csv", None),
    ],
)
def test_shot_numbers(name, number):
    assert number_in_name(Path(name)) == number


def test_folders_give_their_shots_once(tmp_path):
    for name in ("2.h5", "1.csv", "README.md", "._1.csv"):
        (tmp_path / name).touch()
    assert [path.name for path in find_shots([tmp_path, tmp_path / "1.csv"])] == ["1.csv", "2.h5"]


def test_scale_calibrates_a_signal(tmp_path):
    time, inverted = clock(1e3), {"signals": {"dalpha": {"path": "pd", "scale": -2}}}
    np.testing.assert_allclose(
        shot_of(tmp_path, inverted, pd=(time, -time)).raw("dalpha").trace, 2 * time, rtol=1e-6
    )
