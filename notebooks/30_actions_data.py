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
# # The videos behind ISAS
#
# A supervisor wants to know *when* a worker climbs, verifies the voltage and places a grounding rod. The videos are
# untrimmed, so most of each is none of these, and the weather does not stay as it was when the model was trained.

# %%
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

from gridlib import book, io, scenes

DATA = "drawn"  # or "kth", or the path of your own videos with their labels.csv

videos = book.data.videos(DATA)
segments = videos.segments.merge(videos.videos, on="video").assign(length=lambda rows: rows.end - rows.start)

pictures, rows = [], []
for number, label in enumerate(videos.classes[:6]):
    of_class = segments[segments.label == label].drop_duplicates("scenario")
    action = of_class.iloc[number % len(of_class)]
    frames = [
        frame
        for _, frame in islice(
            io.read_frames(action.file, 10, max_side=320), int(10 * action.start), int(10 * action.end)
        )
    ]
    pictures += [frames[place] for place in np.linspace(0, len(frames) - 1, 7)[1:-1].astype(int)]
    rows.append(f"{label}\n({action.scenario})")
book.show(book.gallery(pictures, columns=5, rows=rows), "actions/actions.jpg")

# %% [markdown]
# Each row follows one action from left to right. Verification and grounding both use a pole, and differ mainly in how it
# moves.
#
# ## Untrimmed

# %%
figure, (left, right) = plt.subplots(1, 2, figsize=(10, 2.8), width_ratios=[2, 1])
book.timeline(left, {video: videos.where(video=video).segments for video in videos.videos.video[:6]}, videos.classes)
left.get_legend().remove()
sns.histplot(segments, x="length", hue="label", hue_order=videos.classes, element="step", ax=right)
sns.move_legend(right, "center left", bbox_to_anchor=(1, 0.5), frameon=False, title=None)
right.set(xlabel="length of an action (s)", ylabel="actions")
book.show(figure, "actions/timelines.png")

# %% [markdown]
# Left: where the actions lie in six videos. Right: their lengths. Where the lengths overlap, a model cannot name an
# action by how long it lasts.
#
# ## Counts, beside the paper's (Table 1)

# %%
ours = videos.videos.groupby("split").seconds.agg(["size", "mean"]).set_axis(["videos", "video seconds"], axis=1)
ours["action seconds"] = segments.groupby("split").length.mean()
ours["subjects"] = videos.videos.groupby("split").subject.nunique()
printed = book.reported("isas-table-1").set_index("split")
book.table(pd.concat({"printed in the paper": printed, str(DATA): ours}, axis=1), "Videos, and mean lengths, by split")

# %% [markdown]
# We split by subject, so no worker is seen in both training and testing.
#
# The real stand-in is **KTH** (Schuldt, Laptev and Caputo, 2004): 25 people walking and running, in four scenarios that
# serve as the tasks. It is easier than the paper's footage, since its background is empty and length alone mostly tells
# its two actions apart. `gridlib data kth` shows its terms.
#
# ## Weather
#
# The paper learns three tasks in turn: sunny, cloudy, rainy. Our weather is a function of a frame and its time, so it can
# be laid over real footage too; `DATA = "kth-weather"` in [the method chapter](31_actions_method.ipynb) does that.

# %%
_, frame = next(io.read_frames(videos.videos.file[0], rate=1))
weathers = [scenes.lay_weather(frame, 1.0, weather) for weather in scenes.WEATHERS]
book.show(book.gallery(weathers, scenes.WEATHERS, columns=3), "actions/weather.jpg")

# %% [markdown]
# Cloud dims the picture and makes it flicker. Rain adds streaks that move, which disturbs optical flow.
