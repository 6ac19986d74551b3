"""The `gridlib` command. Imports wait until a subcommand needs them, so that `--help` is instant."""

import argparse
import sys
from pathlib import Path


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="gridlib", description="Three power-grid vision papers, reproduced.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")

    book = commands.add_parser("book", help="execute the book's chapters and write their figures")
    book.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR", help="a new one is laid out first")
    book.add_argument("--only", nargs="+", default=[""], metavar="PREFIX", help="chapters to run, such as 1 or 21")
    book.set_defaults(run=_book)

    data = commands.add_parser("data", help="download a public data set into GRIDLIB_DATA")
    data.add_argument("name", nargs="?", metavar="NAME", help="leave it out to list the sets")
    data.set_defaults(run=_data)

    options = parser.parse_args(arguments)
    try:
        return options.run(options)
    except (ValueError, OSError) as error:
        print(f"gridlib: {error}", file=sys.stderr)
        return 1


def _book(options: argparse.Namespace) -> int:
    from gridlib.book.chapters import run_book

    return 1 if run_book(options.folder, options.only) else 0


def _data(options: argparse.Namespace) -> int:
    from gridlib.io import public

    if options.name:
        public.fetch(options.name)
    else:
        for name, source in public.SOURCES.items():
            print(f"{name:11} {source.description}")
    return 0
