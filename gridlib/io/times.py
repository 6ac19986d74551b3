"""Times as people type them: 83.5, 83,5, 83.5 s, 1:23.5 or 0:01:23."""

import re
import unicodedata
from collections.abc import Iterable

from gridlib.io.problems import InputError

CLOCK = re.compile(r"(?:(\d{1,3}):(?=[0-5]?\d:))?(\d{1,4}):([0-5]?\d(?:[.,]\d+)?)")
DECIMAL = re.compile(r"(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?")
GROUPED = re.compile(r"(\d{1,3})(?:([ '’])(\d{3})([.,]\d+)?|,(\d{3})(\.\d+)|\.(\d{3})(,\d+))")
DECIMAL_OR_THOUSANDS = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


def decimal_marks(times: Iterable[str]) -> set[str]:
    """The decimal marks that a table plainly uses; the point, if none of its times settles that."""
    plain = (text for text in map(_bare, times) if not DECIMAL_OR_THOUSANDS.fullmatch(text))
    return {mark[1] for text in plain if (mark := re.search(r"([.,])\d+$", text))} or {"."}


def parse_seconds(text: str, marks: set[str], video_seconds: float) -> float:
    """1,234 is refused only if the table does not show the comma to be decimal and the video is 1234 s long."""
    bare = _bare(text)
    if clock := CLOCK.fullmatch(bare):
        hours, minutes, seconds = clock.groups("0")
        return round(int(hours) * 3600 + int(minutes) * 60 + float(seconds.replace(",", ".")), 6)
    if grouped := GROUPED.fullmatch(bare):
        bare = "".join(part for part in grouped.groups("") if part not in " '’")
    if (either := DECIMAL_OR_THOUSANDS.fullmatch(bare)) and either[1] not in marks:
        thousands, decimal = bare.replace(either[1], ""), bare.replace(",", ".")
        if int(thousands) <= video_seconds:
            raise InputError(f"{text!r} may be {thousands} or {decimal} seconds; write {thousands} or {decimal}0")
    if not DECIMAL.fullmatch(bare):
        raise InputError(f"{text!r:.40} is not a time such as 83.5, 1:23.5 or 0:01:23")
    return float(bare.replace(",", "."))


def _bare(text: str) -> str:
    return re.sub(r"(s|secs?|seconds?|秒)$", "", unicodedata.normalize("NFKC", text).casefold()).lstrip("+'").strip()
