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
# # Actions in video, as the weather changes
#
# A supervisor wants to know *when* a worker climbs, verifies the voltage and places a grounding rod. The videos are
# untrimmed, so most of each is none of these, and the weather does not stay as it was when the model was trained.
#
# That is two problems: finding actions in time, and learning new conditions without losing the old. This chapter explains
# both, and then shows the videos. The [glossary](../docs/glossary.md) has the terms in short.

# %%
from itertools import islice

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch

from gridlib import actions, book, io, metrics, scenes

DATA = "drawn"  # or "kth", or the path of your own videos with their labels.csv

# %% [markdown]
# ## Finding actions in time
#
# A video classifier is given a short clip and names its one action. A camera at a work site gives an *untrimmed* video:
# minutes of walking and waiting, with a few actions somewhere in it. **Temporal action localisation** is the job of listing
# them. Each answer is a *segment*: a start, an end, a class and a confidence. It is object detection with one axis, time, in
# place of two, and it is scored in the same way.
#
# - **tIoU**, temporal intersection over union, is the time that two segments share, divided by the time that either covers.
# - Go through the found segments from the surest down. One is a *hit* if its tIoU with a true segment of its class reaches a
#   threshold, and no surer one has taken that true segment.
# - *Precision* is the share of hits so far. **AP**, average precision, is its mean over the true segments: each counts the best
#   precision at or after its hit, or zero if it is never found.
# - **mAP** is the mean AP over the classes. We also average it over five thresholds, from 0.3 to 0.7.
#
# Here are two true climbs and three found ones.

# %%
truth = pd.DataFrame({"video": "a", "label": "climbing", "start": [2, 10], "end": [6, 17]})
found = pd.DataFrame(
    {"video": "a", "label": "climbing", "start": [3, 7, 13], "end": [6, 9, 17], "score": [0.9, 0.8, 0.7]}
)
figure, axes = plt.subplots(figsize=(8, 1.6))
book.timeline(axes, {"true": truth, "found": found}, ["climbing"])
for row in found.itertuples():
    axes.text((row.start + row.end) / 2, 1, f"score {row.score}", ha="center", va="center", color="white")
axes.set_xticks(range(1, 19))
book.show(figure, "actions/tiou.png")
ap = {f"tIoU {tiou}": metrics.segment_map(found, truth, tiou) for tiou in actions.TIOUS}
book.table(pd.DataFrame(ap, ["AP"]), "The example's AP at each threshold", digits=2)

# %% [markdown]
# Check it: the three tIoUs are 3/4, 0 and 4/7. Up to a threshold of 0.5 that is hit, miss, hit, so AP is (1 + 2/3) / 2. From
# 0.6 the last segment is too short to count, and AP is (1 + 0) / 2.
#
# The standard approach has three steps. First, describe each moment by how it looks and how it moves. *Two-stream* networks
# (Simonyan and Zisserman, 2014) read colour and *optical flow*, the motion of each pixel from one frame to the next, and I3D
# (Carreira and Zisserman, 2017) does so with 3-D convolutions. Second, look at those features at several scales of time, since
# actions differ in length. Third, let every moment say which action it is in and how far away that action's ends are, as
# ActionFormer does (Zhang, Wu and Li, 2022).
#
# ## Catastrophic forgetting
#
# A model learns from sunny videos. Months later it must learn rain, and most of the sunny videos have not been kept. Each such
# batch of data is a *task*, and learning tasks in turn is **continual learning**. Here the classes stay the same, only their
# look changes, and at test time nobody tells the model which weather it sees.
#
# The obvious way is *fine-tuning*: go on training with the new videos alone. But the loss then says nothing about sun, so
# nothing stops the weights that served for sun from being put to other use. The score on old tasks can collapse, which is called
# **catastrophic forgetting**.
#
# Two weights are enough to see it. The model is $y = w_1 x_1 + w_2 x_2$. "Sunny" is one example, $x = (1, 0)$ with $y = 1$, and
# "rainy" is another, $x = (1, 1)$ with $y = 0$. We start from $w = (1, 0)$, which has learnt sunny, and descend the squared error.

# %%
inputs, targets = torch.tensor([[1.0, 0.0], [1.0, 1.0]]), torch.tensor([1.0, 0.0])  # sunny, rainy


def descend(sunny_weight, steps=300):
    """The path of w, when the sunny example's loss has this weight beside the rainy one's."""
    path, weight = [torch.tensor([1.0, 0.0])], torch.tensor([sunny_weight, 1.0])
    for _ in range(steps):
        gradient = (weight * (inputs @ path[-1] - targets)) @ inputs
        path.append(path[-1] - 0.2 * gradient)
    return torch.stack(path)


figure, axes = plt.subplots(figsize=(6.5, 3.2))
axes.axvline(1, color="0.3", linestyle="--", label="right on sunny")
axes.axline((0, 0), slope=-1, color="0.3", linestyle=":", label="right on rainy")
for name, sunny_weight in {"fine-tuning": 0.0, "with replay": 1.0}.items():
    axes.plot(*descend(sunny_weight).T, "o-", markevery=[-1], label=name)
axes.annotate(" start", (1, 0))
axes.set(xlabel="first weight", ylabel="second weight", xlim=(0, 1.4), ylim=(-1.2, 0.2), aspect="equal")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "actions/forgetting.png")

# %% [markdown]
# Each grey line holds the weights that solve one task. Fine-tuning takes the shortest way to the rainy line, and stops at
# (0.5, −0.5), where its answer for sunny is 0.5 and no longer 1. The model was not too small: (1, −1) solves both. It only had no
# reason to go there.
#
# ## Replay, and where ISAS comes from
#
# The second path kept the sunny example and went on training on it too. That is **replay**: a small *memory* of old examples is
# mixed into the training of each new task. It is one of three usual remedies.
#
# | Remedy | What is kept | An example |
# |---|---|---|
# | Hold the weights | the old weights, and how much each mattered | EWC (Kirkpatrick et al., 2017) |
# | Hold the answers: *distillation* | a frozen copy of the old model, to imitate | Learning without Forgetting (Li and Hoiem, 2016) |
# | Replay | a few old examples | experience replay, ER (Chaudhry et al., 2019) |
#
# ISAS joins the last two, on a two-stream network with several scales. It adds two ideas. **FEFM**, the feature-enhancement
# fusion module, hides random blocks of the features in training, so that the network learns to do without what rain may hide.
# **SRM**, the selective replay mechanism, fills the memory with videos that are hard or unusual, where ER draws them at random.
#
# ## The videos
#
# The paper's videos are private. Ours are drawn, with the same three behaviours and the same three kinds of weather.

# %%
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
# There are two real stand-ins. `gridlib data NAME` shows the terms of each.
#
# - **`fir-actions`** (Kawashima and others, 2017) carries the verdicts. A ceiling sensor of 16 x 16 thermal pixels watches nine
#   people walk, sit down, stand up and fall. The room's layout decides which way they face, and a model that learns one layout
#   forgets another, so pairs of layouts are the tasks. Its three still poses are labelled only for their first two seconds or
#   so, which makes their ends hard to place.
# - **`kth`** (Schuldt, Laptev and Caputo, 2004) is ordinary video of 25 people walking and running. Its four scenarios are so
#   alike that almost nothing is forgotten, so it cannot test replay. We use it under simulated weather.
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
#
# ## What we found

# %%
busy = segments.length.sum() / videos.videos.seconds.sum()
book.say(
    f"The *{DATA}* set has {len(videos.videos)} videos in {videos.videos.scenario.nunique()} scenarios, with "
    f"{len(segments)} actions of {len(videos.classes)} classes. An action lasts {segments.length.mean():.1f} s on average, "
    f"and actions fill {busy:.0%} of the time. In the example with two weights, the squared error on sunny ends at "
    f"{(descend(0.0)[-1, 0] - 1) ** 2:.2f} after fine-tuning, and at {(descend(1.0)[-1, 0] - 1) ** 2:.2f} with replay."
)

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** In the first example, lower the score of the false segment, from 7 to 9 s, to 0.1. What is the AP at tIoU 0.5 now?
#
# <details><summary>Solution</summary>
#
# It is 1. Both hits now come before the miss, and AP does not charge for misses that rank below every hit.
#
# ```python
# reranked = found.assign(score=[0.9, 0.1, 0.7])
# assert metrics.segment_map(reranked, truth, 0.5) == 1
# ```
#
# </details>

# %% [markdown]
# **2.** Give the replayed example a weight of only 0.1. Where do the two weights end, and what changes?
#
# <details><summary>Solution</summary>
#
# They still end at (1, −1), the one point where both errors are zero, but need more steps. The weight decides where training
# ends only when the tasks conflict, or when it stops early.
#
# ```python
# both = torch.tensor([1.0, -1.0])
# assert torch.allclose(descend(0.1, steps=2000)[-1], both, atol=0.01)
# assert (descend(0.1)[50] - both).norm() > (descend(1.0)[50] - both).norm()
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: the ISAS paper.
# - Simonyan and Zisserman, 2014. [*Two-Stream Convolutional Networks for Action Recognition in Videos*](https://arxiv.org/abs/1406.2199).
# - Carreira and Zisserman, 2017. [*Quo Vadis, Action Recognition? A New Model and the Kinetics Dataset*](https://arxiv.org/abs/1705.07750).
# - Zhang, Wu and Li, 2022. [*ActionFormer: Localizing Moments of Actions with Transformers*](https://arxiv.org/abs/2202.07925).
# - Kirkpatrick et al., 2017. [*Overcoming Catastrophic Forgetting in Neural Networks*](https://arxiv.org/abs/1612.00796).
# - Li and Hoiem, 2016. [*Learning without Forgetting*](https://arxiv.org/abs/1606.09282).
# - Chaudhry et al., 2019. [*On Tiny Episodic Memories in Continual Learning*](https://arxiv.org/abs/1902.10486).
# - Kawashima and others, 2017. *Action Recognition from Extremely Low-Resolution Thermal Image Sequence*.
# - Schuldt, Laptev and Caputo, 2004. *Recognizing Human Actions: A Local SVM Approach*.
#
# Next: [the method](31_actions_method.ipynb).
