"""Work on all cores. Pillow, OpenCV, PyAV and torch release the interpreter lock, so threads suffice."""

from collections import deque
from collections.abc import Callable, Collection, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from typing import Any

import torch
from threadpoolctl import ThreadpoolController

from gridlib.training.progress import progress

MAX_WORKERS = 8  # each may hold a pair of large photos


def in_threads[T, R](function: Callable[[T], R], items: Collection[T], title: str) -> Iterator[R]:
    """`map`, in order, working only a little ahead so that memory stays flat."""
    cores = torch.get_num_threads()
    workers = max(1, min(MAX_WORKERS, cores, len(items)))
    waiting: deque[Future[R]] = deque()
    threads = ThreadPoolExecutor(workers, initializer=_keep_to, initargs=(cores // workers,))
    try:
        for item in progress(items, title):
            waiting.append(threads.submit(function, item))
            if len(waiting) > 2 * workers:
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        threads.shutdown(cancel_futures=True)  # an interrupt does not wait for work that has not begun


def _keep_to(cores: int) -> None:
    """This thread's share for torch. One photo on each core is faster than each photo on all of them."""
    if torch.get_num_threads() != cores:  # asking lets torch set the thread up, which would undo the limit later
        _openmp().limit(limits=cores)


@cache
def _openmp() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="openmp")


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
