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
# # ISAS: learning new weather without forgetting the old
#
# **The claim.** Masked, multi-scale features (FEFM) withstand bad weather, and a small memory of well-chosen videos (SRM)
# keeps a model good at earlier conditions while it learns new ones.
#
# [The last chapter](30_actions_data.ipynb) explained segments, forgetting and replay. ISAS has a *network*, which turns a video
# into segments, and a *strategy*, which decides what the network trains on when a new task comes. We build both, a module at a
# time. A *step* of video is one sampled frame, and a *window* is the stretch of steps that the network trains on at once. The
# [glossary](../docs/glossary.md) has the other terms.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch
from matplotlib.colors import hsv_to_rgb
from matplotlib.patches import Patch

from gridlib import actions, book, metrics
from gridlib.actions.base import network, segments
from gridlib.actions.data import windows
from gridlib.actions.data.streams import STREAMS
from gridlib.actions.isas import fefm, pathways, replay, srm
from gridlib.training import inference, seeded

DATA = "drawn"  # or "kth", "kth-weather", or the path of your own videos with their labels.csv

settings, videos = actions.profile_settings(), book.data.videos(DATA)
splits = actions.load_splits(videos, settings.sampling, book.data.overlay(DATA))

# %%
nodes = {
    "video": (0, 0.5, "data", "video"),
    "whole": (1, 0, "network", "whole frame:\ncolour, flow"),
    "local": (1, 1, "network", "operator's box:\ncolour, flow"),
    "features": (2, 0.5, "data", "features, eq. 3,\nand a masked copy"),
    "scales": (3, 0.5, "network", "four scales\neq. 5 to 7"),
    "cross": (4, 0, "network", "cross-scale\neq. 8, 9"),
    "grain": (4, 1, "network", "granularity\neq. 10"),
    "final": (5, 0.5, "network", "fused features\neq. 11"),
    "heads": (5, 2.2, "network", "class and segments\neq. 12, 13"),
    "loss": (3.6, 2.2, "loss", "task, distillation,\nreplay: eq. 19 to 22"),
    "score": (2, 2.2, "network", "error change and\ndivergence: eq. 15 to 18"),
    "memory": (0, 2.2, "data", "memory\neq. 14"),
}
paths = ["video whole features scales cross final heads loss score memory video", "video local features"]
book.show(book.diagram(nodes, [*paths, "scales grain final"]), "actions/architecture.png")

# %% [markdown]
# The network runs from the video along the top, down to the two heads. The rest of the loop is the strategy: it trains the network,
# scores the videos, and keeps some for the next task.
#
# ## Four pathways (eq. 1 to 3)
#
# Colour shows what is there, such as a pole in a hand. Optical flow shows how it moves, which is what tells two uses of that pole
# apart. The whole frame shows where the worker is, and a box around the worker, whom the paper calls the *operator*, shows the
# arms in more detail. Two kinds of picture in two views make four *streams*. Each goes through a small CNN of its own, a
# *pathway*, and the results are stacked.
#
# $$\begin{aligned}
# G_\text{temp} &= \operatorname{CNN}_\text{temp}(\operatorname{OF}(I)) & P_\text{temp} &= \operatorname{CNN}_\text{temp}(\operatorname{OF}(F)) \\
# G_\text{rgb} &= \operatorname{CNN}_\text{rgb}(I) & P_\text{rgb} &= \operatorname{CNN}_\text{rgb}(F)
# \end{aligned}$$
#
# $$E_\text{ori} = [\,G_\text{rgb};\ G_\text{temp};\ P_\text{rgb};\ P_\text{temp}\,]$$
#
# $I$ is the frames, $F$ their crops around the operator, and OF the flow between each frame and the next. The colour CNN is 2-D
# and the flow CNN 3-D. $G$ is the features of the whole frame and $P$ those of the crop. $[\,;\,]$ joins along the channels,
# which gives the original features $E_\text{ori}$.

# %%
book.source(pathways.colour_network, pathways.flow_network, pathways.Pathways)
shape = tuple(pathways.Pathways(width=2)(torch.zeros(1, 16, 10, 32, 32)).shape[1:])
book.say(
    "Take 16 steps of 32 × 32 pixels, with 3 + 2 + 3 + 2 channels. Four pathways of two channels each shrink the side by "
    f"eight and leave time alone, which gives (channels, steps, height, width) = {shape}."
)


# %%
def flow_colours(flow):
    """Flow (2, ...), rightward and downward, as colours: the hue is its direction, and white is still."""
    hue, speed = np.arctan2(flow[1], flow[0]) / (2 * np.pi) % 1, np.hypot(*flow)
    return hsv_to_rgb(np.stack([hue, speed / speed.max(), np.ones_like(hue)], -1))


clip = max(next(iter(splits.test.values())), key=lambda clip: len(clip.segments))
start, end, label = clip.segments[0]
steps = np.linspace(start * clip.rate, end * clip.rate - 1, 12).astype(int)[1:-1]
pictures = []
for name, channels in STREAMS.items():
    stream = clip.streams[steps, channels].swapaxes(0, 1) / 255
    pictures += list(flow_colours(stream - 0.5) if "flow" in name else np.moveaxis(stream, 0, -1))
figure = book.gallery(pictures, columns=10, rows=[name.replace(" ", "\n") for name in STREAMS])
key = zip(["right", "down", "left", "up"], flow_colours(np.array([[1, 0, -1, 0], [0, 1, 0, -1]])))
figure.legend(
    handles=[Patch(color=colour, label=f"moves {way}") for way, colour in key], loc="outside lower center", ncols=4
)
figure.suptitle(f"Ten steps of {clip.classes[int(label)]}")
book.show(figure, "actions/streams.jpg")

# %% [markdown]
# This is all that the network sees. In the flow rows, still things are white and faster ones are stronger in colour. Compare the
# size of the worker in the *whole* rows and in the *local* ones.
#
# > **Departure.** *Printed:* YOLOv7 finds the operator, and the pathways start from I3D's weights. *Trouble:* both must be
# > downloaded, and there is no rule for a frame with nobody in it. *Here:* the operator is the patch that moves, or the whole frame
# > when nothing does, and small pathways learn from scratch. [The ablations](33_actions_ablations.ipynb) also try a pretrained route.
#
# ## FEFM: masking and four scales (eq. 4 to 7)
#
# Rain hides parts of the picture for a moment. FEFM rehearses that: in training, it makes a copy of the features with random
# blocks set to zero. Both copies then pass through four blocks, each of which halves time. So the first *scale* is fine enough to
# place the start of an action, and the fourth sees far enough to tell which action it is.
#
# $$\begin{aligned}
# E_\text{en} &= E_\text{ori} \odot U \\
# S^k &= \operatorname{GELU}(W_t * (W_s * S^{k-1})), \qquad k = 1, \dots, 4 \\
# Y_k &= \operatorname{TPool}\,[\,S^k_\text{ori};\ S^k_\text{en}\,]
# \end{aligned}$$
#
# $U$ is a random mask of zeros and ones, $\odot$ multiplies value by value, and $E_\text{en}$ is the masked copy, which the paper
# calls enhanced. $S^k$ is what block $k$ gives, starting from either copy as $S^0$. $W_s$ convolves ($*$) over space and $W_t$ over
# time. TPool keeps both the maximum and the mean of neighbouring steps: the first notices a brief peak, and the second smooths
# noise. $Y_k$ is scale $k$.

# %%
book.source(fefm.random_mask, fefm.conv3d_block, fefm.dual_pool, fefm.FEFM.scales)
signal = torch.tensor([0.0, 3, 0, 0, 6, 0] * 2).view(1, 1, 12, 1, 1)
with seeded(0):
    mask = fefm.random_mask(torch.ones_like(signal), probability=0.5)
largest, mean = fefm.dual_pool(signal)[0]
rows = {"a feature": signal, "TPool: maximum": largest, "TPool: mean": mean, "one draw of the mask": mask}
by_step = pd.DataFrame({name: row.flatten() for name, row in rows.items()}).rename_axis("step").T
book.table(by_step, "One channel at one place, over twelve steps", digits=0)

# %% [markdown]
# At step 3 the neighbours are 0, 0 and 6, so the maximum is 6 and the mean is 2. The mask keeps or drops four steps together: a
# single missing step would be too easy to guess from its neighbours.
#
# > **Departure.** *Printed:* $U \sim \text{Bernoulli}(p_\text{mask})$, with no value for $p_\text{mask}$ and no strides for the
# > blocks. *Trouble:* that makes the "masking probability" the chance to *keep* a value. *Here:* it is the chance to drop a block, in
# > training only, and each block halves time and space.
#
# ## FEFM: joining the scales (eq. 8 to 11)
#
# The heads want one row of features, not four. FEFM joins the scales in two ways. *Cross-scale fusion* is a weighted mean whose
# weights are chosen anew at each position, so that the network can trust a coarse scale where the fine one is noisy.
#
# $$\hat Y_1 = \sum_{k=1}^4 \alpha_k \operatorname{Up}(Y_k), \qquad
# \alpha_k = \frac{\exp(W_a^\top Y_k)}{\sum_j \exp(W_a^\top Y_j)}$$
#
# Up stretches a scale to the size of the first. The learnt vector $W_a$ gives each scale a score, and a softmax turns the four
# scores into weights $\alpha_k$.
#
# *Granularity-aware aggregation* multiplies the two fine scales, and the two coarse ones. A mean is large when any scale responds,
# but a product only when both do.
#
# $$\begin{aligned}
# \text{fine} &= \operatorname{ReLU}(\operatorname{FC}(\operatorname{AvgPool} Y_1)) \otimes \operatorname{FC}(Y_2) \\
# \text{coarse} &= \operatorname{Conv}(Y_3) \otimes \operatorname{Conv}(Y_4) \\
# \hat Y_\text{final} &= \operatorname{Conv}(\operatorname{Conv}\,[\,\hat Y_1;\ \hat Y_2\,]), \qquad \hat Y_2 = [\,\text{fine};\ \text{coarse}\,]
# \end{aligned}$$
#
# FC is a linear layer, AvgPool the mean over the picture, and $\otimes$ a product. Two convolutions mix both results into
# $\hat Y_\text{final}$.

# %%
book.source(fefm.CrossScaleFusion, fefm.GranularityAggregation.forward, fefm.FEFM.forward)
fusion = fefm.CrossScaleFusion(channels=1).requires_grad_(False)
fusion.attend.weight.fill_(1)
values = torch.tensor([1.0, 1, 2, 4]).log().view(4, 1, 1, 1, 1, 1)
example = pd.DataFrame({"value": values.flatten(), "weight": fusion.weights(values).flatten()}, [1, 2, 3, 4])
caption = f"Four scales of one number each, which fuse to {fusion(list(values)).item():.3f}"
book.table(example.rename_axis("scale").T, caption, digits=3)

# %% [markdown]
# With $W_a = 1$ and the values 0, 0, ln 2 and ln 4, the exponentials are 1, 1, 2 and 4. The weights are those divided by 8.
#
# > **Departure.** *Printed:* $\otimes$ in eq. 10 is a matrix product. *Trouble:* the scales have four different sizes, and no
# > shapes are given that would fit. *Here:* we resample them to one size, and multiply value by value.
#
# ## The heads and their losses (eq. 12, 13 and 20)
#
# Two small heads read the fused features. One says *what* happens in the window. The other says *when*.
#
# $$\begin{aligned}
# \hat y &= \operatorname{softmax}(W_c^\top \operatorname{GlobalPool} \hat Y_\text{final}) \\
# (\hat t_s, \hat t_e, \hat p) &= \operatorname{Conv}_\text{1D}(\hat Y_\text{final}) \\
# L_\text{task} &= \operatorname{CE}(\hat y, y) + f(t_s - \hat t_s) + f(t_e - \hat t_e)
# \end{aligned}$$
#
# GlobalPool is the mean over time and space, $W_c$ a linear layer, and $\hat y$ the probability of each class. $\hat t_s$,
# $\hat t_e$ and $\hat p$ are a segment's start, end and confidence. Without a hat, $y$, $t_s$ and $t_e$ are the truth. CE is
# cross-entropy. $f$ is the smooth L1 function: a square near zero and a straight line further out, so that one wild guess does
# not rule the gradient.
#
# In our network every position proposes a segment, so each action is proposed many times. *Soft-NMS* (Bodla et al., 2017) thins
# them out: take the surest, multiply the score of every other by $\exp(-\text{tIoU}^2 / 0.5)$, and repeat.

# %%
book.source(network.Heads.forward, network.action_loss, network.temporal_loss, network.confidence_loss)
proposals = pd.DataFrame({"start": [2.0, 3, 10], "end": [6.0, 7, 14], "score": [0.9, 0.8, 0.6]})
spans, lowered = segments.soft_nms(proposals[["start", "end"]].to_numpy(), proposals.score.to_numpy())
proposals["score after Soft-NMS"] = lowered[spans[:, 0].argsort()]
book.table(proposals, "Three proposals", digits=2)

# %% [markdown]
# The first two share 3 of 5 seconds, so the second's score is multiplied by exp(−0.36 / 0.5), about a half. It now ranks below
# the third, which overlaps nothing.
#
# > **Departure.** *Printed:* a video has one class and one segment, and no loss trains the confidence $\hat p$. *Trouble:* real
# > videos hold many actions, and mAP ranks segments by confidence. *Here:* eq. 12 names a window, every position proposes a segment,
# > its confidence learns that segment's tIoU, and Soft-NMS thins the proposals out.
#
# ## SRM: what to remember (eq. 14 to 18)
#
# The memory $\mathcal M$ holds a few whole videos, at first a random choice. After each task, that task's videos and the stored
# ones compete for the places. SRM asks two things of each video $i$.
#
# **Is the network unsure of it?** An error that swings from epoch to epoch marks a video near a boundary between classes.
#
# $$\text{ECR}_i = \frac{1}{M - 1} \sum_{m=2}^M \frac{|e_i^{(m)} - e_i^{(m-1)}|}{q_i}$$
#
# ECR is the *error change rate*. $e_i^{(m)}$ is the video's cross-entropy after epoch $m$ of $M$. $q_i$ is how long its actions
# last: we take their mean length, in seconds. So of two videos that swing alike, the one with shorter actions ranks higher.
#
# **Is it unlike what is stored?** A second copy of a stored video would waste a place.
#
# $$\text{Div}_i = \min_{j \in \mathcal M,\ j \ne i} \lVert \tilde Y_i - \tilde Y_j \rVert_2$$
#
# $\tilde Y_i$ is the video's *embedding*, its $\hat Y_\text{final}$ averaged into one vector. The *divergence* Div is the distance
# to the nearest stored one.
#
# $$\text{Score}_i = \frac{\operatorname{Norm}(\text{ECR}_i) + \operatorname{Norm}(\text{Div}_i)}{2}$$
#
# Norm maps the smallest value to 0 and the largest to 1, so that the two count alike. A new video joins if its score is above the
# threshold $\tau = 0.55$. If the memory is then too full, the lowest scores leave.

# %%
book.source(srm.error_change_rate, srm.divergence, srm.importance, srm.select)
errors = torch.tensor([[0.2, 0.2, 0.2], [0.6, 0.4, 0.2], [1.0, 0.2, 1.0], [1.0, 0.2, 1.0]])  # a row a video
seconds, embeddings = torch.tensor([2.0, 2, 2, 4]), torch.tensor([[0.0], [1], [3], [6]])
in_memory = torch.tensor([True, True, False, False])
change, distance = srm.error_change_rate(errors.T, seconds), srm.divergence(embeddings, in_memory)
scores = srm.importance(change, distance)
columns = {f"error, epoch {m}": errors[:, m - 1] for m in (1, 2, 3)} | {"q": seconds, "embedding": embeddings[:, 0]}
contest = pd.DataFrame(columns | {"ECR": change, "Div": distance, "score": scores}, [*"ABCD"])
winners = contest.index[srm.select(scores, in_memory, threshold=0.55, capacity=3)]
book.table(contest, f"A and B are stored, C and D are new. Three places go to {', '.join(winners)}", digits=3)

# %% [markdown]
# C's error moves by 0.8 in each epoch and its $q$ is 2, so its ECR is 0.4, the largest, which Norm makes 1. It lies 2 from B,
# and divergences run from 1 to 5, so Norm makes that 0.25. Its score is (1 + 0.25) / 2. C and D both pass the threshold, and A,
# which is easy and has a near neighbour, leaves.
#
# > **Departure.** *Printed:* a memory of 500 videos, each with its embedding. *Trouble:* stored embeddings go stale as the
# > network trains; a stored video is at distance zero from itself; the threshold can admit nothing; and our sets have fewer than 500
# > videos. *Here:* all embeddings are computed anew, no video is compared with itself, spare room is filled by rank, and the memory
# > holds the paper's share of the training videos, 15%.
#
# ## Distillation and replay (eq. 19, 21 and 22)
#
# From the second task on, two more losses guard what was learnt. *Distillation* shows the new videos to a frozen copy of the
# network as it was before this task, and charges for answering differently. *Replay* trains on videos from the memory, with
# their true labels.
#
# $$\begin{aligned}
# L &= L_\text{task} + L_\text{distill} + \delta L_\text{replay} \\
# L_\text{distill} &= \operatorname{KL}(\hat y_\text{old} \,\|\, \hat y_\text{new})
# = \sum_c \hat y_{\text{old},c} \ln \frac{\hat y_{\text{old},c}}{\hat y_{\text{new},c}}
# \end{aligned}$$
#
# $\hat y_\text{old}$ and $\hat y_\text{new}$ are eq. 12's answers from the frozen copy and from the network in training, and $c$
# runs over the classes. KL, the Kullback-Leibler divergence, is zero when they agree. $L_\text{replay}$ is the loss on the memory,
# and $\delta = 0.6$ its weight.

# %%
book.source(replay.distillation_loss, replay.replay_loss, replay.Rehearsal.forward)
old = torch.tensor([[0.8, 0.2]]).log()
drift = {
    f"new answer {new}": replay.distillation_loss(old, torch.tensor([new]).log()).item()
    for new in [(0.8, 0.2), (0.5, 0.5), (0.2, 0.8)]
}
book.table(pd.DataFrame(drift, ["loss"]), "Distillation, when the old answer is (0.8, 0.2)", digits=2)

# %% [markdown]
# The last is 0.8 ln 4 + 0.2 ln ¼ = 0.6 ln 4. The loss grows as the answer drifts, whether or not the old answer was right.
#
# > **Departure.** *Printed:* eq. 22 sums a classification loss over all 500 stored videos. *Trouble:* the task's loss is a mean, so
# > replay would weigh 300 times as much, and nothing would guard the segments' ends. *Here:* $L_\text{replay}$ is the mean of the whole
# > $L_\text{task}$ over a batch from the memory.
#
# ## Training, one task after another
#
# A method is a network and a strategy. `trial` trains the pair on each scenario in turn, and keeps the network after each.
# At the `quick` profile the optimiser is [Muon](../docs/glossary.md#the-evidence), which needs fewer steps than the paper's AdamW.

# %%
trial = actions.trial((actions.ISAS, actions.SelectiveReplay), splits, settings)
learned = trial.model
book.show(book.loss_curves(learned.runs), "actions/losses.png")

# %% [markdown]
# There is a panel for each task, and a step here is one batch. *Action*, *temporal* and *confidence* make up $L_\text{task}$.
# Distillation and replay start with the second task, since the first has nothing to keep.
#
# ## One video, from end to end
#
# The test video from above goes through the trained network.

# %%
model, length = learned.network, min(512, len(clip.steps) // 16 * 16)
with inference(model) as device:
    scales = model.fefm.scales(model.pathways(windows.stack([windows.cut(clip, 0, length)], device).streams))
    resampled = torch.stack([fefm.resample(scale, scales[0]).movedim(1, -1) for scale in scales])
    weights = model.fefm.cross_scale.weights(resampled).mean((1, 3, 4, 5)).cpu()
confidence, _ = segments.dense_answers(model, clip.streams)
times, found = windows.positions(length) / clip.rate, actions.localize(model, [clip])

figure, (first, second, third) = plt.subplots(3, figsize=(10, 4.4), sharex=True)
names = ["scale 1, finest", "scale 2", "scale 3", "scale 4, coarsest"]
first.stackplot(times, weights, labels=names, colors=sns.color_palette("crest", 4))
first.set(ylabel="weight, eq. 9")
first.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
second.plot(times, confidence[: len(times)])
second.set(ylabel="confidence", ylim=(0, 1), xlim=(0, length / clip.rate))
book.timeline(third, {"true": actions.truth_of([clip]), "found, above 0.3": found[found.score > 0.3]}, clip.classes)
book.show(figure, "actions/by_hand.png")

# %% [markdown]
# At the top is each scale's weight $\alpha_k$: see whether it shifts when an action begins. In the middle is each class's
# confidence, in the colours of the legend below it. At the bottom, Soft-NMS has turned those confidences into segments, which
# should lie under the true ones.
#
# ## The threshold, to drag
#
# This is the real contest for the memory after the last task, decided anew for each threshold $\tau$. In a running JupyterLab,
# drag the slider.

# %%
ranking = learned.strategy.ranking
real = {name: torch.tensor(column.to_numpy()) for name, column in ranking.items()}
across, up = srm.min_max(real["error change rate"]), srm.min_max(real["divergence"])


def draw_contest(axes, threshold):
    was, kept = real["was stored"], torch.zeros(len(ranking), dtype=torch.bool)
    kept[srm.select(real["score"], was, threshold, learned.strategy.capacity)] = True
    for group, marker, fates in [(was, "s", ["stays", "leaves"]), (~was, "o", ["joins", "is left out"])]:
        for fate, chosen, colour in zip(fates, [group & kept, group & ~kept], ["C2", "0.65"]):
            axes.scatter(across[chosen], up[chosen], 40, colour, marker=marker, label=fate)
    axes.axline((threshold, threshold), slope=-1, color="0.2", linestyle="--", label="score = τ")
    axes.set(xlabel="Norm(ECR)", ylabel="Norm(Div)", xlim=(-0.07, 1.07), ylim=(-0.07, 1.07))
    if not axes.figure.legends:
        axes.figure.legend(loc="outside right center", frameon=False)


book.slider(draw_contest, "τ", [0.25, 0.35, 0.45, 0.55, 0.65, 0.7, 0.75, 0.8, 0.9], "actions/memory.png")

# %% [markdown]
# Squares were in the memory, and circles are new videos. Scores rise towards the upper right, and green
# videos are in the memory afterwards. A new video must lie beyond the dashed line
# to push a stored one out. Raise $\tau$ far enough and the memory never changes; lower it far enough and only rank decides.
#
# ## Results
#
# Scores are mAP on the test videos. A row is the network after one more task. Read a column downwards: a rise up to its own task
# is learning, and a fall after it is forgetting. Four numbers sum the table up.
#
# - The *final average* is the mean of the last row.
# - *Backward transfer* is the mean change on each earlier task since it was learnt. Below zero is a loss.
# - *Forgetting* is the mean fall on each earlier task from its best score before the last task. Above zero is a loss, and
#   below zero the last task even helped.
# - The *scenario gap* is the best minus the worst of the last row. The paper calls this its "forgetting rate", though it compares
#   no score with an earlier one.

# %%
matrix = learned.matrix(splits.test)
book.table(100 * matrix, f"Measured just now on {DATA}: mAP (%) after each task")
summary = pd.DataFrame([metrics.continual_scores(matrix)], ["ISAS"]).rename(columns=lambda name: name.replace("_", " "))
book.table(100 * summary, "The same, summed up (points)")

# %% [markdown]
# ## What we found
#
# The interval comes from drawing the test subjects anew. Its score is the mean AP over each pair of scenario and behaviour,
# which is the final average above whenever each scenario shows every behaviour.

# %%
book.say(
    f"After the last task, with {len(learned.strategy.memory)} of {sum(map(len, splits.train.values()))} training videos in "
    f"its memory, ISAS scores an mAP of **{trial.map()}**. It is weakest on *{matrix.iloc[-1].idxmin()}*. Since they were "
    f"learnt, the earlier tasks have changed by {100 * metrics.backward_transfer(matrix):+.1f} points on average. One run "
    "does not say how much of that is owed to replay. The paper prints a mean of 88.43 for its own, private videos, which "
    "cannot be compared with this."
)

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** In the contest of A, B, C and D, raise the threshold to 0.7. Who gets the three places?
#
# <details><summary>Solution</summary>
#
# D, B and A. C outscores both stored videos, but the threshold only applies to newcomers, and C no longer passes it.
#
# ```python
# places = srm.select(scores, in_memory, threshold=0.7, capacity=3)
# assert list(contest.index[places]) == ["D", "B", "A"]
# ```
#
# </details>

# %% [markdown]
# **2.** Write down a table of scores for two tasks in which the paper's "forgetting rate" is zero, though half of the first task's
# score was lost.
#
# <details><summary>Solution</summary>
#
# Let the first task fall from 0.8 to 0.4, and the second reach only 0.4. The last row is level, so it has no gap.
#
# ```python
# level = pd.DataFrame([[0.8, 0.1], [0.4, 0.4]])
# assert metrics.scenario_gap(level) == 0 and np.isclose(metrics.forgetting(level), 0.4)
# ```
#
# </details>

# %% [markdown]
# **3.** What does cross-scale fusion become if $W_a$ is zero?
#
# <details><summary>Solution</summary>
#
# Every score is zero, so every weight is a quarter: it is the plain mean of the scales.
#
# ```python
# fusion.attend.weight.zero_()
# assert torch.isclose(fusion(list(values)).squeeze(), values.mean())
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
# - Bodla et al., 2017. [*Soft-NMS: Improving Object Detection With One Line of Code*](https://arxiv.org/abs/1704.04503).
# - Li and Hoiem, 2016. [*Learning without Forgetting*](https://arxiv.org/abs/1606.09282).
# - Chaudhry et al., 2019. [*On Tiny Episodic Memories in Continual Learning*](https://arxiv.org/abs/1902.10486).
#
# Next: [ISAS against its baselines](32_actions_comparison.ipynb).
