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
# # THUMOS-14
#
# **The claim** (Table 4): on this public benchmark of 20 sports, ISAS beats TALLFormer, TadTR and ASL.
#
# THUMOS-14 is the usual test of temporal action localisation: untrimmed sports videos, with many actions in each. Most methods
# never see its frames. They start from features that a frozen I3D has computed, one vector for every few frames, so that only the
# localisers differ. It has no sequence of tasks, so it can test FEFM and the heads, and says nothing about forgetting.
#
# **We have not run the real features.** This chapter is the protocol, ready for a reader who has them: download the I3D features
# and the label file from ActionFormer or OpenTAD, and name both below. Until then it runs on arrays that it generates, and those
# scores only show that the code works. The verdicts come from a stand-in: the thermal set, as one task.

# %%
import json
from dataclasses import replace

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from gridlib import actions, book
from gridlib.actions.baselines import asl, tadtr, tallformer
from gridlib.actions.experiments import thumos
from gridlib.book import verdicts
from gridlib.book.plans import actions as plan
from gridlib.training import by_profile, stored_folder

FEATURES = None  # the folder of <video>.npy, each of shape (steps, 2048)
LABELS = None  # thumos14.json or thumos_14_anno.json

printed = book.reported("isas-table-4").pivot_table("value", "method", "metric", sort=False)
book.table(printed.rename_axis(index=None, columns=None), "Table 4, as printed in the paper (%)")

# %% [markdown]
# That table averages three thresholds, where the benchmark's custom is five, from 0.3 to 0.7. And it leaves out TriDet, one
# of the paper's own baselines, whose published scores average 67.97 on the same three.
#
# ## The data
#
# A step is a clip of 16 frames, every 4 frames, at each video's own rate. The two label files disagree on whether
# "validation" means training or testing, so the videos' names decide. In the generated arrays, an action raises one channel
# of noise for as long as it lasts, which any working localiser should learn.


# %%
def write_stand_in(folder):
    """Noise, in which each of three sports raises its own channel."""
    random, database = np.random.default_rng(0), {}
    for name in [f"video_{subset}_{number}" for subset in ("validation", "test") for number in range(8)]:
        times, features, rows = (4 * np.arange(300) + 8) / 30, random.normal(size=(300, 32)).astype(np.float32), []
        for start, sport in zip(np.arange(2, 36, 8) + random.random(5), random.integers(3, size=5)):
            rows.append({"segment": [start, end := start + random.uniform(2, 5)], "label": f"sport {sport}"})
            features[(times > start) & (times < end), sport] += 3
        np.save(folder / name, features)
        database[name] = {"subset": name.split("_")[1], "fps": 30, "annotations": rows}
    (folder / "labels.json").write_text(json.dumps({"database": database}))


folder = FEATURES or stored_folder(write_stand_in)
train, test = thumos.load_thumos(folder, LABELS if FEATURES else folder / "labels.json")
title = "THUMOS-14" if FEATURES else "generated arrays, not THUMOS-14"
book.source(thumos.one_name_each, thumos.thumos_scores)

# %% [markdown]
# ## The three rivals
#
# Each stands on the same features as ISAS, and each file's first lines say what we simplified.
#
# **TadTR** treats the actions of a window as a set. A few learnt *queries* each hold a segment, read the features at a handful of
# places in and around it (*deformable attention*), and correct it layer by layer. In training, each true action is matched with
# just one query, at the least total cost, so the others learn to stay silent.

# %%
book.source(tadtr.DeformableLayer.forward, tadtr.matched)

# %% [markdown]
# **ASL** is a pyramid, as TriDet is. Its idea is that the frames of an action are not equally telling. It learns where in each
# class the telling frames lie, as a bell over the action's length, and weighs each frame's loss by that *sensitivity*.

# %%
book.source(asl.Sensitivity.of_class, asl.Sensitivity.forward)

# %% [markdown]
# **TALLFormer** trains its video encoder too, which on long videos does not fit in a GPU. So each step encodes only some of the
# chunks, takes the others' features from a memory, and writes the fresh ones back.

# %%
book.source(tallformer.Recalling.forward)

# %% [markdown]
# ## Training and scoring
#
# There is one task, so nothing is replayed, and only the networks differ. A projection takes the place of the four pathways. The
# real features get the paper's sizes and schedule, which want a GPU.

# %%
settings = actions.profile_settings()
settings = (
    actions.Settings()
    if FEATURES
    else replace(settings, steps_an_epoch=by_profile(smoke=1, quick=25, study=25, paper=25))
)
networks = {
    name: actions.learn_in_turn(*method, {"all": train}, settings).network for name, method in actions.ONE_TASK.items()
}
scores = pd.DataFrame({name: thumos.thumos_scores(network, test) for name, network in networks.items()})
book.table(100 * scores.T, f"Measured just now on {title} (%)")

# %%
lanes = {name: actions.localize(network, test[:1]).query("score > 0.3") for name, network in networks.items()}
truth = actions.truth_of(test[:1])
figure, axes = plt.subplots(figsize=(10, 2.8))
book.timeline(axes, {"true": truth} | lanes, sorted({*truth.label, *pd.concat(lanes).label}))
axes.set_title(f"The first test video ({title}): segments above 0.3")
book.show(figure, "actions/thumos.png")

# %% [markdown]
# Each network's bars should lie under the true ones, in the same colour. A bar whose ends are a little off counts at tIoU 0.3,
# and is a miss at 0.7.
#
# ## Table 4's claims, on a stand-in
#
# In the [replicates](32_actions_comparison.ipynb) of the thermal set, the same networks also learn all the videos at once, each at
# its own tuned rate. Those actions are short and few, the networks are slim, and the runs are brief. A verdict here is about that
# setting, and not about THUMOS-14.

# %%
rows = book.recorded("actions", each_seed=True, plan="study").query("plan != ''")
pooled = book.recorded("actions", plan="study").query("switch == 'one task' and metric == 'mAP'")
pooled = pd.concat(pooled[pooled.method == name] for name in actions.ONE_TASK)
book.table(
    book.beside(pooled, ["method"], "metric"), "Recorded on the stand-in (%, with 95% intervals over replicates)"
)
claims = [claim for claim in plan.claims() if claim.text.startswith("On one task")]
book.show(verdicts.dots(claims, rows, plan.EVIDENCE, "ISAS's lead in mAP (points)"), "actions/one_task.png")
judged = verdicts.verdicts().query("claim.str.startswith('On one task')")
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} in place of THUMOS-14 (points)")

# %% [markdown]
# Each small dot is one replicate, the black dot is their mean with its 95% interval, and the triangle is the printed lead.
#
# ## What we found

# %%
listed = ", ".join(f"{name} {100 * value:.1f}" for name, value in scores.loc["mean of the usual five"].items())
book.say(
    f"On {title}, over the usual five thresholds and from one run each, the mAPs are: {listed}."
    + ("" if FEATURES else " That checks the protocol, and says nothing about Table 4.")
)
book.say(f"On the thermal stand-in:\n\n{verdicts.in_words(judged)}")

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** A video has 30 frames a second. Which moment does its step 100 stand for, counting from 0?
#
# <details><summary>Solution</summary>
#
# The step's clip starts at frame 400 and is 16 frames long, so its middle is frame 408, at 13.6 s. Leaving out those 8 frames
# would shift every segment by a quarter of a second.
#
# ```python
# assert (100 * thumos.FRAMES_A_STEP + thumos.FRAMES_A_CLIP / 2) / 30 == 13.6
# ```
#
# </details>

# %% [markdown]
# **2.** Take the true segments as answers, but shift each by a quarter of its length. At which thresholds is such a segment a hit?
#
# <details><summary>Solution</summary>
#
# It shares 3/4 of a length with the truth and they cover 5/4, a tIoU of 0.6. So it is a hit at 0.3 and 0.5, and a miss at 0.7.
#
# ```python
# from gridlib import metrics
#
# one = truth[:1]
# shift = (one.end - one.start) / 4
# late = one.assign(start=one.start + shift, end=one.end + shift, score=1.0)
# assert [metrics.segment_map(late, one, tiou) for tiou in (0.3, 0.5, 0.7)] == [1, 1, 0]
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: the ISAS paper.
# - Idrees et al., 2017. [*The THUMOS Challenge on Action Recognition for Videos in the Wild*](https://arxiv.org/abs/1604.06182).
# - Carreira and Zisserman, 2017. [*Quo Vadis, Action Recognition? A New Model and the Kinetics Dataset*](https://arxiv.org/abs/1705.07750).
# - Zhang, Wu and Li, 2022. [*ActionFormer: Localizing Moments of Actions with Transformers*](https://arxiv.org/abs/2202.07925).
# - Liu et al., 2022. [*End-to-End Temporal Action Detection with Transformer*](https://arxiv.org/abs/2106.10271).
# - Cheng and Bertasius, 2022. [*TALLFormer: Temporal Action Localization with a Long-memory Transformer*](https://arxiv.org/abs/2204.01680).
# - Shao et al., 2023. [*Action Sensitivity Learning for Temporal Action Localization*](https://arxiv.org/abs/2305.15701).
# - Shi et al., 2023. [*TriDet: Temporal Action Detection with Relative Boundary Modeling*](https://arxiv.org/abs/2303.07347).
#
# Next: [your own photos](40_own_photos.ipynb).
