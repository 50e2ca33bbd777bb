"""The benchmark of a whole video, from its file to its tracks, against PyTorch's DETR alone on every frame."""

import copy
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import transformers

import memot_jax
from experiments.speed import pytorch
from experiments.speed.timing import Row, time_interleaved, time_once
from memot_jax.core.defaults import DEFAULT_DETECTOR, DetectFps
from memot_jax.detectors.detr import MAX_SIDES, resized_size
from memot_jax.io.images import read_image
from memot_jax.io.sequences import Sequence
from memot_jax.io.video_writer import VideoWriter
from memot_jax.weights.hub import REVISIONS

_FPS = 30
# Each is 1080p, and is timed on its first so many frames at this rate of the detector.
_RUNS: tuple[tuple[str, int, DetectFps | None], ...] = (
    ("MOT17-04", 150, None),  # a crowd from above
    ("MOT17-09", 150, None),  # people who pass close to the camera
    ("MOT17-11", 150, None),  # a camera that is carried through a mall
    ("MOT17-09", 30, "all"),
)


def video(root: Path) -> Iterator[Row]:
    """Times `track_video`, decoding included. The peer gets an image that is already decoded and resized."""
    model = transformers.DetrForObjectDetection.from_pretrained(
        DEFAULT_DETECTOR, revision=REVISIONS[DEFAULT_DETECTOR]
    ).eval()
    peers = {"float32": model, "bfloat16": copy.deepcopy(model).bfloat16()}
    for name, frame_count, detect_fps in _RUNS:
        files = Sequence.from_folder(root / f"MOT17/train/{name}-FRCNN").images()[:frame_count]
        first_image = read_image(files[0])
        resized = np.asarray(first_image.resize(resized_size((first_image.height, first_image.width), MAX_SIDES)))
        peer_calls = {precision: pytorch.inference(peer, resized) for precision, peer in peers.items()}

        # The peer is timed before and after, in case the machine's speed drifts.
        before = time_interleaved(peer_calls, rounds=3)
        seconds, detected_count = _time_tracking(files, detect_fps)
        after = time_interleaved(peer_calls, rounds=3)
        peer_seconds, precision = min(((before[key] + after[key]) / 2, key) for key in peers)
        ours = frame_count / seconds
        yield Row(
            f"`track_video` on {name}, `detect_fps={detect_fps!r}`, detecting in {detected_count} of {frame_count}",
            f"ours {ours:.3g} frames/s, PyTorch in {precision} {1 / peer_seconds:.3g}",
            f"{ours * peer_seconds:.2f}x",
        )


def _time_tracking(files: list[Path], detect_fps: DetectFps | None) -> tuple[float, int]:
    """Returns the seconds that these images take as H.264, and the number of them that the detector ran on."""
    with tempfile.TemporaryDirectory() as folder:
        clip = Path(folder, "clip.mp4")
        with VideoWriter(clip, _FPS) as writer:
            for file in files:
                writer.write(np.asarray(read_image(file)))
        results: list[memot_jax.Tracks] = []

        def run(rate: DetectFps | None) -> None:
            results[:] = (tracks for _, tracks in memot_jax.track_video(clip, detect_fps=rate))

        run(1)  # to compile
        seconds = time_once(lambda: run(detect_fps))
    assert len(results) == len(files)
    assert all(len(tracks) for tracks in results)
    return seconds, sum(not tracks.predicted.all() for tracks in results)
