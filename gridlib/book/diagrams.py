"""Architecture diagrams: labelled boxes on a grid, joined by arrows."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from gridlib.book.figures import WIDTH

COLOURS = {"data": "#e8e8e8", "network": "#c6dff0", "loss": "#fbdcb0"}


def diagram(nodes: Mapping[str, tuple[float, float, str, str]], paths: Sequence[str]) -> Figure:
    """`nodes` maps a key to (column, row, kind, text), with a kind from `COLOURS`. A path is keys between spaces."""
    columns, rows = max(node[0] for node in nodes.values()), max(node[1] for node in nodes.values())
    figure, axes = plt.subplots(figsize=(WIDTH, 0.85 * (rows + 1) + 0.3))
    axes.set(xlim=(-0.5, columns + 0.5), ylim=(rows + 0.5, -0.5))
    axes.set_axis_off()
    boxes = {}
    for key, (column, row, kind, text) in nodes.items():
        style = {"boxstyle": "round,pad=0.45", "facecolor": COLOURS[kind], "edgecolor": "0.45"}
        boxes[key] = axes.text(column, row, text, ha="center", va="center", size=8.5, bbox=style).get_bbox_patch()
    for source, target in (link for path in paths for link in pairwise(path.split())):
        arrow = {"arrowstyle": "-|>", "color": "0.3", "patchA": boxes[source], "patchB": boxes[target]}
        axes.annotate("", nodes[target][:2], nodes[source][:2], arrowprops=arrow)
    kinds = [kind for kind in COLOURS if any(node[2] == kind for node in nodes.values())]
    handles = [plt.Rectangle((0, 0), 1, 1, facecolor=COLOURS[kind], edgecolor="0.45") for kind in kinds]
    figure.legend(handles, kinds, loc="outside lower right", ncols=3, frameon=False)
    return figure
