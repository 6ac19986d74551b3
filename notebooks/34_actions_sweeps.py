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
# # How much do the settings of ISAS matter?
#
# **The claim** (Figure 6): performance peaks at a threshold of τ = 0.55 and a replay weight of δ = 0.6, and falls clearly on
# either side. We also vary the memory's size, which the paper does not.
#
# A *sweep* changes one setting and holds the rest. Each of these three trades one thing for another.
#
# | Setting | Too low | Too high |
# |---|---|---|
# | threshold τ | any new video may push a stored one out | no new video enters the memory |
# | replay weight δ | only distillation guards the old tasks | a few stored videos outweigh the new task |
# | the memory's size | an old task may have no video left | more to store, until all is kept |

# %%
from dataclasses import replace

import matplotlib.pyplot as plt

from gridlib import actions, book
from gridlib.book import verdicts
from gridlib.book.plans import actions as plan

DATA = "drawn"  # or "kth", "kth-weather", or the path of your own videos with their labels.csv

settings, results, method = actions.profile_settings(), book.Results("actions"), actions.METHODS["ISAS"]
splits = actions.load_splits(book.data.videos(DATA), settings.sampling, book.data.overlay(DATA))
control = actions.trial(method, splits, settings)

# %% [markdown]
# ## What the threshold can do at all
#
# Eq. 18 admits a new video if its score is above τ, and the lowest scores then leave a full memory. So τ only matters when
# it shuts out a video that would have displaced a stored one. Here is the last contest for the memory.

# %%
ranking = control.model.strategy.ranking.sort_values("score", ascending=False).reset_index()
figure, axes = plt.subplots(figsize=(8, 2.8))
for stored, rows in ranking.groupby("was stored"):
    axes.bar(rows.index + 1, rows.score, label="already stored" if stored else "new")
axes.axhline(settings.threshold, color="0.2", linestyle="--", label="τ")
axes.set(xlabel="videos, by rank", ylabel="score, eq. 17")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "actions/contest.png")

# %% [markdown]
# Only a new video whose bar ends below the dashed line, and which stands to the left of a stored one, can be affected by τ.
#
# ## A sweep
#
# Tasks run in the paper's order. Put any other setting and values in `sweeps`. These are test scores, to be read and not to be
# chosen from.

# %%
sweeps = {"replay_weight": [0, 0.6]}
for setting, values in sweeps.items():
    for value in values:
        trial = actions.trial(method, splits, replace(settings, **{setting: value}))
        scores = {"mAP": trial.map(), "mAP change": trial.map(minus=control)}
        results.add(DATA, "ISAS", {"order": "forward", "switch": setting, "choice": value}, scores, trial.runs)
book.table(book.beside(results.frame, ["variant"], "metric"), "Measured just now (%, with 95% intervals over subjects)")

# %% [markdown]
# ## Figure 6, as recorded
#
# The [replicates](32_actions_comparison.ipynb) of the thermal set take the other values in turn. Each dot is one replicate's
# change from ISAS with its usual value, at the dotted line. If the printed values were a peak, the dots of the first two panels
# would lie below zero on both sides of that line.

# %%
rows = book.recorded("actions", each_seed=True, plan="study").query(
    "plan != '' and method == 'ISAS' and metric == 'mAP'"
)
usual = rows[rows.switch == ""].set_index("seed").value
swept = rows[rows.choice != ""].astype({"choice": float})
swept = swept.assign(change=100 * (swept.value - swept.seed.map(usual)))
labels = {
    "threshold": "threshold τ",
    "replay_weight": "replay weight δ",
    "memory_share": "share of videos in the memory",
}
figure, grid = plt.subplots(1, 3, figsize=(10, 3), sharey=True)
for axes, (setting, label) in zip(grid, labels.items()):
    own, by_chance = (swept[swept.switch == name] for name in (setting, f"random {setting}"))
    axes.plot(own.choice, own.change, "o", color="C1", alpha=0.7, label="SRM's choice")
    axes.plot(by_chance.choice, by_chance.change, "x", color="C0", label="a random one")
    axes.axvline(getattr(plan.PLANS["study"].settings, setting), color="0.4", linestyle=":")
    axes.axhline(0, color="0.3", linewidth=1)
    axes.set(xlabel=label)
grid[0].set(ylabel="change in mAP (points)")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "actions/sweeps.png")
judged = verdicts.verdicts().query("claim.str.match('A threshold|A replay weight')")
book.table(verdicts.summary(judged).drop(columns="printed"), f"The verdicts, on {plan.EVIDENCE} (points)")

# %% [markdown]
# ## What we found

# %%
book.say(verdicts.in_words(judged))
for setting, own in swept[swept.switch.isin(list(labels))].groupby("switch"):
    listed = ", ".join(f"{mean:+.1f} at {choice:g}" for choice, mean in own.groupby("choice").change.mean().items())
    book.say(f"By {labels[setting]}, the mean change in points is {listed}.")

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Without training, count how many different memories the last contest can give, as τ goes from 0 to 1 in hundredths.
#
# <details><summary>Solution</summary>
#
# At most one more than the memory has places: as τ rises, newcomers drop out one at a time. So the score is a staircase in τ,
# and cannot be a smooth peak in a single run.
#
# ```python
# import torch
#
# from gridlib.actions.isas import srm
#
# scores, was_stored = torch.tensor(ranking.score.to_numpy()), torch.tensor(ranking["was stored"].to_numpy())
# places = control.model.strategy.capacity
# memories = {frozenset(srm.select(scores, was_stored, step / 100, places)) for step in range(101)}
# assert len(memories) <= places + 1
# ```
#
# </details>

# %% [markdown]
# **2.** Is ISAS with δ = 0 the same as fine-tuning? Check which losses the last task of that run had.
#
# <details><summary>Solution</summary>
#
# No. Replay counts for nothing, but distillation still holds the network to its old answers.
#
# ```python
# without = actions.trial(method, splits, replace(settings, replay_weight=0))
# losses = without.runs[-1].history
# assert "distillation" in losses and losses["replay"].max() == 0
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: the ISAS paper.
# - Chaudhry et al., 2019. [*On Tiny Episodic Memories in Continual Learning*](https://arxiv.org/abs/1902.10486).
# - Li and Hoiem, 2016. [*Learning without Forgetting*](https://arxiv.org/abs/1606.09282).
#
# Next: [seeing what ISAS does](35_actions_seeing.ipynb).
