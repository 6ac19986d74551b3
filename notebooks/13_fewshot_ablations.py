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
# Each variant below is the whole method with one thing changed, scored on the same episodes. Variants that differ only
# in stage 2 share one pre-training through the run store.

# %%
from dataclasses import replace
from itertools import product

import matplotlib.pyplot as plt

from gridlib import book, fewshot
from gridlib.fewshot import SupportTuned, Together, TwoSCL
from gridlib.training import profile

# Or "defects-17", or the path of your own class folders, or a list of these.
DATA = ["drawn", "defects-17"] if book.recording() else "drawn"

datasets = DATA if isinstance(DATA, list) else [DATA]
settings, resnet = fewshot.profile_settings(), fewshot.profile_resnet()
no_contrast = {"contrastive_weight": 0, "classification_weight": 1}
both_stages = settings.pretraining.epochs + settings.finetuning.epochs

# %% [markdown]
# ## The variants
#
# A variant that starts stage 2 from another place (no pre-training, or another protocol) gets its own learning rate
# from the validation classes. The others keep the whole method's. Fine-tuning in every test episode is slow, so that
# protocol is scored on fewer episodes.

# %%
conv, both = ["Conv-4"], ["Conv-4", resnet]
scratch = settings.stage_1(epochs=0)
doubled = settings.stage_1(epochs=2 * settings.pretraining.epochs).stage_2(epochs=2 * settings.finetuning.epochs)
variants = {  # name: method, settings, backbones, whether it is tuned anew
    "whole method": (TwoSCL, settings, both, True),
    "no stage 1": (TwoSCL, scratch, [resnet], True),
    "no stage 1 and no contrastive loss": (TwoSCL, scratch.stage_2(**no_contrast), [resnet], True),
    "no stage 1 but as many images": (TwoSCL, scratch.stage_2(epochs=both_stages), conv, True),
    "no stage 2": (TwoSCL, settings.stage_2(epochs=0), both, False),
    "no contrastive loss": (TwoSCL, settings.stage_2(**no_contrast), both, False),
    "no classification loss": (TwoSCL, settings.stage_2(contrastive_weight=1, classification_weight=0), both, False),
    "stages together": (Together, settings, conv, True),
    "stage 2 on the test shots": (SupportTuned, replace(settings, episodes=min(100, settings.episodes)), conv, True),
    "global loss alone": (TwoSCL, settings.stage_1(global_weight=1, local_weight=0), conv, False),
    "local loss alone": (TwoSCL, settings.stage_1(global_weight=0, local_weight=1), conv, False),
    "eq. 2 against own values": (TwoSCL, settings.stage_1(compare="own"), conv, False),
    "twice the steps": (TwoSCL, doubled, conv, False),
}
shots = [1, 5]
if profile() == "quick":
    affordable = ("whole method", "no stage 2", "no contrastive loss", "no classification loss")
    variants, shots = {name: (*variants[name][:2], conv, variants[name][3]) for name in affordable}, [5]

# %%
results = book.Results("fewshot")
for data in datasets:
    splits = fewshot.load_splits(book.data.photos(data), settings.size)
    book.say(f"**{data}**: {splits.describe(settings)}.")
    whole = fewshot.tuned(TwoSCL, splits, settings)
    for name, (method, changed, backbones, tune) in variants.items():
        changed = fewshot.tuned(method, splits, changed) if tune else replace(changed, rate_factor=whole.rate_factor)
        for seed, backbone, n_shot in product(book.seeds(data), backbones, shots):
            case = {"backbone": backbone, "n_shot": n_shot, "episodes": changed.episodes}
            trial = fewshot.trial(method, splits.base, splits.test, replace(changed, **case), seed)
            control = fewshot.trial(TwoSCL, splits.base, splits.test, replace(whole, **case), seed)
            scores = {"accuracy": trial.outcome.accuracy(), "accuracy change": trial.outcome.minus(control.outcome)}
            results.add(data, "2-SCL", replace(changed, **case).variant(name), scores, trial.runs, seed)
results.record()
book.table(book.beside(results.frame, ["variant"], "metric"), "Measured just now (%, with 95% intervals)")

# %% [markdown]
# ## Tables 3 and 4, as recorded
#
# Table 3 gives the whole method's accuracy and then each variant's change from it. The paper prints the same variant,
# "no contrastive loss" with ResNet-12, in both tables with different results; here it is one run.

# %%
recorded = book.with_variant(book.recorded("fewshot").query("method == '2-SCL'"), "backbone", "shots", "switch")
printed = book.reported("2-scl-table-3")
measured = recorded[recorded.backbone == resnet].merge(printed[["switch", "metric"]].drop_duplicates())
caption = f"Table 3 (%): printed with ResNet-12, recorded with {resnet}"
book.table(book.beside(measured, ["switch", "metric"], "shots", printed), caption)

printed = book.reported("2-scl-table-4")
measured = recorded[(recorded.metric == "accuracy") & recorded.switch.isin(printed.switch)]
measured = measured.replace({"backbone": {resnet: "ResNet-12"}})
caption = f"Table 4, accuracy (%). The recorded ResNet-12 is the {resnet}"
book.table(book.beside(measured, ["backbone", "switch"], "shots", printed), caption)

# %% [markdown]
# ## Every variant, as recorded
#
# A point left of zero is a part that helps: taking it out, or swapping it, costs accuracy. Four groups go beyond the
# paper's tables.
#
# - *No stage 1 but as many images* separates the worth of pre-training from the worth of simply training for longer.
# - *Stage 2 on the test shots* is the paper's other protocol: sections 3.3 and 4.5 describe it, while section 3
#   describes episodes of the base classes.
# - *Twice the steps* asks whether training has converged.
# - Three more test the local loss, and the two forms of eq. 2 from [the method chapter](11_fewshot_method.ipynb).

# %%
changes = recorded.query("metric == 'accuracy change' and switch != 'whole method' and not switch.str.contains('=')")
figure, grid = plt.subplots(2, 2, figsize=(10, 6.4), sharex=True, sharey="row", height_ratios=[2, 1])
for axes, ((backbone, n_shot), rows) in zip(grid.flat, changes.groupby(["backbone", "shots"])):
    book.points(axes, rows, "switch", "change in accuracy (points)")
    axes.set_title(f"{backbone}, {n_shot}")
figure.legend(*grid[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=2, title="recorded on")
book.show(figure, "fewshot/ablations.png")

# %%
tally = changes.assign(worse=changes.high < 0, better=changes.low > 0, cases=1)
book.table(
    tally.groupby("switch")[["cases", "worse", "better"]].sum().sort_values("worse", ascending=False),
    "Recorded: cases (data set, backbone, shots) where a variant is clearly worse or better than the whole method",
)

# %% [markdown]
# Intervals on Defects-17 include the spread of three training seeds; the drawn photos have one. A split tally means that
# the effect depends on the data, the backbone or the shots. [The verdicts](90_verdicts.ipynb) judge the paper's claims.
