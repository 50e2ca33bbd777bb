import itertools
import threading

import pytest

from memot_jax.core.threads import in_background, read_ahead


def test_a_reading_error_comes_after_every_frame_before_it():
    def damaged():
        yield from (1, 2)
        raise OSError("cut off")

    results = read_ahead(damaged())
    assert [next(results), next(results)] == [1, 2]
    with pytest.raises(OSError, match="cut off"):
        next(results)


def test_an_endless_source_is_read_only_a_little_ahead_and_closing_ends_the_threads():
    source, threads = itertools.count(), set(threading.enumerate())
    results = read_ahead(source)
    next(results)
    results.close()
    assert next(source) < 10
    assert set(threading.enumerate()) <= threads


def test_writes_keep_their_order_and_the_last_ones_error_is_not_lost():
    written = []

    def write_all():
        with in_background(lambda n: written.append(60 // n)) as write:
            for n in range(6, -1, -1):
                write(n)

    with pytest.raises(ZeroDivisionError):
        write_all()
    assert written == [10, 12, 15, 20, 30, 60]
