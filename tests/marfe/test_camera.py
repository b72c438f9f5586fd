import cv2
import numpy as np
import pytest
from filament_tracer.flows import InputError, marfe
from filament_tracer.storage.camera import find_recordings, open_recording
from filament_tracer.tasks.marfe.playback import play
from marfe_support import camera, frame

FRAMES = np.array([frame(slice(10, 10 + index)) for index in range(12)])
TIMES = 0.1 + np.arange(12) / 1e3


def image_folder(folder, numbers=range(12)):
    folder.mkdir()
    for number in numbers:
        cv2.imwrite(str(folder / f"cam2_{number}.png"), FRAMES[number])
    return folder


def video(path):
    writer = cv2.VideoWriter(str(path), cv2.VideoWriter.fourcc(*"FFV1"), 25, FRAMES.shape[:0:-1], False)
    for image in FRAMES:
        writer.write(image)
    writer.release()
    return path


def array(path):
    np.save(path, FRAMES)
    return path


@pytest.mark.parametrize(("write", "name"), [(image_folder, "7"), (video, "7.avi"), (array, "7.npy")])
def test_every_format_gives_the_same_frames_and_times(tmp_path, write, name):
    recording = open_recording(write(tmp_path / name))
    read = [image if image.ndim == 2 else image[..., 0] for image in recording.read([0, 2, 10, 11])]
    np.testing.assert_array_equal(read, FRAMES[[0, 2, 10, 11]])
    assert recording.times(camera(first_frame_ms=100)) == pytest.approx(TIMES)
    with pytest.raises(InputError, match=r"7\.times\.csv"):
        recording.times(camera())
    (tmp_path / "7.times.csv").write_text(
        "Frame;Time (ms)\n" + "".join(f"{i};{200 + i},5\n" for i in range(12))
    )
    assert recording.times(camera(first_frame_ms=100)) == pytest.approx(TIMES + 0.1005)


def test_images_named_by_time_are_not_sorted_by_their_decimals(tmp_path):
    for name in ("0.999.png", "1.000.png"):
        cv2.imwrite(str(tmp_path / name), FRAMES[0])
    with pytest.raises(InputError, match="out of sequence"):
        open_recording(tmp_path)


def test_colour_files_are_read_as_rgb(tmp_path):
    from PIL import Image

    Image.new("RGBA", (4, 4), (200, 10, 20, 255)).save(tmp_path / "red.png")
    assert next(open_recording(tmp_path / "red.png").read([0]))[0, 0].tolist() == [200, 10, 20]


def test_missing_and_broken_images_are_dropped_frames(tmp_path):
    folder = image_folder(tmp_path / "7", [0, 1, 2, 4, 5, 6])
    (folder / "cam2_5.png").write_bytes(b"broken")
    cycles = list(play(open_recording(folder), {}, camera(first_frame_ms=100)))
    assert [cycle.time for cycle in cycles] == pytest.approx(TIMES[:7])
    assert [index for index, cycle in enumerate(cycles) if cycle.frame is None] == [3, 5]


def test_a_cycle_gets_the_newest_frame_and_sample_and_none_from_later(tmp_path):
    np.savez(tmp_path / "7.npz", frames=FRAMES, time_ms=100.2 + np.arange(12) / 2)
    density = np.array([0.1015, 0.103, 0.1035]), np.array([1.0, 2.0, np.nan])
    cycles = list(play(open_recording(tmp_path / "7.npz"), {"density": density}, camera(frame_rate_hz=2000)))
    assert [cycle.time for cycle in cycles] == pytest.approx(TIMES[1:7])
    np.testing.assert_array_equal([cycle.frame for cycle in cycles], FRAMES[1::2])
    np.testing.assert_array_equal([cycle.signals["density"][1] for cycle in cycles], [np.nan, 1, 2, 2, 2, 2])


@pytest.mark.parametrize(
    ("arrays", "message"),
    [
        ({"frames": FRAMES, "time_s": TIMES * 1e3}, "unit of the times"),
        ({"frames": FRAMES, "time": TIMES}, "time_s or time_ms"),
        ({"frames": FRAMES, "time_s": TIMES[1:]}, "11 times for 12 frames"),
        ({"frames": FRAMES, "time_s": TIMES[::-1]}, "rise"),
        ({"frames": FRAMES[0], "time_s": TIMES}, "shape"),
        ({"frames": np.array([None]), "time_s": TIMES}, "not a NumPy array of frames"),
        ({"pictures": FRAMES}, "not a NumPy array of frames"),
    ],
)
def test_doubtful_arrays_are_refused(tmp_path, arrays, message):
    np.savez(tmp_path / "7.npz", **arrays)
    with pytest.raises(InputError, match=message):
        open_recording(tmp_path / "7.npz").times(camera())


def test_recordings_are_paired_with_shots_by_number(tmp_path):
    paths = [array(tmp_path / "cam2_30421.npy"), image_folder(tmp_path / "30422")]
    assert find_recordings(tmp_path, [30421, 30422]) == paths
    assert find_recordings(paths[1], [30422]) == paths[1:]
    with pytest.raises(InputError, match="named for shot 30421"):
        find_recordings(paths[0], [30422])
    with pytest.raises(InputError, match="no recording for shot 30423"):
        find_recordings(tmp_path, [30423])
    array(tmp_path / "30421.npy")
    with pytest.raises(InputError, match="both"):
        find_recordings(tmp_path, [30421])


def test_preview_without_a_profile_gives_the_frame_size(tmp_path):
    table = marfe.preview(array(tmp_path / "7.npy"), tmp_path / "out", show="3")
    assert table[table["shown"]].to_numpy().tolist() == [["frame 3", "[40, 80]", True]]
