"""The synthetic writer, read back by the independent readers and checked with plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest
from boutdata import collect
from filament_tracer.flows import InputError
from filament_tracer.storage.synthetic import SyntheticRun, write_run
from filament_tracer.storage.synthetic.turbulence import generate


def read(folder, name):
    return np.asarray(collect(name, path=str(folder), xguards=False, yguards=False, info=False))


def history(run, name):
    return np.stack([frame[name] for frame in generate(run)]).astype(float)


def aligned_modes(run, values):
    z_shift = run.grid.variables["zShift"][2:-2]
    n = run.zperiod * np.arange(run.nz // 2 + 1)
    phase = np.exp(1j * n * (z_shift - z_shift[:, [run.grid.y_midplane]])[..., None])
    return np.fft.rfft(values / run.profile[:, None, None] - 1) * phase


@pytest.mark.parametrize("ranks", [None, (2, 4), (4, 1)])
def test_boutdata_reads_every_decomposition_and_segment(tmp_path, ranks):
    whole = SyntheticRun(nx=8, ny=8, nz=9, frames=7, ranks=ranks)
    folder = write_run(tmp_path, replace(whole, first_frame=3, frames=3))
    np.testing.assert_array_equal(read(folder, "Ne"), history(whole, "Ne")[3:6])
    np.testing.assert_array_equal(read(folder, "t_array"), [750, 1000, 1250])


@pytest.mark.parametrize("field_sign", [1, -1])
def test_coherence_and_drift_are_as_planted(field_sign):
    run = SyntheticRun(frames=400, plate_noise=0, field_sign=field_sign)
    modes = aligned_modes(run, history(run, "Te"))[..., 1:8]
    midplane = modes[:, :, [run.grid.y_midplane]]
    coherence = (modes * midplane.conj()).mean((0, 1)) / (np.abs(midplane) ** 2).mean((0, 1))
    np.testing.assert_allclose(coherence.T, run.coherence("Te")[1:8], atol=0.1)
    step = (modes[1:] * modes[:-1].conj()).mean((0, 1, 2))
    np.testing.assert_allclose(-np.angle(step) * run.nz / (2 * np.pi * np.arange(1, 8)), run.drift, atol=0.05)


def test_the_density_pulse_arrives_after_one_sound_transit():
    run = SyntheticRun(nx=8, nz=5, frames=600)
    mean = history(run, "Ne").mean((1, 3))
    mean -= mean.mean(0)
    lag = np.correlate(mean[:, 0], mean[:, run.grid.y_midplane], "full").argmax() - (run.frames - 1)
    assert lag == pytest.approx(-run.distance[0] / run.sound_speed / run.cadence, abs=1)


def test_the_nonlinear_transfer_is_the_square_of_the_midplane():
    run = SyntheticRun(nz=81, frames=20, pulse=0, nonlinear=0.5)
    linear, nonlinear = (
        aligned_modes(run, history(replace(run, nonlinear=share), "Te")) for share in (0, 0.5)
    )
    source = np.fft.irfft(linear[:, :, run.grid.y_midplane], run.nz) / run.amplitude
    added = np.fft.irfft((nonlinear - linear)[:, :, 0], run.nz) / run.amplitude
    np.testing.assert_allclose(added, 0.5 * (source**2 - 1) / 2**0.5, atol=1e-3)


def test_a_folder_of_other_files_is_left_alone(tmp_path):
    (tmp_path / "BOUT.dmp.0.nc").write_text("a real run")
    with pytest.raises(InputError, match="holds other files"):
        write_run(tmp_path)
    assert (tmp_path / "BOUT.dmp.0.nc").read_text() == "a real run"
