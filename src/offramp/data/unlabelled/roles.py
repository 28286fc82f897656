"""Decide which unlabelled images are learnt from, and which are held out for what."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Sequence

import numpy as np

from offramp.data.splits import DESIGN_SHARE, MIN_HELD_OUT, MOST_DESIGN_IMAGES
from offramp.data.unlabelled.frames import Frame
from offramp.errors import OfframpError

MOST_LEARNT, MOST_HELD_OUT = 20_000, 6_000
LEAST_LEARNT_SHARE, TEST_SHARE = 0.2, 0.15
DESIGN_LABELS = 300
FEWEST_VIDEOS = 50
"""Fewer than this would add next to nothing to a proof, and be missed in training."""
log = logging.getLogger(__name__)


def roles(
    frames: Sequence[Frame], labelled_train: int, labelled_val: int, seed: int
) -> dict[str, list[Frame]]:
    """Return the frames for `train`, `val` and, if nothing has a label, `test`.

    A group is never split. One that is held out gives a single frame, since its frames may all go right or
    wrong together. Groups are ordered by a digest of their name, so that most keep their role as more come.
    """
    by_name = defaultdict(list)
    for frame in frames:
        by_name[frame.group].append(frame)
    groups = [by_name[name] for name in sorted(by_name, key=lambda name: _digest(name, seed))]
    free, videos = groups, [group for group in groups if len(group) > 1]
    if labelled_val and 0 < len(videos) < FEWEST_VIDEOS:
        free = [group for group in groups if len(group) == 1]
        log.warning(
            "A video or group proves no more than one photo, so the %d unlabelled ones, such as %s, are only "
            "learnt from. To prove the promise on your camera, add single frames taken far apart.",
            *(len(videos), videos[0][0].group),
        )
    learnt_already = labelled_train + (len(groups) - len(free))
    learnt = max((len(free) - learnt_already) / 2, LEAST_LEARNT_SHARE * len(free))
    held = [group[len(group) // 2] for group in free[: min(round(len(free) - learnt), MOST_HELD_OUT)]]
    tests = 0 if labelled_val else max(round(TEST_SHARE * len(held)), MIN_HELD_OUT)
    if not labelled_val and len(held) - tests < MIN_HELD_OUT:
        raise OfframpError(
            f"it has {len(groups)} separate photos or videos. Without labels it needs {4 * MIN_HELD_OUT} to "
            "run, and thousands to prove much. A video counts as one, so add single frames taken far apart."
        )
    taken = {frame.group for frame in held}
    train = _thinned([group for group in groups if group[0].group not in taken])
    return {"train": train, "val": held[: len(held) - tests], "test": held[len(held) - tests :]}


def design_counts(labelled: int, unlabelled: int) -> tuple[int, int]:
    """Return how many of the labelled and of the unlabelled validation images become design images.

    Designing can use every image's label, and the proof only a few. So where labels are few, they design.
    """
    wanted = max(round(min(DESIGN_SHARE * (labelled + unlabelled), MOST_DESIGN_IMAGES)), 1)
    own = min(max(round(DESIGN_SHARE * labelled), DESIGN_LABELS), wanted, labelled)
    return own, min(wanted - own, unlabelled)


def _digest(name: str, seed: int) -> bytes:
    return hashlib.sha256(f"{seed} {name}".encode(errors="surrogateescape")).digest()


def _thinned(groups: list[list[Frame]]) -> list[Frame]:
    """Keep MOST_LEARNT frames, evenly spaced in each group. The longest groups give up theirs first."""
    groups = groups[:MOST_LEARNT]
    kept: list[Frame] = []
    for done, group in enumerate(sorted(groups, key=len)):
        count = min(len(group), (MOST_LEARNT - len(kept)) // (len(groups) - done))
        kept += (group[at] for at in np.linspace(0, len(group) - 1, count).astype(int))
    return kept
