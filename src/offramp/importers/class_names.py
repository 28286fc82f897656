"""The names of a model's classes, from its ONNX file or from a text file."""

import ast
import json
import re
import unicodedata
from typing import Any

from charset_normalizer import from_bytes
from onnx import ModelProto

from offramp.graphs.edit import settings_of

_KEYS = ("id2label", "names", "classnames", "classlabels", "classes", "labels", "categories", "idxtoclass")
_INVERSE_KEYS = ("label2id", "classtoidx")
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]


def class_names(model: ModelProto) -> list[str] | None:
    """Return a name for each output in order, from a ZipMap or the metadata. None if there are none."""
    for node in model.graph.node:
        if node.op_type == "ZipMap":
            settings = settings_of(node)
            texts = [label.decode(errors="replace") for label in settings.get("classlabels_strings", ())]
            return texts or [str(label) for label in settings.get("classlabels_int64s", ())] or None
    entries = {re.sub(r"[\W_]", "", entry.key.lower()): entry.value for entry in model.metadata_props}
    found = (_in_order(_parsed(entries[key])) for key in (*_KEYS, *_INVERSE_KEYS) if key in entries)
    return next(filter(None, found), None)


def names_on_lines(content: bytes) -> list[str] | None:
    """Read a file such as `labels.txt`. Its lines may be numbered, as in `0 cat` or `1: dog`."""
    text = str(from_bytes(content, cp_isolation=_ENCODINGS).best() or "").lstrip("\ufeff")
    names = _in_order(_parsed(re.sub(r"\s*[\r\n]\s*", "\n", text))) or []
    numbered = [match for name in names if (match := re.fullmatch(r"(\d+)[\s:,;]+(.+)", name))]
    by_number = {int(match[1]): match[2] for match in numbered}
    first = min(by_number, default=0)
    if first in (0, 1) and sorted(by_number) == list(range(first, first + len(names))):
        names = [by_number[number] for number in sorted(by_number)]
    return [unicodedata.normalize("NFC", name) for name in names] or None


def names_in_config(config: dict[str, Any]) -> list[str] | None:
    """Take the `config.json` of a model of transformers or timm."""
    return _in_order(config.get("id2label") or config.get("label_names"))


def _parsed(text: str) -> Any:
    """Read JSON, a Python literal, or names on lines or between commas. Nothing is run."""
    text = text.strip()
    if not text.startswith(("[", "{", "(")):
        separator = next((mark for mark in "\n,;" if mark in text), ",")
        return [name.strip() for name in text.split(separator)]
    for parse in (json.loads, ast.literal_eval):
        try:
            return parse(text)
        except ValueError, SyntaxError, TypeError, RecursionError, MemoryError:
            continue
    return None


def _in_order(value: Any) -> list[str] | None:
    """Take a list of names, or a mapping from index to name or from name to index."""
    if isinstance(value, dict):
        indices = [str(index) for index in range(len(value))]
        by_key = {str(key): name for key, name in value.items()}
        by_value = {str(index): name for name, index in value.items()}
        # Where both sides count from 0, the side that is text holds the names.
        sides = (by_value, by_key) if all(type(v) is int for v in value.values()) else (by_key, by_value)
        value = next(
            ([side[index] for index in indices] for side in sides if set(side) == set(indices)), None
        )
    if not isinstance(value, list | tuple) or not all(isinstance(name, str | int) for name in value):
        return None
    # A lone entry is a count or a file's name.
    return [str(name) for name in value] if len(value) > 1 else None
