"""The scores and the differences as plain records, which `memot evaluate --json` prints."""

from collections.abc import Mapping, Sequence
from typing import Any

from memot_jax.evaluation.differences import Difference
from memot_jax.evaluation.scoring import Report, Scores
from memot_jax.evaluation.timelines import UNMATCHED, Mistake


def to_record(reports: Mapping[str, Report], differences: Sequence[Difference]) -> dict[str, Any]:
    """Returns one result's scores with TrackEval's fields alone, or several results' with their differences."""
    if len(reports) == 1:
        (report,) = reports.values()
        return _scores_record(report, left_out="Merges")
    return {
        "results": {name: _scores_record(report) for name, report in reports.items()},
        "differences": [_difference_record(difference) for difference in differences],
    }


def _scores_record(report: Report, left_out: str = "") -> dict[str, Any]:
    def fields(scores: Scores) -> Scores:
        return {field: value for field, value in scores.items() if field != left_out}

    record: dict[str, Any] = {
        "combined": fields(report.combined),
        "sequences": {name: fields(scores) for name, scores in report.sequences.items()},
    }
    if report.classes:
        record["classes"] = {class_id: fields(scores) for class_id, scores in report.classes.items()}
    return record


def _difference_record(difference: Difference) -> dict[str, Any]:
    mistake = difference.mistake
    return {
        "sequence": difference.sequence,
        "kind": mistake.kind,
        "results": list(difference.mistakes),
        "boxes": mistake.size,
        **_ends_record(mistake),
    }


def _ends_record(mistake: Mistake) -> dict[str, Any]:
    return {
        name: {
            "frame": observation.frame,
            "object": None if observation.object_id == UNMATCHED else observation.object_id,
            "id": None if observation.track_id == UNMATCHED else observation.track_id,
        }
        for name, observation in (("start", mistake.start), ("end", mistake.end))
    }
