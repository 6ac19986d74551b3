"""Photos with boxes or a label drawn on them, and timelines of videos."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import timedelta
from functools import cache

import numpy as np
import pandas as pd
from matplotlib import colors, font_manager
from PIL import Image, ImageColor, ImageDraw, ImageFont, ImageOps

from gridlib.io.boxes import CORNERS
from gridlib.io.images import ImageSource, read_image
from gridlib.metrics.overlaps import inside

CHINESE_FONTS = ("Noto Sans CJK SC", "Noto Sans CJK JP", "Microsoft YaHei", "PingFang SC", "WenQuanYi Micro Hei")
MIN_SIDE, MAX_SIDE = 480, 2400
PALETTE, GREY = list(colors.TABLEAU_COLORS.values()), "#595959"
MAX_HIDDEN = 0.1  # the share of a box that a label may cover, where the box leaves no room outside it
STILLS_A_ROW, CAPTION = 6, 34  # the second in pixels
MAX_LABELS = 200  # on one photo; any further boxes are told apart by their colour


@cache
def font_file() -> str:
    """An installed font with Chinese letters, or else the one that comes with matplotlib."""
    installed = [name for name in CHINESE_FONTS if name in font_manager.get_font_names()]
    return font_manager.findfont(font_manager.FontProperties(family=[*installed, "DejaVu Sans"]))


def legible(classes: Sequence[str]) -> dict[str, str]:
    """What to print for each class: its name or, if no installed font has its letters, its number."""
    letters = font_manager.get_font(font_file()).get_charmap()
    return {name: name if set(map(ord, name)) <= letters.keys() else f"#{n}" for n, name in enumerate(classes, 1)}


def colour_of(label: str, classes: Sequence[str]) -> str:
    """A class's colour in every picture. A label that is no class, such as `unsure`, is grey."""
    return str(PALETTE[classes.index(label) % len(PALETTE)]) if label in classes else GREY


def mark_photo(photo: ImageSource, rows: pd.DataFrame, classes: Sequence[str]) -> Image.Image:
    """The photo, at 480 to 2,400 pixels a side, with each row's label, and its score and box if it has them."""
    picture = Image.fromarray(read_image(photo))
    side = min(max(MIN_SIDE, *picture.size), MAX_SIDE)
    colours = {label: colour_of(label, classes) for label in rows["label"]}
    marks = overlay(rows, picture.size, side, max(18, side // 45), colours, legible(classes))
    picture = picture.resize(marks.size)
    picture.paste(marks, mask=marks)
    return picture


def overlay(
    rows: pd.DataFrame,
    size: tuple[int, int],
    side: int,
    font_size: int,
    colours: Mapping[str, str],
    names: Mapping[str, str] | None,
) -> Image.Image:
    """Boxes and labels on a clear sheet, `side` pixels long, to lay over a photo of `size` (width, height).

    `names` says what to print in place of a label; with None, only boxes are drawn. The best scores are labelled first.
    A label never hides a box or another label: where there is no room, the box goes without.
    """
    scale, line = side / max(size), font_size // 5
    sheet = Image.new("RGBA", (max(1, round(scale * size[0])), max(1, round(scale * size[1]))))
    pen, font = ImageDraw.Draw(sheet), ImageFont.truetype(font_file(), font_size)
    rows = rows.sort_values("score", ascending=False, kind="stable") if "score" in rows else rows
    boxes = np.zeros((len(rows), 4))  # a label of the whole photo belongs to its corner
    if "xmin" in rows:
        boxes = scale * rows[CORNERS].to_numpy(float) + line * np.array([-1, -1, 1, 1])  # the line lies outside
        for label, box in zip(rows["label"], boxes):
            corners = box.clip(0, np.tile(sheet.size, 2) - 1).tolist()
            pen.rectangle(corners, outline=colours[label], width=line)
            pen.rectangle(corners, outline="white", width=line // 3)  # a green box must show on grass
    if names is None:
        return sheet

    plates, labels = np.empty((0, 4)), []
    for row, box in zip(rows.head(MAX_LABELS).to_dict("records"), boxes):
        name = " ".join(names.get(row["label"], row["label"]).split())
        score = f" {row['score']:.2f}" if "score" in row else ""
        while len(name) > 1 and font.getlength(name + score) + 2 * line > sheet.width:
            name = name[:-2] + "…"
        extent = np.array([font.getlength(name + score) + 2 * line, 1.25 * font_size])
        if (plate := _free_place(box, extent, sheet.size, boxes, plates)) is not None:
            plates = np.vstack([plates, plate])
            labels.append((name + score, colours[row["label"]]))
            middle = (plate[:2] + plate[2:]) / 2
            pen.line([*middle, *middle.clip(box[:2], box[2:])], colours[row["label"]], line)  # ties it to its box
    for (text, colour), plate in zip(labels, plates):
        ink = "black" if np.dot(ImageColor.getrgb(colour), (0.3, 0.59, 0.11)) > 135 else "white"
        pen.rectangle(plate.tolist(), colour)
        pen.text((plate[::2].mean(), plate[1::2].mean()), text, ink, font, anchor="mm")
    return sheet


def _free_place(
    box: np.ndarray, extent: np.ndarray, size: tuple[int, int], boxes: np.ndarray, plates: np.ndarray
) -> np.ndarray | None:
    """Corners for a label of `extent` (width, height): the nearest to `box` that hide no box and none of `plates`."""
    (width, height), (left, top, right, bottom) = extent, box
    starts = [
        start
        for gap in height * np.arange(4)
        for start in (
            *((x, y) for y in (top - height - gap, bottom + gap) for x in (left, right - width)),
            *((x, top) for x in (right + gap, left - width - gap)),
        )
    ]
    corners = np.minimum(starts, size - extent).clip(0)
    places = np.hstack([corners, corners + extent])

    def hidden(others: np.ndarray) -> np.ndarray:
        return inside(others, places).max(0, initial=0).round(6)

    cost = np.where(hidden(plates) > 0, 1, hidden(boxes))
    return places[cost.argmin()] if cost.min() <= MAX_HIDDEN else None


def mark_timeline(rows: pd.DataFrame, classes: Sequence[str], seconds: float) -> Image.Image:
    """A lane for each class. A segment is a bar as high as its score, which is printed above it where there is room."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg
    from matplotlib.figure import Figure

    figure, seconds = Figure((8, 0.7 + 0.5 * len(classes)), layout="constrained"), max(seconds, 0.1)
    axes = figure.subplots()
    for lane, label in enumerate(classes):
        own, colour = rows[rows["label"] == label].sort_values("score", ascending=False), colour_of(label, classes)
        floor, printed = lane + 0.4, list[float]()
        lengths = own["end"] - own["start"]
        # The edge keeps a second visible in an hour.
        axes.bar(own["start"], -0.55 * own["score"], lengths, floor, align="edge", color=colour, edgecolor=colour)
        axes.axhline(floor, color="0.85", linewidth=0.8, zorder=0)
        for middle, score in zip(own["start"] + lengths / 2, own["score"]):
            if all(abs(middle - other) > 0.06 * seconds for other in printed):
                axes.text(middle, floor - 0.55 * score, f"{score:.2f}", ha="center", va="bottom", size=9)
                printed.append(middle)
    font = font_manager.FontProperties(fname=font_file())
    axes.set_yticks(range(len(classes)), list(legible(classes).values()), fontproperties=font, parse_math=False)
    axes.set(xlim=(0, seconds), ylim=(len(classes) - 0.5, -0.55), xlabel="seconds")
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    return Image.frombytes("RGBA", size, pixels).convert("RGB")


def over_stills(
    timeline: Image.Image, rows: pd.DataFrame, stills: Iterable[np.ndarray], classes: Sequence[str]
) -> Image.Image:
    """Under the timeline, each row's still with its label and start. A row with a box shows that, and what is near."""
    side, names, font = timeline.width // STILLS_A_ROW, legible(classes), ImageFont.truetype(font_file(), 12)
    lines = -(-len(rows) // STILLS_A_ROW)
    sheet = Image.new("RGB", (timeline.width, timeline.height + lines * (side + CAPTION)), "white")
    sheet.paste(timeline)
    for number, (row, still) in enumerate(zip(rows.to_dict("records"), stills)):
        picture, colour = Image.fromarray(still), colour_of(row["label"], classes)
        if "xmin" in row:
            box = np.array([row[corner] for corner in CORNERS])
            centre, reach = (box[:2] + box[2:]) / 2, max(8, 0.7 * (box[2:] - box[:2]).max())
            ImageDraw.Draw(picture).rectangle(box.tolist(), outline=colour, width=max(1, round(reach / 30)))
            picture = picture.crop(tuple(np.concatenate([centre - reach, centre + reach]).clip(0, picture.size * 2)))
        tile = Image.new("RGB", (side - 4, side + CAPTION), "white")
        tile.paste(ImageOps.pad(picture, (side - 4, side - 4), color="white"))
        who = f", track {row['track']}" if "track" in row else ""
        caption = f"{' '.join(names[row['label']].split())}\n{timedelta(seconds=int(row['start']))}{who}"
        ImageDraw.Draw(tile).text((2, side - 2), caption, "black", font)
        line, place = divmod(number, STILLS_A_ROW)
        sheet.paste(tile, (place * side + 2, timeline.height + line * (side + CAPTION)))
    return sheet
