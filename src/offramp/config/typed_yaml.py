"""Parse YAML so that names stay as they were typed. By itself it makes 8 of 010, and False of `no`."""

import re
from pathlib import Path
from types import NoneType, UnionType
from typing import IO, Annotated, Any, Union, get_args, get_origin

import yaml
from pydantic import BaseModel

_TEXT, _NULL, _BOOL, _MERGE = (f"tag:yaml.org,2002:{kind}" for kind in ("str", "null", "bool", "merge"))


def parse_yaml(file: IO[bytes], schema: type[BaseModel]) -> Any:
    loader = yaml.SafeLoader(file)
    if (root := loader.get_single_node()) is None:
        return None
    _mark_text(root, schema, frozenset())
    return loader.construct_document(root)


def _choices(annotation: Any) -> list[Any]:
    """Return the types in a union, without their validators."""
    if get_origin(annotation) is Annotated:
        return _choices(get_args(annotation)[0])
    if get_origin(annotation) in (Union, UnionType):
        return [choice for member in get_args(annotation) for choice in _choices(member)]
    return [] if annotation is NoneType else [annotation]


def _is_section(choice: Any) -> bool:
    return isinstance(choice, type) and issubclass(choice, BaseModel)


def _inside(annotation: Any, key: str | None = None) -> Any:
    """Return the type of the value under a key or, with no key, of a list's items."""
    for choice in _choices(annotation):
        if get_origin(choice) is (list if key is None else dict):
            return get_args(choice)[-1]
        if _is_section(choice) and key in choice.model_fields:
            return choice.model_fields[key].annotation
    return Any


def _is_text(annotation: Any) -> bool:
    """A list of text counts, since one item may stand for it."""
    return all(
        choice in (str, Path) or (get_origin(choice) is list and _is_text(get_args(choice)[0]))
        for choice in _choices(annotation)
    )


def _mark_text(node: yaml.Node, annotation: Any, above: frozenset[yaml.Node]) -> None:
    if node in above:
        raise yaml.MarkedYAMLError(problem="an alias contains itself", problem_mark=node.start_mark)
    if isinstance(node, yaml.MappingNode):
        seen = set()
        for key, value in node.value:
            # YAML keeps the last of two equal keys, which would drop a model without a word.
            if (name := str(key.value)) in seen:
                raise yaml.MarkedYAMLError(problem=f"{name} is given twice", problem_mark=key.start_mark)
            seen.add(name)
            if key.tag != _MERGE:
                key.tag = _TEXT
                _mark_text(value, _inside(annotation, name), above | {node})
                continue
            for merged in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                _mark_text(merged, annotation, above | {node})
    elif isinstance(node, yaml.SequenceNode):
        for item in node.value:
            if item.tag == _NULL and item.value and _is_text(_inside(annotation)):
                item.tag = _TEXT
            _mark_text(item, _inside(annotation), above | {node})
    elif node.tag not in (_TEXT, _NULL):
        # A word such as `off` may stand for a whole section, and so may a path such as 2024.
        is_path = node.tag != _BOOL and any(map(_is_section, _choices(annotation)))
        if _is_text(annotation) or is_path or re.search(r"\d[:-]\d", node.value):
            node.tag = _TEXT
        else:
            # A leading zero does not make a number octal.
            node.value = re.sub(r"^([-+]?)[0_]+(?=\d)", r"\1", node.value)
