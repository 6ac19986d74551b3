"""What the three kinds of trained model share: saving, showing themselves, and carrying on past a bad file."""

import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Self, get_type_hints

import pandas as pd
from PIL import Image
from torch import nn

from gridlib.io.decoding import page_count
from gridlib.io.folders import absolute
from gridlib.io.problems import InputError, Problems, warn_about
from gridlib.predictors.checklist import Checklist, account_for, inputs
from gridlib.predictors.files import Facts, Tensors, write_model
from gridlib.predictors.packing import packed, under, unpacked
from gridlib.training.parallel import in_threads

Answers = Iterator[tuple[Path, pd.DataFrame]]


class Model(ABC):
    """A subclass is a dataclass with the fields `method`, `network` and `settings`. Its file holds every field."""

    kind: ClassVar[str]
    columns: ClassVar[list[str]]  # of the table that `predict` gives for a folder
    classes: list[str]
    threshold: float

    @classmethod
    @abstractmethod
    def build(cls, method: str, classes: list[str], settings: Any) -> nn.Module:
        """The untrained network that a file's weights are loaded into."""

    @abstractmethod
    def summary(self) -> tuple[str, pd.DataFrame]:
        """A sentence, and a table with a row a class."""

    @abstractmethod
    def answers(self, source: Path, problems: Problems, min_score: float | None) -> Answers:
        """Each file of `source` with its rows. One that cannot be checked, or only in part, joins `problems`."""

    def references(self, source: Path, *options: Any) -> set[Path]:
        """The photos that `answers`, given the same options after `min_score`, only compares others with."""
        return set()

    @abstractmethod
    def mark(self, file: Path, rows: pd.DataFrame) -> Image.Image:
        """A picture of one file's rows."""

    def save(self, file: str | Path) -> None:
        """Write one file that `gridlib.load` opens. An earlier one is replaced only once the new one is whole."""
        tensors: Tensors = {}
        write_model(file, self.kind, packed(self, tensors), tensors)

    @classmethod
    def restore(cls, facts: Facts, tensors: Tensors) -> Self:
        """The model whose fields `save` wrote."""
        return unpacked(cls, facts, tensors, network=cls.network_from(facts, under("network", tensors)))

    @classmethod
    def network_from(cls, facts: Facts, weights: Tensors) -> nn.Module:
        """The trained network of a file."""
        settings = unpacked(get_type_hints(cls)["settings"], facts["settings"], {})
        network = cls.build(facts["method"], facts["classes"], settings)
        network.load_state_dict(weights)
        return network

    @property
    def medium(self) -> str:
        """What the model reads: "photo" or "video"."""
        return "video" if "video" in self.columns else "photo"

    def least_score(self, min_score: float | None) -> float:
        """The score that an answer must reach: `min_score` if it is given, or else the model's threshold."""
        if min_score is not None and not 0 <= min_score <= 1:
            raise ValueError(f"min_score is a share from 0 to 1, not {min_score}")
        return self.threshold if min_score is None else min_score

    def table(self, parts: Iterable[pd.DataFrame]) -> pd.DataFrame:
        """The rows of many files as one table, which has its columns even if it is empty."""
        filled = [part for part in parts if len(part)]
        numbers = dict.fromkeys(set(self.columns) - {"file", "video", "label"}, float)
        return pd.concat(filled, ignore_index=True) if filled else pd.DataFrame(columns=self.columns).astype(numbers)

    def check(
        self, source: Path, min_score: float | None, *options: Any, each: Callable[..., object] = lambda *_: None
    ) -> tuple[dict[Path, pd.DataFrame], Checklist, Problems]:
        """The rows of each file that was checked, what became of every file, and the problems.

        `each(file, rows)` is called as the answers come.
        """
        self.least_score(min_score)
        problems, answers = Problems(), {}
        files = inputs(source, problems)
        for file, rows in self.answers(source, problems, min_score, *options):
            answers[file] = rows
            try:
                each(file, rows)
                if (pages := page_count(file)) > 1:
                    raise InputError(f"{file}: only the first of its {pages} pictures was checked; save each as a file")
            except InputError as error:
                problems.add(file, *error.problems)
        references = self.references(source, *options)
        return answers, account_for(source, files, self.medium, answers, references, problems), problems

    def predict_files(self, source: str | Path, min_score: float | None, *options: Any) -> pd.DataFrame:
        """The rows of a file or folder. `attrs["checked"]` has a record for every file in it.

        Bad files are named in a warning and in `attrs["problems"]`; only if none is good is it an error.
        """
        answers, checklist, problems = self.check(absolute(source), min_score, *options)
        if not answers:
            problems.raise_any()
        warn_about("Files that were NOT checked, or only in part", problems)
        found = self.table(answers.values())
        found.attrs = {"problems": list(problems), "checked": checklist}
        return found

    def _to_score(self, answer: Callable[..., Answers], files: Mapping[Path, Any], partly: str) -> pd.DataFrame:
        """Every row of `answer(files, problems, 0)`. A file with no answer is an error, since a score would hide it.

        Those that were checked only in part get the warning `partly`.
        """
        problems = Problems()
        answers = dict(answer(files, problems, 0))
        if len(answers) < len(files):
            problems.raise_any()
        warn_about(partly, problems)
        return self.table(answers.values())

    def __repr__(self) -> str:
        sentence, table = self.summary()
        return f"{sentence}\n{table.round(2).to_string(na_rep='')}"

    def _repr_html_(self) -> str:
        sentence, table = self.summary()
        return f"<p>{html.escape(sentence)}</p>{table.round(2).to_html(border=0, na_rep='')}"


def listed(source: Path, find: Callable[..., list[Path]], what: str) -> list[Path]:
    """The files that `find` lists in a folder, or the one file. `Model.check` accounts for all that is left out."""
    if not source.exists():
        raise InputError(f"{source}: no such file or folder")
    unreadable = Problems()
    if not (files := find(source, problems=unreadable) if source.is_dir() else [source]):
        raise InputError(f"{source}: holds no {what}", *unreadable)
    return files


def readable[T, R](
    read: Callable[[T], R], items: Mapping[Path, T], problems: Problems, title: str
) -> Iterator[tuple[Path, R]]:
    """Each file with what `read` makes of its item, on all cores. Those that it refuses join `problems`."""

    def attempt(item: T) -> Any:
        try:
            return read(item)
        except InputError as error:
            return error

    for file, result in zip(items, in_threads(attempt, items.values(), title)):
        if isinstance(result, InputError):
            problems.add(file, *result.problems)
        else:
            yield file, result
