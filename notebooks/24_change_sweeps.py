# ---
# jupyter:
#   jupytext:
#     formats: ipynb,py:percent
#     notebook_metadata_filter: -jupytext.text_representation
#   kernelspec:
#     display_name: Python 3 (ipykernel)
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Anchors, data, steps and alignment
#
# The paper fits its anchors to its defects, has 5,745 pairs, trains for 300 epochs, and assumes that the two photos are
# aligned. A user may have none of that. Here each is varied in turn, with all else held still: a *sweep*.
#
# The sweeps use Faster R-CNN-d, which has CAG-Net's head and anchors, and our `cag-lite`. They are single runs, so read each
# curve against itself. Only the claim on anchors has replicates, and a verdict.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import torch
from torchvision.ops import box_iou

from gridlib import book, change, metrics
from gridlib.book import verdicts
from gridlib.book.field import nudged
from gridlib.change.base.head import anchor_generator
from gridlib.change.data.pairs import square_pair
from gridlib.training import stored, stored_rows

recording = book.recording()
DATA = "deeppcb-field" if recording else "drawn"  # or "deeppcb", or the path of your own locations

settings, results, pairs = change.profile_settings(), book.Results("change"), book.data.pairs(DATA)
splits = change.load_splits(pairs, settings.size)


def recipe(name):
    method, own = change.named(name, settings)
    return method, change.tuned(method, splits, own) if recording else own


def note(name, switch, choice, trial):
    results.add(DATA, name, change.facts(name, settings, switch, choice), {"mAP": trial.map()}, trial.runs)


# %% [markdown]
# ## Anchors against the boxes' shapes
#
# Before any training, we can ask how well the best anchor fits each true box, were it centred on it. Faster R-CNN takes an
# anchor as a match from an IoU of 0.7, and otherwise makes do with the best that there is.
#
# **By hand.** A box 32 wide and 128 high fits the paper's anchor of side 64 and ratio 4 exactly. A square anchor of the same
# area shares 32 × 64 with it, of the 6,144 square pixels that they cover together: an IoU of 1/3.
#
# We do that for every width and height, under three choices: the paper's anchors, Faster R-CNN's usual three ratios, and the
# paper's at half the size.

# %%
head = settings.head
choices = {
    "the paper's 20": head,
    "three ratios": replace(head, anchor_ratios=(0.5, 1, 2)),
    "half the size": replace(head, anchor_sizes=tuple(side // 2 for side in head.anchor_sizes)),
}
boxes = np.concatenate(splits.train.targets)
shapes = (boxes[:, 2:4] - boxes[:, :2]) * 640 / settings.size


def best_fit(shapes, choice):
    """For widths and heights (N, 2) in a photo of 640 pixels, the IoU with the best anchor."""
    halves = torch.tensor(shapes).float() / 2
    return (
        box_iou(torch.cat([-halves, halves], 1), torch.cat(anchor_generator(choice, 640).cell_anchors)).amax(1).numpy()
    )


# %%
plane = np.stack(np.meshgrid(*2 * [np.geomspace(8, 640, 120)]), -1)
figure, grid = plt.subplots(1, 3, figsize=(10, 3.5), sharex=True, sharey=True)
for axes, (name, choice) in zip(grid, choices.items()):
    fit = best_fit(plane.reshape(-1, 2), choice).reshape(plane.shape[:2])
    bands = axes.contourf(plane[..., 0], plane[..., 1], fit, [0, 0.3, 0.5, 0.7, 1], colors=["1", "0.9", "0.76", "0.5"])
    axes.plot(*shapes[:400].T, ".", markersize=2, color=book.colour_of(DATA), label=f"training boxes of {DATA}")
    axes.set(title=name, xlabel="width at 640 px")
    axes.loglog(base=2)
    axes.grid(False)
for axis in (axes.xaxis, axes.yaxis):
    axis.set_major_formatter("{x:.0f}")
grid[0].set(ylabel="height at 640 px")
figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", markerscale=4, frameon=False)
figure.colorbar(bands, ax=grid, label="IoU with the best anchor", pad=0.01)
book.show(figure, "change/anchor_fit.png")

fits = pd.DataFrame({name: best_fit(shapes, choice) for name, choice in choices.items()})
summary = {"mean IoU (%)": 100 * fits.mean(), "boxes with a match (%)": 100 * (fits >= 0.7).mean()}
book.table(pd.DataFrame(summary), f"The best anchor of each training box of {DATA}")

# %% [markdown]
# The darkest bands, one for each size of anchor, are the shapes that have a match. Three ratios shorten the bands, and so give
# up the long, thin boxes.
# Halving slides everything towards the lower left: it gains the tiny boxes and gives up the largest. A choice matters only if
# some dots lie where the panels differ.
#
# Whether the fit matters after training, we measure while recording, on Faster R-CNN-d, which has CAG-Net's head.

# %%
method, own = recipe("Faster R-CNN-d")
for name, choice in choices.items() if recording else ():
    note("Faster R-CNN-d", "anchors", name, change.trial(method, splits, replace(own, head=choice)))

# %% [markdown]
# ## Fewer pairs
#
# Labels are the dear part of a detector. We keep a share of the training locations, and hold the number of steps, so that a
# fall in the score comes from less variety and not from less training.

# %%
locations = np.random.default_rng(0).permutation(splits.train.locations.unique())
for name in ["cag-lite"]:  # add any other detector
    method, own = recipe(name)
    for share in [0.1, 0.3, 1] if recording else [0.1, 1]:
        fewer = pairs.where(split="train", location=locations[: max(1, round(share * len(locations)))])
        train = change.load_pairs(fewer, settings.size, pairs.classes)
        note(name, "pairs", len(train), change.trial(method, replace(splits, train=train), own))

# %% [markdown]
# ## Longer training
#
# The same recipe for twice the steps. If a score still climbs, the comparison was made before that model had converged.

# %%
for name in ["Faster R-CNN-d"] if recording else ():
    method, own = recipe(name)
    usual = change.trial(method, splits, own)
    for times in [1, 2]:
        trial = change.trial(method, splits, own.times(times))
        scores = {"mAP": trial.map(), "gain": trial.map(minus=usual)}
        results.add(DATA, name, change.facts(name, settings, "length", times), scores, trial.runs)

# %% [markdown]
# ## A nudged camera
#
# A difference assumes that the photos are aligned, and a robot never stops at quite the same spot.
# This needs no new training: the reference of some test pairs is moved diagonally, and then either left so or registered again.


# %%
def misaligned(pixels, shift, registered):
    for reference, inspection in pixels:
        yield square_pair(nudged(reference, np.full(2, shift / 2**0.5)), inspection, settings.size, registered)


some = pairs.where(split="test", file=splits.test.files[: 100 if recording else 45])
some = change.load_pairs(some, settings.size, pairs.classes)
for name in ["cag-lite", "Faster R-CNN-d"] if recording else ["cag-lite"]:
    method, own = recipe(name)
    trial = change.trial(method, splits, own)
    for shift in [0, 2, 4, 8, 16] if recording else [0, 8]:
        for registered, state in [(False, "as taken"), (True, "registered")]:
            moved = replace(some, pixels=stored_rows(misaligned, some.pixels, shift, registered))
            found = stored(change.detect, trial.model, moved)
            score = metrics.map_interval(found, some.truth, 0.5, some.locations, "locations")
            results.add(DATA, name, change.facts(name, settings, "shift", shift), {f"mAP {state}": score}, trial.runs)
results.record()
book.table(book.beside(results.frame, ["method", "variant"], "metric"), "Measured just now (%); shifts are in pixels")

# %% [markdown]
# ## As recorded

# %%
swept = book.recorded("change").query("choice != ''")
anchored = swept[swept.switch == "anchors"]
book.table(book.beside(anchored, ["choice"], "metric").rename_axis("anchors"), "Recorded: Faster R-CNN-d (%)")
judged = verdicts.verdicts().query("claim.str.contains('anchor')")
book.table(verdicts.summary(judged).drop(columns="printed"), "The verdict, over the replicates (points)")

labels = {"pairs": "training pairs", "length": "times the usual steps", "shift": f"added shift (px of {settings.size})"}
swept = swept[swept.metric != "gain"]
figure, grid = plt.subplots(1, 3, figsize=(10, 3.6), sharey=True)
colours = {name: f"C{number}" for number, name in enumerate(sorted(set(swept.method)))}
for axes, (setting, label) in zip(grid, labels.items()):
    for (name, metric), rows in swept[swept.switch == setting].groupby(["method", "metric"]):
        style = "o--" if metric.endswith("as taken") else "o-"
        book.sweep(axes, rows, style, color=colours[name], label=name + metric[3:].replace(" ", ", ", 1))
    axes.set(xlabel=label)
grid[0].set(ylabel=f"mAP on {swept.dataset.iloc[0]} (%)")
figure.legend(*grid[-1].get_legend_handles_labels(), loc="outside upper center", ncols=3, frameon=False)
book.show(figure, "change/sweeps.png")

# %% [markdown]
# Bands are 95% intervals over the test locations, and a method has one colour throughout.
#
# - **Left:** a flat line would mean that few pairs suffice. A budget too short to converge flattens it too.
# - **Middle:** a line that still climbs is a model that had not converged.
# - **Right:** the gap between a dashed line and its solid one is what registration is worth.
#
# ## What we found


# %%
def ends(rows):
    first, last = (row for _, row in rows.astype({"choice": float}).sort_values("choice").iloc[[0, -1]].iterrows())
    return f"{100 * first.value:.1f} at {first.choice:.0f} to {100 * last.value:.1f} at {last.choice:.0f}"


lite, differ = results.frame.query("method == 'cag-lite'"), fits.max(axis=1) - fits.min(axis=1) > 0.01
taken, registered = (ends(lite[lite.metric == f"mAP {state}"]) for state in ("as taken", "registered"))
longer = "; ".join(f"{name} from {ends(rows)}" for name, rows in swept[swept.switch == "length"].groupby("method"))
book.say(
    f"- **Anchors.** The choice changes the best IoU by over 0.01 for {differ.sum()} of {len(differ)} training boxes of "
    f"{DATA}. The recorded mAPs on {anchored.dataset.iloc[0]} span {100 * np.ptp(anchored.value):.1f} points.\n"
    f"- **Pairs.** Just now, `cag-lite`'s mAP went from {ends(lite[lite.switch == 'pairs'])} training pairs.\n"
    f"- **Steps.** As recorded, the mAP went: {longer} times the usual steps.\n"
    f"- **Alignment.** Just now, `cag-lite`'s mAP went from {taken} pixels of shift. With registration, it went from "
    f"{registered}."
)

# %% [markdown]
# ## Exercises
#
# **1.** You must find a hanging wire, 16 pixels wide and 256 high. Does any of the paper's anchors match it? Add one that does.
#
# <details><summary>Solution</summary>
#
# The wire has the area of a 64-pixel square and a ratio of 16. The paper's nearest anchor, 32 by 128, has an IoU of 1/3.
#
# ```python
# wire = np.array([[16, 256]])
# taller = replace(head, anchor_ratios=(*head.anchor_ratios, 16))
# assert best_fit(wire, head) < 0.7 < best_fit(wire, taller)
# ```
#
# </details>

# %% [markdown]
# **2.** Shift a photo 5 pixels right and 3 down, and register the original to it. What should the matrix hold?
#
# <details><summary>Solution</summary>
#
# It takes the inspection's pixels to the reference's, so its last column should undo the shift: about −5 and −3.
#
# ```python
# photo = np.array(splits.test.pixels[0, 1])
# matrix = change.register(photo, nudged(photo, np.array([5, 3]))).matrix
# assert np.allclose(matrix[:2, 2], [-5, -3], atol=1)
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the paper of this part.
# - Ren, He, Girshick and Sun (2015). [Faster R-CNN: Towards Real-Time Object Detection with Region Proposal Networks](https://arxiv.org/abs/1506.01497).
# - He, Girshick and Dollár (2019). [Rethinking ImageNet Pre-training](https://arxiv.org/abs/1811.08883).
#
# Next: [where the detectors look](25_change_seeing.ipynb).
