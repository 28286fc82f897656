"""Decide a model's `preprocess`, from what it brings and from how it answers."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from offramp.config.model import Model, is_name
from offramp.config.preprocess import Preprocess
from offramp.errors import OfframpError
from offramp.importers.class_order import carried_classes, distinct
from offramp.importers.feeding_checks import IMAGENET_MEAN, IMAGENET_STD
from offramp.importers.geometry import usual_framings
from offramp.importers.onnx_file import output_count
from offramp.importers.onnx_graph import Source, inspect
from offramp.sources.convert import Converted
from offramp.starter.hints import Hint, class_hints, preprocess_hint
from offramp.starter.photos import Photos
from offramp.starter.trials import Trials

IMAGENET_CLASSES = 1000
_SCALING_NODES = ("Mul", "Div", "Sub", "Add", "Cast")
log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Findings:
    preprocess: dict[str, Any]
    """The keys to write: those that a run would not have by itself."""
    account: str
    """Where they come from."""
    new_classifier: bool = False


def with_photos(model: Model, given: Converted, photos: Photos) -> Findings:
    classes = photos.found.classes
    source = inspect(given.model, None if model.new_classifier else len(classes))
    outputs = output_count(source)
    named = [hint.value for hint in _class_hints(model, source, outputs)]
    new_classifier = model.new_classifier or (outputs != len(classes) and outputs >= IMAGENET_CLASSES)
    if outputs != len(classes) and not new_classifier:
        odd = sorted(set(named[0]) ^ set(classes))[:5] if named else []
        raise OfframpError(
            f"it has {outputs} outputs, but the images have {len(classes)} classes"
            f"{': see ' * bool(odd)}{', '.join(odd)}. Give images of each of its classes. To fit it to "
            "these classes instead, add --new-classifier."
        )
    hint = _preprocess_hint(model, given)
    trials = Trials(source, photos, start := Preprocess(**hint.value if hint else _likeliest_scale(source)))
    # The user's own weights may have been trained under another preprocessing than the network's usual one.
    is_settled = bool(given.preprocess and not model.weights_file)
    scales = [start] if is_settled else trials.scales()
    if new_classifier:
        how = trials.for_new_classifier(scales)
    else:
        # Training tools sort class folders, some with 10 before 2 and some without regard to case.
        orders = [carried_classes(names, classes) for names in named]
        orders += [classes, sorted(classes), sorted(classes, key=str.casefold)]
        how = trials.scale_and_order(scales, [order for order in orders if order])
    if photos.need_framing and not (is_settled and how.resize):
        how = how.model_copy(update=trials.framing(how, new_classifier))
    if how.classes == (carried_classes(source.class_names, classes) or classes):
        how = how.model_copy(update={"classes": None})
    if not hint:
        account = "Found by trying the usual ways on your images."
    elif is_settled:
        account = f"It brings its own preprocess: {_listed(given.preprocess)}."
    elif _keys(how.model_copy(update={"classes": None}), hint.value):
        account = f"Found by trying the usual ways on your images, starting from {hint.found_in}."
    else:
        account = f"From {hint.found_in}, and checked on your images."
    return Findings(_keys(how, given.preprocess), account, new_classifier)


def without_labels(model: Model, given: Converted) -> Findings:
    if model.new_classifier:
        raise OfframpError("--new-classifier needs labelled images.")
    source, hint = inspect(given.model), _preprocess_hint(model, given)
    how = Preprocess(**hint.value if hint else _likeliest_scale(source))
    if not how.resize:
        framing = usual_framings(source, how, False)[0]
        how = how.model_copy(update={"resize": framing.resize, "crop": framing.crop})
    names = _class_hints(model, source, output_count(source))
    if names and names[0].value != source.class_names:
        how = how.model_copy(update={"classes": distinct(names[0].value)})
    if hint:
        account = f"From {hint.found_in}{f': {_listed(given.preprocess)}' if given.preprocess else ''}."
    else:
        account = "A GUESS, since there are no labels to try it on. Make it match your training code."
        log.warning("The preprocessing is a guess. Check it before you run, or give a few labelled photos.")
    return Findings(_keys(how, given.preprocess), account)


def _own_file(model: Model) -> Path | None:
    file = model.weights_file or model.file
    return None if file is None or is_name(file) else file / "model" if file.is_dir() else file


def _class_hints(model: Model, source: Source, outputs: int) -> list[Hint]:
    file = _own_file(model)
    hints = [Hint(source.class_names or [], "the model"), *(class_hints(file) if file else ())]
    return [hint for hint in hints if len(hint.value) == outputs]


def _preprocess_hint(model: Model, given: Converted) -> Hint | None:
    if given.preprocess:
        return Hint(given.preprocess, "the model's library")
    file = _own_file(model)
    return preprocess_hint(file, given.model) if file and model.kind != "hugging_face" else None


def _likeliest_scale(source: Source) -> dict[str, Any]:
    first = next(node for node in source.model.graph.node if source.input in node.input)
    if first.op_type in _SCALING_NODES:
        return {"divide": 1}
    if source.shape[2] == 1:
        return {}
    return (
        {"mean": IMAGENET_MEAN, "std": IMAGENET_STD} if source.channels_first else {"mean": 0.5, "std": 0.5}
    )


def _keys(how: Preprocess, brought: dict[str, Any]) -> dict[str, Any]:
    """Return the fewest keys that give `how`, with those that the source brings."""
    wanted, given = _plain(how), _plain(Preprocess(**brought))
    keys = {key: value for key, value in wanted.items() if value != given[key]}
    if keys.keys() & {"resize", "crop"}:
        keys = {"resize": wanted["resize"], "crop": wanted["crop"]} | keys
    return {key: value for key, value in keys.items() if value is not None}


def _plain(how: Preprocess) -> dict[str, Any]:
    """Write a preprocessing as people do: one number for a square, and no crop that crops nothing."""
    keys = how.model_dump(mode="json")
    if keys["crop"] == keys["resize"]:
        keys["crop"] = None
    for key in ("mean", "std", "crop", *(() if keys["crop"] else ["resize"])):
        if isinstance(keys[key], list) and len(set(keys[key])) == 1:
            keys[key] = keys[key][0]
    return keys | {"divide": int(how.divide) if float(how.divide).is_integer() else how.divide}


def _listed(brought: dict[str, Any]) -> str:
    return ", ".join(f"{key} {value}" for key, value in _keys(Preprocess(**brought), {}).items())
