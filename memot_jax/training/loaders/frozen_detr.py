"""The feed of a MeMOT on a frozen DETR. The detector runs once on each frame and view, and never in a step."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from PIL import Image

from data_pipelines.datasets import splits
from data_pipelines.datasets.footage import labels_digest
from data_pipelines.datasets.targets import labelled_videos
from data_pipelines.images.cached import CachedClips, CachedVideo, CachedVideos
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError
from memot_jax.core.terminal import console, progress_bar
from memot_jax.detectors.detr import DetrDetector, resized_size
from memot_jax.evaluation.scoring import Scores
from memot_jax.io.images import read_image
from memot_jax.models.protocol import Model
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.training.loaders.images import SampledClipLoader
from memot_jax.training.validation import validate_on_images
from memot_jax.weights.hub import UnavailableError
from memot_jax.weights.trained import TrainedModel


class FrozenDetrLoader(SampledClipLoader):
    """Clips of DETR's outputs."""

    def __init__(self, model: Model, config: DataConfig, validate: bool) -> None:
        if config.kind != "motchallenge" or config.crowdhuman:
            raise InputError("a frozen DETR trains on videos on disk: data.kind is motchallenge, and crowdhuman empty")
        self._classes, self._sides, self._config = model.classes, model.config.image_size, config
        self._detector, recipe = (
            DetrDetector(weights=config.detector),
            repr((config.detector, model.classes, self._sides)),
        )
        self._training = splits.training_excerpts(config)
        self._validation = splits.validation_excerpts(config) if validate else []
        self._videos = CachedVideos(labelled_videos(self._training, model.classes), recipe, config)
        self._held_out = [CachedVideo(list(video.images.values()), 1, recipe, config) for video in self._validation]
        self._clips = CachedClips([self._videos], config)

    def prepare(self) -> int:
        """Run the detector wherever no earlier run has."""
        for video in (*self._videos.outputs, *self._held_out):
            try:
                self._fill(video)
            except UnavailableError as error:
                raise InputError(f"{error.__cause__}. Give a copy of it in --config.data.detector=DIR") from error
        return len(self._clips)

    def validates_on_training_frames(self) -> bool:
        """Whether the two share a frame."""
        return splits.share_a_frame(self._training, self._validation)

    def labels_digest(self) -> str:
        """It changes when the training labels do."""
        return labels_digest(self._videos.labels)

    def validate(self, model: TrainedModel) -> Scores:
        """The scores on the validation videos."""

        def sights(video: CachedVideo) -> Iterator[ModelInputs]:
            return (
                ModelInputs(video.read(i, 0), np.array(video.size * 2, np.float32)) for i in range(len(video.files))
            )

        return validate_on_images(model, self._validation, map(sights, self._held_out))

    def _fill(self, video: CachedVideo) -> None:
        views, size = range(len(video.views)), resized_size(video.size[::-1], self._sides)
        wanted = {i: [view for view in views if not video.path(i, view).exists()] for i in range(len(video.files))}
        wanted = {i: missing for i, missing in wanted.items() if missing}
        if not wanted:
            return

        def detect(index: int) -> None:
            image = read_image(video.files[index])
            if image.size != video.size:
                raise InputError(f"{video.files[index]}: its size is {image.size}, and the first frame's {video.size}")
            for view in wanted[index]:
                window, flip = video.views[view]
                picture = np.asarray(image.resize(size, Image.Resampling.BILINEAR, box=window))
                picture = picture[:, ::-1] if flip else picture
                video.write(index, view, self._detector.memot_inputs(picture, self._classes, self._sides))

        count, folder = sum(map(len, wanted.values())), video.path(0, 0).parents[1]
        console.print(f"Detecting in {count:,} pictures of {video.files[0].parent}; later runs will reuse {folder}")
        with progress_bar() as bar, ThreadPoolExecutor(max(self._config.threads, 1)) as pool:
            try:
                list(bar.track(pool.map(detect, wanted), len(wanted), description="detecting"))
            finally:
                pool.shutdown(cancel_futures=True)
