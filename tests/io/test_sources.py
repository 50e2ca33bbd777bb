import numpy as np
import pytest
from PIL import Image

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io.sources import find_sources
from tests.folders import write_sequence


def test_an_image_folder_is_read_in_natural_order_past_stray_files(tmp_path):
    Image.new("L", (4, 4), 10).save(tmp_path / "f10.PNG")
    Image.new("RGBA", (4, 4), (2, 2, 2, 255)).save(tmp_path / "f2.png")
    Image.fromarray(np.full((4, 4), 30 * 256, np.uint16)).save(tmp_path / "f30.png")
    (tmp_path / "Thumbs.db").touch(), (tmp_path / "._f2.png").touch()
    frames = find_sources(tmp_path, fps=10)[0].frames()
    assert [(f.time, *f.image[0, 0]) for f in frames] == [(0, 2, 2, 2), (0.1, 10, 10, 10), (0.2, 30, 30, 30)]


def test_a_stray_picture_does_not_shift_the_frames_but_a_second_run_of_names_is_kept(tmp_path):
    folder = tmp_path / "straße 視頻"
    (folder / "old.png").mkdir(parents=True)
    for name in "cover", "f1", "f2", "f2 copy", "f3", "f4", "f5", "f6", "g1", "g2", "g3":
        Image.new("RGB", (4, 4)).save(folder / f"{name}.png")
    with pytest.warns(InputWarning, match="2 image.* such as cover.png"):
        (source,) = find_sources(folder)
    assert " ".join(file.stem for file in source.images) == "f1 f2 f3 f4 f5 f6 g1 g2 g3"


def test_a_photo_is_turned_as_its_exif_tag_says(tmp_path):
    exif, picture = Image.Exif(), np.zeros((32, 64, 3), np.uint8)
    exif[0x0112], picture[:16, :16] = 6, 255  # a quarter turn clockwise
    Image.fromarray(picture).save(tmp_path / "1.JPG", exif=exif)
    (frame,) = find_sources(tmp_path)[0].frames()
    assert (frame.image.shape, frame.image[4, 28, 0] > 200, frame.image[4, 4, 0] > 200) == ((64, 32, 3), True, False)


@pytest.mark.filterwarnings("ignore:Image size")
@pytest.mark.parametrize("side", [9000, 14_000])
def test_a_picture_past_the_limit_is_refused_from_its_header(tmp_path, side):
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
