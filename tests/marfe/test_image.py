import numpy as np
import pytest
from filament_tracer.flows import InputError, marfe
from filament_tracer.storage.shots.marfe_profile import MarfeProfile
from filament_tracer.tasks.marfe.image import FrameAnalyser, Status, region_map
from filament_tracer.tasks.marfe.synthetic import camera_section
from marfe_support import camera, frame
from scipy import ndimage

CENTRE_COLUMN = """
marfe:
  frame_size: [366, 362]
  frame_rate_hz: 1000
  regions:
    upper: [[178, 55], [199, 55], [199, 114], [178, 114]]
    middle: [[178, 115], [199, 115], [199, 174], [178, 174]]
    lower: [[178, 175], [199, 175], [199, 234], [178, 234]]
"""


def test_a_band_gives_its_share_of_each_region_and_its_row():
    features = FrameAnalyser(camera()).measure(frame(slice(24, 34)))
    assert features.areas.tolist() == [0.2, 0.3, 0]
    assert (features.row, features.status) == (28.5, Status.OBSERVED)


def test_opening_agrees_with_scipy_inside_slanted_regions():
    regions = {
        "upper": [[5, 5], [30, 8], [25, 30]],
        "middle": [[0, 32], [39, 32], [30, 50], [0, 45]],
        "lower": [[10, 55], [30, 55], [20, 79]],
    }
    profile = camera(regions=regions, exclude=[[[10, 35], [16, 35], [16, 41], [10, 41]]])
    image = np.random.default_rng(1).integers(195, 256, (80, 40), np.uint8)
    zones = region_map(profile)
    opened = ndimage.binary_opening((image >= 204) & (zones > 0), np.ones((3, 3)))
    expected = [opened[zones == number].mean() for number in (1, 2, 3)]
    assert not zones[35:42, 10:17].any()
    assert 0.2 < min(expected) < 0.9
    assert FrameAnalyser(profile).measure(image).areas == pytest.approx(expected)


@pytest.mark.parametrize(
    ("convert", "full_scale"),
    [
        (lambda image: np.dstack([image] * 3), None),
        (lambda image: np.dstack([image] * 4), None),
        (lambda image: image[..., None], None),
        (np.asfortranarray, None),
        (lambda image: image.astype(np.uint16) * 16, 4095),
        (lambda image: image.astype(">u2") * 16, 4095),
        (lambda image: image.astype(np.int64), 255),
        (lambda image: image / 255, 1),
        (lambda image: np.pad(image, ((0, 0), (0, 1)), "edge"), None),
        (lambda image: image[:-2, :-1], None),
    ],
)
def test_other_pixel_formats_and_nearly_equal_sizes_give_the_same_areas(convert, full_scale):
    features = FrameAnalyser(camera(full_scale=full_scale)).measure(convert(frame(slice(24, 34))))
    assert (features.areas.tolist(), features.status) == ([0.2, 0.3, 0], Status.OBSERVED)


@pytest.mark.parametrize(
    ("image", "message"),
    [(frame().astype(np.uint16), "full_scale"), (frame().T, "80 wide and 40 high"), (frame()[None], "shape")],
)
def test_frames_that_would_be_misread_are_refused(image, message):
    with pytest.raises(InputError, match=message):
        FrameAnalyser(camera()).measure(image)


def test_eight_bit_frames_are_refused_under_a_deeper_full_scale():
    with pytest.raises(InputError, match="full_scale is 4095"):
        FrameAnalyser(camera(full_scale=4095)).measure(frame())


def test_a_flash_is_rejected_but_a_lasting_change_of_light_is_not():
    analyser = FrameAnalyser(camera(flash_memory=9))
    levels = [40] * 9 + [90, 40] + [90] * 9
    flashes = [analyser.measure(frame(level=level)).status == Status.FLASH for level in levels]
    assert np.flatnonzero(flashes).tolist() == [9, 11, 12, 13, 14]


def test_glare_darkness_and_holes_are_never_observed():
    holed = frame().astype(float)
    holed[30, 20] = np.nan
    cases = {Status.FLASH: frame(level=200), Status.DARK_FRAME: frame() * 0, Status.DROPPED_FRAME: holed}
    for status, image in cases.items():
        assert FrameAnalyser(camera(full_scale=255)).measure(image).status == status


def test_regions_with_swapped_axes_or_no_pixels_are_refused():
    with pytest.raises(InputError, match="outside a frame"):
        MarfeProfile.parse(**camera_section() | {"frame_size": [80, 40]})
    with pytest.raises(InputError, match="upper region has no pixels"):
        region_map(camera(exclude=[[[0, 0], [39, 0], [39, 30], [0, 30]]]))


def test_real_frames_show_the_ring_and_reject_the_flash(real_data, tmp_path):
    (tmp_path / "camera.yaml").write_text(CENTRE_COLUMN)
    table = marfe.preview(
        real_data / "mast/frames", tmp_path / "out", machine=tmp_path / "camera.yaml", show=[2]
    )
    assert table["verdict"].tolist() == ["bright", "bright", *["not bright"] * 3, "flash"]
    assert table["row"][:2].tolist() == pytest.approx([73, 91], abs=1)
    assert (tmp_path / "out/marfe-preview.png").stat().st_size > 10_000
