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
# # Verdicts: which claims held?
#
# The three papers used private data, so their readers cannot check them. This chapter trains nothing: it takes the recorded
# replicates, and judges each claim by one rule.

# %%
import numpy as np
import pandas as pd

from gridlib import book
from gridlib.book import verdicts
from gridlib.book.plans import actions, change
from gridlib.book.plans import fewshot as plan
from gridlib.book.results import plan_file, recorded_book
from gridlib.metrics import verdicts as rule

everything = verdicts.verdicts()
tally = pd.crosstab(everything.paper, everything.verdict).reindex(columns=rule.VERDICTS, fill_value=0)
book.table(tally.rename_axis(index=None, columns=None), f"The verdicts on {len(everything)} claims")

decided = everything[everything.verdict != rule.UNRESOLVED]
first = decided.assign(costs=decided.replicates == 1).sort_values(["costs", "printed"], ascending=[True, False])[:10]
lines = [
    f"\n1. *{row.claim}* ({row.paper}): **{row.verdict}**. We measure {row.effect:+.1f}{'%' if row.costs else ' points'}"
    + (
        f"; the paper prints {row.printed:+.1f}{'%' * row.costs}."
        if pd.notna(row.printed)
        else "; the paper prints no figure."
    )
    for row in first.itertuples()
]
book.say("**The findings that matter most**, by the size of the printed effect:\n" + "".join(lines))

# %% [markdown]
# ## What stand-in data can show
#
# A paper that proposes a method claims more than a score on its own photos: it says that a design works. Other data of the
# same kind can test that. But our data is steel, circuit boards and people under a thermal sensor, and our models are slim, briefly trained
# and start from scratch. So **holds** means that the effect carries over to another setting. **Reversed** means that it does
# not carry over to this one, and not that the paper's own table is wrong. Compare signs and sizes of effects, never scores.
#
# ## The rule
#
# A claim is written as an *effect* that the paper says is above zero, such as a method's lead over a baseline. The data, the
# budget and this rule were fixed before the runs. What changed after that is listed at the end of this chapter.
#
# A **replicate** draws everything anew: the seed, and the split of the classes, the training pairs, or the people and tasks. Both sides of a claim
# share the replicate, so its effect is a paired difference. The replicates are independent draws from one data set, so Student's
# t applies to their mean. A verdict is about that data set, at that budget.
#
# | Verdict | The effect is |
# |---|---|
# | **holds** | above zero |
# | **reversed** | below zero |
# | **smaller than printed** | possibly zero, and below the printed effect (one point, where the paper prints none) |
# | **unresolved** | possibly zero, and possibly as printed; or it changes with the budget |
#
# - Test many claims at 5% each, and some pass by luck. So the p-values of each paper are adjusted together, by Benjamini and
#   Hochberg's rule, which holds the expected share of false verdicts to 5%. An interval can thus miss zero and still not decide.
# - *Smaller than printed* is a one-sided test of its own. It is counted apart, since the printed effect is from other data.
# - A short run may favour whatever learns fast. So each effect is also measured on validation data, at the full budget and at half
#   the steps. The verdict is withheld if the two differ significantly, and one more such change could overturn it.
#
# ## One claim, from replicates to verdict

# %%
rows = book.recorded("fewshot", each_seed=True, plan="study").query("plan != ''")
(claim,) = [claim for claim in plan.claims() if claim.text == "2-SCL beats ProtoNet"]
evidence = rows[rows.dataset == plan.EVIDENCE]
raw = evidence.query("metric == 'accuracy' and switch == '' and method in ('2-SCL', 'ProtoNet')")
raw = raw.assign(text=book.results.as_text(raw)).pivot(
    index=["seed", "backbone", "shots"], columns="method", values="text"
)
effects = verdicts.paired(claim, evidence)
raw = raw.dropna().assign(difference=effects.accuracy.to_numpy()).rename_axis(["replicate", None, None])
book.table(
    raw.rename_axis(columns=None), f"Recorded on {plan.EVIDENCE}: accuracy (%), with 95% intervals over episodes"
)

# %%
row, count = everything.set_index("claim").loc[claim.text], len(effects)
mean, spread = effects.accuracy.mean(), effects.accuracy.std()
book.say(f"""The claim is that *{claim.text}*, by a printed {claim.printed:.1f} points.

1. The {count} differences have a mean of {mean:+.1f} and a standard deviation of {spread:.1f}. That spread holds the luck of the classes, the
   tuning, the training and the episodes.
2. The mean's standard error is {spread:.1f} / √{count} = {spread / count**0.5:.2f}, so its 95% interval is {row.low:+.1f} to {row.high:+.1f}.
3. Against zero, the adjusted p is {row.p:.2g}. Against the printed effect, it is {row["p smaller"]:.2g}.
4. On the validation classes the effect is {effects["validation accuracy"].mean():+.1f}, and {effects.iloc[:, 2].mean():+.1f} at half the steps (p = {row["p budget"]:.2g}).

The verdict: **{row.verdict}**.""")

# %% [markdown]
# ## Does the rule work?
#
# The library's tests simulate it, and check its coverage and its share of false verdicts. On the real runs we also planted two
# claims whose truth we know. The first is false, and must neither hold nor be reversed. The second is true, and should hold.

# %%
size = plan.PLANS["study"]
checks = verdicts.judged(plan.checks(), rows, plan.EVIDENCE, size.replicates)
book.table(verdicts.summary(checks).drop(columns="printed"), f"Two planted claims on {plan.EVIDENCE} (points)")

# %% [markdown]
# ## 2-SCL
#
# Effects are in points of 5-way accuracy, from [the comparison](12_fewshot_comparison.ipynb),
# [the ablations](13_fewshot_ablations.ipynb) and [the sweeps](14_fewshot_sweeps.ipynb). Each is the mean over the backbones
# and shots for which the paper prints it; the replicates take those cases in turn. Our ResNet-12 is narrow.

# %%
images = size.settings.baseline_epochs * size.settings.photos_an_epoch
book.say(
    f"**The budget:** {size.replicates} replicates on {plan.EVIDENCE}, at {size.settings.size} px, with {images:,} images "
    f"through each method's backbone. The paper's schedule has {plan.PLANS['paper'].settings.baseline_epochs * 2000:,}."
)
own = everything[everything.paper == "2-SCL"]
book.show(verdicts.forest(own), "verdicts/fewshot.png")
book.table(verdicts.summary(own), "2-SCL: printed and recorded effects (points, with 95% intervals)")

# %% [markdown]
# Where stage 2 did not help on the validation classes, tuning gave it a very low rate, and changing its losses can then do little.
#
# A claim with no triangle has no printed number: the paper states it in words. The comparison with the baselines is repeated on
# thermal photos of solar modules. They are real power equipment, but their twelve classes leave only four to train on.

# %%
rivals = [claim for claim in plan.claims() if claim.text.startswith("2-SCL beats")]
again = verdicts.judged(rivals, rows, plan.REPEAT, size.repeats)
book.table(
    verdicts.summary(again), f"The repeat on {plan.REPEAT}: {again.replicates.min()} of {size.repeats} replicates"
)

# %% [markdown]
# ## CAG-Net
#
# Effects are in points of mAP at IoU 0.5, from [the comparison](22_change_comparison.ipynb) and
# [the ablations](23_change_ablations.ipynb); the last is in points of [heat inside the true boxes](25_change_seeing.ipynb). Every
# detector starts from scratch, where the paper's are pretrained, and all are trained by Muon, an optimiser that needs far fewer
# steps than the paper's AdamW. The score at half the steps is that of the same run, halfway through. The claim on heat has none.

# %%
size, on_boards = change.PLANS["study"], everything.dataset == change.EVIDENCE
book.say(
    f"**The budget:** {size.replicates} replicates on {change.EVIDENCE}, each of {size.settings.schedule.steps} steps of "
    f"{size.settings.batch_size} crops, and scored on {size.test_locations} locations."
)
book.show(verdicts.forest(everything[on_boards]), "verdicts/change.png")
book.table(
    verdicts.summary(everything[on_boards]), "CAG-Net: printed and recorded effects (points, with 95% intervals)"
)

# %% [markdown]
# CAG-Net's claims on cost need no training, and are measured at the paper's own sizes. Counts are exact. Speeds are one timing on
# a CPU, where the paper's are from a GPU. The paper gives no widths outside its encoder, and a wider
# [reading](21_change_method.ipynb#The-encoder-(section-3.1.1)) than ours would need more operations. The claim on parameters
# holds by the paper's own count too, but the size of our lead comes from our narrower reading.

# %%
costs = everything[(everything.paper == "CAG-Net") & ~on_boards]
book.table(verdicts.summary(costs), "CAG-Net's Table 4: by how much (%)")

# %% [markdown]
# ## ISAS
#
# Effects are in points of mAP over tIoU 0.3 to 0.7, from [the comparison](32_actions_comparison.ipynb),
# [the ablations](33_actions_ablations.ipynb) and [the sweeps](34_actions_sweeps.ipynb). The tasks are layouts of a room, and not
# kinds of weather. The claims "on one task" are those of [Table 4](36_actions_thumos.ipynb), with the same videos standing in for
# THUMOS-14. Here too, every network is trained by Muon.

# %%
size, own = actions.PLANS["study"], everything[everything.paper == "ISAS"]
steps = size.settings.steps_an_epoch * size.settings.schedule.epochs
book.say(
    f"**The budget:** {size.replicates} replicates on {actions.EVIDENCE}, with {steps} steps of "
    f"{size.settings.batch_size} windows for each of three tasks."
)
book.show(verdicts.forest(own), "verdicts/actions.png")
book.table(verdicts.summary(own), "ISAS: printed and recorded effects (points, with 95% intervals)")

# %% [markdown]
# ## Why the rest is unresolved

# %%
open_claims = everything[everything.verdict == rule.UNRESOLVED]
for (paper, reason), own in open_claims.groupby(["paper", "reason"], sort=False):
    book.say(f"**{paper}: {reason}.**\n" + "".join(f"\n- {claim}" for claim in own.claim))

# %% [markdown]
# ## Your own replicates
#
# `gridlib record large` runs more replicates of larger models, and `gridlib record paper` the paper's sizes. Both want a GPU. Each
# is a plan of its own, which is judged apart and shown here beside ours.

# %%
others = [
    name for name in plan.PLANS if name != "study" and plan_file(recorded_book(), "fewshot", name).parent.exists()
]
if others:
    tables = {name: verdicts.summary(verdicts.verdicts(name)) for name in ["study", *others]}
    book.table(pd.concat(tables, axis=1).drop(columns="printed", level=1), "The verdicts, by plan (points)")
else:
    book.say("This copy of the book holds no other plan.")

# %% [markdown]
# To take a table with you, give it a file: `book.table(everything, "Verdicts", file="verdicts.tex")`, or `.csv`.
#
# ## Errata
#
# These need no experiment. *Improvement1* to *4* are the rows of CAG-Net's [Table 3](23_change_ablations.ipynb).
# Each is worked out below from the papers' printed tables, beside what the text says.

# %%
scl_table = {number: book.reported(f"2-scl-table-{number}") for number in (1, 2, 3, 4, 5)}
cag_table = {number: book.reported(f"cag-net-table-{number}") for number in (2, 3, 4)}
isas_table = {number: book.reported(f"isas-table-{number}") for number in (2, 3, 4)}
accuracy = pd.concat([scl_table[1], scl_table[2]]).query("metric == 'accuracy'")
accuracy = accuracy.pivot_table("value", ["backbone", "shots"], "method")

# %%
own, best_other = accuracy["2-SCL"], accuracy.drop(columns="2-SCL").max(axis=1)
lead, case = own - best_other, ("ResNet-12", "1-shot")
half = scl_table[2].query("metric == 'accuracy' and shots == '1-shot'").set_index("method").half_width
at_stated = scl_table[5].query("beta1 == 0.2").set_index(["backbone", "shots"]).value["ResNet-12"]
ahead = accuracy.loc["ResNet-12"].drop(columns="2-SCL").gt(at_stated, axis=0).all()
third, fourth = (scl_table[n].set_index(["switch", "shots", *["backbone"] * (n == 4)]).value for n in (3, 4))
in_third = third["whole method", "1-shot"] + third["no contrastive loss", "1-shot"]
drops = (fourth["whole method"] - fourth).xs("Conv-4", level="backbone").groupby("switch").mean()
rebound = scl_table[5].query("backbone == 'Conv-4'").groupby("beta1").value.mean().diff()[0.8]
cells = pd.concat([scl_table[1], scl_table[2]]).pivot_table("value", ["backbone", "method", "shots"], "metric")
named = [
    "blurred dial",
    "broken dial",
    "broken insulator",
    "oil",
    "cabinet door",
    "nest",
    "cover plate",
    "reading",
    "gel",
]
further = ["broken dial", "gel", "broken insulator", "cabinet door", "suspended object", "no helmet"]

# %%
book.say(f"""**2-SCL**

- The text gives Conv-4 a 5-shot lead of 1.21. Table 1 gives {lead["Conv-4", "5-shot"]:.2f}.
- ResNet-12's 1-shot lead of {lead[case]:.2f} lies inside its own interval of ± {np.hypot(half["2-SCL"], half["R2D2"]):.2f}.
- Section 4.2 sets β₁ to 0.2, and section 4.6 to 0.4. At 0.2, Table 5's ResNet-12 loses to {" and ".join(ahead.index[ahead])}.
- Results are said to fall as β₁ rises past 0.4. With Conv-4 they rise again from 0.6 to 0.8, by {rebound:.2f} on average.
- One result, ResNet-12 at one shot, is {own[case]:.2f} in Table 2 and {third["whole method", "1-shot"]:.2f} in Tables 3 to 5.
- Without the contrastive loss it is {in_third:.2f} in Table 3 and {fourth["no contrastive loss", "1-shot", "ResNet-12"]:.2f} in Table 4.
- The text has Conv-4 lose about 10 points with the contrastive loss alone. Table 4 has it lose
  {drops["no classification loss"]:.1f} so, and {drops["no contrastive loss"]:.1f} *without* that loss: the text swaps the rows.
- The metrics are defined for normal against abnormal, but the tables are 5-way and the data has no normal class. On
  balanced 5-way episodes accuracy equals macro recall, yet it is higher in {(cells.accuracy > cells.recall).sum()} of {len(cells)} cells.
- Of the {len(named + further)} classes that section 4.1 names, {len({*named, *further})} are distinct, as we read them.
""")

# %%
class_mean = cag_table[2].query("metric.str.startswith('AP ')").groupby("method").value.mean()
stated = cag_table[2].query("metric == 'mAP'").set_index("method").value
worst = (class_mean - stated).abs().idxmax()
parts = cag_table[3].set_index("row")[["encoder", "change", "decoder"]].rename(columns={"change": "gate"})
switched = parts.columns[parts.loc["Improvement3"] != parts.loc["Improvement4"]]
detr = cag_table[4].query("method == 'RT-DETR-d'").set_index("metric").value
book.say(f"""**CAG-Net**

- The class APs of {worst} average {class_mean[worst]:.2f}, and its mAP is printed as {stated[worst]:.2f}.
- The step from Improvement3 to Improvement4 is credited to the gate, but swaps {len(switched)} modules: the {" and the ".join(switched)}.
- RT-DETR-d has {detr["million parameters"]} million parameters, which is size X (67 million in PaddleDetection's table). Its
  {detr["GFLOPs"]} GFLOPs for two photos are {detr["GFLOPs"] / 234:.0%} of that table's 234 for one.
- There is no validation set and no repeated run, and Table 3's single steps are as small as {cag_table[3].value.diff()[1]:.2f} points.
""")

# %%
by_scenario = isas_table[3].query("scenario != 'all'").groupby("row").value
gap, sunny = by_scenario.max() - by_scenario.min(), isas_table[2].query("scenario == 'sunny'")
sunny, thumos = sunny.pivot_table("value", "method", "metric"), isas_table[4].pivot_table("value", "method", "metric")
grounding, three = sunny["AP grounding rod"], thumos.filter(like="mAP at").mean(axis=1)
tridet = np.mean([83.6, 72.9, 47.4])  # Shi et al. (2023), at the same three thresholds
book.say(f"""**ISAS**

- Its "forgetting rate" is the best scenario minus the worst. By that measure the ablation without granularity-aware aggregation
  ({gap["no granularity"]:.2f}) beats the whole method ({gap["whole method"]:.2f}), and a model that learns nothing beats both.
- Table 4 averages three thresholds where five are usual, and leaves out TriDet, which on those three scores {tridet:.2f} to
  ISAS's {three["ISAS"]:.2f}.
- The text has SVFormer ahead on grounding. Table 2 has it at {grounding["SVFormer"]:.2f} and ISAS at {grounding["ISAS"]:.2f}.
- The abstract's "accuracy" of {sunny.mAP["ISAS"]:.2f} is Table 2's sunny mAP.
- Table 2 names no tIoU, and two of its baselines cannot localise. So we report window AP beside segment mAP.
""")

# %% [markdown]
# ## Exercises
#
# **1.** Judge the worked claim on its first three replicates alone. How much wider is the interval?
#
# <details><summary>Solution</summary>
#
# The standard error grows as one over the root of the count, and Student's t adds to that: for three values it is 4.3, where
# for many it is 2. This is why three seeds seldom decide anything.
#
# ```python
# few = effects.accuracy.to_numpy()[:3]
# alone = rule.judge({"three": rule.Evidence(few, claim.printed, 3, np.zeros(3))}).iloc[0]
# book.say(f"With three replicates, the interval is {alone.low:+.1f} to {alone.high:+.1f}.")
# ```
#
# </details>
#
# **2.** Make up a paper with 100 claims and no true effect. How many intervals miss zero, and how many verdicts say so?
#
# <details><summary>Solution</summary>
#
# About five intervals miss zero by luck. After the adjustment, usually no claim holds or is reversed.
#
# ```python
# noise = np.random.default_rng(0).normal(size=(100, 8))
# made_up = rule.judge({number: rule.Evidence(one, 1, 8, one[::-1] - one) for number, one in enumerate(noise)})
# missed, signed = (made_up.low * made_up.high > 0).sum(), made_up.verdict.isin(["holds", "reversed"]).sum()
# assert signed < missed
# ```
#
# </details>
#
# ## What changed after the plans were fixed
#
# - **2-SCL, before any test score was read.** The number of replicates was cut to save time, and RelationNet got better starting
#   weights and was run again.
# - **The rule, after 2-SCL's scores were read.** It first withheld every verdict whose effect changed with the budget. That
#   withheld the planted handicap too, which only grows with training, so we added "and could overturn it". Of 2-SCL's verdicts
#   this changes one: that on the contrastive loss, from unresolved to smaller than printed. The other two papers' runs came later.
# - **CAG-Net and ISAS, before any test score was read.** CAG-Net failed its check under AdamW. So both plans moved to Muon. The
#   detectors' tuning then broke a tie towards a rate that cost CAG-Net five points on the validation pairs, so a higher rate now
#   has to win by two. After each change, the runs started again.
#
# ## Where we depart from the printed equations
#
# Each departure stands beside its equation, with its reason.
#
# | Paper | Equations | What differs |
# |---|---|---|
# | 2-SCL | [1](11_fewshot_method.ipynb#The-global-loss-(eq.-1)) | means for sums |
# | | [2, 3](11_fewshot_method.ipynb#The-local-loss-(eq.-2-and-3)) | whose values are aligned; the positive pair |
# | | [5 to 7](11_fewshot_method.ipynb#Stage-2-(eq.-5-to-7)) | self-pairs; the missing label; β₁ and τ |
# | CAG-Net | [the encoder](21_change_method.ipynb#The-encoder-(section-3.1.1)) | widths; no pretrained weights; a norm after each embedding |
# | | [1 to 3](21_change_method.ipynb#The-change-gate,-CAGM-(eq.-1-to-3)) | our dilations; a switch for the gate's ReLU |
# | | [6](21_change_method.ipynb#The-pyramid-(eq.-6)-and-the-head-(section-3.3)) | a switch to accumulate |
# | ISAS | [1 to 3](31_actions_method.ipynb#Four-pathways-(eq.-1-to-3)) | the operator's box; no I3D |
# | | [4 to 7](31_actions_method.ipynb#FEFM:-masking-and-four-scales-(eq.-4-to-7)) | the mask's probability; strides |
# | | [10](31_actions_method.ipynb#FEFM:-joining-the-scales-(eq.-8-to-11)) | products of unlike shapes |
# | | [12, 13, 20](31_actions_method.ipynb#The-heads-and-their-losses-(eq.-12,-13-and-20)) | many segments a video; a trained confidence |
# | | [14 to 18](31_actions_method.ipynb#SRM:-what-to-remember-(eq.-14-to-18)) | stale embeddings; spare room; the memory's size |
# | | [22](31_actions_method.ipynb#Distillation-and-replay-(eq.-19,-21-and-22)) | a mean for a sum, with localisation |
