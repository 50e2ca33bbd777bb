"""The TFDS builder for CrowdHuman's validation set (Shao et al., 2018), which the paper mixes into MOT17."""

import json
from pathlib import Path

import numpy as np

from data_pipelines.datasets.footage import FrameOnDisk
from data_pipelines.datasets.records import FrameBuilder
from memot_jax.core.errors import InputError


class CrowdHuman(FrameBuilder):
    """Full-body boxes, without the masked and ignored ones. Each image is a video of one frame."""

    def __init__(self, root: Path, cache: Path) -> None:
        self._annotations = root / "annotation_val.odgt"
        if not self._annotations.is_file():
            raise InputError(
                f"{self._annotations}: no such file; give CrowdHuman's folder in --config.data.crowdhuman=DIR, "
                "or train without it: --config.data.crowdhuman="
            )
        self._images = {file.stem: file for file in root.glob("**/Images/*.jpg")} | {
            file.stem: file
            for file in root.glob("Images/*.jpg")  # `**` does not follow a link
        }
        super().__init__(cache)

    def read_videos(self) -> list[list[FrameOnDisk]]:
        """Parse the download."""
        lines = self._annotations.read_text(encoding="utf-8-sig").split("\n")
        videos = [[self._read(number, line)] for number, line in enumerate(lines, 1) if line.strip()]
        if not videos:
            raise InputError(f"{self._annotations}: the file is empty")
        return videos

    def _read(self, number: int, line: str) -> FrameOnDisk:
        try:
            record = json.loads(line)
            name = record["ID"]
            people = [b for b in record["gtboxes"] if b["tag"] == "person" and not b.get("extra", {}).get("ignore")]
            full, shown = (
                np.array([b[kind] for b in people], float).reshape(len(people), 4) for kind in ("fbox", "vbox")
            )
        except (ValueError, KeyError, TypeError) as error:
            raise InputError(f"{self._annotations}, row {number}: not a CrowdHuman record ({error!r})") from error
        if name not in self._images:
            raise InputError(f"{self._annotations}, row {number}: no Images/{name}.jpg beside or below it")
        return FrameOnDisk(
            file=self._images[name],
            boxes=np.concatenate([full[:, :2], full[:, :2] + full[:, 2:]], axis=1),
            ids=np.arange(len(people)),
            classes=np.zeros(len(people), int),
            visibility=np.clip(shown[:, 2:].prod(axis=1) / np.maximum(full[:, 2:].prod(axis=1), 1), 0, 1),
        )
