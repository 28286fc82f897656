"""Stop an imported model whose pixel scale, channel order or class order is clearly wrong."""

import json
from collections.abc import Callable
from typing import Any

import numpy as np

from offramp.config.preprocess import Preprocess
from offramp.data.prepared import Prepared, Split
from offramp.errors import OfframpError
from offramp.importers.class_order import best_order, evident_order, in_evident_order, is_certain
from offramp.importers.evidence import Attempt, is_clear_gain

IMAGENET_MEAN, IMAGENET_STD = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]
_PLAIN = {"mean": [0.0], "std": [1.0], "channels": "rgb"}
_ANY_IMAGES: list[dict[str, Any]] = [
    {"divide": 255},
    {"divide": 1},
    {"divide": 255, "mean": [0.5], "std": [0.5]},
]
_COLOUR_IMAGES: list[dict[str, Any]] = [
    {"divide": 255, "mean": IMAGENET_MEAN, "std": IMAGENET_STD},
    {"divide": 1, "mean": [103.939, 116.779, 123.68], "channels": "bgr"},
]
_FIRST_LOOK, _EACH_CLASS, _MOST_SUSPECT_IMAGES = 48, 20, 1000
Judge = Callable[[Preprocess, Split], Attempt]


def check_feeding(
    judge: Judge, given: Preprocess, channels: int, data: Prepared, images: Split, new_classifier: bool
) -> None:
    """`judge` runs the model under a preprocessing, and gives logits in the data set's order."""
    plain = judge(given, images)
    rivals = []
    for option in other_scales(given, channels):
        other = given.model_copy(update=option)
        if new_classifier or _may_beat(judge, other, images, plain):
            rivals.append((option, judge(other, images)))
    better = [(option, attempt) for option, attempt in rivals if attempt.clearly_beats(plain)]
    best = max(better, key=lambda rival: rival[1].accuracy, default=None)
    if not new_classifier:
        suspects = _with_suspect_classes(judge, given, data, plain)
        order = evident_order(suspects)
        reordered = Attempt(plain.logits[:, order], plain.labels)
        if not best or reordered.accuracy > best[1].accuracy:
            # If both are wrong, the scale comes first: an order found under a wrong one may be false.
            mended = [(option, in_evident_order(attempt)) for option, attempt in rivals]
            option, attempt = max(mended, key=lambda rival: rival[1].accuracy, default=({}, plain))
            if attempt.clearly_beats(reordered):
                raise OfframpError(_scale_advice(plain, option, attempt, " and its classes in another order"))
            if (order != np.arange(len(order))).any():
                raise OfframpError(_order_advice(given, data.classes, order, suspects))
    if best:
        raise OfframpError(_scale_advice(plain, *best))


def other_scales(given: Preprocess, channels: int) -> list[dict[str, Any]]:
    own = given.model_dump(include={"divide", *_PLAIN})
    options = [_PLAIN | option for option in _ANY_IMAGES + (_COLOUR_IMAGES if channels == 3 else [])]
    if channels == 3:
        options.append(own | {"channels": "bgr" if given.channels == "rgb" else "rgb"})
    return [option for option in options if option != own]


def _may_beat(judge: Judge, other: Preprocess, images: Split, plain: Attempt) -> bool:
    """Most rivals are hopeless against a model that works, which a few images show."""
    few = np.arange(min(_FIRST_LOOK, len(images)))
    if (own := plain.right[few].mean()) < 0.5:
        return True
    has_room = is_clear_gain(int((~plain.right).sum()), 0, len(images))
    return bool(has_room and judge(other, images.take(few)).accuracy > own - 0.1)


def _with_suspect_classes(judge: Judge, given: Preprocess, data: Prepared, plain: Attempt) -> Attempt:
    """Among many classes, a sample has too few images of two that changed places. So try more of those."""
    classes = np.arange(len(data.classes))
    right, seen = (np.bincount(plain.labels, hits, len(classes)) for hits in (plain.right, None))
    moved = best_order(plain) != classes
    suspects = np.flatnonzero(moved | (right <= seen / 2))
    each = min(_EACH_CLASS, max(_MOST_SUSPECT_IMAGES // max(len(suspects), 1), 3))
    if not len(suspects) or seen[suspects].min() >= each:
        return plain
    designs = data.design.labelled
    labels = np.concatenate([designs.labels, data.train.labels])

    def attempt_at_first(count: int, chosen: Any) -> Attempt:
        rows = np.concatenate([np.flatnonzero(labels == label)[-count:] for label in chosen])
        design = rows < len(designs)
        more = designs.take(rows[design]).followed_by(data.train.take(rows[~design] - len(designs)))
        return judge(given, more) if len(more) else plain

    # A few images clear most of them.
    look = attempt_at_first(3, suspects)
    suspects = np.setdiff1d(suspects, np.flatnonzero(np.bincount(look.labels, look.right) >= 2))
    if not len(suspects):
        return plain
    closer, others = attempt_at_first(each, suspects), ~np.isin(plain.labels, suspects)
    return Attempt(
        np.concatenate([plain.logits[others], closer.logits]),
        np.concatenate([plain.labels[others], closer.labels]),
    )


def _scale_advice(plain: Attempt, option: dict[str, Any], attempt: Attempt, also: str = "") -> str:
    text = ", ".join(f"{key}: {value}" for key, value in option.items() if _PLAIN.get(key) != value)
    return (
        f"it scores {plain.accuracy:.1%} with its preprocess, but {attempt.accuracy:.1%} with "
        f"preprocess: {{{text}}}{also}. That is probably how it was trained."
    )


def _order_advice(given: Preprocess, classes: list[str], order: Any, attempt: Attempt) -> str:
    listed = given.classes or classes

    def accuracy_with(names: list[str]) -> float:
        meaning = np.array([classes.index(names[listed.index(name)]) for name in classes])
        return float((meaning[attempt.answers] == attempt.labels).mean())

    found = [classes[list(order).index(classes.index(name))] for name in listed]
    # Training tools sort class folders, with 10 before 2. Such an order also places the rare classes.
    usual = max(sorted(classes), sorted(classes, key=str.casefold), classes, key=accuracy_with)
    is_usual = accuracy_with(usual) >= accuracy_with(found) - 0.05 and accuracy_with(usual) > attempt.accuracy
    is_usual &= all(usual[at] != name for at, name in enumerate(listed) if found[at] != name)
    example = next(at for at in range(len(order)) if order[at] != at)
    fault = (
        f"its outputs are in another order than its classes: it calls images of {classes[example]} "
        f"{classes[order[example]]}."
    )
    if not (is_usual or is_certain(order, attempt)):
        return f"{fault} List the classes in preprocess.classes, in the order in which it was trained."
    names = json.dumps(usual if is_usual else found, ensure_ascii=False)
    return f"{fault} If the images' labels are right, set preprocess.classes: {names}."
