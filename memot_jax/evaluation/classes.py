"""Giving each class one id in the labels and the results, whether the files name their classes or number them."""

import collections
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import linear_sum_assignment

from memot_jax.core.errors import InputError, warn_input
from memot_jax.evaluation.fit import MIN_BOXES, sample_overlaps
from memot_jax.evaluation.overlaps import MATCH_IOU, Overlaps
from memot_jax.io.classes import find_class
from memot_jax.io.tables import NO_CLASS, TableFile

_MIN_AGREEMENT = 0.9  # the fraction of a class's matches that must fall on one other class for it to be that class
_CLEAR_MAJORITY = 2 / 3


class Classes:
    """The classes of one evaluation. The labels' keep their ids, unless two sequences give one id different names.

    Args:
        labels: the label file of each sequence.
        class_map: the labels' class for some of the results' classes. Each is a name, or a number as text.

    Attributes:
        names: by class id, for the classes that have one.
        labels: the label files with these ids.
    """

    def __init__(self, labels: Sequence[TableFile], class_map: Mapping[str, str]) -> None:
        self.names: dict[int, str] = {}
        self._class_map = class_map
        self._used_ids = {class_id for file in labels for class_id in [*_ids_in(file), *file.class_names]}
        self._new_ids = [
            {class_id: self._id_of(name, preferred=class_id) for class_id, name in file.class_names.items()}
            for file in labels
        ]
        self.labels = [self._with_ids(file, ids) for file, ids in zip(labels, self._new_ids, strict=True)]
        self._label_ids = {class_id for file in self.labels for class_id in _ids_in(file)}

    def renumber(self, results: Sequence[TableFile], checks: bool) -> tuple[list[TableFile], list[str]]:
        """Returns one tracker's results with these ids, and a note of the classes that had to be told by their boxes.

        Args:
            results: a file for each sequence.
            checks: whether to raise `InputError` if the boxes show that a class may be paired wrongly.
        """
        self._used_ids.update(class_id for file in results for class_id in _ids_in(file))
        new_ids = [self._stated_ids(file, index) for index, file in enumerate(results)]
        paired = self._pair_by_overlap(results, new_ids, checks)
        renumbered = []
        for file, labels, ids in zip(results, self.labels, new_ids, strict=True):
            for class_id in _ids_in(file) - ids.keys():
                title = _title(file.class_names, class_id)
                ids[class_id] = paired[title] if title in paired else self._id_of(f"{title} of the results")
            renumbered.append(self._with_ids(file, ids))
            if checks and not self._class_map:
                self._check_pairing(labels, file, ids)
        pairs = ", ".join(f"{title} as {_title(self.names, class_id)}" for title, class_id in sorted(paired.items()))
        return renumbered, [f"classes are paired by their boxes: {pairs}"] if paired else []

    def _with_ids(self, file: TableFile, new_ids: Mapping[int, int]) -> TableFile:
        """Returns a file with new class ids. A class that `new_ids` lacks keeps its own."""
        own_ids = {class_id: class_id for class_id in [NO_CLASS, *_ids_in(file)]}
        return file.with_class_ids(own_ids | dict(new_ids), self.names)

    def _id_of(self, name: str, preferred: int | None = None) -> int:
        """Returns the id of the class with this name. A new class gets the preferred id, if no other has it."""
        index = find_class(name, list(self.names.values()))
        if index is not None:
            return list(self.names)[index]
        class_id = max([0, *self._used_ids]) + 1 if preferred is None or preferred in self.names else preferred
        self._used_ids.add(class_id)
        self.names[class_id] = name
        return class_id

    def _stated_ids(self, results: TableFile, sequence: int) -> dict[int, int]:
        """Returns the new id of each class of a results file that the files, or the class map, leave no doubt about."""
        labels = self.labels[sequence]
        label_ids = self._new_ids[sequence]
        new_ids = {}
        for class_id in _ids_in(results):
            name = results.class_names.get(class_id)
            target = self._mapped_class(name, class_id if results.has_class_ids else None)
            if target is not None and target.isdecimal() and labels.has_class_ids:
                new_ids[class_id] = label_ids.get(int(target), int(target))
            elif target is not None:
                new_ids[class_id] = self._id_of(target)
            elif name is not None and label_ids:
                new_ids[class_id] = self._id_of(name)
            elif (results.has_class_ids and labels.has_class_ids) or not self._label_ids:
                new_ids[class_id] = label_ids.get(class_id, class_id)
        return new_ids

    def _mapped_class(self, name: str | None, class_id: int | None) -> str | None:
        """Returns what the class map gives for a class of the results, by its name or else its number."""
        sources = list(self._class_map)
        index = None if name is None else find_class(name, sources)
        return self._class_map.get(str(class_id)) if index is None else self._class_map[sources[index]]

    def _pair_by_overlap(
        self, results: Sequence[TableFile], stated_ids: Sequence[Mapping[int, int]], checks: bool
    ) -> dict[str, int]:
        """Pairs the results' other classes one to one with the labels', so that the most boxes agree in class."""
        taken = {class_id for ids in stated_ids for class_id in ids.values()}
        counts: collections.Counter[tuple[str, int]] = collections.Counter()
        for file, labels, stated in zip(results, self.labels, stated_ids, strict=True):
            if _ids_in(file) - stated.keys():
                true_classes, predicted_classes = _matched_classes(sample_overlaps(labels.table, file.table))
                counts.update(
                    (_title(file.class_names, predicted), true)
                    for true, predicted in zip(true_classes.tolist(), predicted_classes.tolist(), strict=True)
                    if predicted not in stated and true not in taken and NO_CLASS not in (true, predicted)
                )
        titles = sorted({title for title, _ in counts})
        class_ids = sorted({class_id for _, class_id in counts})
        matrix = np.array([[counts[title, class_id] for class_id in class_ids] for title in titles], ndmin=2)
        paired = {}
        for row, column in zip(*linear_sum_assignment(matrix, maximize=True), strict=True):
            count = matrix[row, column]
            if count >= _CLEAR_MAJORITY * min(matrix[row].sum(), matrix[:, column].sum()):
                paired[titles[row]] = class_ids[column]
            elif count >= MIN_BOXES and checks:
                guess = f"{titles[row]}={_title(self.names, class_ids[column])}"
                raise InputError(
                    f"{results[0].path}: one of it and the labels names its classes, the other numbers them, and the "
                    f"boxes do not show which is which; say so as in --class-map {guess}"
                )
        return paired

    def _check_pairing(self, labels: TableFile, results: TableFile, new_ids: Mapping[int, int]) -> None:
        """Checks for a class of the results that nearly always lies on one other class of the labels.

        It raises `InputError` if the labels never use that class. Otherwise the tracker may really confuse the two,
        so it only warns.
        """
        has_one_class = max(len(self._label_ids), len(new_ids)) < 2
        if has_one_class or NO_CLASS in labels.table.classes or NO_CLASS in results.table.classes:
            return
        scored_labels = labels.table[labels.table.scores != 0]
        true_classes, predicted_classes = _matched_classes(sample_overlaps(scored_labels, results.table))
        for predicted in np.unique(predicted_classes).tolist():
            candidates, counts = np.unique(true_classes[predicted_classes == predicted], return_counts=True)
            true_class = int(candidates[counts.argmax()])
            means_one_class = counts.max() >= max(MIN_BOXES, _MIN_AGREEMENT * counts.sum())
            covers_that_class = np.mean(predicted_classes[true_classes == true_class] == predicted) > _MIN_AGREEMENT
            if true_class != new_ids[predicted] and means_one_class and covers_that_class:
                title = _title(results.class_names, predicted)
                true_title = _title(self.names, true_class)
                location = results.location(int(np.argmax(results.table.classes == predicted)))
                message = f"{location}: its class {title} is class {true_title} in {labels.path}"
                if new_ids[predicted] not in self._label_ids:
                    raise InputError(
                        f"{message}; give --class-map {title}={true_title}, ignore classes with --rule mot15, or score "
                        "it as wrong with --no-checks"
                    )
                warn_input(f"{message}, and is scored as wrong; --class-map {title}={true_title} would pair them")


def _ids_in(file: TableFile) -> set[int]:
    return set(np.unique(file.table.classes).tolist()) - {NO_CLASS}


def _title(names: Mapping[int, str], class_id: int) -> str:
    return names.get(class_id, str(class_id))


def _matched_classes(overlaps: Overlaps) -> tuple[np.ndarray, np.ndarray]:
    """Returns the label's class and the result's class for each pair of boxes that overlap at IoU 0.5."""
    is_close = overlaps.iou >= MATCH_IOU
    true_classes = overlaps.labels.classes[overlaps.label_rows[is_close]]
    return true_classes, overlaps.results.classes[overlaps.result_rows[is_close]]
