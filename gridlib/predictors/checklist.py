"""What became of each input file of a run: findings, clean, reference, partly checked, or not checked."""

import os
from collections import Counter
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Self

import pandas as pd

from gridlib.io.classes import LABEL_SUFFIXES
from gridlib.io.folders import files_under, name_key
from gridlib.io.frames import VIDEO_SUFFIXES
from gridlib.io.images import IMAGE_SUFFIXES
from gridlib.io.problems import Problems, warn_about

FINDINGS, CLEAN, REFERENCE, PARTLY, UNCHECKED = "findings", "clean", "reference", "partly checked", "not checked"
NO_FAULT = {"normal", "good", "ok", "clean", "正常"}  # a class of such a name is no finding
SUFFIXES = {"photo": IMAGE_SUFFIXES, "video": VIDEO_SUFFIXES}
PAPERWORK_SUFFIXES, PAPERWORK = LABEL_SUFFIXES | {".safetensors"}, "labels, a table or a model"


class Checklist(list[dict[str, str]]):
    """A record a file: `file`, `status`, `findings`, `reason`. No DataFrame: in `attrs` that would break `concat`."""

    def __deepcopy__(self, _: object) -> Self:
        return self  # pandas copies `attrs` at every operation


def name_in(source: Path, file: Path) -> str:
    """What the results of a run on `source` call `file`."""
    return file.relative_to(source).as_posix() if source in file.parents else file.name


def inputs(source: Path, problems: Problems) -> list[Path]:
    """The files of any kind in a folder, or the one file. A subfolder that cannot be read joins `problems`."""
    return files_under(source, problems=problems) if source.is_dir() else [source]


def faults(rows: pd.DataFrame) -> list[tuple[str, float]]:
    """The label and score of each row that is a finding."""
    harmless = NO_FAULT - {"clean"} if "video" in rows else NO_FAULT  # there, to clean is an action
    return [(label, score) for label, score in zip(rows["label"], rows["score"]) if name_key(label) not in harmless]


def account_for(
    source: Path,
    files: Collection[Path],
    medium: str,
    answers: Mapping[Path, pd.DataFrame],
    references: Collection[Path],
    problems: Problems,
) -> Checklist:
    """One record for each of `files`, and for whatever else has an answer or a problem.

    `medium` is "photo" or "video". One that the model passed over without a word joins `problems`.
    """
    checklist, strangers = Checklist(), []
    for file in sorted({*files, *answers, *problems.of_file}):
        found = Counter(label for label, _ in faults(answers[file])) if file in answers else Counter()
        reason = ""
        if file in problems.of_file:
            status = PARTLY if file in answers else UNCHECKED
        elif file in answers:
            status = FINDINGS if found else CLEAN
        elif file in references:
            status = REFERENCE
        elif file in problems.spare:
            status, reason = UNCHECKED, problems.spare[file]
        elif file.suffix.lower() in SUFFIXES[medium]:
            status = UNCHECKED
            problems.add(file, f"{file}: the {medium} was left out")
        elif file.suffix.lower() in PAPERWORK_SUFFIXES:
            status, reason = UNCHECKED, PAPERWORK
        else:
            status, reason = UNCHECKED, f"not a {medium} in a format that gridlib reads"
            strangers.append(file)
        causes = dict.fromkeys(cause.removeprefix(f"{file}: ") for cause in problems.of_file.get(file, [reason]))
        record = {
            "file": name_in(source, file),
            "status": status,
            "findings": "; ".join(label if count == 1 else f"{label} ({count})" for label, count in found.items()),
            "reason": without_folder(source, "; ".join(causes)),
        }
        checklist.append(record)
    problems[:] = dict.fromkeys(problems)  # a folder that cannot be read is met by every listing
    warn_about(f"Files left out because they are not {medium}s", strangers)
    return checklist


def without_folder(source: Path, message: str) -> str:
    """Files are named from the input folder down, as in the tables."""
    folder = source if source.is_dir() else source.parent
    return message.replace(f"{folder}{os.sep}", "")
