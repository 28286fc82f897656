"""Tell from the folders above each image which split it is in, and which class."""

import re
from collections import defaultdict
from collections.abc import Iterable
from itertools import combinations
from typing import NamedTuple

from offramp.errors import OfframpError

Folders = tuple[str, ...]
UNLABELLED = "unlabelled"
_SPLIT_WORDS = {
    "train": "train(?:ing)?(?:val)?",
    "val": "val|valid|validation|validate|validating|dev|eval|evaluation",
    "test": "tests?|testing|holdout|heldout",
    UNLABELLED: "pred|predict|predictions?|unlabell?ed|inference",
}
_FILLER = "sets?|data|datasets?|images?|imgs?|photos?|pics?|pictures?|files?|samples?|split|folder|dir"
_USUAL_CLASSES = ("valid", "dev")


class SplitName(NamedTuple):
    split: str
    rest: tuple[str, ...]
    """Its other words, but for numbers and such as `set`: "seg" of seg_train, and "tube" of test_tube."""


class Place(NamedTuple):
    """`split` and `label` are empty where the folders do not give them."""

    split: str
    label: str
    deeper: Folders = ()


def split_name(name: str) -> SplitName | None:
    """Return the split that a name would stand for. Whether it does depends on the names beside it."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    splits, rest = set(), []
    for word in re.findall(r"[^\W\d_]+", re.sub(r"(hold|held|train)[\W_]+(out|val)\b", r"\1\2", spaced)):
        found = {s for s, words in _SPLIT_WORDS.items() if re.fullmatch(f"({words})({_FILLER})?", word)}
        splits |= found
        if not found and not re.fullmatch(_FILLER, word):
            rest.append(word)
    return SplitName(splits.pop(), tuple(rest)) if len(splits) == 1 else None


def plain_split(name: str) -> str:
    """Return the split of a name that says nothing else, such as `Training set`; or else an empty string."""
    found = split_name(name)
    return found.split if found and not found.rest and found.split != UNLABELLED else ""


def places(paths: Iterable[Folders]) -> dict[Folders, Place]:
    """`paths` are the folders that hold images, each as its steps from the data set's own folder."""
    below, split = {path: path for path in paths}, ""
    # An unpacked archive often wraps everything in a folder or two.
    while wrapper := _wrapper(below.values()):
        # A test_photos folder may hold all the photos of a trial, so only the bare word holds them out.
        if plain_split(wrapper) == "train" or re.fullmatch("|".join(_SPLIT_WORDS.values()), wrapper.lower()):
            split = plain_split(wrapper)
        if not all(steps[1:] for steps in below.values()):
            break
        below = {path: steps[1:] for path, steps in below.items()}
    if splits := _splits(below.values()):
        return _in_splits(below, splits)
    # Each class may have the splits inside it.
    inner = _splits(steps[1:] for steps in below.values())
    if len(set(inner.values())) > 1 and all(steps[1:] and steps[1] in inner for steps in below.values()):
        return {path: Place(inner[steps[1]], steps[0], steps[2:]) for path, steps in below.items()}
    return {path: Place(split, "".join(steps[:1]), steps[1:]) for path, steps in below.items()}


def _wrapper(paths: Iterable[Folders]) -> str:
    firsts = {"".join(steps[:1]) for steps in paths}
    return firsts.pop() if len(firsts) == 1 else ""


def _splits(paths: Iterable[Folders]) -> dict[str, str]:
    """Return the split of each first folder that is named for one; or nothing, if they are classes."""
    inside = defaultdict[str, set[str]](set)
    for steps in filter(None, paths):
        inside[steps[0]].update(steps[1:])
    named = {name: found for name in sorted(inside) if (found := split_name(name))}
    labelled = {name: found for name, found in named.items() if found.split != UNLABELLED}
    others = inside.keys() - named.keys()
    inside_others = set().union(*(inside[name] for name in others))

    def are_a_pair(one: str, other: str) -> bool:
        """Such as seg_train and seg_test; or two with the same classes inside, which no other folder has."""
        a, b = named[one], named[other]
        same_classes = len(inside[one] & inside[other] - inside_others) > 1
        if a.split == b.split:
            return same_classes and not (a.rest and b.rest)
        return same_classes or a.rest == b.rest

    def is_stray(name: str) -> bool:
        """A split among class folders: it has them inside it too, or is named as no class would be."""
        held_out = plain_split(name) in ("val", "test") and name.lower() not in _USUAL_CLASSES
        return bool(inside[name] & others or (held_out and others))

    beside_unlabelled = not others and named != labelled and any(len(inside[name]) > 1 for name in labelled)
    has_pair = any(are_a_pair(*pair) for pair in combinations(labelled, 2))
    if not (has_pair or beside_unlabelled or any(map(is_stray, labelled))):
        return {}
    for one, other in combinations(labelled, 2):
        if named[one].split == named[other].split and named[one].rest != named[other].rest:
            raise OfframpError(
                f"{one}/ and {other}/ are both named as the {named[one].split} split. Merge them, or "
                "move one away."
            )
    return {name: found.split for name, found in named.items()}


def _in_splits(below: dict[Folders, Folders], splits: dict[str, str]) -> dict[Folders, Place]:
    inside = defaultdict[str, dict[Folders, Folders]](dict)
    for path, steps in below.items():
        if not steps or steps[0] not in splits:
            raise OfframpError(
                f"{'/'.join(path) or '.'}/ has images outside the splits {', '.join(splits)}. Move them into "
                "one, or name two folders as path and held_out. If these are all classes, list the images "
                "in a CSV."
            )
        inside[steps[0]][path] = steps[1:]
    classes = {s[0] for own in inside.values() if not _wrapper(own.values()) for s in own.values() if s}
    found: dict[Folders, Place] = {}
    for name, own in inside.items():
        # Such as seg_train/seg_train/ or test/images/. A split may also have just one of the classes.
        while (wrapper := _wrapper(own.values())) and wrapper not in classes:
            own = {path: steps[1:] for path, steps in own.items()}
        found |= {path: Place(splits[name], "".join(steps[:1]), steps[1:]) for path, steps in own.items()}
    return found
