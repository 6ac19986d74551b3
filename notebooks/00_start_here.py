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
# # Start here
#
# This book rebuilds three papers on computer vision for power grids, equation by equation, and tests what they claim.
#
# | Part | Paper | The task | Chapters |
# |---|---|---|---|
# | I | **2-SCL**: *Substation Abnormal Scene Recognition Based on Two-Stage Contrastive Learning* | name a fault from one or five photos of it | [data](10_fewshot_data.ipynb), [method](11_fewshot_method.ipynb), [comparison](12_fewshot_comparison.ipynb), [ablations](13_fewshot_ablations.ipynb), [sweeps](14_fewshot_sweeps.ipynb), [seeing it](15_fewshot_seeing.ipynb) |
# | II | **CAG-Net**: *A Novel Change Attention Guided Network for Substation Defect Detection* | box the defects by comparing a photo with a reference | [data](20_change_data.ipynb), [method](21_change_method.ipynb), [comparison](22_change_comparison.ipynb), [ablations](23_change_ablations.ipynb), [sweeps](24_change_sweeps.ipynb), [heatmaps](25_change_seeing.ipynb) |
# | III | **ISAS**: *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition* | find workers' actions in video, and keep doing so as the weather changes | [data](30_actions_data.ipynb), [method](31_actions_method.ipynb), [comparison](32_actions_comparison.ipynb), [ablations](33_actions_ablations.ipynb), [sweeps](34_actions_sweeps.ipynb), [seeing it](35_actions_seeing.ipynb), [THUMOS-14](36_actions_thumos.ipynb) |
#
# All three papers used private data, so nobody can reproduce their numbers. Their claims can still be tested, and we do
# that on real public data and on a substation that the library draws for itself. Every picture in the book is drawn.
# To see at once which claims held, go to [the verdicts](90_verdicts.ipynb).
#
# You need to know PyTorch and convolutional networks, and none of the papers. The parts can be read in any order. Within a
# part, read the data and method chapters first: they explain the idea, and the others put it to the test. Chapters end with
# what they found and with exercises, whose solutions unfold. [The glossary](../docs/glossary.md) explains the terms.

# %%
from itertools import islice

import pandas as pd
import torch
import torch.nn.functional as F

from gridlib import book, io, scenes
from gridlib.training import Schedule, fit, pick_device, profile, seeded, stored_folder

pairs = io.read_locations(stored_folder(scenes.write_locations, count=4, size=320))
footage = stored_folder(scenes.write_videos, workers=1, seconds=12)
videos = io.read_videos(footage, footage / "labels.csv")
photo = pairs.photos[pairs.photos.file == pairs.boxes.file.value_counts().idxmax()].iloc[0]
faults = ["broken dial", "bird nest", "oil on the ground", "no helmet"]
pictures = [scenes.draw_photo(label, seed=3, size=240) for label in faults]
titles = [*faults, "reference", "inspection"]
pictures += io.read_pair(photo.reference, photo.file)
for video in videos.where(scenario=["sunny", "rainy"]).videos[::-1].itertuples():
    action = videos.where(video=video.video).segments.iloc[0]
    _, frame = next(islice(io.read_frames(video.file, rate=2), round(action.start + action.end), None))
    pictures.append(frame[:, 20:-20])
    titles.append(f"{action.label}, {video.scenario}")

figure = book.gallery(pictures, titles, columns=4, rows=["I: a few photos", "II: a pair;  III: video"])
book.draw_boxes(figure.axes[5], pairs.where(file=photo.file).boxes)
book.show(figure, "three_tasks.jpg")

# %% [markdown]
# The top row shows four faults to name. Below are a pair of photos with the defects boxed, and two video frames in
# different weather. The same props serve all three tasks. They are written to disk as ordinary JPEG, XML,
# MP4 and CSV files and read back by the loaders that would read yours.
#
# ## Choosing the data
#
# Each chapter on a paper has one line near its top that starts with `DATA =`. Change it to run the chapter on something else.
# For a working model from your own files, go straight to [photos](40_own_photos.ipynb), [pairs](41_own_pairs.ipynb) or
# [videos](42_own_videos.ipynb).
#
# | Part | Drawn | Real, after `gridlib data NAME` | Your own folder |
# |---|---|---|---|
# | I | `"drawn"` | `"defects-17"` | a folder a class |
# | II | `"drawn"` | `"deeppcb"`; `"deeppcb-field"` is a harder variant | a folder a location: `reference.jpg`, photos, and their labels |
# | III | `"drawn"` | `"kth"`; `"kth-weather"` lays drawn weather over it; in the comparison, `"fir-actions"` | videos, and `labels.csv` with `video,start,end,label` |
#
# ## Choosing the size
#
# `GRIDLIB_PROFILE` sets how large the models are and how long they train: `smoke` for tests, `quick` for reading along,
# `study` for the recorded evidence, and `paper` for the printed sizes, on a GPU.

# %%
book.say(f"This copy ran at the **{profile()}** profile, on **{pick_device().type}**.")

# %% [markdown]
# ## How to read a table
#
# A number in this book is of one of three kinds, and two kinds never share a column.
#
# - **Measured just now**, by the cell above it, at your profile.
# - **Recorded**: measured earlier, in runs too long to repeat while you read, and kept in `results/recorded`.
# - **Printed**: copied from a paper, and kept in `results/reported`.
#
# Recorded numbers have two sources.
#
# - *A chapter, run at `study`*, records its own tables. These use one fixed split of the data, so they show what happened
#   on that split, and another might differ.
# - *`gridlib record`* runs a plan of **replicates**. A replicate repeats a whole experiment with a new seed and a new split
#   into training, validation and test data. The spread between replicates shows how much of a result is luck, so the
#   verdicts on accuracy rest on these alone.
#
# A number after ± is half the width of a 95% interval. A difference between two percentages is given in *points*.
#
# ## One training loop
#
# Every method is a module that maps a batch to named losses, and one function, `fit`, trains them all. Here it fits a
# line. A named run is kept in the run store under a digest of its code, starting weights, data, schedule and seed. Asking
# again costs nothing, and an edit to any of those trains anew.


# %%
class Line(torch.nn.Linear):
    def forward(self, x, y):
        return {"squared error": F.mse_loss(super().forward(x).float(), y)}


class Points:
    def __len__(self):
        return 100  # steps in an epoch

    def __call__(self, step, device):
        x = torch.randn(32, 1, device=device)
        return x, 3 * x + 1


rows = {}
for request, rate in (("first", 0.3), ("the same again", 0.3), ("another rate", 0.01)):
    with seeded(0):
        line = Line(1, 1)
    run = fit(line, Points(), Schedule(rate=rate), name="line")
    rows[request] = {"run": run.name, "slope": line.weight.item(), "intercept": line.bias.item()}
book.table(
    pd.DataFrame.from_dict(rows, orient="index"), "Fitting y = 3x + 1: equal requests get the same run", digits=2
)

# %% [markdown]
# The first two rows name the same run: the second request was answered from the store. The third changed the learning
# rate, so it got a run of its own. This is how chapters share their trained models.
#
# **Next:** [Part I begins with the photos behind 2-SCL](10_fewshot_data.ipynb).
