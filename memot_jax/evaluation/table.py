"""A report as plain text, at most 100 columns wide."""

import textwrap

from memot_jax.evaluation.scoring import Report, Scores

_WIDTH = 100
_RATES = ("HOTA", "DetA", "AssA", "MOTA", "MOTP", "IDF1")
_COUNTS = {"IDSW": "IDSW", "MT": "MT", "ML": "ML", "FP": "CLR_FP", "FN": "CLR_FN"}


def format_table(report: Report) -> str:
    """A row for each sequence and class, the pooled row, and the rules that were applied."""
    named = [*report.sequences.items(), *((f"class {kind}", scores) for kind, scores in report.classes.items())]
    rows = [("Sequence", [*_RATES, *_COUNTS])]
    rows += [(name, _cells(scores)) for name, scores in [*named, ("Combined", report.combined)]]
    widths = [2 + max(map(len, column)) for column in zip(*(cells for _, cells in rows), strict=True)]
    name_width = min(max(len(name) for name, _ in rows), _WIDTH - sum(widths))
    lines = []
    for name, cells in rows:
        *above, last = textwrap.wrap(name, name_width) or [""]
        lines += [*above, last.ljust(name_width) + "".join(map(str.rjust, cells, widths))]
    rule = "-" * len(lines[0])
    return "\n".join([lines[0], rule, *lines[1:-1], rule, lines[-1], *(f"Rule: {text}" for text in report.rules)])


def _cells(scores: Scores) -> list[str]:
    return [f"{scores[name]:.3f}" for name in _RATES] + [str(scores[name]) for name in _COUNTS.values()]
