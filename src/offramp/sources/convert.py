"""Turn any kind of model into ONNX.

`KINDS` in config/model.py tells the kinds apart. Each has a module of its name here, with one function:
`convert(origin: Origin) -> Converted`.
"""

import json
from dataclasses import dataclass, field
from importlib import import_module
from pathlib import Path
from typing import Any

from onnx import ModelProto

from offramp.config.model import KINDS, kind_of
from offramp.errors import OfframpError
from offramp.graphs.inference import REFUSALS


@dataclass(frozen=True)
class Origin:
    file: Path
    """A file, a folder, or a name such as `timm:resnet18`."""
    weights: Path | None = None
    size: tuple[int, int] | None = None
    """The height and width to export for, if the model leaves them open."""


@dataclass(frozen=True)
class Converted:
    model: ModelProto
    preprocess: dict[str, Any] = field(default_factory=dict)
    """The keys of `preprocess` that the source states."""
    classes: list[str] | None = None


def converted(origin: Origin) -> Converted:
    """The ONNX model carries the classes' names too."""
    kind = kind_of(origin.file)
    try:
        result: Converted = import_module(f"offramp.sources.{kind}").convert(origin)
    except REFUSALS as error:
        raise OfframpError(f"ONNX Runtime cannot run its ONNX form: {error}") from error
    except ModuleNotFoundError as error:
        if not (extra := KINDS[kind].extra):
            raise
        raise OfframpError(
            f"it needs {error.name}, which comes with the {extra} extra. Install offramp again with that: "
            f'pip install ".[{extra}]" in its folder.'
        ) from error
    if result.classes:
        result.model.metadata_props.add(key="names", value=json.dumps(result.classes))
    return result


def overridden(brought: dict[str, Any], stated: dict[str, Any]) -> dict[str, Any]:
    """Put the user's keys of `preprocess` over the source's. A resize and a crop make sense only together."""
    replaced = {"resize", "crop"} if stated.keys() & {"resize", "crop"} else set()
    return {key: value for key, value in brought.items() if key not in replaced} | stated
