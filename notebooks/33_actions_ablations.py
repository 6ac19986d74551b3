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
# # Which parts of ISAS matter?
#
# **The claims** (Table 3, Figure 5): the feature module FEFM helps, the selective replay SRM helps more, and so does
# granularity-aware aggregation within FEFM. The paper never tests SRM's choice against a random one, so we do.
#
# An *ablation* takes one part out, trains again, and puts the difference down to that part. That is only fair if the part has
# something to do, and if the difference is larger than the luck of training. So the verdicts rest on replicates of the
# thermal set, where there is [plenty to forget](32_actions_comparison.ipynb).

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd

from gridlib import actions, book
from gridlib.actions import ISAS, FineTune, Plain, SelectiveReplay
from gridlib.actions.data.sampling import IMAGENET, PERSON_DETECTOR, Sampling
from gridlib.book import verdicts
from gridlib.book.plans import actions as plan

recording = book.recording()
DATA = "drawn"  # or "kth", "kth-weather", or the path of your own videos

settings, results = actions.profile_settings(), book.Results("actions")


def load(data, sampling, validation=True):
    return actions.load_splits(book.data.videos(data), sampling, book.data.overlay(data), validation)


splits = load(DATA, settings.sampling)

# %% [markdown]
# ## The variants
#
# The paper does not define its baseline. Ours has the same pathways and heads, a plain encoder of one scale, and is
# fine-tuned task after task. Tasks run in the paper's order, from easy weather to hard. `+FEFM` swaps in ISAS's network, and
# `+SRM` its strategy: the memory, replay and distillation together. So `+SRM` alone cannot show that *choosing* the videos matters.
# For that, the replicates also keep the memory and draw eq. 17's scores at random.

# %%
book.source(Plain)
variants = {
    "Baseline": (Plain, FineTune, {}),
    "+FEFM": (ISAS, FineTune, {}),
    "+SRM": (Plain, SelectiveReplay, {}),
    "whole method": (ISAS, SelectiveReplay, {}),
    "no granularity": (ISAS, SelectiveReplay, {"granularity": False}),
}
for name in variants if recording else ["+FEFM", "whole method"]:
    *method, changes = variants[name]
    own = actions.tuned(method, splits, settings) if recording else settings
    trial = actions.trial(method, splits, replace(own, **changes))
    curve = pd.concat([run.history.get("mAP", pd.Series()).dropna() for run in trial.runs])
    scores = {metric: value for metric, value in trial.scores().items() if metric.endswith("mAP")}
    scores |= {f"validation after epoch {epoch}": value for epoch, value in enumerate(curve, 1)}
    results.add(DATA, "ISAS", {"order": "forward", "switch": name}, scores, trial.runs)
results.record()
now = results.frame[results.frame.metric == "mAP"]
book.table(book.beside(now, ["variant"], "metric"), "Measured just now (%, with 95% intervals)")

# %% [markdown]
# ## Table 3, as recorded
#
# The replicates of the thermal set are in the last column. The drawn videos have the paper's three kinds of weather, which FEFM is
# meant for, but only one run of each row.

# %%
size, rows = plan.PLANS["study"], book.recorded("actions", each_seed=True, plan="study").query("plan != ''")
recorded, printed = (
    book.recorded("actions", plan="study").rename(columns={"switch": "row"}),
    book.reported("isas-table-3"),
)
whole = recorded.method.map({"ISAS": "whole method", "fine-tune": "+FEFM"})
table = recorded.assign(row=recorded.row.mask((recorded.row == "") & (recorded.plan != ""), whole))
table = table[table.metric.str.fullmatch("(?:.+: )?mAP") & table.row.isin(list(variants))]
table = table.assign(scenario=table.metric.str.removesuffix(": mAP").replace("mAP", "all"))
book.table(book.beside(table, ["row"], "scenario", printed).rename_axis(None), "Table 3: mAP (%)")
value = printed[printed.scenario == "all"].set_index("row").value / 100

# %% [markdown]
# Each small dot below is one replicate's gain, the black dot is their mean with its 95% interval, and the triangle is the printed
# gain. We also ask four questions of our own: whether FEFM's other parts earn their place, and whether SRM's choice pays with
# a memory of 5% or 40% of the videos, where the rest have 15%. They are judged by the same rule, against one point, but apart.

# %%
claims = [claim for claim in plan.claims() if claim.text.startswith(("FEFM", "SRM", "Granularity"))]
figure = verdicts.dots(claims + plan.questions(), rows, plan.EVIDENCE, "gain in mAP (points)")
book.show(figure, "actions/ablations.png")
judged = verdicts.verdicts().merge(pd.Series([claim.text for claim in claims], name="claim"))
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} (points, with 95% intervals)")
ours = verdicts.judged(plan.questions(), rows, plan.EVIDENCE, size.replicates)
book.table(verdicts.summary(ours).drop(columns="printed"), "Our questions (points)")

# %% [markdown]
# ## What SRM keeps
#
# A fair memory holds each of three tasks about equally. SRM has no such rule: old and new videos compete on one score. Here is
# the share of the final memory that comes from the last task.

# %%
shares = recorded.query("metric == 'memory of the last task' and method != 'isas-lite'")
shares = shares[shares.row.isin(["", "random choice"])]
shares = shares.assign(memory=(shares.method + ", " + shares.row).str.strip(", "))
book.table(book.beside(shares, ["memory"], "metric").rename_axis(None), "Recorded (%); a fair memory has 33")

# %% [markdown]
# So there are two kinds of random choice. Random *scores* favour the last task, since its videos outnumber the stored ones in each
# contest. That is the control in "SRM's choice beats a random one", so that claim compares two balances of the tasks as well as two
# choices of videos. ER's reservoir is fair to all tasks, and [the comparison](32_actions_comparison.ipynb) judges ISAS against that.
#
# ## Figure 5: training curves
#
# On the drawn videos, after each epoch: the validation mAP of the scenario then being learnt. A dotted line marks a new task.
# A drop there is the change to unseen weather, and not forgetting: these curves never look back at an earlier task. A curve that
# still climbs at the next line was stopped early.

# %%
curves = recorded[recorded.metric.str.startswith("validation after")]
curves = curves.assign(choice=curves.metric.str.split().str[-1].astype(int))
figure, axes = plt.subplots(figsize=(8, 3.2))
for name in variants:
    book.sweep(axes, curves[curves.row == name], "-", label=name)
for task in (1, 2):
    axes.axvline(task * curves.choice.max() / 3 + 0.5, color="0.4", linestyle=":")
axes.set(xlabel="epoch", ylabel="validation mAP (%)", ylim=(0, 101))
axes.locator_params("x", integer=True)
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "actions/curves.png")

# %% [markdown]
# ## What pretrained models add
#
# The paper finds the operator with a person detector, and starts from I3D. Our second route does likewise, in two steps:
# DETR in place of the motion box, then frozen ImageNet networks in place of the learnt pathways, inflated in time for flow.
# *Inflating* repeats a 2-D filter along time, so that a network trained on photos can read video.
# The route downloads two models, so it only runs when recording, on KTH under simulated weather, rain first.

# %%
book.source(actions.data.pretrained.Inflated)
routes = {
    "no download": settings.sampling,
    "person detector": replace(settings.sampling, person_detector=PERSON_DETECTOR),
    "person detector and ImageNet": Sampling(side=64, person_detector=PERSON_DETECTOR, imagenet=IMAGENET),
}
trials, data = {}, "kth-weather" if DATA == "drawn" else DATA
for name, sampling in routes.items() if recording else ():
    own = replace(actions.tuned((ISAS, SelectiveReplay), splits, settings), sampling=sampling)
    parts = load(data, sampling, validation=False).ordered("reversed")
    trials[name] = trial = actions.trial((ISAS, SelectiveReplay), parts, own)
    scores = {"mAP": trial.map(), "mAP change": trial.map(minus=trials["no download"])}
    results.add(data, "ISAS", {"order": "reversed", "switch": name}, scores, trial.runs)
results.record()
routed = book.recorded("actions").rename(columns={"switch": "route"}).query("route in @routes")
book.table(
    book.beside(routed, ["route"], "metric"), "Recorded: ISAS by its route to features (%). The last two are pretrained"
)

# %% [markdown]
# ## What we found

# %%
book.say(verdicts.in_words(judged))
effect = judged.set_index("claim").effect
book.say(
    f"SRM as a whole gains {effect['SRM helps']:+.1f} points. Choosing the videos, in place of drawing them at random, "
    f"changes the mAP by {effect.iloc[-1]:+.1f}."
)

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** In the paper's Table 3, is the gain of both modules the sum of their separate gains?
#
# <details><summary>Solution</summary>
#
# Nearly: both together give a little less than the sum. The table has no intervals, so it cannot show that the modules help
# each other.
#
# ```python
# alone = value["+FEFM"] + value["+SRM"] - 2 * value["Baseline"]
# together = value["whole method"] - value["Baseline"]
# book.say(f"Printed: {100 * alone:.2f} points as a sum, and {100 * together:.2f} together.")
# ```
#
# </details>

# %% [markdown]
# **2.** A module may help only because it makes the network larger. Count the weights of the baseline and of ISAS.
#
# <details><summary>Solution</summary>
#
# The further apart the two counts are, the less of FEFM's gain can be put down to its design. To control for that, change the
# baseline's `width` until they match.
#
# ```python
# plain, full = (sum(weights.numel() for weights in kind(3, settings).parameters()) for kind in (Plain, ISAS))
# book.say(f"The baseline has {plain:,} weights, and ISAS {full:,}.")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: the ISAS paper.
# - Carreira and Zisserman, 2017. [*Quo Vadis, Action Recognition? A New Model and the Kinetics Dataset*](https://arxiv.org/abs/1705.07750).
# - Chaudhry et al., 2019. [*On Tiny Episodic Memories in Continual Learning*](https://arxiv.org/abs/1902.10486).
#
# Next: [how much the settings matter](34_actions_sweeps.ipynb).
