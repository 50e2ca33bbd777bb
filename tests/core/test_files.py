import subprocess
import sys

import pytest

from memot_jax.core.errors import InputError
from memot_jax.core.files import atomic_write, locked, protect_inputs


def test_a_second_writer_is_refused_and_the_first_finishes_whole(tmp_path):
    path = tmp_path / "out" / "a.txt"
    with atomic_write(path) as partial:
        partial.write_text("first")
        with pytest.raises(InputError, match=r"another run is writing .*a\.txt"), atomic_write(path):
            pass
    assert {file.name: file.read_text() for file in path.parent.iterdir()} == {"a.txt": "first"}


def test_a_killed_run_does_not_keep_its_lock(tmp_path):
    code = """if True:
        import pathlib, sys
        from memot_jax.core.files import atomic_write
        with atomic_write(pathlib.Path(sys.argv[1])):
            print(flush=True)
            input()
    """
    path = tmp_path / "a.txt"
    with subprocess.Popen([sys.executable, "-c", code, path], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as other:
        other.stdout.readline()
        with pytest.raises(InputError), atomic_write(path):
            pass
        other.kill()
    with atomic_write(path) as partial:
        partial.write_text("mine")
    assert path.read_text() == "mine"


def test_a_lock_leaves_no_folder_that_only_it_needed(tmp_path):
    with locked(tmp_path / "runs" / "a" / "training", "busy"):
        assert (tmp_path / "runs" / "a").is_dir()
    assert not list(tmp_path.iterdir())


def test_an_input_is_protected_under_any_of_its_names(tmp_path):
    (tmp_path / "boxes.txt").touch()
    (tmp_path / "a.partial.txt").symlink_to(tmp_path / "boxes.txt")
    protect_inputs([tmp_path / "b.txt"], [tmp_path / "boxes.txt"])
    with pytest.raises(InputError, match="is the input"):
        protect_inputs([tmp_path / "a.txt"], [tmp_path / "boxes.txt"])
