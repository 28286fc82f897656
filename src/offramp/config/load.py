"""Check a config before any job runs, and say plainly what is wrong with it."""

import difflib
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from offramp.config.section import suggest
from offramp.config.settings import Settings
from offramp.config.typed_yaml import parse_yaml
from offramp.errors import OfframpError
from offramp.hub import is_on_hub

_FRACTIONS = ("max_accuracy_drop", "max_changed_answers", "unknown_share")


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        with path.open("rb") as file:
            raw = parse_yaml(file, Settings)
    except OSError as error:
        raise OfframpError(
            f"Cannot read {path}: {error.strerror}. `offramp init` writes a config."
        ) from error
    except yaml.YAMLError as error:
        raise OfframpError(
            f"{path} is not valid YAML (UTF-8, with plain spaces: no tabs or non-breaking ones): {error}"
        ) from error
    if not isinstance(raw, dict):
        raise OfframpError(f"{path} holds no settings. It needs datasets: and models: at least.")
    return raw


def load_settings(raw: Mapping[str, Any]) -> Settings:
    try:
        settings = Settings.model_validate(dict(raw))
        problems = list(_cross_checks(settings))
    except ValidationError as error:
        problems = list(dict.fromkeys(_explain(detail) for detail in error.errors()))
    if problems:
        raise OfframpError("The config needs mending:\n" + "\n".join(f"  {line}" for line in problems))
    return settings


def section_of(annotation: Any) -> type[BaseModel] | None:
    """Return the section inside a type such as `dict[str, Model]` or `Meter | None`."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(section_of, get_args(annotation))), None)


def _keys_at(path: tuple[int | str, ...]) -> list[str]:
    section: type[BaseModel] = Settings
    steps = iter(path)
    for step in steps:
        annotation = section.model_fields[str(step)].annotation
        section = section_of(annotation) or section
        if getattr(annotation, "__origin__", None) is dict:
            next(steps)
    return list(section.model_fields)


def _explain(detail: ErrorDetails) -> str:
    path, given = detail["loc"], detail["input"]
    where = ".".join(str(step) for step in path if not re.search(r"[\[\]]", str(step))) or "config"
    match detail["type"]:
        case "extra_forbidden":
            return f"{where}: unknown key. {suggest(path[-1], _keys_at(path[:-1]))}"
        case "missing":
            return f"{where}: missing. Add it."
        case "literal_error":
            choices = re.findall(r"\w+", re.sub(r" or ", " ", detail["ctx"]["expected"]))
            return f"{where}: {given!r} is not known. {suggest(given, choices)}"
        case "value_error":
            return f"{where}: {detail['ctx']['error']}."
        case "model_type" | "dict_type":
            return f"{where}: expected keys and values, such as {{key: value}}, but got {given!r}."
    hint = " It is a fraction: 0.01 is one point." if path[-1] in _FRACTIONS else ""
    return f"{where}: {detail['msg']}, but got {given!r}.{hint}"


def _missing(where: str, path: Path | None, kind: str) -> Iterator[str]:
    if path is None or (path.is_file() and "file" in kind) or (path.is_dir() and "folder" in kind):
        return
    if path.exists():
        yield f"{where}: {path} is not a {kind}."
        return
    nearest = difflib.get_close_matches(path.name, [other.name for other in path.parent.glob("*")], n=1)
    hint = f"Did you mean {path.parent / nearest[0]}?" if nearest else f"Paths start at {Path.cwd()}."
    yield f"{where}: there is no {kind} {path}. {hint}"


def _cross_checks(settings: Settings) -> Iterator[str]:
    for name, dataset in settings.datasets.items():
        yield from _missing(f"datasets.{name}.path", dataset.path, "file or folder")
        yield from _missing(f"datasets.{name}.held_out", dataset.held_out, "file or folder")
        yield from _missing(f"datasets.{name}.labels", dataset.labels, "file")
        for path in dataset.unlabelled:
            yield from _missing(f"datasets.{name}.unlabelled", path, "file or folder")
        if dataset.answers and dataset.answers.exists():
            yield from _missing(f"datasets.{name}.answers", dataset.answers, "file")
    for name, model in settings.models.items():
        for key, file in model.outside_files.items():
            if not (is_on_hub(file) or (file / "saved_model.pb").is_file()):
                yield from _missing(f"models.{name}.{key}", file, "file")
        if model.dataset not in settings.datasets:
            yield (
                f"models.{name}.dataset: no data set {model.dataset}. "
                f"{suggest(model.dataset, settings.datasets)}"
            )
        elif (model.is_trained or model.new_classifier) and not settings.datasets[model.dataset].has_labels:
            yield f"models.{name}: training it needs labels. Give datasets.{model.dataset} a path."
        elif not model.is_new and settings.datasets[model.dataset].split == "paper":
            yield (
                f"datasets.{model.dataset}.split: paper takes validation images from the training images, "
                f"which the imported model {name} has probably seen. Use test_half, or supply x_val."
            )
    for name in settings.reference:
        if name not in settings.models:
            yield f"reference: no model {name}. {suggest(name, settings.models)}"
    named = Counter(settings.models[name].dataset for name in settings.reference if name in settings.models)
    yield from (f"reference: names two models of {key}. Keep one." for key, n in named.items() if n > 1)
    if len(settings.measured_devices) < sum(len(device.threads) for device in settings.devices.values()):
        yield "devices: a name clashes with one made from a list of threads, such as pi-4t. Rename it."
