"""Pretrained weights: from a folder that the user names, or from the Hugging Face hub, announced."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

FILES = ("config.json", "model.safetensors")


class ModelUnavailable(OSError):
    pass


def model_folder(source: str | Path) -> Path:
    """A folder with the model's two files. Once they are cached, the hub is not asked again."""
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    folder = Path(source).expanduser()
    if isinstance(source, Path) or folder.exists():
        if missing := [name for name in FILES if not (folder / name).is_file()]:
            raise ModelUnavailable(f"{folder}: a pretrained model's folder needs {' and '.join(missing)}")
        return folder.absolute()
    try:
        files = [try_to_load_from_cache(source, name) for name in FILES]
        if not all(isinstance(file, str) for file in files):
            print(f"Downloading the pretrained model {source} from huggingface.co, once.", file=sys.stderr)
            files = [hf_hub_download(source, name) for name in FILES]
    except Exception as error:  # the hub's client raises its own errors, and those of its HTTP library
        raise ModelUnavailable(
            f"{source} is no folder, and could not be downloaded ({type(error).__name__}). On another machine, fetch "
            f"{' and '.join(FILES)} from https://huggingface.co/{source} into a folder, and name that folder instead."
        ) from error
    return Path(str(files[-1])).parent


@contextmanager
def quietly() -> Iterator[None]:
    """transformers draws a bar, and lists unused weights, at every load."""
    from transformers.utils import logging

    verbosity, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if bars:
            logging.enable_progress_bar()
