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
# # Which parts of CAG-Net matter?
#
# **The claims** (section 5.2): the ELGCA encoder, the change gate (CAGM) and the detail fusion (DFFM) each help, the gate
# helps most, and together they help more than apart.
#
# An *ablation* tests such a claim by swapping one part for a plain one and training again. The part's *gain* is the score
# with it minus the score without. That is fair only if the model without it is healthy: anything that helps a crippled network
# to train at all looks like a great invention. So every row here must first pass
# [the same check](22_change_comparison.ipynb) as the baselines.

# %%
from dataclasses import replace

import pandas as pd

from gridlib import book, change
from gridlib.book import verdicts
from gridlib.book.plans import change as plan
from gridlib.change.baselines import ablations

DATA = "drawn"  # or "deeppcb", "deeppcb-field", or the path of your own locations

settings, results = change.profile_settings(), book.Results("change")
splits = change.load_splits(book.data.pairs(DATA), settings.size)

# %% [markdown]
# ## The variants
#
# Table 3 swaps each part for a plain one. Its baseline is Faster R-CNN-d, whose decoder sees only *differences*, while the
# gate and the fusion also pass on the inspection's own features. So a gain could come from that extra input, and not from
# attention. Our first control gives the plain decoder both, through one 1x1 convolution.
#
# A gain belongs to a part *in its company*. By the printed numbers, the gate adds 80.46 − 78.54 = 1.92 points under the plain
# decoder, and 81.76 − 79.37 = 2.39 beside DFFM. So each claim names both of its ends.
#
# The other two controls mend what looks like slips in eq. 3 and eq. 6: see [the method chapter](21_change_method.ipynb).

# %%
book.source(ablations.DifferenceAndInspection, ablations.Ablated.features)
printed = book.reported("cag-net-table-3")
variants = {
    row.row: (change.Ablated, {"encoder": row.encoder, "change": row.change, "decoder": row.decoder})
    for row in printed.itertuples()
}
variants |= {"Baseline": (change.BASELINES["Faster R-CNN"], {}), "whole method": (change.CAGNet, {})}
variants |= {name: (change.Ablated, changes) for name, changes in plan.CONTROLS.items()}

# %% [markdown]
# Here we train the table's two ends. Put any other names from `variants` in the list.

# %%
trials = {}
for name in ["Baseline", "whole method"]:
    method, changes = variants[name]
    trials[name] = trial = change.trial(method, splits, replace(settings, **changes))
    scores = {"mAP": trial.map(), "gain on the Baseline": trial.map(minus=trials["Baseline"])}
    results.add(DATA, "CAG-Net", {"switch": name}, scores, trial.runs)
book.table(book.beside(results.frame, ["variant"], "metric"), "Measured just now (%, with 95% intervals)")

# %% [markdown]
# ## Table 3, as recorded
#
# These are the replicates of [the comparison](22_change_comparison.ipynb). Every row but the Baseline has CAG-Net's learning
# rate. Each names its encoder, what joins the two photos, and its decoder. The first table is the check.

# %%
size, rows = plan.PLANS["study"], book.recorded("change", each_seed=True, plan="study").query("plan != ''")
pooled = book.recorded("change", plan="study").query("plan != '' and switch == ''")
pooled = pooled.assign(row=pooled.method.replace({plan.FASTER: "Baseline", "CAG-Net": "whole method"}))
pooled = pd.concat(pooled[pooled.row == name] for name in variants)
checks = 100 * pooled.query("metric == 'validation mAP'").pivot_table("value", "row", "dataset", sort=False)
book.table(checks.rename_axis(index=None, columns=None), "Recorded: validation mAP (%). The bars are 85 and 60")
book.say("; ".join(why for name, why in plan.unfit(rows).items() if name in set(pooled.method)) or "Every row passes.")
parts = printed.set_index("row")[["encoder", "change", "decoder"]].agg(", ".join, axis=1)
table = book.beside(pooled.query("metric == 'mAP'"), ["row"], "metric", printed).rename_axis(None)
book.table(
    table.rename(index=lambda row: f"{row}: {parts[row]}" if row in parts else row), "Table 3 and our controls (%)"
)

# %% [markdown]
# ## Figure 8: what each part adds
#
# Each small dot is one replicate's gain, the black dot is their mean with its 95% interval, and the triangle is the printed
# gain. The paper's step from Improvement3 to Improvement4 changes two things at once, so it is not drawn. We also ask four
# questions of our own. They are judged by the same rule, against one point, but apart from the paper's claims.

# %%
steps = [claim for claim in plan.claims() if "ELGCA" in claim.text or "helps" in claim.text]
figure = verdicts.dots(steps + plan.questions(), rows, plan.EVIDENCE, "gain in mAP (points)")
book.show(figure, "change/ablations.png")
judged = verdicts.verdicts().merge(pd.Series([claim.text for claim in steps], name="claim"))
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} (points, with 95% intervals)")
ours = verdicts.judged(plan.questions(), rows, plan.EVIDENCE, size.replicates)
book.table(verdicts.summary(ours).drop(columns="printed"), "Our questions (points)")

# %% [markdown]
# ## The best variant
#
# Picking the row with the best test score would flatter it. So we pick by the validation pairs, and only then read its gain over
# the printed design on the test pairs.

# %%
best = checks[plan.EVIDENCE].drop("Baseline").idxmax()
name = pooled.set_index("row").method.drop_duplicates()[best]
lead = plan.Claim(best, float("nan"), {"method": name, "switch": ""}, {"method": "CAG-Net", "switch": ""})
gain = verdicts.judged([lead], rows, plan.EVIDENCE, size.replicates).iloc[0]
book.say(
    "The best variant is the printed design itself."
    if best == "whole method"
    else f"The best variant is **{best}**{f' ({parts[best]})' if best in parts else ''}. Its gain over the printed design is "
    f"{gain.effect:+.1f} points, with an interval of {gain.low:+.1f} to {gain.high:+.1f}."
)

# %% [markdown]
# ## What we found

# %%
book.say(verdicts.in_words(judged))
score = 100 * pooled.query("metric == 'mAP'").set_index("row").value
book.say(
    f"**Mind the company.** The gate's and the fusion's gains are measured on the ELGCA encoder, which alone scores "
    f"{score['Improvement1']:.1f}. On the ResNet, the two together take the mAP from {score['Baseline']:.1f} to "
    f"{score['Improvement4']:.1f}."
)
extra, attention = (row for _, row in ours[:2].iterrows())
book.say(
    f"**Is it the attention, or the extra input?** Passing on the inspection's features with no gate changes the mAP by "
    f"{extra.effect:+.1f} points ({extra.low:+.1f} to {extra.high:+.1f}). Putting the gate in their place changes it by a "
    f"further {attention.effect:+.1f} ({attention.low:+.1f} to {attention.high:+.1f})."
)

# %% [markdown]
# ## Exercises
#
# **1.** By the printed Table 3, do the gate and the fusion help more together than apart? By how much?
#
# <details><summary>Solution</summary>
#
# From Improvement1, take the gain of both, less the gain of each alone. It is under half a point, from four single runs, so
# a second seed could well change its sign.
#
# ```python
# table_3 = printed.set_index("row").value
# gate, fusion, both = table_3[["Improvement2", "Improvement3", "whole method"]] - table_3["Improvement1"]
# assert round(both - gate - fusion, 2) == 0.47
# ```
#
# </details>

# %% [markdown]
# **2.** See an ablation mislead. Take out [our norm after each embedding](21_change_method.ipynb), and measure the gate's gain
# again. What do you expect?
#
# <details><summary>Solution</summary>
#
# The gate has BatchNorm and ReLUs of its own, so it makes up for some of what the encoder lacks. Expect a lower score for both
# rows. Any gain that appears then belongs to the broken encoder, and not to attention. This trains two detectors.
#
# ```python
# bare = replace(settings, embedding_norm=False)
# gated, plain = (
#     change.trial(change.Ablated, splits.on_validation(), replace(bare, **variants[row][1]))
#     for row in ("Improvement2", "Improvement1")
# )
# book.say(f"With no norm, the gate gains {gated.map(minus=plain)} points.")
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *CAG-Net: A Novel Change Attention Guided Network for Substation Defect Detection*: the paper of this part.
# - Noman, Fiaz, Cholakkal, Khan and Khan (2024). [ELGC-Net: Efficient Local-Global Context Aggregation for Remote Sensing Change Detection](https://arxiv.org/abs/2403.17909).
# - He, Girshick and Dollár (2019). [Rethinking ImageNet Pre-training](https://arxiv.org/abs/1811.08883).
#
# Next: [anchors, data, steps and alignment](24_change_sweeps.ipynb).
