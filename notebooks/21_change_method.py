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
# # CAG-Net: letting the change guide the detector
#
# **The claim.** The difference between a reference and an inspection photo says *where* to look, and the inspection photo
# says *what* is there. A detector that uses the first as attention on the second finds defects in cluttered scenes.
#
# Why not detect on the difference alone? Because it forgets what things look like: a door that has opened and a shadow that
# has fallen can both be a large dark patch. CAG-Net keeps the inspection's features, and uses the difference only to turn
# them up or down. We build it one module at a time, try each on a few numbers, and then train the whole.

# %%
import numpy as np
import pandas as pd
import torch
from torch import nn

from gridlib import book, change, io, metrics
from gridlib.change.base import head
from gridlib.change.base.siamese import siamese
from gridlib.change.cagnet import cagm, decoder, encoder
from gridlib.change.data import registration
from gridlib.training import inference, stored, upload
from gridlib.training.augment import as_images

DATA = "drawn"  # or "deeppcb", "deeppcb-field", or the path of your own locations

settings, pairs = change.profile_settings(), book.data.pairs(DATA)
splits = change.load_splits(pairs, settings.size)
train, validation, test = splits.train, splits.validation, splits.test

# %%
nodes = {
    "reference": (0, 0, "data", "reference T1,\nregistered"),
    "inspection": (0, 1.5, "data", "inspection T2"),
    "before": (1, 0, "network", "ELGCA encoder\nf1 at 4 levels"),
    "after": (1, 1.5, "network", "same encoder\nf2 at 4 levels"),
    "difference": (2, 0, "network", "|f1 − f2|\neq. 1"),
    "mafe": (3, 0, "network", "MAFE, SimAM\neq. 2"),
    "gate": (3, 1.1, "network", "gate × f2 = D\neq. 3"),
    "dffm": (3, 2.3, "network", "DFFM: C\neq. 7 to 9"),
    "pyramid": (4, 2.3, "network", "pyramid: P\neq. 6"),
    "head": (5, 2.3, "network", "Faster R-CNN\n20 anchors"),
    "boxes": (5, 1.1, "data", "defect boxes"),
}
paths = ["reference before difference mafe gate dffm pyramid head boxes", "inspection after difference"]
book.show(book.diagram(nodes, [*paths, "after gate", "after dffm"]), "change/architecture.png")

# %% [markdown]
# Follow the inspection's features, $f_2$: they are used three times, in the difference, under the gate, and again in the
# fusion. The reference is used once. Everything from the difference to the fusion is done at each of four *levels*, which are
# feature maps at 1/4, 1/8, 1/16 and 1/32 of the photo's side.

# %% [markdown]
# ## Registration
#
# A difference only makes sense between aligned photos. Take a row of pixels with one edge, (0, 0, 9, 9), and nudge the camera
# by one pixel, to (0, 9, 9, 9). Nothing has happened, yet the difference is (0, 9, 0, 0): as strong as the edge itself.
# *Registration* warps the reference until it lies on the inspection photo.
#
# The paper assumes "pixel-level registration" and names no method. Ours matches thumbnails or SIFT features, refines the fit
# on pixels, and checks it, since a bad fit is worse than none.

# %%
book.source(registration.register)
example = int(np.argmax([len(boxes) for boxes in test.targets]))
photo = pairs.where(file=test.files[example]).photos.iloc[0]
reference, inspection = io.read_pair(photo.reference, photo.file)
moved = change.register(reference, inspection).apply(reference, inspection)
before = change.data.pairs.square_pair(reference, inspection, settings.size, registered=False)
differences = [np.abs(one / 255 - other / 255).mean(2) for one, other in (before, (moved, inspection))]
titles = ["reference", "inspection", "difference as taken", "difference, registered"]
figure = book.gallery([reference, inspection, *differences], titles, 4, limits=(0, 0.5), bar="share of white")
book.show(figure, "change/registration.jpg")

# %% [markdown]
# Compare the two differences, where bright means unlike. Outlines that a nudged camera draws should fade on the right. Changes
# of light remain, and so does the parallax of near objects: those the network must learn to ignore.
#
# ## The encoder (section 3.1.1)
#
# Pixels are a poor thing to subtract, since a cloud changes all of them. So each photo first becomes features, which can learn
# to ignore the light. Both photos pass through the *same* encoder, so that like things get like features and cancel.
#
# A crack is told by its close neighbourhood, and a change of light by the whole picture. The encoder's block, *efficient
# local-global context aggregation* (ELGCA), looks at both. Half of the channels get a 3x3 convolution. The other half are
# projected to a query $Q$, a key $K$, a value $V$, and a fourth part that is passed straight on. Ordinary attention would
# compare every position with every other, at a cost that grows with the square of the area. ELGCA compares *channels*:
#
# $$\begin{aligned}
# s_{ij} &= \sum_p \bar Q_i(p)\, \bar K_j(p) \\
# A_j &= \sum_i \operatorname{softmax}_i(s_{ij})\, V_i
# \end{aligned}$$
#
# Here $i$ and $j$ are channels and $p$ is a position. $\bar Q$ is the query average-pooled to half its side, and $\bar K$ the
# key max-pooled likewise. The score $s_{ij}$ says how much two channels fire in the same places, over the whole map. Output
# channel $A_j$ is a mixture of the value's channels, with the same weights at every position.

# %%
book.source(encoder.ELGCA.forward, encoder.pooled_transpose_attention)

# %% [markdown]
# **By hand.** Take two channels on a 2x2 map, which pools to one position, with $\bar Q = (1, 0)$, $\bar K = (0, \ln 3)$ and
# $V = (8, 0)$. The first output's scores are (0, 0), so it mixes $V$ evenly and gives 4. The second's are $(\ln 3, 0)$, so it
# mixes 3 to 1 and gives 6.

# %%
channels = [[9 / 4, 0], [0, np.log(3)], [8, 0]]  # the 3x3 average of a padded 2x2 map is 4/9 of its value
query, key, value = torch.tensor(channels).float().view(3, 1, 2, 1, 1).expand(3, 1, 2, 2, 2)
mixed = encoder.pooled_transpose_attention(query, key, value)[0, :, 0, 0]
book.say(f"The library gives {mixed[0]:.1f} and {mixed[1]:.1f}.")

# %% [markdown]
# Four stages of such blocks give the four levels. The table counts the encoder beside the modules that follow.

# %%
sizes = {"the paper's widths": change.Settings(), "this profile": settings}
networks = {name: change.CAGNet(len(pairs.classes), size) for name, size in sizes.items()}
counts = {
    name: {
        part: sum(p.numel() for p in module.parameters()) / 1e6
        for part, module in [*net.named_children(), ("all", net)]
    }
    for name, net in networks.items()
}
book.table(pd.DataFrame(counts), "Millions of parameters, counted. The paper prints 40.5 in all", digits=2)

# %% [markdown]
# > **Departure.** *Printed:* 40.5 million parameters and 241.3 GFLOPs, with an encoder that starts from ELGC-Net's weights.
# > *Trouble:* no widths are given outside the encoder, and no reading that we found meets both counts. *Here:* the gates and
# > fusions keep the encoder's widths, under a pyramid of 256. `Settings(encoder_weights=...)` loads those weights, but every
# > result in this book is trained from scratch.
#
# > **Departure.** *Printed:* each stage opens with a bare convolution. *Trouble:* slim and from scratch, that encoder barely
# > learns to compare two photos. *Here:* BatchNorm and a ReLU follow each of those four convolutions (`embedding_norm`). On
# > the validation pairs, BatchNorm alone was not enough. `Settings()` keeps the printed form, which ELGC-Net's weights need.
#
# ## The change gate, CAGM (eq. 1 to 3)
#
# The *change attention guided module* is the paper's main idea. It turns the difference of the two maps into a *gate*: a
# weight between 0 and 1 for every channel at every position. The inspection's features are multiplied by it, so that what
# changed stays and what did not fades. It takes three steps.
#
# 1. **Subtract.** The absolute difference is near zero wherever the two photos agree.
# 2. **Look around.** One position cannot tell a defect from a stirring leaf; the size and shape of the changed patch can.
#    *Multiscale atrous feature extraction* (MAFE) reads the difference through four branches of different reach. An *atrous*,
#    or dilated, convolution spreads its nine taps apart: with dilation $d$, it sees $d$ positions further on each side.
#    So dilations 1, 2 and 4 in a row see $1 + 2(1 + 2 + 4) = 15$ positions across.
# 3. **Weigh.** SimAM favours the values that stand out from the rest of their channel, and has nothing to learn. A last
#    convolution and a sigmoid then make the gate.
#
# $$\begin{aligned}
# f_\text{diff} &= |f_1 - f_2| && (1) \\
# F &= \operatorname{Conv}_1(f_\text{diff}) + \operatorname{Fuse}(f_\text{diff}) && (2) \\
# D &= \sigma\big(\operatorname{Convb}_3(\operatorname{SimAM}(F))\big) \otimes f_2 && (3)
# \end{aligned}$$
#
# $f_1$ and $f_2$ are the reference's and the inspection's maps at one level. $\operatorname{Conv}_k$ is a $k \times k$
# convolution, and $\operatorname{Convb}_3$ a 3x3 one followed by BatchNorm and a ReLU. Fuse runs MAFE's branches, each added
# into the next one's input. $F$ is the change in its context, $\sigma$ the sigmoid, and $\otimes$ the product element by
# element. The result $D$ is the *defect map*.

# %%
book.source(cagm.difference, cagm.MAFE.forward, cagm.simam, cagm.CAGM)

# %% [markdown]
# **By hand.** One channel has four positions, and only the last has changed: the difference is (0, 0, 0, 4). We skip MAFE.
# SimAM multiplies a value by $\sigma(e / (4v) + 1/2)$, where $e$ is its squared distance from the channel's mean and $v$ the
# channel's variance, with $n - 1$ below the line. The mean is 1, so $e$ is (1, 1, 1, 9) and $v$ is 12/3 = 4. The last value becomes
# $4\,\sigma(9/16 + 1/2) \approx 3$. For the learned convolution we just subtract 1, and then come the ReLU and the sigmoid.


# %%
def by_hand(rows, positions, caption):
    values = {name: row.flatten().tolist() for name, row in rows.items()}
    book.table(pd.DataFrame(values, positions).T, caption, digits=2)


f1, f2 = torch.tensor([[2.0, 6, 2, 2], [2, 6, 2, 6]]).view(2, 1, 1, 1, 4)
weighed = cagm.simam(cagm.difference(f1, f2))
gate = (weighed - 1).relu().sigmoid()
rows = {"reference f₁": f1, "inspection f₂": f2, "difference": cagm.difference(f1, f2), "after SimAM": weighed}
by_hand(rows | {"gate": gate, "defect map D": gate * f2}, ["wall", "foliage", "ground", "crack"], "Eq. 1 and 3 by hand")

# %% [markdown]
# The foliage and the crack look equally strong in the inspection photo. After the gate the crack stands out, because only it
# is new. Notice too that the gate never shuts: the ReLU hands the sigmoid nothing below zero, and $\sigma(0) = 0.5$.
#
# **Drag it.** Here is the same gate on the pixels of the pair above, with the learned layers replaced by one rule: open where
# the difference passes a threshold. Each picture is gate times photo, with the defects in cyan, and a live JupyterLab adds a
# slider. Too low a threshold lets shadows and leaves through, and too high a one dims the defects too. There may be none that
# separates the two, which is why CAGM learns its rule, on features. Set `RELU = False` to see a gate that can shut.

# %%
RELU = True  # as printed; False lets the gate shut


def gated(axes, threshold):
    evidence = 40 * (torch.from_numpy(differences[1]) - threshold)
    weights = (evidence.relu() if RELU else evidence).sigmoid().numpy()
    axes.imshow(weights[..., None] * inspection / 255)
    axes.set(title=f"{(weights > 0.75).mean():.0%} of the gate above 0.75", xticks=[], yticks=[])
    book.draw_boxes(axes, pairs.where(file=photo.file).boxes, "cyan", named=False)


book.slider(gated, "threshold", [0.02, 0.04, 0.07, 0.1, 0.15, 0.2, 0.25, 0.3, 0.4, 0.5], "change/gate_by_hand.jpg")

# %% [markdown]
# > **Departure.** *Printed:* MAFE's branches see 15, 11, 7 and 3 positions across, and a ReLU stands before the sigmoid.
# > *Trouble:* no dilations are given; and the gate stays between 0.5 and 1, so that background is at most halved. *Here:*
# > dilations (1, 2, 4), (1, 4), (1, 2) and (1), which give those reaches. The ReLU is built as printed, and `gate_relu=False`
# > in the settings removes it.

# %% [markdown]
# ## Detail fusion, DFFM (eq. 4, 5 and 7 to 9)
#
# A gate can only take away. Where it misjudges, at a defect's rim or on a faint crack, it dims detail that the head needs to
# name the defect and to fit its box. The *detail-enhanced feature fusion module* brings that detail back from the ungated
# $f_2$, as a skip connection does in a U-Net.
#
# Simply adding $f_2$ would bring the clutter back as well. So each of the two maps first tells the other where to look. The
# defect map knows *where the change is*, and picks out the inspection's detail there. The inspection's map knows *where the
# objects are*, and picks out the change that lies on them. Both results are stacked with both inputs, and a last convolution
# learns how much of each to keep.
#
# $$\begin{aligned}
# S_{Df} &= \operatorname{Conv}_3(D) \otimes \operatorname{SAM}(f_2) && (7) \\
# S_{fD} &= \operatorname{Conv}_3(f_2) \otimes \operatorname{SAM}(D) && (8) \\
# C &= \operatorname{Conv}_1\big([f_2;\ S_{Df};\ S_{fD};\ D]\big) && (9)
# \end{aligned}$$
#
# SAM is the *spatial attention module* of CBAM. It gives each position one weight between 0 and 1, from the largest and the
# mean of the channels around it. $S_{Df}$ is the change as weighed by the detail, and $S_{fD}$ the detail as weighed by the
# change. The brackets stack channels, and $C$ is the fused map. Eq. 4 and 5 only say that every level does this.

# %%
book.source(decoder.SAM.forward, decoder.DFFM.forward)

# %% [markdown]
# **By hand.** We feed the library's DFFM the $D$ and $f_2$ from above. Its convolutions are taken out, and SAM becomes a plain
# rule: 1 where a value is above 4, and 0 elsewhere. So SAM($f_2$) marks the foliage and the crack, and SAM($D$) the crack alone.


# %%
class Above4(nn.Module):
    def forward(self, maps):
        return (maps > 4).float()


fusion = decoder.DFFM(1, 1)
fusion.defect_conv = fusion.detail_conv = fusion.merge = nn.Identity()
fusion.defect_attention = fusion.detail_attention = Above4()
names = ["inspection f₂", "change, by detail (eq. 7)", "detail, by change (eq. 8)", "defect map D"]
by_hand(dict(zip(names, fusion(gate * f2, f2)[0])), ["wall", "foliage", "ground", "crack"], "What eq. 9 stacks")

# %% [markdown]
# The third row is what DFFM is for: the crack at its full strength, with the foliage gone.

# %% [markdown]
# ## The pyramid (eq. 6) and the head (section 3.3)
#
# A fine level knows exactly where things are, but sees too little to know what they are. A coarse level is the reverse. A
# *feature pyramid* (FPN) enlarges the coarse map and adds it to the fine one, so that small defects get context too.
#
# $$P_i = \operatorname{Conv}_3\big(C_i + \operatorname{Up}(C_{i+1})\big) \qquad (6)$$
#
# $C_i$ is the fused map of level $i$, where 1 is the finest. Up is a 1x1 convolution and a bilinear doubling of the side, and
# $P_i$ is what the head reads. The coarsest level has nothing to add.
#
# **By hand.** Take out the convolutions, and fill the four levels with 1, 10, 100 and 1000. Each digit of a result then shows
# whether that level reached it.

# %%
book.source(decoder.Pyramid.forward)
filled, reached = [torch.full((1, 1, 8 >> level, 8 >> level), 10.0**level) for level in range(4)], {}
for name, accumulate in [("as printed", False), ("an ordinary FPN", True)]:
    pyramid = decoder.Pyramid(1, accumulate)
    pyramid.up = pyramid.smooth = nn.ModuleList([nn.Identity()] * 4)
    reached[name] = [maps.mean().item() for maps in pyramid(filled)]
book.table(pd.DataFrame(reached, ["P₁", "P₂", "P₃", "P₄"]).T, "Eq. 6 by hand", digits=0)

# %% [markdown]
# The head is Faster R-CNN's. Its first stage scores every anchor as object or background, and nudges the best into
# *proposals*. Its second stage cuts each proposal's features out of the pyramid, names its class, and nudges the box again.
# The paper changes only the anchors: sides of 32, 64, 128 and 256 pixels, one a level, each in five shapes. An anchor of side
# $s$ whose height is $r$ times its width measures $s / \sqrt r$ by $s \sqrt r$. So 64 at $r = 4$ is 32 wide and 128 high.
#
# With that, everything before the head is two lines.

# %%
book.source(head.anchor_generator, change.CAGNet.features)

# %% [markdown]
# > **Departure.** *Printed:* eq. 6 adds $C_{i+1}$. *Trouble:* a level then sees only its neighbour, where an ordinary FPN
# > passes everything down, as the table shows. *Here:* built as printed; `accumulate=True` in the settings gives the FPN's way.

# %% [markdown]
# ## Training
#
# There are four losses, a class loss and a box loss for each stage of the head. The gate has none of its own: nobody tells it
# what changed, and it learns only what helps the boxes. Below the `paper` profile the network is slim, and trains on crops at
# a higher learning rate. At `quick` its optimiser is [Muon](../docs/glossary.md#the-evidence), which needs fewer steps than the paper's AdamW.

# %%
detector, run = change.trained(change.CAGNet, train, settings)
figure = book.loss_curves({f"CAG-Net on {DATA}": run})
figure.axes[0].legend(["stage 1: object or not", "stage 1: box", "stage 2: class", "stage 2: box"])
book.show(figure, "change/losses.png")

# %% [markdown]
# The second stage's two losses may rise at first: they only have work to do once the proposals start to hit defects.
#
# ## One pair through the trained network
#
# The test pair from above, level by level, each map averaged over its channels. The true boxes are in cyan. If the paper's
# idea works, both maps are brighter inside them than elsewhere. Whatever else is bright is clutter, such as a change of light,
# that the head must learn to pass over. Look also at how much of the gate's range is used.

# %%
with inference(detector) as device:
    pair = as_images(upload(test.pixels[example], device))
    levels = siamese(detector.encoder, *pair.chunk(2))
    changes = [cagm.difference(*level).mean((0, 1)) for level in levels]
    gates = [module.gate(*level).mean((0, 1)) for module, level in zip(detector.gates, levels)]
titles = [f"level {level}: 1/{2 ** (level + 1)} of the side" for level in (1, 2, 3, 4)]
true_boxes = pd.DataFrame(test.targets[example], columns=["xmin", "ymin", "xmax", "ymax", "label"])


def with_boxes(levels, name, limits):
    figure = book.gallery(levels, titles, 4, limits=limits, bar=name)
    for axes, stride in zip(figure.axes, (4, 8, 16, 32)):
        book.draw_boxes(axes, true_boxes / stride, "cyan", named=False)
    return figure


scaled = [maps / maps.max() for maps in changes]
book.show(with_boxes(scaled, "difference / its peak", (0, 1)), "change/differences.jpg")
limits = 0.5, torch.cat([gate.flatten() for gate in gates]).max().item()
book.show(with_boxes(gates, "gate", limits), "change/gates.jpg")

# %% [markdown]
# ## Results
#
# A box counts when it has an IoU of 0.5 with a true box of its class, as in the paper. The pictures show the boxes above the
# threshold that does best on the validation pairs. A cyan box alone is a missed defect, and a yellow box alone a false one.

# %%
found = stored(change.detect, detector, test)
threshold = metrics.best_threshold(stored(change.detect, detector, validation), validation.truth)
confident = found[found.score >= threshold]
figure = book.gallery([io.read_image(file) for file in test.files[::3][:6]], columns=3)
for axes, file in zip(figure.axes, test.files[::3]):
    book.draw_boxes(axes, test.truth[test.truth.file == file], "cyan", named=False)
    book.draw_boxes(axes, confident[confident.file == file])
figure.suptitle(f"Test photos: true boxes in cyan, detections from {threshold:.2f} up in yellow")
book.show(figure, "change/detections.jpg")

# %% [markdown]
# ## What we found

# %%
ap = 100 * metrics.box_ap(found, test.truth, iou=0.5)
book.table(ap.to_frame("AP").T.rename_axis(columns=None), f"Measured just now on {DATA}: AP at IoU 0.5 (%)")
locations = pairs.where(split="test").photos.set_index("file").location
overall = metrics.map_interval(found, test.truth, 0.5, locations, over="locations")
book.say(
    f"Trained from scratch for {len(run.history)} steps on {len(train)} pairs, CAG-Net reaches an mAP of "
    f"**{overall}**. Its easiest class is *{ap.idxmax()}* and its hardest *{ap.idxmin()}*. The paper prints 81.76 for its "
    "own, private photos, which cannot be compared with this. On the pair that we followed, the gate's mean over channels "
    f"ran from {min(gate.min() for gate in gates):.2f} to {limits[1]:.2f}, of a possible 0.5 to 1."
)

# %% [markdown]
# ## Exercises
#
# **1.** Hand the trained gates the same map twice, as if nothing had changed. Does the gate depend on what the photo shows?
#
# <details><summary>Solution</summary>
#
# No. The difference is zero for any photo, so the gate is one fixed pattern, made by the biases and the padding. And it is
# at least 0.5, so an unchanged scene still reaches the head.
#
# ```python
# with inference(detector):
#     one, other = (detector.gates[0].gate(maps, maps) for maps in levels[0])
# assert torch.allclose(one, other) and one.min() >= 0.5
# ```
#
# </details>

# %% [markdown]
# **2.** MAFE's widest branch sees 15 positions across. How far does the whole of MAFE see? Work it out, and then check which
# inputs get a gradient.
#
# <details><summary>Solution</summary>
#
# Each branch feeds the next, so their reaches add up: $1 + 2(7 + 5 + 3 + 1) = 33$. Positive weights keep every ReLU open for
# the check.
#
# ```python
# mafe, probe = cagm.MAFE(1).eval(), torch.ones(1, 1, 41, 41, requires_grad=True)
# for weights in mafe.parameters():
#     nn.init.constant_(weights, 0.5)
# mafe(probe)[0, 0, 20, 20].backward()
# assert (probe.grad[0, 0, 20] != 0).sum() == 33
# ```
#
# </details>

# %% [markdown]
# **3.** Change the method: write a CAGM that can shut, and that passes on the *signed* change $f_2 - f_1$ in place of $f_2$. What
# does it give where nothing changed, and what has it lost?
#
# <details><summary>Solution</summary>
#
# It gives zero, so clutter is gone. But it no longer says what an unchanged object looks like, and only DFFM can bring that
# back. To train it, set `self.gates` in a subclass of `change.CAGNet`, and hand that class to `change.trained`.
#
# ```python
# class SignedGate(cagm.CAGM):
#     def forward(self, reference, inspection):
#         return self.gate(reference, inspection) * (inspection - reference)
#
#
# signed = SignedGate(1, relu=False).eval()(f1, f2).flatten()
# assert (signed[:3] == 0).all() and signed[3] > 0
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the paper of this part.
# - Noman, Fiaz, Cholakkal, Khan and Khan (2024). [ELGC-Net: Efficient Local-Global Context Aggregation for Remote Sensing Change Detection](https://arxiv.org/abs/2403.17909).
# - Yang and others (2021). [SimAM: A Simple, Parameter-Free Attention Module for Convolutional Neural Networks](https://proceedings.mlr.press/v139/yang21o.html).
# - Woo, Park, Lee and Kweon (2018). [CBAM: Convolutional Block Attention Module](https://arxiv.org/abs/1807.06521).
# - Lin and others (2017). [Feature Pyramid Networks for Object Detection](https://arxiv.org/abs/1612.03144).
# - Ren, He, Girshick and Sun (2015). [Faster R-CNN: Towards Real-Time Object Detection with Region Proposal Networks](https://arxiv.org/abs/1506.01497).
#
# Next: [CAG-Net against twelve baselines](22_change_comparison.ipynb).
