"""What the files beside a model, and its metadata, say of its classes and preprocessing."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from onnx import ModelProto

from offramp.config.preprocess import Preprocess
from offramp.importers.class_names import names_in_config, names_on_lines
from offramp.progress import note
from offramp.sources.processor_config import preprocess_from

_LABEL_FILES = ("labels", "classes", "class_names", "label", "labelmap")
_MOST_BYTES = 2**24


class Hint(NamedTuple):
    value: Any
    found_in: str


def class_hints(file: Path) -> list[Hint]:
    """Return the lists of names beside a model's or a weights file. They may be another model's."""
    stems = (file.stem, f"{file.stem}_labels", f"{file.stem}.labels", *_LABEL_FILES)
    texts = _beside(file, *(f"{stem}.txt" for stem in stems), "labels.json")
    hints = [Hint(names_on_lines(path.read_bytes()), path.name) for path in texts]
    hints += [Hint(names_in_config(_json(path)), path.name) for path in _beside(file, "config.json")]
    return [hint for hint in hints if hint.value]


def preprocess_hint(file: Path, model: ModelProto) -> Hint | None:
    for path in _beside(file, "preprocessor_config.json"):
        try:
            Preprocess(**(keys := preprocess_from(config := _json(path))))
        except ValueError, TypeError, KeyError:
            note("%s is not an image processor's config, so it is not used.", path)
        else:
            return Hint(keys, path.name) if config else None
    keys = {}
    for entry in model.metadata_props:
        if name := re.fullmatch(r"(?:image|input|pixel|norm)?[\W_]?(mean|std)", entry.key.lower()):
            keys[name[1]] = [float(number) for number in re.findall(r"\d*\.?\d+", entry.value)]
    with suppress(ValueError):
        if keys.keys() == {"mean", "std"} and Preprocess(**keys):
            return Hint(keys | {"divide": 1 if max(keys["std"]) > 1 else 255}, "the model's metadata")
    return None


def _beside(file: Path, *names: str) -> list[Path]:
    """Hugging Face repositories keep their ONNX files one folder down."""
    folders = [file.parent, *([file.parent.parent] if file.parent.name == "onnx" else [])]
    found = {path.name.lower(): path for folder in reversed(folders) for path in folder.glob("*")}
    paths = (found.get(name.lower()) for name in names)
    return [path for path in paths if path and path.is_file() and path.stat().st_size < _MOST_BYTES]


def _json(path: Path) -> dict[str, Any]:
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        note("%s is not used, since it is not valid JSON: %s.", path, error)
        return {}
    return content if isinstance(content, dict) else {}
