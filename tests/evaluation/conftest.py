import pytest

from tests.evaluation.scenes import write_rows


@pytest.fixture
def evaluate_rows(memot, tmp_path):
    """Runs `memot evaluate` on rows of labels and of results."""

    def run(labels, results, *options, fails=False):
        label_file = write_rows(tmp_path / "gt.txt", labels)
        return memot("evaluate", label_file, write_rows(tmp_path / "mine.txt", results), *options, fails=fails)

    return run
