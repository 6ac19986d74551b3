"""Prose, source and tables: rich in a notebook, plain when a chapter runs as a script."""

import html
import inspect
import sys
import textwrap
from pathlib import Path
from typing import Any

import pandas as pd


def notebooks_folder() -> Path:
    """A script knows its own place; a kernel starts in its notebook's folder."""
    return Path(getattr(sys.modules["__main__"], "__file__", "chapter")).absolute().parent


def publish(plain: str, rich: dict[str, Any]) -> None:
    if "ipykernel" in sys.modules:
        from IPython.display import display

        display(rich, raw=True)
    else:
        print(plain, end="\n\n")


def say(markdown: str) -> None:
    """A sentence with computed numbers in it. Any HTML in it, as from a class name, is shown as text."""
    publish(markdown, {"text/markdown": html.escape(markdown, quote=False)})


def source(*objects: Any) -> None:
    """The library's real code for these functions or classes."""
    code = "\n\n".join(textwrap.dedent(inspect.getsource(one)) for one in objects)
    publish(code, {"text/markdown": f"```python\n{code}```"})


def table(frame: pd.DataFrame, caption: str, digits: int = 1) -> None:
    """A table under a caption that says what it was measured on, or that it is printed in a paper."""
    style: dict[str, Any] = {"float_format": f"{{:.{digits}f}}".format, "na_rep": ""}
    rich = f"<p><b>{html.escape(caption)}</b></p>{frame.to_html(border=0, **style)}"
    publish(f"{caption}\n{frame.to_string(**style)}", {"text/html": " ".join(rich.split())})
