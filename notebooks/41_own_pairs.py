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
# # Your own inspection rounds: a defect detector
#
# You need one folder a location, with its `reference.jpg` and later photos of the same spot. Each of those has a label file
# of the same name, from LabelImg or LabelMe. A defect-free photo needs one too, with no boxes in it.
# The first part downloads DINOv2 once (88 MB).

# %%
from functools import partial

import cv2
import numpy as np
import pandas as pd

import gridlib
from gridlib import book, change, io, metrics, scenes
from gridlib.book.display import notebooks_folder
from gridlib.change.data.alignment import align
from gridlib.change.own_data.change_map import change_map
from gridlib.change.own_data.novelty import novelty
from gridlib.io.boxes import CORNERS
from gridlib.predictors.marks import mark_photo
from gridlib.training import by_profile, stored
from gridlib.training.dinov2 import FeatureExtractor
from gridlib.training.pretrained import ModelUnavailable

LOCATIONS, CHECK = book.examples.locations()  # or "locations/", "other locations/"
STEPS = by_profile(smoke=3, quick=800, study=None, paper=None)  # None lets the number of labels decide
BACKBONE = "facebook/dinov2-small"  # or a folder with its config.json and model.safetensors
MODEL = "models/detector.safetensors"

# %% [markdown]
# A relative path starts from the book's folder, the one that holds `notebooks/`.

# %%
home = notebooks_folder().parent
LOCATIONS, CHECK = book.located(LOCATIONS), book.located(CHECK)
BACKBONE = home / BACKBONE if (home / BACKBONE).is_dir() else BACKBONE
try:
    extractor = FeatureExtractor.pretrained(BACKBONE)
except ModelUnavailable as error:
    book.say(f"**{error}** Meanwhile, this chapter compares pixels alone.")
    extractor = BACKBONE = None

# %% [markdown]
# ## Before you label anything
#
# `change.compare` boxes whatever changed. It aligns the photos, takes out the change of light, and needs no training. It
# cannot name what it finds.

# %%
drawn = [stored(scenes.draw_intrusions, seed) for seed in range(by_profile(smoke=4, quick=20, study=20, paper=60))]
compare = partial(change.compare, backbone=BACKBONE)
found = [compare(reference, inspection) for reference, inspection, _ in drawn[:4]]
marked = [io.read_image(mark_photo(pair[1], rows, ["change"])) for pair, rows in zip(drawn, found)]
figure = book.gallery([pair[0] for pair in drawn[:4]] + marked, columns=4, rows=["reference", "what changed"])
book.show(figure, "own/changes.jpg")

found = pd.concat(compare(*pair[:2], min_score=0).assign(file=n) for n, pair in enumerate(drawn))
truth = pd.DataFrame(
    [(n, "change", *box) for n, pair in enumerate(drawn) for box in pair[2]], None, ["file", "label", *CORNERS]
)
report = metrics.report(found, truth, range(len(drawn)), change.own_data.comparison.THRESHOLD, {"AP at 0.33": 0.33})
book.table(report[:1], f"Measured just now on {len(drawn)} drawn pairs, as shares", digits=2)

# %% [markdown]
# *Missed* is the share of true boxes not found, *wrong* the share of found boxes that hit nothing, and *false alarms* the
# share of defect-free pairs that got a box.
#
# ## Leaves move, and are still leaves
#
# To pixels, a bush in the wind is as much a change as a nest. So `compare` also asks DINOv2, a pretrained network that
# describes each small *patch* of a photo. A patch's *novelty* is its distance from the most similar patch near the same place
# in the other photo. Here we shake the top of a drawn photo by a few pixels, as wind would, and put a sheet on the ground.

# %%
calm = drawn[0][0]
height, width = calm.shape[:2]
gusts = cv2.resize(np.random.default_rng(0).normal(0, 3, (40, 40, 2)), (width, height)).astype(np.float32)
gusts[height // 4 :] = 0
windy = cv2.remap(
    calm, np.dstack(np.meshgrid(range(width), range(height))).astype(np.float32) + gusts, None, 1, borderMode=1
)
windy[230:270, 120:180] = 60, 90, 200

pair = align(calm, windy)
covered = pair.covered((height, width))
maps = {"photo": windy, "change in pixels": change_map(*pair.photos, covered).clip(0, 6)}
if extractor:
    maps["novelty to DINOv2"] = novelty(extractor, np.stack(pair.photos), covered, 500).distance
figure = book.gallery(list(maps.values()), list(maps), columns=3)
for axes, unit in zip(figure.axes[1 : len(maps)], ["times the noise", "cosine distance"]):
    figure.colorbar(axes.images[0], shrink=0.8, label=unit)
book.show(figure, "own/novelty.jpg")

# %% [markdown]
# Look at the shaken part in both maps; brighter is more change. Pixels give sharp outlines, and novelty says which of them
# matter. `compare` cuts both the first map and the two joined at several levels, and trusts a box that comes out the same each time.
#
# ## Areas to pass over
#
# A camera's clock, or a road with traffic, differs in every photo. `ignore=` takes such areas as boxes, in the inspection
# photo's pixels; the detector's `predict` takes it too. Here a clock is burned into a drawn pair.

# %%
stamped = [photo.copy() for photo in drawn[1][:2]]
for photo, time in zip(stamped, ["03-11 11:17", "04-28 08:30"]):
    cv2.putText(photo, time, (20, 40), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (255, 0, 0), 2)
choices = {"everything checked": [], "the clock ignored": [(0, 0, 200, 60)]}
found = [compare(*stamped, ignore=boxes) for boxes in choices.values()]
marked = [io.read_image(mark_photo(stamped[1], rows, ["change"])) for rows in found]
book.show(book.gallery([stamped[0], *marked], ["reference", *choices], columns=3), "own/ignore.jpg")
book.say(f"Boxes: {len(found[0])} with the clock checked, and {len(found[1])} with it ignored.")

# %% [markdown]
# If the camera has turned so far that the reference does not show part of a photo, that part cannot be checked. A warning
# and the result's `attrs["problems"]` then say how much, and where.
#
# ## Check the folder
#
# Reading it names every broken file, stray label and missing reference at once. In the preview, look for boxes that are off
# their defect: that is how a rotated photo or the wrong label file shows.

# %%
pairs = io.read_locations(LOCATIONS)
counts = pairs.boxes.groupby("label").file.agg(boxes="size", photos="nunique").rename_axis(None)
book.table(counts, f"{len(pairs.photos)} pairs at {pairs.photos.location.nunique()} locations")
files = pairs.boxes.file.unique()[:8]
marked = [io.read_image(mark_photo(file, pairs.where(file=file).boxes, pairs.classes)) for file in files]
book.show(book.gallery(marked, columns=4), "own/labels.jpg")

# %% [markdown]
# ## Train
#
# We have two recipes. `cag-few` learns which of `compare`'s boxes are your defects. It takes seconds and a few dozen pairs, but
# only sees what `compare` sees. `cag-lite` is a small network that learns from scratch, also faint defects such as a blurred
# dial. Left to itself, `train` takes the first for up to 100 pairs if it can see your defects, and else the second.
# `method="CAG-Net"` gives the paper's.
#
# Some locations are held out. They set the threshold, and the report below is on them. They are few, so it is a rough guide.

# %%
model = change.train(LOCATIONS, method="cag-lite", steps=STEPS)
book.table(*reversed(model.summary()), digits=2)

# %% [markdown]
# ## Evaluate
#
# On locations that it has never seen: a photo that it was taught is left out, with a warning. A class with a low AP
# usually wants more examples.

# %%
report = model.evaluate(CHECK)
book.table(report, "On the second folder", digits=2)
held, new = model.held_out.loc["all classes"], report.loc["all classes"]
book.say(
    f"AP at IoU 0.5 is {new['AP at 0.5']:.2f} on these {new['to find']:.0f} defects, and was {held['AP at 0.5']:.2f} on "
    f"the {held['to find']:.0f} held out. Only the second folder had no say in the threshold."
)

# %% [markdown]
# ## Save and predict
#
# `predict` takes a reference and a photo, or a whole folder of locations, which needs no labels.

# %%
model.save(home / MODEL)
model = gridlib.load(home / MODEL)
book.say(f"In a terminal in the book's folder, `gridlib predict {MODEL} locations/ --out results/` writes a report.")
today = io.find_pairs(CHECK)[::3][:8]
found = [model.predict(reference, file) for reference, file in zip(today.reference, today.file)]
book.table(max(found, key=len), "What `predict` gives for one pair, in the photo's own pixels", digits=2)
marked = [io.read_image(model.mark(file, rows)) for file, rows in zip(today.file, found)]
book.show(book.gallery(marked, columns=4), "own/defects.jpg")

# %% [markdown]
# ## What we found

# %%
book.say(
    f"From {len(pairs.photos)} labelled pairs, we trained a detector with a threshold of {model.threshold:.2f}. "
    "On the second folder:"
)
if len(scored := report["AP at 0.5"].drop("all classes").dropna()):
    book.say(
        f"- Its AP is {new['AP at 0.5']:.2f}, and it misses {new['missed']:.0%} of the defects. Its weakest class is "
        f"*{scored.idxmin()}*, at {scored.min():.2f}: label more of those first."
    )
if pd.notna(new["false alarms"]):
    book.say(f"- It draws a box on {new['false alarms']:.0%} of the defect-free pairs.")

# %% [markdown]
# ## Exercises
#
# **1.** A missed defect costs you more than a false alarm. Make the detector more suspicious, without training it again.
#
# <details><summary>Solution</summary>
#
# `min_score` takes the threshold's place. A lower one adds doubtful boxes for someone to look through.
#
# ```python
# pair = today.reference.iloc[0], today.file.iloc[0]
# usual, wary = (model.predict(*pair, min_score=share * model.threshold) for share in (1, 0.5))
# assert len(wary) >= len(usual)
# ```
#
# </details>

# %% [markdown]
# **2.** Does `change.compare` take a darker day for a change? Dim a photo by a third, and then also put something into it.
#
# <details><summary>Solution</summary>
#
# It takes out the change of light before it compares, so only the new object should get a box.
#
# ```python
# bright = drawn[0][0]
# dim = cv2.convertScaleAbs(bright, alpha=2 / 3)
# littered = cv2.rectangle(dim.copy(), (60, 100), (120, 140), (255, 0, 255), cv2.FILLED)
# assert len(compare(bright, dim)) == 0 and len(compare(bright, littered)) == 1
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the source of `cag-lite`'s
#   change gate, which [Part II](21_change_method.ipynb) explains.
# - Oquab and others (2023). [DINOv2](https://arxiv.org/abs/2304.07193).
# - Zhou and others (2019). [Objects as Points](https://arxiv.org/abs/1904.07850). The idea of its head.
#
# Next: [your own videos](42_own_videos.ipynb).
