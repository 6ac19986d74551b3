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
# # Your own videos: a recognizer that keeps learning
#
# You need a folder of videos, and a table with the columns `video`, `start`, `end` and `label`: a CSV or an Excel file,
# with times such as `83.5` or `1:23.5`. List *every* action of a kind in each video that you name, since the rest of it is
# taught as "nothing". You need not say who acts, or draw any box. Clips that are sorted into a folder a class need no table:
# `actions.train("clips/")`. This chapter downloads two pretrained networks once, DETR (167 MB) and DINOv2 (88 MB).

# %%
import matplotlib.pyplot as plt

import gridlib
from gridlib import actions, book, io
from gridlib.book.display import notebooks_folder
from gridlib.training import by_profile
from gridlib.training.pretrained import ModelUnavailable

VIDEOS, LABELS = book.examples.videos("sunny")  # or "videos/", "labels.csv"
MORE_VIDEOS, MORE_LABELS = book.examples.videos("rainy")  # new conditions, or new behaviours
CHECK, CHECK_LABELS = book.examples.videos("sunny", "rainy", held_out=True)
STEPS = by_profile(smoke=2, quick=None, study=None, paper=None)  # None lets the amount of footage decide
PRETRAINED = {}  # or {"detector": "detr/", "backbone": "dinov2/"}: folders with a config.json and a model.safetensors
MODEL = "models/recognizer.safetensors"

# %% [markdown]
# A relative path starts from the book's folder, the one that holds `notebooks/`.

# %%
home = notebooks_folder().parent
VIDEOS, LABELS, MORE_VIDEOS, MORE_LABELS, CHECK, CHECK_LABELS = (
    book.located(path) for path in (VIDEOS, LABELS, MORE_VIDEOS, MORE_LABELS, CHECK, CHECK_LABELS)
)

# %% [markdown]
# ## Check the folder
#
# Reading it names every faulty row at once. In the preview, look for bars of odd length: a slip in typing a time.

# %%
videos = io.read_videos(VIDEOS, LABELS)
lengths = (videos.segments.end - videos.segments.start).groupby(videos.segments.label)
counts = lengths.agg(**{"actions": "size", "shortest (s)": "min", "longest (s)": "max"}).rename_axis(None)
book.table(counts, f"{len(videos.videos)} videos, {videos.videos.seconds.sum() / 60:.0f} minutes")
figure, axes = plt.subplots(figsize=(10, 2.4))
book.timeline(axes, {name: videos.where(video=name).segments for name in videos.videos.video[:6]}, videos.classes)
book.show(figure, "own/actions.png")

# %% [markdown]
# ## Train and evaluate
#
# The default is `isas-crew`, our own recipe. It works in four steps, and only the last is trained:
#
# 1. It evens out the light, and measures the camera's own motion.
# 2. DETR finds people, about once a second and only where something moves. Each is followed in between: that is a *track*.
# 3. At each step of a track, it notes how the body moves, in units of its own size, and how it looks to DINOv2.
# 4. A small network reads those notes along the track, and gives each behaviour's chance at each moment.
#
# `method="ISAS"` gives the paper's method. The first table is *cross-validated*: each video is scored by a network that was
# not taught it. *AP* is averaged over tIoU 0.3 to 0.7; *missed* and *wrong* are shares, at the model's threshold.

# %%
try:
    folders = {name: book.located(folder) for name, folder in PRETRAINED.items()}
    model = actions.train(VIDEOS, LABELS, "isas-crew", steps=STEPS, **folders)
except ModelUnavailable as error:
    book.say(f"**{error}** Meanwhile, this chapter goes on with `isas-lite`, which follows whatever moves most.")
    model = actions.train(VIDEOS, LABELS, "isas-lite", steps=STEPS)
book.table(*reversed(model.summary()), digits=2)
before = model.evaluate(CHECK, CHECK_LABELS).drop(columns="false alarms")
book.table(before, "On the videos to check with, after the first folder alone", digits=2)

# %% [markdown]
# ## Save, and teach it more
#
# The file keeps the notes on each track, and no footage, so it can learn more after those videos are gone. It names no
# folder, so the first is now *task 1*. `update` teaches a new network the old notes and the new together. A fall in an old
# task's rows would be forgetting.

# %%
model.save(home / MODEL)
model = gridlib.load(home / MODEL)
book.table(model.update(MORE_VIDEOS, MORE_LABELS, steps=STEPS), "What `update` reports", digits=2)
model.save(home / MODEL)
after = model.evaluate(CHECK, CHECK_LABELS).drop(columns="false alarms")
book.table(after, "On the videos to check with, after both folders", digits=2)

# %% [markdown]
# ## Predict
#
# Raw video in, seconds out, however long the video. `track` says who, and the corners are their box halfway through.

# %%
book.say(f"In a terminal in the book's folder, `gridlib predict {MODEL} shift.mp4 --out results/` writes a report.")
check = io.read_videos(CHECK, CHECK_LABELS)
found = model.predict(check.videos.file[0])
book.table(found[:10], "What `predict` gives", digits=2)
lanes = {"true": check.where(video=check.videos.video[0]).segments}
lanes |= {f"found, track {n}": rows for n, rows in found.groupby("track")} if "track" in found else {"found": found}
figure, axes = plt.subplots(figsize=(10, 0.9 + 0.35 * len(lanes)))
book.timeline(axes, lanes, model.classes)
book.show(figure, "own/found.png")

# %% [markdown]
# Each lane is the same video. A bar with no partner is an action that was missed, or one found wrongly. The drawn video has one
# worker, so a further track is that worker found anew, or somebody whom the detector imagines in the rain.
# The report shows each video as below: a bar as high as its score, and a still of each event.

# %%
book.show(book.gallery([io.read_image(model.mark(check.videos.file[0], found))], columns=1), "own/events.jpg")

# %% [markdown]
# ## What we found

# %%
first, second = (report.loc["all classes"] for report in (before, after))
book.say(
    f"On the videos to check with, AP is {first.AP:.2f} after the first folder and {second.AP:.2f} after both. At its "
    f"threshold the model then misses {second.missed:.0%} of the actions, and {second.wrong:.0%} of its rows are wrong."
)

# %% [markdown]
# ## Exercises
#
# **1.** How many seconds of each behaviour did the model find in that video?
#
# <details><summary>Solution</summary>
#
# One person's rows of one behaviour never overlap. With a crew, the sum is in seconds of one person's work.
#
# ```python
# seconds = (found.end - found.start).groupby(found.label).sum()
# each = (found.end - found.start).groupby([found.get("track", found.video), found.label]).sum()
# assert (each <= check.videos.seconds[0] + 0.1).all()
# ```
#
# </details>

# %% [markdown]
# **2.** An action was missed. Find out whether the model saw it weakly, or not at all.
#
# <details><summary>Solution</summary>
#
# With `min_score=0` the weak candidates come too. If one lies at the right time, lower the threshold. If none does, label more
# videos like this one and `update`.
#
# ```python
# candidates = model.predict(check.videos.file[0], min_score=0)
# book.say(f"{(candidates.score < model.threshold).sum()} candidates lie below the threshold.")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: ISAS, from which `isas-crew`
#   takes its person detector and its frozen features. [Part III](31_actions_method.ipynb) explains it.
# - Carion and others (2020). [End-to-End Object Detection with Transformers](https://arxiv.org/abs/2005.12872): DETR.
# - Oquab and others (2023). [DINOv2](https://arxiv.org/abs/2304.07193).
#
# Next: [the verdicts](90_verdicts.ipynb).
