"""Writing a model's graph as ONNX, for a program that has no gridlib."""

import json
import warnings
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path

import torch
from torch import Tensor, nn

from gridlib.io.folders import absolute
from gridlib.training.store import atomically


def write_onnx(
    file: str | Path,
    graph: nn.Module,
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    facts: Mapping[str, object],
    any_size: bool = False,
) -> None:
    """Trace `graph` on these example pictures (H, W, 3). Each of the `facts` becomes a metadata entry, as JSON."""
    if find_spec("onnxscript") is None:
        raise ImportError('export needs ONNX: in gridlib\'s folder, run `pip install -e ".[export]"`')
    if absolute(file).is_dir():
        raise IsADirectoryError(f"{file} is a folder; name a file, such as {Path(file, 'model.onnx')}")
    sides = [dict.fromkeys((0, 1), torch.export.Dim.DYNAMIC)] * len(inputs) if any_size else None
    with warnings.catch_warnings(action="ignore"):  # the exporter warns about its own internals
        program = torch.onnx.export(
            graph.cpu().eval(),
            tuple(inputs.values()),
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_shapes=sides,
            verbose=False,
        )
    assert program is not None
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()  # a stack trace a node, with the paths of this machine
    program.model.metadata_props.update({name: json.dumps(value) for name, value in facts.items()})
    with atomically(absolute(file)) as scratch:
        program.save(scratch, external_data=False)
