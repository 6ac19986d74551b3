import re
import struct
import tracemalloc
from fractions import Fraction

import av
import numpy as np
import pytest

from gridlib.io import InputError, InputWarning, duration, read_frames, video_files
from gridlib.io.clock import showing_times
from gridlib.io.frames import read_stills

pytestmark = pytest.mark.filterwarnings("error::gridlib.io.InputWarning")  # a sound file gets no warning


def shown(file, rate):
    """The time and index of each frame that is read."""
    return [(round(time, 2), round(pixels[-1, -1].mean() / 8)) for time, pixels in read_frames(file, rate)]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.mp4", {}),
        ("a.mov", {}),
        ("a.mkv", {}),
        ("a.ts", {}),
        ("b-frames.avi", {}),
        ("a.avi", {"codec": "mpeg4"}),
        ("视频 é/odd.mp4", {"size": (65, 47)}),
        ("longer sound.mp4", {"audio": True}),
        ("longer sound.mkv", {"audio": True}),
        ("late.mp4", {"stamps": range(70, 90)}),
        ("late.mkv", {"stamps": range(70, 90)}),
        ("a.flv", {}),
        ("a.asf", {"codec": "wmv2"}),
        ("a.mpg", {}),
        ("no timestamps.h264", {}),
    ],
)
def test_every_container_gives_the_same_frames(video, name, options):
    file = video(name, **options)
    assert shown(file, rate=5) == [(index / 10, index) for index in range(0, 20, 2)]
    assert duration(file) == pytest.approx(2)
    assert video_files(file.parent) == [file]
    assert [round(still[-1, -1].mean() / 8) for still in read_stills(file, [0, 0.75, 0.75, 1.3, 9])] == [
        0,
        7,
        7,
        13,
        19,
    ]


def test_stills_far_apart_are_the_frames_on_show(make, tmp_path):
    from gridlib.scenes.videos import save_mp4

    save_mp4(file := tmp_path / "long.mp4", (np.roll(make.yard(0, 48, 640), step, 1) for step in range(500)))
    frames, steps = [frame for _, frame in read_frames(file, 12.5)], [3, 199, 200, 340, 499]
    assert np.array_equal(list(read_stills(file, np.divide(steps, 12.5))), [frames[step] for step in steps])


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_variable_rate_repeats_the_frame_on_show(video, name):
    file = video(name, stamps=[0, 1, 2, 3, 17, 18, 19, 20, 21, 22])
    assert shown(file, rate=2) == [(0, 0), (0.3, 3), (0.3, 3), (0.3, 3), (2.0, 7)]
    assert duration(file) == pytest.approx(2.3)


@pytest.mark.parametrize("rate", [30, Fraction(30000, 1001), 24])
def test_rounded_timestamps_drop_no_frame(video, rate):
    file = video("a.mkv", range(30), rate)
    assert [index for _, index in shown(file, float(rate))] == list(range(30))


def test_joined_recordings_carry_on(video, tmp_path):
    (tmp_path / "joined.ts").write_bytes(video("a.ts").read_bytes() * 2)
    assert shown(tmp_path / "joined.ts", rate=1) == [(0, 0), (1, 10), (2, 0), (3, 10)]
    assert duration(tmp_path / "joined.ts") == pytest.approx(4)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
@pytest.mark.parametrize("resumes_at", [8, 9, 10, 11])  # each place in a run of B-frames
def test_a_real_gap_is_kept(video, name, resumes_at):
    file = video(name, stamps=[index + 600 * (index >= resumes_at) for index in range(24)])
    frames = shown(file, rate=10)
    assert sorted(set(frames)) == [((index + 600 * (index >= resumes_at)) / 10, index) for index in range(24)]
    assert len(frames) == 624 and duration(file) == pytest.approx(62.4)


def restamp(file, error):
    """Puts `error(index, stamp)` in place of each stamp of an MPEG-TS file: no muxer would write such stamps."""
    content = bytearray(file.read_bytes())
    for index, header in enumerate(re.finditer(rb"\x00\x00\x01\xe0..[\x80-\x8f]([\x80\xc0])", bytes(content), re.S)):
        for at in range(header.end() + 1, header.end() + (11 if header[1] == b"\xc0" else 6), 5):
            bits = int.from_bytes(content[at : at + 5])  # 33 bits in three groups, between marker bits
            stamp = (bits >> 33 & 7) << 30 | (bits >> 17 & 0x7FFF) << 15 | bits >> 1 & 0x7FFF
            stamp = error(index, stamp)
            bits = bits & 0xF100010001 | (stamp >> 30) << 33 | (stamp >> 15 & 0x7FFF) << 17 | (stamp & 0x7FFF) << 1
            content[at : at + 5] = bits.to_bytes(5)
    file.write_bytes(content)


SECOND = 90_000
FAULTY_CLOCKS = {
    "jitter": lambda index, stamp: stamp - 13_500 * (index % 5 == 3),
    "some go back": lambda index, stamp: stamp - 2 * SECOND * (12 <= index < 17),
    "one is wild": lambda index, stamp: stamp + 3600 * SECOND * (index == 14),
    "two are wild": lambda index, stamp: stamp + 3600 * SECOND * {14: 1, 15: 5}.get(index, 0),
    "the first is wild": lambda index, stamp: stamp + 3600 * SECOND * (index == 0),
    "32 bits run over": lambda index, stamp: (stamp - 11 * SECOND - 4500) % 2**32,
    "33 bits run over": lambda index, stamp: (stamp - 11 * SECOND - 4500) % 2**33,
    "the clock is set back": lambda index, stamp: stamp + 3600 * SECOND * (index < 12),
    "all are zero": lambda index, stamp: 0,
}


@pytest.mark.parametrize("b_frames", [0, 3])
@pytest.mark.parametrize("fault", FAULTY_CLOCKS)
def test_faulty_timestamps_change_nothing(video, fault, b_frames):
    restamp(file := video("a.ts", range(100, 130), b_frames=b_frames), FAULTY_CLOCKS[fault])
    assert duration(file) == pytest.approx(3)
    assert shown(file, rate=10) == [(pytest.approx(index / 10, abs=0.05), index) for index in range(30)]


def test_a_clock_of_whole_seconds_is_filled_in():
    stamps = np.arange(100.0) // 25
    times = showing_times(stamps, stamps, tick=1, frame_seconds=0.04)
    assert times == pytest.approx(np.arange(100) / 25)


@pytest.mark.parametrize("seed", range(5))
def test_joined_recordings_keep_their_own_uneven_pace(seed):
    steps = np.random.default_rng(seed).choice([0.02, 0.04, 0.04, 0.1, 3], 40)
    stamps = np.tile(steps.cumsum(), 2) * 1000
    times = showing_times(stamps, stamps, tick=0.001, frame_seconds=0.04)
    assert np.diff(times.reshape(2, 40)) == pytest.approx(np.tile(steps[1:], (2, 1)))


def test_a_wrong_frame_count_changes_nothing(video):
    file = video("a.avi", codec="mpeg4")
    content = bytearray(file.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, 5)
    struct.pack_into("<I", content, content.index(b"strh") + 40, 5)
    file.write_bytes(content)
    assert (len(shown(file, rate=10)), duration(file)) == (20, 2)


@pytest.mark.parametrize(("cosine", "sine", "corner"), [(0, 1, (0, -1)), (-1, 0, (-1, -1)), (0, -1, (-1, 0))])
def test_phone_rotation(video, cosine, sine, corner):
    file = video("phone.mp4")
    content = bytearray(file.read_bytes())
    matrix = [cosine << 16, sine << 16, 0, -sine << 16, cosine << 16, 0, 0, 0, 1 << 30]  # a clockwise turn
    struct.pack_into(">9i", content, content.index(b"tkhd") + 44, *matrix)
    file.write_bytes(content)
    _, pixels = next(read_frames(file, rate=1))
    assert pixels.shape == ((64, 48, 3) if sine else (48, 64, 3)) and pixels.flags.c_contiguous
    assert pixels[corner].min() > 240


@pytest.mark.parametrize(("max_side", "shape"), [(32, (24, 32, 3)), (500, (48, 64, 3)), (None, (48, 64, 3))])
def test_frames_are_only_scaled_down(video, max_side, shape):
    _, pixels = next(read_frames(video("a.mp4"), 1, max_side))
    assert (pixels.shape, pixels.dtype) == (shape, np.uint8)


def test_a_single_frame(video):
    file = video("a.mp4", stamps=[0])
    assert (shown(file, rate=1), duration(file)) == ([(0, 0)], pytest.approx(0.1))


def test_hours_stream_in_flat_memory(video):
    file = video("shift.mkv", stamps=range(0, 7201, 24), rate=1)
    next(read_frames(file, rate=1))  # imports are not the reader's memory
    tracemalloc.start()
    count = sum(1 for _ in read_frames(file, rate=1))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 7201 and peak < 30 * 64 * 48 * 3


def losses(file):
    """The cause, start and end in each sentence about a lost stretch."""
    list(read_frames(file, rate=1, lost=(lost := [])))
    found = [re.fullmatch(rf"{re.escape(str(file))}: (.*); (\S+) to (\S+) s .*", sentence) for sentence in lost]
    return [(each[1], float(each[2]), float(each[3])) for each in found]


def positions(file):
    with av.open(str(file)) as container:
        return [packet.pos for packet in container.demux(video=0) if packet.size]


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi", "a.flv"])
def test_a_file_cut_short_says_what_is_missing(video, name):
    file = video(name, range(100), b_frames=0, options={"movflags": "faststart"} if name == "a.mp4" else None)
    file.write_bytes(file.read_bytes()[: positions(file)[60] + 9])
    assert losses(file) == [("cut short", pytest.approx(6, abs=0.11), 10)]
    for read in (duration, lambda file: list(read_frames(file, rate=1))):
        with pytest.warns(InputWarning, match="to 10.0 s is missing"):
            read(file)


@pytest.mark.parametrize("name", ["a.ts", "a.mkv", "a.mp4"])
def test_damage_is_named_and_the_rest_keeps_its_time(video, name):
    file = video(name, range(100), gop=10, b_frames=0, options={"cluster_time_limit": "900"} if "mkv" in name else None)
    content, (first, stop) = bytearray(file.read_bytes()), positions(file)[33:58:24]
    content[first:stop] = bytes(stop - first)
    file.write_bytes(content)
    assert losses(file) == [("damaged", pytest.approx(3.2, abs=0.11), 6)]
    with pytest.warns(InputWarning, match="to 6.0 s cannot be seen"):
        assert shown(file, rate=1)[6:] == [(second, 10 * second % 32) for second in range(6, 10)]


def write_frames(file, frames, codec, **settings):
    with av.open(str(file), "w") as container:
        stream = container.add_stream(codec, 10)
        for name, value in {"width": frames[0].width, "height": frames[0].height, **settings}.items():
            setattr(stream.codec_context, name, value)
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    return file


@pytest.mark.parametrize(
    ("colour_space", "yuv"),
    [(1, (92, 105, 190)), (6, (101, 98, 191)), (8, (101, 98, 191))],
    ids=["BT.709", "BT.601", "wrongly tagged YCgCo"],
)
def test_colours_follow_the_tag(tmp_path, colour_space, yuv):
    frame = av.VideoFrame.from_ndarray(np.tile(np.uint8(yuv)[:, None, None], (1, 32, 32)), "yuv444p")
    settings = {"pix_fmt": "yuv444p", "colorspace": colour_space, "options": {"qp": "0"}}
    _, pixels = next(read_frames(write_frames(tmp_path / "a.mp4", [frame], "libx264", **settings), rate=1))
    assert pixels[0, 0].tolist() == pytest.approx([200, 60, 40], abs=2)


def test_one_stretch_serves_a_whole_thermal_video(tmp_path):
    ramp = np.tile(np.arange(52, dtype=np.uint16), (32, 1))
    frames = [av.VideoFrame.from_ndarray(7000 + warmer + ramp, "gray16le") for warmer in (0, 100, 204)]
    file = write_frames(tmp_path / "a.mkv", frames, "ffv1", pix_fmt="gray16le")
    read = [pixels for _, pixels in read_frames(file, rate=10)]
    assert [(pixels.min(), pixels.max()) for pixels in read] == [(0, 51), (100, 151), (204, 255)]
    assert read[0].shape == (32, 52, 3)


def test_absurd_timestamps_are_refused_at_once(video):
    file = video("a.mkv", stamps=[0, 10**6], rate=1)
    for read in (duration, lambda file: next(read_frames(file, rate=25))):
        with pytest.raises(InputError, match="168 hours"):
            read(file)


def test_files_that_are_no_video(tmp_path):
    (tmp_path / "text.mp4").write_text("no video")
    for name in ("text.mp4", "absent.mp4"):
        with pytest.raises(InputError, match=f"{name}: cannot be read as a video"):
            duration(tmp_path / name)


def test_a_title_in_another_code_page_does_not_matter(tmp_path):
    file = tmp_path / "camera.avi"
    with av.open(str(file), "w") as container:
        container.metadata["title"] = "@@@@"
        stream = container.add_stream("mpeg4", 10, width=32, height=32)
        for _ in range(10):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8), "rgb24")))
        container.mux(stream.encode())
    assert b"@@@@" in file.read_bytes()
    file.write_bytes(file.read_bytes().replace(b"@@@@", "变电".encode("gbk")))
    assert duration(file) == pytest.approx(1)
