"""A folder of videos with a table of the actions in them."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

import pandas as pd

from gridlib.io.datasets import Videos
from gridlib.io.folders import MAX_DEPTH, absolute, name_key
from gridlib.io.frames import duration, video_files
from gridlib.io.labels import clean_label, warn_about_lookalikes
from gridlib.io.problems import InputError, Problems, warn_about
from gridlib.io.tables import read_table
from gridlib.io.times import decimal_marks, parse_seconds

SEGMENT_COLUMNS = ("video", "start", "end", "label")
VIDEO_COLUMNS = ("subject", "scenario", "split")
SYNONYMS = {"file": "video", "begin": "start", "stop": "end", "class": "label", "action": "label"}
SYNONYMS |= {"视频": "video", "开始": "start", "结束": "end", "标签": "label", "类别": "label"}
HEADING_ENDING = re.compile(r"(name|id|time|名称|时间)?((?<!s)s|secs?|seconds|秒)?$")
OVERRUN = 1.0  # seconds by which a segment may pass the end of its video: players round the length up


def read_videos(folder: str | Path, table: str | Path) -> Videos:
    """The videos that `table` names. Its columns are video, start, end, label, and any of subject, scenario, split.

    A row with only a video's name marks a video in which no action occurs.
    """
    folder, table, problems = absolute(folder), absolute(table), Problems()
    files = {file.relative_to(folder).as_posix(): file for file in video_files(folder)}
    if not files:
        raise InputError(f"{folder}: no videos; expected files such as .mp4, .avi, .mov or .mkv")
    rows = read_table(table, SEGMENT_COLUMNS, _columns, problems)
    marks = decimal_marks(row[column] for row in rows.values() for column in ("start", "end"))
    spellings = _spellings(list(files))

    rows_of = defaultdict(list)
    for number, row in rows.items():
        with problems.collect(f"{table}, row {number}"):
            rows_of[_find_video(row["video"], spellings)].append(number)
    videos, segments = [], {}
    for name in sorted(rows_of):
        with problems.collect():
            video = {"video": name, "file": files[name], "seconds": (seconds := duration(files[name]))}
            for number in rows_of[name]:
                with problems.collect(f"{table}, row {number}"):
                    _describe(video, rows[number])
                    if any(rows[number][column] for column in ("start", "end", "label")):
                        segments[number] = (name, *_segment(rows[number], marks, seconds))
            videos.append(video)
    problems.raise_any()
    if not videos:
        raise InputError(f"{table}: no rows under the header")

    found = pd.DataFrame(list(segments.values()), index=list(segments), columns=list(SEGMENT_COLUMNS))
    found = found.astype({"video": str, "start": float, "end": float, "label": str})
    warn_about(f"{table}: rows left out because they repeat another", found.index[found.duplicated()])
    warn_about(
        "Videos left out as unlabelled (one with no action needs a row with only its name)",
        (file for name, file in files.items() if name not in rows_of),
    )
    warn_about_lookalikes(found["label"])
    return Videos(_video_table(videos, table), found.drop_duplicates().sort_values(list(found), ignore_index=True))


def _columns(headings: Sequence[str]) -> list[str]:
    """The heading "Start time (s)" is `start`. A column's very name beats a heading that only resembles it."""
    exact = [re.sub(r"[\W_]", "", name_key(heading)) for heading in headings]
    loose = [SYNONYMS.get(word, word) for word in (HEADING_ENDING.sub("", heading) for heading in exact)]
    known = SEGMENT_COLUMNS + VIDEO_COLUMNS
    return [
        name if name in known else like if like in known and like not in exact else ""
        for name, like in zip(exact, loose)
    ]


def _spellings(names: list[str]) -> dict[str, set[str]]:
    """The videos that each spelling may mean: with or without folders, extension, or the zeros that Excel drops."""
    meanings = defaultdict(set)
    for name in names:
        for tail in _tails(name):
            stem = tail.rpartition(".")[0]
            for spelling in (tail, stem, stem.lstrip("0") or "0"):
                meanings[spelling].add(name)
    whole = defaultdict(set)
    for name in names:
        for spelling in (name_key(name), name_key(name).rpartition(".")[0]):
            whole[spelling].add(name)
    return meanings | whole


def _find_video(typed: str, spellings: dict[str, set[str]]) -> str:
    if not typed:
        raise InputError("the video is not named")
    # A path may start above the folder, or on the machine where the table was made.
    names = next((spellings[tail] for tail in _tails(typed) if tail in spellings), None)
    if names is None:
        raise InputError(f"no video {typed!r:.200} in the folder")
    if len(names) > 1:
        raise InputError(f"{typed!r} may be {' or '.join(sorted(names))}; write which")
    return min(names)


def _tails(path: str) -> list[str]:
    parts = PurePosixPath(name_key(path)).parts[-MAX_DEPTH:]
    return ["/".join(parts[start:]) for start in range(len(parts))]


def _segment(row: dict[str, str], marks: set[str], seconds: float) -> tuple[float, float, str]:
    if empty := [column for column in ("start", "end", "label") if not row[column]]:
        raise InputError(f"no {' and no '.join(empty)}")
    start, end = (parse_seconds(row[column], marks, seconds) for column in ("start", "end"))
    if end <= start:
        raise InputError(f"the end, {row['end']}, is not after the start, {row['start']}")
    if start >= seconds or end > seconds + OVERRUN:
        hint = " (a spreadsheet takes 1:23 for hours and minutes)" if row["end"].endswith(":00") else ""
        raise InputError(f"{start:g} to {end:g} s is past the end of {row['video']}, which lasts {seconds:g} s{hint}")
    return start, min(end, seconds), clean_label(row["label"])


def _describe(video: dict[str, object], row: dict[str, str]) -> None:
    """Take over the row's subject, scenario and split, which need only be given once for a video."""
    for column in VIDEO_COLUMNS:
        if value := clean_label(row.get(column, "")):
            value = value.lower() if column == "split" else value
            if video.setdefault(column, value) != value:
                raise InputError(f"{column} is {value!r}, but {video[column]!r} in an earlier row of this video")


def _video_table(videos: list[dict[str, object]], table: Path) -> pd.DataFrame:
    given = [column for column in VIDEO_COLUMNS if any(column in video for video in videos)]
    if gaps := [
        f"{table}: {v['video']} has no {column}, as others do" for v in videos for column in given if column not in v
    ]:
        raise InputError(*gaps)
    return pd.DataFrame(videos, columns=["video", "file", "seconds", *given])
