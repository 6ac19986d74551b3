"""Decoding on all cores. Pillow, OpenCV and PyAV release the interpreter lock, so threads suffice."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import torch

from gridlib.training.progress import progress


def in_threads[T, R](function: Callable[[T], R], items: Collection[T], title: str) -> Iterator[R]:
    """`map`, in order, working only a little ahead so that memory stays flat."""
    workers = min(8, torch.get_num_threads())  # each may hold a pair of large photos
    waiting: deque[Future[R]] = deque()
    threads = ThreadPoolExecutor(workers)
    try:
        for item in progress(items, title):
            waiting.append(threads.submit(function, item))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)  # an interrupt does not wait for work that has not begun


def ahead[T](items: Iterator[T], count: int) -> Iterator[T]:
    """The same items, of which another thread makes up to `count` before they are asked for."""
    thread, end = ThreadPoolExecutor(1), object()
    try:
        waiting = deque[Future[Any]](thread.submit(next, items, end) for _ in range(count))
        while (item := waiting.popleft().result()) is not end:
            waiting.append(thread.submit(next, items, end))
            yield item
    finally:
        thread.shutdown(cancel_futures=True)
