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
# # ISAS against its baselines, and the ones it left out
#
# **The claim** (section 3.3): after learning three kinds of weather in turn, ISAS beats TS-CNN, EWC, TriDet and SVFormer in
# each, and forgets least.
#
# None of those four replays old videos, so the paper cannot say whether its *selective* replay is better than any replay.
# We add plain fine-tuning, joint training as the upper bound, random replay (ER) and DER++.
#
# We first train three of them here. Then we turn to the recorded replicates on real thermal footage, which say who won.

# %%
import matplotlib.pyplot as plt
import pandas as pd
import seaborn as sns

from gridlib import actions, book, metrics
from gridlib.actions import baselines
from gridlib.actions.own_data import exemplars
from gridlib.book import verdicts
from gridlib.book.plans import actions as plan

recording = book.recording()
DATA = ["drawn", "kth-weather"] if recording else "drawn"  # or "fir-actions", "kth", your own videos, or a list

settings = actions.thermal_settings() if DATA == "fir-actions" else actions.profile_settings()
datasets, results = DATA if isinstance(DATA, list) else [DATA], book.Results("actions")
splits = {
    data: actions.load_splits(book.data.videos(data), settings.sampling, book.data.overlay(data)) for data in datasets
}

# %% [markdown]
# ## A method is a network and a strategy
#
# Any two combine. Three of the paper's rivals are other *networks*. They have no strategy against forgetting, and are fine-tuned on
# each task in turn. How much they forget can still differ widely: compare their matrices below.
#
# - **TS-CNN** is the two-stream network: one CNN for colour and one for flow, joined at the end.
# - **TriDet** is a localiser with a pyramid of scales. It gives each distance to a segment's end as the mean of a distribution over
#   nearby steps, which suits ends that are hard to place (`trident`, below).
# - **SVFormer** is a video transformer that also learns from a teacher's guesses on unlabelled videos. There are none here, so its
#   teacher relabels half of each batch. It and TS-CNN only classify, so we give them the shared heads.
#
# The rest are *strategies*. They all train ISAS's network for the same number of steps, so that only the strategy differs. Those
# with a memory hold 15% of the training videos.
#
# - **Fine-tuning** trains on the new task alone, and **joint** training on all tasks at once. They show what doing nothing costs,
#   and what keeping everything gives.
# - **ER** replays from a memory in which every video so far has had the same chance of a place.
# - **DER++** also stores the logits that each video got, and charges for drifting from them (`DarkReplay`).
# - **EWC** stores no video. It ties each weight to its old value with a spring (`Anchored`):
#
# $$L = L_\text{task} + \frac{\lambda}{2} \sum_i F_i\,(\theta_i - \theta_i^*)^2$$
#
# $\theta_i$ is a weight and $\theta_i^*$ its value after an earlier task. $F_i$, the Fisher information, is its mean squared
# gradient on that task: a measure of how much the task relies on it. $\lambda$ sets the stiffness of all the springs. At zero, EWC
# is fine-tuning; if it is too large, nothing new is learnt.
#
# `isas-lite` is ours: a small network with a long reach in time, and a memory of the same size, cut into short exemplars. We also
# train its network jointly.

# %%
methods = actions.METHODS | {"isas-lite joint": (actions.ISASLite, actions.Joint)}
parts = {name: [part.__name__ for part in method] for name, method in methods.items()}
book.table(pd.DataFrame(parts, ["network", "strategy"]).T, "The methods")
book.source(
    baselines.tridet.trident,
    baselines.ewc.Anchored.forward,
    baselines.reservoir.DarkReplay.replayed,
    exemplars.ExemplarReplay.remember,
)

# %% [markdown]
# ## Training
#
# The paper goes *forward* from easy weather to hard. What is forgotten depends on the order, so when the chapter records, the
# tasks also run *reversed*, and each method is tuned on the validation videos. To train another method, add it to `names`.


# %%
def run(name, data, order, seed):
    own = actions.tuned(methods[name], splits[datasets[0]], settings, order) if recording else settings
    return actions.trial(methods[name], splits[data].ordered(order), own, seed)


orders = {"drawn": ["forward", "reversed"], "kth-weather": ["reversed"]} if recording else {}
cases = [
    (data, order, seed) for data in datasets for order in orders.get(data, ["forward"]) for seed in book.seeds(data)
]
names = [name for name in methods if name != "EWC"] if recording else ["ISAS", "fine-tune", "isas-lite"]
for data, order, seed in cases:
    trials = {name: run(name, data, order, seed) for name in names}
    for name, trial in trials.items():
        scores = trial.scores() | {"window AP": trial.window_ap()}
        if "joint" not in name:
            scores["forgetting"] = metrics.forgetting(trial.matrix())
        results.add(data, name, {"order": order}, scores, trial.runs, seed)
results.record()
summary = ["mAP", "window AP", "forgetting", "scenario gap"]
now = results.frame[results.frame.metric.isin(summary)]
book.table(book.beside(now, ["order", "method"], "metric"), "Measured just now (%)")

# %% [markdown]
# *mAP* is over segments, at tIoU 0.3 to 0.7, after the last task and averaged over the scenarios. *Window AP* only asks for
# each window's class. *Forgetting* is how far each earlier task fell from its best score. The paper's "forgetting rate" is our
# *scenario gap*: best minus worst scenario.
#
# ## Forgetting, on real footage
#
# The replicates use [the thermal set](30_actions_data.ipynb). Each draws its own test people, three tasks, their order and a seed,
# and all methods share that draw. Every method was tuned once, on two people who are never tested. EWC's grid for $\lambda$
# includes zero, where it is fine-tuning. ISAS keeps its printed threshold and replay weight, and ER and DER++ share that weight.
#
# Below, each row is the model after one more task, and each column a test. Tasks are numbered in the order of learning.

# %%
size, rows = plan.PLANS["study"], book.recorded("actions", each_seed=True, plan="study").query("plan != ''")
pooled = book.recorded("actions", plan="study").query("plan != ''")
main = pd.concat(pooled[(pooled.method == name) & (pooled.switch == "")] for name in methods)
steps = main.assign(**main.metric.str.extract(r"after (?P<after>\d), on (?P<on>\d)")).dropna(subset="on")
figure, grid = plt.subplots(3, 3, figsize=(7.5, 6), sharex=True, sharey=True)
for axes, (name, own) in zip(grid.flat, steps.groupby("method", sort=False)):
    matrix = 100 * own.pivot_table("value", "after", "on")
    sns.heatmap(matrix, vmin=0, vmax=80, annot=True, fmt=".0f", cmap="crest", cbar=False, ax=axes)
    axes.set(title=name, xlabel=None, ylabel=None)
figure.supxlabel(f"mAP (%) on the test people of task, as a mean over {size.replicates} replicates", size=10)
figure.supylabel("after learning task", size=10)
book.show(figure, "actions/matrices.png")

# %% [markdown]
# Read down a first column. Its top is the first task just after it was learnt, and its bottom is what was left at the end.
# That fall is the forgetting which Figure 2 sketches. The cells above the diagonal are tasks that have not been met yet.
#
# ## Table 2, as recorded

# %%
joint = pooled.query("switch == 'one task' and method in ('ISAS', 'isas-lite')")
joint = joint.assign(method=joint.method.map({"ISAS": "joint", "isas-lite": "isas-lite joint"}))
everyone, printed = pd.concat([main, joint]), book.reported("isas-table-2")
stated = printed.query("metric in ('mAP', 'scenario gap')").groupby(["method", "metric"], as_index=False, sort=False)
table = book.beside(everyone[everyone.metric.isin(plan.JUDGED)], ["method"], "metric", stated.value.mean())
book.table(table, "Table 2 (%), as a mean over the tasks, with 95% intervals over the replicates")
stored, chosen = main[main.metric == "memory MB"], main.query("metric == 'mAP'").set_index("method").value
if chosen["DER++"] == chosen["ER"]:
    book.say("Tuning gave DER++'s stored logits a weight of zero, which makes it ER.")
book.say("The memories hold " + ", ".join(f"{row.value:.1f} MB for {row.method}" for row in stored.itertuples()) + ".")

# %%
claims = [claim for claim in plan.claims() if claim.text.startswith("ISAS")]
book.show(verdicts.dots(claims, rows, plan.EVIDENCE, "ISAS's advantage (points)"), "actions/comparison.png")
judged = verdicts.verdicts().query("claim.str.startswith('ISAS')")
book.table(verdicts.summary(judged), f"The verdicts, on {plan.EVIDENCE} (points, with 95% intervals)")

# %% [markdown]
# Each small dot is one replicate's paired difference. The black dot is their mean, with its 95% interval, and the triangle is
# the printed effect. [The verdict chapter](90_verdicts.ipynb) explains how the last column is decided. Mind what the first four
# compare: ISAS keeps old videos and those rivals keep none. The last line is the test of ISAS's own ideas.
#
# ## Does the scenario gap measure forgetting?
#
# It compares tasks with each other, and never a task with its earlier self. So it is large when one task is simply harder, and
# zero for a model that learns nothing. Each dot below is one method in one replicate.

# %%
runs = 100 * rows.query("switch == ''").pivot_table("value", ["method", "seed"], "metric")
runs["memory"] = runs["memory MB"].notna().map({True: "replays", False: "keeps no video"})
figure, axes = plt.subplots(figsize=(7, 3.4))
sns.scatterplot(runs, x="forgetting", y="scenario gap", hue="memory", s=22, ax=axes)
axes.axline((0, 0), slope=1, color="0.4", linestyle=":", label="gap = forgetting")
axes.set(xlabel="forgetting (points)", ylabel="scenario gap (points)")
axes.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
book.show(figure, "actions/gap.png")
kept = runs[runs.forgetting <= 0]
book.say(
    f"Over all {len(runs)} runs the two have a correlation of {runs.forgetting.corr(runs['scenario gap']):.2f}. Yet the "
    f"{len(kept)} runs that forgot nothing at all still have a mean gap of {kept['scenario gap'].mean():.1f} points."
)

# %% [markdown]
# ## Under weather
#
# The thermal set has no weather, which is what the paper is about. So this chapter also recorded one run of each method on the
# drawn videos, which have the paper's three behaviours, and on KTH under simulated weather. With one seed and one split, these
# rows show what can happen, and decide nothing. EWC is left to the replicates.

# %%
recorded = book.recorded("actions").query("switch == '' and plan == ''")
recorded = recorded.iloc[recorded.method.map(list(methods).index).argsort(kind="stable")]
for order, own in recorded[recorded.metric.isin(summary[:-1])].groupby("order"):
    book.table(book.beside(own, ["method"], "metric"), f"Recorded, {order} order (%, with 95% intervals over subjects)")
forward = recorded.query("order == 'forward' and dataset == 'drawn'")
cells = forward.assign(**forward.metric.str.extract(r"(?P<scenario>.+): (?:AP )?(?P<metric>.+)"))
table = printed[printed.scenario != "all"].assign(metric=lambda own: own.metric.str.removeprefix("AP "))
book.table(book.beside(cells.dropna(subset="scenario"), ["method", "scenario"], "metric", table), "Table 2: AP (%)")

# %% [markdown]
# ## Who won

# %%
ranked = main.query("metric == 'mAP'").sort_values("value", ascending=False)
listed = ", ".join(f"{name} {text}" for name, text in zip(ranked.method, book.results.as_text(ranked)))
lost = 100 * main.query("metric == 'forgetting'").set_index("method").value
book.say(
    f"**On {plan.EVIDENCE}, {ranked.method.iloc[0]} has the highest mean mAP, and ISAS comes number "
    f"{1 + list(ranked.method).index('ISAS')} of {len(ranked)}:** {listed}. Fine-tuning forgets {lost['fine-tune']:.1f} "
    f"points, ISAS {lost['ISAS']:.1f} and random replay {lost['ER']:.1f}. Below zero, later tasks helped the earlier ones."
    f"\n\n{verdicts.in_words(judged)}"
)

# %% [markdown]
# To add a strategy, subclass `actions.FineTune` and write `method` (the module to train) and `remember` (what to keep of a
# task). To add a network, subclass `actions.ActionNetwork` and write `encode`. Then put the pair in `methods` and `names`.

# %% [markdown]
# ## Exercises

# %% [markdown]
# **1.** Write a strategy that replays, but remembers only the newest videos. Why is it a poor one?
#
# <details><summary>Solution</summary>
#
# ER already replays, so only `remember` changes. Once a task has as many videos as the memory has places, it pushes out every
# earlier task, and those are the ones that need replay.
#
# ```python
# class Newest(baselines.ExperienceReplay):
#     def remember(self, network, clips):
#         self.memory = [*self.memory, *clips][-self.capacity :]
#
#
# newest = Newest(settings, capacity=2)
# for task in (["sun 1", "sun 2"], ["rain 1", "rain 2"]):
#     newest.remember(None, task)
# assert newest.memory == ["rain 1", "rain 2"]
# ```
#
# </details>

# %% [markdown]
# **2.** Try EWC on one weight. The old task left it at 0 with $F = 1$, and the new task's loss is $(\theta - 1)^2 / 2$. Where does
# it end for $\lambda$ = 0, 1 and 99?
#
# <details><summary>Solution</summary>
#
# The gradient $\theta - 1 + \lambda \theta$ is zero at $\theta = 1 / (1 + \lambda)$. So it forgets wholly, goes half way, or
# learns almost nothing. The right $\lambda$ depends on the size of $F$, which changes with the data.
#
# ```python
# theta = pd.Series(range(101)) / 100
# ends = [theta[((theta - 1) ** 2 + stiffness * theta**2).idxmin()] for stiffness in (0, 1, 99)]
# assert ends == [1, 0.5, 0.01]
# ```
#
# </details>

# %% [markdown]
# ## References
#
# - *Incremental Spatio-Temporal Augmented Sampling for Power Grid Operation Behavior Recognition*: the ISAS paper.
# - Simonyan and Zisserman, 2014. [*Two-Stream Convolutional Networks for Action Recognition in Videos*](https://arxiv.org/abs/1406.2199).
# - Shi et al., 2023. [*TriDet: Temporal Action Detection with Relative Boundary Modeling*](https://arxiv.org/abs/2303.07347).
# - Kirkpatrick et al., 2017. [*Overcoming Catastrophic Forgetting in Neural Networks*](https://arxiv.org/abs/1612.00796).
# - Chaudhry et al., 2019. [*On Tiny Episodic Memories in Continual Learning*](https://arxiv.org/abs/1902.10486).
# - Buzzega et al., 2020. [*Dark Experience for General Continual Learning: a Strong, Simple Baseline*](https://arxiv.org/abs/2004.07211).
#
# Next: [which parts of ISAS matter](33_actions_ablations.ipynb).
