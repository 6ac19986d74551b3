"""Between a model's fields and what its file holds: facts as JSON, and tensors by their dotted place among them."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from gridlib.predictors.files import Tensors

UNSAVED = {"saved": False}  # the metadata of a dataclass field that stays out of the file


def packed(value: Any, tensors: Tensors, place: str = "") -> Any:
    """`value` as JSON can hold it. Arrays and weights join `tensors`, and leave None behind."""
    match value:
        case nn.Module():
            tensors |= {f"{place}.{name}": weights for name, weights in value.state_dict().items()}
            return None
        case Tensor() | np.ndarray():
            tensors[place] = value if isinstance(value, Tensor) else torch.from_numpy(np.array(value))
            return None
        case pd.DataFrame():
            return value.to_dict("split")
        case list() | tuple():
            return [packed(one, tensors, f"{place}.{number}") for number, one in enumerate(value)]
    if is_dataclass(value):
        names = [field.name for field in fields(value) if field.metadata != UNSAVED]
        return {name: packed(getattr(value, name), tensors, f"{place}.{name}".lstrip(".")) for name in names}
    return value


def under(place: str, tensors: Tensors) -> Tensors:
    """The weights that `packed` put at this place, by their own names."""
    return {name.removeprefix(f"{place}."): value for name, value in tensors.items() if name.startswith(f"{place}.")}


def unpacked(kind: Any, facts: Any, tensors: Tensors, place: str = "", **ready: Any) -> Any:
    """The reverse, guided by the type `kind`. A field that the file lacks gets its default, or its `ready` value."""
    if place in tensors:
        return tensors[place] if Tensor in (kind, *get_args(kind)) else tensors[place].numpy()
    if kind is pd.DataFrame:
        return pd.DataFrame(**facts)
    if isinstance(facts, list):
        inner = get_args(kind)[0] if get_origin(kind) in (list, tuple) else Any
        parts = [unpacked(inner, one, tensors, f"{place}.{number}") for number, one in enumerate(facts)]
        return parts if get_origin(kind) is list else tuple(parts)
    if isinstance(kind, type) and is_dataclass(kind):
        hints, names = get_type_hints(kind), facts.keys() - ready.keys()
        own = {name: unpacked(hints[name], facts[name], tensors, f"{place}.{name}".lstrip(".")) for name in names}
        return kind(**own, **ready)
    return facts
