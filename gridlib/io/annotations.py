"""The two annotation formats, Pascal VOC XML and LabelMe JSON, as written: `boxes.py` fits them to the photo."""

import json
import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree

from gridlib.io.folders import read_bytes
from gridlib.io.labels import clean_label
from gridlib.io.problems import InputError, Problems

ANNOTATION_SUFFIXES = frozenset({".xml", ".json"})
MAX_XML_MEGABYTES = 16
MAX_JSON_MEGABYTES = 256  # LabelMe embeds the photo
FLAGS = {"": False, "0": False, "false": False, "no": False, "unspecified": False, "1": True, "true": True, "yes": True}


class Shape(NamedTuple):
    label: str
    points: list[tuple[float, float]]  # the box is the smallest that holds them all
    difficult: bool


@dataclass(frozen=True)
class Annotation:
    size: tuple[float, float]  # width and height of the picture that was labelled; 0 where the file does not say
    shapes: list[Shape]
    always_upright: bool  # LabelMe obeys EXIF orientation; only some versions of LabelImg do


def read_annotation(file: Path) -> Annotation:
    if file.suffix.lower() not in ANNOTATION_SUFFIXES:
        raise InputError(f"{file}: boxes are read from Pascal VOC .xml or LabelMe .json")
    return _read_voc(file) if file.suffix.lower() == ".xml" else _read_labelme(file)


def _read_voc(file: Path) -> Annotation:
    parser = etree.XMLParser(resolve_entities=False, no_network=True, remove_comments=True, remove_pis=True)
    try:
        root = etree.fromstring(read_bytes(file, MAX_XML_MEGABYTES), parser)
    except etree.XMLSyntaxError as error:
        raise InputError(f"{file}: broken XML ({error.msg})") from error
    for entity in root.iter(etree.Entity):
        raise InputError(f"{file}, line {entity.sourceline}: the entity {entity.text} is not expanded; write its text")
    for element in root.iter():
        element.tag = element.tag.rpartition("}")[2].rpartition(":")[2].lower()
    if root.tag != "annotation":
        raise InputError(f"{file}: not Pascal VOC, whose root is <annotation>, not <{root.tag}>")

    problems, shapes, size = Problems(), [], (0.0, 0.0)
    with problems.collect(f"{file}, <size>"):
        size = _size(root.findtext("size/width"), root.findtext("size/height"))
    for element in root.iter("object"):
        with problems.collect(f"{file}, line {element.sourceline}"):
            corners = ("xmin", "ymin", "xmax", "ymax")
            xmin, ymin, xmax, ymax = (_number(element.findtext(f"bndbox/{name}"), f"<{name}>") for name in corners)
            label, difficult = _label(element.findtext("name")), _flag(element.findtext("difficult"))
            shapes.append(Shape(label, [(xmin, ymin), (xmax, ymax)], difficult))
    problems.raise_any()
    return Annotation(size, shapes, always_upright=False)


def _read_labelme(file: Path) -> Annotation:
    content = read_json(file)
    if not isinstance(content, dict) or not isinstance(content.get("shapes"), list):
        raise InputError(f'{file}: not LabelMe, which has a list "shapes"')
    problems, shapes, size = Problems(), [], (0.0, 0.0)
    with problems.collect(str(file)):
        size = _size(content.get("imageWidth"), content.get("imageHeight"))
    for number, shape in enumerate(content["shapes"], start=1):
        with problems.collect(f"{file}, shape {number}"):
            shapes.append(_labelme_shape(shape))
    problems.raise_any()
    return Annotation(size, shapes, always_upright=True)


def _labelme_shape(shape: Any) -> Shape:
    listed = shape.get("points") if isinstance(shape, dict) else None
    if not (listed and isinstance(listed, list) and all(isinstance(p, list) and len(p) == 2 for p in listed)):
        raise InputError('"points" is not a list of [x, y]')
    points = [(_number(x, "x"), _number(y, "y")) for x, y in listed]
    if shape.get("shape_type") == "circle":  # its centre, then a point on its rim
        (x, y), radius = points[0], math.dist(points[0], points[-1])
        points = [(x - radius, y - radius), (x + radius, y + radius)]
    flags = shape["flags"] if isinstance(shape.get("flags"), dict) else {}
    return Shape(_label(shape.get("label")), points, _flag(shape.get("difficult") or flags.get("difficult")))


def read_json(file: Path) -> Any:
    content = read_bytes(file, MAX_JSON_MEGABYTES)
    try:
        return json.loads(content)
    except UnicodeDecodeError as error:
        raise InputError(f"{file}: byte {error.start} is not UTF-8; save the file as UTF-8") from error
    except ValueError as error:
        raise InputError(f"{file}: broken JSON ({error})") from error
    except RecursionError as error:
        raise InputError(f"{file}: JSON nested too deeply") from error


def _size(width: Any, height: Any) -> tuple[float, float]:
    return _number(str(width or "").strip() or 0, "width"), _number(str(height or "").strip() or 0, "height")


def _number(value: Any, name: str) -> float:
    if value is None:
        raise InputError(f"{name} is missing")
    try:
        number = float(str(value))
    except ValueError:
        number = math.nan
    if not math.isfinite(number):
        raise InputError(f"{name} is {value!r:.40}, not a number such as 12.5")
    return number


def _label(value: Any) -> str:
    if not isinstance(value, str | int) or not str(value).strip():
        raise InputError("no class name")
    return clean_label(str(value))


def _flag(value: Any) -> bool:
    text = str(value or "").strip().lower()
    if text not in FLAGS:
        raise InputError(f"difficult is {value!r:.40}, not 0 or 1")
    return FLAGS[text]
