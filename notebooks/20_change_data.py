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
# # The pairs behind CAG-Net
#
# An inspection robot photographs the same spot again and again. CAG-Net's idea is to hand the detector a defect-free
# *reference* photo of that spot as well, so that it only has to explain what changed.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from gridlib import book, change, io

DATA = "drawn"  # or "deeppcb", or the path of your own locations

pairs = book.data.pairs(DATA)
locations = [pairs.where(location=name).photos.head(3) for name in pairs.photos.location.unique()[:3]]
files = [file for photos in locations for file in (photos.reference.iloc[0], *photos.file)]
titles = ["inspection" if file in set(pairs.photos.file) else "reference" for file in files]
figure = book.gallery([io.read_image(file) for file in files], titles, columns=4)
for axes, file in zip(figure.axes, files):
    book.draw_boxes(axes, pairs.where(file=file).boxes)
book.show(figure, "change/locations.jpg")

# %% [markdown]
# Much changes that is no defect: light, shadows, foliage and the camera's aim. And in the drawn set two defects, a switch
# that was thrown and a device that was moved, cannot be seen at all without the reference.
#
# ## Counts, beside the paper's (Table 1)

# %%
printed = book.reported("cag-net-table-1").set_index("label")[["photos"]]
ours = pairs.boxes.groupby("label").file.nunique().to_frame("photos")
shares = [counts.assign(**{"share (%)": 100 * counts.photos / counts.photos.sum()}) for counts in (printed, ours)]
counts = pd.concat(dict(zip(("printed in the paper", str(DATA)), shares)), axis=1)
book.table(counts.rename_axis(None), "Photos that show each defect", digits=0)

photos = pairs.photos.assign(clean=~pairs.photos.file.isin(pairs.boxes.file))
columns = {"locations": ("location", "nunique"), "pairs": ("file", "size"), "defect-free pairs": ("clean", "sum")}
book.table(photos.groupby("split").agg(**columns), f"The splits of {DATA}")

# %% [markdown]
# The paper has 1,915 locations and 5,745 pairs, split 9 to 1. We depart from it in three ways. We split *by location*,
# since one reference serves three pairs and would otherwise be seen in both training and testing. We keep a validation
# set. And the drawn set has defect-free pairs, without which false alarms cannot be counted.
#
# The real stand-in is **DeepPCB** (Tang, He, Huang and Yang, 2019): circuit boards, each with a defect-free template.
# `gridlib data deeppcb` shows its terms. Its photos are binarised and aligned, which is too easy to tell detectors apart.
# So **DeepPCB-field**, our variant, keeps 100 training pairs, and gives every pair a leftover shift and turn, uneven light,
# blur and noise. One held-out board in five also gets a defect-free pair.
#
# ## How large are the defects?
#
# Section 3.3 fits its 20 anchors to the authors' defects. Each cross is an anchor and each dot a true box; a box far
# from every cross is hard to propose.

# %%
head = change.Settings().head
sizes = np.array([io.read_image(file).shape[1::-1] for file in pairs.boxes.file.head(400)])
boxes = pairs.boxes.head(400)
widths, heights = ((boxes[["xmax", "ymax"]].to_numpy() - boxes[["xmin", "ymin"]].to_numpy()) * 640 / sizes).T
anchors = np.array(
    [(side / ratio**0.5, side * ratio**0.5) for side in head.anchor_sizes for ratio in head.anchor_ratios]
)

figure, axes = plt.subplots(figsize=(7, 4.2))
sns.scatterplot(x=widths, y=heights, hue=boxes.label.to_numpy(), ax=axes, s=12, linewidth=0)
axes.scatter(*anchors.T, marker="x", color="black", label="anchor")
axes.set(xlabel="width at 640 px", ylabel="height at 640 px", title=f"Up to 400 true boxes ({DATA})")
axes.loglog(base=2)
for axis in (axes.xaxis, axes.yaxis):
    axis.set_major_formatter("{x:.0f}")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "change/box_sizes.png")
