"""The frames of a video, at a steady rate."""

import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from gridlib.io.clock import MAX_REORDERED, SLACK
from gridlib.io.depth import Levels, black_and_white, to_8_bits
from gridlib.io.folders import files_under
from gridlib.io.problems import InputError, Problems, warn_about
from gridlib.io.timeline import Timeline, open_video, packets, read_timeline

if TYPE_CHECKING:
    from av import VideoFrame
    from av.video.reformatter import VideoReformatter

VIDEO_SUFFIXES = frozenset(
    {".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".asf", ".flv", ".3gp", ".ogv", ".mxf"}
    | {".mpg", ".mpeg", ".vob", ".ts", ".mts", ".m2ts"}
    | {".dav", ".h264", ".264", ".h265", ".265", ".hevc"}  # from surveillance recorders
)
ROUNDING = 0.0011  # seconds: MKV keeps timestamps in whole milliseconds
UNSPECIFIED = 2  # the colour space of an untagged video, by its number in H.273
COLOUR_SPACES = {0, 1, UNSPECIFIED, 4, 5, 6, 7, 9}  # those that FFmpeg converts. Cameras name others only by mistake


def video_files(folder: str | Path, problems: Problems | None = None) -> list[Path]:
    """The videos in `folder` and its subfolders, in a fixed order.

    A subfolder that cannot be read is an InputError or, if `problems` is given, joins them while the rest is listed.
    """
    return files_under(folder, VIDEO_SUFFIXES, problems)


def duration(file: str | Path) -> float:
    """Seconds from the start of the first frame to the end of the last, on the clock that `read_frames` uses.

    Reads the file, but does not decode it. Warns if the container shows that parts of the video are lost.
    """
    return read_timeline(file).warn_about_losses().seconds


def read_frames(
    file: str | Path, rate: float, max_side: int | None = None, lost: list[str] | None = None
) -> Iterator[tuple[float, np.ndarray]]:
    """For each tick of 1 / `rate` seconds, the frame then on show: its own time, and upright RGB uint8 (H, W, 3).

    Times are seconds from the first frame. A frame that outlasts several ticks comes once for each. Frames with a side
    over `max_side` pixels are scaled down. Deep grey video, such as a thermal camera's, is brought to 8 bits as a photo
    is, with one stretch for all of it.

    Once the last frame is read, each stretch that could not be seen, because the file is cut short or damaged, is
    appended to `lost` as a sentence. Without that list, it gets a warning.

    >>> from gridlib.scenes.videos import save_mp4
    >>> save_mp4(Path("gate.mp4"), np.zeros((50, 48, 64, 3), np.uint8))  # 4 s
    >>> [(time, frame.shape) for time, frame in read_frames("gate.mp4", rate=0.5, max_side=32)]
    [(0.0, (24, 32, 3)), (2.0, (24, 32, 3))]
    """
    from av.video.reformatter import VideoReformatter

    if not 0 < rate < math.inf or (max_side is not None and max_side < 1):
        raise ValueError(f"rate and max_side must be positive, not {rate} and {max_side}")
    timeline, converter, size, levels, tick = read_timeline(file), VideoReformatter(), None, None, 0
    tolerance, damaged = min(ROUNDING, 0.25 / rate), timeline.damaged.copy()
    for frame, time, until in _on_show(timeline, damaged):
        if size is None:  # a stream may change its size midway
            size, levels = _fitted(frame.width, frame.height, max_side), _levels(timeline, frame)
        if tick / rate + tolerance < until:
            upright = np.rot90(_rgb(converter, frame, size, levels), round(frame.rotation / 90))
        while tick / rate + tolerance < until:
            yield time, upright.copy()
            tick += 1
    if lost is None:
        warn_about("Stretches of video that are lost", timeline.losses(damaged))
    else:
        lost.extend(timeline.losses(damaged))


def read_stills(file: str | Path, times: Iterable[float]) -> Iterator[np.ndarray]:
    """The frame on show at each of these seconds, which must not fall, at full size. The rest is not decoded."""
    from av.video.reformatter import VideoReformatter

    timeline, converter, size, levels = read_timeline(file), VideoReformatter(), None, None
    waiting = deque(timeline.times[1:-1].searchsorted(np.fromiter(times, float) + ROUNDING).tolist())
    needed, keyframes = np.zeros_like(timeline.damaged), np.append(0, timeline.keyframes)
    for number in waiting:
        needed[
            keyframes[keyframes.searchsorted(max(0, number - MAX_REORDERED), "right") - 1] : number + MAX_REORDERED
        ] = True
    if not waiting:
        return
    for frame, number in _in_order(_decoded(file, np.zeros_like(needed), needed)):
        if size is None:
            size, levels = (frame.width, frame.height), _levels(timeline, frame)
        while waiting and number >= waiting[0]:
            waiting.popleft()
            yield np.rot90(_rgb(converter, frame, size, levels), round(frame.rotation / 90))
        if not waiting:
            return


def _on_show(timeline: Timeline, damaged: np.ndarray) -> Iterator[tuple[VideoFrame, float, float]]:
    """Each frame, with the times at which it appears and gives way. Those that are lost get marked in `damaged`."""
    failed = np.zeros_like(damaged)
    times, shown, since = timeline.times, None, -1

    def note_missing(first: int, stop: int) -> None:
        # A few packets give no picture by design, such as the second field of an interlaced frame.
        if first < stop and (times[stop] - times[first] > SLACK or failed[first : stop + 2 * MAX_REORDERED].any()):
            damaged[first:stop] = True

    for frame, number in _in_order(_decoded(timeline.file, failed)):
        note_missing(since + 1, number)
        damaged[number] |= frame.is_corrupt
        if shown is not None:
            yield shown, float(times[since]), float(times[number])
        shown, since = frame, number
    if shown is None:
        raise InputError(f"{timeline.file}: none of its frames can be decoded")
    note_missing(since + 1, len(damaged))
    yield shown, float(times[since]), timeline.seconds


def _decoded(file: str | Path, failed: np.ndarray, needed: np.ndarray | None = None) -> Iterator[VideoFrame]:
    """Frames whose `pts` is their packet's number. A glitch is marked in `failed`, and costs only its own frames."""
    from av import FFmpegError

    with open_video(file) as stream:
        decoder, number = stream.codec_context, 0
        decoder.thread_type = "AUTO"
        for packet in chain(packets(stream), [None]):  # None asks for the frames that the decoder still holds
            if packet is not None:
                if number == len(failed):  # a recording that is still being written has grown
                    continue
                packet.pts, number = number, number + (not packet.is_discard)
                if needed is not None and not needed[packet.pts]:
                    continue
            try:
                yield from decoder.decode(packet)
            except FFmpegError:
                failed[number - 1] = True


def _in_order(frames: Iterator[VideoFrame]) -> Iterator[tuple[VideoFrame, int]]:
    """Frames come in the order of showing, with numbers in the order of decoding: this sorts the numbers."""
    waiting: deque[VideoFrame] = deque()
    numbers: list[int] = []
    number = -1
    for frame in frames:
        if frame.pts is not None:
            waiting.append(frame)
            heapq.heappush(numbers, frame.pts)
        while waiting and (numbers[0] <= number + 1 or len(waiting) > MAX_REORDERED):
            yield waiting.popleft(), (number := max(number, heapq.heappop(numbers)))
    for frame in waiting:
        yield frame, (number := max(number, heapq.heappop(numbers)))


def _levels(timeline: Timeline, frame: VideoFrame) -> Levels | None:
    """The values of a deep grey video that become black and white. Finding them takes decoding all of it."""
    if not frame.format.name.startswith("gray") or frame.format.components[0].bits <= 8:
        return None
    file, failed = timeline.file, np.zeros_like(timeline.damaged)
    return black_and_white(lambda: (each.to_ndarray(format="gray16le")[..., None] for each in _decoded(file, failed)))


def _rgb(converter: VideoReformatter, frame: VideoFrame, size: tuple[int, int], levels: Levels | None) -> np.ndarray:
    if frame.colorspace not in COLOUR_SPACES:
        frame.colorspace = UNSPECIFIED
    pixels = converter.reformat(frame, *size, format="gray16le" if levels else "rgb24", interpolation="AREA")
    return to_8_bits([pixels.to_ndarray()[..., None]], levels)[0] if levels else pixels.to_ndarray()


def _fitted(width: int, height: int, max_side: int | None) -> tuple[int, int]:
    scale = min(1, max_side / max(width, height)) if max_side else 1
    return max(1, round(width * scale)), max(1, round(height * scale))
