from itertools import pairwise

import numpy as np
import pytest
from filament_tracer import flows
from filament_tracer.storage.corpus.reader import open_corpus
from filament_tracer.tasks.report.torus.still import draw_still
from filament_tracer.tasks.report.torus.volume import read_volume, why_no_torus
from report_support import FRAMES, WEDGE, filament, filament_corpus


@pytest.mark.parametrize("sign", [1, -1])
@pytest.mark.parametrize("stored_aligned", [False, True])
def test_a_filament_is_the_same_all_along_its_field_lines(tmp_path, stored_aligned, sign):
    corpus = filament_corpus(tmp_path / "corpus.zarr", stored_aligned=stored_aligned, sign=sign)
    volume, grid = read_volume(corpus), corpus.geometry
    values = volume.values["δNe"]
    frame = np.arange(FRAMES)[-len(values) :].reshape(-1, 1, 1)
    alpha = np.arange(values.shape[-1]) * WEDGE / values.shape[-1]
    expected = np.sqrt(2) * filament(alpha, frame[..., None])
    np.testing.assert_allclose(values, np.broadcast_to(expected, values.shape), atol=1e-4)

    twist = grid.zShift - grid.zShift[:, [grid.y_midplane]]
    np.testing.assert_allclose(volume.nodes[2], twist[grid.sol].T)
    np.testing.assert_allclose(volume.cuts["δNe"], np.sqrt(2) * filament(-twist, frame), atol=1e-4)
    assert not volume.values["δφ"].any()


def test_real_filaments_continue_from_plane_to_plane(tmp_path, workers):
    """Nothing in the example's input is field-aligned, so only the true map can make neighbours agree."""
    corpus = open_corpus(flows.ingest(flows.EXAMPLE, tmp_path / "c.zarr", fields=["Te"], cluster=workers))

    def likeness(planes):
        return np.array([np.corrcoef(a.ravel(), b.ravel())[0, 1] for a, b in pairwise(planes)])

    along_the_field = likeness(read_volume(corpus).values["δTe"].swapaxes(0, 1))
    stored = np.array([corpus.read("Te", y, rows=corpus.geometry.sol) for y in corpus.planes])
    stored -= stored.mean(axis=1, keepdims=True)
    at_fixed_angle = likeness(stored - stored.mean(axis=-1, keepdims=True))
    assert along_the_field.min() > 0.7 and np.median(along_the_field) > 0.95
    assert np.median(at_fixed_angle) < 0.3


def test_field_lines_run_from_plate_to_plate_in_small_steps(tmp_path):
    volume = read_volume(filament_corpus(tmp_path / "corpus.zarr"))
    along, line = volume.field_line(2)
    np.testing.assert_allclose(line[:, along % 1 == 0], volume.nodes[:, :, 2])
    assert np.degrees(np.abs(np.diff(line[2])).max()) <= 2


def test_the_still_holds_no_date(tmp_path):
    still = draw_still(read_volume(filament_corpus(tmp_path / "corpus.zarr")), tmp_path / "torus.pdf")
    assert still.startswith(b"\xff\xd8") and b"Date (" not in (tmp_path / "torus.pdf").read_bytes()


def test_a_corpus_of_three_planes_has_no_torus(tmp_path):
    assert "needs every plane" in why_no_torus(filament_corpus(tmp_path / "corpus.zarr", planes=[0, 4, 7]))
