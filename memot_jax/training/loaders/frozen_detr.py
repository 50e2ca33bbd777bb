"""The data loader of a MeMOT on a frozen DETR. The detector runs once on each frame and view, before training."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

from data_pipelines.datasets.splits import read_splits
from data_pipelines.datasets.targets import labelled_videos
from data_pipelines.datasets.videos import labels_digest
from data_pipelines.images.augmentation import View
from data_pipelines.images.cached import CachedClips, CachedVideo, CachedVideos
from data_pipelines.images.config import DataConfig
from memot_jax.core.errors import InputError, UnavailableError
from memot_jax.detectors.detr import DetrDetector, resized_size
from memot_jax.evaluation.scoring import Scores
from memot_jax.models.protocol import Model
from memot_jax.tracking.preprocessing import ModelInputs
from memot_jax.training.loaders.images import SampledClipLoader
from memot_jax.training.validation import validate_on_images
from memot_jax.weights.trained import TrainedModel


class FrozenDetrLoader(SampledClipLoader):
    """Loads clips of DETR's cached outputs."""

    def __init__(self, model: Model, config: DataConfig, validate: bool) -> None:
        if config.kind != "motchallenge" or config.crowdhuman:
            raise InputError("a frozen DETR trains on videos on disk: data.kind is motchallenge, and crowdhuman empty")
        self._classes = model.classes
        self._max_sides = model.config.image_size
        self._crop_resolution = config.crop_resolution
        self._threads = max(config.threads, 1)
        self._detector = DetrDetector(weights=config.detector)
        self._splits = read_splits(config, validate)

        settings = config.detector, self._classes, self._max_sides, self._crop_resolution
        self._labels = labelled_videos(self._splits.training, self._classes)
        self._training = CachedVideos(self._splits.training, self._labels, settings, config)
        self._validation = [CachedVideo(excerpt, 0, settings, config) for excerpt in self._splits.validation]
        self._clips = CachedClips([self._training], config)

    def prepare(self) -> int:
        """Runs the detector wherever no earlier run has, and returns the number of training frames."""
        try:
            for video in *self._training.outputs, *self._validation:
                video.fill(self._detect, self._threads)
        except UnavailableError as error:
            raise InputError(f"{error.__cause__}. Give a copy of it in --config.data.detector=DIR") from error
        return len(self._clips)

    def labels_digest(self) -> str:
        """Returns a hash that changes when the training labels do."""
        return labels_digest(self._labels)

    def validate(self, model: TrainedModel) -> Scores:
        """Returns the model's scores on the validation videos."""
        excerpts = [
            excerpt.only(video.frames) for excerpt, video in zip(self._splits.validation, self._validation, strict=True)
        ]
        return validate_on_images(model, excerpts, map(_model_inputs, self._validation))

    def validates_on_training_frames(self) -> bool:
        """Returns whether any validation frame is also trained on."""
        return self._splits.overlap()

    def _detect(self, image: Image.Image, view: View) -> dict[str, np.ndarray]:
        # All crops are scaled to one size, so that they use one compiled network.
        is_crop = view.window != (0, 0, *image.size)
        shorter, longer = (round(side * (self._crop_resolution if is_crop else 1)) for side in sorted(self._max_sides))
        pixels = view.render(image, resized_size((image.height, image.width), (shorter, longer)))
        return self._detector.memot_inputs(pixels, self._classes, (shorter, longer))


def _model_inputs(video: CachedVideo) -> Iterator[ModelInputs]:
    """Yields what the tracker would compute from each of a video's images."""
    width, height = video.size
    box_scale = np.array([width, height, width, height], np.float32)
    for index in range(len(video)):
        yield ModelInputs(video.read(index), box_scale)
