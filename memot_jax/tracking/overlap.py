"""Work on other threads, so that the model never waits for a frame to be read or written."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_DEPTH = 4  # frames that may wait at either end


def ahead[A, B](items: Iterable[A], prepare: Callable[[A], B], threads: int) -> Iterator[tuple[A, B]]:
    """Each item, in order, with what `prepare` makes of it. An error is raised in its item's turn."""
    source = iter(items)

    def work(reading: Future[A | None]) -> tuple[A, B] | None:
        item = reading.result()
        return None if item is None else (item, prepare(item))

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(threads) as workers:
        pending: collections.deque[Future[tuple[A, B] | None]] = collections.deque()
        try:
            while True:
                while len(pending) < _DEPTH:
                    pending.append(workers.submit(work, reader.submit(next, source, None)))
                if (result := pending.popleft().result()) is None:
                    return
                yield result
        finally:
            workers.shutdown(cancel_futures=True)


@contextlib.contextmanager
def behind(consume: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """A form of `consume` that returns at once. Its calls run in order, and the block's end waits for them."""
    pending: collections.deque[Future[None]] = collections.deque()

    def submit(*arguments: Any) -> None:
        if len(pending) == _DEPTH:
            pending.popleft().result()
        pending.append(thread.submit(consume, *arguments))

    with ThreadPoolExecutor(1) as thread:
        yield submit
        for call in pending:
            call.result()
