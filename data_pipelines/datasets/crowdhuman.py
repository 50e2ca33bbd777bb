"""The TFDS builder for CrowdHuman's validation set (Shao et al., 2018), which the MeMOT paper mixes into MOT17."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from data_pipelines.datasets.records import FrameBuilder
from data_pipelines.datasets.videos import FrameOnDisk
from memot_jax.core.errors import InputError


class CrowdHuman(FrameBuilder):
    """Stores the full-body boxes, except the masked and the ignored ones. Each image is a video of one frame.

    Args:
        root: the folder that holds annotation_val.odgt, with Images/ beside or below it.
        cache: the folder to prepare the records in.
    """

    def __init__(self, root: Path, cache: Path) -> None:
        self._annotations = root / "annotation_val.odgt"
        if not self._annotations.is_file():
            raise InputError(
                f"{self._annotations}: no such file; give CrowdHuman's folder in --config.data.crowdhuman=DIR, "
                "or train without it: --config.data.crowdhuman="
            )
        # The second pattern finds an Images/ that is a symbolic link, which `**` does not follow.
        files = [*root.glob("**/Images/*.jpg"), *root.glob("Images/*.jpg")]
        self._images = {file.stem: file for file in files}
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parses the annotations, which have one JSON object on each line."""
        lines = self._annotations.read_text(encoding="utf-8-sig").split("\n")
        videos = [[self._parse_line(number, line)] for number, line in enumerate(lines, 1) if line.strip()]
        if not videos:
            raise InputError(f"{self._annotations}: the file is empty")
        return videos

    def _parse_line(self, number: int, line: str) -> FrameOnDisk:
        try:
            record = json.loads(line)
            name = record["ID"]
            people = [label for label in record["gtboxes"] if _is_person(label)]
            corners, sizes = _corners_and_sizes(people, "fbox")
            _, visible_sizes = _corners_and_sizes(people, "vbox")
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._annotations}, row {number}: not a CrowdHuman record ({error!r})") from error
        if name not in self._images:
            raise InputError(f"{self._annotations}, row {number}: no Images/{name}.jpg beside or below it")
        return FrameOnDisk(
            file=self._images[name],
            boxes=np.concatenate([corners, corners + sizes], axis=1),
            ids=np.arange(len(people)),
            classes=np.zeros(len(people), int),
            visibility=np.clip(visible_sizes.prod(axis=1) / np.maximum(sizes.prod(axis=1), 1), 0, 1),
        )


def _is_person(label: dict[str, Any]) -> bool:
    return label["tag"] == "person" and not label.get("extra", {}).get("ignore")


def _corners_and_sizes(people: list[dict[str, Any]], key: str) -> tuple[np.ndarray, np.ndarray]:
    """Returns the [K, 2] top left corners and [K, 2] sizes of the full ("fbox") or the visible ("vbox") boxes."""
    boxes = np.array([person[key] for person in people], float).reshape(len(people), 4)
    return boxes[:, :2], boxes[:, 2:]
