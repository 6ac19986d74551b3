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
# # Which parts of 2-SCL matter?
#
# **The claims** (section 4.5): both stages are needed (Table 3), both losses of stage 2 are needed (Table 4), and
# training the two stages together gains almost nothing. The paper never tests its local loss, so we do that too.
#
# A good score does not say which parts earned it. An *ablation* takes one part away and measures what is lost. Each
# variant below is the whole method with one thing changed, scored on the same episodes. Variants that differ only
# in stage 2 share one pre-training through the run store.

# %%
from dataclasses import replace

import matplotlib.pyplot as plt
import pandas as pd

from gridlib import book, fewshot
from gridlib.book import verdicts
from gridlib.book.plans import fewshot as plan
from gridlib.fewshot import Together, TwoSCL
from gridlib.training import profile

# Or "defects-17", "infrared-solar-modules", the path of your own class folders, or a list of these.
DATA = ["drawn", "defects-17"] if book.recording() else "drawn"

datasets = DATA if isinstance(DATA, list) else [DATA]
settings = fewshot.profile_settings()

# %% [markdown]
# ## The variants
#
# | Variant | What is left | The question |
# |---|---|---|
# | no stage 2 | SimCLR with a local loss | are labels needed at all? |
# | no contrastive loss | stage 1, then a prototypical network | does SupCon add anything? |
# | no classification loss | stage 1, then SupCon | must training rehearse the test? |
# | no stage 1 | stage 2 from random weights | does pre-training help? |
# | stages together | all four losses at once | does the order matter? |
# | no stage 1 but as many images | a longer stage 2 | or did stage 1 just add training time? |
# | global loss alone, local loss alone | half of stage 1, then stage 2 | which half does the work? |
# | eq. 2 against own values | the local loss of Ouali et al. | does a true alignment help? |
#
# The last three rows are our own controls: the paper has none of them. A variant that starts stage 2 from another place gets
# its own learning rate from the validation classes. The others keep the whole method's. The `quick` profile runs only the
# variants that share the whole method's stage 1.
#
# In the results, "accuracy change" is the variant minus the whole method. It is below zero when the missing part helped.

# %%
scratch, both_stages = settings.stage_1(epochs=0), settings.pretraining.epochs + settings.finetuning.epochs
variants = {  # name: method, settings, whether it is tuned anew
    "whole method": (TwoSCL, settings, False),
    "no stage 2": (TwoSCL, settings.stage_2(epochs=0), False),
    "no contrastive loss": (TwoSCL, settings.stage_2(contrastive_weight=0, classification_weight=1), False),
    "no classification loss": (TwoSCL, settings.stage_2(contrastive_weight=1, classification_weight=0), False),
    "no stage 1": (TwoSCL, scratch, True),
    "stages together": (Together, settings, True),
    "no stage 1 but as many images": (TwoSCL, scratch.stage_2(epochs=both_stages), True),
    "global loss alone": (TwoSCL, settings.stage_1(global_weight=1, local_weight=0), False),
    "local loss alone": (TwoSCL, settings.stage_1(global_weight=0, local_weight=1), False),
    "eq. 2 against own values": (TwoSCL, settings.stage_1(compare="own"), False),
}
controls = list(variants)[-4:]
if profile() == "quick":
    variants = dict(list(variants.items())[:4])

# %%
results, kept = book.Results("fewshot"), book.Results("fewshot")
for data in datasets:
    splits = fewshot.load_splits(book.data.photos(data), settings.size)
    book.say(f"**{data}**: {fewshot.describe(splits.test, settings)}.")
    whole = replace(settings, rate_factor=fewshot.tuned(TwoSCL, splits, settings.times(0.5)).rate_factor)
    for name, (method, changed, tune) in variants.items():
        factor = (fewshot.tuned(method, splits, changed.times(0.5)) if tune else whole).rate_factor
        for seed in book.seeds(data):
            trial = fewshot.trial(method, splits.base, splits.test, replace(changed, rate_factor=factor), seed)
            control = fewshot.trial(TwoSCL, splits.base, splits.test, whole, seed)
            scores = {"accuracy": trial.outcome.accuracy(), "accuracy change": trial.outcome.minus(control.outcome)}
            for table in [results, kept] if name in ("whole method", *controls) else [results]:
                table.add(data, "2-SCL", settings.facts(name), scores, trial.runs, seed)
kept.record()
book.table(
    book.beside(results.frame, ["switch"], "metric"), "Measured just now: Conv-4, 5-shot (%, with 95% intervals)"
)

# %% [markdown]
# ## Tables 3 and 4, as recorded
#
# That was one split of the classes. The recorded results repeat each of the paper's ablations on new splits, as
# [the comparison](12_fewshot_comparison.ipynb) does. Each small dot is one replicate: the accuracy with that part, less the
# accuracy without it. So here a part that helps lies *right* of zero. The black dot is the mean, with its 95% interval, and
# [the verdicts](90_verdicts.ipynb) explain how the table's last column is decided.

# %%
rows = book.recorded("fewshot", each_seed=True, plan="study").query(f"plan != '' and dataset == '{plan.EVIDENCE}'")
parts = [claim for claim in plan.claims() if "helps" in claim.text]
gains = pd.concat(verdicts.paired(claim, rows).assign(claim=claim.text) for claim in parts)
figure, axes = plt.subplots(figsize=(10, 3))
if len(gains):
    book.replicates(axes, gains, "claim", "gain in accuracy (points)", plan.EVIDENCE)
book.show(figure, "fewshot/ablations.png")
judged = verdicts.verdicts().query("paper == '2-SCL' and claim.str.contains('helps|at once')")
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} (points, with 95% intervals)")

# %% [markdown]
# The printed gains are means over Tables 3 and 4. The paper says that training both stages at once gains "almost" nothing,
# which we read as under two points. That row's effect is two points minus the gain, so it too is above zero if the paper is right.
#
# ## Does stage 2's gain depend on the classes?
#
# The paper can be read in two ways. Stage 2 trains on episodes of the base classes (section 3), or on each test episode's own
# shots (sections 3.3 and 4.5). Below, each dot is one replicate. It sets what stage 2 gains on that replicate's validation
# classes against what *the same network* gains on its test classes.

# %%
readings = gains[gains.claim.str.startswith("Stage 2")].groupby("claim")
figure, grid = plt.subplots(1, 2, figsize=(10, 3.4), sharex=True, sharey=True)
for axes, (claim, own) in zip(grid, readings):
    axes.scatter(own["validation accuracy"], own["accuracy"], color=book.colour_of(plan.EVIDENCE))
    axes.axhline(0, color="0.3", linewidth=1), axes.axvline(0, color="0.3", linewidth=1)
    axes.set(title=claim.replace(" helps,", ""), xlabel="gain on the validation classes (points)")
grid[0].set_ylabel("gain on the test classes (points)")
book.show(figure, "fewshot/stage_2.png")
for claim, own in readings:
    book.say(
        f"{claim.replace(' helps,', '')} changes test accuracy by {own.accuracy.min():+.1f} to {own.accuracy.max():+.1f} "
        f"points, and gains in {(own.accuracy > 0).sum()} of {len(own)} replicates."
    )

# %% [markdown]
# If the gain were a property of the network alone, the dots would lie on a rising line. The further they scatter from one, the
# less one set of classes says about another. That is why no verdict here rests on a single split.
#
# ## Our controls, on one split
#
# These have no verdict, since they were recorded on each set's fixed split alone: with three seeds on Defects-17, and one on the
# drawn photos. *No stage 1 but as many images* separates the worth of pre-training from that of training for longer. The others
# test the local loss, and the two forms of eq. 2 from [the method chapter](11_fewshot_method.ipynb).

# %%
changes = book.recorded("fewshot").query("metric == 'accuracy change' and switch in @controls")
book.table(book.beside(changes, ["switch"], "metric"), "Recorded: Conv-4, 5-shot, against the whole method (points)")

# %% [markdown]
# ## What we found

# %%
now = results.frame.query("metric == 'accuracy change' and switch != 'whole method'")
now = now[now.dataset == str(datasets[0])].set_index("switch").value.sort_values()
book.say(
    f"Just now, on one split of **{datasets[0]}**, the variants changed the accuracy by between {100 * now.iloc[0]:+.1f} "
    f"points (*{now.index[0]}*) and {100 * now.iloc[-1]:+.1f} (*{now.index[-1]}*). The recorded replicates give "
    "[these verdicts](90_verdicts.ipynb)."
)
for verdict, own in judged.groupby("verdict"):
    book.say(f"**{verdict.capitalize()}**, on {plan.EVIDENCE}:\n" + "".join(f"\n- {claim}" for claim in own.claim))

# %% [markdown]
# ## Exercises
#
# **1.** Do ablations add up? The paper's Table 3 removes stage 1, the contrastive loss, and both. Compare the sum of the
# first two losses of accuracy with the third.
#
# <details><summary>Solution</summary>
#
# They need not. If two parts teach some of the same things, or one works only with the other, the worth of a part
# depends on what else is there. An ablation measures it beside all the rest.
#
# ```python
# drops = book.reported("2-scl-table-3").query("shots == '1-shot' and switch != 'whole method'").set_index("switch").value
# singly = drops[["no stage 1", "no contrastive loss"]]
# book.say(f"Printed, at one shot: {singly.sum():.2f} points in sum, and {drops.drop(singly.index).item():.2f} together.")
# ```
#
# </details>

# %% [markdown]
# **2.** Write an ablation of your own: train with no colour changes in the views. Before you run it, think of a fault for
# which that should help, and one for which it should hurt.
#
# <details><summary>Solution</summary>
#
# Colour changes teach the network to ignore colour. That is bad for a fault that *is* a colour, such as spent silica gel,
# and good for one that is a shape in any light. This trains both stages anew.
#
# ```python
# true_colours = replace(whole, augmentation=replace(whole.augmentation, jitter=0, grey=0))
# without, usual = (fewshot.trial(TwoSCL, splits.base, splits.test, one).outcome for one in (true_colours, whole))
# book.say(f"In points, leaving the colours alone changes the accuracy by {without.minus(usual)}.")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Substation Abnormal Scene Recognition Based on Two-Stage Contrastive Learning*: the 2-SCL paper.
# - Chen, Kornblith, Norouzi and Hinton (2020).
#   [A Simple Framework for Contrastive Learning of Visual Representations](https://arxiv.org/abs/2002.05709).
# - Khosla et al. (2020).
#   [Supervised Contrastive Learning](https://arxiv.org/abs/2004.11362).
# - Snell, Swersky and Zemel (2017).
#   [Prototypical Networks for Few-shot Learning](https://arxiv.org/abs/1703.05175).
# - Ouali et al. (2020).
#   [Spatial Contrastive Learning for Few-Shot Classification](https://arxiv.org/abs/2012.13831).
#
# **Next:** [how sensitive is 2-SCL to its settings?](14_fewshot_sweeps.ipynb)
