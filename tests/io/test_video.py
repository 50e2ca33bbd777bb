import io
import struct
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from memot_jax.core.errors import InputError, InputWarning
from memot_jax.io.discovery import find_source, find_sources
from memot_jax.io.video_writer import VideoWriter
from tests.videos import grey_levels, write_video

UNEVEN = [0, 0.1, 0.15, 0.6, 0.633, 1.5]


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
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :16] = 255
    with av.open(tmp_path / "phone.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=32)
        stream.set_display_rotation(-90)  # a quarter turn clockwise takes the top left to the top right
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")), *stream.encode()])
    (frame,) = find_sources(tmp_path / "phone.mp4")[0].frames()
    assert frame.image.shape == (64, 32, 3)
    assert frame.image[4, 28, 0] > 200 > frame.image[4, 4, 0]


def test_uneven_times_are_read_and_written_as_they_are(tmp_path):
    with VideoWriter(tmp_path / "copy.mp4", 4) as writer:
        for frame in find_source(write_video(tmp_path / "phone.mp4", UNEVEN)).frames():
            writer.write(frame.image, frame.time)
    for name in "phone.mp4", "copy.mp4":
        assert [frame.time for frame in find_source(tmp_path / name).frames()] == pytest.approx(UNEVEN)


@pytest.mark.parametrize(
    ("size", "codec", "pixels"),
    [((63, 47), "ffv1", "gray"), ((64, 48), "libx264", "yuv420p10le"), ((3840, 2160), "mjpeg", "yuvj420p")],
)
def test_odd_grey_ten_bit_and_4k_video_is_eight_bit_rgb(tmp_path, size, codec, pixels):
    (frame,) = find_source(write_video(tmp_path / "a.mkv", [0], size, codec, pixels)).frames()
    assert (frame.image.shape, frame.image.dtype) == ((*size[::-1], 3), np.uint8)
    assert frame.image.mean() == pytest.approx(40, abs=3)


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mp4", {"movflags": "+faststart"}), ("a.mkv", {}), ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"})],
)
def test_a_truncated_video_gives_its_frames_and_then_says_where_it_stopped(tmp_path, name, options):
    path, numbers = write_video(tmp_path / name, np.arange(40) / 10, (160, 120), **options), []
    assert len(list(find_source(path).frames())) == 40
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(InputError) as error:
        numbers.extend(frame.number for frame in find_source(path).frames())
    assert 5 < numbers[-1] < 35
    assert f"after frame {numbers[-1]}" in str(error.value)


@pytest.mark.parametrize("degrees", [0, 90, 180, -90])
@pytest.mark.parametrize("mirrored", [False, True])
def test_a_display_matrix_turns_and_then_mirrors_the_frame(tmp_path, degrees, mirrored):
    image = np.zeros((32, 64, 3), np.uint8)
    image[:16, :16] = 255
    with av.open(tmp_path / "selfie.mp4", "w") as container:
        stream = container.add_stream("libx264", 30, width=64, height=32)
        stream.set_display_rotation(degrees, hflip=mirrored)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")), *stream.encode()])
    expected = np.rot90(image, degrees // 90)
    (frame,) = find_source(tmp_path / "selfie.mp4").frames()
    np.testing.assert_array_equal(frame.image > 128, (expected[:, ::-1] if mirrored else expected) > 128)
    assert frame.size == frame.image.shape[1::-1]


def test_wide_pixels_are_read_and_written(tmp_path):
    with VideoWriter(tmp_path / "dvd.mp4", 25) as writer:
        writer.write(np.zeros((48, 64, 3), np.uint8), pixel_aspect=32 / 27)
    with av.open(tmp_path / "dvd.mp4") as container:
        assert float(container.streams.video[0].sample_aspect_ratio) == pytest.approx(Fraction(32, 27))
    (frame,) = find_source(tmp_path / "dvd.mp4").frames()
    assert (frame.size, frame.pixel_aspect) == ((64, 48), pytest.approx(32 / 27))


@pytest.mark.parametrize(("name", "codec"), [("a.h264", "libx264"), ("a.hevc", "libx265"), ("a.m2v", "mpeg2video")])
def test_a_bare_stream_has_the_rate_in_its_own_header(tmp_path, name, codec):
    source = find_source(write_video(tmp_path / name, np.arange(6) / 10, codec=codec, steady=True))
    assert not source.fps_is_assumed
    assert [frame.time for frame in source.frames()] == pytest.approx(np.arange(6) / 10)


def test_jpegs_end_to_end_state_no_rate(tmp_path):
    path = write_video(tmp_path / "a.mjpeg", np.arange(4) / 10, codec="mjpeg", pixels="yuvj420p", steady=True)
    assert "--fps" in find_source(path).describe_frames(4)
    assert [frame.time for frame in find_source(path, fps=5).frames()] == pytest.approx([0, 0.2, 0.4, 0.6])


def test_cover_art_is_not_the_video(tmp_path):
    def box(kind, *parts):
        return struct.pack(">I4s", 8 + sum(map(len, parts)), kind) + b"".join(parts)

    path = write_video(tmp_path / "a.mp4", [0, 0.1, 0.2])
    cover = io.BytesIO()
    Image.new("RGB", (16, 16)).save(cover, "PNG")
    png_data = box(b"data", struct.pack(">2I", 14, 0), cover.getvalue())
    handler = box(b"hdlr", bytes(8), b"mdir", bytes(13))
    tags = box(b"udta", box(b"meta", bytes(4), handler, box(b"ilst", box(b"covr", png_data))))
    media, _, index = path.read_bytes().rpartition(b"moov")
    path.write_bytes(media[:-4] + box(b"moov", tags, index))
    with av.open(path) as container:
        assert container.streams.video[0].codec_context.name == "png"
    assert [frame.size for frame in find_source(path).frames()] == [(64, 48)] * 3


@pytest.mark.parametrize(
    ("name", "options", "damaged"),
    [
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}, 0),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}, 5),
        ("a.avi", {"codec": "mjpeg", "pixels": "yuvj420p"}, 11),
        ("a.mp4", {}, 5),
    ],
)
def test_the_frames_around_a_damaged_one_keep_their_numbers(tmp_path, name, options, damaged):
    path = write_video(tmp_path / name, np.arange(12) / 10, **options)
    with av.open(path) as container:
        packets = sorted((packet for packet in container.demux() if packet.size), key=lambda packet: packet.pts)
        payload = bytes(packets[damaged])
    path.write_bytes(path.read_bytes().replace(payload, bytes(len(payload))))
    with pytest.warns(InputWarning, match=f"1 frame.* could not be decoded; the first is frame {damaged + 1}$"):
        frames = list(find_source(path).frames())
    assert [frame.number for frame in frames] == [number for number in range(1, 13) if number != damaged + 1]
    assert [frame.time for frame in frames] == pytest.approx([(frame.number - 1) / 10 for frame in frames])
    assert grey_levels(frames[:1]) == pytest.approx([40 + 4 * (frames[0].number - 1)], abs=2)


@pytest.mark.parametrize(("name", "codec"), [("a.mp4", "libx265"), ("a.ts", "libx264")])
def test_frames_that_a_lost_one_takes_with_it_keep_their_numbers(tmp_path, name, codec):
    path = write_video(tmp_path / name, np.arange(48) / 10, codec=codec, steady=True, keyframe_interval=12)
    with av.open(path) as container:
        offsets = [packet.pos for packet in container.demux() if packet.size]
    data = bytearray(path.read_bytes())
    data[offsets[12] : offsets[15]] = bytes(offsets[15] - offsets[12])
    path.write_bytes(data)
    with pytest.warns(InputWarning, match="could not be decoded"):
        frames = list(find_source(path).frames())
    assert len(frames) < 48 == frames[-1].number
    assert [frame.time for frame in frames] == pytest.approx([(frame.number - 1) / 10 for frame in frames])
