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
# # Where do the detectors look?
#
# **The claim** (section 5.3, Figure 9): CAG-Net's heat lies on the defect, large or small, while the baselines also respond
# to background and light. The paper shows two chosen examples. We draw ours by rule, and then count.
#
# A heatmap is a measurement too, and can be wrong. So we also test the maps before we believe them.

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns
import torch.nn.functional as F
from sklearn.manifold import TSNE
from sklearn.metrics import silhouette_score

from gridlib import book, change, metrics
from gridlib.book import verdicts
from gridlib.change.base.siamese import siamese
from gridlib.change.experiments import heatmaps
from gridlib.io.boxes import CORNERS
from gridlib.training import inference, stored, upload
from gridlib.training.augment import as_images

DATA = "drawn"  # or "deeppcb", "deeppcb-field", or the path of your own locations

settings, results = change.profile_settings(), book.Results("change")
splits, shown = change.load_splits(book.data.pairs(DATA), settings.size), {}
for name in ["CAG-Net", "cag-lite", "Faster R-CNN-d"]:
    method, own = change.named(name, settings)
    shown[name] = change.trial(method, splits, own)

# %% [markdown]
# ## Figure 9: boxes and heat
#
# Grad-CAM asks which channels of a layer raise a score, and then shows where those channels are active:
#
# $$\begin{aligned}
# \alpha_k &= \operatorname{mean}_p \frac{\partial y}{\partial A_k(p)} \\
# H(p) &= \operatorname{ReLU}\Big(\sum_k \alpha_k A_k(p)\Big)
# \end{aligned}$$
#
# $A_k(p)$ is channel $k$ at position $p$, $y$ the score, $\alpha_k$ the channel's weight, and $H$ the *heat*.
#
# **By hand.** One channel has the values (4, 4, 0) at three positions, and the score is its value at the first. The gradient
# is (1, 0, 0), so $\alpha$ is 1/3 and the heat is (4/3, 4/3, 0). The second position had no say in the score, yet it is just
# as hot. Grad-CAM was made for classifiers, which pool over the whole picture. On a detector, whose score comes from one place,
# spread heat need not mean a wrong box.
#
# *LayerCAM* mends that by not averaging the gradient. Each position is weighed by its own:
#
# $$H(p) = \operatorname{ReLU}\Big(\sum_k \operatorname{ReLU}\Big(\frac{\partial y}{\partial A_k(p)}\Big) A_k(p)\Big)$$
#
# In the example that gives (4, 0, 0). We use it below. We read it just after the two photos are joined, since a shared layer
# before that is called for both, and average it over the levels. The score is the sum over the best boxes. Of the test pairs with
# the fewest defects, we show the two with the largest and the two with the smallest.

# %%
book.source(heatmaps.Confidence.forward)
test = splits.test
defective = [index for index, boxes in enumerate(test.targets) if len(boxes)]
fewest = min(len(test.targets[index]) for index in defective)
area = {
    i: np.prod(test.targets[i][0, 2:4] - test.targets[i][0, :2]) for i in defective if len(test.targets[i]) == fewest
}
chosen = [sorted(area, key=area.get)[place % len(area)] for place in (-1, -2, 1, 0)]


# %%
def outline(axes, boxes, index, colour, named=False):
    boxes = boxes[boxes.file == test.files[index]]
    book.draw_boxes(axes, boxes.assign(**boxes[CORNERS] / test.pixel_sizes[index]), colour, named)


photos = [test.pixels[index, min(column, 1)] for index in chosen for column in range(len(shown) + 2)]
rows = ["large", "large", "small", "small"]
figure = book.gallery(photos, ["reference", "inspection", *shown], len(shown) + 2, rows)
inside = {name: [] for name in ("even heat", *shown)}
for grid, index in zip(np.reshape(figure.axes, (4, -1)), chosen):
    outline(grid[1], test.truth, index, "cyan", named=True)
    for axes, (name, trial) in zip(grid[2:], shown.items()):
        heat = stored(heatmaps.heatmaps, trial.model, test, [index])[0]
        axes.imshow(heat, "jet", alpha=0.5, vmin=0, vmax=1)
        outline(axes, trial.found[trial.found.score >= trial.threshold], index, "white")
        outline(axes, test.truth, index, "cyan")
        inside[name].append(heatmaps.inside_share(heat, test.targets[index]))
    inside["even heat"].append(heatmaps.inside_share(np.ones_like(heat), test.targets[index]))
book.show(figure, "change/heatmaps.jpg")

# %% [markdown]
# Red is hot and blue is cold, each picture on its own scale. True boxes are cyan. Detections are white, from the
# threshold up that does best on the validation pairs. The claim
# would show as red inside the cyan box and blue elsewhere. The heat explains the surest box, so a true box stays cold when the
# detector was surer of something else. The eye is kind to heatmaps, so we count as well.

# %%
inside = pd.DataFrame(inside, [f"row {row}, {size}" for row, size in enumerate(rows, 1)])
book.table(100 * inside, "The share of each picture's heat that lies inside the true boxes (%)")
warmer = inside[list(shown)].gt(inside["even heat"], axis=0).sum()
listed = ", ".join(f"{name} {count}" for name, count in warmer.items())
book.say(f"Pictures, of the 4, in which the defect is warmer than the rest of the photo: {listed}.")

# %% [markdown]
# ## Can the maps be trusted?
#
# Two tests tell a map that explains a model from one that only looks right.
#
# - **Deletion.** Replace the hottest 3% of the inspection photo by the reference. If the heat was where the detector looked,
#   its boxes lose their scores. Another pair's map shows what deleting anywhere would cost.
# - **Random weights.** Draw the map of a detector that has learnt nothing. If that lies on the defects too, the method shows the
#   photo and not the model.
#
# We put three of CAG-Net's maps through them: LayerCAM, Grad-CAM over all levels, and Grad-CAM at the finest level alone.

# %%
book.source(heatmaps.deletion)
heat = book.recorded("change", plan="study").query("switch == 'heat' and plan != ''")
tests = {
    f"just now, on {DATA}": pd.Series(stored(heatmaps.heat_scores, shown["CAG-Net"].model, test, defective[:12], True)),
    "recorded on deeppcb-field": heat.query("method == 'CAG-Net'").set_index("metric").value,
}
tests = (100 * pd.concat(tests, names=["data", "metric"])).reset_index(name="value")
named = tests.metric.str.partition(", ")
tests = tests.assign(test=named[0], map=named[2].replace("", "LayerCAM"))
tests = tests.pivot_table("value", "map", ["data", "test"], sort=False).sort_index(axis=1)
book.table(
    tests.rename_axis(index=None, columns=[None, None]), "CAG-Net's heat inside the true boxes, and score lost (%)"
)

# %% [markdown]
# A good map is high in both columns, and the two controls are low. All three maps are of one model, so the gaps between them are
# the methods' doing. Grad-CAM loses twice: by averaging the gradient, and by the mean over the levels. Each level's map is
# stretched to full scale first, so one that had little say in the boxes adds its noise at full strength.
#
# ## The change gate, level by level
#
# The gate needs no such tool, since it *is* the network's attention. Here are the same pairs, with CAG-Net's gate (eq. 3)
# averaged over its channels. If it works as the paper says, it is bright at the defect, and near its floor of 0.5 elsewhere.

# %%
detector = shown["CAG-Net"].model
with inference(detector) as device:
    levels = siamese(detector.encoder, *as_images(upload(test.pixels[chosen], device)).unbind(1))
    gates = [module.gate(*level).mean(1) for module, level in zip(detector.gates, levels)]
pictures = [one for row, index in enumerate(chosen) for one in (test.pixels[index, 1], *(gate[row] for gate in gates))]
titles = ["inspection", *(f"gate at 1/{stride}" for stride in (4, 8, 16, 32))]
limits = 0.5, max(gate.max().item() for gate in gates)
book.show(book.gallery(pictures, titles, 5, rows, limits, "gate"), "change/gate_levels.jpg")

# %%
on_defect = np.zeros((len(chosen), *test.pixels.shape[2:4]), bool)
for mask, index in zip(on_defect, chosen):
    for left, top, right, bottom in test.targets[index][:, :4].round().astype(int):
        mask[top:bottom, left:right] = True
enlarged = [F.interpolate(gate[None].float(), on_defect.shape[1:])[0].cpu().numpy() for gate in gates]
means = [(gate[on_defect].mean(), gate[~on_defect].mean()) for gate in enlarged]
opening = pd.DataFrame(means, titles[1:], ["inside the true boxes", "outside"])
book.table(opening.T, "The gate's mean on these four pairs", digits=3)

# %% [markdown]
# ## The share of heat inside the true boxes
#
# Four pictures are an anecdote, so we repeat the count on up to 30 test pairs. Evenly spread heat would score the boxes' share
# of the picture, and heat on the defects alone would score 100.
#
# The *silhouette*, from −100 to 100, says how well the features of the true boxes cluster by class. It is high when a box is
# nearer to those of its own class than to those of the next class, and near zero when the classes mingle.

# %%
features, labels, some = {}, np.concatenate(test.targets[:120])[:, 4].astype(int), defective[:30]
even = [heatmaps.inside_share(np.ones(test.pixels.shape[2:4]), test.targets[index]) for index in some]
results.add(DATA, "even heat", {}, {"heat inside": metrics.interval(even, "pairs")}, [])
for name, trial in shown.items():
    maps = stored(heatmaps.heatmaps, trial.model, test, some)
    shares = [heatmaps.inside_share(one, test.targets[index]) for one, index in zip(maps, some)]
    vectors = stored(heatmaps.box_features, trial.model, test.pixels[:120], test.targets[:120])
    features[name] = (vectors - vectors.mean(0)) / (vectors.std(0) + 1e-6)
    scores = {"heat inside": metrics.interval(shares, "pairs")}
    if 1 < len(set(labels)) < len(labels):
        scores["silhouette"] = silhouette_score(features[name], labels, metric="cosine")
    results.add(DATA, name, {}, scores, trial.runs)
book.table(book.beside(results.frame, ["method"], "metric"), "Measured just now (%, with 95% intervals over pairs)")
recorded = heat.query("metric == 'heat inside'")
book.table(book.beside(recorded, ["method"], "metric"), "Recorded (%, with 95% intervals over replicates)")
judged = verdicts.verdicts().query("claim.str.contains('heat')")
book.table(verdicts.summary(judged).drop(columns="printed"), "The verdict, against Faster R-CNN-d (points)")

# %% [markdown]
# ## t-SNE of the boxes' features
#
# t-SNE lays feature vectors on a plane so that near neighbours stay near. Each point is one true box of the test pairs.
# Islands of one colour and shape are classes that a detector keeps apart. The islands' sizes, and the distances between them, mean little.

# %%
labels = np.array(test.classes)[np.concatenate(test.targets[:120])[:, 4].astype(int)]
figure, grid = plt.subplots(1, 3, figsize=(10, 3.6))
for axes, (name, vectors) in zip(grid, features.items()):
    places = TSNE(perplexity=min(20, len(vectors) - 1), metric="cosine", random_state=0).fit_transform(vectors)
    sns.scatterplot(x=places[:, 0], y=places[:, 1], hue=labels, style=labels, ax=axes, legend=axes is grid[0])
    axes.set(title=name, xlabel="t-SNE 1", ylabel="t-SNE 2", xticks=[], yticks=[])
grid[0].get_legend().remove()
figure.legend(*grid[0].get_legend_handles_labels(), loc="outside lower center", ncols=4, frameon=False)
book.show(figure, "change/tsne.png")

# %% [markdown]
# ## What we found

# %%
measured = results.frame
heat = measured[measured.metric == "heat inside"].set_index("method").value
others = ", ".join(f"{name} has {share:.1%}" for name, share in heat.drop(["even heat", "CAG-Net"]).items())
where = "Most of its heat lies on the defects" if heat["CAG-Net"] > 0.5 else "Most of its heat is not on the defects"
lead = opening["inside the true boxes"] - opening["outside"]
book.say(
    f"**Heat.** On {DATA}, CAG-Net has {heat['CAG-Net']:.1%} of its heat inside the true boxes, where even heat would "
    f"have {heat['even heat']:.1%}; {others}. **{where}.** In {4 - warmer['CAG-Net']} of the 4 pictures, the defect is no "
    "warmer than its background."
)
book.say(f"The claim that CAG-Net's heat is more on the defect than its baseline's: **{judged.verdict.item()}**.")
book.say(
    f"**Gate.** On the four pairs, it is further open on the defects than off them at {(lead > 0).sum()} of the 4 levels. "
    f"The difference runs from {lead.min():+.3f} to {lead.max():+.3f}, where a gate that did all it could would give +0.5."
)
if len(clusters := measured[measured.metric == "silhouette"]):
    listed = ", ".join(f"{row.method} {100 * row.value:.1f}" for row in clusters.itertuples())
    book.say(f"**Classes.** The silhouettes are: {listed}.")

# %% [markdown]
# ## Exercises
#
# **1.** Can Grad-CAM leave the one position that decides the score colder than the rest? Find a channel for which it does.
#
# <details><summary>Solution</summary>
#
# Let the score read a channel at a position where that channel is weakest. Its weight is positive, so the heat copies the
# channel, and is lowest just there. A cold defect under a correct box is therefore possible.
#
# ```python
# import torch
#
# channel = torch.tensor([1.0, 4, 4], requires_grad=True)
# channel[0].backward()
# glow = (channel.grad.mean() * channel).relu()
# assert glow[0] < glow[1:].min()
# ```
#
# </details>

# %% [markdown]
# **2.** The share of heat punishes a faint glow over a large background. Count instead how often the single hottest pixel lies
# in a true box, on the four pairs.
#
# <details><summary>Solution</summary>
#
# Keep only the peak, and ask for its share. This is often called the *pointing game*.
#
# ```python
# hits = dict.fromkeys(shown, 0)
# for name, trial in shown.items():
#     for index in chosen:
#         glow = stored(heatmaps.heatmaps, trial.model, test, [index])[0]
#         hits[name] += heatmaps.inside_share(glow == glow.max(), test.targets[index]) > 0.5
# book.say("Peaks on a defect, of four: " + ", ".join(f"{name} {count}" for name, count in hits.items()) + ".")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the paper of this part.
# - Selvaraju and others (2017). [Grad-CAM: Visual Explanations from Deep Networks via Gradient-based Localization](https://arxiv.org/abs/1610.02391).
# - Jiang, Zhang, Hou, Cheng and Wei (2021). *LayerCAM: Exploring Hierarchical Class Activation Maps for Localization*.
# - Adebayo and others (2018). [Sanity Checks for Saliency Maps](https://arxiv.org/abs/1810.03292).
# - van der Maaten and Hinton (2008). [Visualizing Data using t-SNE](https://www.jmlr.org/papers/volume9/vandermaaten08a/vandermaaten08a.pdf).
#
# Next: Part III, and [the videos behind ISAS](30_actions_data.ipynb). To train on your own pairs, go to
# [your own inspection rounds](41_own_pairs.ipynb).
