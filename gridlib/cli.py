"""The `gridlib` command. Imports wait until a subcommand needs them, so that `--help` is instant."""

import argparse
import atexit
import gc
import io
import os
import re
import signal
import sys
import threading
import time
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

import gridlib
from gridlib.signals import on_stop

PARTS = {"photos": "fewshot", "pairs": "change", "videos": "actions"}
STOPPED = "stopped before the end"
GRACE = 2  # seconds that worker threads get to finish after an interruption
# torch, OpenCV and safetensors each have their own exception for these, or none.
SHORTAGES = {
    "out of memory|allocate memory|not enough memory|insufficient memory|bad.alloc": "out of memory",
    "no space left|not enough space|disk quota|file write failed|unexpected pos": "the disk is full",
}


def main(arguments: list[str] | None = None) -> int:
    """Run a command, and give its exit status. A mistake, an interruption or a shortage ends it with one line."""
    options = _parser().parse_args(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="replace")  # Windows redirects output in a code page that lacks most letters
    options.notes = []

    def note(message: Warning | str, category: type[Warning], *_: object, **__: object) -> None:
        _say(message)
        options.notes += [str(message)] * category.__module__.startswith("gridlib")

    try:
        with warnings.catch_warnings(), _interruptible(may_exit=arguments is None):
            warnings.showwarning = note
            return options.run(options)
    except KeyboardInterrupt as interrupt:
        return _stopped(*interrupt.args)
    except Exception as error:
        if not (cause := _shortage(error)) and not isinstance(error, ValueError | OSError | ImportError):
            raise
        _say(f"{STOPPED}: {cause}" if cause else error)
        return 1


@contextmanager
def _interruptible(may_exit: bool) -> Iterator[None]:
    """Ctrl-C and SIGTERM both raise KeyboardInterrupt, with their number, so that half-written files are removed."""
    over = threading.Event()

    def leave(number: int) -> None:
        """Python waits for its worker threads, and one may have hours of video to go. All we write survives a kill."""
        time.sleep(GRACE)
        if any(thread.name.startswith("ThreadPool") for thread in threading.enumerate()):
            os._exit(128 + number if over.is_set() else _stopped(number))

    def stop(number: int, _: object) -> None:
        if may_exit:
            threading.Thread(target=leave, args=[number], daemon=True).start()
        raise KeyboardInterrupt(number)

    with on_stop(stop):
        try:
            yield
        finally:
            over.set()


def _stopped(number: int = signal.SIGINT) -> int:
    _say(STOPPED)
    return 128 + number


def _shortage(error: Exception) -> str | None:
    if isinstance(error, ValueError):  # it may quote the user's files
        return None
    text = "out of memory" if isinstance(error, MemoryError) else str(error).lower()
    return next((cause for signs, cause in SHORTAGES.items() if re.search(signs, text)), None)


def _say(message: object) -> None:
    print(f"gridlib: {message}", file=sys.stderr)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="gridlib", description="Three power-grid vision papers, reproduced.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    book = commands.add_parser("book", help="execute the book's chapters and write their figures")
    book.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="a new one is laid out first")
    book.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help="chapters to run, such as 1 or 21")
    book.set_defaults(run=_book)

    site = commands.add_parser("site", help="build the executed book and the docs into a web site, in DIR/site")
    site.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="a book that `book` has run")
    site.set_defaults(run=_site)

    record = commands.add_parser("record", help="run the replicates behind the verdicts that are not yet recorded")
    record.add_argument("plan", nargs="?", default="study", metavar="PLAN", help="study, large or paper")
    record.add_argument("--book", type=Path, default=Path(), metavar="DIR", help="the book that gets the results")
    record.add_argument("--jobs", type=int, metavar="N", help="at once; by default, as many as the machine affords")
    record.add_argument("--background", action="store_true", help="carry on after the terminal closes")
    record.set_defaults(run=_record)

    data = commands.add_parser("data", help="download a public data set into GRIDLIB_DATA")
    data.add_argument("name", nargs="?", metavar="NAME", help="leave it out to list the sets")
    data.set_defaults(run=_data)

    train = commands.add_parser("train", help="learn a model from a folder of photos, pairs or videos")
    train.add_argument("source", type=Path, metavar="DATA", help="a folder a class, a folder a location, or videos")
    train.add_argument("--out", type=Path, required=True, metavar="MODEL", help="the file to write")
    train.add_argument("--task", choices=PARTS, help="what DATA holds, where the folder leaves doubt")
    train.add_argument("--method", metavar="NAME", help="a paper's method or a baseline, in place of our recipe")
    train.add_argument("--seed", type=int, metavar="N", help="0 by default")
    train.add_argument("--steps", type=int, metavar="N", help="for pairs and videos; by default it grows with the data")
    train.add_argument("--backbone", metavar="DIR", help="a DINOv2 in place of the download")
    train.add_argument("--detector", metavar="DIR", help="for videos: a DETR in place of the download")
    train.set_defaults(run=_train)

    predict = commands.add_parser("predict", help="run a saved model on photos, pairs or videos")
    evaluate = commands.add_parser("evaluate", help="score a saved model on labelled photos, pairs or videos")
    compare = commands.add_parser("compare", help="find what changed since the reference photos, with no training")
    for command, run in ((predict, _predict), (evaluate, _evaluate)):
        command.add_argument("model", type=Path, metavar="MODEL", help="a file that `train` or `save` wrote")
        command.set_defaults(run=run)
    compare.set_defaults(run=_predict, model=None)
    compare.add_argument("--backbone", metavar="DIR", help="a DINOv2 in place of the download; `none` for pixels alone")
    evaluate.add_argument("source", type=Path, metavar="DATA", help="a folder such as `train` takes")
    for command in (predict, evaluate, compare):
        command.add_argument("--out", type=Path, required=True, metavar="DIR", help="for report.html and the tables")
    for command in (train, evaluate):
        command.add_argument("--labels", type=Path, metavar="TABLE", help="for videos, unless DATA holds the table")
    for command in (predict, compare):
        command.add_argument("source", type=Path, metavar="INPUT", help="a folder, or one file")
        command.add_argument("--min-score", type=float, metavar="X", help="in place of the usual threshold; 0 to 1")
        command.add_argument("--reference", type=Path, metavar="PHOTO", help="for pairs: compare INPUT with this")
        command.add_argument(
            "--ignore",
            type=_box,
            action="append",
            default=[],
            metavar="XMIN,YMIN,XMAX,YMAX",
            help="for pairs: an area to pass over, in pixels, such as the camera's clock; may be repeated",
        )
    return parser


def _box(text: str) -> list[float]:
    if not re.fullmatch(r"\d+(\.\d+)?(, *\d+(\.\d+)?){3}", text):
        raise argparse.ArgumentTypeError(f"takes four numbers, such as 0,0,230,30, not {text!r}")
    return [float(number) for number in text.split(",")]


def _book(options: argparse.Namespace) -> int:
    from gridlib.book.chapters import run_book

    return 1 if run_book(options.folder, options.only) else 0


def _site(options: argparse.Namespace) -> int:
    from gridlib.book.site import build_site

    print(f"Site: {build_site(options.folder)}")
    return 0


def _record(options: argparse.Namespace) -> int:
    from gridlib.book import recorder

    (recorder.detach if options.background else recorder.record)(options.book.absolute(), options.plan, options.jobs)
    return 0


def _data(options: argparse.Namespace) -> int:
    from gridlib.io import public

    if options.name:
        public.fetch(options.name)
    else:
        for name, source in public.SOURCES.items():
            print(f"{name:11} {source.description}")
    return 0


def _train(options: argparse.Namespace) -> int:
    from gridlib.io.folders import absolute
    from gridlib.predictors.layouts import task_of

    _check_model_file(absolute(options.out))
    folder = absolute(options.source)
    task = options.task or ("videos" if options.labels else task_of(folder))
    given = {name: getattr(options, name) for name in ("method", "seed", "steps", "backbone", "detector")}
    for unfit in {"photos": ["steps", "detector"], "pairs": ["detector"], "videos": []}[task]:
        if given[unfit] is not None:
            raise ValueError(f"--{unfit} is not for {task}")
    if options.steps is not None and options.steps < 1:
        raise ValueError(f"--steps must be 1 or more, not {options.steps}")
    data = _labelled(options, task == "videos")
    print(f"Learning {task} from {' and '.join(map(str, data))}", flush=True)
    train = import_module(f"gridlib.{PARTS[task]}").train
    model = train(*data, **{name: value for name, value in given.items() if value is not None})
    model.save(options.out)
    print(f"{model}\nSaved: {options.out}")
    return 0


def _check_model_file(file: Path) -> None:
    """Refuse now what `save` would refuse after the training, and any file of the user's that is no model."""
    from gridlib.predictors.files import read_model

    if file.is_dir():
        raise ValueError(f"{file} is a folder; name a file, such as {file / 'model.safetensors'}")
    try:
        TemporaryFile(dir=next(folder for folder in file.parents if folder.exists())).close()
        if file.exists():
            file.open("r+b").close()
            read_model(file)
    except OSError as error:
        raise ValueError(f"{file}: cannot be written ({error.strerror}); choose another --out") from error
    except ValueError as error:
        raise ValueError(f"{file}: exists, and is not a model to replace; choose another --out") from error


def _labelled(options: argparse.Namespace, is_video: bool) -> list[Path]:
    """What `train` and `evaluate` take: the folder, and for videos their table if they have one."""
    from gridlib.io.folders import absolute
    from gridlib.predictors.layouts import label_table

    if options.labels and not is_video:
        raise ValueError("--labels is for videos; photos are labelled by their folders, and pairs by their label files")
    table = options.labels or (label_table(absolute(options.source)) if is_video else None)
    return [options.source, table] if table else [options.source]


def _load(file: Path | None, backbone: str | None = None) -> Any:
    """The model, or with no file the comparison."""
    gc.disable()  # a third of the start would go to searching the libraries' own objects for garbage, again and again
    try:
        if file:
            return gridlib.load(file)
        from gridlib.change.own_data.comparison import BACKBONE, Comparison, extractor_or_none

        return Comparison(extractor_or_none(None if backbone == "none" else backbone or BACKBONE))
    finally:
        from gridlib.training.device import keep_freed_memory

        keep_freed_memory()  # the command has its process to itself
        gc.freeze()
        gc.enable()
        # Triton, which torchvision brings in, prints pages of complaints at the exit if its objects are still frozen.
        atexit.register(lambda: gc.unfreeze() if "triton" in sys.modules else None)


def _evaluate(options: argparse.Namespace) -> int:
    model = _load(options.model)
    data = _labelled(options, model.medium == "video")

    def evaluate() -> Any:
        scores = model.evaluate(*data)
        print(scores.round(2).to_string(na_rep=""), flush=True)
        return scores

    return _report(model, options, evaluate=evaluate)


def _predict(options: argparse.Namespace) -> int:
    model = _load(options.model, getattr(options, "backbone", None))
    if not options.reference and not options.ignore:
        return _report(model, options, options.min_score)
    if options.model and not model.kind.endswith("detector"):
        raise ValueError(f"--reference and --ignore are for a detector, and {options.model} holds a {model.kind}")
    for box in options.ignore:
        options.notes.append("Passed over in every photo: the area from ({:g}, {:g}) to ({:g}, {:g}).".format(*box))
    return _report(model, options, options.min_score, options.reference, options.ignore)


def _report(model: Any, options: argparse.Namespace, *arguments: Any, evaluate: Callable | None = None) -> int:
    from gridlib.io.problems import MAX_SHOWN
    from gridlib.predictors.checklist import PAPERWORK
    from gridlib.predictors.reports import write_report

    checklist, problems = write_report(
        model, options.source, options.out, *arguments, evaluate=evaluate, notes=options.notes
    )
    for problem in problems[:MAX_SHOWN]:
        _say(f"not checked: {problem}")
    if problems[MAX_SHOWN:]:
        _say(f"and {len(problems) - MAX_SHOWN} more, in {options.out / 'problems.csv'}")
    counts = Counter(record["status"] for record in checklist if record["reason"] != PAPERWORK)
    print("Files:", ", ".join(f"{status} {count}" for status, count in sorted(counts.items())))
    print(f"Report: {options.out / 'report.html'}")
    return 1 if problems else 0
