"""Reading and writing on background threads, so that the model does not wait for either."""

import collections
import contextlib
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

_QUEUE_LENGTH = 4  # frames; enough to hide a slow one, and few enough for 8K images to fit in memory


def prefetch[Item, Result](
    items: Iterable[Item], function: Callable[[Item], Result], threads: int, interrupt: Callable[[], None] | None = None
) -> Iterator[tuple[Item, Result]]:
    """Yields `(item, function(item))` for each item in order, and works a few items ahead of the caller.

    One thread reads `items`, and `threads` others call `function`. An error is raised when its item's turn comes.
    If reading can block for long, `interrupt` must end that wait. It is called when the caller stops.
    """
    iterator = iter(items)

    def process(next_item: Future[Item | None]) -> tuple[Item, Result] | None:
        item = next_item.result()
        return None if item is None else (item, function(item))

    with ThreadPoolExecutor(1) as reader, ThreadPoolExecutor(threads) as workers:
        pending: collections.deque[Future[tuple[Item, Result] | None]] = collections.deque()
        try:
            while True:
                while len(pending) < _QUEUE_LENGTH:
                    next_item = reader.submit(next, iterator, None)
                    pending.append(workers.submit(process, next_item))
                result = pending.popleft().result()
                if result is None:
                    return
                yield result
        finally:
            if interrupt:
                interrupt()
            workers.shutdown(cancel_futures=True)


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
