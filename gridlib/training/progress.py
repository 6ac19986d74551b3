"""Progress bars that a person sees, and that leave nothing behind in a saved notebook or a log."""

import os
import sys
from collections.abc import Iterable, Sized

from tqdm import tqdm


def progress[T](items: Iterable[T], title: str, done: int = 0, total: int | None = None) -> Iterable[T]:
    """Show a bar in a terminal or in JupyterLab, once the work has taken two seconds."""
    watched = sys.stderr.isatty() or "JPY_SESSION_NAME" in os.environ  # set by a Jupyter server, not by a batch run
    total = done + len(items) if isinstance(items, Sized) else total
    return tqdm(items, title, total, initial=done, leave=False, delay=2, disable=not watched)
