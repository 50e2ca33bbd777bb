"""Reading and writing on background threads, so that the model does not wait for either."""

import collections
import contextlib
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_QUEUE_LENGTH = 4  # frames; enough to hide a slow one, and few enough for 8K images to fit in memory


def read_ahead[Item](items: Iterable[Item], interrupt: Callable[[], None] | None = None) -> Generator[Item]:
    """Yields the same items, which another thread reads a few ahead. An error is raised when its item's turn comes.

    If reading can block for long, `interrupt` must end that wait. It is called when the caller stops.
    """
    iterator = iter(items)
    with ThreadPoolExecutor(1) as reader:
        pending: collections.deque[Future[Item | None]] = collections.deque()
        try:
            while True:
                while len(pending) < _QUEUE_LENGTH:
                    pending.append(reader.submit(next, iterator, None))
                item = pending.popleft().result()
                if item is None:
                    return
                yield item
        finally:
            if interrupt:
                interrupt()
            reader.shutdown(cancel_futures=True)


@contextlib.contextmanager
def in_background(function: Callable[..., None]) -> Iterator[Callable[..., None]]:
    """Yields a version of `function` that returns at once.

    The calls run in order on another thread, and the end of the block waits for them.
    """
    pending: collections.deque[Future[None]] = collections.deque()

    def submit(*arguments: Any) -> None:
        if len(pending) == _QUEUE_LENGTH:
            pending.popleft().result()
        pending.append(thread.submit(function, *arguments))

    with ThreadPoolExecutor(1) as thread:
        yield submit
        for call in pending:
            call.result()
