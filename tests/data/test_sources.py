import av
import numpy as np
import pytest
from PIL import Image

from data_pipelines.errors import InputError
from data_pipelines.sources import find_sources
from data_pipelines.video import VideoWriter
from tests.folders import write_sequence


def test_a_written_video_is_h264_that_browsers_play_and_reads_back(tmp_path):
    colours = [(200, 30, 30), (30, 200, 30), (30, 30, 200)]
    with VideoWriter(tmp_path / "clip.mp4", fps=12.5) as writer:
        for colour in colours:
            writer.write(np.full((33, 47, 3), colour, np.uint8))
    with av.open(tmp_path / "clip.mp4") as container:
        codec = container.streams.video[0].codec_context
        assert (codec.name, codec.pix_fmt, codec.width, codec.height) == ("h264", "yuv420p", 48, 34)
    data = (tmp_path / "clip.mp4").read_bytes()
    assert data.index(b"moov") < data.index(b"mdat")
    (source,) = find_sources(tmp_path / "clip.mp4")
    frames = list(source.frames())
    assert (source.name, source.fps) == ("clip", 12.5)
    assert [(f.number, f.time) for f in frames] == [(1, 0), (2, 0.08), (3, 0.16)]
    np.testing.assert_allclose([f.image[9, 9] for f in frames], colours, atol=5)


def test_a_phones_rotation_tag_is_honoured(tmp_path):
    picture = np.zeros((32, 64, 3), np.uint8)
    picture[:16, :16] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=32)
        stream.set_display_rotation(-90)  # a quarter turn clockwise takes the top left to the top right
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")), *stream.encode()])
    (frame,) = find_sources(tmp_path / "phone.mp4")[0].frames()
    assert frame.image.shape == (64, 32, 3)
    assert frame.image[4, 28, 0] > 200 > frame.image[4, 4, 0]


def test_an_image_folder_is_read_in_natural_order_past_stray_files(tmp_path):
    Image.new("L", (4, 4), 10).save(tmp_path / "f10.PNG")
    Image.new("RGBA", (4, 4), (2, 2, 2, 255)).save(tmp_path / "f2.png")
    Image.fromarray(np.full((4, 4), 30 * 256, np.uint16)).save(tmp_path / "f30.png")
    (tmp_path / "Thumbs.db").touch(), (tmp_path / "._f2.png").touch()
    frames = find_sources(tmp_path, fps=10)[0].frames()
    assert [(f.time, *f.image[0, 0]) for f in frames] == [(0, 2, 2, 2), (0.1, 10, 10, 10), (0.2, 30, 30, 30)]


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
