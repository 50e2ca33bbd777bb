import os
import subprocess
import sys

import pytest

import memot_jax


def test_a_tracker_of_boxes_leaves_the_default_device_alone():
    """A second CPU device stands for a GPU: it is made JAX's default, and no array may be put on it."""
    code = """if True:
        import jax, memot_jax
        cpu, gpu = jax.devices()
        jax.config.update("jax_default_device", gpu)
        tracker = memot_jax.Tracker()
        assert len(tracker.update([[0, 0, 9, 9]])) == 1
        assert {device for array in jax.live_arrays() for device in array.devices()} == {cpu}
    """
    subprocess.run([sys.executable, "-c", code], env=os.environ | {"JAX_NUM_CPU_DEVICES": "2"}, check=True)


def test_a_device_that_is_not_there_is_refused_in_words(memot, tmp_path):
    (tmp_path / "a.txt").write_text("1,-1,10,10,40,100,0.9\n")
    command = "track", tmp_path / "a.txt", "--out", tmp_path / "out", "--device"
    assert "JAX finds no TPU" in memot(*command, "tpu", fails=True)
    assert "1 track," in memot(*command, "cpu")
    with pytest.raises(memot_jax.InputError, match="cpu, gpu or tpu, not 'cuda:0'"):
        memot_jax.Tracker(device="cuda:0")


def test_the_compilation_cache_is_bounded_and_needs_no_home(tmp_path):
    code = """if True:
        import jax
        from memot_jax.core.devices import enable_compilation_cache
        jax.numpy.ones(2)
        enable_compilation_cache()
        jax.jit(jax.numpy.cos)(1.0)
        assert not jax.config.jax_compilation_cache_dir or jax.config.jax_compilation_cache_max_size == 2**31
    """
    environment = {name: value for name, value in os.environ.items() if not name.startswith(("JAX_COMP", "XDG_"))}
    environment["JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS"] = "0"
    for home in tmp_path, os.devnull:
        run = subprocess.run([sys.executable, "-c", code], env=environment | {"HOME": str(home)}, capture_output=True)
        assert (run.returncode, b"cache" in run.stderr) == (0, False)
    assert list(tmp_path.glob(".cache/memot_jax/xla/*cos*"))
