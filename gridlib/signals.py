"""Ctrl-C and a kill. The command imports this before anything slow, so it needs only the standard library."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress


@contextmanager
def on_stop(handler: Callable[[int, object], None]) -> Iterator[None]:
    """Within this, SIGINT and SIGTERM go to `handler`. One that the process was told to ignore stays ignored."""
    heeded = [number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN]
    usual = {}
    with suppress(ValueError):  # only the main thread gets signals
        usual = {number: signal.signal(number, handler) for number in heeded}
    try:
        yield
    finally:
        for number, earlier in usual.items():
            signal.signal(number, earlier)
