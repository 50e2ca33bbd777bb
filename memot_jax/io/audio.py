"""Carrying a video file's sound over into the drawn video."""

from collections.abc import Iterator
from fractions import Fraction
from pathlib import Path

import av
from av.container import OutputContainer

from memot_jax.core.errors import warn_input
from memot_jax.io.containers import open_video

_SAMPLE_RATE = 48_000
_BITS_PER_CHANNEL = 96_000  # per second
_MAX_DRIFT_SECONDS = 0.05  # sound that is further than this from its timestamp is moved back onto it


class AudioCopier:
    """Encodes a file's first audio stream as AAC, which browsers play, in step with the frames that are written.

    It does nothing if the file has no sound.

    Args:
        source: the video file.
        output: the container to write to. Nothing may have been written to it yet.
    """

    def __init__(self, source: Path, output: OutputContainer) -> None:
        self._source = source
        self._output = output
        self._input, video = open_video(source)
        self._video_start = float((video.start_time or 0) * (video.time_base or 0))
        self._position = 0  # in samples, up to which sound has been written
        self._stream: av.AudioStream | None = None
        self._chunks: Iterator[av.AudioFrame] = iter(())
        if not self._input.streams.audio:
            return
        audio = self._input.streams.audio[0]
        if audio.codec_context is None:
            warn_input(f"{source}: there is no decoder for its sound, so the drawn video has none")
            return
        is_mono = audio.codec_context.layout.nb_channels == 1
        layout = "mono" if is_mono else "stereo"
        self._stream = output.add_stream("aac", _SAMPLE_RATE, layout=layout)
        self._stream.codec_context.bit_rate = _BITS_PER_CHANNEL * (1 if is_mono else 2)
        self._chunks = self._resampled(audio, layout)

    def write_until(self, time: float) -> None:
        """Writes the sound up to `time`, in seconds since the first frame."""
        while self._stream and self._position < time * _SAMPLE_RATE and (chunk := next(self._chunks, None)):
            self._write(self._stream, chunk)

    def close(self) -> None:
        """Writes what the encoder still holds, and closes the source."""
        with self._input:
            if self._stream and self._position:
                self._output.mux(self._stream.encode())

    def _write(self, stream: av.AudioStream, chunk: av.AudioFrame) -> None:
        if chunk.time is not None:
            start = round((chunk.time - self._video_start) * _SAMPLE_RATE)
            if start + chunk.samples <= 0:  # it is over before the first frame
                return
            if not self._position or start - self._position > _MAX_DRIFT_SECONDS * _SAMPLE_RATE:
                self._position = max(start, 0)
        chunk.pts = self._position
        chunk.time_base = Fraction(1, _SAMPLE_RATE)
        self._position += chunk.samples
        self._output.mux(stream.encode(chunk))

    def _resampled(self, audio: av.AudioStream, layout: str) -> Iterator[av.AudioFrame]:
        resamplers: dict[tuple[str, str, int], av.AudioResampler] = {}  # a broadcast can change its format midway
        for frame in self._decoded(audio):
            input_format = frame.format.name, frame.layout.name, frame.sample_rate
            if input_format not in resamplers:
                resamplers[input_format] = av.AudioResampler("fltp", layout, _SAMPLE_RATE)
            yield from resamplers[input_format].resample(frame)

    def _decoded(self, audio: av.AudioStream) -> Iterator[av.AudioFrame]:
        """Yields the sound that can be decoded. Damage in it leaves a gap, and does not stop the run."""
        try:
            for packet in self._input.demux(audio):
                try:
                    yield from audio.decode(packet)
                except av.FFmpegError:
                    continue
        except av.FFmpegError:
            warn_input(f"{self._source}: the sound breaks off at {self._position / _SAMPLE_RATE:.1f} seconds")
