"""One theme, and the few kinds of figure that several chapters draw."""

import base64
import math
import os
from collections.abc import Callable, Mapping, Sequence
from textwrap import fill
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gridlib.book.display import notebooks_folder, publish, readers_data
from gridlib.metrics import interval
from gridlib.predictors.marks import CHINESE_FONTS, overlay
from gridlib.training import Run
from gridlib.training.store import atomically

WIDTH = 10  # inches
DATA_COLOURS = {
    "drawn": "C0",
    **dict.fromkeys(["defects-17", "deeppcb-field", "fir-actions"], "C1"),
    "kth": "C3",
    **dict.fromkeys(["infrared-solar-modules", "deeppcb", "kth-weather"], "C2"),
    "printed in the paper": "C4",
}

sns.set_theme(
    style="whitegrid",
    palette="colorblind",
    font_scale=0.85,
    rc={
        "figure.figsize": (WIDTH, 3.2),
        "figure.constrained_layout.use": True,
        "font.family": ["DejaVu Sans", *(name for name in CHINESE_FONTS if name in font_manager.get_font_names())],
        "text.parse_math": False,  # a class name may hold a dollar sign
        "axes.spines.top": False,
        "axes.spines.right": False,
    },
)


def show(figure: Figure, name: str) -> None:
    """Write `figures/<name>`, or for a reader's data `figures/yours/<name>`, and show it.

    Name photos `.jpg` and plots `.png`."""
    note = f"figures/yours/{name}" if readers_data else f"figures/{name}"
    path = notebooks_folder().parent / note
    kind, options = ("jpeg", {"quality": 80}) if path.suffix == ".jpg" else ("png", {"optimize": True})
    with atomically(path) as scratch:
        figure.savefig(scratch, dpi=100, pil_kwargs=options)
    plt.close(figure)
    publish(note, {f"image/{kind}": base64.b64encode(path.read_bytes()).decode(), "text/plain": note})


def slider(draw: Callable[[Axes, float], None], label: str, values: Sequence[float], name: str) -> None:
    """`draw(axes, value)` for four of the `values`, as the figure `name`. In a live JupyterLab, also one to drag."""
    figure, grid = plt.subplots(1, 4, figsize=(WIDTH, 2.7))
    for axes, place in zip(grid, np.linspace(0, len(values) - 1, 4).round().astype(int)):
        draw(axes, values[place])
        axes.set_title(f"{label} = {values[place]:g}\n{axes.get_title()}".strip())
    show(figure, name)
    if "JPY_SESSION_NAME" in os.environ:  # set by a Jupyter server: a saved widget would be dead
        from ipywidgets import SelectionSlider, interact

        def redraw(value: float) -> None:
            draw(plt.subplots(figsize=(4, 3))[1], value)
            plt.show()

        interact(redraw, value=SelectionSlider(options=values, description=label, style={"description_width": "auto"}))


def gallery(
    pictures: Sequence[np.ndarray | torch.Tensor],
    titles: Sequence[str] = (),
    columns: int = 6,
    rows: Sequence[str] = (),
    limits: tuple[float, float] | None = None,
    bar: str = "",
) -> Figure:
    """A grid of photos (H, W, 3), tensors (3, H, W) or maps (H, W). Maps that share `limits` get a colour bar.

    `bar` is its label.
    """
    arrays = [_as_array(picture) for picture in pictures]
    n_rows, (height, width) = math.ceil(len(arrays) / columns), arrays[0].shape[:2]
    size = WIDTH, n_rows * (WIDTH / columns * height / width + 0.3 * (len(titles) > columns)) + 0.3
    figure, grid = plt.subplots(n_rows, columns, figsize=size, squeeze=False)
    for axes in grid.flat:
        axes.set(xticks=[], yticks=[], frame_on=False)
    low, high = limits or (None, None)
    drawn = [axes.imshow(array, "magma", vmin=low, vmax=high) for axes, array in zip(grid.flat, arrays)]
    for axes, title in zip(grid.flat, titles):
        axes.set_title("\n".join(fill(line, 130 // columns) for line in title.split("\n")), fontsize=9)
    for axes, label in zip(grid[:, 0], rows):
        axes.set_ylabel(label)
    if limits:
        figure.colorbar(drawn[-1], ax=grid, shrink=0.7, pad=0.01, label=bar)
    return figure


def _as_array(picture: np.ndarray | torch.Tensor) -> np.ndarray:
    if isinstance(picture, np.ndarray):
        return picture
    values = picture.detach().float().cpu()
    return (values.movedim(0, -1).clamp(0, 1) if values.dim() == 3 else values).numpy()


def draw_boxes(axes: Axes, boxes: pd.DataFrame, colour: str = "yellow", named: bool = True) -> None:
    """Lay boxes over a photo of a `gallery`, in that photo's pixels, as `gridlib predict` draws them."""
    photo, columns = axes.images[0], axes.get_gridspec().ncols  # type: ignore[union-attr]
    height, width = photo.get_size()
    side = round(200 * WIDTH / columns * max(1, height / width))  # twice the pixels that `show` gives it
    marks = overlay(boxes, (width, height), side, 20, dict.fromkeys(boxes["label"], colour), {} if named else None)
    axes.imshow(marks, extent=photo.get_extent(), zorder=3 if named else 4)  # labels never hide bare boxes


def loss_curves(runs: Mapping[str, Run]) -> Figure:
    """One panel a run, one smoothed line a loss."""
    figure, grid = plt.subplots(1, len(runs), squeeze=False)
    for axes, (title, run) in zip(grid.flat, runs.items()):
        losses = run.history.dropna(axis=1)  # without what was only measured after each epoch
        smooth = losses.rolling(max(1, len(run.history) // 25), min_periods=1).mean()
        smooth.plot(ax=axes, title=title, xlabel="step", ylabel="weighted loss", ylim=(0, None))
        axes.legend(loc="upper center", bbox_to_anchor=(0.5, -0.22), ncols=3, frameon=False, columnspacing=1)
    figure.draw_without_rendering()  # with legends outside, one pass of the layout can cut off an axis's label
    return figure


def colour_of(dataset: str) -> str:
    """One colour for a data set in every figure. The drawn data is blue, and each part's main real set orange."""
    return DATA_COLOURS.get(dataset, "0.35")


def replicates(axes: Axes, effects: pd.DataFrame, by: str, label: str, dataset: str) -> None:
    """A small dot for each replicate's effect, which is the first column, and their mean with its 95% interval."""
    names, colour = list(dict.fromkeys(effects[by])), colour_of(dataset)
    for place, (_, own) in enumerate(effects.groupby(by, sort=False)[effects.columns[0]]):
        mean = interval(own)
        axes.plot(own, place + np.linspace(-0.25, 0.25, len(own)), ".", color=colour, alpha=0.6)
        axes.errorbar(mean.mean, place, xerr=mean.half_width, fmt="o", color="0.15", markersize=4)
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5), xlabel=label, title=dataset)


def points(axes: Axes, results: pd.DataFrame, by: str, label: str) -> None:
    """Differences with their 95% intervals, in points: one line for each value of `by`."""
    names = list(dict.fromkeys(results[by]))
    groups = results.groupby("dataset", sort=False)
    for number, (dataset, rows) in enumerate(groups):
        places = rows[by].map(names.index) + 0.25 * (number - (len(groups) - 1) / 2)
        spread = 100 * np.abs(rows[["low", "high"]].to_numpy().T - rows["value"].to_numpy())
        axes.errorbar(
            100 * rows["value"],
            places,
            xerr=spread,
            fmt="o",
            markersize=4,
            label=dataset,
            color=colour_of(str(dataset)),
        )
    axes.axvline(0, color="0.3", linewidth=1)
    axes.set(yticks=range(len(names)), yticklabels=names, ylim=(len(names) - 0.5, -0.5), xlabel=label)


def sweep(axes: Axes, results: pd.DataFrame, style: str = "o-", **options: Any) -> None:
    """Values in percent over the numbers in the column `choice`, with their 95% intervals as a band."""
    rows = results.astype({"choice": float}).sort_values("choice")
    (line,) = axes.plot(rows["choice"], 100 * rows["value"], style, markersize=4, **options)
    axes.fill_between(rows["choice"], 100 * rows["low"], 100 * rows["high"], color=line.get_color(), alpha=0.12, lw=0)


def timeline(axes: Axes, lanes: Mapping[str, pd.DataFrame], classes: Sequence[str]) -> None:
    """Tables of segments as coloured bars, a lane each."""
    for colour, label in enumerate(classes):
        for lane, segments in enumerate(lanes.values()):
            chosen = segments[segments["label"] == label]
            spans = list(zip(chosen["start"], chosen["end"] - chosen["start"]))
            axes.broken_barh(spans, (lane - 0.35, 0.7), color=f"C{colour}", alpha=0.8, label=None if lane else label)
    axes.set(yticks=range(len(lanes)), yticklabels=list(lanes), ylim=(len(lanes) - 0.5, -0.5), xlabel="seconds")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
