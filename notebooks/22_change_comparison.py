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
# # CAG-Net against twelve baselines
#
# **The claims** (sections 5.1 and 5.4): CAG-Net beats six well-known detectors; each of those does better on the
# *difference* of two feature maps ("-d") than on two stacked photos ("-c"); and CAG-Net pays for its lead with speed.
#
# We first race three small detectors here. Then we turn to the recorded replicates on real circuit boards, which say who won.

# %%
import time

import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns
import torch

from gridlib import book, change, metrics
from gridlib.book import verdicts
from gridlib.book.plans import change as plan
from gridlib.book.results import as_text
from gridlib.change.base.detector import operations
from gridlib.change.baselines import fusion
from gridlib.change.own_data import lite
from gridlib.training import autocast, inference, profile

recording = book.recording()
DATA = "deeppcb-field" if recording else "drawn"  # or "deeppcb", your own locations, or a list of these

settings, results = change.profile_settings(), book.Results("change")
datasets = DATA if isinstance(DATA, list) else [DATA]
splits = {data: change.load_splits(book.data.pairs(data), settings.size) for data in datasets}

# %% [markdown]
# ## The contestants
#
# The rivals were made for one photo, and there are two plain ways to give them a pair. "-c" stacks the photos as six
# *channels*, and leaves the first convolution to learn how to compare them. "-d" runs the backbone on each photo and passes on
# the *difference* of the features. That builds the comparison in, but drops whatever the photos share: features of (2, 6, 2)
# and (2, 6, 6) become (0, 0, 4).
#
# One wrapper does either for any backbone. We add a third form, "-i", which sees the *inspection* photo alone: the paper never
# measures what the reference is worth.

# %%
book.source(fusion.PairFusion.forward)

# %% [markdown]
# The six come from three families. Faster R-CNN has two stages, and the same head as CAG-Net. The four YOLOs have one: each
# position of a feature map predicts a box directly. RT-DETR is a transformer, whose queries each settle on one object.
#
# Faster R-CNN is assembled from torchvision, and RT-DETR comes from transformers. YOLOv8 and YOLOv10 come from
# ultralytics and YOLOX from pixeltable-yolox, both optional. No package has Gold-YOLO, so we wrote its backbone and neck,
# under YOLOv8's head: a simplified baseline.
#
# `cag-lite` is ours. It keeps the idea of a change gate, between a small plain encoder and a one-stage head that marks
# each defect's centre.

# %%
book.source(lite.ChangeGate)
everyone = ["CAG-Net", "cag-lite", *(f"{name}-{form}" for name in change.BASELINES for form in "cd"), "Faster R-CNN-i"]
sizes, installed = {}, []
for name in everyone:
    method, own = change.named(name, settings)
    try:
        count = f"{sum(p.numel() for p in method(7, own).parameters()) / 1e6:.2f}"
        installed.append(name)
    except change.MissingExtra as missing:
        count = str(missing)
    sizes[name] = change.facts(name, own)["size"], count
book.table(pd.DataFrame(sizes, ["size", "million parameters"]).T, f"The methods at the {profile()} profile")

# %% [markdown]
# ## One budget for all
#
# Every detector starts from scratch and takes the same steps on the same pairs. When the chapter records, each also gets the
# learning rate that does best in short runs on the validation pairs. `cag-lite` keeps the default rate, but it has an edge that
# the others lack: we chose its stem and its loss on validation pairs. To race another detector, add its name to `names`.


# %%
def run(name, data, seed=0):
    method, own = change.named(name, settings)
    own = change.tuned(method, splits[datasets[-1]], own) if recording else own
    return change.trial(method, splits[data], own, seed)


names = ["Faster R-CNN-d", "cag-lite", "Faster R-CNN-i" if recording else "CAG-Net"]
for data in datasets:
    for seed in book.seeds(data):
        for name in names:
            trial = run(name, data, seed)
            scores = {"mAP": trial.map(), "mAP change": trial.map(minus=run(names[0], data, seed))}
            results.add(data, name, change.facts(name, settings), scores, trial.runs, seed)
results.record()
now = results.frame[results.frame.metric.isin(["mAP", "mAP change"])]
book.table(
    book.beside(now, ["method"], "metric"), "Measured just now: mAP at IoU 0.5, and its change from the first's (%)"
)

# %%
truth = splits[datasets[0]].test.truth
curves = pd.concat({name: metrics.precision_recall(run(name, datasets[0]).found, truth) for name in names})
figure, grid = plt.subplots(2, 4, figsize=(10, 4.6), sharex=True, sharey=True)
for axes, (label, curve) in zip(grid.flat[:-1], curves.groupby("label")):
    for name, rows in curve.groupby(level=0):
        axes.plot(rows.recall, rows.precision, label=name, color=f"C{names.index(name)}")
    axes.set(title=label, xlim=(0, 1.02), ylim=(0, 1.02))
grid[-1, -1].legend(*grid[0, 0].get_legend_handles_labels(), loc="center", frameon=False, ncols=1 + len(names) // 9)
grid[-1, -1].set_axis_off()
figure.supxlabel("recall", size=10)
figure.supylabel("precision", size=10)
book.show(figure, "change/precision_recall.png")

# %% [markdown]
# Each panel is one class, and its AP is the area under the curve. A curve that stops short of the right edge has defects that no box found.
#
# That was one training of each, on one split. Another seed can move a score by several points, so it ranks nothing.
#
# When recording, the chapter also counts and times the paper's sizes on one pair of 640 pixels. That takes untrained weights.

# %%
for name in [name for name in installed if recording and name[-2:] not in ("-c", "-i")]:
    method, full = change.named(name, change.Settings())
    detector, seconds = method(7, full), []
    with inference(detector) as device, autocast(device):
        for pair in torch.rand(8, 2, 1, 3, 640, 640, device=device):
            started = time.perf_counter()
            detector.find(*pair)[0]["scores"].cpu()
            seconds.append(time.perf_counter() - started)
    costs = {"GFLOPs": operations(detector, 640) / 1e9, "pairs a second": 1 / pd.Series(seconds[2:]).median()}
    costs["million parameters"] = sum(p.numel() for p in detector.parameters()) / 1e6
    results.add("drawn", name, change.facts(name, full, "cost"), costs, [])
results.record()

# %% [markdown]
# ## First, is each detector fit to compare?
#
# A win over a detector that never learnt says nothing about either design. So before any comparison, each must pass a check on
# validation pairs, at the budget of the comparison: 85 mAP on clean DeepPCB, which is easy, and 60 on DeepPCB-field. One that
# fails is left out of the verdicts.
#
# The YOLOs and RT-DETR have a cell every 8 pixels on their finest map, where the other two have one every 4. So they see the
# photos enlarged, in larger crops.

# %%
size, rows = plan.PLANS["study"], book.recorded("change", each_seed=True, plan="study").query("plan != ''")
pooled, unfit = book.recorded("change", plan="study").query("plan != '' and switch == ''"), plan.unfit(rows)
checks = 100 * pooled.query("metric == 'validation mAP'").pivot_table("value", "method", "dataset")
checks = checks.reindex([name for name in everyone if name in checks.index])
checks["pixels, crop"] = [f"{own.size}, {own.crop}" for _, own, _ in map(plan.detectors(size).get, checks.index)]
checks["check"] = ["fails" if name in unfit else "passes" for name in checks.index]
caption = (
    f"Recorded: validation mAP (%) after {size.settings.schedule.steps:,} steps of {size.settings.batch_size} crops"
)
book.table(checks.rename_axis(index=None, columns=None), caption)

# %% [markdown]
# RT-DETR matches each defect to just one query, so a step teaches it far less than it teaches the others. We tried it at three
# sizes of photo and crop, and it stayed far below the bar. It needs a longer run than this budget, and gets no verdict.
#
# ## Table 2, as recorded
#
# Each *replicate* draws its own training pairs, test locations and seed, and all detectors share that draw. Each family's
# learning rate was tuned once, on the validation pairs. To save time, only Faster R-CNN and YOLOv8 also run as "-c".

# %%
printed, main = (
    book.reported("cag-net-table-2"),
    pooled[pooled.method.isin(everyone) & ~pooled.method.isin(list(unfit))],
)
table = book.beside(main.query("metric == 'mAP'"), ["method"], "metric", printed.query("metric == 'mAP'"))
book.table(
    table,
    f"Table 2 (%): the paper's full sizes on its private photos, and slim sizes over {size.replicates} replicates",
)

# %%
claims = [
    claim for claim in plan.claims() if "CAG-Net beats" in claim.text or "base" in claim.text or "stacked" in claim.text
]
book.show(verdicts.dots(claims, rows, plan.EVIDENCE, "lead in mAP (points)"), "change/comparison.png")
judged = verdicts.verdicts().merge(pd.Series([claim.text for claim in claims], name="claim"))
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} (points, with 95% intervals)")

# %% [markdown]
# Each small dot is one replicate's paired difference. The black dot is their mean, with its 95% interval, and the triangle is
# the printed lead. If the paper is right, the dots lie right of zero. [The verdict chapter](90_verdicts.ipynb) explains how the
# last column is decided.
#
# The replicates train with Muon, an optimiser that needs far fewer steps than the paper's AdamW, since with AdamW CAG-Net failed
# the check. Two things still count against it. Its encoder starts from scratch, where the paper's is pretrained. And ELGCA and SimAM
# pool over the whole picture, but train on crops and are tested on whole photos.

# %%
for title, own in [("printed in the paper", printed), *main.assign(value=100 * main.value).groupby("dataset")]:
    wide = own[own.metric.str.startswith("AP ")].pivot_table("value", "method", "metric", sort=False)
    wide = wide.rename(columns=lambda metric: metric[3:]).rename_axis(index=None, columns=None).sort_index(axis=1)
    if len(wide):
        book.table(
            wide.loc[[name for name in everyone if name in wide.index]], f"Table 2, AP of each class (%): {title}"
        )

# %% [markdown]
# ## False alarms
#
# AP sweeps over every threshold, but an inspector must pick one. And most photos of a real round show nothing wrong, while the
# paper has none of those. So each detector gets the threshold with the best F1, the harmonic mean of precision and recall, on
# the validation pairs. *Missed* is the share of the defects that it then fails to find, *wrong* the share of its boxes that hit
# no defect, and *false alarms* the share of the defect-free test pairs on which it draws a box.

# %%
alarms = main[main.metric.isin(["missed", "wrong", "false alarms"])]
book.table(book.beside(alarms, ["method"], "metric"), "Recorded: what one threshold costs (%)")

# %% [markdown]
# ## What the reference is worth
#
# This chapter's own race, as recorded on the fixed split with three seeds, also has the form that sees no reference, and ours.
# Its crops are larger than the replicates', so compare these three only with each other.

# %%
recorded = book.recorded("change").query("plan == ''")
race = recorded.query("switch == '' and metric == 'mAP'")
book.table(book.beside(race, ["method"], "metric"), "Recorded (%, with 95% intervals over locations and seeds)")

# %% [markdown]
# ## Table 4: the cost
#
# Cost needs no training, so it is measured at the paper's own sizes, with our reading of CAG-Net's widths. A GFLOP is a billion
# operations, at two for each multiply-add. The paper's RT-DETR has the parameters of size X but fewer operations than
# one pass of it; ours is size L. Compare speeds only within a column.

# %%
costs = recorded[recorded.switch == "cost"].pivot_table("value", "method", "metric")
printed = book.reported("cag-net-table-4").pivot_table("value", "method", "metric", sort=False)
both = pd.concat({"printed (RTX 4090)": printed, f"recorded at {recorded.profile.iloc[0]}": costs}, axis=1)
book.table(both.rename_axis(index=None, columns=[None, None]), "Table 4: the paper's sizes, one pair at 640 px")

both = main[main.metric == "mAP"].join(costs, on="method", how="inner").assign(mAP=lambda own: 100 * own.value)
figure, axes = plt.subplots(figsize=(7.5, 3.2))
sns.scatterplot(both, x="GFLOPs", y="mAP", hue="method", style="method", s=70, ax=axes)
axes.set(xlabel="GFLOPs at the paper's size", ylabel=f"slim size's mAP on {plan.EVIDENCE} (%)", xlim=(0, None))
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "change/cost.png")

# %% [markdown]
# Up and to the left is better. The two axes are of different sizes of model, so read them one at a time.
#
# ## Add your own
#
# A detector is a module with `forward`, which gives named losses, and `find`, which gives boxes. This one changes only
# the features: `cag-lite` without its inspection features, as a "-d" baseline has them.


# %%
class DifferenceAlone(change.CAGLite):
    def __init__(self, n_classes, settings):
        super().__init__(n_classes, settings)
        self.gates = torch.nn.ModuleList(change.baselines.ablations.Difference() for _ in self.gates)


method, own = change.named("cag-lite", settings)
yours, control = (change.trial(one, splits[datasets[0]], own) for one in (DifferenceAlone, method))
book.say(f"On {datasets[0]}, that changes `cag-lite`'s mAP by **{yours.map(minus=control)}** points.")

# %% [markdown]
# ## Who won

# %%
scores = now[(now.metric == "mAP") & (now.dataset == str(datasets[0]))]
listed = ", ".join(f"{name} {text}" for name, text in zip(scores.method, as_text(scores)))
book.say(f"In the race above, on {datasets[0]}, the mAPs were: {listed}.")
ranked = main.query("metric == 'mAP'").sort_values("value", ascending=False)
listed = ", ".join(f"{name} {text}" for name, text in zip(ranked.method, as_text(ranked)))
place = 1 + list(ranked.method).index("CAG-Net")
book.say(
    f"**On {plan.EVIDENCE}, {ranked.method.iloc[0]} has the highest mean mAP, and CAG-Net comes number {place} of "
    f"{len(ranked)}:** {listed}. The paired differences decide which of those gaps are real.\n\n{verdicts.in_words(judged)}"
)
ours, rivals = costs.loc["CAG-Net"], costs.drop(["CAG-Net", "cag-lite"])
speeds = rivals["pairs a second"]
book.say(
    f"**Cost.** At the paper's size our CAG-Net takes {ours.GFLOPs:.0f} GFLOPs a pair, which is more than "
    f"{(rivals.GFLOPs < ours.GFLOPs).sum()} of the {len(rivals)} rivals take. In one timing it checked "
    f"{ours['pairs a second']:.1f} pairs a second, and they {speeds.min():.1f} to {speeds.max():.1f}. "
    "[The verdicts](90_verdicts.ipynb) take those claims one by one."
)

# %% [markdown]
# ## Exercises
#
# **1.** A bird builds a nest, or a nest is cleared away. Can a "-d" detector tell which happened?
#
# <details><summary>Solution</summary>
#
# No. Swapping the photos leaves $|f_1 - f_2|$ as it was. That is why CAG-Net also passes on the inspection's features, and
# `cag-lite` the signed difference.
#
# ```python
# class Pixels(torch.nn.Module):
#     def forward(self, images):
#         return [images]
#
#
# wrapped, (empty, nest) = fusion.PairFusion(Pixels(), "d", levels=1), torch.rand(2, 1, 3, 4, 4)
# assert torch.equal(wrapped(torch.cat([empty, nest], 1))[0], wrapped(torch.cat([nest, empty], 1))[0])
# ```
#
# </details>

# %% [markdown]
# **2.** How many cells across is the median training defect, on a map of stride 4, and on the YOLOs' of stride 8?
#
# <details><summary>Solution</summary>
#
# Divide its side by the stride. With only a few cells on a defect, few positions can learn to predict it.
#
# ```python
# boxes = torch.cat([torch.as_tensor(rows) for rows in splits[datasets[0]].train.targets])
# side = (boxes[:, 2:4] - boxes[:, :2]).prod(1).sqrt().median()
# book.say(f"It is {side:.0f} pixels a side: {side / 4:.1f} cells at stride 4, and {side / 8:.1f} at stride 8.")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the paper of this part.
# - Ren, He, Girshick and Sun (2015). [Faster R-CNN: Towards Real-Time Object Detection with Region Proposal Networks](https://arxiv.org/abs/1506.01497).
# - Ge, Liu, Wang, Li and Sun (2021). [YOLOX: Exceeding YOLO Series in 2021](https://arxiv.org/abs/2107.08430).
# - Zhao and others (2024). [DETRs Beat YOLOs on Real-time Object Detection](https://arxiv.org/abs/2304.08069).
# - Zhou and others (2019). [Objects as Points](https://arxiv.org/abs/1904.07850).
#
# Next: [which parts of CAG-Net matter](23_change_ablations.ipynb).
