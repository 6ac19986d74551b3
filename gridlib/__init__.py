"""Three power-grid vision papers, reproduced: 2-SCL (`fewshot`), CAG-Net (`change`) and ISAS (`actions`)."""

from importlib import import_module
from pathlib import Path
from typing import Any

# Imported when first used, so that `import gridlib` does not load torch.
MODELS = {
    "classifier": "fewshot.Classifier",
    "detector": "change.ChangeDetector",
    "few-pair detector": "change.FewPairDetector",
    "recognizer": "actions.Recognizer",
    "crew recognizer": "actions.CrewRecognizer",
}


def load(file: str | Path) -> Any:
    """The classifier, detector or recognizer that `save` wrote to `file`.

    Nothing in the file is run as code, and nothing is downloaded. A damaged or newer file is an `io.InputError`.
    """
    from gridlib.io import InputError
    from gridlib.predictors.files import read_model
    from gridlib.predictors.migration import from_format_1

    version, kind, facts, tensors = read_model(file)
    if kind not in MODELS:
        raise InputError(f"{file}: holds a {kind}, which this gridlib does not know; upgrade to open it")
    if version == 1:
        facts, tensors = from_format_1(kind, facts, tensors)
    part, name = MODELS[kind].split(".")
    return getattr(import_module(f"gridlib.{part}"), name).restore(facts, tensors)
