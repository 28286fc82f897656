"""Where a network can be cut, which of those places become exits, and how their features are pooled.

This knows neither ONNX nor Keras, so that joint training and the exported graph agree on the places.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from offramp.config.section import suggest
from offramp.errors import OfframpError

AUTO_SHARES = (0.2, 0.35, 0.5, 0.65, 0.8)
MIN_GRID, CONV_GRID, MAX_FEATURES = 4, 8, 8192
EARLY_SHARE, EARLY_GRID = 0.4, 16


@dataclass(frozen=True)
class Operation:
    kind: str
    inputs: Sequence[str]
    outputs: Sequence[str]
    macs: int


@dataclass(frozen=True)
class Cut:
    tensor: str
    shape: tuple[int, ...]
    op: str
    share: float
    """The fraction of the model's operations that come before it."""


def cuts_of(operations: Sequence[Operation], image: str, shapes: Mapping[str, tuple[int, ...]]) -> list[Cut]:
    """Return each tensor of `shapes` that all paths from the image to the last layer pass through."""
    last_use = {name: at for at, operation in enumerate(operations) for name in operation.inputs}
    total = sum(operation.macs for operation in operations)
    alive, done, cuts = {image}, 0, []
    for at, operation in enumerate(operations):
        done += operation.macs
        if not alive.intersection(operation.inputs):
            continue
        alive = {name for name in alive.union(operation.outputs) if name and last_use.get(name, -1) > at}
        if len(alive) == 1 and 0 < done < total:
            shape = shapes.get(name := next(iter(alive)), ())
            if 2 <= len(shape) <= 4 and all(shape) and shape[0] == 1:
                cuts.append(Cut(name, shape, operation.kind, done / total))
    return cuts


def choose_cuts(cuts: list[Cut], exits: str | list[str]) -> list[Cut]:
    if isinstance(exits, list):
        known = [cut.tensor for cut in cuts]
        for name in exits:
            if name not in known:
                raise OfframpError(f"the graph cannot be cut at {name}. {suggest(name, known)}")
        return [cut for cut in cuts if cut.tensor in exits]
    # Of the tensors between two layers, the last of the smallest comes after activation and pooling.
    best: dict[float, Cut] = {}
    for cut in cuts:
        held = best.get(cut.share)
        if not held or (len(cut.shape) >= len(held.shape) and math.prod(cut.shape) <= math.prod(held.shape)):
            best[cut.share] = held if held and cut.op == "Transpose" else cut
    useful = [cut for cut in best.values() if 0.05 < cut.share < 0.92]
    if exits == "none" or not useful:
        return []
    if exits == "blocks":
        return [cut for cut in useful if cut.op.startswith("MaxPool")]
    nearest = {min(useful, key=lambda cut: abs(cut.share - share)) for share in AUTO_SHARES}
    return [cut for cut in useful if cut in nearest]


def pooling_window(
    channels: int, sides: Sequence[int], share: float, kind: str, target: int
) -> tuple[list[int], list[int]]:
    """Return the kernel and strides of the max pooling in front of a head.

    The C2F paper pools until a head's input is about as large as the last level's, `target`. A net that
    ends in global pooling would leave its heads no spatial detail, so they keep a 4x4 grid if it fits.
    Early features are still close to pixels, so a `conv` head takes those on a finer grid.
    """
    wanted = max(math.sqrt(target / channels), MIN_GRID)
    if kind == "conv":
        wanted = EARLY_GRID if share < EARLY_SHARE else CONV_GRID
    wanted = min(wanted, max(math.isqrt(MAX_FEATURES // channels), 1))
    strides = [max(round(side / wanted), 1) for side in sides]
    # A window a little wider than its stride covers a side that does not divide evenly.
    return [stride + side % stride for side, stride in zip(sides, strides, strict=True)], strides


def dense_inputs(operations: Sequence[Operation], shapes: Mapping[str, tuple[int, ...]]) -> int:
    """Return the size of the features that the model's own dense layers take."""
    size = 0
    for operation in reversed(operations):
        if operation.macs and "Conv" in operation.kind:
            break
        if operation.macs:
            size = (shapes.get(operation.inputs[0]) or (0,))[-1]
    return size
