"""`fewshot.train` on public photos. `patchcore` needs anomalib, and is run only when named.

The recipe was designed on the base and validation classes of Defects-17 and on the even-numbered infrared modules, so
these rows use the test classes and the odd-numbered modules.
"""

import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
import torch
from sklearn.metrics import roc_auc_score

from benchmarks import rows
from gridlib import fewshot, io, metrics
from gridlib.io import public
from gridlib.io.public.sources import locate

SETS = {"infrared": "infrared-solar-modules", "ELPV": "elpv", "Defects-17": "defects-17"}
TAUGHT_NORMAL, NEW_NORMAL, NEW_FAULTY = 200, 150, 150
NEW_A_CLASS, DRAWS = 20, 4
INFRARED_CLASSES = ["Cell", "Cracking", "Diode", "Offline-Module", "Shadowing"]


def infrared():
    table = public.infrared_modules()
    return table[[int(file.stem) % 2 == 1 for file in table.file]]


def defects():
    return public.defects17().query("split == 'test'")


def trained(photos):
    with TemporaryDirectory() as folder:
        for row in photos.itertuples():
            Path(folder, row.label).mkdir(exist_ok=True)
            shutil.copy(row.file, Path(folder, row.label))
        return fewshot.train(folder)


def drawn(table, shots, seed):
    """Photos to teach, and new ones."""
    photos = table.groupby("label").sample(shots + NEW_A_CLASS, random_state=seed)
    is_shot = photos.groupby("label").cumcount() < shots
    return photos[is_shot], photos[~is_shot]


def normal_and_new():
    """For each set: its name, the normal photos to teach, and new photos with the column `faulty`."""
    modules, folder = infrared(), locate("elpv")
    cells = pd.read_csv(folder / "labels.csv", sep=r"\s+", names=["file", "probability", "wafer"])
    cells = cells.assign(file=cells.file.map(folder.joinpath)).query("probability in (0, 1)")  # the sure ones
    for name, table, is_normal in [
        ("infrared", modules, modules.label == "No-Anomaly"),
        ("ELPV", cells, cells.probability == 0),
    ]:
        normal = table[is_normal].sample(TAUGHT_NORMAL + NEW_NORMAL, random_state=0).assign(label="normal")
        faulty = table[~is_normal].sample(NEW_FAULTY, random_state=0)
        new = pd.concat([normal[TAUGHT_NORMAL:].assign(faulty=False), faulty.assign(faulty=True)])
        yield name, normal[:TAUGHT_NORMAL], new


def auroc(faulty, strangeness):
    """With the interval of 1,000 bootstrap samples of the new photos."""
    faulty, strangeness = np.asarray(faulty), np.asarray(strangeness)
    samples = np.random.default_rng(0).integers(len(faulty), size=(1000, len(faulty)))
    low, high = np.quantile([roc_auc_score(faulty[own], strangeness[own]) for own in samples], [0.025, 0.975])
    return metrics.Interval(roc_auc_score(faulty, strangeness), low, high, len(faulty), "photos")


def anomalies(options):
    for name, normal, new in normal_and_new():
        started = time.process_time()
        found = trained(normal).predict(list(new.file))
        seconds, unsure = time.process_time() - started, (found.label == "unsure").groupby(new.faulty.to_numpy()).mean()
        scores = {"AUROC": auroc(new.faulty, -found.score), "CPU seconds": seconds}
        scores |= {"faulty ones unsure": unsure[True], "normal ones unsure": unsure[False]}
        rows.note(options, "photos", SETS[name], "ours", name, scores)


def patchcore(options, share_kept=0.01):
    """anomalib's model and preprocessing. It keeps 1% of the patches: its default 10% takes far longer to choose."""
    from anomalib.models import Patchcore

    def images(files):
        for file in files:
            yield peer.pre_processor.transform(torch.from_numpy(io.read_image(file)).permute(2, 0, 1)[None] / 255)

    for name, normal, new in normal_and_new():
        torch.manual_seed(0)
        started, peer = time.process_time(), Patchcore()
        with torch.no_grad():
            for image in images(normal.file):
                peer.model.train()(image)
            peer.model.subsample_embedding(share_kept)
            scores = [float(peer.model.eval()(image).pred_score) for image in images(new.file)]
        seconds = time.process_time() - started
        rows.note(
            options,
            "photos",
            SETS[name],
            "PatchCore",
            name,
            {"AUROC": auroc(new.faulty, scores), "CPU seconds": seconds},
        )


def unknown(options):
    """Each test class of Defects-17 is left out in turn."""
    table = defects()
    for shots in (5, 20):
        shares = {}
        for seed, left_out in enumerate(table.label.unique()):
            taught, new = drawn(table, shots, seed)
            unsure = trained(taught[taught.label != left_out]).predict(list(new.file)).label == "unsure"
            shares[left_out] = unsure.groupby(np.where(new.label == left_out, "left out", "the rest")).mean()
        scores = pd.DataFrame(shares).mean(axis=1).add_suffix(" unsure").to_dict()
        rows.note(options, "photos", SETS["Defects-17"], "ours", f"{shots} photos a class", scores)


def shots(options):
    """Five infrared faults, from five photos each. The nearest class is the answer."""
    table, shares = infrared().query("label in @INFRARED_CLASSES"), []
    for seed in range(DRAWS):
        taught, new = drawn(table, 5, seed)
        shares.append((trained(taught).predict(list(new.file), min_score=0).label == new.label.to_numpy()).mean())
    rows.note(options, "photos", SETS["infrared"], "ours", "five faults", {"right": metrics.interval(shares, "draws")})


if __name__ == "__main__":
    parser = rows.parser("benchmarks.photos", "Score the default classifier on faults that it was not taught.")
    parser.add_argument("what", nargs="*", default=["anomalies", "unknown", "shots"])
    options = parser.parse_args()
    for name in options.what:
        {"anomalies": anomalies, "patchcore": patchcore, "unknown": unknown, "shots": shots}[name](options)
