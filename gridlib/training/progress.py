"""Progress bars that a person sees, and that leave nothing behind in a saved notebook or a log."""

import os
import sys
from collections.abc import Collection, Iterable
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")


def progress(items: Collection[T], title: str, done: int = 0) -> Iterable[T]:
    """Show a bar in a terminal or in JupyterLab, once the work has taken two seconds."""
    watched = sys.stderr.isatty() or "JPY_SESSION_NAME" in os.environ  # set by a Jupyter server, not by a batch run
    return tqdm(items, title, done + len(items), initial=done, leave=False, delay=2, disable=not watched)
