import numpy as np
import pytest
from PIL import Image

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io.discovery import find_source, find_sources
from tests.folders import write_sequence
from tests.videos import grey_levels, write_video


def test_an_image_folder_is_read_in_natural_order_past_stray_files(tmp_path):
    Image.new("L", (4, 4), 10).save(tmp_path / "f10.PNG")
    Image.new("RGBA", (4, 4), (2, 2, 2, 255)).save(tmp_path / "f2.png")
    Image.fromarray(np.full((4, 4), 200 * 257, np.uint16)).save(tmp_path / "f30.png")
    (tmp_path / "Thumbs.db").touch(), (tmp_path / "._f2.png").touch()
    frames = find_sources(tmp_path, fps=10)[0].frames()
    assert [(f.time, *f.image[0, 0]) for f in frames] == [(0, 2, 2, 2), (0.1, 10, 10, 10), (0.2, 200, 200, 200)]


def test_a_stray_image_does_not_shift_the_frames_but_a_second_run_of_names_is_kept(tmp_path):
    folder = tmp_path / "straße 視頻"
    (folder / "old.png").mkdir(parents=True)
    for name in "cover", "f1", "f2", "f2 copy", "f3", "f4", "f5", "f6", "g1", "g2", "g3":
        Image.new("RGB", (4, 4)).save(folder / f"{name}.png")
    with pytest.warns(InputWarning, match="2 image.* such as cover.png"):
        (source,) = find_sources(folder)
    assert " ".join(file.stem for file in source.images) == "f1 f2 f3 f4 f5 f6 g1 g2 g3"


def test_a_photo_is_turned_as_its_exif_tag_says(tmp_path):
    exif, image = Image.Exif(), np.zeros((32, 64, 3), np.uint8)
    exif[0x0112], image[:16, :16] = 6, 255  # a quarter turn clockwise
    Image.fromarray(image).save(tmp_path / "1.JPG", exif=exif)
    (frame,) = find_sources(tmp_path)[0].frames()
    assert (frame.image.shape, frame.image[4, 28, 0] > 200, frame.image[4, 4, 0] > 200) == ((64, 32, 3), True, False)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [9000, 14_000])
def test_a_image_past_the_limit_is_refused_from_its_header(tmp_path, side):
    (tmp_path / "1.pgm").write_text(f"P5 {side} {side} 255 ")
    with pytest.raises(InputError, match=r"1\.pgm: .*80 million"):
        next(find_sources(tmp_path)[0].frames())


def test_a_sequence_gives_its_name_and_rate_however_it_is_reached(tmp_path):
    sequence = write_sequence(tmp_path / "test" / "MOT17-01-DPM")
    for path in tmp_path, sequence.parent, sequence, sequence / "img1":
        assert [(s.name, s.fps, s.length) for s in find_sources(path)] == [("MOT17-01-DPM", 25, 6)]


@pytest.mark.parametrize("name", ["notes.nfo", "broken.mp4", "absent.mp4", "."])
def test_what_is_not_footage_is_refused(tmp_path, name):
    for file in "notes.nfo", "broken.mp4":
        (tmp_path / file).write_text("1,1,10,10,5,5,1\n" * 500)
    with pytest.raises(InputError, match=str(tmp_path)):
        find_sources(tmp_path / name)


@pytest.mark.parametrize(
    "names",
    [["9.75", "10", "10.125", "10.5", "11.0"], ["cam1.1", "cam1.2", "cam1.10", "cam1.11"], ["t0.05", "t0.10", "t0.15"]],
    ids=["seconds", "a_dot_as_separator", "fixed_width"],
)
def test_frames_named_by_decimals_are_in_order(tmp_path, names):
    for name in names:
        Image.new("L", (4, 4)).save(tmp_path / f"{name}.png")
    assert [file.stem for file in find_source(tmp_path).images] == names


def two_levels(dark, bright, dtype):
    return Image.fromarray(np.array([[dark, bright]], dtype))


@pytest.mark.parametrize(
    ("suffix", "dtype", "dark", "bright", "expected"),
    [
        ("tif", np.uint16, 819, 3276, [51, 204]),
        ("png", np.uint16, 205, 818, [51, 204]),
        ("pgm", np.uint16, 13107, 52428, [51, 204]),
        ("tif", np.float32, 0.2, 0.8, [51, 204]),
        ("tif", np.uint16, 7500, 7900, [0, 255]),
        ("tif", np.float32, -4.5, 36.6, [0, 255]),
    ],
    ids=["12_bit", "10_bit", "16_bit", "float", "thermal_counts", "degrees"],
)
def test_high_depth_frames_fill_eight_bits_and_do_not_flicker(tmp_path, suffix, dtype, dark, bright, expected):
    two_levels(dark, dark, dtype).save(tmp_path / f"1.{suffix}")
    two_levels(dark, bright, dtype).save(tmp_path / f"2.{suffix}")
    empty, occupied = (frame.image[0, :, 0].tolist() for frame in find_source(tmp_path).frames())
    assert (empty, occupied) == ([expected[0]] * 2, expected)


def write_stack(path, levels):
    pages = [Image.new("L", (8, 6), level) for level in levels]
    pages[0].save(path, save_all=True, append_images=[*pages[1:], Image.new("L", (2, 2))])


def test_each_page_of_a_tiff_is_a_frame_but_its_thumbnail(tmp_path):
    write_stack(tmp_path / "cells.tif", [10, 20, 30])
    source = find_source(tmp_path / "cells.tif")
    assert (source.length, grey_levels(source.frames())) == (3, [10, 20, 30])


def test_a_folder_of_tiff_stacks_is_a_video_for_each(tmp_path):
    write_stack(tmp_path / "well1.tif", [10, 20])
    write_stack(tmp_path / "well2.tif", [30, 40, 50])
    assert [(source.name, source.length) for source in find_sources(tmp_path)] == [("well1", 2), ("well2", 3)]


def test_a_folder_of_videos_leaves_out_thumbnails_and_keeps_namesakes_apart(tmp_path):
    for name in "cam10.mp4", "cam2.mp4", "cam2.mkv":
        write_video(tmp_path / name, [0])
    for name in "cam10.jpg", "cam2.jpg", "folder.jpg":
        Image.new("RGB", (4, 4)).save(tmp_path / name)
    (tmp_path / "._cam2.mp4").touch()
    assert [source.name for source in find_sources(tmp_path)] == ["cam2-mkv", "cam2-mp4", "cam10"]


def test_a_folder_of_frames_with_a_video_in_it_is_still_frames(tmp_path):
    write_video(tmp_path / "preview.mp4", [0])
    for number in range(4):
        Image.new("RGB", (4, 4)).save(tmp_path / f"{number}.png")
    with pytest.warns(InputWarning, match="1 video.* left out"):
        assert find_source(tmp_path).length == 4
