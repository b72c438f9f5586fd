"""Topology, the field-line map and lengths come from the files."""

import numpy as np
import pytest
from filament_tracer.flows import InputError
from filament_tracer.storage.bout.recipes import turned
from filament_tracer.storage.bout.run import open_run
from filament_tracer.storage.bout.sources import locate
from filament_tracer.storage.corpus.settings import IngestSettings
from ingest_support import RANKS, SQUASHED, mentions, whole


@pytest.fixture
def described(tmp_path):
    def describe(case, **options):
        settings = IngestSettings(**options)
        return open_run(locate(case.write(tmp_path / "run"), settings), settings)

    return describe


def without(*names):
    return lambda planes: {name: values for name, values in planes.items() if name not in names}


def test_lower_single_null(described):
    geometry, planes = described(SQUASHED).geometry, SQUASHED.planes
    assert (geometry.topology, geometry.plates) == ("lower single null", {"inner": 0, "outer": 7})
    assert (geometry.y_midplane, geometry.sol, geometry.x_points) == (4, slice(3, 8), (1.5, 5.5))
    assert geometry.zperiod == 5 and geometry.core.sum() == 3 * 4
    np.testing.assert_allclose(geometry.shift[5], (0.3 + 0.04 * 7) * (np.arange(8) - 4))
    length = (planes["hthe"] * planes["Bxy"] / planes["Bpxy"] * planes["dy"])[7]
    np.testing.assert_allclose(geometry.distance[5, 7], length[4] / 2 + length[5] + length[6] + length[7] / 2)
    np.testing.assert_allclose(geometry.distance[5, 3], -(length[3] + length[4]) / 2)
    np.testing.assert_allclose(geometry.corners.mean(axis=-1), [geometry.R, geometry.Z])


def test_private_flux_is_never_mapped_and_nan_in_the_sol_is_refused(described):
    def blank(rows):
        def change(planes):
            planes["zShift"][rows, 0] = np.nan
            return planes | {"ShiftAngle": np.where(np.arange(12) < 5, 3.0, np.nan)}

        return SQUASHED.but(change_grid=change)

    geometry = described(blank(slice(0, 5))).geometry
    unjoined = np.zeros((8, 8), bool)
    unjoined[:3, [0, 1, 6, 7]] = True
    np.testing.assert_array_equal(np.isnan(geometry.shift), unjoined)
    np.testing.assert_array_equal(np.isnan(geometry.distance), unjoined)
    with pytest.raises(InputError, match="zShift is not finite in the scrape-off layer, at x = 4, y = 0"):
        described(blank(6))


def test_upper_single_null_starts_at_the_outer_plate(described):
    def mirror(planes):
        return {name: values[:, ::-1] * (-1 if name == "Zxy" else 1) for name, values in planes.items()}

    lower, upper = described(SQUASHED).geometry, described(SQUASHED.but(change_grid=mirror)).geometry
    assert (upper.topology, upper.plates, upper.y_midplane) == (
        "upper single null",
        {"outer": 0, "inner": 7},
        3,
    )
    np.testing.assert_allclose(upper.distance, -lower.distance[:, ::-1], atol=1e-12)


def test_a_reversed_field_keeps_its_sign_and_its_lengths(described):
    def reverse(planes):
        return planes | {name: -planes[name] for name in ("zShift", "Bpxy", "dx", "J")}

    usual, other = described(SQUASHED).geometry, described(SQUASHED.but(change_grid=reverse)).geometry
    np.testing.assert_array_equal(other.shift, -usual.shift)
    np.testing.assert_array_equal(other.distance, usual.distance)
    np.testing.assert_array_equal(other.area, usual.area)


def test_limiter_and_core_only(described):
    geometry = described(SQUASHED.but(topology="limiter")).geometry
    assert (geometry.topology, geometry.plates, geometry.x_points) == (
        "limiter",
        {"upper": 0, "lower": 7},
        (),
    )
    with pytest.raises(InputError, match="core-only"):
        described(SQUASHED.but(topology="limiter", scalars={"ixseps1": 12}))
    with pytest.raises(InputError, match="limiter_count"):
        described(SQUASHED.but(scalars={"limiter_count": 1}))


@pytest.mark.parametrize(("ixseps1", "ixseps2"), [(5, 5), (5, 7), (7, 5)])
def test_double_null_targets_are_the_plates_that_the_midplane_reaches(described, ixseps1, ixseps2):
    run = described(
        RANKS.but(ranks=(1, 4), topology="double", scalars={"ixseps1": ixseps1, "ixseps2": ixseps2})
    )
    geometry, first = run.geometry, max(ixseps1, ixseps2) - 2
    assert (geometry.plates, geometry.y_midplane) == ({"upper": 8, "lower": 15}, 11)
    assert (geometry.x_separatrix, geometry.sol, geometry.x_points) == (3, slice(first, 8), (9.5, 13.5))
    assert list(geometry.chain) == list(range(8, 16))
    assert np.isnan(geometry.shift[:, :8]).all() and np.isnan(geometry.shift[:first, [8, 15]]).all()
    assert mentions(run.about, "between the two separatrices") == (ixseps1 != ixseps2)


def test_lengths_are_in_metres_from_the_grid_or_the_dump(described):
    usual = described(SQUASHED)
    assert usual.about.length_source == "the grid's g_22"
    for lacking, source in [(("g_22",), "hthe"), (("g_22", "hthe", "zShift"), "the dump's g_22")]:
        run = described(RANKS.but(ranks=(2, 2), change_grid=without(*lacking)))
        assert source in run.about.length_source
        np.testing.assert_allclose(run.geometry.distance, usual.geometry.distance, atol=1e-12)
        np.testing.assert_array_equal(run.geometry.shift, usual.geometry.shift)


def test_another_grid_of_the_same_shape_is_refused(described, tmp_path):
    other = SQUASHED.but(
        change_grid=lambda planes: planes | {name: planes[name] * 1.02 for name in ("zShift", "Bxy")},
        grid_attributes={"grid_id": "second"},
    ).write_grid(tmp_path / "other.nc")
    with pytest.raises(InputError, match=r"grid_id second.*grid_id first"):
        described(SQUASHED.but(scalars={"grid_id": "first"}), grid=other)
    with pytest.raises(InputError, match="their zShift differ"):
        described(RANKS, grid=other)
    with pytest.raises(InputError, match="their Bxy differ"):
        described(SQUASHED.but(transform="identity"), grid=other)
    with pytest.raises(InputError, match="is 12 × 16, but the run's grid is 12 × 8"):
        described(SQUASHED, grid=SQUASHED.but(topology="double").write_grid(tmp_path / "double.nc"))


def test_cells_beyond_the_wall_are_reported_not_masked(described):
    mask = np.zeros((12, 8))
    mask[7:, 0] = 0.5
    run = described(SQUASHED.but(change_grid=lambda planes: planes | {"penalty_mask": mask}))
    assert mentions(run.about, "3 of the 16 plate cells")


def filament(shifted):
    """A pattern that is constant along B, as a shifted or a field-aligned run stores it."""

    def values(name, t, x, y, z):
        angle = 5 * (z * SQUASHED.dz - shifted * SQUASHED.planes["zShift"][x + 2, y])
        return 3 + np.cos(angle + t + x) + np.sin(2 * angle - t)

    return values


STANDARD = SQUASHED.but(values=filament(True))
ALIGNED = SQUASHED.but(values=filament(False), aligned=("Ne", "Te"))
IDENTITY = SQUASHED.but(values=filament(False), transform="identity")
MIXED = SQUASHED.but(values=lambda name, *cell: filament(name == "Ne")(name, *cell), aligned=("Te",))


@pytest.mark.parametrize(
    "case",
    [
        STANDARD,
        ALIGNED,
        IDENTITY,
        MIXED,
        IDENTITY.but(transform=None),
        STANDARD.but(options=None),
        STANDARD.but(options=None, transform=None, grid_attributes={"parallel_transform": "shiftedmetric"}),
    ],
    ids=[
        "standard",
        "aligned",
        "identity",
        "mixed",
        "identity by default",
        "told by the dump",
        "by the grid",
    ],
)
def test_one_filament_saved_in_any_frame_aligns_perfectly(ingest, case):
    corpus = ingest(case)
    geometry = corpus.geometry
    phase = np.exp(1j * geometry.shift[geometry.sol, :, None] * 5 * np.arange(5))
    for name in case.fields:
        aligned = np.fft.irfft(np.fft.rfft(whole(corpus, name)[:, geometry.sol].astype(float)) * phase, 9)
        np.testing.assert_allclose(aligned, np.broadcast_to(aligned[:, :, [4]], aligned.shape), rtol=1e-5)
    assert not mentions(corpus, "contradicts")


@pytest.mark.parametrize("nz", [8, 9])
def test_a_half_cell_shift_and_back_loses_only_the_nyquist_mode(nz):
    values, half_cell = np.random.default_rng(0).random((3, 2, nz)), np.full(2, 0.5 / nz)
    zigzag = (-1.0) ** np.arange(nz)
    nyquist = (values * zigzag).mean(axis=-1, keepdims=True) * zigzag * (nz % 2 == 0)
    there = turned(values, half_cell)
    np.testing.assert_allclose(turned(there, -half_cell), values - nyquist, atol=1e-14)
    np.testing.assert_allclose(turned(there, half_cell), np.roll(values - nyquist, -1, -1), atol=1e-14)


def test_data_that_contradicts_its_label_is_reported(ingest):
    assert mentions(ingest(ALIGNED.but(aligned=())), "contradicts", "with no shift")
    assert mentions(
        ingest(STANDARD.but(aligned=("Ne", "Te")), out="other"), "contradicts", "the grid's zShift"
    )


def test_fci_and_undecidable_transforms_are_refused(described, tmp_path):
    with pytest.raises(InputError, match="Nothing says which parallel transform"):
        described(SQUASHED.but(options=None, transform=None))
    (tmp_path / "run/BOUT.inp").touch()
    with pytest.raises(InputError, match="Nothing says which parallel transform"):
        described(SQUASHED.but(options=None, transform=None))
    with pytest.raises(InputError, match="'fci' parallel transform"):
        described(SQUASHED.but(transform="fci"))
